//! A name that is generated more than once, as from a SQL export with a row per store: lists unite,
//! and so do the values of one filter column. Any other difference is an error.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::role::NodeRole;
use crate::manifest::node::{Content, Entry, Node};
use crate::manifest::read::{TreeReader, is_deleted};
use crate::model::Diagnostic;

/// Everything that was generated under one key. Never empty.
type Versions<'a> = SmallVec<&'a Entry, 1>;

/// One entry for each key among `entries`, which belong to a map of this `role`.
pub fn unite<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    role: NodeRole,
    reader: &mut TreeReader,
) -> Vec<Entry> {
    let by_key = by_key(entries, role);
    if role == NodeRole::Filters {
        return filters(&by_key, reader);
    }
    let one = |versions: &Versions| {
        let key = &versions[0].0;
        let role = role.child(key.as_str());
        (key.clone(), value(versions, role, reader))
    };
    by_key.iter().map(one).collect()
}

fn by_key<'a>(entries: impl Iterator<Item = &'a Entry>, role: NodeRole) -> Vec<Versions<'a>> {
    let mut positions = HashMap::default();
    let mut by_key = Vec::<Versions>::new();
    for entry in entries {
        let position = *positions
            .entry(role.case().key(&entry.0))
            .or_insert(by_key.len());
        match by_key.get_mut(position) {
            Some(versions) => versions.push(entry),
            None => by_key.push(SmallVec::from([entry])),
        }
    }
    by_key
}

fn value(versions: &Versions, role: NodeRole, reader: &mut TreeReader) -> Node {
    let first = &versions[0].1;
    let nodes = || versions.iter().map(|(_, node)| node);
    let Some(other) = versions[1..].iter().find(|(_, node)| !same(first, node)) else {
        return first.clone();
    };
    if role == NodeRole::List {
        return first.with_items(nodes().flat_map(Node::items).cloned().collect());
    }
    // One row that deletes a person and one that gives them a store cannot both be meant. Nor can
    // a row's date end another row's filter or access.
    let end = |node| {
        let has = |of, key| role == of && Node::get(node, key).is_some();
        let is_dated = has(NodeRole::Grant, "expires") || has(NodeRole::Holder, "until");
        (is_deleted(node), is_dated)
    };
    let undecided = versions.iter().find(|(_, node)| end(node) != end(first));
    if role != NodeRole::Value && nodes().all(Node::is_map) && undecided.is_none() {
        return first.with_entries(unite(nodes().flat_map(Node::entries), role, reader));
    }
    reader.report(conflict(versions[0], undecided.unwrap_or(other)));
    first.clone()
}

fn filters(columns: &[Versions], reader: &mut TreeReader) -> Vec<Entry> {
    let mut widened: Option<&Node> = None;
    let mut united = Vec::with_capacity(columns.len());
    for versions in columns {
        let first @ (column, condition) = versions[0];
        let set = |node| {
            one_of(node).map(|values| values.iter().map(Node::as_str).collect::<BTreeSet<_>>())
        };
        let alike =
            |node| same(condition, node) || set(node).is_some_and(|s| Some(s) == set(condition));
        let Some(other) = versions.iter().find(|(_, node)| !alike(node)) else {
            united.push(first.clone());
            continue;
        };
        let values: Option<Vec<_>> = versions.iter().map(|(_, node)| one_of(node)).collect();
        match (values, widened) {
            (Some(values), None) => {
                widened = Some(column);
                let values = values.into_iter().flatten().cloned().collect();
                united.push((column.clone(), condition.with_items(values)));
                continue;
            }
            (Some(_), Some(earlier)) => {
                let message = format!(
                    "the rows for one name differ in both {} and {}, and joining them would show every combination",
                    earlier.quoted(),
                    column.quoted()
                );
                let hint = "HorusBI has no OR: let the rows differ in one filter column";
                let mut problem = conflict(first, other).hint(hint);
                problem.message = message.into();
                reader.report(problem);
            }
            (None, _) => reader.report(conflict(first, other)),
        }
        united.push(first.clone());
    }
    united
}

/// The values of a condition that says "one of these". An empty list is an error, not a part.
fn one_of(condition: &Node) -> Option<&[Node]> {
    let values = match condition.entries() {
        [(operator, values)] if ["eq", "in"].contains(&operator.as_str()) => values,
        _ => condition,
    };
    Some(values.items()).filter(|items| !values.is_map() && !items.is_empty())
}

fn same(a: &Node, b: &Node) -> bool {
    match (&a.value, &b.value) {
        (Content::Flaw(_), _) | (_, Content::Flaw(_)) => true,
        (Content::Text(a), Content::Text(b)) => a == b,
        (Content::List(a), Content::List(b)) => {
            a.len() == b.len() && a.iter().zip_eq(b.iter()).all(|(a, b)| same(a, b))
        }
        (Content::Map(a), Content::Map(b)) => {
            let same_entry = |(a, b): (&Entry, &Entry)| same(&a.0, &b.0) && same(&a.1, &b.1);
            a.len() == b.len() && a.iter().zip_eq(b.iter()).all(same_entry)
        }
        _ => false,
    }
}

fn conflict((first, _): &Entry, (other, _): &Entry) -> Diagnostic {
    let (key, row) = (first.quoted(), first.at.row.as_deref());
    let message = format!("{key} is generated twice, with different values");
    other
        .problem("generated-conflict", message)
        .also("first generated here", row.unwrap_or(&first.at))
        .hint("make the rows agree: they may differ only in lists, and in the values of one filter column")
}
