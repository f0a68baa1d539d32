//! A YAML file as it is written: where each value stands, in which style, and which are aliases.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use granit_parser::{Event, Marker, Parser, StructureStyle};
use itertools::Itertools;

use super::Uneditable;
use crate::manifest::write::Yaml;

/// A position in [`Syntax::nodes`].
pub type Id = usize;

pub struct Syntax<'t> {
    pub text: &'t str,
    /// In the order of the text, so the first is the document, and a node's descendants follow it.
    pub nodes: Vec<Written>,
    /// For each anchored node, its aliases in the order of the text.
    pub aliases: HashMap<Id, Vec<Id>>,
}

pub struct Written {
    pub form: Form,
    /// Without its anchor, and without the comments and blank lines after it.
    pub span: Range<usize>,
    /// The `&name`.
    pub anchor: Option<Range<usize>>,
    /// A list's items, or a map's keys and values in turn.
    pub children: Vec<Id>,
    /// It is written in `[…]` or `{…}`.
    pub is_flow: bool,
}

pub enum Form {
    Text(String),
    List,
    Map,
    Alias(Id),
}

impl Written {
    /// Where it starts, with its anchor.
    pub fn start(&self) -> usize {
        self.anchor.as_ref().map_or(self.span.start, |at| at.start)
    }

    pub fn is_block(&self) -> bool {
        matches!(self.form, Form::List | Form::Map) && !self.is_flow
    }
}

impl<'t> Syntax<'t> {
    pub fn parse(text: &'t str) -> Result<Self, Uneditable> {
        let (mut nodes, mut open) = (Vec::<Written>::new(), Vec::<Id>::new());
        let (mut anchors, mut aliases) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        let offset = |marker: Marker| marker.byte_offset().ok_or(Uneditable::Syntax);
        let options = granit_parser::options! { emit_comments: false, emit_anchor_events: true };
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, at) = event.map_err(|_| Uneditable::Syntax)?;
            let mut span = offset(at.start)?..offset(at.end)?;
            let is_flow = |style| matches!(style, StructureStyle::Flow);
            let (form, is_flow) = match event {
                Event::Scalar { value, style, .. } => {
                    let written = text.get(span.clone()).ok_or(Uneditable::Syntax)?;
                    span.end = span.start + written.trim_ascii_end().len();
                    span.start = at.tag_start.map_or(Ok(span.start), offset)?;
                    // The reader takes a no-break space outside quotes for a plain one.
                    let value = match style.is_plain() {
                        true => value.replace('\u{a0}', " ").trim().to_owned(),
                        false => value.into_owned(),
                    };
                    (Form::Text(value), false)
                }
                Event::SequenceStart { style, .. } => (Form::List, is_flow(style)),
                Event::MappingStart { style, .. } => (Form::Map, is_flow(style)),
                Event::Alias { anchor_id, .. } => {
                    let target = *anchors.get(&anchor_id).ok_or(Uneditable::Syntax)?;
                    aliases.entry(target).or_default().push(nodes.len());
                    (Form::Alias(target), false)
                }
                Event::Anchor { anchor_id, .. } => {
                    anchors.insert(anchor_id, nodes.len().saturating_sub(1));
                    nodes.last_mut().ok_or(Uneditable::Syntax)?.anchor = Some(span);
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let id = open.pop().ok_or(Uneditable::Syntax)?;
                    let is_bracketed =
                        nodes[id].is_flow && text[span.start..].starts_with([']', '}']);
                    nodes[id].span.end = match nodes[id].children.last() {
                        Some(&last) if !is_bracketed => nodes[last].span.end,
                        _ => span.start + 1,
                    };
                    continue;
                }
                _ => continue,
            };
            let id = nodes.len();
            if let Some(&parent) = open.last() {
                nodes[parent].children.push(id);
            }
            if matches!(form, Form::List | Form::Map) {
                open.push(id);
            }
            nodes.push(Written {
                form,
                span,
                anchor: None,
                children: Vec::new(),
                is_flow,
            });
        }
        Ok(Self {
            text,
            nodes,
            aliases,
        })
    }

    /// The node that an alias stands for, and any other node itself.
    pub fn resolved(&self, id: Id) -> &Written {
        match self.nodes[id].form {
            Form::Alias(target) => &self.nodes[target],
            _ => &self.nodes[id],
        }
    }

    pub fn as_str(&self, id: Id) -> &str {
        match &self.resolved(id).form {
            Form::Text(text) => text,
            _ => "",
        }
    }

    pub fn source(&self, id: Id) -> &'t str {
        &self.text[self.nodes[id].span.clone()]
    }

    pub fn is_merge_key(&self, key: Id) -> bool {
        self.source(key) == "<<"
    }

    /// The keys and values that are written in a map, a `<<` among them.
    pub fn own_entries(&self, map: Id) -> impl Iterator<Item = (Id, Id)> {
        self.resolved(map).children.iter().copied().tuples()
    }

    /// What a map's `<<` brings: of several sources, the earlier wins.
    pub fn merged_entries(&self, map: Id) -> Vec<(Id, Id)> {
        let merges = self
            .own_entries(map)
            .filter(|(key, _)| self.is_merge_key(*key));
        let sources = merges.flat_map(|(_, value)| match self.resolved(value).form {
            Form::List => self.resolved(value).children.clone(),
            _ => vec![value],
        });
        let entries = sources.flat_map(|source| self.entries(source));
        entries.unique_by(|(key, _)| self.as_str(*key)).collect()
    }

    /// A map's entries as the reader takes them.
    pub fn entries(&self, map: Id) -> Vec<(Id, Id)> {
        let mut entries = self.own_entries(map).collect_vec();
        if entries
            .extract_if(.., |(key, _)| self.is_merge_key(*key))
            .count()
            > 0
        {
            let own: HashSet<_> = entries.iter().map(|(key, _)| self.as_str(*key)).collect();
            let merged = self.merged_entries(map).into_iter();
            entries.extend(merged.filter(|(key, _)| !own.contains(self.as_str(*key))));
        }
        entries
    }

    /// What a node means, with every alias written out.
    pub fn value(&self, id: Id) -> Yaml {
        let node = self.resolved(id);
        match node.form {
            Form::List => Yaml::List(node.children.iter().map(|id| self.value(*id)).collect()),
            Form::Map => {
                let entry = |(key, value)| (self.as_str(key).to_owned(), self.value(value));
                Yaml::Map(self.entries(id).into_iter().map(entry).collect())
            }
            Form::Text(_) | Form::Alias(_) => match self.as_str(id) {
                word @ ("true" | "false") => Yaml::Bool(word == "true"),
                text => Yaml::Text(text.to_owned()),
            },
        }
    }
}
