//! The guards of one tenant, and the entries that it stops managing.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::guard::{Guard, GuardChange};
use super::policies;
use super::settings::Compared;
use crate::model::{
    DeclaredTenant, Desired, Located, Name, Place, Protect, Section, TenantSpec, UserSpec, like,
};
use crate::plan::Kind;

/// What `head` changes in the guards of a tenant that the base has.
pub(super) fn guards(old: &DeclaredTenant, head: &Desired, root: &Compared) -> Vec<GuardChange> {
    let mut changes = match head.tenants.get(&old.key) {
        // A file that cannot be read may still hold the tenant, and is reported as an error.
        None if !head.problems.is_empty() => Vec::new(),
        None => vec![dropped(
            Kind::Tenant,
            None,
            old.key.as_str(),
            &old.spec.at,
            true,
        )],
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
    compare(
        "admins",
        logins,
        expects_more,
        admins.as_ref().map_or(&new.at, |admins| &admins.at),
    );

    // A kind that stops being written is kept as surely as one under `keep`.
    let kinds = [
        (
            "groups",
            old.groups.is_written(),
            [old.groups.whole, groups.whole],
        ),
        (
            "users",
            old.users.is_written(),
            [old.users.whole, users.whole],
        ),
        (
            "variables",
            old.variables.is_written(),
            [old.variables.whole, variables.whole],
        ),
    ];
    let kept = [0, 1].map(|side| {
        let kept = kinds
            .iter()
            .filter(|(_, was_written, whole)| *was_written && !whole[side]);
        Some(kept.map(|(kind, ..)| (*kind).to_owned()).collect_vec())
            .filter(|kept| !kept.is_empty())
    });
    let keeps_more = kinds.iter().any(|(.., whole)| *whole == [true, false]);
    compare("keep", kept, keeps_more, &new.at);
    changes
}

fn ignored(old: &TenantSpec, new: &TenantSpec) -> Vec<GuardChange> {
    let mut changes = Vec::new();
    let former = old
        .groups
        .present()
        .map(|(name, group)| (name, group.rights.ignored().collect_vec()));
    let former = former.collect_vec();
    let by_new_name = former
        .iter()
        .filter_map(|(name, ignored)| Some((new.successor(name)?.0, ignored)));
    let by_new_name: BTreeMap<_, _> = by_new_name.collect();
    let usual = former.iter().map(|(_, ignored)| ignored.clone()).collect();
    let groups = new.groups.present().map(|(name, group)| {
        let before = by_new_name.get(name).map(|ignored| (*ignored).clone());
        (
            name.as_str(),
            new.groups.place(name),
            before,
            group.rights.ignored().collect(),
        )
    });
    changes.extend(ignored_by(Kind::Group, groups, old.groups.whole, usual));

    let ignored = |user: &UserSpec| user.ignored().collect_vec();
    let usual = old.users.present().map(|(_, user)| ignored(user)).collect();
    let users = new.users.present().map(|(login, user)| {
        (
            login.as_str(),
            new.users.place(login),
            old.users.get(login).map(ignored),
            ignored(user),
        )
    });
    changes.extend(ignored_by(Kind::User, users, old.users.whole, usual));
    changes
}

type FieldNames = Vec<&'static str>;

/// Each entry comes with what it ignored, if the base has it, and what it ignores.
fn ignored_by<'a>(
    kind: Kind,
    entries: impl Iterator<Item = (&'a str, Option<&'a Place>, Option<FieldNames>, FieldNames)>,
    was_whole: bool,
    usual: BTreeSet<FieldNames>,
) -> impl Iterator<Item = GuardChange> {
    entries.filter_map(move |(name, at, before, after)| {
        let at = at?;
        // A newcomer who is written like the others, or by a generator, weakens nothing.
        let is_routine = || !was_whole || at.row.is_some() || usual.contains(&after);
        let before = before.or_else(|| (!is_routine()).then(Vec::new))?;
        let weaker = after.iter().any(|field| !before.contains(field));
        let differs = before != after;
        let [old, new] = [before, after].map(|fields| {
            (!fields.is_empty()).then(|| fields.into_iter().map(String::from).collect())
        });
        differs.then(|| GuardChange {
            entries: vec![name.into()],
            ..GuardChange::new(Guard::Ignore(kind), weaker, at).values(old, new)
        })
    })
}

fn dropped(
    kind: Kind,
    part: Option<&'static str>,
    name: &str,
    at: &Place,
    at_base: bool,
) -> GuardChange {
    GuardChange {
        entries: vec![name.into()],
        ..GuardChange::new(Guard::Dropped(kind, part), true, at).placed_at_base(at_base)
    }
}

/// What the base declares, the head does not, and `apply` would leave in HorusBI.
fn left_live(old: &TenantSpec, new: &TenantSpec, protect: &Protect) -> Vec<GuardChange> {
    fn present<K, T>(section: &Section<K, T>) -> impl Iterator<Item = (&K, &T, &Place)> {
        let entries = section.entries.iter();
        entries.filter_map(|(name, entry)| Some((name, entry.present()?, &entry.at)))
    }
    let mut changes = Vec::new();
    let mut gone = |kind, name: &str, at| changes.push(dropped(kind, None, name, at, true));
    for (login, user, at) in present(&old.users) {
        let is_sheltered = || {
            user.groups
                .iter()
                .flatten()
                .any(|group| protect.group(group))
        };
        if !new.users.entries.contains_key(login)
            && (!new.users.whole || protect.user(login) || is_sheltered())
        {
            gone(Kind::User, login.as_str(), at);
        }
    }
    for (name, _, at) in present(&old.groups) {
        if (!new.groups.whole || protect.group(name))
            && like(&new.groups.entries, name).is_none()
            && new.successor(name).is_none()
        {
            gone(Kind::Group, name.as_str(), at);
        }
    }
    for (name, _, at) in present(&old.variables) {
        if !new.variables.whole && like(&new.variables.entries, name).is_none() {
            gone(Kind::Variable, name.as_str(), at);
        }
    }
    for (name, credential) in &old.credentials {
        if like(&new.credentials, name).is_none() {
            gone(Kind::Credential, name.as_str(), &credential.at);
        }
    }
    for (name, datamart) in &old.datamarts {
        if like(&new.datamarts, name).is_none() {
            gone(Kind::Datamart, name.as_str(), &datamart.at);
        }
    }

    for (name, _) in old
        .groups
        .present()
        .filter(|(_, group)| group.functions.is_some())
    {
        let after = new
            .successor(name)
            .filter(|(_, group)| group.functions.is_none());
        let at = after.and_then(|(name, _)| new.groups.place(name));
        changes
            .extend(at.map(|at| dropped(Kind::Group, Some("functions"), name.as_str(), at, false)));
    }
    for (name, before) in &old.datamarts {
        let Some(after) = like(&new.datamarts, name) else {
            continue;
        };
        let parts = after
            .left_out()
            .filter(|part| !before.left_out().contains(part));
        changes.extend(
            parts.map(|part| dropped(Kind::Datamart, Some(part), name.as_str(), &after.at, false)),
        );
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
