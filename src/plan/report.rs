//! The access report: what each person gains and loses, and why.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::diff::{Pair, Touched, changes_access, pairs};
use super::input::Job;
use super::resolve::Resolved;
use super::{AccessChange, Cause, Person};
use crate::access::{Comparison, Difference, Side, Verdict, View, Viewer};
use crate::model::{Catalogue, Holder, Login, Name, Place, User};

#[derive(Default)]
pub(super) struct AccessReport<'a> {
    pub lines: Vec<AccessChange>,
    /// Those who may gain something.
    pub gainers: Vec<&'a Login>,
    /// Who loses their filter, on which tables.
    pub unfiltered: Vec<(&'a Login, Vec<&'a Name>)>,
    /// Who leaves which groups whose grants are unknown, and may so lose a filter.
    pub unsure: Vec<(&'a Login, Vec<&'a Name>)>,
    /// Those who stay in the tenant and are left with nothing to see, staff aside.
    pub emptied: usize,
}

/// The changes that reach people through something other than their own entry.
struct Sources<'a> {
    groups: HashSet<&'a Name>,
    /// The datamarts in which a holder's grants change.
    datamarts: HashMap<&'a Holder, Vec<&'a Name>>,
}

impl<'a> Sources<'a> {
    fn datamarts(&self, login: &Login, user: &User) -> Vec<&'a Name> {
        if self.datamarts.is_empty() {
            return Vec::new();
        }
        let groups = user.groups.iter().cloned().map(Holder::Group);
        let holders = groups.chain([Holder::User(login.clone())]);
        let changed = holders.filter_map(|holder| self.datamarts.get(&holder));
        changed.flatten().copied().unique().collect()
    }
}

pub(super) fn build<'a>(
    job: Job,
    resolved: &'a Resolved,
    touched: &Touched<'a>,
    catalogue: &'a Catalogue,
) -> AccessReport<'a> {
    let mut report = AccessReport::default();
    if !touched.changes_access() && touched.grants.is_empty() {
        return report;
    }
    let mut sources = Sources {
        groups: touched.regranted_groups().map(|pair| pair.key).collect(),
        datamarts: HashMap::default(),
    };
    for Pair { key, .. } in &touched.grants {
        sources
            .datamarts
            .entry(key.holder)
            .or_default()
            .push(key.datamart);
    }
    let (before, after) = (Side::new(&resolved.before), Side::new(&resolved.after));
    let mut viewer = Viewer::new(catalogue, job.rules.today);
    let mut lines = HashMap::<(Comparison, Vec<Cause>), Vec<Person>>::default();
    for pair in pairs(&before.state.users, &after.state.users) {
        let login = pair.key;
        let mut causes = causes(&pair, &sources, resolved);
        if causes.is_empty() {
            continue;
        }
        let mut view = |side, user: Option<_>| {
            user.map_or_else(View::default, |user| viewer.view(side, login, user))
        };
        let (old, new) = (view(&before, pair.old), view(&after, pair.new));
        let Some(comparison) = viewer.compare(&old, &new) else {
            continue;
        };
        if comparison.verdict != Verdict::Narrower {
            report.gainers.push(login);
        }
        let unfiltered = viewer.unfiltered(&old, &new);
        let unsure = viewer.unreadable_left(&old, &new);
        if !unfiltered.is_empty() {
            causes.extend(new.desk_in_common(&old).cloned().map(Cause::KeepsDesk));
            report.unfiltered.push((login, unfiltered));
        } else if !unsure.is_empty() {
            report.unsure.push((login, unsure));
        }
        let is_emptied = pair.new.is_some() && new.sees_nothing() && !old.sees_nothing();
        report.emptied += usize::from(is_emptied && !job.rules.protect.user(login));
        let person = Person {
            login: login.clone(),
            at: place(job, resolved, login, &causes, &comparison).cloned(),
        };
        lines.entry((comparison, causes)).or_default().push(person);
    }
    let lines = lines
        .into_iter()
        .map(|((comparison, causes), people)| AccessChange {
            people,
            comparison,
            causes,
        });
    report.lines = lines.collect();
    report.lines.sort_by_cached_key(|line| {
        // What changes for people who are already there comes before arrivals and departures.
        let moves = matches!(line.causes.first(), Some(Cause::Added | Cause::Removed));
        let first = line.people.first().map(|person| person.login.clone());
        (line.comparison.verdict, moves, first)
    });
    report
}

/// Empty if nothing that reaches this person changes.
fn causes(pair: &Pair<&Login, User>, sources: &Sources, resolved: &Resolved) -> Vec<Cause> {
    let Some(new) = pair.new else {
        return vec![Cause::Removed];
    };
    let Some(old) = pair.old else {
        let joins = new.groups.iter().cloned().map(Cause::Joins);
        return [Cause::Added].into_iter().chain(joins).collect();
    };
    let mut causes = Vec::new();
    if changes_access(pair) {
        let leaves = |label: &Name| match resolved.after.groups.contains_key(label) {
            true => Cause::Leaves(label.clone()),
            false => Cause::GroupDeleted(label.clone()),
        };
        causes.extend(old.groups.difference(&new.groups).map(leaves));
        causes.extend(
            new.groups
                .difference(&old.groups)
                .cloned()
                .map(Cause::Joins),
        );
        causes.extend((old.rights != new.rights).then_some(Cause::OwnRights));
    }
    let changed = new
        .groups
        .iter()
        .filter(|label| sources.groups.contains(label));
    let changed = changed.filter(|label| old.groups.contains(*label));
    causes.extend(changed.cloned().map(Cause::GroupChanges));
    let datamarts = sources.datamarts(pair.key, new).into_iter();
    causes.extend(datamarts.cloned().map(Cause::DatamartChanges));
    causes
}

/// The line to read: the grant that changes if there is one, else its holder's entry.
fn place<'a>(
    job: Job<'a>,
    resolved: &'a Resolved,
    login: &Login,
    causes: &[Cause],
    comparison: &Comparison,
) -> Option<&'a Place> {
    let tenant = &job.declared.spec.at;
    let (holder, edited) = match causes.first()? {
        Cause::DatamartChanges(label) => return resolved.datamart_place(label).or(Some(tenant)),
        Cause::GroupChanges(label) | Cause::GroupDeleted(label) => {
            (Holder::Group(label.clone()), true)
        }
        cause => (Holder::User(login.clone()), *cause == Cause::OwnRights),
    };
    let table = comparison.differences.iter().find_map(Difference::table);
    let grant = table.filter(|_| edited).and_then(|table| {
        let grants = resolved.owned(&holder)?.tables.as_ref()?;
        grants.iter().find(|grant| grant.table.is_like(table))
    });
    let grant = grant.map(|grant| &grant.table.at);
    grant.or_else(|| resolved.place(&holder)).or(Some(tenant))
}
