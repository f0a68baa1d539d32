//! The guards of one tenant, and the entries that it stops managing.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::guard::{Guard, GuardChange};
use super::policies;
use super::settings::Compared;
use crate::model::{
    DeclaredTenant, Desired, Located, Name, PartKeys, Place, Protect, Section, TenantSpec,
    UserSpec, finder,
};
use crate::plan::Kind;

/// What `head` changes in the guards of a tenant that the base has.
pub(super) fn guards(old: &DeclaredTenant, head: &Desired, root: &Compared) -> Vec<GuardChange> {
    let mut changes = match head.tenants.get(&old.key) {
        // A file that cannot be read may still hold the tenant, and is reported as an error.
        None if !head.problems.is_empty() => Vec::new(),
        None => vec![dropped(Kind::Tenant, None, &old.key, &old.spec.at)],
        Some(new) if new.spec.deleted || !new.problems.is_empty() => Vec::new(),
        Some(new) => {
            let mut changes = keys(&old.spec, &new.spec);
            if old.spec != new.spec {
                changes.extend(ignored(&old.spec, &new.spec));
                changes.extend(left_live(&old.spec, &new.spec, &head.protect));
                changes.extend(policies::by_renames(old, new, root));
            }
            changes.extend(policies::by_params(old, new, root));
            together(changes)
        }
    };
    for change in &mut changes {
        change.tenant = Some(old.key.clone());
    }
    changes
}

/// The guards that are one key of the tenant. Add a line here for a new one.
fn keys(old: &TenantSpec, new: &Located<TenantSpec>) -> Vec<GuardChange> {
    let TenantSpec {
        id,
        admins,
        keeps_edits_at,
        // These are no guards: the plan's changes or warnings show them.
        name: _,
        domain: _,
        active: _,
        deleted: _,
        template: _,
        agent: _,
        // `left_live` looks into these.
        credentials: _,
        datamarts: _,
        variables,
        groups,
        users,
    } = &new.value;
    let mut changes = Vec::new();
    let mut compare = |key, [old, new]: [Option<Vec<String>>; 2], weaker, at| {
        if old != new {
            changes.push(GuardChange::new(Guard::key(key), weaker, at).values(old, new));
        }
    };

    let ids = [&old.id, id].map(|id| id.as_ref().map(|id| vec![id.value.to_string()]));
    compare("id", ids, true, id.as_ref().map_or(&new.at, |id| &id.at));

    // Without `admins`, no administrator is an error.
    let expects_more = match (&old.admins, admins) {
        (Some(old), Some(new)) => !new.is_subset(old),
        (None, Some(new)) => !new.is_empty(),
        (_, None) => true,
    };
    let logins = [&old.admins, admins]
        .map(|all| Some(all.as_ref()?.iter().map(ToString::to_string).collect()));
    let at = admins.as_ref().map_or(&new.at, |admins| &admins.at);
    compare("admins", logins, expects_more, at);

    let modes = [&old.keeps_edits_at, keeps_edits_at].map(|keeps| match keeps {
        Some(_) => Some(vec!["keep".to_owned()]),
        None => Some(vec!["undo".to_owned()]),
    });
    let at = keeps_edits_at.as_ref().map_or(&new.at, |keeps| &keeps.at);
    compare("console_edits", modes, keeps_edits_at.is_some(), at);

    // A kind that stops being written is kept as surely as one under `keep`.
    fn kind<K: Ord, T>(old: &Section<K, T>, new: &Section<K, T>) -> (bool, [bool; 2]) {
        (old.is_written(), [old.whole, new.whole])
    }
    let kinds = [
        ("groups", kind(&old.groups, groups)),
        ("users", kind(&old.users, users)),
        ("variables", kind(&old.variables, variables)),
    ];
    let kept = [0, 1].map(|side| {
        let kept = kinds
            .iter()
            .filter(|(_, (was_written, whole))| *was_written && !whole[side]);
        Some(kept.map(|(kind, ..)| (*kind).to_owned()).collect_vec())
            .filter(|kept| !kept.is_empty())
    });
    let keeps_more = kinds.iter().any(|(_, (_, whole))| *whole == [true, false]);
    compare("keep", kept, keeps_more, &new.at);
    changes
}

/// The changes to the `ignore` of groups and users.
fn ignored(old: &TenantSpec, new: &TenantSpec) -> Vec<GuardChange> {
    let mut changes = Vec::new();
    let successor = new.group_finder();
    let (mut by_new_name, mut usual) = (BTreeMap::new(), BTreeSet::new());
    for (name, group) in old.groups.present() {
        usual.insert(group.rights.ignored());
        by_new_name.extend(successor(name).map(|(name, _)| (name, group)));
    }
    for (name, group, at) in placed(&new.groups) {
        let before = by_new_name.get(name).map(|group| group.rights.ignored());
        let (after, usual) = (group.rights.ignored(), old.groups.whole.then_some(&usual));
        changes.extend(ignore_change(Kind::Group, name, at, before, after, usual));
    }

    let usual = old.users.present().map(|(_, u)| u.ignored()).collect();
    for (login, user, at) in placed(&new.users) {
        let before = old.users.get(login).map(UserSpec::ignored);
        let (after, usual) = (user.ignored(), old.users.whole.then_some(&usual));
        changes.extend(ignore_change(Kind::User, login, at, before, after, usual));
    }
    changes
}

/// `before` is `None` for a newcomer. `usual` holds each `ignore` that the base has for this kind,
/// if it declares the kind whole.
fn ignore_change(
    kind: Kind,
    name: impl AsRef<str>,
    at: &Place,
    before: Option<PartKeys>,
    after: PartKeys,
    usual: Option<&BTreeSet<PartKeys>>,
) -> Option<GuardChange> {
    // A newcomer who is written like the others, or by a generator, weakens nothing.
    let is_routine = || at.row.is_some() || usual.is_none_or(|usual| usual.contains(&after));
    let before = before.or_else(|| (!is_routine()).then(Vec::new))?;
    let weaker = after.iter().any(|field| !before.contains(field));
    let [old, new] = [before, after]
        .map(|fields| (!fields.is_empty()).then(|| fields.into_iter().map(String::from).collect()));
    (old != new).then(|| GuardChange {
        entries: vec![name.as_ref().into()],
        ..GuardChange::new(Guard::Ignore(kind), weaker, at).values(old, new)
    })
}

/// With no `part`, the whole entry is dropped, and so its place is in the base.
fn dropped(
    kind: Kind,
    part: Option<&'static str>,
    name: impl AsRef<str>,
    at: &Place,
) -> GuardChange {
    GuardChange {
        entries: vec![name.as_ref().into()],
        ..GuardChange::new(Guard::Dropped(kind, part), true, at).placed_at_base(part.is_none())
    }
}

/// The entries that are not deleted, each with its place.
fn placed<K, T>(section: &Section<K, T>) -> impl Iterator<Item = (&K, &T, &Place)> {
    let entries = section.entries.iter();
    entries.filter_map(|(name, entry)| Some((name, entry.present()?, &entry.at)))
}

/// What the base declares, the head does not, and `apply` would leave in HorusBI.
fn left_live(old: &TenantSpec, new: &TenantSpec, protect: &Protect) -> Vec<GuardChange> {
    let mut changes = Vec::new();
    let (successor, group) = (new.group_finder(), finder(&new.groups.entries));
    let (variable, datamart) = (finder(&new.variables.entries), finder(&new.datamarts));
    let credential = finder(&new.credentials);
    let mut gone = |kind, name: &str, at| changes.push(dropped(kind, None, name, at));
    for (login, user, at) in placed(&old.users) {
        let is_sheltered = || user.groups.iter().flatten().any(|g| protect.group(g));
        if !new.users.entries.contains_key(login)
            && (!new.users.whole || protect.user(login) || is_sheltered())
        {
            gone(Kind::User, login.as_str(), at);
        }
    }
    for (name, _, at) in placed(&old.groups) {
        if (!new.groups.whole || protect.group(name))
            && group(name).is_none()
            && successor(name).is_none()
        {
            gone(Kind::Group, name.as_str(), at);
        }
    }
    for (name, _, at) in placed(&old.variables) {
        if !new.variables.whole && variable(name).is_none() {
            gone(Kind::Variable, name.as_str(), at);
        }
    }
    for (name, was) in &old.credentials {
        if credential(name).is_none() {
            gone(Kind::Credential, name.as_str(), &was.at);
        }
    }
    for (name, was) in &old.datamarts {
        if datamart(name).is_none() {
            gone(Kind::Datamart, name.as_str(), &was.at);
        }
    }

    for (name, before) in old.groups.present() {
        if before.functions.is_some()
            && let Some((called, after)) = successor(name)
            && after.functions.is_none()
            && let Some(at) = new.groups.place(called)
        {
            changes.push(dropped(Kind::Group, Some("functions"), name, at));
        }
    }
    for (name, before) in &old.datamarts {
        let Some(after) = datamart(name) else {
            continue;
        };
        for part in after.left_out() {
            if !before.left_out().contains(&part) {
                changes.push(dropped(Kind::Datamart, Some(part), name, &after.at));
            }
        }
    }
    changes
}

/// Makes one change of those that differ only in the entry that they are about.
fn together(changes: Vec<GuardChange>) -> Vec<GuardChange> {
    let mut all = Vec::<GuardChange>::new();
    let mut positions = foldhash::HashMap::default();
    for change in changes {
        let same = (change.guard.clone(), change.old.clone(), change.new.clone());
        let position = *positions.entry(same).or_insert(all.len());
        match all.get_mut(position) {
            Some(first) => first.entries.extend::<Vec<Name>>(change.entries),
            None => all.push(change),
        }
    }
    all
}
