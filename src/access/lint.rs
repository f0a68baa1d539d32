//! Access that is allowed but is probably not what was meant.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;

use super::side::Side;
use super::some_of;
use super::truth::Truth;
use super::view::{Granted, Viewer};
use crate::model::{Diagnostic, Login, Name, State, TenantSpec};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Finding<'a> {
    NoRows { table: &'a Name },
    Expires { table: &'a Name },
    AloneUnfiltered { table: &'a Name, group: &'a Name },
}

/// One warning per finding, however many people it is about.
pub fn warnings<'a>(
    state: &'a State,
    mut viewer: Viewer<'a>,
    spec: &TenantSpec,
) -> Vec<Diagnostic> {
    let side = Side::new(state);
    let mut findings = BTreeMap::<Finding, Vec<&Login>>::new();
    let mut members = HashMap::<&Name, usize>::default();
    let mut filtered = HashMap::<(&Name, &Name), usize>::default();
    let people = || state.users.iter().filter(|(_, user)| !state.is_admin(user));
    let mut find = |finding, login| findings.entry(finding).or_default().push(login);

    for (login, user) in state.users.iter() {
        let view = viewer.view(&side, login, user);
        for held in view.granted.iter().filter(|held| is_filtered(held)) {
            if held.view.any_row == Truth::No {
                find(Finding::NoRows { table: held.table }, login);
            }
            for group in &user.groups {
                *filtered.entry((group, held.table)).or_default() += 1;
            }
        }
        if !side.later_days(login, user, Date::MIN).is_empty() {
            let last = spec.until(login).unwrap_or(Date::MAX);
            let [with, without] =
                [Date::MIN, last].map(|day| viewer.view_on(&side, login, user, day));
            for table in viewer.unfiltered(&with, &without) {
                // A block that is over is how an old datamart grant is cancelled.
                let [was_blocked, is_blocked] =
                    [&with, &view].map(|view| view.granted_on(table).is_some_and(|g| g.blocked));
                if is_blocked || !was_blocked {
                    find(Finding::Expires { table }, login);
                }
            }
        }
        for group in &user.groups {
            *members.entry(group).or_default() += 1;
        }
    }

    let all_but_one = filtered.into_iter().filter(|((group, _), count)| {
        state.is_ordinary(group) && members.get(group) == Some(&(count + 1))
    });
    let suspects = all_but_one.map(|(pair, _)| pair).into_group_map();
    if !suspects.is_empty() {
        for (login, user) in people() {
            let mut view = None;
            for (group, tables) in user.groups.iter().filter_map(|g| suspects.get_key_value(g)) {
                let view = &*view.get_or_insert_with(|| viewer.view(&side, login, user));
                let open = |table: &&&Name| {
                    viewer.table(view, table).is_some()
                        && !view.granted_on(table).is_some_and(is_filtered)
                };
                for table in tables.iter().filter(open).filter(|_| view.is_certain()) {
                    find(Finding::AloneUnfiltered { table, group }, login);
                }
            }
        }
    }

    let explain = |(finding, logins): (Finding, Vec<&Login>)| {
        let place = logins.iter().find_map(|login| spec.users.place(login));
        finding.explain(&some_of(logins.iter())).at(place)
    };
    findings.into_iter().map(explain).collect()
}

fn is_filtered(held: &Granted) -> bool {
    !held.blocked && !held.view.filters.is_empty()
}

impl Finding<'_> {
    fn explain(&self, people: &str) -> Diagnostic {
        match self {
            Self::NoRows { table } => Diagnostic::new(
                "no-rows",
                format!("the filters on {table} leave no rows for {people}"),
            )
            .hint("HorusBI has no OR: for several values, give one filter with `in`"),
            Self::Expires { table } => Diagnostic::new(
                "filter-expires",
                format!("after its `expires`, a filter on {table} stops limiting {people}, who can still open the table"),
            )
            .hint("when a grant expires, its filter ends too: remove the desk by then, or remove `expires`"),
            Self::AloneUnfiltered { table, group } => Diagnostic::new(
                "alone-unfiltered",
                format!("{people} is the only member of {group} who sees all rows of {table}"),
            )
            .hint("add their filter, if it was forgotten"),
        }
    }
}
