//! YAML text to a [`Node`]. Scalars stay text, as typed.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag};
use itertools::Itertools;

use super::{FileText, redact};
use crate::manifest::damage::{is_garbled, visible};
use crate::manifest::limits::{self, ALIASED_VALUES, FILE_MARKS, NESTING};
use crate::manifest::node::{Case, Content, Entry, Flaw, Node};
use crate::model::{Diagnostic, Layout, Place, Source, Text};

const NO_BREAK_SPACE: char = '\u{a0}';

type Parsed<T> = Result<T, Box<Diagnostic>>;

/// The file's one document, if it has any.
pub fn parse(file: &FileText, label: String) -> Parsed<Option<Node>> {
    // Pasted text brings invisible marks. An escape such as `\u200e` still writes one.
    let text = &*visible(&file.text);
    let is_mark = |byte: &u8| matches!(byte, b':' | b',' | b'[' | b'{' | b'-' | b'?');
    if text.len() > FILE_MARKS && text.bytes().filter(is_mark).count() > FILE_MARKS {
        let message = format!("{label} holds more than {FILE_MARKS} values");
        return Err(limits::exceeded(message).into());
    }
    let shown = redact::shown(text);
    let mut builder = TreeBuilder {
        withheld: shown.lines().map(str::is_empty).collect(),
        source: Arc::new(Source {
            path: label,
            shown,
            layout: Layout::Yaml,
        }),
        is_guess: file.is_guess,
        open: Vec::new(),
        pending: Vec::new(),
        anchors: HashMap::default(),
        aliased: 0,
        texts: HashSet::default(),
        merge_key: "<<".into(),
    };
    let options = granit_parser::options! { emit_comments: false };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| builder.syntax(&error, text))?;
        let after = span.end.byte_offset().and_then(|end| text.get(end..));
        builder.take(event, &span.start, after.unwrap_or_default())?;
    }
    Ok(builder.pending.pop())
}

struct TreeBuilder {
    source: Arc<Source>,
    /// Whether the file's encoding was guessed.
    is_guess: bool,
    /// For each line, counted from 0, whether it could hold a secret.
    withheld: Vec<bool>,
    open: Vec<Open>,
    /// The children, so far, of every open collection.
    pending: Vec<Node>,
    anchors: HashMap<usize, Node>,
    aliased: u64,
    texts: HashSet<Text>,
    /// The text of an unquoted `<<`. It is compared by address, since a quoted `<<` is an ordinary key.
    merge_key: Text,
}

struct Open {
    at: Place,
    is_map: bool,
    first_child: usize,
    anchor: usize,
    tagged: bool,
}

impl TreeBuilder {
    fn place(&self, marker: &Marker) -> Place {
        Place {
            source: self.source.clone(),
            line: u32::try_from(marker.line()).unwrap_or(u32::MAX),
            column: u32::try_from(marker.col() + 1).unwrap_or(u32::MAX),
            row: None,
        }
    }

    /// `after` is the text that follows the event.
    fn take(&mut self, event: Event, start: &Marker, after: &str) -> Parsed<()> {
        let is_map = matches!(event, Event::MappingStart { .. });
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let mut node = self.scalar(&value, style, tag.as_deref(), start);
                node.cut = style.is_plain() && is_cut(&value, after);
                node.guessed = self.is_guess && !value.is_ascii();
                if node.guessed && is_garbled(&value, true) {
                    let message =
                        format!("{} was read or saved in a wrong encoding", node.quoted());
                    let problem = node.problem("garbled-text", message);
                    return Err(problem.hint("save the file as UTF-8").into());
                }
                self.push(node, anchor_id)
            }
            Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. } => {
                let at = self.place(start);
                if self.open.len() >= NESTING {
                    return Err(too_deep(&at));
                }
                self.open.push(Open {
                    at,
                    is_map,
                    first_child: self.pending.len(),
                    anchor: anchor_id,
                    tagged: tag.is_some(),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, &self.place(start)),
            _ => Ok(()),
        }
    }

    fn expects_key(&self) -> bool {
        let children = |open: &Open| self.pending.len() - open.first_child;
        (self.open.last()).is_some_and(|open| open.is_map && children(open).is_multiple_of(2))
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, at: &Marker) -> Node {
        // Pasted text has no-break spaces, and `ne: 01` followed by one would not exclude store 01.
        if style.is_plain() && !text.is_ascii() && text.contains(NO_BREAK_SPACE) {
            return self.scalar(text.replace(NO_BREAK_SPACE, " ").trim(), style, tag, at);
        }
        let is_null = || matches!(text, "" | "~" | "null" | "Null" | "NULL");
        let value = match tag {
            Some(tag) if !tag.is_yaml_core_schema_tag("str") => Content::Flaw(Flaw::Tag),
            None if is_null() && style.is_plain() && !self.expects_key() => {
                Content::Flaw(Flaw::Null)
            }
            None if text == "<<" && style.is_plain() => Content::Text(self.merge_key.clone()),
            _ => Content::Text(self.share(text)),
        };
        let mut node = Node::new(value, self.place(at));
        node.dynamic = text.contains("${");
        node.withheld = self.withheld.get(at.line().saturating_sub(1)) != Some(&false)
            || (text.len() > 8 && redact::embeds_secret(text));
        node
    }

    /// Keys and names repeat for every person, so equal texts share one allocation.
    fn share(&mut self, text: &str) -> Text {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        let text = Text::from(text);
        if self.texts.len() < 4096 {
            self.texts.insert(text.clone());
        }
        text
    }

    fn alias(&mut self, anchor: usize, at: &Place) -> Parsed<()> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(syntax("an alias is used inside its own anchor", at).into());
        };
        self.aliased += u64::from(node.weight);
        if self.aliased > ALIASED_VALUES {
            let message = format!("aliases expand to more than {ALIASED_VALUES} values");
            return Err(limits::exceeded(message).at(at).into());
        }
        if self.open.len() + usize::from(node.depth) > NESTING {
            return Err(too_deep(at));
        }
        self.push(node, 0)
    }

    fn close(&mut self) -> Parsed<()> {
        let Some(open) = self.open.pop() else {
            return Ok(());
        };
        let children = self.pending.drain(open.first_child..);
        let value = if open.tagged {
            drop(children);
            Content::Flaw(Flaw::Tag)
        } else if open.is_map {
            Content::Map(merged(children.tuples().collect(), &self.merge_key).into())
        } else {
            Content::List(children.collect())
        };
        self.push(Node::new(value, open.at), open.anchor)
    }

    fn push(&mut self, node: Node, anchor: usize) -> Parsed<()> {
        if self.expects_key() && node.text().is_none() {
            let problem = syntax("a key must be text", &node.at);
            return Err(problem.hint("quote it if it starts with [, { or !").into());
        }
        if self.open.is_empty() {
            if matches!(node.value, Content::Flaw(Flaw::Null)) {
                return Ok(());
            }
            if !self.pending.is_empty() {
                let problem = syntax("the file holds a second document", &node.at);
                return Err(problem.hint("remove the ---, or use another file").into());
            }
        }
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        self.pending.push(node);
        Ok(())
    }

    fn syntax(&self, error: &ScanError, text: &str) -> Box<Diagnostic> {
        let at = self.place(error.marker());
        let above = |lines| {
            text.lines()
                .nth(error.marker().line().saturating_sub(lines))
        };
        let [line, previous] = [1, 2].map(|lines| above(lines).unwrap_or_default());
        let bare_placeholder = line.match_indices("${").any(|(index, _)| {
            let before = &line[..index];
            before.contains(['[', '{']) && before.matches(['"', '\'']).count().is_multiple_of(2)
        });
        let (what, hint) = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return too_deep(&at),
            _ if bare_placeholder => (
                "a placeholder inside [...] or {...} needs quotes".into(),
                "quote it, as in [\"${each}\"]",
            ),
            // The parser's own words would give away a password's first character.
            ErrorKind::UnexpectedCharacter { .. } => (
                "a value cannot start with this character".into(),
                "put the value in quotes",
            ),
            ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => {
                (error.info(), "quote a value that starts with * or &")
            }
            _ if line.contains(NO_BREAK_SPACE) || previous.contains(NO_BREAK_SPACE) => (
                error.info(),
                "this line or the one above has no-break spaces: retype them as plain ones",
            ),
            _ if line.contains('\t') => (error.info(), "indent with spaces, not tabs"),
            _ => (
                error.info(),
                "check the indentation, and quote values that hold \": \" or \" #\"",
            ),
        };
        syntax(&what, &at).hint(hint).into()
    }
}

/// Whether the comment that starts `after` may be the end of the value, as in `Filial #2` or
/// `Loja #Sul`. The comments in `12 #centro` and `Sul # centro` are not.
fn is_cut(value: &str, after: &str) -> bool {
    let Some(comment) = after
        .strip_prefix(" #")
        .and_then(|rest| rest.lines().next())
    else {
        return false;
    };
    let is_words = value.contains(char::is_alphabetic) && !["true", "false"].contains(&value);
    comment.trim().parse::<u64>().is_ok()
        || (is_words && comment.starts_with(char::is_alphanumeric))
}

fn syntax(what: &str, at: &Place) -> Diagnostic {
    Diagnostic::new("syntax", format!("not valid YAML: {what}")).at(at)
}

fn too_deep(at: &Place) -> Box<Diagnostic> {
    let message = format!("nested more than {NESTING} levels deep");
    limits::exceeded(message).at(at).into()
}

/// Resolves `<<`: the map's own keys win, then those of the earlier source.
fn merged(entries: Vec<Entry>, merge_key: &Text) -> Vec<Entry> {
    let is_merge = |(key, _): &Entry| key.text().is_some_and(|key| Arc::ptr_eq(key, merge_key));
    if !entries.iter().any(is_merge) {
        return entries;
    }
    let (merges, mut entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_merge);
    let name = |(key, _): &Entry| Case::Matters.key(key).into_owned();
    let mut taken: HashSet<String> = entries.iter().map(name).collect();
    for (index, (key, sources)) in merges.iter().enumerate() {
        if index > 0 || !sources.items().iter().all(Node::is_map) {
            let flaw = Node::new(Content::Flaw(Flaw::Merge), key.at.clone());
            entries.push((key.clone(), flaw));
            continue;
        }
        for source in sources.items() {
            let new = source
                .entries()
                .iter()
                .filter(|e| !taken.contains(&name(e)));
            entries.extend(new.cloned());
            taken.extend(source.entries().iter().map(name));
        }
    }
    entries
}
