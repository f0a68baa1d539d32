//! The syntax of `${…}`, and which placeholders a tree uses.

use std::collections::BTreeMap;

use crate::manifest::files::redact;
use crate::manifest::node::{Content, Node};
use crate::manifest::read::TreeReader;
use crate::model::fold;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece<'a> {
    Literal(&'a str),
    Param(&'a str),
    /// A cell by its column; `${each}` itself has the empty column.
    Each(&'a str),
    Malformed,
}

pub fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (piece, after) = match rest.find("${") {
            None if rest.is_empty() => return None,
            None => (Piece::Literal(rest), ""),
            Some(0) => match rest[2..].split_once('}') {
                Some((name, after)) => (named(name.trim()), after),
                None => (Piece::Malformed, ""),
            },
            Some(1) if rest.starts_with('$') => (Piece::Literal("${"), &rest[3..]),
            Some(start) => {
                let end = start - usize::from(rest[..start].ends_with('$'));
                (Piece::Literal(&rest[..end]), &rest[end..])
            }
        };
        rest = after;
        Some(piece)
    })
}

fn named(name: &str) -> Piece<'_> {
    match name.strip_prefix("each.").map(str::trim) {
        _ if name.is_empty() || name.contains("${") => Piece::Malformed,
        Some("") => Piece::Malformed,
        Some(column) => Piece::Each(column),
        None if name == "each" => Piece::Each(""),
        None => Piece::Param(name),
    }
}

/// `text` as it must be written so that it is not read as a placeholder.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

/// The placeholders of a tree: enough to tell what it will expand to without expanding it.
#[derive(Clone, Default)]
pub struct Uses {
    pub params: BTreeMap<String, u64>,
    /// The columns by folded name, each with the node that first uses it.
    pub columns: BTreeMap<String, Node>,
    pub cells: u64,
    /// Some cell is used as a password.
    pub secret_cell: bool,
}

impl Uses {
    /// Also reports the placeholders that no params could make right.
    pub fn of(node: &Node, in_generator: bool, reader: &mut TreeReader) -> Self {
        let mut uses = Self::default();
        uses.add(node, in_generator, reader);
        uses
    }

    fn add(&mut self, node: &Node, in_generator: bool, reader: &mut TreeReader) {
        match &node.value {
            _ if !node.dynamic => {}
            Content::Flaw(_) => {}
            Content::List(items) => items.iter().for_each(|i| self.add(i, in_generator, reader)),
            Content::Map(entries) => entries.iter().for_each(|(key, value)| {
                let cells = self.cells;
                self.add(value, in_generator, reader);
                self.secret_cell |= self.cells > cells && redact::is_password_name(key.as_str());
                self.add(key, in_generator, reader);
            }),
            Content::Text(text) => pieces(text).for_each(|piece| match piece {
                Piece::Literal(_) => {}
                Piece::Param(name) => *self.params.entry(name.into()).or_default() += 1,
                Piece::Each(column) if in_generator => {
                    self.cells += 1;
                    self.columns
                        .entry(fold(column))
                        .or_insert_with(|| node.clone());
                }
                Piece::Each(_) => {
                    let message = "${each} is used where there is no for_each";
                    let hint = "move the entry under generate or, in a policy, add for_each";
                    reader.reject(node, "placeholder", message, hint);
                }
                Piece::Malformed => {
                    let hint = "write ${name} or ${each.column}; $${ is a literal ${";
                    reader.reject(node, "placeholder", "this is not a placeholder", hint);
                }
            }),
        }
    }
}
