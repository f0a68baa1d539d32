//! Fills in placeholders, once: what goes in is never read as YAML or as a placeholder again.

use itertools::Itertools;

use super::cell::{Cell, Use};
use super::params::{Param, Params};
use super::placeholder::{Piece, pieces};
use super::rows::{Row, RowSet, texts};
use crate::manifest::damage::is_null;
use crate::manifest::node::{Content, Entry, Flaw, Node};
use crate::manifest::read::{TreeReader, is_deleted};
use crate::model::Place;

/// Keys that an empty cell leaves out.
const OPTIONAL: [&str; 4] = ["name", "expires", "until", "deleted"];

pub struct Filler<'a> {
    params: &'a Params,
    row: Option<(&'a RowSet, &'a Row)>,
    reader: &'a mut TreeReader,
}

impl<'a> Filler<'a> {
    pub fn new(
        params: &'a Params,
        row: Option<(&'a RowSet, &'a Row)>,
        reader: &'a mut TreeReader,
    ) -> Self {
        Self {
            params,
            row,
            reader,
        }
    }

    pub fn fill(&mut self, node: &Node) -> Node {
        self.node(node, Use::Other)
    }

    /// Fills in one entry of a generator. The key's place names the row, even if the key uses no cell.
    pub fn generated(&mut self, entry: &Entry) -> Option<Entry> {
        let (key, template) = entry;
        // The other cells of someone who has left are often cleared.
        let entries = template.entries().iter();
        let ending = entries.filter(|(key, _)| ["deleted", "until"].contains(&key.as_str()));
        let ending = ending.filter_map(|entry| self.entry(entry, Use::Other));
        let ending = ending.collect_vec();
        let ending = (!ending.is_empty()).then(|| template.with_entries(ending));
        let ending = ending.filter(|ending| {
            is_deleted(ending) || (self.reader.has_left(ending) && !self.can_fill(entry))
        });
        let (mut key, value) = match ending {
            Some(ending) => self.entry(&(key.clone(), ending), Use::Other)?,
            None => self.entry(entry, Use::Other)?,
        };
        key.at = self.place(&key);
        Some((key, value))
    }

    /// A row that is whole keeps its cells, since a layer above may give the person more time.
    fn can_fill(&self, entry: &Entry) -> bool {
        let mut unheard = TreeReader::default();
        Filler::new(self.params, self.row, &mut unheard).entry(entry, Use::Other);
        unheard.failures == 0
    }

    fn place(&self, node: &Node) -> Place {
        Place {
            source: node.at.source.clone(),
            row: (node.at.row.clone()).or_else(|| self.row.map(|(_, row)| row.at.clone())),
            ..node.at
        }
    }

    fn node(&mut self, node: &Node, used: Use) -> Node {
        let value = match &node.value {
            _ if !node.dynamic => return node.clone(),
            Content::Flaw(_) => return node.clone(),
            Content::Text(text) => return self.text(node, text, used),
            Content::Map(entries) => {
                let mut filled = Vec::with_capacity(entries.len());
                filled.extend(entries.iter().filter_map(|entry| self.entry(entry, used)));
                Content::Map(filled.into())
            }
            Content::List(items) => {
                let mut filled = Vec::with_capacity(items.len());
                for item in items.iter() {
                    match self.node(item, used) {
                        list if list.is_list() && !item.is_list() => {
                            filled.extend_from_slice(list.items());
                        }
                        item => filled.push(item),
                    }
                }
                Content::List(filled.into())
            }
        };
        Node::new(value, self.place(node))
    }

    fn entry(&mut self, (key, value): &Entry, used: Use) -> Option<Entry> {
        let mut key = self.node(key, Use::Key);
        let used = used.under(key.as_str());
        let filled = self.node(value, used);
        if self.row.is_some() && value.dynamic {
            key.at = self.place(&key);
            let empty = filled.text().is_some_and(|text| is_null(text.trim()));
            if empty && used == Use::Other && OPTIONAL.contains(&key.as_str()) {
                return None;
            }
        }
        key.text().is_some().then_some((key, filled))
    }

    fn text(&mut self, node: &Node, text: &str, used: Use) -> Node {
        let mut site = Node::new(Content::Flaw(Flaw::Reported), self.place(node));
        (site.withheld, site.guessed) = (node.withheld, node.guessed);
        self.reader.check_cut(node, used == Use::Filter);
        // Problems are reported at this node, and the reader reports nothing at a flaw, so it gets text.
        site.value = node.value.clone();
        let value = match pieces(text).exactly_one() {
            Ok(piece @ Piece::Param(_)) if used != Use::Key => {
                self.look_up(piece, &mut site, used).cloned()
            }
            Ok(piece @ Piece::Each(_)) if used != Use::Key => self
                .look_up(piece, &mut site, used)
                .map(|cell| placed(cell, &site)),
            _ => self.join(text, &mut site, used),
        };
        let mut filled = Node::new(value.unwrap_or(Content::Flaw(Flaw::Reported)), site.at);
        (filled.withheld, filled.guessed) = (site.withheld, site.guessed);
        filled
    }

    fn join(&mut self, text: &str, site: &mut Node, used: Use) -> Option<Content> {
        let mut joined = String::new();
        for piece in pieces(text) {
            if let Piece::Literal(literal) = piece {
                joined.push_str(literal);
                continue;
            }
            match self.look_up(piece, site, used)? {
                Content::Text(text) => joined.push_str(text),
                Content::Flaw(_) => return None,
                Content::List(_) | Content::Map(_) => {
                    let message = "a list cannot be a key or a part of a text";
                    let hint = "let the placeholder be the whole value, or generate with for_each";
                    return self.reader.fail(site, "placeholder", message, hint);
                }
            }
        }
        Some(Content::Text(joined.into()))
    }

    fn look_up(&mut self, piece: Piece, site: &mut Node, used: Use) -> Option<&'a Content> {
        match piece {
            Piece::Param(name) => self.param(name, site, used),
            Piece::Each(column) if self.row.is_some() => self.cell(column, site, used),
            _ => {
                let hint = "write ${name}, or ${each} inside a generator; $${ is a literal ${";
                self.reader
                    .fail(site, "placeholder", "this is not a placeholder", hint)
            }
        }
    }

    fn param(&mut self, name: &str, site: &mut Node, used: Use) -> Option<&'a Content> {
        let Param::Value(node) = self.params.get(name, site, self.reader)? else {
            let message = format!("{name} is a file, not a value");
            let hint = "go through it with for_each";
            return self.reader.fail(site, "placeholder", message, hint);
        };
        site.withheld |= node.withheld;
        site.guessed |= node.guessed;
        self.reader.check_cut(node, used == Use::Filter);
        if used != Use::Other && node.text().is_some_and(|text| text.trim().is_empty()) {
            let message = format!("param {name} is empty, and a name or filter needs it");
            let hint = "give it a value under params";
            return self.reader.fail(site, "empty-value", message, hint);
        }
        Some(&node.value)
    }

    fn cell(&mut self, column: &str, site: &mut Node, used: Use) -> Option<&'a Content> {
        let (rows, row) = self.row?;
        let index = rows.index(column)?;
        let (value, at) = (row.cells.get(index)?, row.place_of(index));
        site.at.row = Some(at.clone());
        site.withheld |= rows.secret;
        site.guessed |= rows.guessed && !texts(value).all(str::is_ascii);
        let cell = Cell {
            value,
            column,
            at: &at,
            rows,
        };
        cell.check(site, used, self.reader).map(|()| value)
    }
}

/// The values of a split cell point at the generator and the row, as a whole cell does.
fn placed(cell: &Content, site: &Node) -> Content {
    let place = |item: &Node| Node {
        at: site.at.clone(),
        withheld: site.withheld,
        guessed: site.guessed,
        ..item.clone()
    };
    match cell {
        Content::List(items) => Content::List(items.iter().map(place).collect()),
        other => other.clone(),
    }
}
