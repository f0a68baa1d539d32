//! What the manifests must say in order to take in console edits, an earlier state or a review's
//! decisions. It gives each tenant's wanted spec, and `manifest::revise` finds the edits of the files.

mod datamarts;
mod decisions;
mod earlier;
mod removal;
mod spelling;
mod wanted;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;

pub use self::decisions::decided;
use self::wanted::{Rewrite, States};
use crate::access::some_of;
use crate::history::When;
use crate::model::{
    Decision, DeclaredTenant, Diagnostic, Grants, Holder, Login, Name, Pattern, Rights, State,
    TenantContents, TenantKey, TenantSpec,
};
use crate::observe::Observation;
use crate::plan::{Fate, Merge, Object, TenantPlan};
use crate::survey::{Survey, Surveyor};

/// With no pattern, everything is taken. With any, only the people and groups that match one.
#[derive(Debug, Default)]
pub struct Scope {
    pub users: Vec<Pattern>,
    pub groups: Vec<Pattern>,
}

impl Scope {
    fn is_everything(&self) -> bool {
        self.users.is_empty() && self.groups.is_empty()
    }

    fn takes_user(&self, login: &Login) -> bool {
        self.is_everything() || self.users.iter().any(|p| p.matches(login.as_str()))
    }

    fn takes_group(&self, name: &Name) -> bool {
        self.is_everything() || self.groups.iter().any(|p| p.matches(name.as_str()))
    }

    /// An error for each pattern that matches nothing in these states, since it is likely a typo.
    fn unmatched(&self, states: &[&State]) -> Vec<Diagnostic> {
        let logins = || states.iter().flat_map(|state| state.users.keys());
        let names = || states.iter().flat_map(|state| state.groups.values());
        let users = self
            .users
            .iter()
            .filter(|p| !logins().any(|login| p.matches(login.as_str())));
        let groups = self
            .groups
            .iter()
            .filter(|p| !names().any(|group| p.matches(group.name.as_str())));
        let problem = |code, kind, pattern| {
            Diagnostic::new(
                code,
                format!("no selected tenant has a {kind} that matches {pattern}"),
            )
        };
        let users = users.map(|pattern| problem("no-such-user", "user", pattern));
        users
            .chain(groups.map(|pattern| problem("unknown-name", "group", pattern)))
            .collect()
    }
}

pub struct Options {
    pub scope: Scope,
    /// Take the state at this time, and not the console's edits.
    pub at: Option<When>,
    /// Leave out the edits that `apply` would hold.
    pub skip_held: bool,
}

#[derive(Default)]
pub struct Wanted {
    /// Only the tenants that must change.
    pub tenants: BTreeMap<TenantKey, TenantSpec>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// Each of these two gets one warning for all its tenants.
    without_history: Vec<TenantKey>,
    with_hidden_grants: Vec<TenantKey>,
}

impl Wanted {
    fn warn_of_limits(&mut self) {
        if !self.without_history.is_empty() {
            let tenants = some_of(self.without_history.iter());
            let message = format!(
                "there is no history of tenant {tenants}, so every difference is taken from HorusBI"
            );
            let hint = "check that this undoes no change that waits to be applied";
            self.warnings
                .push(Diagnostic::new("no-history", message).hint(hint));
        }
        if !self.with_hidden_grants.is_empty() {
            let tenants = some_of(self.with_hidden_grants.iter());
            let message = format!(
                "the API does not show all grants in tenant {tenants}, so edits of those are not pulled"
            );
            let hint = "a new person or group whose grants are not shown gets `ignore: [tables]`";
            self.warnings
                .push(Diagnostic::new("grants-not-shown", message).hint(hint));
        }
    }
}

/// Whether it names something that was not pulled.
pub fn is_left_out(told: &Diagnostic) -> bool {
    ["edit-held", "not-pulled"].contains(&told.code)
}

/// The survey's plans must have kept their states.
pub fn wanted(surveyor: &Surveyor, survey: &Survey, options: &Options) -> Wanted {
    let one = |plan: &TenantPlan| {
        let mut puller = Puller {
            surveyor,
            declared: surveyor.desired().tenants.get(&plan.key)?,
            plan,
            options,
            wanted: Wanted::default(),
        };
        let target = puller.run(survey.observations.get(&plan.key));
        // Only the patterns need it.
        Some((
            puller.wanted,
            target.filter(|_| !options.scope.is_everything()),
        ))
    };
    let tenants: Vec<_> = survey.plan.tenants.par_iter().filter_map(one).collect();
    let mut all = Wanted::default();
    let merges = survey.plan.tenants.iter().flat_map(|plan| &plan.merge);
    let states = merges.flat_map(|merge| [&merge.live, &merge.declared]);
    let targets = tenants.iter().flat_map(|(_, target)| target);
    all.problems = options
        .scope
        .unmatched(&states.chain(targets).collect_vec());
    for (wanted, _) in tenants {
        all.tenants.extend(wanted.tenants);
        all.problems.extend(wanted.problems);
        all.warnings.extend(wanted.warnings);
        all.without_history.extend(wanted.without_history);
        all.with_hidden_grants.extend(wanted.with_hidden_grants);
    }
    all.warn_of_limits();
    all
}

/// Decides what to take from one tenant.
struct Puller<'a> {
    surveyor: &'a Surveyor,
    declared: &'a DeclaredTenant,
    plan: &'a TenantPlan,
    options: &'a Options,
    wanted: Wanted,
}

impl Puller<'_> {
    /// Returns the state that it took from.
    fn run(&mut self, observation: Option<&Observation>) -> Option<State> {
        let Self { plan, options, .. } = *self;
        // A breach keeps `apply` from going on, but it leaves no doubt about what HorusBI has.
        let is_breach =
            |problem: &Diagnostic| ["policy", "undeclared-admin"].contains(&problem.code);
        if !plan.problems.iter().all(is_breach) {
            self.wanted.problems.clone_from(&plan.problems);
            return None;
        }
        self.name_other_differences();
        let (merge, observation) = plan.merge.as_deref().zip(observation)?;
        let contents = &observation.contents;
        let target = match options.at {
            Some(when) => {
                let state = earlier::state(self.surveyor, self.declared, observation, merge, when);
                state
                    .map_err(|problem| self.wanted.problems.push(*problem))
                    .ok()?
            }
            None if merge.has_baseline => merge.with_all_edits(),
            None => as_shown(merge, contents),
        };
        if has_hidden_grants(contents) {
            self.wanted.with_hidden_grants.push(plan.key.clone());
        }
        if target != merge.declared {
            self.rewrite(merge, contents, &target);
        }
        Some(target)
    }

    fn rewrite(&mut self, merge: &Merge, contents: &TenantContents, target: &State) {
        let Self {
            declared, options, ..
        } = *self;
        let is_blind = !merge.has_baseline && options.at.is_none();
        if is_blind && options.skip_held && self.plan.held_by().next().is_some() {
            let message = (
                &declared.key,
                " is held and has no history, so it is not pulled",
            );
            let warning = Diagnostic::new("edit-held", message).at(&declared.spec.at);
            return self
                .wanted
                .warnings
                .push(warning.hint("`horus-sync plan` shows what differs"));
        }
        let states = States {
            declared: &merge.declared,
            live: &merge.live,
            target,
        };
        let mut held = self.held(states);
        if is_blind {
            held.extend(self.removed_by_review(states));
        }
        let desired = self.surveyor.desired();
        let rewrite = Rewrite::new(
            desired,
            declared,
            states,
            &contents.catalogue,
            (&options.scope, &held),
        );
        let (spec, problems) = rewrite.run();
        self.wanted.problems.extend(problems);
        if spec == *declared.spec {
            return;
        }
        self.wanted.tenants.insert(declared.key.clone(), spec);
        self.wanted
            .without_history
            .extend(is_blind.then(|| declared.key.clone()));
    }

    /// With no history, a removal that waits for `apply` looks like a person whom the console added.
    fn removed_by_review(&mut self, states: States) -> Vec<Object> {
        let key = &self.declared.key;
        let decisions = self
            .surveyor
            .desired()
            .decisions
            .get(key)
            .into_iter()
            .flatten();
        let waiting = decisions.filter(|(login, decision)| {
            decision.is_removal()
                && self.options.scope.takes_user(login)
                && states.live.users.contains_key(*login)
                && !states.declared.users.contains_key(*login)
        });
        let refuse = |(login, decision): (&Login, &Decision)| {
            let message = (
                format!("cannot pull user {login} of "),
                key,
                ": a review has decided to remove them",
            );
            let problem = Diagnostic::new("not-pulled", message).at(&decision.at);
            self.wanted
                .problems
                .push(problem.hint("`horus-sync apply` removes them"));
            Object::User(login.clone())
        };
        waiting.map(refuse).collect()
    }

    /// What `--skip-held` leaves out, each with a warning.
    fn held(&mut self, states: States) -> BTreeSet<Object> {
        let edits = self.plan.console_edits.iter();
        let edits = edits.filter(|edit| self.options.skip_held && edit.fate == Fate::Held);
        let mut held: BTreeSet<_> = edits.map(|edit| edit.object.clone()).collect();
        // Whoever joined a new group that is held cannot be written without it.
        let waits = |label: &Name| {
            !states.declared.groups.contains_key(label)
                && held.contains(&Object::Group(label.clone()))
        };
        let members = states
            .target
            .users
            .iter()
            .filter(|(_, user)| user.groups.iter().any(waits));
        let members = members
            .map(|(login, _)| Object::User(login.clone()))
            .collect_vec();
        held.extend(members);
        for object in &held {
            let start = format!("the console's edit of {object} in ");
            let message = (start, &self.declared.key, " is held, so it is not pulled");
            let hint = "to accept it, run `horus-sync pull` without --skip-held; `horus-sync plan` shows how to undo it";
            self.wanted
                .warnings
                .push(Diagnostic::new("edit-held", message).hint(hint));
        }
        held
    }

    /// A value of a variable or credential may be a secret, so it is never written to a file.
    fn name_other_differences(&mut self) {
        let others = self
            .plan
            .changes
            .iter()
            .filter(|change| change.target().is_none());
        let others = others
            .map(|change| change.object().to_string())
            .collect_vec();
        if others.is_empty() || self.options.at.is_some() || !self.options.scope.is_everything() {
            return;
        }
        let words = format!(
            " differs from its manifest in what `pull` does not take: {}",
            some_of(others.iter())
        );
        let hint =
            "`horus-sync plan` shows how; to keep what HorusBI has, edit the manifest by hand";
        let problem = Diagnostic::new("not-pulled", (&self.declared.key, words)).hint(hint);
        // With a history, it may just as well be a change that waits, which is to be left alone.
        match self
            .plan
            .merge
            .as_ref()
            .is_some_and(|merge| !merge.has_baseline)
        {
            true => self.wanted.problems.push(problem),
            false => self.wanted.warnings.push(problem),
        }
    }
}

fn has_hidden_grants(contents: &TenantContents) -> bool {
    let state = &contents.state;
    let is_hidden = |(holder, rights): (Holder, &Rights)| {
        rights.tables == Grants::Unknown
            && holder.group().is_none_or(|label| state.is_ordinary(label))
    };
    !contents.from_receipt.is_empty() || state.holders().any(is_hidden)
}

/// The live state without the grants that come from receipts, since those say only what was sent.
fn as_shown(merge: &Merge, contents: &TenantContents) -> State {
    let mut state = merge.live.clone();
    let labels: BTreeMap<_, _> = merge
        .live
        .groups
        .iter()
        .map(|(label, group)| (&group.name, label))
        .collect();
    for holder in contents.from_receipt.keys() {
        let label = holder.group().and_then(|name| labels.get(name));
        let holder = label.map_or(Cow::Borrowed(holder), |label| {
            Cow::Owned(Holder::Group((*label).clone()))
        });
        if let Some(rights) = state.rights_mut(&holder) {
            rights.tables = Grants::Unknown;
        }
    }
    state
}
