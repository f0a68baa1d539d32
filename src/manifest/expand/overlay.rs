//! One layer over another: maps merge; lists, values, a secret and one column's condition replace.

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::params::FILE_KEYS;
use super::role::NodeRole;
use crate::manifest::node::{Case, Entry, Node};
use crate::manifest::read::{TreeReader, is_deleted};
use crate::model::Diagnostic;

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
    upper.with_entries(merge(&[lower, upper], role, reader))
}

/// Each of the `layers` over those before it. A long list of entries is built once, and not once
/// for each layer.
pub fn overlay_all(layers: &[&Node], role: NodeRole, reader: &mut TreeReader) -> Option<Node> {
    use NodeRole::{Credentials, Datamarts, Groups, Params, Tenant, Users, Variables};
    if !matches!(
        role,
        Tenant | Params | Variables | Credentials | Groups | Users | Datamarts
    ) {
        let layers = layers.iter().copied().cloned();
        return layers.reduce(|lower, upper| overlay(&lower, &upper, role, reader));
    }
    let maps = layers
        .rsplit(|layer| !layer.is_map())
        .next()?
        .iter()
        .copied();
    match maps.filter(|map| !map.entries().is_empty()).collect_vec()[..] {
        [] => layers.last().copied().cloned(),
        [only] => Some(only.clone()),
        ref all @ [.., top] => Some(top.with_entries(merge(all, role, reader))),
    }
}

/// One key of a map that is being merged.
struct Merged<'a> {
    key: &'a Node,
    /// `None` once a layer has dropped it.
    value: Option<Node>,
    /// For a key of the tenant itself, what is yet to be laid over `value`.
    above: Vec<&'a Node>,
    overrides: bool,
    /// The highest layer that has it.
    level: usize,
}

/// A key that one layer has twice stays twice, for the reader to report.
fn merge(layers: &[&Node], role: NodeRole, reader: &mut TreeReader) -> Vec<Entry> {
    let size = layers.iter().map(|layer| layer.entries().len()).sum();
    let mut merged = Vec::<Merged>::with_capacity(size);
    let mut positions = HashMap::with_capacity_and_hasher(size, Default::default());
    let mut spellings = HashMap::<_, SmallVec<usize, 1>>::default();
    for (level, layer) in layers.iter().enumerate() {
        let inherited = merged.len();
        for (key, value) in layer.entries() {
            let position = positions
                .entry(role.case().key(key))
                .or_insert(merged.len());
            match merged.get_mut(*position) {
                Some(lower) if lower.value.is_some() && lower.level < level => {
                    lower.level = level;
                    lower.cover(key, value, role, reader);
                    continue;
                }
                Some(dropped) if dropped.level < level => *position = merged.len(),
                _ => {}
            }
            merged.push(Merged {
                key,
                value: Some(value.clone()),
                above: Vec::new(),
                overrides: key.overrides,
                level,
            });
        }
        // `vendas` over `Vendas` is meant as an override, but HorusBI may have both: neither is guessed.
        for new in (inherited..merged.len()).filter(|_| role.has_live_names()) {
            let key = merged[new].key;
            let alike = spellings.entry(Case::Ignored.key(key)).or_default();
            let mut others = alike.iter().map(|at| &merged[*at]);
            if let Some(other) = others.find(|other| other.level < level && other.value.is_some()) {
                reader.report(case_conflict(key, other.key));
            }
            alike.push(new);
        }
    }
    let entries = merged.into_iter().filter_map(|entry| {
        let mut value = entry.value?;
        if !entry.above.is_empty() {
            let all = [&[&value][..], &entry.above].concat();
            value = overlay_all(&all, role.child(entry.key.as_str()), reader)?;
        }
        let key = Node {
            overrides: entry.overrides,
            ..entry.key.clone()
        };
        Some((key, value))
    });
    entries.collect()
}

impl<'a> Merged<'a> {
    /// Lays a higher layer's entry over it, in a map of this `role`.
    fn cover(&mut self, key: &'a Node, above: &'a Node, role: NodeRole, reader: &mut TreeReader) {
        let lower_key = std::mem::replace(&mut self.key, key);
        self.overrides = true;
        if role == NodeRole::Tenant {
            return self.above.push(above);
        }
        let drops =
            matches!(role, NodeRole::Credentials | NodeRole::Datamarts) && is_deleted(above);
        let Some(below) = self.value.take().filter(|_| !drops) else {
            return;
        };
        let child = role.child(lower_key.as_str());
        let value = self.value.insert(overlay(&below, above, child, reader));
        if child != NodeRole::Value && is_deleted(value) && above.get("deleted").is_none() {
            let message = format!(
                "{} stays deleted, because a blueprint or generator marks it as deleted",
                lower_key.quoted()
            );
            let hint = "add deleted: false, or remove this entry";
            let warning = key.problem("still-deleted", message).hint(hint);
            reader.warn(warning.also("deleted here", &lower_key.at));
        }
    }
}

fn case_conflict(key: &Node, inherited: &Node) -> Diagnostic {
    let (own, other) = (key.quoted(), inherited.quoted());
    let message = format!("{own} differs only in case from the inherited {other}");
    let problem = key.problem("case-conflict", message);
    problem
        .also("inherited from here", &inherited.at)
        .hint("spell them alike")
}
