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
    pub layout: Layout,
}

/// What kind of file a [`Source`] is, and so what the line and the column of a place mean.
pub enum Layout {
    Yaml,
    Csv,
    /// A workbook's sheet of this name. A place is a row and a column of it.
    Sheet(String),
    /// A place is an item of the `list` and one of the `keys`. With no list, each line is an item.
    Json {
        list: Option<String>,
        keys: Vec<String>,
    },
}

impl Source {
    /// Whether it is a file of rows. A spreadsheet may have saved it, and respelled its values.
    pub fn is_sheet(&self) -> bool {
        !matches!(self.layout, Layout::Yaml)
    }
}

impl Layout {
    /// Whether a place names a cell, and not a character. Column 0 then stands for the whole row.
    pub fn names_cells(&self) -> bool {
        matches!(self, Self::Sheet(_) | Self::Json { .. })
    }
}

/// A position in a manifest or a file of rows; lines and columns count from 1.
#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
    /// For generated content, the row or list item that it was generated from.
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
            layout: Layout::Yaml,
        };
        Self {
            source: source.into(),
            line: 1,
            column: 1,
            row: None,
        }
    }

    /// The cell at this position of the row, counted from 0, where places name cells.
    pub fn cell(&self, position: usize) -> Self {
        Self {
            column: u32::try_from(position + 1).unwrap_or(u32::MAX),
            ..self.clone()
        }
    }

    /// Where it is in a workbook or a JSON file, such as `Ativos!C6` or `data.lojas[3].codigo`.
    pub fn cell_name(&self) -> Option<String> {
        let (line, column) = (self.line, self.column.checked_sub(1));
        match &self.source.layout {
            Layout::Yaml | Layout::Csv => None,
            Layout::Sheet(name) => Some(match column {
                Some(column) => format!("{name}!{}{line}", column_letters(column)),
                None => format!("{name}, row {line}"),
            }),
            Layout::Json { list, keys } => {
                let key = column.and_then(|column| keys.get(column as usize));
                let (row, before_key) = match list {
                    Some(list) => (format!("{list}[{}]", line.saturating_sub(1)), "."),
                    None => (format!("line {line}"), ", "),
                };
                Some(key.into_iter().fold(row, |row, key| row + before_key + key))
            }
        }
    }

    pub fn spot(&self) -> Spot {
        (self.line, self.column)
    }

    /// Whether what stands here was generated from a spreadsheet's row.
    pub fn is_from_sheet(&self) -> bool {
        self.row.as_ref().is_some_and(|row| row.source.is_sheet())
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
        match self.cell_name() {
            Some(cell) => write!(f, "{} ({cell})", self.source.path),
            None => write!(f, "{}:{}", self.source.path, self.line),
        }
    }
}

/// `A` for column 0, and `AA` for column 26.
fn column_letters(column: u32) -> String {
    let mut letters = (column / 26)
        .checked_sub(1)
        .map_or(String::new(), column_letters);
    letters.push(char::from(b'A' + (column % 26) as u8));
    letters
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
