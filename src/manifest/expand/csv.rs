//! CSV as spreadsheets save it. A file that is in any doubt is an error: a row that went missing
//! would offboard someone, and a cell that slipped would be the wrong filter.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use csv::{ReaderBuilder, StringRecord};
use itertools::Itertools;

use super::fill::is_mangled;
use super::rows::{Row, Rows};
use crate::manifest::files::redact;
use crate::manifest::limits::{self, CSV_LINES};
use crate::manifest::node::{Node, Value};
use crate::manifest::read::Reader;
use crate::model::{Diagnostic, Place, Source, Text, did_you_mean, fold, tidy};

/// In order of preference where a header has one column: a Brazilian cell may hold a comma.
const DELIMITERS: [u8; 3] = [b';', b',', b'\t'];
/// How many rows may stand above the header.
const TITLE_ROWS: usize = 100;
/// A last row of its own, unless an open quote swallows it. No file holds a NUL.
const END: &str = "\n\0";

/// What the generators want of a file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Wanted {
    /// Folded, each with its separator if it is split.
    pub columns: BTreeMap<String, Option<Text>>,
    pub secret: bool,
}

struct Header {
    delimiter: u8,
    line: u32,
    names: Vec<String>,
    /// How many of the wanted columns it has.
    found: usize,
}

pub fn parse(text: &str, label: String, wanted: &Wanted, reader: &mut Reader) -> Rows {
    let mut rows = Rows {
        columns: wanted.columns.keys().cloned().collect(),
        from_csv: true,
        ..Rows::default()
    };
    if text.bytes().filter(|byte| *byte == b'\n').count() > CSV_LINES {
        reader.report(limits::exceeded(format!(
            "{label} has more than {CSV_LINES} lines"
        )));
        return rows;
    }
    let header = find_header(text, &rows.columns);
    // With no header there is no telling which column holds passwords.
    rows.secret = wanted.secret
        || (header.as_ref()).is_none_or(|h| {
            h.found == 0 || h.names.iter().any(|name| redact::is_secret_name(name))
        });
    let shown = match rows.secret {
        true => String::new(),
        false => text
            .lines()
            .map(|line| {
                if redact::embeds_secret(line) {
                    ""
                } else {
                    line
                }
            })
            .join("\n"),
    };
    let source = Arc::new(Source { path: label, shown });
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
    let Some(header) = header else {
        reader.report(empty(1));
        return rows;
    };
    let positions = match header.positions(&rows.columns) {
        Ok(positions) => positions,
        Err(problem) => {
            reader.report(problem.at(&place(header.line)));
            return rows;
        }
    };
    let mut last = (header.line, false);
    each_record(text, header.delimiter, |line, record| {
        last = (line, record.iter().eq([&END[1..]]));
        if line <= header.line || last.1 || header.is_filler(record) {
            return true;
        }
        let at = Arc::new(place(line));
        match header.check(record, &positions) {
            Err(problem) => reader.report(problem.at(&*at)),
            Ok(()) => {
                let cells = positions.iter().zip(wanted.columns.values());
                let cells = cells.map(|(position, split)| {
                    cell(
                        record.get(*position).unwrap_or_default(),
                        split.as_deref(),
                        &at,
                    )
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

/// Visits each record with its first line, for as long as `visit` says to go on.
fn each_record(text: &str, delimiter: u8, mut visit: impl FnMut(u32, &StringRecord) -> bool) {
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

/// The first row with every column; failing that, the one that comes closest.
fn find_header(text: &str, columns: &[String]) -> Option<Header> {
    let mut best: Option<Header> = None;
    let rank = |header: &Header| {
        (
            header.found,
            std::cmp::Reverse(header.line),
            header.names.len(),
        )
    };
    for delimiter in DELIMITERS {
        let mut seen = 0;
        each_record(text, delimiter, |line, record| {
            let mut names = record.iter().map(|name| fold(clean(name))).collect_vec();
            names.truncate(
                names
                    .iter()
                    .rposition(|name| !name.is_empty())
                    .map_or(0, |last| last + 1),
            );
            if names.is_empty() || names == [&END[1..]] {
                return true;
            }
            let found = columns
                .iter()
                .filter(|column| names.contains(column))
                .count();
            let header = Header {
                delimiter,
                line,
                names,
                found,
            };
            if best.as_ref().is_none_or(|best| rank(&header) > rank(best)) {
                best = Some(header);
            }
            seen += 1;
            found < columns.len() && seen <= TITLE_ROWS
        });
    }
    best
}

impl Header {
    fn positions(&self, columns: &[String]) -> Result<Vec<usize>, Box<Diagnostic>> {
        let missing = columns
            .iter()
            .filter(|column| !self.names.contains(column))
            .collect_vec();
        if let Some(first) = missing.first() {
            let message = format!("the header has no column {}", missing.iter().join(", no "));
            let close = did_you_mean(first, &self.names).filter(|_| self.found > 0);
            let hint = close.unwrap_or_else(|| format!("it needs {}", columns.join(", ")));
            return Err(Diagnostic::new("missing-column", message).hint(hint).into());
        }
        let position = |column: &String| {
            let found = self.names.iter().positions(|name| name == column);
            found.exactly_one().map_err(|_| {
                let message = format!("the header has two columns called {column}");
                Box::new(Diagnostic::new("duplicate-key", message).hint("rename one"))
            })
        };
        columns.iter().map(position).collect()
    }

    /// A blank row, or the header again, as where two exports were joined.
    fn is_filler(&self, record: &StringRecord) -> bool {
        let repeats =
            |(cell, name): (&str, &String)| cell.len() >= name.len() && fold(clean(cell)) == *name;
        record.iter().all(|cell| clean(cell).is_empty())
            || (record.len() >= self.names.len() && record.iter().zip(&self.names).all(repeats))
    }

    fn check(&self, record: &StringRecord, positions: &[usize]) -> Result<(), Box<Diagnostic>> {
        let width = self.names.len();
        if record.as_slice().contains('\n') {
            let like_a_row =
                |line: &str| line.matches(char::from(self.delimiter)).count() + 1 >= width;
            let swallows = |(index, cell): (usize, &str)| {
                let mut lines = clean(cell).lines().skip(1);
                let used = positions.contains(&index);
                cell.ends_with(END) || lines.any(|line| used || like_a_row(line))
            };
            if record.iter().enumerate().any(swallows) {
                return Err(open_quote().into());
            }
        }
        if record.len() < width
            || record
                .iter()
                .skip(width)
                .any(|cell| !clean(cell).is_empty())
        {
            let message = format!("the row has {} cells, and the header {width}", record.len());
            let hint = "give every column a cell, and quote a cell that holds the separator";
            return Err(Diagnostic::new("csv-syntax", message).hint(hint).into());
        }
        Ok(())
    }
}

fn open_quote() -> Diagnostic {
    Diagnostic::new("csv-syntax", "a quoted cell runs on into the next line")
        .hint("close the quote, or take the line break out of the cell")
}

fn clean(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{200b}' || c == '\u{feff}')
}

fn cell(text: &str, split: Option<&str>, at: &Arc<Place>) -> Value {
    let value = |text| Value::Text(tidy(clean(text)).into());
    match split {
        // Split at its comma, a mangled number would pass for two values.
        Some(separator) if !is_mangled(clean(text)) => {
            let parts = text.split(separator).filter(|part| !clean(part).is_empty());
            Value::List(
                parts
                    .map(|part| Node::new(value(part), Place::clone(at)))
                    .collect(),
            )
        }
        _ => value(text),
    }
}
