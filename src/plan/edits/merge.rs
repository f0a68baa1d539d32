//! Finds a tenant's console edits, and builds the states in which some of them stay.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, chain};

use super::baseline::{self, Baseline};
use super::fields::{FieldMerger, Sides, Version};
use super::{Object, ToldBy, copy};
use crate::model::{
    Agreed, Datamart, Decision, GrantForm, Group, Holder, HolderKind, Login, Name, Rights, State,
    TenantContents, User,
};
use crate::plan::input::Job;
use crate::plan::resolve::Resolved;

/// The states of one tenant's three-way merge. In each of them a group has the label that the
/// manifests use, so a rename in the console shows only in [`Group::name`].
#[derive(Debug)]
pub struct Merge {
    pub live: State,
    /// What the manifests ask for.
    pub declared: State,
    /// Whether there was a history or a base to tell console edits by.
    pub has_baseline: bool,
    /// Whatever has a console edit.
    pub(super) edited: BTreeSet<Object>,
    /// Those objects in [`Version::Kept`] and in [`Version::Left`].
    pub(super) kept: State,
    pub(super) left: State,
    /// Those whom the manifests add again, after the console or a review removed them.
    pub(super) returning: BTreeSet<Login>,
    /// Those that the console added again after a `deleted: true`, which wins over that edit.
    added_again: Vec<Object>,
    /// Those whose groups the manifests leave alone.
    free_members: Vec<Login>,
}

impl Merge {
    /// Also returns the next agreed values, if they are asked for.
    pub(super) fn new(
        job: Job,
        told_by: ToldBy,
        contents: &TenantContents,
        resolved: &Resolved,
    ) -> (Self, Option<Agreed>) {
        let (live, declared) = (&*resolved.before, &resolved.after);
        let stored = job.observed.agreed;
        let baseline = match stored {
            Some(stored) => Baseline::new(job, stored, contents, resolved),
            // With no agreed value, a difference is a change.
            None => Baseline {
                agreed: live.clone(),
                ..Baseline::default()
            },
        };
        let (mut deleted, mut added_again) = (BTreeSet::new(), Vec::new());
        for holder in deleted_by_name(job) {
            let is_live = live.rights(&holder).is_some();
            if !is_live || stored.is_some_and(|stored| stored.deleted.contains(&holder)) {
                added_again.extend(is_live.then(|| holder.clone()));
                deleted.insert(holder);
            }
        }
        let is_text = |kind: &HolderKind| {
            told_by == ToldBy::History && contents.grant_formats.of(*kind) == Some(GrantForm::Text)
        };
        let mut merger = Merger {
            job,
            resolved,
            contents,
            baseline: &baseline,
            shown_as_text: HolderKind::BOTH.into_iter().filter(is_text).collect(),
            agreed: live.clone(),
            edited: State::default(),
            removed: BTreeSet::new(),
            merge: Self {
                live: live.clone(),
                declared: declared.clone(),
                has_baseline: stored.is_some(),
                edited: BTreeSet::new(),
                kept: State::default(),
                left: State::default(),
                returning: BTreeSet::new(),
                added_again: added_again.into_iter().map(Object::from).collect(),
                free_members: (live.users.keys())
                    .filter(|login| !resolved.owns_membership(login))
                    .cloned()
                    .collect(),
            },
        };
        merger.all::<Group>();
        merger.all::<User>();
        merger.all::<Datamart>();
        merger.removals();
        let next = job.observed.remembers.then(|| {
            let mut agreed = merger.agreed;
            forget_strangers(&mut agreed, live);
            Agreed {
                removed: merger.removed,
                deleted,
                ..baseline::to_store(agreed, merger.edited, &contents.ids, resolved)
            }
        });
        (merger.merge, next)
    }

    /// The manifests with the console edits of the chosen objects. A field that both sides changed
    /// keeps the value in the manifests.
    pub fn with_edits(&self, is_chosen: impl Fn(&Object) -> bool) -> State {
        let chosen = self.edited.iter().filter(|object| is_chosen(object));
        self.state(chosen.map(|object| (object, &self.kept)))
    }

    /// The manifests with every console edit, even those that a `deleted: true` overrules.
    pub fn with_all_edits(&self) -> State {
        let edited = self.edited.iter().map(|object| (object, &self.kept));
        self.state(edited.chain(self.added_again.iter().map(|object| (object, &self.live))))
    }

    /// The manifests, with each of these objects taken from another state. The last one counts.
    pub(super) fn state<'s>(&self, taken: impl Iterator<Item = (&'s Object, &'s State)>) -> State {
        let mut state = self.declared.clone();
        for (object, from) in taken {
            copy(object, from, &mut state);
        }
        // A group that stays after all keeps what no write takes from it.
        for login in &self.free_members {
            if let Some((user, live)) = state.users.get_mut(login).zip(self.live.users.get(login)) {
                user.groups.clone_from(&live.groups);
            }
        }
        for (label, live) in &self.live.datamarts {
            if let Some(datamart) = state.datamarts.get_mut(label) {
                for (key, held) in &live.grants {
                    if !datamart.grants.contains_key(key) {
                        datamart.grants.insert(key.clone(), held.clone());
                    }
                }
            }
        }
        forget_strangers(&mut state, &self.live);
        state
    }
}

/// Those with `deleted: true`, and not those who count as deleted by `until` or `settings.offboard`.
fn deleted_by_name(job: Job) -> impl Iterator<Item = Holder> {
    let users = job.spec.users.deleted().filter(move |login| {
        !job.declared.past_until.contains(*login) && job.rules.protect.offboarded(login).is_none()
    });
    let groups = job.spec.groups.deleted().cloned().map(Holder::Group);
    groups.chain(users.cloned().map(Holder::User))
}

/// Takes the groups and people that `state` lacks out of its lists. The datamart grants of someone
/// who is still `live` stay, as they do in HorusBI when that person is removed.
fn forget_strangers(state: &mut State, live: &State) {
    let State {
        groups,
        users,
        datamarts,
    } = state;
    for user in users.values_mut() {
        user.groups.retain(|label| groups.contains_key(label));
    }
    let exists = |login: &Login| users.contains_key(login) || live.users.contains_key(login);
    for datamart in datamarts.values_mut() {
        datamart.owners.retain(exists);
        datamart.grants.retain(|(holder, _), _| match holder {
            Holder::Group(label) => groups.contains_key(label),
            Holder::User(login) => exists(login),
        });
    }
}

struct Merger<'a> {
    job: Job<'a>,
    resolved: &'a Resolved<'a>,
    contents: &'a TenantContents,
    baseline: &'a Baseline,
    shown_as_text: Vec<HolderKind>,
    /// These three are the next agreed values.
    agreed: State,
    edited: State,
    removed: BTreeSet<Login>,
    merge: Merge,
}

impl Merger<'_> {
    fn all<T: Mergeable>(&mut self) {
        let (baseline, resolved) = (self.baseline, self.resolved);
        let (live, declared) = (T::of(&resolved.before), T::of(&resolved.after));
        for key in live.keys().merge(declared.keys()).dedup() {
            let (live, declared) = (live.get(key), declared.get(key));
            let edited = T::of(&baseline.edited).get(key);
            if live == declared && edited.is_none() {
                continue;
            }
            let sent = baseline.sent.get(&T::object(key)).into_iter().flatten();
            let sides = Sides {
                agreed: T::of(&baseline.agreed).get(key),
                live,
                declared,
                edited: edited.map(Some),
                sent: sent.map(|state| T::of(state).get(key)).collect(),
            };
            if let Some(versions) = self.versions(key, &sides) {
                self.store(key, versions, declared);
            }
        }
    }

    /// In the order of [`Version`]. `None` where no console edit is possible.
    fn versions<T: Mergeable>(
        &self,
        key: &T::Key,
        sides: &Sides<Option<&T>>,
    ) -> Option<[Option<T>; 4]> {
        let is_ours = sides
            .sent
            .iter()
            .any(|sent| sent.is_some() == sides.live.is_some());
        let Some(live) = sides.live else {
            let agreed = sides.agreed.filter(|_| !is_ours)?;
            return Some([Some(agreed.clone()), None, None, None]);
        };
        let bare = live.bare();
        let agreed = match (sides.agreed, sides.declared) {
            (Some(agreed), _) => agreed,
            // A run that did not finish has created it, and the console may have edited it since.
            (None, Some(_)) if is_ours => &bare,
            (None, None) if !is_ours && !self.is_deleted(&T::object(key)) => {
                return Some([None, None, Some(live.clone()), Some(live.clone())]);
            }
            (None, _) => return None,
        };
        let present = Sides {
            agreed,
            live,
            declared: sides.declared.unwrap_or(agreed),
            edited: sides.edited.flatten(),
            sent: sides.sent.iter().flatten().copied().collect(),
        };
        let versions = [
            Version::Agreed,
            Version::Edited,
            Version::Kept,
            Version::Left,
        ];
        Some(versions.map(|version| {
            let fields = FieldMerger {
                job: self.job,
                resolved: self.resolved,
                catalogue: &self.contents.catalogue,
                agreed: &self.baseline.agreed,
                shown_as_text: &self.shown_as_text,
                version,
            };
            // What the manifests drop goes, whatever the console did to it.
            let goes = sides.declared.is_none() && matches!(version, Version::Kept | Version::Left);
            (!goes).then(|| T::merge(&fields, key, &present))
        }))
    }

    /// Whether the manifests ask for its removal by name, which wins over any console edit.
    fn is_deleted(&self, object: &Object) -> bool {
        match object {
            Object::User(login) => {
                let login = self.contents.twins.logins.get(login).unwrap_or(login);
                self.job.spec.users.entries.contains_key(login)
            }
            Object::Group(label) => self.resolved.place(&Holder::Group(label.clone())).is_some(),
            Object::Datamart(_) => false,
        }
    }

    fn store<T: Mergeable>(&mut self, key: &T::Key, all: [Option<T>; 4], declared: Option<&T>) {
        let [agreed, edited, kept, left] = all;
        let put = |state: &mut State, value: Option<T>| match value {
            Some(value) => T::of_mut(state).insert(key.clone(), value),
            None => T::of_mut(state).remove(key),
        };
        put(&mut self.agreed, agreed);
        put(&mut self.edited, edited);
        if left.as_ref() != declared {
            self.merge.edited.insert(T::object(key));
            put(&mut self.merge.kept, kept);
            put(&mut self.merge.left, left);
        }
    }

    /// Remembers who was last removed in the console, and finds those who are added again.
    fn removals(&mut self) {
        let (baseline, resolved) = (self.baseline, self.resolved);
        let (live, declared) = (&resolved.before.users, &resolved.after.users);
        let is_removed_by_us = |login: &Login| {
            let sent = baseline.sent.get(&Object::User(login.clone()));
            sent.is_some_and(|sent| sent.iter().any(|state| state.users.is_empty()))
        };
        let missing = chain(&baseline.removed, baseline.agreed.users.keys());
        let missing = missing.filter(|l| !live.contains_key(*l) && !is_removed_by_us(l));
        // If someone whom the console added is gone at the next run, the console removed them.
        let added = (self.merge.left.users.keys()).filter(|login| !declared.contains_key(*login));
        let removed = missing.chain(added);
        self.removed = (removed
            .filter(|l| !self.agreed.users.contains_key(*l))
            .cloned())
        .collect();

        let decisions = self.job.observed.decisions;
        for (login, user) in declared.iter().filter(|(l, _)| !live.contains_key(*l)) {
            let decision = decisions.and_then(|all| all.get(login));
            let is_back =
                self.removed.contains(login) || decision.is_some_and(Decision::is_removal);
            if is_back && self.merge.edited.insert(Object::User(login.clone())) {
                self.merge.kept.users.insert(login.clone(), user.clone());
                self.merge.returning.insert(login.clone());
            }
        }
    }
}

/// What a person, a group and a datamart have in common here.
trait Mergeable: Clone + PartialEq {
    type Key: Ord + Clone;
    fn of(state: &State) -> &BTreeMap<Self::Key, Self>;
    fn of_mut(state: &mut State) -> &mut BTreeMap<Self::Key, Self>;
    fn object(key: &Self::Key) -> Object;
    /// As it is before its first list is stored.
    fn bare(&self) -> Self;
    fn merge(fields: &FieldMerger, key: &Self::Key, sides: &Sides<&Self>) -> Self;
}

impl Mergeable for User {
    type Key = Login;

    fn of(state: &State) -> &BTreeMap<Login, Self> {
        &state.users
    }

    fn of_mut(state: &mut State) -> &mut BTreeMap<Login, Self> {
        &mut state.users
    }

    fn object(login: &Login) -> Object {
        Object::User(login.clone())
    }

    fn bare(&self) -> Self {
        Self {
            name: self.name.clone(),
            ..Self::default()
        }
    }

    fn merge(fields: &FieldMerger, login: &Login, sides: &Sides<&Self>) -> Self {
        fields.user(login, sides)
    }
}

impl Mergeable for Group {
    type Key = Name;

    fn of(state: &State) -> &BTreeMap<Name, Self> {
        &state.groups
    }

    fn of_mut(state: &mut State) -> &mut BTreeMap<Name, Self> {
        &mut state.groups
    }

    fn object(label: &Name) -> Object {
        Object::Group(label.clone())
    }

    fn bare(&self) -> Self {
        Self {
            rights: Rights::default(),
            functions: None,
            ..self.clone()
        }
    }

    fn merge(fields: &FieldMerger, _: &Name, sides: &Sides<&Self>) -> Self {
        fields.group(sides)
    }
}

impl Mergeable for Datamart {
    type Key = Name;

    fn of(state: &State) -> &BTreeMap<Name, Self> {
        &state.datamarts
    }

    fn of_mut(state: &mut State) -> &mut BTreeMap<Name, Self> {
        &mut state.datamarts
    }

    fn object(label: &Name) -> Object {
        Object::Datamart(label.clone())
    }

    fn bare(&self) -> Self {
        Self::default()
    }

    fn merge(fields: &FieldMerger, label: &Name, sides: &Sides<&Self>) -> Self {
        fields.datamart(label, sides)
    }
}
