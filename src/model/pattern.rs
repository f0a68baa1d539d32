//! Globs over names, logins and tenant keys, matched without regard to case.

use std::fmt;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};

use super::fold;

#[derive(Clone, Debug)]
pub struct Pattern {
    written: String,
    folded: String,
    glob: Option<GlobMatcher>,
}

impl Pattern {
    /// A pattern in which only `*` is special.
    pub fn stars_only(text: &str) -> Result<Self, String> {
        let parts = fold(text);
        let parts: Vec<_> = parts.split('*').map(globset::escape).collect();
        Self::compile(text, text.contains('*').then(|| parts.join("*")))
    }

    fn compile(text: &str, glob: Option<String>) -> Result<Self, String> {
        let glob = glob
            .map(|glob| GlobBuilder::new(&glob).backslash_escape(false).build())
            .transpose()
            .map_err(|error| format!("{text} is not a glob: {}", error.kind()))?;
        Ok(Self {
            written: text.trim().to_owned(),
            folded: fold(text),
            glob: glob.map(|glob| glob.compile_matcher()),
        })
    }

    /// A name always matches itself, even one such as `Loja [centro]`.
    pub fn matches(&self, text: &str) -> bool {
        let text = fold(text);
        text == self.folded || self.glob.as_ref().is_some_and(|glob| glob.is_match(&text))
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    /// The form in which two spellings of it are equal.
    pub fn folded(&self) -> &str {
        &self.folded
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let special = text.contains(['*', '?', '[', '{']);
        Self::compile(text, special.then(|| fold(text)))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.folded == other.folded
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
