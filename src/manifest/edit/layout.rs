//! Puts YAML into a file and takes it out, in the style of what stands around it.

use std::ops::Range;

use itertools::Itertools;

use super::syntax::{Form, Id, Syntax};
use super::text::{Splice, line_start, next_line};
use super::yaml::Slot;
use crate::manifest::write::Yaml;

/// An entry of a map, or with no key an item of a list, that is yet to be written.
pub type NewPart<'y> = (Option<&'y str>, &'y Yaml);

/// An entry or item that is in the file, and what becomes of it.
pub struct Part<'y> {
    pub key: Option<Id>,
    pub value: Id,
    pub stays: bool,
    pub followed_by: Vec<NewPart<'y>>,
}

impl Part<'_> {
    pub fn new(key: Option<Id>, value: Id) -> Self {
        Self {
            key,
            value,
            stays: true,
            followed_by: Vec::new(),
        }
    }
}

pub struct Layout<'s> {
    syntax: &'s Syntax<'s>,
    text: &'s str,
    /// By how many spaces the file indents a map under a key.
    step: usize,
    pub splices: Vec<Splice>,
}

impl<'s> Layout<'s> {
    pub fn new(syntax: &'s Syntax<'s>) -> Self {
        let mut layout = Self {
            syntax,
            text: syntax.text,
            step: 2,
            splices: Vec::new(),
        };
        let maps = syntax
            .nodes
            .iter()
            .filter(|n| matches!(n.form, Form::Map) && !n.is_flow);
        let keys = maps.filter_map(|map| map.children.first());
        let mut columns = keys.map(|key| layout.column(syntax.nodes[*key].start()));
        let step = columns.next().zip(columns.next());
        layout.step = step.map_or(2, |(outer, inner)| inner.saturating_sub(outer).max(2));
        layout
    }

    fn column(&self, at: usize) -> usize {
        at - line_start(self.text, at)
    }

    /// Whether only spaces stand before `at` on its line.
    fn starts_line(&self, at: usize) -> bool {
        let before = self.text[..at].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with('\n')
    }

    /// Whether only spaces and a comment stand from `at` to the end of its line.
    fn ends_line(&self, at: usize) -> bool {
        let after = self.text[at..].trim_start_matches([' ', '\t']);
        after.starts_with(['\n', '#'])
    }

    /// `range` with the spaces before it.
    fn with_spaces(&self, range: Range<usize>) -> Range<usize> {
        self.text[..range.start].trim_end_matches([' ', '\t']).len()..range.end
    }

    fn lines(&self, range: &Range<usize>) -> Range<usize> {
        line_start(self.text, range.start)..next_line(self.text, range.end)
    }

    /// Just after `mark`, if that is the next thing from `at` on, other than comments.
    fn after(&self, at: usize, mark: char) -> Option<usize> {
        let mut rest = self.text[at..].trim_ascii_start();
        while rest.starts_with('#') {
            rest = rest.split_once('\n')?.1.trim_ascii_start();
        }
        Some(self.text.len() - rest.strip_prefix(mark)?.len())
    }

    /// From its key or its dash to the end of its value.
    fn extent(&self, part: &Part, in_flow: bool) -> Range<usize> {
        let first = self.syntax.nodes[part.key.unwrap_or(part.value)].start();
        let start = match part.key.is_none() && !in_flow {
            true => self.text[..first].rfind('-').unwrap_or(first),
            false => first,
        };
        start..self.syntax.nodes[part.value].span.end
    }

    pub fn drop_anchor(&mut self, id: Id) {
        let Some(anchor) = self.syntax.nodes[id].anchor.clone() else {
            return;
        };
        let rest = self.text[anchor.end..].trim_start_matches([' ', '\t']);
        self.splices
            .push(Splice::delete(match self.ends_line(anchor.end) {
                true => self.with_spaces(anchor),
                false => anchor.start..self.text.len() - rest.len(),
            }));
    }

    /// Writes `new` in the place of a whole value. A comment beside its key stays.
    pub fn replace(&mut self, id: Id, new: &Yaml, slot: Slot) {
        let (nodes, text) = (&self.syntax.nodes, self.text);
        let old = &nodes[id];
        let whole = old.start()..old.span.end;
        let key = slot.key.filter(|_| !slot.in_flow).map(|key| &nodes[key]);
        let colon = key.and_then(|key| self.after(key.span.end, ':'));
        let (Some(key), Some(colon)) = (key, colon) else {
            return self
                .splices
                .push(Splice::replace(whole, self.like(id, new)));
        };
        let below = next_line(text, colon);
        let block = match new {
            // `{}` is how a file in block style writes an empty map.
            Yaml::Map(entries)
                if !entries.is_empty() && (old.is_block() || old.children.is_empty()) =>
            {
                Some(self.indented(&new.document(), self.column(key.start()) + self.step))
            }
            _ => None,
        };
        if whole.end < below && block.is_none() {
            return self
                .splices
                .push(Splice::replace(whole, self.like(id, new)));
        }
        match &block {
            Some(_) => {}
            None => self
                .splices
                .push(Splice::insert(colon, format!(" {}", new.flow()))),
        }
        let beside = match &old.anchor {
            Some(anchor) if old.is_block() => anchor.clone(),
            _ => whole.start..whole.end.min(below - 1),
        };
        if beside.start < below {
            self.splices.push(Splice::delete(self.with_spaces(beside)));
        }
        let end = next_line(text, whole.end);
        self.splices
            .push(Splice::replace(below..end, block.unwrap_or_default()));
    }

    pub fn rename(&mut self, key: Id, name: &str) {
        let span = self.syntax.nodes[key].span.clone();
        self.splices.push(Splice::replace(span, Yaml::key(name)));
    }

    /// Turns an alias of a map into a map that has it under `<<`, and these entries too.
    pub fn merge_into_map(&mut self, alias: Id, own: &[NewPart], slot: Slot) {
        let span = self.syntax.nodes[alias].span.clone();
        let key = slot
            .key
            .filter(|_| !slot.in_flow && !self.starts_line(span.start));
        let splices = match key {
            Some(key) => {
                let column = self.column(self.syntax.nodes[key].start()) + self.step;
                let lines = own.iter().map(|part| self.block(*part, None, column));
                let spaces = self.with_spaces(span.start..span.start);
                [
                    Splice::replace(spaces, format!("\n{:column$}<<: ", "")),
                    Splice::insert(next_line(self.text, span.end), lines.collect::<String>()),
                ]
            }
            None => {
                let own = own.iter().map(|part| self.flow(*part, None)).join(", ");
                let end = Splice::insert(span.end, format!(", {own} }}"));
                [Splice::insert(span.start, "{ <<: "), end]
            }
        };
        self.splices.extend(splices);
    }

    /// Whether parts can go and come one by one. If not, the map or list is written anew.
    pub fn can_rearrange(&self, id: Id, parts: &[Part], last: &[NewPart]) -> bool {
        let some_stay = parts.iter().any(|part| part.stays);
        if self.syntax.nodes[id].is_flow {
            // A map of one entry needs no braces inside a list.
            let has_brackets = self.syntax.source(id).starts_with(['[', '{']);
            let is_same =
                || last.is_empty() && parts.iter().all(|p| p.stays && p.followed_by.is_empty());
            return (some_stay && has_brackets) || is_same();
        }
        let has_own_lines = |part: &Part| self.starts_line(self.extent(part, false).start);
        (some_stay || !last.is_empty()) && parts.iter().all(|p| p.stays || has_own_lines(p))
    }

    pub fn rearrange(&mut self, id: Id, parts: &[Part]) {
        let is_flow = self.syntax.nodes[id].is_flow;
        let mut last_kept = None;
        for part in parts.iter() {
            let extent = self.extent(part, is_flow);
            if is_flow && part.stays {
                last_kept = Some(extent.end);
                self.add_in_flow(part, &extent);
            } else if is_flow {
                self.remove_from_flow(&extent, last_kept);
            } else {
                let (lines, column) = (self.lines(&extent), self.column(extent.start));
                let new = part.followed_by.iter();
                let new: String = new
                    .map(|new| self.block(*new, Some(part.value), column))
                    .collect();
                match part.stays {
                    true if new.is_empty() => {}
                    true => self.splices.push(Splice::insert(lines.end, new)),
                    false => self.splices.push(Splice::replace(lines, new)),
                }
            }
        }
    }

    fn add_in_flow(&mut self, part: &Part, extent: &Range<usize>) {
        if part.followed_by.is_empty() {
            return;
        }
        let new = part.followed_by.iter();
        let new = new
            .map(|new| self.flow(*new, Some(part.value)))
            .collect_vec();
        let comma = self.after(extent.end, ',');
        let end = comma.unwrap_or(extent.end);
        if !self.starts_line(extent.start) || !self.ends_line(end) {
            let text = format!(", {}", new.join(", "));
            return self.splices.push(Splice::insert(extent.end, text));
        }
        let margin = &self.text[line_start(self.text, extent.start)..extent.start];
        let lines = new.iter().map(|new| format!("{margin}{new}")).join(",\n");
        let lines = format!("{lines}{}\n", comma.map_or("", |_| ","));
        self.splices
            .extend(comma.is_none().then(|| Splice::insert(end, ",")));
        self.splices
            .push(Splice::insert(next_line(self.text, end), lines));
    }

    /// `last_kept` is where the nearest earlier part that stays ends.
    fn remove_from_flow(&mut self, extent: &Range<usize>, last_kept: Option<usize>) {
        let comma = self.after(extent.end, ',');
        let whole = extent.start..comma.unwrap_or(extent.end);
        let on_this_line = |end: &usize| !self.text[*end..whole.start].contains('\n');
        self.splices
            .push(Splice::delete(match (comma, self.ends_line(whole.end)) {
                (_, true) if self.starts_line(whole.start) => self.lines(&whole),
                (Some(_), true) => self.with_spaces(whole),
                (Some(end), false) => {
                    let rest = self.text[end..].trim_start_matches([' ', '\t']);
                    whole.start..self.text.len() - rest.len()
                }
                (None, _) => last_kept.filter(on_this_line).unwrap_or(whole.start)..whole.end,
            }));
    }

    /// `new` on one line. Text is quoted as the `neighbour` is, where that is safe.
    fn like(&self, neighbour: Id, new: &Yaml) -> String {
        let (usual, old) = (new.flow(), self.syntax.source(neighbour));
        let Yaml::Text(text) = new else {
            return usual;
        };
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let has_escapes = usual.contains('\\');
        match old.chars().next() {
            Some('\'') if !has_escapes => format!("'{}'", text.replace('\'', "''")),
            Some('"') if !has_escapes => format!("\"{text}\""),
            _ if is_digits(old) && is_digits(text) => text.clone(),
            _ => usual,
        }
    }

    fn flow(&self, (key, value): NewPart, neighbour: Option<Id>) -> String {
        match (key, neighbour) {
            (Some(key), _) => format!("{}: {}", Yaml::key(key), value.flow()),
            (None, Some(neighbour)) => self.like(neighbour, value),
            (None, None) => value.flow(),
        }
    }

    /// Whole lines. A map goes on one line if its `neighbour` is such a map.
    fn block(&self, (key, value): NewPart, neighbour: Option<Id>, column: usize) -> String {
        let neighbour_node = neighbour.map(|id| &self.syntax.nodes[id]);
        let is_inline = neighbour_node.is_some_and(|node| {
            matches!(node.form, Form::Map) && node.is_flow && !node.children.is_empty()
        });
        let lines = match (key, value.bare()) {
            (Some(key), _) if !is_inline => Yaml::Map(vec![(key.into(), value.clone())]).document(),
            (Some(_), _) => format!("{}\n", self.flow((key, value), neighbour)),
            (None, Yaml::Map(_)) if !is_inline => {
                let item = Yaml::List(vec![value.clone()]).document();
                return item
                    .lines()
                    .map(|line| format!("{:column$}{line}\n", ""))
                    .collect();
            }
            (None, _) => format!("- {}\n", self.flow((key, value), neighbour)),
        };
        self.indented(&lines, column)
    }

    /// Moves lines that are indented by twos to `column`, and to the file's own step.
    fn indented(&self, lines: &str, column: usize) -> String {
        let moved = |line: &str| {
            let bare = line.trim_start_matches(' ');
            let depth = (line.len() - bare.len()) / 2;
            let (margin, step) = (column + depth * self.step, self.step);
            match bare.strip_prefix("- ").filter(|_| depth > 0) {
                Some(item) => format!("{:margin$}{:step$}{item}\n", "", "-"),
                None => format!("{:margin$}{bare}\n", ""),
            }
        };
        lines.lines().map(moved).collect()
    }
}
