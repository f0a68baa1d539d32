//! Compares the guards that belong to no tenant, as they are written.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::civil::Date;

use super::guard::{Guard, GuardChange};
use crate::model::{Consent, Desired, Located, Pattern, RiskKind, Setting};
use crate::plan::Plan;

/// Whether going from `old` to `new` makes the guard at `path` weaker. A key that is not listed
/// here is weaker whenever it changes.
pub(super) fn is_weaker(path: &[&str], old: Option<&[String]>, new: Option<&[String]>) -> bool {
    let (before, after) = (old.unwrap_or_default(), new.unwrap_or_default());
    let (loses, gains) = (|| !covers(after, before), || !covers(before, after));
    match path {
        // Left out, these choose everyone.
        ["policies", _, "who", "groups" | "users" | "tenants"] => {
            new.is_some() && (old.is_none() || loses())
        }
        [
            "policies",
            _,
            "who",
            "except_groups" | "except_users" | "except_tenants",
        ] => gains(),
        ["policies", _, "table"] => loses(),
        ["policies", _, "require", "login"] => old.is_some() && (new.is_none() || gains()),
        ["policies", _, "require", "rows_within", _] => {
            old.is_some() && (new.is_none() || !is_subset(after, before))
        }
        [
            "policies",
            _,
            "require",
            "filter_on" | "hidden" | "no_desks" | "sees_apps" | "export",
        ] => !is_subset(before, after),
        ["policies", _, "waive", _] => {
            let day = |values: &[String]| values.first()?.trim().parse::<Date>().ok();
            new.is_some()
                && day(before)
                    .zip(day(after))
                    .is_none_or(|(old, new)| new > old)
        }
        // A listed desk opens only its tables, and a listed table is opened only by its desks, so
        // any edit of `desk_tables` may hide something. Any edit of `protect` either exempts more
        // people from policies, or lets more of them be removed.
        _ => true,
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
    let starred = starred
        .filter_map(|glob| Pattern::stars_only(glob).ok())
        .collect_vec();
    narrow.iter().all(|glob| {
        same.contains(glob) || (is_simple(&glob) && starred.iter().any(|wide| wide.matches(glob)))
    })
}

/// Settings by their path, or by the rest of it inside a policy.
type Keys<'a> = BTreeMap<&'a [String], &'a Setting>;

pub(super) struct Compared<'a> {
    pub changes: Vec<GuardChange>,
    /// The policies of the head, by name.
    policies: BTreeMap<&'a str, Keys<'a>>,
    /// The new name of each policy that was only renamed.
    renamed: HashMap<&'a str, &'a str>,
}

fn split(desired: &Desired) -> (Keys<'_>, BTreeMap<&str, Keys<'_>>) {
    let (mut others, mut policies) = (Keys::new(), BTreeMap::<_, Keys>::new());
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

fn is_name(key: &[String]) -> bool {
    key == ["name"]
}

/// All that a policy says, as "table: Vendas" and the like.
fn body(policy: &Keys) -> Vec<String> {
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
        let mut added = added
            .map(|(name, policy)| (*name, body(policy)))
            .collect_vec();
        let mut renamed = HashMap::default();
        let whole = |name: &str, policy: &Keys, weaker| {
            let guard = Guard::Policy {
                name: name.to_owned(),
                key: Vec::new(),
            };
            let first = policy.values().min_by_key(|setting| setting.at.line)?;
            Some(GuardChange::new(guard, weaker, &first.at))
        };
        for (name, before) in &old_policies {
            let said = body(before);
            let twin = added.iter().position(|(_, says)| *says == said);
            if let Some(twin) = twin.filter(|_| !policies.contains_key(name)) {
                renamed.insert(*name, added.remove(twin).0);
            }
            match policies.get(renamed.get(name).unwrap_or(name)) {
                Some(after) => changes.extend(compare(before, after, Some(name))),
                None => changes.extend(
                    whole(name, before, true)
                        .map(|change| change.values(Some(said), None).placed_at_base(true)),
                ),
            }
        }
        for (name, says) in added {
            let change = policies
                .get(name)
                .and_then(|policy| whole(name, policy, false));
            changes.extend(change.map(|change| change.values(None, Some(says))));
        }
        changes.extend(compare(&old, &new, None));
        Self {
            changes,
            policies,
            renamed,
        }
    }

    /// The name that a policy of the base has in the head, unless it is deleted.
    pub fn name_in_head(&self, name: &str) -> Option<&'a str> {
        let same = self.policies.get_key_value(name).map(|(name, _)| *name);
        same.or_else(|| self.renamed.get(name).copied())
    }

    /// Whether the root file makes this part of a policy weaker; `None` if it leaves it as it was.
    pub fn weakens(&self, policy: &str, part: &[String]) -> Option<bool> {
        let edits = self.changes.iter().filter(|change| {
            matches!(&change.guard, Guard::Policy { name, key } if name == policy && key.starts_with(part))
        });
        edits.map(|change| change.weaker).max()
    }

    pub fn has_for_each(&self, policy: &str) -> bool {
        let keys = self.policies.get(policy);
        keys.is_some_and(|keys| keys.keys().any(|key| *key == ["for_each"]))
    }
}

fn compare(old: &Keys, new: &Keys, policy: Option<&str>) -> Vec<GuardChange> {
    let one = |key: &&[String]| {
        let (before, after) = (old.get(key), new.get(key));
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
        let path = setting.path.iter().map(String::as_str).collect_vec();
        let weaker = match policy {
            Some(_) if is_name(key) => false,
            _ => is_weaker(&path, before, after),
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
    old.keys()
        .merge(new.keys())
        .dedup()
        .filter_map(one)
        .collect()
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
    let one = |key: &(RiskKind, &str)| {
        let (before, after) = (old.get(key), new.get(key));
        let entry = after.or(before)?;
        let [before, after] = [before, after].map(|entry| entry.and_then(|entry| entry.until));
        let token = entry.to_string();
        let accepts = accepted.get(token.as_str()).copied().unwrap_or(0);
        let change = GuardChange::new(Guard::Allow { token, accepts }, after > before, &entry.at);
        let [old, new] = [before, after].map(|day| day.map(|day| vec![day.to_string()]));
        (before != after).then(|| change.values(old, new).placed_at_base(after.is_none()))
    };
    old.keys()
        .merge(new.keys())
        .dedup()
        .filter_map(one)
        .collect()
}
