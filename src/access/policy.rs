//! Holds a state to the policies, naming each person who breaks one and how they got there.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use jiff::civil::Date;

use super::audit::Path;
use super::side::Side;
use super::truth::Truth;
use super::view::{TableView, Viewer};
use crate::model::{
    Catalogue, Diagnostic, GroupKind, Index, Located, Login, Name, Patterns, Place, Policy,
    Protect, State, User,
};

/// People named for one policy in one tenant; the rest are counted.
const MOST_NAMED: usize = 20;

/// What becomes of grants that cannot be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unknowns {
    /// Offline, where only what the manifests say is checked.
    Pass,
    Fail,
}

pub fn check_policies<'p>(
    policies: &[Arc<Policy>],
    (state, catalogue): (&State, &Catalogue),
    protect: &Protect,
    unknowns: Unknowns,
    today: Date,
    place_of: impl Fn(&Login) -> Option<&'p Place>,
) -> Vec<Diagnostic> {
    let mut checker = Checker {
        side: Side::new(state),
        viewer: Viewer::new(catalogue, today),
        unknowns,
    };
    let mut problems = Vec::new();
    for policy in policies {
        let who = &policy.who;
        let matching = |patterns: &Patterns| -> HashSet<&Name> {
            let groups = state.groups.iter();
            let groups = groups.filter(|(_, group)| any_match(patterns, group.name.as_str()));
            groups.map(|(label, _)| label).collect()
        };
        let (groups, except) = (matching(&who.groups), matching(&who.except_groups));
        let chosen = state.users.iter().filter(|(login, user)| {
            (who.groups.is_empty() || user.groups.iter().any(|g| groups.contains(g)))
                && !user.groups.iter().any(|group| except.contains(group))
                && (who.users.is_empty() || any_match(&who.users, login.as_str()))
        });
        let mut breaches = chosen
            .filter_map(|(login, user)| Some((login, user, checker.breach(policy, login, user)?)))
            .filter(|(login, user, _)| !protect.user(login) && !state.is_admin(user));
        let problem = |text: String| {
            Diagnostic::new("policy", format!("policy \"{}\": {text}", *policy.name))
        };
        for (login, _, breach) in breaches.by_ref().take(MOST_NAMED) {
            let problem = problem(format!("{login} {breach}"));
            problems.push(match place_of(login) {
                Some(place) => problem.at(place).also("the policy", &policy.name.at),
                None => problem.at(&policy.name.at).hint(
                    "they are not in the manifests: declare them, or list them in settings.protect.users",
                ),
            });
        }
        if let more @ 1.. = breaches.count() {
            problems.push(problem(format!("{more} more people break it")).at(&policy.name.at));
        }
    }
    problems
}

fn any_match(patterns: &Patterns, text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
}

fn is_named<T>(index: &Index<T>, written: &Name, label: &Name) -> bool {
    index.alike(written).any(|found| found == label)
}

struct Checker<'a> {
    side: Side<'a>,
    viewer: Viewer<'a>,
    unknowns: Unknowns,
}

impl<'a> Checker<'a> {
    /// How this person breaks the policy, as the rest of a sentence about them.
    fn breach(&mut self, policy: &Policy, login: &Login, user: &'a User) -> Option<String> {
        let logins = &policy.require.login;
        let mut found = Vec::new();
        if !logins.is_empty() && !any_match(logins, login.as_str()) {
            let patterns = logins.iter().map(|pattern| pattern.as_str()).format(" or ");
            found.push(format!("does not match {patterns}"));
        }
        found.extend(self.desks(&policy.require.no_desks, user));
        let tables = &self.viewer.catalogue.tables;
        for table in policy.table.iter().flat_map(|table| tables.alike(table)) {
            found.extend(self.table(policy, table, login, user));
        }
        (!found.is_empty()).then(|| found.join("; "))
    }

    fn desks(&self, banned: &[Located<Name>], user: &'a User) -> Option<String> {
        let first = banned.first()?;
        let desks = &self.viewer.catalogue.desks;
        let is_banned = |path: &Path| match path {
            Path::Desk { desk, .. } => banned.iter().any(|name| is_named(desks, name, desk)),
            _ => false,
        };
        if let Some(path) = self.side.desk_paths(user).find(is_banned) {
            return Some(format!("has {path}"));
        }
        let mut groups = self.side.groups_of(user);
        let (label, _) = groups.find(|(_, group)| group.kind == GroupKind::Provider)?;
        (self.unknowns == Unknowns::Fail).then(|| {
            format!(
                "may have desk {} through {label}, which cannot be read",
                **first
            )
        })
    }

    fn table(
        &mut self,
        policy: &Policy,
        label: &Name,
        login: &Login,
        user: &'a User,
    ) -> Option<String> {
        let view = self.viewer.view(&self.side, login, user);
        if !view.is_certain() && self.unknowns == Unknowns::Pass {
            return None;
        }
        let seen = self
            .viewer
            .at_most(&view, label)
            .filter(|seen| seen.any_row != Truth::No)?;
        let columns = &self.viewer.catalogue.tables.get(label)?.columns;
        let TableView {
            filters,
            hidden,
            export,
            any_row: _,
            unlinked: _,
        } = &seen;
        let require = &policy.require;
        let unfiltered = (require.filter_on.iter())
            .filter(|name| !filters.iter().any(|f| is_named(columns, name, &f.column)))
            .map(|name| format!("no filter on {}", **name));
        let shown = (require.hidden.iter())
            .filter(|name| columns.alike(name).any(|column| !hidden.contains(&column)))
            .map(|name| format!("{} shown", **name));
        let exports = (require.no_export && *export).then(|| "export on".to_owned());
        let faults = unfiltered.chain(shown).chain(exports).join(" and ");
        (!faults.is_empty()).then(|| {
            let verb = if view.is_certain() && !view.is_disputed() {
                "sees"
            } else {
                "may see"
            };
            let paths = self.side.paths(login, user, label, self.viewer.today);
            let paths = paths.iter().format(", ");
            format!("{verb} {label} with {faults}, through {paths}")
        })
    }
}
