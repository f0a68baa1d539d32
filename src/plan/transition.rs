//! Describes a change that has happened already, in the words of a plan.

use itertools::Itertools;
use jiff::civil::Date;

use super::change::{Action, Change, Field, FieldName, Kind, Value};
use super::describe::{datamart, group, held_by, user};
use super::diff::Touched;
use super::input::{Job, Mode, Observed, Rules};
use super::resolve::Resolved;
use super::{AccessChange, report};
use crate::model::{
    Catalogue, DeclaredTenant, Desired, Grants, GroupKind, Holder, Located, Place, State,
};

/// A group or datamart that is renamed has its new label in both states.
pub struct Transition<'a> {
    pub before: State,
    pub after: State,
    /// Before and after.
    pub catalogues: [&'a Catalogue; 2],
    /// For the settings that bear on access. Its tenants play no part.
    pub desired: &'a Desired,
    pub day: Date,
}

impl Transition<'_> {
    pub fn describe(self) -> (Vec<Change>, Vec<AccessChange>) {
        let [old_catalogue, catalogue] = self.catalogues;
        let declared = DeclaredTenant {
            key: Default::default(),
            spec: Located {
                value: Default::default(),
                at: Place::start_of(String::new()),
            },
            policies: Vec::new(),
            desk_tables: self.desired.desk_tables.clone(),
            renames: self.desired.renames.clone(),
            catalogue: None,
            past_until: Default::default(),
            problems: Vec::new(),
            warnings: Vec::new(),
        };
        let observed = Observed {
            base_catalogue: (!self.before.users.is_empty()).then_some(old_catalogue),
            ..Observed::default()
        };
        let rules = Rules {
            protect: &self.desired.protect,
            consents: &[],
            today: self.day,
            mode: Mode::ClientToken,
            only_declared: false,
        };
        let job = Job::new(&declared, &observed, &rules);
        let resolved = Resolved::undeclared(&self.before, self.after, job.spec);
        let touched = Touched::between(&resolved.before, &resolved.after);
        let mut access = report::build(job, &resolved, &touched, catalogue).lines;
        // No manifest stands behind any of it.
        let people = access.iter_mut().flat_map(|line| &mut line.people);
        people.for_each(|person| person.at = None);
        (changes(&resolved, &touched), access)
    }
}

fn changes(resolved: &Resolved, touched: &Touched) -> Vec<Change> {
    let groups = touched.groups.iter();
    let groups = groups
        .filter(|pair| pair.new.or(pair.old).map(|g| g.kind) != Some(GroupKind::Provider))
        .map(|p| {
            (
                Holder::Group(p.key.clone()),
                p.action(),
                group(p.old, p.new),
            )
        });
    let users = touched.users.iter();
    let users = users.map(|p| (Holder::User(p.key.clone()), p.action(), user(p.old, p.new)));
    let holders = groups.chain(users).map(|(holder, action, mut fields)| {
        let [old, new] = [&*resolved.before, &resolved.after]
            .map(|state| state.rights(&holder).map(|rights| &rights.tables));
        if new == Some(&Grants::Unknown) && old != new {
            let tables = |old: &Grants| {
                Value::Names(
                    old.known()
                        .into_iter()
                        .flatten()
                        .map(|(label, _)| label.clone())
                        .collect(),
                )
            };
            let old = old.map_or(Value::Absent, tables);
            fields.push(Field::new(FieldName::Tables, old, Value::Unknown));
        }
        let mut change = match &holder {
            Holder::Group(label) => Change::new(action, Kind::Group, label, fields),
            Holder::User(login) => Change::new(action, Kind::User, login, fields),
        };
        if action == Action::Delete {
            change.removed = held_by(&resolved.before, &holder);
        }
        change
    });
    let grants = touched.grants.iter();
    let mut grants = grants.into_group_map_by(|pair| pair.key.datamart);
    let datamarts = touched.datamarts.iter().map(|pair| {
        let fields = datamart(pair, grants.remove(pair.key).unwrap_or_default());
        Change::new(pair.action(), Kind::Datamart, pair.key, fields)
    });
    let shows = |change: &Change| change.action != Action::Update || !change.fields.is_empty();
    holders.chain(datamarts).filter(shows).collect()
}
