//! Finds the header and the delimiter, and checks each row against the header.

use std::cmp::Reverse;

use csv::StringRecord;
use itertools::Itertools;

use super::records::{END, clean, each_record, open_quote};
use crate::manifest::damage::visible;
use crate::model::{Diagnostic, did_you_mean, fold};

/// In order of preference where a header has one column: a Brazilian cell may hold a comma.
const DELIMITERS: [u8; 3] = *b";,\t";
/// How many rows may stand above the header.
const TITLE_ROWS: usize = 100;
/// As many as a spreadsheet has.
const COLUMNS: usize = 16_384;

pub struct CsvHeader {
    pub delimiter: u8,
    pub line: u32,
    pub names: Vec<String>,
    /// How many of the wanted columns it has.
    pub found: usize,
}

/// The first row with every column; failing that, the one that comes closest.
pub fn find_header(text: &str, columns: &[String]) -> Option<CsvHeader> {
    // A CSV reader is slow to build. A delimiter that the text lacks finds one column at most, so
    // it is tried only where the others do no better.
    let mut present = DELIMITERS.to_vec();
    present.retain(|delimiter| text.contains(char::from(*delimiter)));
    let several = best_header(text, columns, &present).filter(|header| header.found > 1);
    several.or_else(|| best_header(text, columns, &DELIMITERS))
}

fn best_header(text: &str, columns: &[String], delimiters: &[u8]) -> Option<CsvHeader> {
    let mut best: Option<CsvHeader> = None;
    let rank = |header: &CsvHeader| (header.found, Reverse(header.line), header.names.len());
    for &delimiter in delimiters {
        let mut seen = 0;
        each_record(text, delimiter, |line, record| {
            let names = names(record);
            let is_blank = |name: &String| name.trim_matches([';', ',', '\0']).is_empty();
            if names.iter().all(is_blank) {
                return true;
            }
            let found = columns.iter().filter(|name| names.contains(name)).count();
            let header = CsvHeader {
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

/// The cells as folded names, up to the last that is not empty.
fn names(record: &StringRecord) -> Vec<String> {
    let names = record.iter().take(COLUMNS);
    let mut names = names.map(|name| fold(&visible(clean(name)))).collect_vec();
    while names.pop_if(|name| name.is_empty()).is_some() {}
    names
}

impl CsvHeader {
    pub fn positions(&self, columns: &[String]) -> Result<Vec<usize>, Box<Diagnostic>> {
        let missing = columns.iter().filter(|name| !self.names.contains(name));
        let missing = missing.collect_vec();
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

    /// Whether a row above the header is data, as after sorting a sheet together with its header.
    pub fn is_data(&self, record: &StringRecord, positions: &[usize]) -> bool {
        let mut cells = positions
            .iter()
            .map(|at| clean(record.get(*at).unwrap_or_default()));
        let is_login = |cell: &str| cell.contains('@') && !cell.contains([' ', ':']);
        record.len() >= self.names.len()
            && (cells.clone().any(is_login)
                || (positions.len() > 2 && cells.all(|cell| !cell.is_empty())))
    }

    /// The names in a row that is another header, as where two exports were joined: it has the
    /// same names in any order, or most of the `columns`.
    pub fn repeated_in(&self, record: &StringRecord, columns: &[String]) -> Option<Vec<String>> {
        // Folding every cell of every row would be slow, and few cells start like a column's name.
        let may_be_a_column = |cell: &&str| {
            let start = clean(cell).as_bytes().iter().take(3);
            columns.iter().any(|column| {
                let ascii = column.bytes().take_while(u8::is_ascii);
                let mut pairs = start.clone().zip(ascii);
                start.len() > 0 && pairs.all(|(a, b)| a.to_ascii_lowercase() == b)
            })
        };
        if record.iter().filter(may_be_a_column).count() * 2 <= columns.len() {
            return None;
        }
        let names = names(record);
        let found = columns.iter().filter(|name| names.contains(name)).count();
        (self.has_same(&names) || (found > 1 && found * 2 > columns.len())).then_some(names)
    }

    pub fn has_same(&self, names: &[String]) -> bool {
        names.iter().sorted().eq(self.names.iter().sorted())
    }

    pub fn check(&self, record: &StringRecord, positions: &[usize]) -> Result<(), Box<Diagnostic>> {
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
        let mut extra = record.iter().skip(width);
        if record.len() < width || extra.any(|cell| !clean(cell).is_empty()) {
            let message = format!("the header has {width} cells, and the row {}", record.len());
            let hint = "give every column a cell, and quote a cell that holds the separator";
            return Err(Diagnostic::new("csv-syntax", message).hint(hint).into());
        }
        Ok(())
    }
}
