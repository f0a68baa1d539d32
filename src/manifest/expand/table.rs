//! Turns the text of cells into rows. CSV files, workbooks and JSON files all go through here, so
//! a cell means the same in each.

use std::collections::BTreeMap;
use std::sync::Arc;

use csv::StringRecord;

use super::csv::clean;
use super::header::Header;
use super::rows::{Row, RowSet};
use crate::manifest::damage::{
    has_zero_decimals, is_digits, is_mangled, unguarded, visible, without_zero_decimals,
};
use crate::manifest::files::{SAY_THE_ENCODING, redact};
use crate::manifest::node::{Content, Node};
use crate::manifest::read::TreeReader;
use crate::model::{Diagnostic, Place, Source, Text, tidy};

/// What a tenant wants of a file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    /// By the folded name that the manifests use.
    pub columns: BTreeMap<String, Column>,
    /// Some cell is used as a password.
    pub secret: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Column {
    pub heading: String,
    /// What separates the values in a cell.
    pub split: Option<Text>,
    /// A whole number with fewer digits than this gets leading zeros.
    pub pad: usize,
}

impl Request {
    pub fn headings(&self) -> Vec<String> {
        let columns = self.columns.values();
        columns.map(|column| column.heading.clone()).collect()
    }

    /// Without a header, any column could hold passwords.
    pub fn may_hold_secrets(&self, header: Option<&Header>) -> bool {
        let is_secret = |name: &String| redact::is_secret_name(name);
        self.secret
            || header.is_none_or(|header| header.found == 0 || header.names.iter().any(is_secret))
    }
}

impl Column {
    pub fn cell(&self, text: &str, at: &Place) -> Content {
        // Split at its comma, `12,0` or a mangled number would pass for two values.
        let is_whole = || is_mangled(clean(text)) || has_zero_decimals(clean(text));
        match self.split.as_deref() {
            Some(separator) if !is_whole() => self.list(text.split(separator), at),
            _ => self.value(text),
        }
    }

    pub fn list<'a>(&self, parts: impl Iterator<Item = &'a str>, at: &Place) -> Content {
        let parts = parts.filter(|part| !clean(part).is_empty());
        let items = parts.map(|part| Node::new(self.value(part), at.clone()));
        Content::List(items.collect())
    }

    fn value(&self, text: &str) -> Content {
        const SPACES: [char; 3] = ['\u{a0}', '\u{202f}', '\t'];
        let text = visible(unguarded(clean(text)));
        Content::Text(match tidy(&text) {
            // Pasted from a web page, and not to be told from a space in the spreadsheet.
            text if text.contains(SPACES) => text.replace(SPACES, " ").into(),
            // `pad` says that the column holds whole numbers, so `7.0` is 7.
            text if self.pad > 0 && is_digits(without_zero_decimals(&text)) => format!(
                "{:0>width$}",
                without_zero_decimals(&text),
                width = self.pad
            )
            .into(),
            text => text.into(),
        })
    }
}

/// The rows of one file, as they are being read.
pub struct Table<'a> {
    wanted: &'a Request,
    source: Arc<Source>,
    set: RowSet,
}

impl<'a> Table<'a> {
    pub fn new(source: Source, wanted: &'a Request, secret: bool, guessed: bool) -> Self {
        let set = RowSet::new(wanted.columns.keys().cloned().collect(), secret, guessed);
        Self {
            wanted,
            source: source.into(),
            set,
        }
    }

    pub fn place(&self, line: u32) -> Place {
        Place {
            source: self.source.clone(),
            line,
            column: u32::from(!self.source.layout.names_cells()),
            row: None,
        }
    }

    /// Adds a row. `cell` is given each wanted column with its position, and makes the cell.
    pub fn push(
        &mut self,
        line: u32,
        positions: &Arc<[usize]>,
        mut cell: impl FnMut(&Column, usize, &Place) -> Content,
    ) {
        let at = Arc::new(self.place(line));
        let columns = self.wanted.columns.values().zip(positions.iter());
        let cells = columns.map(|(column, position)| cell(column, *position, &at));
        self.set.rows.push(Row {
            cells: cells.collect(),
            positions: positions.clone(),
            at,
        });
    }

    /// A file with no rows never means nobody. `line` is where that is reported.
    pub fn finish(self, line: u32, reader: &mut TreeReader) -> RowSet {
        if self.set.rows.is_empty() && reader.problems.is_empty() {
            reader.report(no_rows(&self.source.path).at(&self.place(line)));
        }
        self.set
    }
}

pub fn no_rows(label: &str) -> Diagnostic {
    Diagnostic::new("empty-csv", format!("{label} has no rows"))
        .hint("export it again; to mean nobody, set the param to []")
}

/// A table whose rows stand under a header, as in a CSV file or a workbook's sheet.
pub struct Grid<'a> {
    pub table: Table<'a>,
    header: Header,
    headings: Vec<String>,
    positions: Arc<[usize]>,
}

impl<'a> Grid<'a> {
    pub fn new(table: Table<'a>, header: Option<Header>, reader: &mut TreeReader) -> Option<Self> {
        let Some(header) = header else {
            table.finish(1, reader);
            return None;
        };
        let headings = table.wanted.headings();
        let mut problem = match header.positions(&headings) {
            Ok(positions) => {
                return Some(Self {
                    table,
                    header,
                    headings,
                    positions: positions.into(),
                });
            }
            Err(problem) => problem,
        };
        let is_unreadable =
            table.set.guessed && !header.names.concat().is_ascii() && !headings.concat().is_ascii();
        if let Some(hint) = problem.hint.as_mut().filter(|_| is_unreadable) {
            *hint += &format!(" (if its accents are wrong, {SAY_THE_ENCODING})");
        }
        reader.report(problem.at(&table.place(header.line)));
        None
    }

    /// Takes the next record, and says whether to go on. `check` is given the header and the
    /// positions of the wanted columns, and refuses a row that its kind of file cannot trust.
    pub fn take(
        &mut self,
        line: u32,
        record: &StringRecord,
        check: impl FnOnce(&Header, &[usize]) -> Result<(), Box<Diagnostic>>,
        reader: &mut TreeReader,
    ) -> bool {
        let bad_row = |message: &str, hint: &str| {
            let problem = Diagnostic::new("csv-syntax", message);
            problem.at(&self.table.place(line)).hint(hint)
        };
        if line < self.header.line && self.header.is_data(record, &self.positions) {
            let message = "this row looks like data, and is above the header";
            let hint = "move the header to the top, or delete the row";
            reader.report(bad_row(message, hint));
        }
        if line <= self.header.line || record.iter().all(|cell| clean(cell).is_empty()) {
            return true;
        }
        if let Some(names) = self.header.repeated_in(record, &self.headings) {
            let is_same = self.header.has_same(&names);
            self.header.names = names;
            let positions = self.header.positions(&self.headings).unwrap_or_default();
            let is_lower_half = self.table.set.rows.is_empty() && *positions == *self.positions;
            if !is_same && !is_lower_half {
                let message = "this row is a second header, with other columns";
                let hint = "give all rows the same columns, under one header";
                reader.report(bad_row(message, hint));
                return false;
            }
            self.positions = positions.into();
            return true;
        }
        match check(&self.header, &self.positions) {
            Err(problem) if problem.at.is_some() => reader.report(*problem),
            Err(problem) => reader.report(problem.at(&self.table.place(line))),
            Ok(()) => self
                .table
                .push(line, &self.positions, |column, position, at| {
                    column.cell(record.get(position).unwrap_or_default(), at)
                }),
        }
        !reader.is_full()
    }

    pub fn finish(self, reader: &mut TreeReader) -> RowSet {
        self.table.finish(self.header.line, reader)
    }
}
