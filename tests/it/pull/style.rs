//! Writes a manifest in a random mixture of the styles that YAML allows.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Map, Value};

/// How deep a person or a group stands: under `tenants`, the key and the section.
const HOLDER: usize = 4;

pub struct Style {
    rng: Rng,
    step: usize,
    /// The value of each anchor so far. Its name is its position.
    anchors: Vec<Value>,
    /// Whether an anchor or an alias was written since this was last reset.
    is_linked: bool,
    holders: BTreeMap<String, String>,
}

impl Style {
    pub fn new(mut rng: Rng) -> Self {
        Self {
            step: rng.usize(2..5),
            rng,
            anchors: Vec::new(),
            is_linked: false,
            holders: BTreeMap::new(),
        }
    }

    /// The file, and the text in it of each person and group that has no anchor or alias.
    pub fn document(mut self, top: &Value) -> (String, BTreeMap<String, String>) {
        let end = if self.rng.bool() { "\r\n" } else { "\n" };
        let start = ["# Clientes", "\u{feff}# Clientes", "---"][self.rng.usize(..3)];
        let text = format!(
            "{start}{}{}",
            self.value(top, 0, Some(0)),
            ["\n", ""][self.rng.usize(..2)]
        );
        self.holders
            .values_mut()
            .for_each(|text| *text = text.replace('\n', end));
        (text.replace('\n', end), self.holders)
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn comment(&mut self) -> &'static str {
        if self.one_in(5) {
            "  # a note, with: [marks] - é"
        } else {
            ""
        }
    }

    fn text(&mut self, text: &str) -> String {
        let text = text.replace("${", "$${");
        let can_be_plain = text
            .chars()
            .all(|c| c.is_alphanumeric() || " @._".contains(c));
        match self.rng.u8(..6) {
            2.. if can_be_plain => text,
            0 | 2 => format!("'{}'", text.replace('\'', "''")),
            _ => Value::from(text).to_string(),
        }
    }

    /// What follows a colon. `margin` is that of the value's own lines, unless it is inside brackets.
    fn value(&mut self, value: &Value, depth: usize, margin: Option<usize>) -> String {
        let is_shareable = depth >= HOLDER && !value.is_boolean();
        let known = self.anchors.iter().position(|known| known == value);
        if let Some(name) = known.filter(|_| is_shareable && !self.one_in(4)) {
            self.is_linked = true;
            return format!(" *a{name}");
        }
        let parts = match value {
            Value::Object(entries) => entries.len(),
            Value::Array(items) => items.len(),
            _ => 0,
        };
        let block = margin.filter(|_| {
            parts > 0 && (depth == 0 || !self.one_in(if depth < HOLDER { 8 } else { 2 }))
        });
        let text = match value {
            Value::Object(entries) => {
                let entries = self.entries(entries, depth, block);
                self.joined(entries, ["{", "}"], margin, block)
            }
            Value::Array(items) => {
                let dash = if block.is_some() { "- " } else { "" };
                let items = items
                    .iter()
                    .map(|item| format!("{dash}{}", self.text(item.as_str().unwrap())));
                let items = items.collect_vec();
                let outdent = self.rng.usize(..2) * self.step;
                match self.one_in(3) {
                    true if items.len() == 1 && block.is_none() && depth > HOLDER => {
                        format!(" {}", items[0])
                    }
                    _ => self.joined(
                        items,
                        ["[", "]"],
                        margin,
                        block.map(|margin| margin - outdent),
                    ),
                }
            }
            Value::String(text) => format!(" {}", self.text(text)),
            other => format!(" {other}"),
        };
        if !(is_shareable && self.one_in(5)) {
            return text;
        }
        self.is_linked = true;
        self.anchors.push(value.clone());
        format!(" &a{}{text}", self.anchors.len() - 1)
    }

    fn entries(
        &mut self,
        entries: &Map<String, Value>,
        depth: usize,
        block: Option<usize>,
    ) -> Vec<String> {
        let is_part = |known: &Value| {
            known.as_object().is_some_and(|known| {
                !known.is_empty() && known.keys().all(|key| entries.contains_key(key))
            })
        };
        let merged = self
            .anchors
            .iter()
            .position(is_part)
            .filter(|_| depth >= HOLDER);
        let mut written = Vec::from_iter(merged.map(|name| format!("<<: *a{name}")));
        self.is_linked |= merged.is_some();
        for (key, value) in entries {
            if merged.is_some_and(|name| self.anchors[name].get(key) == Some(value)) {
                continue;
            }
            self.is_linked &= depth + 1 != HOLDER;
            let name = self.text(key);
            let entry = format!(
                "{name}:{}",
                self.value(value, depth + 1, block.map(|margin| margin + self.step))
            );
            if depth + 1 == HOLDER && !self.is_linked {
                self.holders.insert(key.clone(), entry.clone());
            }
            written.push(entry);
        }
        written
    }

    fn joined(
        &mut self,
        parts: Vec<String>,
        [open, close]: [&str; 2],
        margin: Option<usize>,
        block: Option<usize>,
    ) -> String {
        if let Some(margin) = block {
            let mut text = String::new();
            for part in parts {
                let above = ["\n", "\n# A remark.", "", "", "", ""][self.rng.usize(..6)];
                text += &format!("{}{above}\n{:margin$}{part}", self.comment(), "");
            }
            return text;
        }
        let Some(margin) = margin.filter(|_| !parts.is_empty() && self.one_in(3)) else {
            let space = if self.rng.bool() { " " } else { "" };
            return format!(" {open}{space}{}{space}{close}", parts.join(", "));
        };
        let (mut text, last) = (format!(" {open}"), parts.len() - 1);
        for (at, part) in parts.iter().enumerate() {
            let comma = if at < last || self.rng.bool() {
                ","
            } else {
                ""
            };
            text += &format!("\n{:margin$}{part}{comma}{}", "", self.comment());
        }
        format!("{text}\n{:margin$}{close}", "")
    }
}
