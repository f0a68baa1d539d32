//! Writes YAML as a person would, such that any parser reads every text back as that text.

use itertools::Itertools;

use crate::manifest::damage::is_invisible;

const LINE_WIDTH: usize = 100;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Yaml {
    Text(String),
    Bool(bool),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
    /// On one line, if it fits.
    Inline(Box<Yaml>),
}

impl Yaml {
    /// A map with fixed keys, less those that have no value.
    pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<Self>)>) -> Self {
        let written = fields
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)));
        Self::Map(written.collect())
    }

    pub fn texts(items: impl IntoIterator<Item = impl ToString>) -> Self {
        let texts = items.into_iter().map(|item| Self::Text(item.to_string()));
        Self::List(texts.collect())
    }

    /// Itself, however it is laid out.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Inline(inner) => inner.bare(),
            _ => self,
        }
    }

    pub fn bare_mut(&mut self) -> &mut Self {
        match self {
            Self::Inline(inner) => inner.bare_mut(),
            _ => self,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.bare() {
            Self::Text(text) => Some(text),
            Self::Bool(value) => Some(if *value { "true" } else { "false" }),
            _ => None,
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.bare(), Self::Map(_))
    }

    pub fn entries(&self) -> &[(String, Self)] {
        match self.bare() {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Where a list is expected, one value is a list of one.
    pub fn items(&self) -> &[Self] {
        match self.bare() {
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let mut entries = self.entries().iter();
        entries.find_map(|(name, value)| (name == key).then_some(value))
    }

    pub fn inline(self) -> Self {
        Self::Inline(Box::new(self))
    }

    /// `None` for an empty list or map.
    pub fn filled(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Text(_) | Self::Bool(_) => false,
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            Self::Inline(inner) => inner.is_empty(),
        }
    }

    pub fn document(&self) -> String {
        let mut out = String::new();
        self.block(0, &mut out);
        out
    }

    /// `text` as the key of a map.
    pub fn key(text: &str) -> String {
        scalar(text)
    }

    /// On one line.
    pub fn flow(&self) -> String {
        match self {
            Self::Text(text) if is_small_number(text) => text.clone(),
            Self::Text(text) => scalar(text),
            Self::Bool(value) => value.to_string(),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::flow).format(", "))
            }
            Self::Map(entries) if entries.is_empty() => "{}".into(),
            Self::Map(entries) => {
                let entry =
                    |(key, value): &(String, Self)| format!("{}: {}", scalar(key), value.flow());
                format!("{{ {} }}", entries.iter().map(entry).format(", "))
            }
            Self::Inline(inner) => inner.flow(),
        }
    }

    fn block(&self, indent: usize, out: &mut String) {
        let margin = " ".repeat(indent);
        match self {
            Self::Inline(inner) => inner.block(indent, out),
            Self::List(items) if !items.is_empty() => {
                for item in items {
                    // The dash takes the place of a space before the item's first line.
                    let dash = out.len() + indent;
                    let line = matches!(item, Self::Inline(_)).then(|| item.flow());
                    match line.filter(|line| indent + line.len() < LINE_WIDTH) {
                        Some(line) => out.extend([&margin, "  ", &line, "\n"]),
                        None => item.block(indent + 2, out),
                    }
                    out.replace_range(dash..=dash, "-");
                }
            }
            Self::Map(entries) if !entries.is_empty() => {
                for (key, value) in entries {
                    let key = format!("{margin}{}:", scalar(key));
                    let line = match value {
                        Self::Map(_) if !value.is_empty() => None,
                        Self::Text(_) => Some(value.flow()),
                        _ => Some(value.flow())
                            .filter(|line| value.is_empty() || key.len() + line.len() < LINE_WIDTH),
                    };
                    match line {
                        Some(line) => out.extend([&key, " ", &line, "\n"]),
                        None => {
                            out.extend([&key, "\n"]);
                            value.block(indent + 2, out);
                        }
                    }
                }
            }
            _ => out.extend([&margin, &self.flow(), "\n"]),
        }
    }
}

/// Whether `text` is a number that a formatter or another parser would not respell.
fn is_small_number(text: &str) -> bool {
    text.parse::<u32>()
        .is_ok_and(|number| number.to_string() == text)
}

fn scalar(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with(' ')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || " _-./@()+".contains(c))
        && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            _ if c.is_control() || needs_escape(c) => {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// Characters that YAML forbids, or that would hide or reorder text in a review.
fn needs_escape(c: char) -> bool {
    is_invisible(c)
        || matches!(
            c,
            '\u{a0}' | '\u{200c}' | '\u{200d}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}'
        )
}
