//! How one tenant can slip out of a policy that the root file leaves as it was: by a param, or by
//! renaming a group.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::guard::{Guard, GuardChange};
use super::settings::{Compared, is_weaker};
use crate::model::{
    DeclaredTenant, Located, Login, Name, Patterns, Policy, Require, TenantSpec, Who, like,
};

/// A policy with its params filled in, under the keys that the root file uses.
type Parts = BTreeMap<Vec<String>, Vec<String>>;

fn parts(policy: &Policy) -> Parts {
    fn texts<T: ToString>(all: &[Located<T>]) -> Vec<String> {
        all.iter()
            .map(|each| each.value.to_string())
            .sorted()
            .collect()
    }
    let Policy {
        name: _,
        who,
        table,
        require,
    } = policy;
    let Who {
        groups,
        except_groups,
        users,
    } = who;
    let Require {
        filter_on,
        hidden,
        no_export,
        login,
        no_desks,
    } = require;
    let all = [
        ("who.groups", texts(groups)),
        ("who.except_groups", texts(except_groups)),
        ("who.users", texts(users)),
        ("table", texts(table.as_slice())),
        ("require.filter_on", texts(filter_on)),
        ("require.hidden", texts(hidden)),
        (
            "require.export",
            no_export.then(|| "false".into()).into_iter().collect(),
        ),
        ("require.login", texts(login)),
        ("require.no_desks", texts(no_desks)),
    ];
    let written = all.into_iter().filter(|(_, values)| !values.is_empty());
    written
        .map(|(key, values)| (key.split('.').map(String::from).collect(), values))
        .collect()
}

/// Whom a policy is about, which tells apart the copies that `for_each` makes of it.
fn chosen(policy: &Policy) -> Vec<&str> {
    let globs = policy.who.groups.iter().chain(&policy.who.users);
    globs.map(|glob| glob.as_str()).collect()
}

/// What this tenant's params change in its policies.
pub(super) fn by_params(
    old: &DeclaredTenant,
    new: &DeclaredTenant,
    root: &Compared,
) -> Vec<GuardChange> {
    if old.policies == new.policies {
        return Vec::new();
    }
    let copies = new
        .policies
        .iter()
        .map(|policy| (&**policy, parts(policy)))
        .collect_vec();
    let unchanged: HashSet<_> = copies
        .iter()
        .map(|(p, parts)| (p.name.as_str(), parts))
        .collect();
    let identity = |name, policy| (name, root.has_for_each(name).then(|| chosen(policy)));
    let by_identity: HashMap<_, _> = (copies.iter())
        .map(|(policy, parts)| (identity(policy.name.as_str(), *policy), parts))
        .collect();
    let mut changes = Vec::new();
    for policy in &old.policies {
        let Some(name) = root.name_in_head(&policy.name) else {
            continue;
        };
        let before = parts(policy);
        if unchanged.contains(&(name, &before))
            || (root.has_for_each(name) && follows_its_row(policy, &old.spec, &new.spec))
        {
            continue;
        }
        let guard = |key: &[String]| Guard::Policy {
            name: name.to_owned(),
            key: key.to_vec(),
        };
        let Some(after) = by_identity.get(&identity(name, policy)) else {
            if root.weakens(&policy.name, &[]) != Some(true) {
                let said = before
                    .iter()
                    .map(|(key, values)| format!("{}: {}", key.join("."), values.join(", ")));
                let change = GuardChange::new(guard(&[]), true, &new.spec.at);
                changes.push(change.values(Some(said.collect()), None));
            }
            continue;
        };
        for key in before.keys().merge(after.keys()).dedup() {
            let [was, is] = [&before, after].map(|parts| parts.get(key).map(Vec::as_slice));
            let path = ["policies", name]
                .into_iter()
                .chain(key.iter().map(Deref::deref));
            let weaker = was != is && is_weaker(&path.collect_vec(), was, is);
            // An edit of the root file is told once, and not again for each tenant.
            let is_news = match root.weakens(&policy.name, key) {
                None => was != is,
                Some(root_weakens) => weaker && !root_weakens,
            };
            if is_news {
                let change = GuardChange::new(guard(key), weaker, &new.spec.at);
                changes.push(change.values(was.map(Vec::from), is.map(Vec::from)));
            }
        }
    }
    changes
}

/// Whether the people and groups that this copy of a policy names all change or go with it. Then
/// one row made both, as when someone moves or a store closes, and the access lines tell the rest.
fn follows_its_row(policy: &Policy, old: &TenantSpec, new: &TenantSpec) -> bool {
    let names = chosen(policy);
    let Who { groups, users, .. } = &policy.who;
    let group_stays = |name: &str| {
        let [before, after] = [old, new].map(|spec| like(&spec.groups.entries, &Name::new(name)));
        after.is_some_and(|after| after.at.row.is_none() || Some(after) == before)
            && after.and_then(|after| after.present()).is_some()
    };
    let user_stays = |login: &str| {
        let [before, after] = [old, new].map(|spec| spec.users.entries.get(&Login::new(login)));
        after.is_some_and(|after| after.at.row.is_none() || Some(after) == before)
            && after.and_then(|after| after.present()).is_some()
    };
    let matches_staying =
        |globs: &Patterns, all: &mut dyn Iterator<Item = &str>, stays: &dyn Fn(&str) -> bool| {
            let (wild, exact): (Vec<_>, Vec<_>) = globs.iter().partition(|glob| glob.is_glob());
            exact.iter().any(|name| stays(name.as_str()))
                || (!wild.is_empty()
                    && all
                        .filter(|name| wild.iter().any(|glob| glob.matches(name)))
                        .any(stays))
        };
    !names.is_empty()
        && !matches_staying(
            groups,
            &mut new.groups.entries.keys().map(Name::as_str),
            &group_stays,
        )
        && !matches_staying(
            users,
            &mut new.users.entries.keys().map(Login::as_str),
            &user_stays,
        )
}

/// The old and new name of each group that is renamed, or whose people move to a new group as it
/// is deleted.
fn renames<'a>(old: &'a TenantSpec, new: &'a TenantSpec) -> BTreeSet<(&'a Name, &'a Name)> {
    let only_in = |here: &'a TenantSpec, there: &TenantSpec| -> BTreeSet<&'a Name> {
        let names = here.groups.present().map(|(name, _)| name);
        names
            .filter(|name| there.groups.get(name).is_none())
            .collect()
    };
    let (gone, come) = (only_in(old, new), only_in(new, old));
    if gone.is_empty() || come.is_empty() {
        return BTreeSet::new();
    }
    let declared = gone
        .iter()
        .filter_map(|name| Some((*name, new.group_called(name)?.0)));
    let moved = new.users.present().flat_map(|(login, user)| {
        let was_in = old.users.get(login).and_then(|user| user.groups.as_deref());
        let leaves = was_in
            .unwrap_or_default()
            .iter()
            .filter_map(|name| gone.get(&name.value));
        let joins = user
            .groups
            .iter()
            .flatten()
            .filter_map(|name| come.get(&name.value));
        leaves.copied().cartesian_product(joins.copied())
    });
    declared.chain(moved).collect()
}

/// The renames after which a policy no longer chooses a group's people.
pub(super) fn by_renames(old: &DeclaredTenant, new: &DeclaredTenant) -> Vec<GuardChange> {
    let chooses = |policy: &Policy, group: &Name| {
        let matches = |globs: &Patterns| globs.iter().any(|glob| glob.matches(group.as_str()));
        (policy.who.groups.is_empty() || matches(&policy.who.groups))
            && !matches(&policy.who.except_groups)
    };
    let mut changes = Vec::new();
    for (before, after) in renames(&old.spec, &new.spec) {
        let choosing = |tenant: &'_ DeclaredTenant, group| -> BTreeSet<String> {
            let policies = tenant
                .policies
                .iter()
                .filter(|policy| chooses(policy, group));
            policies.map(|policy| policy.name.value.clone()).collect()
        };
        // A policy that the root file points at the new name, or deletes, is the root file's news.
        for policy in choosing(new, before).difference(&choosing(new, after)) {
            let at = new.spec.groups.place(after).unwrap_or(&new.spec.at);
            let change = GuardChange::new(Guard::LeavesPolicy(policy.clone()), true, at);
            changes.push(change.values(
                Some(vec![before.to_string()]),
                Some(vec![after.to_string()]),
            ));
        }
    }
    changes
}
