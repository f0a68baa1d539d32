//! CSV as spreadsheets save it. A file that is in any doubt is an error: a row that went missing
//! would offboard someone, and a cell that slipped would be the wrong filter.

mod header;
mod records;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

pub use self::header::find_header;
pub use self::records::{END, clean, each_record, open_quote};
use super::rows::{Row, RowSet};
use crate::manifest::damage::{has_zero_decimals, is_mangled, unguarded, visible};
use crate::manifest::files::{Encoding, FileText, SAY_THE_ENCODING, redact};
use crate::manifest::limits::{self, CSV_CELLS, CSV_LINE_BYTES, CSV_LINES};
use crate::manifest::node::{Content, Node};
use crate::manifest::read::TreeReader;
use crate::model::{Diagnostic, Place, Source, Text, tidy};

/// What the generators want of a file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CsvRequest {
    /// The columns by folded name, each with its separator if it is split.
    pub columns: BTreeMap<String, Option<Text>>,
    pub secret: bool,
    pub encoding: Option<Encoding>,
}

pub fn parse(
    file: &FileText,
    label: String,
    wanted: &CsvRequest,
    reader: &mut TreeReader,
) -> RowSet {
    let text = &file.text;
    let mut rows = RowSet {
        columns: wanted.columns.keys().cloned().collect(),
        guessed: file.is_guess,
        ..RowSet::default()
    };
    if let Some(excess) = excess(text) {
        reader.report(limits::exceeded(format!("{label} has {excess}")));
        return rows;
    }
    let header = find_header(text, &rows.columns);
    // Without a header, any column could hold passwords.
    rows.secret = wanted.secret
        || (header.as_ref()).is_none_or(|h| {
            h.found == 0 || h.names.iter().any(|name| redact::is_secret_name(name))
        });
    let unless_secret = |line| match redact::embeds_secret(line) {
        true => "",
        false => line,
    };
    let shown = match rows.secret {
        true => String::new(),
        false => text.lines().map(unless_secret).join("\n"),
    };
    let source = Arc::new(Source {
        path: label,
        shown,
        is_sheet: true,
    });
    let place = |line| Place {
        source: source.clone(),
        line,
        column: 1,
        row: None,
    };
    let empty = |line| {
        Diagnostic::new("empty-csv", format!("{} has no rows", source.path))
            .at(&place(line))
            .hint("export it again; to mean nobody, set the param to []")
    };
    let Some(mut header) = header else {
        reader.report(empty(1));
        return rows;
    };
    let mut positions = match header.positions(&rows.columns) {
        Ok(positions) => positions,
        Err(problem) => {
            let is_unreadable = file.is_guess
                && !header.names.concat().is_ascii()
                && !rows.columns.concat().is_ascii();
            let problem = match &problem.hint {
                Some(hint) if is_unreadable => {
                    let hint = format!("{hint} (if its accents are wrong, {SAY_THE_ENCODING})");
                    problem.hint(hint)
                }
                _ => *problem,
            };
            reader.report(problem.at(&place(header.line)));
            return rows;
        }
    };
    let bad_row = |line, message: &str| Diagnostic::new("csv-syntax", message).at(&place(line));
    // The last line that was read, and whether the text ended outside quotes.
    let mut last = (header.line, false);
    each_record(text, header.delimiter, |line, record| {
        last = (line, record.iter().eq([&END[1..]]));
        if line < header.line && header.is_data(record, &positions) {
            let message = "this row looks like data, and is above the header";
            let hint = "move the header to the top, or delete the row";
            reader.report(bad_row(line, message).hint(hint));
        }
        if line <= header.line || last.1 || record.iter().all(|cell| clean(cell).is_empty()) {
            return true;
        }
        if let Some(names) = header.repeated_in(record, &rows.columns) {
            if !header.has_same(&names) {
                let message = "this row is a second header, with other columns";
                let hint = "give all rows the same columns, under one header";
                reader.report(bad_row(line, message).hint(hint));
                last.1 = true;
                return false;
            }
            header.names = names;
            positions = header.positions(&rows.columns).unwrap_or_default();
            return true;
        }
        let at = Arc::new(place(line));
        match header.check(record, &positions) {
            Err(problem) => reader.report(problem.at(&*at)),
            Ok(()) => {
                let cells = positions.iter().zip(wanted.columns.values());
                let cells = cells.map(|(position, split)| {
                    let text = record.get(*position).unwrap_or_default();
                    cell(text, split.as_deref(), &at)
                });
                let cells = cells.collect();
                rows.rows.push(Row { at, cells });
            }
        }
        !reader.is_full()
    });
    if !last.1 {
        reader.report(open_quote().at(&place(last.0)));
    } else if rows.rows.is_empty() && reader.problems.is_empty() {
        reader.report(empty(header.line));
    }
    rows
}

fn excess(text: &str) -> Option<String> {
    let count = |wanted: &[u8]| text.bytes().filter(|byte| wanted.contains(byte)).count();
    if text.lines().count() > CSV_LINES {
        Some(format!("more than {CSV_LINES} lines"))
    } else if text.lines().any(|line| line.len() > CSV_LINE_BYTES) {
        Some(format!("a line of more than {CSV_LINE_BYTES} bytes"))
    } else {
        let is_over = text.len() > CSV_CELLS && count(b";,\t") > CSV_CELLS;
        is_over.then(|| format!("more than {CSV_CELLS} cells"))
    }
}

fn cell(text: &str, split: Option<&str>, at: &Arc<Place>) -> Content {
    const SPACES: [char; 3] = ['\u{a0}', '\u{202f}', '\t'];
    let value = |text| match tidy(&visible(unguarded(clean(text)))) {
        // Pasted from a web page, and not to be told from a space in the spreadsheet.
        text if text.contains(SPACES) => Content::Text(text.replace(SPACES, " ").into()),
        text => Content::Text(text.into()),
    };
    match split {
        // Split at its comma, `12,0` or a mangled number would pass for two values.
        Some(separator) if !is_mangled(clean(text)) && !has_zero_decimals(clean(text)) => {
            let parts = text.split(separator).filter(|part| !clean(part).is_empty());
            let items = parts.map(|part| Node::new(value(part), Place::clone(at)));
            Content::List(items.collect())
        }
        _ => value(text),
    }
}
