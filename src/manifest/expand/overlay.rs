//! One layer over another: maps merge; lists, values, a secret and one column's condition replace.

use foldhash::{HashMap, HashSet};

use super::params::FILE_KEYS;
use super::role::NodeRole;
use crate::manifest::node::{Case, Entry, Node};
use crate::manifest::read::{TreeReader, is_deleted};

pub fn overlay(lower: &Node, upper: &Node, role: NodeRole, reader: &mut TreeReader) -> Node {
    let has = |node: &Node, key| node.get(key).is_some();
    let lower = match role {
        _ if !upper.is_map() => return upper.clone(),
        NodeRole::Value | NodeRole::List => return upper.clone(),
        NodeRole::Template if has(lower, "id") || has(upper, "id") => return upper.clone(),
        NodeRole::Variable if has(upper, "secret") => return upper.clone(),
        NodeRole::Variable if has(upper, "value") => &lower.without(&["secret"]),
        NodeRole::Variable if !lower.is_map() => {
            &lower.with_entries(vec![(lower.with_text("value"), lower.clone())])
        }
        // A tenant that sends another kind of file keeps the rules for its columns.
        NodeRole::Sheet
            if FILE_KEYS.iter().any(|k| has(upper, k) && !has(lower, k))
                && FILE_KEYS.iter().any(|key| has(lower, key)) =>
        {
            &lower.without(&[FILE_KEYS, ["sheet", "at", "encoding"]].concat())
        }
        NodeRole::Holder if has(upper, "ignore") => {
            let ignored = upper.all("ignore").flat_map(Node::items).map(Node::as_str);
            &lower.without(&ignored.collect::<Vec<_>>())
        }
        _ if lower.entries().is_empty() => return upper.clone(),
        _ => lower,
    };
    if upper.entries().is_empty() {
        return lower.clone();
    }
    upper.with_entries(merge(lower.entries(), upper.entries(), role, reader))
}

/// A key that one layer has twice stays twice, for the reader to report.
fn merge(lower: &[Entry], upper: &[Entry], role: NodeRole, reader: &mut TreeReader) -> Vec<Entry> {
    let case = role.case();
    let keys = upper.iter().map(|(key, _)| case.key(key));
    let mut unmatched: HashMap<_, _> = keys.zip(0..upper.len()).rev().collect();
    let mut used = vec![false; upper.len()];
    let mut merged = Vec::with_capacity(lower.len() + upper.len());
    for (key, below) in lower {
        let Some(index) = unmatched.remove(&case.key(key)) else {
            merged.push((key.clone(), below.clone()));
            continue;
        };
        used[index] = true;
        let (upper_key, above) = &upper[index];
        if matches!(role, NodeRole::Credentials | NodeRole::Datamarts) && is_deleted(above) {
            continue;
        }
        let child = role.child(key.as_str());
        let value = overlay(below, above, child, reader);
        if child != NodeRole::Value && is_deleted(&value) && above.get("deleted").is_none() {
            let message = format!("{} stays deleted, as a lower layer says", key.quoted());
            let hint = "add deleted: false, or drop this entry";
            let warning = upper_key.problem("still-deleted", message).hint(hint);
            reader.warn(warning.also("deleted here", &key.at));
        }
        let key = Node {
            overrides: true,
            ..upper_key.clone()
        };
        merged.push((key, value));
    }
    let new = upper.iter().zip(used).filter(|(_, used)| !used);
    let inherited = merged.len();
    merged.extend(new.map(|(entry, _)| entry.clone()));
    if role.has_live_names() && merged.len() > inherited {
        check_case(&merged[..inherited], &merged[inherited..], upper, reader);
    }
    merged
}

/// `vendas` over `Vendas` is meant as an override, but HorusBI may have both: neither is guessed.
fn check_case(inherited: &[Entry], new: &[Entry], upper: &[Entry], reader: &mut TreeReader) {
    let restated = upper.iter().map(|(key, _)| Case::Matters.key(key));
    let restated: HashSet<_> = restated.collect();
    let new = new.iter().map(|(key, _)| (Case::Ignored.key(key), key));
    let new: HashMap<_, _> = new.collect();
    for (key, _) in inherited {
        if let Some(twin) = new.get(&Case::Ignored.key(key))
            && !restated.contains(&Case::Matters.key(key))
        {
            let (own, other) = (twin.quoted(), key.quoted());
            let message = format!("{own} differs only in case from the inherited {other}");
            let problem = twin.problem("case-conflict", message);
            let problem = problem.also("inherited from here", &key.at);
            reader.report(problem.hint("spell them alike"));
        }
    }
}
