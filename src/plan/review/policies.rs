//! How one tenant can slip out of a policy that the root file leaves as it was: by a param, or by
//! renaming a group.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::guard::{Guard, GuardChange};
use super::settings::{Compared, body, by_key, compare};
use crate::model::{
    Conditions, DeclaredTenant, Directory, Located, Name, Pattern, Patterns, Policy, Require,
    Section, Setting, TenantSpec, Test, Who,
};

/// A policy with its params filled in, under the keys that the root file uses.
fn settings(policy: &Policy) -> Vec<Setting> {
    fn texts<T: ToString>(all: &[Located<T>]) -> Vec<String> {
        all.iter().map(|each| each.value.to_string()).collect()
    }
    let Policy {
        written,
        name: _,
        who,
        tables,
        require,
        waivers: _,
    } = policy;
    let Who {
        groups,
        except_groups,
        users,
        except_users,
    } = who;
    let Require {
        filter_on,
        hidden,
        no_export,
        login,
        no_desks,
        rows_within,
        sees_rows,
        sees_apps,
    } = require;
    let lists = [
        (vec!["who", "groups"], texts(groups)),
        (vec!["who", "except_groups"], texts(except_groups)),
        (vec!["who", "users"], texts(users)),
        (vec!["who", "except_users"], texts(except_users)),
        (vec!["table"], texts(tables)),
        (vec!["require", "filter_on"], texts(filter_on)),
        (vec!["require", "hidden"], texts(hidden)),
        (
            vec!["require", "export"],
            no_export.then(|| "false".into()).into_iter().collect(),
        ),
        (vec!["require", "login"], texts(login)),
        (vec!["require", "no_desks"], texts(no_desks)),
        (vec!["require", "sees_apps"], texts(sees_apps)),
    ];
    let all = (lists.into_iter().filter(|(_, values)| !values.is_empty()))
        .chain(conditions("rows_within", rows_within))
        .chain(
            sees_rows
                .iter()
                .flat_map(|rows| conditions("sees_rows", rows)),
        );
    let setting = |(key, values): (Vec<&str>, _)| Setting {
        path: ["policies", &written.name]
            .into_iter()
            .chain(key)
            .map(String::from)
            .collect(),
        values,
        at: written.name.at.clone(),
    };
    all.map(setting).collect()
}

fn conditions<'a>(key: &'a str, all: &'a Conditions) -> Vec<(Vec<&'a str>, Vec<String>)> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (column, test) in all {
        let mut path = vec!["require", key, column.as_str()];
        path.extend((!matches!(test, Test::Eq(_) | Test::In(_))).then(|| test.operator()));
        // Two lists on one column both hold, so they must not be read as one longer list.
        while found.contains_key(&path) {
            path.push("and");
        }
        found.insert(path, test.values().map(ToString::to_string).collect());
    }
    if all.is_empty() && key == "sees_rows" {
        found.insert(vec!["require", key], Vec::new());
    }
    found.into_iter().collect()
}

/// Tells apart the copies that `for_each` makes of the policy `name`: whom and what each is about.
fn identity<'a>(
    name: &'a str,
    policy: &'a Policy,
    root: &Compared,
) -> (&'a str, Vec<Vec<&'a str>>) {
    let who = &policy.who;
    let lists: [(&[&str], _); 5] = [
        (&["who", "groups"], &who.groups),
        (&["who", "except_groups"], &who.except_groups),
        (&["who", "users"], &who.users),
        (&["who", "except_users"], &who.except_users),
        (&["table"], &policy.tables),
    ];
    let by_row = lists.iter().filter(|(key, _)| root.goes_by_row(name, key));
    let texts = by_row.map(|(_, globs)| globs.iter().map(|glob| glob.folded()).collect());
    (name, texts.collect())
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
        .map(|copy| (identity(&copy.written.name, copy, root), copy));
    let copies: HashMap<_, _> = copies.collect();
    let groups = Entries::new(&old.spec.groups, &new.spec.groups, |a, b| {
        a.rights == b.rights
    });
    let users = Entries::new(&old.spec.users, &new.spec.users, |a, b| {
        (&a.groups, &a.rights) == (&b.groups, &b.rights)
    });
    let mut changes = Vec::new();
    for policy in &old.policies {
        let written = policy.written.name.as_str();
        let Some(name) = root.name_in_head(written) else {
            continue;
        };
        let id = identity(name, policy, root);
        let now = copies.get(&id);
        if now == Some(&policy) {
            continue;
        }
        // One row may make both the copy and the access of those whom it names, as when someone
        // moves or a store closes. The access lines then tell what that row changes.
        let (who, is_by_row) = (&policy.who, !id.1.is_empty());
        let is_moved = is_by_row && users.all_go_or_change(&who.users);
        let follows_its_row = is_moved || (is_by_row && groups.all_go_or_change(&who.groups));
        let before = settings(policy);
        let Some(after) = now.map(|now| settings(now)) else {
            let is_closed = is_by_row && groups.all_go(&who.groups);
            if !is_moved && !is_closed && !root.changes_choice(written) {
                let guard = Guard::Policy {
                    name: name.to_owned(),
                    key: Vec::new(),
                };
                let change = GuardChange::new(guard, true, &new.spec.at);
                changes.push(change.values(Some(body(&by_key(&before))), None));
            }
            continue;
        };
        // An edit of the root file is told once, and not again for each tenant.
        let is_news = |change: &GuardChange| {
            let Guard::Policy { key, .. } = &change.guard else {
                return true;
            };
            let by_root = root.weakens(written, &key[..key.len().min(2)]);
            !(follows_its_row && root.goes_by_row(name, &key[..key.len().min(3)]))
                && by_root.is_none_or(|is_weaker| change.weaker && !is_weaker)
        };
        let found = compare(&by_key(&before), &by_key(&after), Some(name));
        changes.extend(found.into_iter().filter(is_news).map(|change| GuardChange {
            at: new.spec.at.clone(),
            at_base: false,
            ..change
        }));
    }
    changes
}

/// What becomes of a tenant's groups, or of its users.
struct Entries<'a> {
    /// `None` where the manifests have all that is live.
    declared: Option<Directory<'a>>,
    staying: Directory<'a>,
    /// Those that stay, less those whose access a generator changes.
    steady: Directory<'a>,
}

impl<'a> Entries<'a> {
    fn new<K: Ord + AsRef<str>, T>(
        old: &'a Section<K, T>,
        new: &'a Section<K, T>,
        is_same: impl Fn(&T, &T) -> bool,
    ) -> Self {
        let is_steady = |(name, is): &(&K, &T)| {
            new.place(name).is_none_or(|at| at.row.is_none())
                || old.get(name).is_some_and(|was| is_same(was, is))
        };
        let name = |(name, _): (&'a K, _)| name.as_ref();
        Self {
            declared: (!new.whole).then(|| old.present().map(name).collect()),
            staying: new.present().map(name).collect(),
            steady: new.present().filter(is_steady).map(name).collect(),
        }
    }

    fn all_go(&self, globs: &Patterns) -> bool {
        self.none_among(globs, &self.staying)
    }

    fn all_go_or_change(&self, globs: &Patterns) -> bool {
        self.none_among(globs, &self.steady)
    }

    /// Nothing is known of a name that the manifests never had, since it may be live.
    fn none_among(&self, globs: &Patterns, names: &Directory) -> bool {
        let is_gone = |glob: &Located<Pattern>| {
            !names.has(glob) && self.declared.as_ref().is_none_or(|all| all.has(glob))
        };
        !globs.is_empty() && globs.iter().all(is_gone)
    }
}

/// The old and new name of each group that is renamed, or that is emptied into a new group.
fn renames<'a>(old: &'a TenantSpec, new: &'a TenantSpec) -> BTreeSet<(&'a Name, &'a Name)> {
    let come = new
        .groups
        .present()
        .filter(|(name, _)| old.groups.get(name).is_none());
    let come: BTreeMap<_, _> = come.collect();
    if come.is_empty() {
        return BTreeSet::new();
    }
    let groups_of = |spec: &'a TenantSpec, login| {
        let groups = spec.users.get(login).and_then(|user| user.groups.as_ref());
        groups.into_iter().flatten().map(|name| &name.value)
    };
    let has_members: HashSet<_> = new
        .users
        .entries
        .keys()
        .flat_map(|login| groups_of(new, login))
        .collect();
    let moved = new.users.entries.keys().flat_map(|login| {
        let leaves = groups_of(old, login).filter(|name| !has_members.contains(name));
        leaves.cartesian_product(groups_of(new, login).filter(|name| come.contains_key(name)))
    });
    let declared = come
        .iter()
        .flat_map(|(name, group)| group.previously.iter().map(|former| (&former.value, *name)));
    declared.chain(moved).collect()
}

/// Each written policy of the tenant, with the position of each of `groups` whose people it chooses.
fn choosing<'a>(tenant: &'a DeclaredTenant, groups: &[&Name]) -> HashSet<(&'a str, usize)> {
    let directory: Directory = groups.iter().map(|name| name.as_str()).collect();
    let mut chosen = HashSet::default();
    let copies = tenant.policies.iter();
    for policy in copies.dedup_by(|a, b| {
        (&a.written, &a.who.groups, &a.who.except_groups)
            == (&b.written, &b.who.groups, &b.who.except_groups)
    }) {
        let everyone = [Pattern::stars_only("*")];
        let named = policy.who.groups.iter().map(|glob| &glob.value);
        let named = named.chain(everyone.iter().filter(|_| policy.who.groups.is_empty()));
        let is_excepted = directory.test(&policy.who.except_groups);
        let found = named
            .flat_map(|glob| directory.matching(glob))
            .filter(|&at| !is_excepted(at));
        chosen.extend(found.map(|at| (policy.written.name.as_str(), at)));
    }
    chosen
}

/// The renames after which a policy no longer chooses a group's people.
pub(super) fn by_renames(
    old: &DeclaredTenant,
    new: &DeclaredTenant,
    root: &Compared,
) -> Vec<GuardChange> {
    let (before, after): (Vec<_>, Vec<_>) = renames(&old.spec, &new.spec).into_iter().unzip();
    if before.is_empty() {
        return Vec::new();
    }
    let (would_choose, chooses) = (choosing(new, &before), choosing(new, &after));
    let left = choosing(old, &before)
        .into_iter()
        .sorted()
        .filter_map(|(written, at)| {
            let name = root.name_in_head(written)?;
            // Where the root file itself lets the old name go, that is the root file's news.
            let is_by_root = root.changes_choice(written) && !would_choose.contains(&(name, at));
            (!is_by_root && !chooses.contains(&(name, at))).then(|| {
                let place = new.spec.groups.place(after[at]).unwrap_or(&new.spec.at);
                let [was, is] = [before[at], after[at]].map(|name| Some(vec![name.to_string()]));
                GuardChange::new(Guard::LeavesPolicy(name.to_owned()), true, place).values(was, is)
            })
        });
    left.collect()
}
