//! From a tenant's lines to its events: what changed, and who saw more or less for it.

use std::collections::BTreeSet;

use itertools::{Itertools, chain};
use jiff::Timestamp;

use super::line::{Line, SettingChange, Source};
use super::seen::{About, Labels, Seen, SeenChanges, Status, distinct};
use crate::model::{
    Catalogue, Commit, Desired, GroupId, Login, Name, Pattern, Product, State, TenantKey, day_of,
};
use crate::plan::{AccessChange, Action, Change, Field, FieldName, Kind, Transition, Value};

#[derive(Debug)]
pub struct Event {
    /// For a console edit, when it was found.
    pub at: Timestamp,
    pub tenant: TenantKey,
    pub name: Option<Name>,
    pub source: Source,
    pub commit: Option<Commit>,
    pub changes: Vec<Change>,
    pub access: Vec<AccessChange>,
}

/// Each part that is given narrows the events.
#[derive(Clone, Copy, Default)]
pub struct EventFilter<'a> {
    pub user: Option<&'a Pattern>,
    pub since: Option<Timestamp>,
}

/// `desired` gives the settings that bear on access: `desk_tables` and `renamed`.
pub(super) fn of(lines: Vec<Line>, filter: EventFilter, desired: &Desired) -> Vec<Event> {
    let key = lines.last().map(|line| line.tenant.clone());
    let mut replay = EventReplay {
        key: key.unwrap_or_default(),
        filter,
        desired,
        seen: Seen::default(),
        catalogue: Catalogue::default(),
    };
    let events = lines.into_iter().filter_map(|line| replay.event(line));
    events.collect()
}

struct EventReplay<'a> {
    key: TenantKey,
    filter: EventFilter<'a>,
    desired: &'a Desired,
    seen: Seen,
    catalogue: Catalogue,
}

impl EventReplay<'_> {
    fn event(&mut self, line: Line) -> Option<Event> {
        if line.created {
            self.seen = Seen::default();
        }
        let is_wanted = line.has_news() || !line.settings.is_empty();
        let is_wanted = is_wanted && self.filter.since.is_none_or(|since| since <= line.at);
        let old_catalogue = self.catalogue.clone();
        if let Some(product) = &line.seen.product {
            self.catalogue = product.catalogue();
            self.desired.renames.alias(&mut self.catalogue);
        }
        let is_first = self.seen.product.is_none() && line.seen.product.is_some();
        // A part that is read for the first time has not changed for that.
        let is_late_read = line.source == Source::FirstSeen && self.seen.product.is_some();
        if !is_wanted || is_late_read {
            self.seen.apply(line.seen);
            return None;
        }

        let (logins, labels) = self.concerned(&line.seen);
        let mut changes = Vec::new();
        if self.filter.user.is_none() {
            let settings = line.settings.into_iter();
            let settings = settings.map(|SettingChange { action, kind, name }| {
                Change::new(action, kind, name, Vec::new())
            });
            changes.extend(chain(self.of_tenant(&line.seen), settings));
        }
        let renamed = self.renamed_datamarts(&line.seen);
        let before = match is_first {
            true => State::default(),
            false => self.seen.state(logins.iter(), &labels),
        };
        self.seen.apply(line.seen);
        let transition = Transition {
            before,
            after: self.seen.state(logins.iter(), &labels),
            catalogues: [&old_catalogue, &self.catalogue],
            desired: self.desired,
            day: day_of(line.at),
        };
        let (inside, access) = transition.describe();
        changes.extend(chain(inside, renamed));
        if self.filter.user.is_some() && access.is_empty() {
            changes.retain(|change| change.kind != Kind::Datamart);
        }
        (!changes.is_empty() || !access.is_empty()).then(|| Event {
            at: line.at,
            tenant: self.key.clone(),
            name: self.seen.about.as_ref().map(|about| about.name.clone()),
            source: line.source,
            commit: line.commit,
            changes,
            access,
        })
    }

    /// The people whom a line may reach, with their groups and those that it changes. Most lines
    /// are about a few people, and only those are compared.
    fn concerned(&self, next: &SeenChanges) -> (BTreeSet<Login>, Labels) {
        let (old, user) = (&self.seen, self.filter.user);
        let reaches_all =
            !next.groups.is_empty() || next.datamarts.is_some() || next.product.is_some();
        let others = old.users.keys().take_while(|_| reaches_all);
        let logins = chain(next.users.keys(), others);
        let logins = logins.filter(|login| user.is_none_or(|user| user.matches(login.as_str())));
        let logins: BTreeSet<Login> = logins.cloned().collect();

        let new_user = |login| next.users.get(login)?.as_ref();
        let users = logins.iter();
        let users = users.flat_map(|login| chain(old.users.get(login), new_user(login)));
        let changed = next.groups.keys().take_while(|_| user.is_none());
        let ids: BTreeSet<&GroupId> = chain(users.flat_map(|u| &u.groups), changed).collect();
        // What stays has its new label on both sides, so that a rename is one change.
        let old_group = |id| old.groups.get(id);
        let new_group = |id| next.groups.get(id).map_or(old_group(id), Option::as_ref);
        let groups = chain(
            ids.iter().filter_map(|id| Some((**id, new_group(*id)?))),
            ids.iter().filter_map(|id| Some((**id, old_group(*id)?))),
        );
        let new_datamarts = next.datamarts.iter().flatten();
        let new_datamarts = new_datamarts.filter_map(|(id, new)| Some((id, new.as_ref()?)));
        let datamarts = chain(new_datamarts, old.datamarts.iter().flatten());
        let labels = Labels {
            groups: distinct(groups.map(|(id, group)| (id, &group.label))),
            datamarts: distinct(datamarts.map(|(id, datamart)| (*id, &datamart.label))),
        };
        (logins, labels)
    }

    fn renamed_datamarts(&self, next: &SeenChanges) -> Vec<Change> {
        let renamed = next.datamarts.iter().flatten().filter_map(|(id, new)| {
            let old = &self.seen.datamarts.as_ref()?.get(id)?.label;
            let new = Some(&new.as_ref()?.label).filter(|new| *new != old)?;
            let name = Field::text(FieldName::Name, Some(old), Some(new));
            Some(Change::new(Action::Update, Kind::Datamart, new, vec![name]))
        });
        renamed.collect()
    }

    fn of_tenant(&self, next: &SeenChanges) -> Option<Change> {
        let old = self.seen.about.as_ref().filter(|_| !self.seen.is_deleted());
        let new = next.about.as_ref().or(old)?;
        let action = match (old, new.status) {
            (_, Status::Deleted) => Action::Delete,
            (None, _) => Action::Create,
            (Some(_), _) => Action::Update,
        };
        let active = |about: &About| Value::Flag(about.status == Status::Active);
        let was_active = old.map_or(Value::Absent, active);
        let mut fields = vec![
            Field::text(FieldName::Name, old.map(|old| &old.name), Some(&new.name)),
            Field::new(FieldName::Active, was_active, active(new)),
        ];
        if let Some((old, new)) = self.seen.product.as_ref().zip(next.product.as_ref()) {
            let lacking = |one: &Product, other| {
                let parts = one.beyond(other).into_iter();
                Value::Names(parts.map(|part| part.to_string().into()).collect_vec())
            };
            let field = Field::new(FieldName::Template, lacking(old, new), lacking(new, old));
            fields.push(field);
        }
        fields.retain(|field| field.old != field.new && action != Action::Delete);
        let is_change = action != Action::Update || !fields.is_empty();
        is_change.then(|| Change::new(action, Kind::Tenant, &self.key, fields))
    }
}
