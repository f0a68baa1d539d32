//! What holds a tenant until someone consents.

use std::borrow::Cow;

use foldhash::HashSet;
use itertools::Itertools;

use super::TenantPlan;
use super::diff::pairs;
use super::input::Job;
use super::report::{AccessReport, Unfilter};
use super::resolve::Resolved;
use crate::access::{LostLimit, Side, some_of};
use crate::model::{Grant, Grants, Holder, Login, Name, RiskKind, RiskObject, State, digest};

/// More people than this losing everything at once is a mass removal in a tenant of any size.
const MASS_COUNT: usize = 20;
const MASS_PERCENT: usize = 30;

pub(super) fn of_people(
    job: Job,
    resolved: &Resolved,
    report: &AccessReport,
    plan: &mut TenantPlan,
) {
    let (before, after) = (&*resolved.before, &resolved.after);
    for label in before
        .groups
        .keys()
        .filter(|label| !after.groups.contains_key(*label))
    {
        let message = format!("group {label} is deleted, and only HorusBI support can restore it");
        let group = RiskObject::Group(label.clone());
        plan.risk(RiskKind::DeleteGroup, Some(group), message);
    }

    let gone = pairs(&before.users, &after.users).filter(|pair| pair.new.is_none());
    let omitted = gone.filter(|pair| !job.spec.users.entries.contains_key(pair.key));
    mass_removal(job, before, omitted.count() + report.emptied, plan);

    // A diff cannot know whether the API shows grants. It asks for the consent that `apply` may
    // need once someone stays in a group whose grants the manifests take over.
    let stays = |Unfilter { login, how, .. }: &Unfilter| match (how, after.users.get(*login)) {
        (LostLimit::UnreadableGroups(groups), Some(user)) => {
            groups.iter().any(|group| user.groups.contains(*group))
        }
        _ => false,
    };
    let is_unasked = job.is_offline() && !report.unfiltered.iter().any(stays);
    let blind: Vec<Holder> = match is_unasked || plan.preview {
        true => Vec::new(),
        false => {
            let unknown = before
                .holders()
                .filter(|(_, rights)| rights.tables == Grants::Unknown);
            unknown
                .map(|(holder, _)| holder)
                .filter(|holder| resolved.owns_tables(holder))
                .filter(|holder| {
                    after
                        .rights(holder)
                        .is_none_or(|r| r.tables != Grants::Unknown)
                })
                .collect()
        }
    };
    if !blind.is_empty() {
        let holders = some_of(blind.iter());
        let why = match (job.is_offline(), job.observed.contents) {
            (true, _) => "until now the manifests left them to the console",
            (_, Some(read)) if blind.iter().any(|h| read.sql_filters.contains_key(h)) => {
                "the API shows only their filters, as SQL, and no receipt matches that"
            }
            _ => "the API does not show them, and there is no receipt",
        };
        let message =
            format!("the grants of {holders} cannot be read, and would be replaced: {why}");
        plan.risk(RiskKind::BlindWrite, None, message);
    }

    let opened = open_tables(job, resolved, plan);
    let resumes =
        plan.steps.target.is_some() && plan.steps.target.as_deref() == job.observed.unfinished;
    for Unfilter { login, how, from } in &report.unfiltered {
        let what = match how {
            // To open a new table that was shut is one risk, and not one more for each person.
            LostLimit::Filter(tables)
                if tables.iter().all(|table| opened.contains(&(table, login))) =>
            {
                continue;
            }
            LostLimit::Filter(tables) | LostLimit::ArrivalWithExpiry(tables) => {
                format!("loses the row filter on {}", tables.iter().format(", "))
            }
            LostLimit::Arrival => {
                "gets data with no filter that lists values, though others here are limited".into()
            }
            LostLimit::UnreadableGroups(_) if !blind.is_empty() => continue,
            LostLimit::UnreadableGroups(groups) => format!(
                "may lose a row filter by leaving {}, whose grants cannot be read",
                groups.iter().format(", ")
            ),
        };
        let reason = match from {
            Some(day) => format!("{what} from {day}, when a grant has expired"),
            None => what,
        };
        let person = RiskObject::User((*login).clone());
        plan.risk(RiskKind::Unfilter, Some(person), reason);
        if let Some(risk) = plan.risks.last_mut() {
            risk.allowed = resumes;
        }
    }
}

/// `count` people are removed by omission, or are left with nothing to see.
pub(super) fn mass_removal(job: Job, before: &State, count: usize, plan: &mut TenantPlan) {
    // Staff are left out of the total, as they are from any manifest, so that `diff` agrees.
    let people = before.users.keys();
    let total = people.filter(|l| !job.rules.protect.user(l)).count();
    if count > MASS_COUNT || (count > 1 && count * 100 > total * MASS_PERCENT) {
        let message = format!(
            "{count} of {total} people are removed by omission or left with nothing to see \
             (the limit is {MASS_COUNT} people, or {MASS_PERCENT}%)"
        );
        plan.risk(RiskKind::MassRemoval, None, message);
    }
}

/// Adds a risk for each table of an upgrade that is left open to people whom one of its columns
/// filters elsewhere. Returns those tables and people.
fn open_tables<'a>(
    job: Job<'a>,
    resolved: &'a Resolved,
    plan: &mut TenantPlan,
) -> HashSet<(&'a Name, &'a Login)> {
    let mut opened = HashSet::default();
    let (Some(upgrading), Some(contents)) = (job.observed.upgrading, job.observed.contents) else {
        return opened;
    };
    let (before, after) = (Side::new(&resolved.before), Side::new(&resolved.after));
    let mut viewer = job.viewer(&contents.catalogue);
    for table in upgrading.new_tables(&contents.catalogue, &job.declared.renames) {
        let people = after.state.users.iter().filter(|(login, user)| {
            let view = viewer.view(&after, login, user);
            let was = before
                .state
                .users
                .get(*login)
                .filter(|_| !job.is_mid_upgrade());
            let was = was.map(|user| viewer.view(&before, login, user));
            viewer.is_left_open(&view, table, &view)
                && !was.is_some_and(|was| viewer.reaches_unfiltered(&was, table))
        });
        let people = people.map(|(login, _)| login).collect_vec();
        if !people.is_empty() {
            let reason = format!(
                "the new table {table} would show all its rows to {}, though one of its columns filters them on other tables: write its filter, or accept this",
                some_of(people.iter())
            );
            plan.risk(
                RiskKind::OpenTable,
                Some(RiskObject::Table(table.clone())),
                reason,
            );
        }
        opened.extend(people.into_iter().map(|login| (table, login)));
    }
    opened
}

/// A digest of what limits whom in `state`. It leaves out the values of filters, because a
/// live filter that means the same as the declared one keeps its own spelling. It leaves out what
/// a block holds, because a block takes that from the live grant.
pub(super) fn target(state: &State) -> String {
    fn grant<'a>(table: &'a Name, grant: &'a Grant) -> impl Iterator<Item = Cow<'a, str>> {
        let columns = grant.filters.iter().map(|filter| &filter.column).dedup();
        let names = [table].into_iter().chain(columns);
        let expires = grant.expires.map(|day| day.to_string()).unwrap_or_default();
        let limits = grant.filters.iter().filter(|filter| filter.lists_values());
        let limits = limits.map(|filter| filter.column.as_str()).dedup();
        names
            .map(|name| name.as_str().into())
            .chain([expires.into()])
            .chain(limits.map(Cow::from))
    }
    let groups = state.groups.values();
    let groups = groups.map(|group| (group.name.as_str(), None, &group.rights));
    let users = state.users.iter();
    let users = users.map(|(login, user)| (login.as_str(), Some(&user.groups), &user.rights));
    let holders = groups.chain(users).flat_map(|(name, member_of, rights)| {
        let names = member_of.into_iter().flatten().chain(&rights.desks);
        let names = [name].into_iter().chain(names.map(Name::as_str));
        let grants = rights.tables.known().into_iter().flatten();
        let grants = grants.flat_map(|(table, held)| grant(table, held));
        names.map(Cow::from).chain(grants)
    });
    let in_datamarts = Side::datamart_grants(state).flat_map(|(key, held)| {
        let holder = format!("{} {}", key.holder, held.allowed);
        let limits = held.allowed.then(|| grant(key.table, &held.grant));
        [holder.into(), key.table.as_str().into()]
            .into_iter()
            .chain(limits.into_iter().flatten())
    });
    hex::encode(digest(holders.chain(in_datamarts)))
}
