//! A change to a guard, with its old and new value.

use itertools::Itertools;

use super::count;
use super::lists::{LIST_SHOWN, edit};
use crate::access::some_of;
use crate::plan::{Guard, GuardChange, Kind};

fn quoted(values: Option<&[String]>, separator: &str) -> String {
    match values {
        None => "(not written)".into(),
        Some([]) => "`[]`".into(),
        Some(values) => format!("`{}`", values.join(separator)),
    }
}

/// "`a` → `a, b`", or of long lists only what comes and goes.
fn values(change: &GuardChange) -> String {
    let (old, new) = (change.old.as_deref(), change.new.as_deref());
    let long = old
        .zip(new)
        .filter(|(old, new)| old.len().min(new.len()) > LIST_SHOWN);
    let edit = long.map(|sides| {
        let [old, new] = [sides.0, sides.1].map(|side| side.iter().sorted().dedup().collect_vec());
        edit(&old, &new, usize::MAX)
    });
    match edit.filter(|edit| !edit.is_empty()) {
        Some(edit) => format!("`{edit}`"),
        None => format!("{} → {}", quoted(old, ", "), quoted(new, ", ")),
    }
}

pub fn guard(change: &GuardChange) -> String {
    let entries = |kind: &Kind| format!("{} {}", kind.as_str(), some_of(change.entries.iter()));
    let values = values(change);
    let whole = |side: &Option<Vec<String>>| quoted(side.as_deref(), "; ");
    match &change.guard {
        Guard::Setting(path) => format!("`{}`: {values}", path.join(".")),
        Guard::Policy { name, key } => {
            let cause = if change.tenant.is_some() {
                ", through a param"
            } else {
                ""
            };
            match (&key[..], &change.tenant, &change.new) {
                ([], None, None) => format!(
                    "policy \"{name}\" is deleted. It was {}",
                    whole(&change.old)
                ),
                ([], None, Some(_)) => {
                    format!("policy \"{name}\" is added: {}", whole(&change.new))
                }
                ([], Some(_), _) => format!(
                    "policy \"{name}\"{cause}, no longer has {}",
                    whole(&change.old)
                ),
                _ => format!("policy \"{name}\"{cause}: `{}`: {values}", key.join(".")),
            }
        }
        Guard::Allow { token, accepts } => {
            let effect = match accepts {
                _ if !change.weaker => String::new(),
                0 => ". No change shown here needs it, and `apply` will accept whatever fits it"
                    .into(),
                n if token.contains('*') => format!(
                    ". It accepts {} here, and `apply` will accept whatever else fits it",
                    count(*n, "risk", "risks")
                ),
                _ => String::new(),
            };
            format!("`allow` of `{token}`: {values}{effect}")
        }
        Guard::Ignore(kind) => format!("`ignore` of {}: {values}", entries(kind)),
        Guard::Dropped(kind @ Kind::Tenant, _) => format!(
            "{} is no longer managed: it stays as it is, with all its people. To remove it, restore its entry with `deleted: true`",
            entries(kind)
        ),
        Guard::Dropped(kind, None) => format!(
            "{}: dropped from the manifests, and stays in HorusBI",
            entries(kind)
        ),
        Guard::Dropped(kind, Some(part)) => {
            format!(
                "`{part}` of {}: dropped from the manifests, and stays in HorusBI",
                entries(kind)
            )
        }
        Guard::LeavesPolicy(name) => {
            format!("a group leaves policy \"{name}\" by its new name: {values}")
        }
    }
}
