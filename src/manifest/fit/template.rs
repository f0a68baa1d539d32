//! Entries with placeholders: filling them in, and finding the values that would give an entry.
//!
//! These are proposals. What the manifests then say is always settled by the real expansion.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::tree::{is_ordered, texts};
use crate::manifest::expand::{Piece, escape, pieces};
use crate::manifest::node::{Content, Node};
use crate::manifest::write::Yaml;
use crate::model::fold;

/// What each placeholder stands for. Several values are a list, or one value for each of several rows.
pub type Values<'a> = BTreeMap<Piece<'a>, Vec<&'a str>>;

pub fn has_placeholder(text: &str) -> bool {
    text.contains("${") && pieces(text).any(|piece| !matches!(piece, Piece::Literal(_)))
}

pub fn is_one_placeholder(text: &str) -> bool {
    matches!(
        pieces(text).exactly_one(),
        Ok(Piece::Param(_) | Piece::Each(_))
    )
}

/// Whether a placeholder is left anywhere in the tree.
pub fn is_unfilled(tree: &Yaml) -> bool {
    match tree.bare() {
        Yaml::List(items) => items.iter().any(is_unfilled),
        Yaml::Map(entries) => {
            (entries.iter()).any(|(key, value)| has_placeholder(key) || is_unfilled(value))
        }
        text => text.as_str().is_some_and(has_placeholder),
    }
}

/// A part of a manifest, with its columns in lower case and its conditions in their short form.
pub fn of_node(node: &Node) -> Yaml {
    match &node.value {
        Content::List(items) => Yaml::List(items.iter().map(of_node).collect()),
        Content::Map(entries) => match &entries[..] {
            [(key, values)] if ["eq", "in"].contains(&key.as_str()) => of_node(values),
            _ => {
                let entry = |(key, value): &(Node, Node)| (text_of(key), of_node(value));
                Yaml::Map(entries.iter().map(entry).collect()).inline()
            }
        },
        Content::Text(_) | Content::Flaw(_) => Yaml::Text(text_of(node)),
    }
}

pub fn text_of(node: &Node) -> String {
    let respell = |piece| match piece {
        Piece::Each(column) => spelled(Piece::Each(&fold(column))),
        _ => spelled(piece),
    };
    match node.dynamic {
        true => pieces(node.as_str()).map(respell).collect(),
        false => escape(node.as_str()),
    }
}

pub fn spelled(piece: Piece) -> String {
    match piece {
        Piece::Literal(text) => escape(text),
        Piece::Param(name) => format!("${{{name}}}"),
        Piece::Each("") => "${each}".into(),
        Piece::Each(column) => format!("${{each.{column}}}"),
        Piece::Malformed => String::new(),
    }
}

/// The text with `*` for each placeholder.
pub fn with_stars(text: &str) -> String {
    let star = |piece| match piece {
        Piece::Literal(literal) => literal,
        _ => "*",
    };
    pieces(text).map(star).collect()
}

/// The cell that means the same as leaving this key out.
fn unsaid(key: &str) -> Option<&'static str> {
    match key {
        "name" | "expires" | "until" | "deleted" => Some(""),
        "export" => Some("false"),
        "allowed" => Some("true"),
        _ => None,
    }
}

/// One text for each row that the values stand for. A placeholder with no value stays.
pub fn fill_text(text: &str, values: &Values) -> Vec<String> {
    if !text.contains("${") {
        return vec![text.to_owned()];
    }
    let given = pieces(text).filter_map(|piece| values.get(&piece));
    let rows = given.map(Vec::len).max().unwrap_or(1);
    let row = |row: usize| {
        let mut filled = String::new();
        for piece in pieces(text) {
            match values.get(&piece) {
                Some(all) => filled.extend(all.get(row).or(all.last()).copied()),
                None => filled += &spelled(piece),
            }
        }
        filled
    };
    (0..rows).map(row).collect()
}

pub fn fill_key(key: &str, values: &Values) -> String {
    let first = fill_text(key, values).into_iter().next();
    first.unwrap_or_default()
}

/// The tree with the values in it, less the keys that then say nothing.
pub fn fill(template: &Yaml, values: &Values) -> Yaml {
    match template {
        Yaml::Text(text) => match <[String; 1]>::try_from(fill_text(text, values)) {
            Ok([one]) => Yaml::Text(one),
            Err(several) => Yaml::List(several.into_iter().map(Yaml::Text).collect()),
        },
        Yaml::List(items) => {
            let each = items.iter().flat_map(|item| match fill(item, values) {
                Yaml::List(several) => several,
                one => vec![one],
            });
            Yaml::List(each.collect())
        }
        Yaml::Map(entries) => {
            let each = entries.iter().filter_map(|(key, value)| {
                let value = fill(value, values);
                let says_nothing = match &value {
                    Yaml::List(items) => items.is_empty(),
                    _ => value.as_str().is_some_and(|text| unsaid(key) == Some(text)),
                };
                (!says_nothing).then(|| (fill_key(key, values), value))
            });
            Yaml::Map(each.collect())
        }
        Yaml::Inline(inner) => fill(inner, values).inline(),
        Yaml::Bool(_) => template.clone(),
    }
}

/// What each placeholder of `pattern` must be to give `text`.
pub fn split<'a>(pattern: &'a str, text: &'a str) -> Option<Vec<(Piece<'a>, &'a str)>> {
    let (mut rest, mut found) = (text, Vec::new());
    let mut pieces = pieces(pattern).peekable();
    while let Some(piece) = pieces.next() {
        if let Piece::Literal(literal) = piece {
            rest = rest.strip_prefix(literal)?;
            continue;
        }
        let literal = match pieces.next_if(|next| matches!(next, Piece::Literal(_))) {
            Some(Piece::Literal(literal)) => literal,
            _ => "",
        };
        let (value, after) = match pieces.peek() {
            None => (rest.strip_suffix(literal)?, ""),
            Some(_) => rest.split_once(literal)?,
        };
        if value.is_empty() && !text.is_empty() {
            return None;
        }
        found.push((piece, value));
        rest = after;
    }
    rest.is_empty().then_some(found)
}

/// For each placeholder, the values that each of its uses asks for.
#[derive(Default)]
pub struct Votes<'a>(pub BTreeMap<Piece<'a>, Vec<Vec<&'a str>>>);

impl<'a> Votes<'a> {
    pub fn gather(&mut self, template: &'a Yaml, wanted: &'a Yaml) {
        if !template.is_map() {
            return self.among(template, wanted);
        }
        for (key, inner) in template.entries() {
            let found = match has_placeholder(key) {
                true => wanted.entries().iter().find_map(|(name, value)| {
                    self.add(split(key, name)?);
                    Some(value)
                }),
                false => wanted.get(key),
            };
            match (found, inner.as_str().zip(unsaid(key))) {
                (Some(found), _) if is_ordered(key) => {
                    let both = inner.items().iter().zip(found.items());
                    both.for_each(|(inner, found)| self.gather(inner, found));
                }
                (Some(found), _) => self.gather(inner, found),
                (None, Some((pattern, unsaid))) => {
                    self.add(split(pattern, unsaid).unwrap_or_default())
                }
                (None, None) => {}
            }
        }
    }

    pub fn add(&mut self, found: Vec<(Piece<'a>, &'a str)>) {
        for (piece, value) in found {
            self.0.entry(piece).or_default().push(vec![value]);
        }
    }

    /// Each wanted value goes to the pattern that says most about it, and then to the least used.
    fn among(&mut self, template: &'a Yaml, wanted: &'a Yaml) {
        if !is_unfilled(template) {
            return;
        }
        let (patterns, fixed): (Vec<_>, foldhash::HashSet<_>) = texts(Some(template))
            .partition_map(|text| match has_placeholder(text) {
                true => itertools::Either::Left(text),
                false => itertools::Either::Right(text),
            });
        let mut taken = vec![(0, Values::new()); patterns.len()];
        for text in texts(Some(wanted)).filter(|text| !fixed.contains(text)) {
            let matches = patterns.iter().enumerate();
            let best = matches
                .filter_map(|(at, pattern)| Some((at, split(pattern, text)?)))
                .min_by_key(|(at, _)| (is_one_placeholder(patterns[*at]), taken[*at].0));
            if let Some((at, found)) = best {
                taken[at].0 += 1;
                for (piece, value) in found {
                    taken[at].1.entry(piece).or_default().push(value);
                }
            }
        }
        for (piece, values) in taken.into_iter().flat_map(|(_, values)| values) {
            self.0.entry(piece).or_default().push(values);
        }
    }

    /// The values that most uses ask for. In a tie, those of `before` stay.
    pub fn count(self, before: &Values) -> Values<'a> {
        let winner = |(piece, mut votes): (Piece<'a>, Vec<Vec<&'a str>>)| {
            if votes.iter().all_equal() {
                return Some((piece, votes.pop()?));
            }
            let counts = votes.iter().counts();
            let rank = |vote: &&Vec<&str>| (counts[vote], before.get(&piece) == Some(*vote));
            Some((piece, votes.iter().rev().max_by_key(rank)?.clone()))
        };
        self.0.into_iter().filter_map(winner).collect()
    }
}
