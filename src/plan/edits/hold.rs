//! Decides which console edits are not undone, and which other changes must then wait.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, chain};

use super::gains::{Surroundings, gains, is_within};
use super::{Merge, Object};
use crate::access::{Side, Viewer, some_of};
use crate::model::{Catalogue, Grants, Holder, Login, RiskKind, RiskObject, State};
use crate::plan::TenantPlan;
use crate::plan::input::Job;

/// To try one edit takes a look at all that reaches the person. If more edits than this reach them,
/// every one is taken for a cause of their gain.
const MOST_TRIED: usize = 32;

pub(super) struct Holds<'a> {
    job: Job<'a>,
    catalogue: &'a Catalogue,
    merge: &'a Merge,
    /// What has a console edit that the whole plan would overwrite.
    undone: &'a BTreeSet<Object>,
    /// By edit, those who would see more if it were undone.
    gainers: BTreeMap<Object, BTreeSet<Login>>,
}

impl<'a> Holds<'a> {
    pub fn new(
        job: Job<'a>,
        catalogue: &'a Catalogue,
        merge: &'a Merge,
        undone: &'a BTreeSet<Object>,
    ) -> Self {
        Self {
            job,
            catalogue,
            merge,
            undone,
            gainers: BTreeMap::new(),
        }
    }

    /// The state in which these edits are `left`, and what is `waiting` stays as it is live.
    fn state(&self, left: &BTreeSet<Object>, waiting: &BTreeSet<Object>) -> State {
        let merge = self.merge;
        let keeps = self.job.spec.keeps_console_edits();
        let kept = merge.edited.iter().filter(|_| keeps);
        merge.state(chain!(
            kept.map(|object| (object, &merge.kept)),
            left.iter().map(|object| (object, &merge.left)),
            waiting.iter().map(|object| (object, &merge.live)),
        ))
    }

    /// Adds the `undo-edit` risks to `plan`, which has the other risks of undoing every edit.
    /// Returns the edits whose undoing carries a risk that is not accepted.
    pub fn decide(&mut self, plan: &mut TenantPlan) -> BTreeSet<Object> {
        // To add a removed person again is a risk whatever they would see. Other edits are then
        // judged with that person in the tenant only if it is accepted.
        let (returns, others): (BTreeSet<_>, _) = self
            .undone
            .iter()
            .cloned()
            .partition(|object| object.login().is_some() && !object.is_in(&self.merge.left));
        let mut blamed = BTreeMap::new();
        for object in returns {
            let people = object.login().into_iter().cloned().collect();
            blamed.insert(object, people);
        }
        let mut edited = self.state(&others, &BTreeSet::new());
        // Replacing grants that cannot be read is the risk `blind-write`.
        for holder in self.undone.iter().filter_map(Object::holder) {
            let both = edited
                .rights_mut(&holder)
                .zip(self.merge.declared.rights(&holder));
            if let Some((rights, declared)) = both.filter(|(r, _)| r.tables == Grants::Unknown) {
                rights.tables = declared.tables.clone();
            }
        }
        let (mut left, mut is_first) = (BTreeSet::new(), true);
        // One edit that is left may change what undoing another one shows.
        loop {
            for (object, people) in blamed {
                let (name, reason) = self.risk(&object, &people);
                plan.risk(RiskKind::UndoEdit, Some(name), reason);
                self.gainers.insert(object, people);
            }
            plan.accept(self.job.rules.consents, self.job.rules.today);
            let count = left.len();
            left.extend(self.at_risk(plan));
            if left.len() == count && !is_first {
                return left;
            }
            is_first = false;
            blamed = self.blame(&edited, &self.state(&left, &BTreeSet::new()));
        }
    }

    /// The edits not blamed so far whose undoing in `target` gives someone more than they have.
    fn blame(&self, edited: &State, target: &State) -> BTreeMap<Object, BTreeSet<Login>> {
        let [live, with_edits, after] = [&self.merge.live, edited, target].map(Side::new);
        let mut viewer = self.job.viewer(self.catalogue);
        let mut blamed = BTreeMap::<_, BTreeSet<_>>::new();
        for login in target.users.keys() {
            let mut is_gain = |from| gains(&mut viewer, login, [from, &after]);
            if !(is_gain(&with_edits) && is_gain(&live)) {
                continue;
            }
            let causes = self.causes(login, edited, target);
            for object in causes.into_iter().filter(|o| !self.gainers.contains_key(o)) {
                blamed.entry(object).or_default().insert(login.clone());
            }
        }
        blamed
    }

    /// The edits to which a person's gain is due: those that matter when undone first or last.
    fn causes(&self, login: &Login, edited: &State, target: &State) -> Vec<Object> {
        let around = Surroundings::of(login, [edited, target]);
        let mut all = around.differing();
        all.retain(|object| self.undone.contains(object));
        if !(2..=MOST_TRIED).contains(&all.len()) {
            return all;
        }
        let is_gain = |states: [&State; 2]| {
            let [from, to] = states.map(Side::new);
            gains(&mut self.job.viewer(self.catalogue), login, [&from, &to])
        };
        let [edited, target] = &around.states;
        let matters = |object: &&Object| {
            is_gain([edited, &around.variant(0, object)])
                || is_gain([&around.variant(1, object), target])
        };
        let causes = all.iter().filter(matters).cloned().collect_vec();
        if causes.is_empty() { all } else { causes }
    }

    fn risk(&self, object: &Object, people: &BTreeSet<Login>) -> (RiskObject, String) {
        let (merge, people) = (self.merge, some_of(people.iter()));
        let reason = match object {
            Object::User(login) if merge.returning.contains(login) => {
                let decisions = self.job.observed.decisions;
                let decision = decisions.and_then(|all| all.get(login));
                match decision.filter(|decision| decision.is_removal()) {
                    Some(_) => {
                        "was removed by the decision of an access review, and would be added again"
                            .into()
                    }
                    None => "was last removed in the console, and would be added again".into(),
                }
            }
            Object::User(_) if !object.is_in(&merge.live) => {
                "was removed in the console, and would be added again".into()
            }
            Object::User(_) => {
                "was edited in the console, and would see more if that were undone".into()
            }
            _ if !object.is_in(&merge.live) => format!(
                "{object} was deleted in the console, and creating it again would show more to {people}"
            ),
            _ => format!(
                "{object} was edited in the console, and undoing that would show more to {people}"
            ),
        };
        (object.clone().into(), reason)
    }

    /// The edits whose undoing causes one of the risks that hold `plan`.
    fn at_risk(&self, plan: &TenantPlan) -> Vec<Object> {
        let merge = self.merge;
        let is_unread = |object: &Object| {
            let rights = |holder: Holder| merge.left.rights(&holder);
            (object.holder().and_then(rights)).is_some_and(|r| r.tables == Grants::Unknown)
        };
        let (mut edits, mut unfiltered) = (Vec::new(), BTreeSet::new());
        for risk in plan.held_by() {
            let undone = self.undone.iter().cloned();
            match (risk.kind, risk.object.clone()) {
                (RiskKind::UndoEdit | RiskKind::DeleteGroup, Some(object)) => {
                    edits.extend(Object::at_risk(object).filter(|o| self.undone.contains(o)));
                }
                (RiskKind::Unfilter, _) => unfiltered.extend(risk.login()),
                (RiskKind::MassRemoval, _) => {
                    edits.extend(undone.filter(|object| {
                        object.login().is_some() && !object.is_in(&merge.declared)
                    }))
                }
                (RiskKind::BlindWrite, _) => edits.extend(undone.filter(is_unread)),
                _ => {}
            }
        }
        let unfilters = |people: &BTreeSet<Login>| people.iter().any(|l| unfiltered.contains(l));
        let blamed = self.gainers.iter().filter(|(_, people)| unfilters(people));
        edits.extend(blamed.map(|(object, _)| object.clone()));
        // An edit that shows only as SQL has no known gainers, and may hold anyone's lost filter.
        for login in unfiltered {
            let groups = merge
                .live
                .users
                .get(login)
                .into_iter()
                .flat_map(|user| &user.groups);
            let own = chain(
                [Object::User(login.clone())],
                groups.cloned().map(Object::Group),
            );
            edits.extend(own.filter(|object| self.undone.contains(object) && is_unread(object)));
        }
        edits
    }

    /// As much of `whole` as can be applied while these edits are `left`. An edit and a change may
    /// together show someone what neither the live state nor the manifests do, and nobody has
    /// approved that. The changes that reach such a person wait, their own first.
    pub fn target(&self, left: &BTreeSet<Object>, whole: &State) -> State {
        let mut waiting = BTreeSet::new();
        loop {
            let (target, count) = (self.state(left, &waiting), waiting.len());
            waiting.extend(self.unapproved(&target, whole, &waiting));
            if waiting.len() == count {
                return target;
            }
        }
    }

    /// What must wait next, for the people who are within neither the live state nor `whole`.
    fn unapproved(&self, target: &State, whole: &State, waiting: &BTreeSet<Object>) -> Vec<Object> {
        let live = &self.merge.live;
        let [side, limits @ ..] = [target, live, whole].map(Side::new);
        let mut viewer = Viewer::new(self.catalogue, self.job.rules.today);
        let mut more = Vec::new();
        for login in target.users.keys() {
            if (limits.iter()).any(|limit| is_within(&mut viewer, login, &side, limit)) {
                continue;
            }
            let own = Object::User(login.clone());
            match own.is_same_in(live, target) || waiting.contains(&own) {
                true => more.extend(Surroundings::of(login, [live, target]).differing()),
                false => more.push(own),
            }
        }
        more
    }
}
