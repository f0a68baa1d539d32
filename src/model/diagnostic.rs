//! Problems and warnings, and the places in users' files that they point at.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::{Message, TenantKey};

/// A file that a [`Place`] points into.
pub struct Source {
    /// As the user would type it from the working directory.
    pub path: String,
    /// The text that may be shown. Its loader blanks every line that could hold a literal secret.
    pub shown: String,
    /// A spreadsheet may have saved it, and respelled its values.
    pub is_sheet: bool,
}

/// A position in a manifest or CSV file; lines and columns count from 1.
#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
    /// For generated content, the CSV row or list item that it was generated from.
    pub row: Option<Arc<Place>>,
}

/// A line and a column. They identify a policy or a setting, since those are all in the root file.
pub type Spot = (u32, u32);

impl Place {
    /// The first line of a file whose text is never shown.
    pub fn start_of(path: String) -> Self {
        let source = Source {
            path,
            shown: String::new(),
            is_sheet: false,
        };
        Self {
            source: source.into(),
            line: 1,
            column: 1,
            row: None,
        }
    }

    pub fn spot(&self) -> Spot {
        (self.line, self.column)
    }

    /// Whether what stands here was generated from a spreadsheet's row.
    pub fn is_from_sheet(&self) -> bool {
        self.row.as_ref().is_some_and(|row| row.source.is_sheet)
    }

    /// The line itself, unless it is withheld.
    pub fn excerpt(&self) -> Option<&str> {
        let index = usize::try_from(self.line).ok()?.checked_sub(1)?;
        let line = self.source.shown.lines().nth(index)?;
        (!line.trim().is_empty()).then_some(line)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.path, self.line)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}:{}", self.column)
    }
}

/// A value and where it was written. Equality ignores the place: moving a line changes nothing.
#[derive(Clone, Debug)]
pub struct Located<T> {
    pub value: T,
    pub at: Place,
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A problem or a warning; which of the two depends on the list that holds it.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Stable and in kebab case, for scripts: `unknown-name`.
    pub code: &'static str,
    pub message: Message,
    /// What to do next.
    pub hint: Option<String>,
    pub at: Option<Place>,
    /// Other places that matter, each with a label such as "first defined here".
    pub also: Vec<(&'static str, Place)>,
}

impl Diagnostic {
    pub fn new(code: &'static str, message: impl Into<Message>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: None,
            at: None,
            also: Vec::new(),
        }
    }

    /// Starts the message with "tenant KEY: ".
    pub fn in_tenant(mut self, key: &TenantKey) -> Self {
        self.message = (key, ": ", self.message).into();
        self
    }

    pub fn at<'a>(mut self, place: impl Into<Option<&'a Place>>) -> Self {
        self.at = place.into().cloned();
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    pub fn maybe_hint(mut self, hint: Option<String>) -> Self {
        self.hint = hint.or(self.hint);
        self
    }

    pub fn also(mut self, label: &'static str, place: &Place) -> Self {
        self.also.push((label, place.clone()));
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)?;
        match &self.hint {
            Some(hint) => write!(f, "; {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}
