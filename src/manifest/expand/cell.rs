//! Whether a cell is fit for the place that it fills. Spreadsheets lose values and respell numbers.

use super::rows::{Row, texts};
use crate::manifest::node::{Content, Node};
use crate::manifest::read::TreeReader;
use crate::model::Diagnostic;

/// Where a value is put. An empty value in a key or a filter would change who sees what.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Key,
    Filter,
    Other,
}

pub struct Cell<'a> {
    pub value: &'a Content,
    /// Empty for a plain item of a list.
    pub column: &'a str,
    pub row: &'a Row,
    pub from_csv: bool,
}

impl Cell<'_> {
    /// Reports a cell that is unfit for `site`, the placeholder that it fills.
    pub fn check(&self, site: &Node, used: Use, reader: &mut TreeReader) -> Option<()> {
        let is_blank = |text: &str| text.trim().is_empty() || (self.from_csv && text == "NULL");
        if used != Use::Other && texts(self.value).all(is_blank) {
            let need = if used == Use::Key {
                "a login or name"
            } else {
                "a filter"
            };
            let message = format!("{} is empty, and {need} needs it", self.called());
            return reader.fail(
                site,
                "empty-cell",
                message,
                "fill it in, or skip the row with where",
            );
        }
        for text in texts(self.value).filter(|_| self.from_csv) {
            let holds = || {
                format!(
                    "{} holds {}",
                    self.called(),
                    if site.withheld { "a value" } else { text }
                )
            };
            if is_mangled(text) {
                let message = format!("{}, which a spreadsheet has mangled", holds());
                let hint = "format the column as text, type the value again and save";
                return reader.fail(site, "mangled-cell", message, hint);
            }
            // It may be a real code, so it is sent as it stands.
            if used == Use::Filter && text.strip_suffix(".0").is_some_and(is_digits) {
                let message = format!("{}, and the filter keeps the .0", holds());
                let warning = Diagnostic::new("decimal-cell", message).at(&site.at);
                reader.warn(warning.hint("if it is a whole number, export the column as text"));
            }
        }
        Some(())
    }

    fn called(&self) -> String {
        match self.column {
            "" => format!("the item at {}", self.row.at),
            column => format!("the cell under {column} at {}", self.row.at),
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A long number cut to `1,23457E+13`, or a formula's error.
pub fn is_mangled(text: &str) -> bool {
    const ERRORS: [&str; 10] = [
        "#N/A", "#N/D", "#REF!", "#VALUE!", "#VALOR!", "#NAME?", "#NOME?", "#DIV/0!", "#NUM!",
        "#NÚM!",
    ];
    if text.starts_with('#') {
        return ERRORS.contains(&text) || text.starts_with("####");
    }
    text.split_once('+').is_some_and(|(number, exponent)| {
        let number = number.trim_start_matches('-').strip_suffix(['E', 'e']);
        is_digits(exponent) && number.is_some_and(|number| number.split([',', '.']).all(is_digits))
    })
}
