//! YAML as a tree of text with places. Subtrees are shared, so an alias or an inherited part is free.

use std::borrow::Cow;
use std::sync::Arc;

use super::damage::plain_login;
use super::files::redact;
use super::limits::BYTES_PER_VALUE;
use crate::model::{Diagnostic, Located, Message, Place, Text, fold, tidy};

#[derive(Clone)]
pub struct Node {
    pub value: Content,
    pub at: Place,
    /// How many values it holds once every alias is written out.
    pub weight: u32,
    pub depth: u8,
    /// It holds a `${` that is yet to be filled in.
    pub dynamic: bool,
    /// It holds a [`Content::Flaw`].
    pub flawed: bool,
    /// It could be a literal secret, so no message quotes it.
    pub withheld: bool,
    /// It has an accent from a file whose encoding was guessed.
    pub guessed: bool,
    /// A comment follows it that may be meant as a part of it, as in `Filial #2`.
    pub cut: bool,
    /// It is a key that a lower layer has too.
    pub overrides: bool,
}

/// A key, which is text, and its value. A map keeps duplicate keys, for the reader to report.
pub type Entry = (Node, Node);

#[derive(Clone)]
pub enum Content {
    Text(Text),
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
    /// YAML that is never valid in a manifest. It is reported once, and readers then skip it.
    Flaw(Flaw),
}

#[derive(Clone, Copy)]
pub enum Flaw {
    Null,
    Tag,
    Merge,
    Reported,
}

impl Node {
    pub fn new(value: Content, at: Place) -> Self {
        let mut node = Self {
            value: Content::Flaw(Flaw::Reported),
            at,
            weight: 1,
            depth: 0,
            dynamic: false,
            flawed: false,
            withheld: false,
            guessed: false,
            cut: false,
            overrides: false,
        };
        match &value {
            Content::Text(text) => {
                node.weight = u32::try_from(1 + text.len() / BYTES_PER_VALUE).unwrap_or(u32::MAX);
            }
            Content::List(items) => items.iter().for_each(|item| node.absorb(item)),
            Content::Map(entries) => entries.iter().for_each(|(key, value)| {
                node.absorb(key);
                node.absorb(value);
            }),
            Content::Flaw(_) => node.flawed = true,
        }
        node.value = value;
        node
    }

    fn absorb(&mut self, child: &Self) {
        self.weight = self.weight.saturating_add(child.weight);
        self.depth = self.depth.max(child.depth.saturating_add(1));
        self.dynamic |= child.dynamic;
        self.flawed |= child.flawed;
    }

    pub fn with_entries(&self, entries: Vec<Entry>) -> Self {
        Self::new(Content::Map(entries.into()), self.at.clone())
    }

    pub fn with_items(&self, items: Vec<Self>) -> Self {
        Self::new(Content::List(items.into()), self.at.clone())
    }

    pub fn with_text(&self, text: &str) -> Self {
        Self::new(Content::Text(text.into()), self.at.clone())
    }

    pub fn text(&self) -> Option<&Text> {
        match &self.value {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Its text, and nothing if it is not text.
    pub fn as_str(&self) -> &str {
        self.text().map_or("", |text| text)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Content::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Content::List(_))
    }

    pub fn is_flaw(&self) -> bool {
        matches!(self.value, Content::Flaw(_))
    }

    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Where a list is expected, one value is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Every value written under `key`: more than one is a duplicate.
    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Self> {
        let entries = self.entries().iter();
        entries.filter_map(move |(k, value)| (k.as_str() == key).then_some(value))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.all(key).next()
    }

    pub fn without(&self, keys: &[&str]) -> Self {
        let entries = self.entries().iter();
        let kept = entries.filter(|(key, _)| !keys.contains(&key.as_str()));
        self.with_entries(kept.cloned().collect())
    }

    pub fn locate<T>(&self, value: T) -> Located<T> {
        let at = self.at.clone();
        Located { value, at }
    }

    /// A problem or a warning that points at this node.
    pub fn problem(&self, code: &'static str, message: impl Into<Message>) -> Diagnostic {
        Diagnostic::new(code, message).at(&self.at)
    }

    /// Its text for a message, unless that could give a secret away.
    pub fn quoted(&self) -> String {
        let text = self.as_str();
        if self.withheld && !redact::is_password_word(text) {
            return "(not shown)".into();
        }
        match text.char_indices().nth(80) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.into(),
        }
    }
}

/// When two keys of a map are the same key.
#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Matters,
    Ignored,
    /// The keys are logins, so what surrounds an e-mail address is ignored too.
    Login,
}

impl Case {
    pub fn key(self, key: &Node) -> Cow<'_, str> {
        let text = key.as_str();
        let folded = || text.is_ascii() && !text.bytes().any(|byte| byte.is_ascii_uppercase());
        match self {
            Self::Login => plain_login(text),
            Self::Ignored if !folded() => fold(text).into(),
            Self::Ignored | Self::Matters => tidy(text),
        }
    }
}
