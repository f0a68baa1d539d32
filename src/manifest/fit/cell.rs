//! Which texts may be written into a CSV file. The others are written in YAML.

use crate::manifest::damage::{
    has_zero_decimals, is_digits, is_garbled, is_mangled, is_null, unguarded, visible,
};
use crate::manifest::expand::SheetRef;
use crate::model::{is_formula, tidy};

/// Whether the text reads back the same from this column, and no spreadsheet runs it as a formula.
pub fn fits_a_cell(text: &str, sheet: &SheetRef, column: &str) -> bool {
    let heading = || sheet.heading(column);
    let is_split = !sheet.split.is_empty()
        && (sheet.split.get(&heading())).is_some_and(|separator| text.contains(&**separator));
    let is_padded = !sheet.pad.is_empty()
        && (sheet.pad.get(&heading())).is_some_and(|digits| (1..*digits).contains(&text.len()))
        && is_digits(text);
    !is_split && !is_padded && is_plain_cell(text)
}

pub fn is_plain_cell(text: &str) -> bool {
    // A spreadsheet that expects another separator starts a cell after each of these.
    let mut cells = text.split([',', ';', '|']);
    !cells.any(is_formula)
        && !text.contains(|c: char| c.is_control() || (c.is_whitespace() && c != ' '))
        && tidy(&visible(unguarded(text))) == text
        && (text.is_empty() || !is_null(text))
        && !is_mangled(text)
        && !has_zero_decimals(text)
        && !is_garbled(text, false)
}
