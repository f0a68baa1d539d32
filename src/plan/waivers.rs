//! Entries of a policy's `waive`, spelled so that they can be pasted into a manifest.

use itertools::Itertools;
use jiff::civil::Date;

use crate::model::{Diagnostic, WrittenPolicy, fold};

/// The entries of `waive` that one message offers.
const MOST_WAIVERS: usize = 200;

pub(super) fn waiver_entry((key, until): &(String, Date)) -> String {
    format!("{}: {until}", in_yaml(key))
}

/// Where several people break a policy, one line to paste that waives it for them all.
pub(super) fn all_waivers(
    policy: &WrittenPolicy,
    needed: &[&(String, Date)],
) -> Option<Diagnostic> {
    let count = Some(needed.len()).filter(|count| *count > 1)?;
    let whom = match count > MOST_WAIVERS {
        true => format!("the first {MOST_WAIVERS} (\"TENANT:*\" stands for a whole tenant)"),
        false => "them all".to_owned(),
    };
    let new = needed.iter().copied().take(MOST_WAIVERS);
    let entries = new
        .chain(policy.waive.iter().flatten())
        .unique_by(|(key, _)| fold(key));
    let entries = entries.map(waiver_entry).format(", ");
    let how = if policy.waive.is_some() {
        "replace the policy's waive with"
    } else {
        "write in the policy"
    };
    let message = format!("{count} people break policy \"{}\"", *policy.name);
    let hint = format!("to accept {whom} for now, {how} `waive: {{ {entries} }}`");
    Some(
        Diagnostic::new("policy-waivers", message)
            .at(&policy.name.at)
            .hint(hint),
    )
}

/// The text as it can be pasted into a manifest.
pub(super) fn in_yaml(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@._-+".contains(c);
    match text.starts_with(char::is_alphanumeric)
        && text.contains('@')
        && text.chars().all(is_plain)
    {
        true => text.to_owned(),
        false => serde_json::Value::from(text.replace("${", "$${")).to_string(),
    }
}
