//! Single values and lists of them: text, names, booleans, numbers, dates and globs.

use std::str::FromStr;

use itertools::Itertools;
use jiff::civil::Date;

use super::{Reader, date};
use crate::manifest::node::Node;
use crate::model::{Located, Name, Pattern, Patterns, Text, fold};

/// Whether an entry says `deleted: true`, once and beyond doubt.
pub fn is_deleted(entry: &Node) -> bool {
    entry.all("deleted").exactly_one().ok().and_then(truth) == Some(true)
}

fn truth(node: &Node) -> Option<bool> {
    let from_row = node.at.row.is_some();
    match fold(node.as_str()).as_str() {
        "true" => Some(true),
        "false" => Some(false),
        // As spreadsheets and SQL exports write them.
        "verdadeiro" | "sim" | "1" if from_row => Some(true),
        "falso" | "não" | "nao" | "0" if from_row => Some(false),
        _ => None,
    }
}

impl Reader {
    /// `None` also for a placeholder that is yet to be filled in.
    pub fn text<'a>(&mut self, node: &'a Node) -> Option<&'a Text> {
        match node.text() {
            Some(_) if self.partial && node.dynamic => None,
            Some(text) => Some(text),
            None => self.fail(
                node,
                "wrong-type",
                "expected one value",
                "quote text that starts with [ or {, or that holds \": \"",
            ),
        }
    }

    pub fn filled<'a>(&mut self, node: &'a Node) -> Option<&'a Text> {
        match self.text(node)? {
            text if text.trim().is_empty() => {
                self.fail(node, "empty-value", "the value is empty", "fill it in")
            }
            text => Some(text),
        }
    }

    pub fn name(&mut self, node: &Node) -> Option<Located<Name>> {
        self.filled(node)?;
        Some(self.key(node))
    }

    /// The name that a key spells. Equal names share their text.
    pub fn key(&mut self, key: &Node) -> Located<Name> {
        if let Some(name) = self.names.get(key.as_str()) {
            return key.locate(name.clone());
        }
        let name = Name::new(key.as_str());
        self.names
            .extend(key.text().map(|text| (text.clone(), name.clone())));
        key.locate(name)
    }

    /// Sorted and distinct. A list that is left out is empty.
    pub fn names<'a>(&mut self, node: impl Into<Option<&'a Node>>) -> Vec<Located<Name>> {
        let mut names = self.each(node, Self::name);
        names.sort_by(|a, b| a.value.cmp(&b.value));
        names.dedup();
        names
    }

    pub fn each<'a, T>(
        &mut self,
        node: impl Into<Option<&'a Node>>,
        mut read: impl FnMut(&mut Self, &'a Node) -> Option<T>,
    ) -> Vec<T> {
        let items = node.into().map_or(&[][..], Node::items);
        let mut values = Vec::with_capacity(items.len());
        values.extend(items.iter().filter_map(|item| read(self, item)));
        values
    }

    /// A list of words out of `known`.
    pub fn choices(
        &mut self,
        node: Option<&Node>,
        what: &str,
        known: &[&'static str],
    ) -> Vec<&'static str> {
        self.each(node, |reader, item| {
            let text = reader.text(item)?;
            let choice = known.iter().find(|known| **known == text.trim());
            if choice.is_none() {
                reader.unknown(item, "invalid-value", what, known);
            }
            choice.copied()
        })
    }

    pub fn boolean<'a>(&mut self, node: impl Into<Option<&'a Node>>) -> Option<bool> {
        let node = node.into()?;
        self.text(node)?;
        truth(node).or_else(|| self.invalid(node, "true or false", "write true or false"))
    }

    pub fn number(&mut self, node: &Node) -> Option<u64> {
        let number = self.text(node)?.trim().parse().ok();
        number.or_else(|| self.invalid(node, "a whole number", "write digits only"))
    }

    pub fn date(&mut self, node: &Node) -> Option<Date> {
        match date::readings(self.text(node)?)[..] {
            [date] => Some(date),
            [one, other] => self.fail(
                node,
                "ambiguous-date",
                format!("{} could be read two ways", node.quoted()),
                format!("write {one} or {other}"),
            ),
            _ => self.invalid(node, "a date", "write it as 2030-12-31 or 31/12/2030"),
        }
    }

    pub fn patterns(&mut self, node: Option<&Node>) -> Patterns {
        self.each(node, |reader, item| {
            match Pattern::from_str(reader.filled(item)?) {
                Ok(pattern) => Some(item.locate(pattern)),
                Err(_) => reader.invalid(
                    item,
                    "a glob",
                    "close every [ and {, or write them as [[] and [{]",
                ),
            }
        })
    }

    fn invalid<T>(&mut self, node: &Node, what: &str, hint: &str) -> Option<T> {
        let message = match node.as_str() {
            "" => format!("expected {what}, and the value is empty"),
            _ => format!("{} is not {what}", node.quoted()),
        };
        self.fail(node, "invalid-value", message, hint)
    }
}
