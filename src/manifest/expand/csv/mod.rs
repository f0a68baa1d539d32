//! CSV as spreadsheets save it. A file that is in any doubt is an error: a row that went missing
//! would offboard someone, and a cell that slipped would be the wrong filter.

mod records;

use std::cmp::Reverse;

use csv::StringRecord;
use itertools::Itertools;

pub use self::records::{END, clean, each_record, open_quote};
use super::header::Header;
use super::rows::RowSet;
use super::table::{Grid, Request, Table};
use crate::manifest::files::{FileText, redact};
use crate::manifest::limits::{self, CSV_LINE_BYTES, FILE_CELLS, FILE_ROWS};
use crate::manifest::read::TreeReader;
use crate::model::{Diagnostic, Layout, Source};

/// In order of preference where a header has one column: a Brazilian cell may hold a comma.
const DELIMITERS: [u8; 3] = *b";,\t";

pub fn parse(
    file: &FileText,
    label: String,
    wanted: &Request,
    reader: &mut TreeReader,
) -> Option<RowSet> {
    let text = &file.text;
    if let Some(excess) = excess(text) {
        reader.report(limits::exceeded(format!("{label} has {excess}")));
        return None;
    }
    let (delimiter, header) = find_header(text, &wanted.headings()).unzip();
    let delimiter = delimiter.unwrap_or_default();
    let secret = wanted.may_hold_secrets(header.as_ref());
    let unless_secret = |line| match redact::embeds_secret(line) {
        true => "",
        false => line,
    };
    let shown = match secret {
        true => String::new(),
        false => text.lines().map(unless_secret).join("\n"),
    };
    let source = Source {
        path: label,
        shown,
        layout: Layout::Csv,
    };
    let table = Table::new(source, wanted, secret, file.is_guess);
    let mut grid = Grid::new(table, header, reader)?;
    // The last line that was read, and whether a quote may still be open.
    let (mut last, mut is_open) = (1, true);
    each_record(text, delimiter, |line, record| {
        last = line;
        let check = |header: &Header, positions: &[usize]| {
            check(record, delimiter, header.names.len(), positions)
        };
        is_open = !record.iter().eq([&END[1..]]) && grid.take(line, record, check, reader);
        is_open
    });
    if is_open {
        reader.report(open_quote().at(&grid.table.place(last)));
    }
    Some(grid.finish(reader))
}

/// The delimiter, and the first row with every column; failing that, the one that comes closest.
pub fn find_header(text: &str, columns: &[String]) -> Option<(u8, Header)> {
    let best = |delimiters: &[u8]| {
        let headers = delimiters.iter().filter_map(|&delimiter| {
            let header = Header::find(columns, |visit| each_record(text, delimiter, visit))?;
            Some((delimiter, header))
        });
        headers.min_by_key(|(_, header)| Reverse(header.rank()))
    };
    // A CSV reader is slow to build. A delimiter that the text lacks finds one column at most, so
    // it is tried only where the others do no better.
    let mut present = DELIMITERS.to_vec();
    present.retain(|delimiter| text.contains(char::from(*delimiter)));
    let several = best(&present).filter(|(_, header)| header.found > 1);
    several.or_else(|| best(&DELIMITERS))
}

/// Whether a record has the header's `width`, and has swallowed no other row.
fn check(
    record: &StringRecord,
    delimiter: u8,
    width: usize,
    positions: &[usize],
) -> Result<(), Box<Diagnostic>> {
    if record.as_slice().contains('\n') {
        let like_a_row = |line: &str| line.matches(char::from(delimiter)).count() + 1 >= width;
        let swallows = |(index, cell): (usize, &str)| {
            let mut lines = clean(cell).lines().skip(1);
            let used = positions.contains(&index);
            cell.ends_with(END) || lines.any(|line| used || like_a_row(line))
        };
        if record.iter().enumerate().any(swallows) {
            return Err(open_quote().into());
        }
    }
    let mut extra = record.iter().skip(width);
    if record.len() < width || extra.any(|cell| !clean(cell).is_empty()) {
        let message = format!("the header has {width} cells, and the row {}", record.len());
        let hint = "give every column a cell, and quote a cell that holds the separator";
        return Err(Diagnostic::new("csv-syntax", message).hint(hint).into());
    }
    Ok(())
}

fn excess(text: &str) -> Option<String> {
    let count = |wanted: &[u8]| text.bytes().filter(|byte| wanted.contains(byte)).count();
    if text.lines().count() > FILE_ROWS {
        Some(format!("more than {FILE_ROWS} lines"))
    } else if text.lines().any(|line| line.len() > CSV_LINE_BYTES) {
        Some(format!("a line of more than {CSV_LINE_BYTES} bytes"))
    } else {
        let is_over = text.len() > FILE_CELLS && count(b";,\t") > FILE_CELLS;
        is_over.then(|| format!("more than {FILE_CELLS} cells"))
    }
}
