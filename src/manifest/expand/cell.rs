//! Whether a cell is fit for the place that it fills. Spreadsheets lose values and respell numbers.

use super::rows::{RowSet, texts};
use crate::manifest::damage::{is_garbled, is_mangled, is_null};
use crate::manifest::files::SAY_THE_ENCODING;
use crate::manifest::node::{Content, Node};
use crate::manifest::read::TreeReader;
use crate::model::Place;

/// Where a value is put. An empty value in a key or a filter would change who sees what.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Key,
    Filter,
    /// A list whose items take access away, as a group does with its filters.
    Limits,
    Other,
}

impl Use {
    /// The use of what stands under `key`.
    pub fn under(self, key: &str) -> Self {
        match key {
            _ if self == Self::Filter => self,
            "filters" | "rows_within" | "sees_rows" => Self::Filter,
            "groups" | "hide_columns" | "hide_apps" | "block" => Self::Limits,
            _ => Self::Other,
        }
    }
}

pub struct Cell<'a> {
    pub value: &'a Content,
    /// Empty for a plain item of a list.
    pub column: &'a str,
    pub at: &'a Place,
    pub rows: &'a RowSet,
}

impl Cell<'_> {
    /// Reports a cell that is unfit for `site`, the placeholder that it fills.
    pub fn check(&self, site: &Node, used: Use, reader: &mut TreeReader) -> Option<()> {
        let from_file = self.at.source.is_sheet();
        let is_blank = |text: &str| text.trim().is_empty() || (from_file && is_null(text));
        let need = match used {
            Use::Key => Some("a login or name needs it"),
            Use::Filter => Some("a filter needs it"),
            Use::Limits if from_file => Some("without it the person may see more"),
            Use::Limits | Use::Other => None,
        };
        if let Some(need) = need.filter(|_| texts(self.value).all(is_blank)) {
            let message = format!("{} is empty, and {need}", self.called());
            let hint =
                "fill it in; or use where to skip the row, or to give it to another generator";
            return reader.fail(site, "empty-cell", message, hint);
        }
        for text in texts(self.value).filter(|_| from_file) {
            let (code, cause, hint) = if is_mangled(text) {
                let hint = "format the column as text, type the value again and save";
                ("mangled-cell", "a spreadsheet has mangled", hint)
            } else if is_garbled(text, self.rows.guessed) {
                let hint = match self.rows.guessed {
                    true => SAY_THE_ENCODING,
                    false => "check the param's encoding, or type the value again",
                };
                let cause = "was read or saved in a wrong encoding";
                ("garbled-text", cause, hint)
            } else if text.contains(char::is_control) {
                let hint = "type the value again";
                ("mangled-cell", "has a control character", hint)
            } else {
                continue;
            };
            let shown = if site.withheld { "a value" } else { text };
            let message = format!("{} holds {shown}, which {cause}", self.called());
            return reader.fail(site, code, message, hint);
        }
        Some(())
    }

    fn called(&self) -> String {
        match self.column {
            "" => format!("the item at {}", self.at),
            column => format!("the cell under {column} at {}", self.at),
        }
    }
}
