//! A change to a guard, with its old and new value.

use itertools::Itertools;

use super::lists::{LIST_SHOWN, edit};
use super::{count, only_if};
use crate::access::some_of;
use crate::model::{CATALOGUE_FILE, CatalogueEdit};
use crate::plan::{Guard, GuardChange, Kind};

/// A new version of the template may change hundreds of columns, and Git's own diff has them all.
const PARTS_SHOWN: usize = 40;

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
            let cause = only_if(change.tenant.is_some(), ", through a param");
            let (old, new) = (whole(&change.old), whole(&change.new));
            match (&key[..], &change.tenant, &change.new) {
                ([], None, None) => format!("policy \"{name}\" is deleted. It was {old}"),
                ([], None, Some(_)) => format!("policy \"{name}\" is added: {new}"),
                ([], Some(_), _) => format!("policy \"{name}\"{cause}, no longer has {old}"),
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
        Guard::Catalogue(edit) => catalogue(*edit, change),
        Guard::Ignore(kind) => format!("`ignore` of {}: {values}", entries(kind)),
        Guard::Dropped(kind @ Kind::Tenant, _) => format!(
            "{} is no longer managed: it stays as it is, with all its people. To remove it, restore its entry with `deleted: true`",
            entries(kind)
        ),
        Guard::Dropped(kind, part) => {
            let what =
                part.as_ref().map_or_default(|part| format!("`{part}` of ")) + &entries(kind);
            format!("{what}: dropped from the manifests, and stays in HorusBI")
        }
        Guard::LeavesPolicy(name) => {
            format!("a group leaves policy \"{name}\" by its new name: {values}")
        }
    }
}

fn catalogue(edit: CatalogueEdit, change: &GuardChange) -> String {
    let plural = only_if(change.entries.len() != 1, "s");
    let tenants = format!("tenant{plural} {}", some_of(change.entries.iter()));
    let what = match edit {
        CatalogueEdit::Added if change.weaker => {
            "is added, and judges the other edits of this change".into()
        }
        CatalogueEdit::Added => "is added".into(),
        CatalogueEdit::Deleted => {
            "is deleted or unreadable, so names and types are not checked".into()
        }
        CatalogueEdit::Listed => format!("now lists {tenants}"),
        CatalogueEdit::Unlisted => format!("no longer lists {tenants}"),
        CatalogueEdit::Changed => format!("changes for {tenants}"),
    };
    let mut text = format!("`{CATALOGUE_FILE}` {what}");
    for (verb, parts) in [("Removed", &change.old), ("Added", &change.new)] {
        let Some(parts) = parts else { continue };
        text += &format!(". {verb}: `{}`", parts.iter().take(PARTS_SHOWN).join(", "));
        if parts.len() > PARTS_SHOWN {
            text += &format!(" and {} more", parts.len() - PARTS_SHOWN);
        }
    }
    text
}
