//! The header of a CSV file or of a workbook's sheet: which row it is, and where each column stands.

use std::cmp::Reverse;

use csv::StringRecord;
use foldhash::HashSet;
use itertools::Itertools;

use super::csv::clean;
use crate::manifest::damage::visible;
use crate::model::{Diagnostic, did_you_mean, fold};

/// How many rows may stand above the header.
pub const TITLE_ROWS: usize = 100;
/// As many as a spreadsheet has.
const COLUMNS: usize = 16_384;

/// Takes each record with its line, and says whether to go on.
pub type Visit<'a> = &'a mut dyn FnMut(u32, &StringRecord) -> bool;

pub struct Header {
    pub line: u32,
    pub names: Vec<String>,
    /// How many of the wanted columns it has.
    pub found: usize,
    /// How the wanted columns start.
    starts: HashSet<[u8; 3]>,
}

/// The form in which two spellings of a heading are equal. A long heading is often wrapped.
pub fn heading(text: &str) -> String {
    match fold(&visible(text)) {
        word if !word.contains(char::is_whitespace) => word,
        words => words.split_whitespace().join(" "),
    }
}

/// The cells as headings, up to the last that is not empty.
fn names(record: &StringRecord) -> Vec<String> {
    let mut names = record.iter().take(COLUMNS).map(heading).collect_vec();
    while names.pop_if(|name| name.is_empty()).is_some() {}
    names
}

fn count_among(columns: &[String], names: &[String]) -> usize {
    let names: HashSet<_> = names.iter().collect();
    columns.iter().filter(|name| names.contains(name)).count()
}

/// The first letters of a text in lower case, as far as they are ASCII.
fn start_of(text: &str) -> [u8; 3] {
    let mut letters = text.bytes().take_while(u8::is_ascii_graphic).fuse();
    [(); 3].map(|()| letters.next().unwrap_or(0).to_ascii_lowercase())
}

impl Header {
    /// The first of the `records` that has every column; failing that, the one that comes closest.
    pub fn find(columns: &[String], records: impl FnOnce(Visit)) -> Option<Self> {
        let (mut best, mut seen) = (None::<Self>, 0);
        records(&mut |line, record| {
            let names = names(record);
            let is_blank = |name: &String| name.trim_matches([';', ',', '\0']).is_empty();
            if names.iter().all(is_blank) {
                return true;
            }
            let found = count_among(columns, &names);
            if best.as_ref().is_none_or(|best| found > best.found) {
                let starts = columns.iter().map(|column| start_of(column)).collect();
                best = Some(Self {
                    line,
                    names,
                    found,
                    starts,
                });
            }
            seen += 1;
            found < columns.len() && seen <= TITLE_ROWS
        });
        best
    }

    /// The greater this is, the more it looks like the header.
    pub fn rank(&self) -> (usize, Reverse<u32>, usize) {
        (self.found, Reverse(self.line), self.names.len())
    }

    pub fn positions(&self, columns: &[String]) -> Result<Vec<usize>, Box<Diagnostic>> {
        let known = self.names.iter().zip(0..).into_group_map();
        let missing = columns.iter().filter(|name| !known.contains_key(name));
        let missing = missing.collect_vec();
        if let Some(first) = missing.first() {
            let message = format!("the header has no column {}", missing.iter().join(", no "));
            let close = did_you_mean(first, &self.names).filter(|_| self.found > 0);
            let hint = close.unwrap_or_else(|| format!("it needs {}", columns.join(", ")));
            return Err(Diagnostic::new("missing-column", message).hint(hint).into());
        }
        let position = |column: &String| {
            let found = known.get(column).into_iter().flatten().copied();
            found.exactly_one().map_err(|_| {
                let message = format!("the header has two columns called {column}");
                Box::new(Diagnostic::new("duplicate-key", message).hint("rename one"))
            })
        };
        columns.iter().map(position).collect()
    }

    /// Whether a row above the header is data, as after sorting a sheet together with its header.
    pub fn is_data(&self, record: &StringRecord, positions: &[usize]) -> bool {
        let cell = |at: &usize| clean(record.get(*at).unwrap_or_default());
        let is_login = |cell: &str| cell.contains('@') && !cell.contains([' ', ':']);
        // A header may be two rows high, with some headings merged over both.
        let is_value =
            |at: &usize| !cell(at).is_empty() && self.names.get(*at) != Some(&heading(cell(at)));
        record.len() >= self.names.len()
            && (positions.iter().map(cell).any(is_login)
                || (positions.len() > 2 && positions.iter().all(is_value)))
    }

    /// The names in a row that is another header, as where two exports were joined: it has the
    /// same names in any order, or most of the `columns`.
    pub fn repeated_in(&self, record: &StringRecord, columns: &[String]) -> Option<Vec<String>> {
        // Folding every cell of every row would be slow, and few cells start like a column's name.
        let may_be_a_column =
            |cell: &&str| !cell.is_empty() && self.starts.contains(&start_of(clean(cell)));
        if record.iter().filter(may_be_a_column).count() * 2 <= columns.len() {
            return None;
        }
        let names = names(record);
        let found = count_among(columns, &names);
        (self.has_same(&names) || (found > 1 && found * 2 > columns.len())).then_some(names)
    }

    pub fn has_same(&self, names: &[String]) -> bool {
        names.iter().sorted().eq(self.names.iter().sorted())
    }
}
