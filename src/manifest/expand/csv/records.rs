//! Splits CSV text into records, each with its line.

use std::borrow::Cow;
use std::io::Read;

use csv::{ReaderBuilder, StringRecord};
use itertools::Itertools;

use crate::manifest::damage::is_invisible;
use crate::model::Diagnostic;

/// Added after the text. If it is not read back as a row, a quote was left open. No file holds a NUL.
pub const END: &str = "\n\0";

/// Visits each record with its first line, for as long as `visit` says to go on.
pub fn each_record(text: &str, delimiter: u8, mut visit: impl FnMut(u32, &StringRecord) -> bool) {
    let text = &*tighten(text, char::from(delimiter));
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true);
    let mut records = builder.from_reader(text.as_bytes().chain(END.as_bytes()));
    let mut record = StringRecord::new();
    while records.read_record(&mut record).unwrap_or(false) {
        // A record's position is that of the blank lines before it.
        let (byte, line) = record
            .position()
            .map_or((0, 1), |at| (at.byte(), at.line()));
        let rest = text.as_bytes().get(byte as usize..).unwrap_or_default();
        let blank = rest.iter().take_while(|byte| **byte == b'\n').count() as u64;
        if !visit(u32::try_from(line + blank).unwrap_or(u32::MAX), &record) {
            break;
        }
    }
}

/// Drops the spaces before an opening quote, which would make the quote a part of the cell.
fn tighten(text: &str, delimiter: char) -> Cow<'_, str> {
    if !text.contains(" \"") {
        return text.into();
    }
    let outside_quotes = |(index, part): (usize, _)| {
        let tight = str::trim_end_matches(part, ' ');
        let opens_cell = index % 2 == 0 && tight.ends_with([delimiter, '\n']);
        if opens_cell { tight } else { part }
    };
    text.split('"')
        .enumerate()
        .map(outside_quotes)
        .join("\"")
        .into()
}

pub fn open_quote() -> Diagnostic {
    Diagnostic::new("csv-syntax", "a quoted cell continues on the next line")
        .hint("close the quote, or take the line break out of the cell")
}

pub fn clean(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || is_invisible(c))
}
