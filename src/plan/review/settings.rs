//! Compares the guards that belong to no tenant, as they are written.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::guard::{Guard, GuardChange};
use crate::model::{Consent, Desired, Located, Pattern, PatternList, RiskKind, Setting, dates};
use crate::plan::Plan;
use crate::plan::diff::{Pair, pairs};

/// Whether going from `old` to `new` makes the part of a policy under `key` weaker. A key that is not
/// listed here is weaker whenever it changes.
fn weakens_policy(key: &[String], old: &SettingsByPath, new: &SettingsByPath) -> bool {
    let [was, is] = [old, new].map(|keys| keys.get(key).map(|setting| &setting.values[..]));
    let (before, after) = (was.unwrap_or_default(), is.unwrap_or_default());
    let (loses, gains) = (|| !covers(after, before), || !covers(before, after));
    match &key.iter().map(String::as_str).collect_vec()[..] {
        ["name"] => false,
        // Left out, these choose everyone.
        ["who", "groups" | "users" | "tenants"] => is.is_some() && (was.is_none() || loses()),
        ["who", "except_groups" | "except_users" | "except_tenants"] => gains(),
        ["table"] => loses(),
        ["require", "login"] => was.is_some() && (is.is_none() || gains()),
        [
            "require",
            "filter_on" | "hidden" | "no_desks" | "sees_apps" | "export",
        ] => !is_subset(before, after),
        ["require", "rows_within", _, operator @ ..] => !is_within(operator, is, was),
        ["require", "sees_rows", rest @ ..] => {
            let is_required =
                |keys: &SettingsByPath| keys.keys().any(|other| other.starts_with(&key[..2]));
            let asks_less = matches!(rest, [_, operator @ ..] if !is_within(operator, was, is));
            is_required(old) && (!is_required(new) || asks_less)
        }
        ["waive", _] => {
            let day = |values: &[String]| dates(values.first()?).pop();
            is.is_some() && day(after) > day(before)
        }
        _ => true,
    }
}

/// Whether a condition with the values `inner` surely passes no row that it stops with `outer`. With
/// no values it is not written, and passes every row. The operator is a manifest's key, or SQL's.
fn is_within(operator: &[&str], inner: Option<&[String]>, outer: Option<&[String]>) -> bool {
    let (Some(inner), Some(outer)) = (inner, outer) else {
        return outer.is_none();
    };
    // Two values of one shape sort alike as texts, as numbers and as ISO dates.
    let is_sorted = |low: &String, high: &String| {
        let shape = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "0");
        low == high
            || (low < high
                && shape(low) == shape(high)
                && (shape(low) == "0000-00-00" || !shape(low).contains(|c| c != '0')))
    };
    match (operator, inner, outer) {
        ([] | ["eq" | "in"], ..) => is_subset(inner, outer),
        (["ne" | "not_in" | "!=" | "NOT IN"], ..) => is_subset(outer, inner),
        (["gt" | "gte" | ">" | ">="], [inner], [outer]) => is_sorted(outer, inner),
        (["lt" | "lte" | "<" | "<="], [inner], [outer]) => is_sorted(inner, outer),
        (["between" | "BETWEEN"], [low, high], [lowest, highest]) => {
            is_sorted(lowest, low) && is_sorted(high, highest)
        }
        _ => false,
    }
}

fn is_subset(few: &[String], many: &[String]) -> bool {
    let many: HashSet<&String> = many.iter().collect();
    few.iter().all(|value| many.contains(value))
}

/// Whether the globs of `wide` surely match all that those of `narrow` match.
fn covers(wide: &[String], narrow: &[String]) -> bool {
    let same: HashSet<&String> = wide.iter().collect();
    let is_simple = |glob: &&String| !glob.contains(['?', '[', '{']);
    let starred = wide
        .iter()
        .filter(is_simple)
        .filter(|glob| glob.contains('*'));
    let starred: PatternList<_> = starred.map(|glob| Pattern::stars_only(glob)).collect();
    narrow
        .iter()
        .all(|glob| same.contains(glob) || (is_simple(&glob) && starred.matches(glob)))
}

/// Settings by their path, or by the rest of it inside a policy.
type SettingsByPath<'a> = BTreeMap<&'a [String], &'a Setting>;

pub(super) struct Compared<'a> {
    pub changes: Vec<GuardChange>,
    /// The policies of the head, by name.
    policies: BTreeMap<&'a str, SettingsByPath<'a>>,
    /// The new name of each policy that was only renamed.
    renamed: HashMap<&'a str, &'a str>,
    /// By the policy's name in the base, where its changes are in `changes`.
    edited: HashMap<&'a str, Range<usize>>,
}

fn split(desired: &Desired) -> (SettingsByPath<'_>, BTreeMap<&str, SettingsByPath<'_>>) {
    let (mut others, mut policies) = (SettingsByPath::new(), BTreeMap::<_, SettingsByPath>::new());
    for setting in &desired.revision.settings {
        match &setting.path[..] {
            [first, name, key @ ..] if first == "policies" => policies
                .entry(name.as_str())
                .or_default()
                .insert(key, setting),
            path => others.insert(path, setting),
        };
    }
    (others, policies)
}

/// The settings of one policy.
pub(super) fn by_key(policy: &[Setting]) -> SettingsByPath<'_> {
    policy
        .iter()
        .map(|setting| (&setting.path[2..], setting))
        .collect()
}

fn is_name(key: &[String]) -> bool {
    key == ["name"]
}

/// All that a policy says, as "table: Vendas" and the like.
pub(super) fn body(policy: &SettingsByPath) -> Vec<String> {
    let keys = policy.iter().filter(|(key, _)| !is_name(key));
    let line = |(key, setting): (&&[String], &&Setting)| {
        format!(
            "{}: {}",
            key.join("."),
            setting.values.iter().sorted().join(", ")
        )
    };
    keys.map(line).collect()
}

impl<'a> Compared<'a> {
    pub fn new(base: &'a Desired, head: &'a Desired) -> Self {
        let ((old, old_policies), (new, policies)) = (split(base), split(head));
        let mut changes = Vec::new();
        let added = policies
            .iter()
            .filter(|(name, _)| !old_policies.contains_key(*name));
        let mut added: BTreeSet<_> = added.map(|(name, _)| *name).collect();
        let by_body = added
            .iter()
            .rev()
            .map(|name| (body(&policies[name]), *name));
        let mut by_body = by_body.into_group_map();
        let (mut renamed, mut edited) = (HashMap::default(), HashMap::default());
        let whole = |name: &str, policy: &SettingsByPath, weaker| {
            let guard = Guard::Policy {
                name: name.to_owned(),
                key: Vec::new(),
            };
            let first = policy.values().min_by_key(|setting| setting.at.line)?;
            Some(GuardChange::new(guard, weaker, &first.at))
        };
        for (name, before) in &old_policies {
            let said = body(before);
            let twins = by_body
                .get_mut(&said)
                .filter(|_| !policies.contains_key(name));
            if let Some(twin) = twins.and_then(Vec::pop) {
                added.remove(twin);
                renamed.insert(*name, twin);
            }
            let start = changes.len();
            match policies.get(renamed.get(name).unwrap_or(name)) {
                Some(after) => changes.extend(compare(before, after, Some(name))),
                None => changes.extend(
                    whole(name, before, true)
                        .map(|change| change.values(Some(said), None).placed_at_base(true)),
                ),
            }
            edited.insert(*name, start..changes.len());
        }
        for name in added {
            let change = whole(name, &policies[name], false);
            changes.extend(change.map(|change| change.values(None, Some(body(&policies[name])))));
        }
        changes.extend(compare(&old, &new, None));
        Self {
            changes,
            policies,
            renamed,
            edited,
        }
    }

    /// The name that a policy of the base has in the head, unless it is deleted.
    pub fn name_in_head(&self, name: &str) -> Option<&'a str> {
        let same = self.policies.get_key_value(name).map(|(name, _)| *name);
        same.or_else(|| self.renamed.get(name).copied())
    }

    /// The root file's edits of a policy, each with its key and whether it is weaker.
    fn edits(&self, policy: &str) -> impl Iterator<Item = (&[String], bool)> {
        let range = self.edited.get(policy).cloned().unwrap_or_default();
        self.changes[range]
            .iter()
            .filter_map(|change| match &change.guard {
                Guard::Policy { key, .. } => Some((&key[..], change.weaker)),
                _ => None,
            })
    }

    /// Whether the root file makes this part of a policy weaker; `None` if it leaves it as it was.
    /// An edit of `for_each` or `where` gives the policy other rows, so it counts for every part.
    pub fn weakens(&self, policy: &str, part: &[String]) -> Option<bool> {
        let edits = self
            .edits(policy)
            .filter(|(key, _)| key.starts_with(part) || starts(key, &["for_each", "where"]));
        edits.map(|(_, weaker)| weaker).max()
    }

    /// Whether the root file's own edits may do away with some copies of a policy.
    pub fn changes_choice(&self, policy: &str) -> bool {
        self.edits(policy).any(|(key, weaker)| {
            starts(key, &["for_each", "where", "who", "table"])
                && (weaker || self.goes_by_row(policy, key))
        })
    }

    /// Whether a policy fills in this part from the rows of `for_each`.
    pub fn goes_by_row(&self, policy: &str, part: &[impl AsRef<str>]) -> bool {
        let keys = self.policies.get(policy).into_iter().flatten();
        let mut values = keys
            .filter(|(key, _)| {
                key.iter()
                    .take(part.len())
                    .eq(part.iter().map(AsRef::as_ref))
            })
            .flat_map(|(_, setting)| &setting.values);
        values.any(|value| value.replace(' ', "").contains("${each"))
    }
}

fn starts(key: &[String], firsts: &[&str]) -> bool {
    key.first()
        .is_some_and(|first| firsts.contains(&first.as_str()))
}

pub(super) fn compare(
    old: &SettingsByPath,
    new: &SettingsByPath,
    policy: Option<&str>,
) -> Vec<GuardChange> {
    let one = |pair: Pair<&&[String], &Setting>| {
        let (key, before, after) = (pair.key, pair.old, pair.new);
        let setting = after.or(before)?;
        let [before, after] = [before, after].map(|setting| setting.map(|s| &s.values[..]));
        // The patterns of a `.horusignore` are the one list whose order matters.
        let is_file = policy.is_none() && key.len() == 1;
        let is_same = match before.zip(after) {
            _ if is_file => before.unwrap_or_default() == after.unwrap_or_default(),
            Some((before, after)) => is_subset(before, after) && is_subset(after, before),
            None => false,
        };
        if is_same {
            return None;
        }
        // A listed desk opens only its tables, and a listed table is opened only by its desks, so
        // any edit of `desk_tables` may hide something. Any edit of `protect` either exempts more
        // people from policies, or lets more of them be removed.
        let weaker = match policy {
            Some(_) => weakens_policy(key, old, new),
            // Whoever comes off the list stays in any tenant that has them, now or later.
            None if **key == ["settings", "offboard"] => {
                !is_subset(before.unwrap_or_default(), after.unwrap_or_default())
            }
            None => true,
        };
        let guard = match policy {
            Some(name) => Guard::Policy {
                name: name.to_owned(),
                key: key.to_vec(),
            },
            None => Guard::Setting(key.to_vec()),
        };
        let change = GuardChange::new(guard, weaker, &setting.at).placed_at_base(after.is_none());
        Some(change.values(before.map(Vec::from), after.map(Vec::from)))
    };
    pairs(old, new).filter_map(one).collect()
}

/// The entries of `allow` that come, go or get another date.
pub(super) fn consents(base: &Desired, head: &Desired, plan: &Plan) -> Vec<GuardChange> {
    fn by_token(desired: &Desired) -> BTreeMap<(RiskKind, &str), &Located<Consent>> {
        desired
            .allow
            .iter()
            .map(|consent| (consent.key(), consent))
            .collect()
    }
    let (old, new) = (by_token(base), by_token(head));
    let risks = plan.tenants.iter().flat_map(|tenant| &tenant.risks);
    let accepted = risks.filter_map(|risk| risk.allowed_by.as_deref()).counts();
    let one = |pair: Pair<_, &Located<Consent>>| {
        let (before, after) = (pair.old, pair.new);
        let entry = after.or(before)?;
        let [before, after] = [before, after].map(|entry| entry.and_then(|entry| entry.until));
        let token = entry.to_string();
        let accepts = accepted.get(token.as_str()).copied().unwrap_or(0);
        let change = GuardChange::new(Guard::Allow { token, accepts }, after > before, &entry.at);
        let [old, new] = [before, after].map(|day| day.map(|day| vec![day.to_string()]));
        (before != after).then(|| change.values(old, new).placed_at_base(after.is_none()))
    };
    pairs(&old, &new).filter_map(one).collect()
}
