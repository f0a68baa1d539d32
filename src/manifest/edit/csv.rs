//! Adds, changes and removes rows of a CSV file. Cells that are not named stay as they are typed.

use std::ops::Range;

use itertools::Itertools;

use super::Uneditable;
use super::text::{EditableText, Splice};
use crate::manifest::damage::unguarded;
use crate::manifest::expand::csv::{each_record, find_header};
use crate::manifest::files::Encoding;

/// Cells by folded heading.
pub type Cells = Vec<(String, String)>;

/// A row is known by its first line.
pub enum RowEdit {
    /// The new row goes under this one, and is written like it.
    Add {
        under: u32,
        cells: Cells,
    },
    Change {
        line: u32,
        cells: Cells,
    },
    Remove {
        line: u32,
    },
}

/// `headings` are those that the manifests use, by which the header is found.
pub fn edit_rows(
    bytes: &[u8],
    encoding: Option<Encoding>,
    headings: &[String],
    edits: &[RowEdit],
) -> Result<Vec<u8>, Uneditable> {
    let file = EditableText::new(bytes, encoding, |_| false)?;
    let table = Table::new(&file.text, headings).ok_or(Uneditable::Syntax)?;
    let splices = edits.iter().map(|edit| table.splices(edit));
    let splices: Option<Vec<_>> = splices.collect();
    file.spliced(
        splices
            .ok_or(Uneditable::Syntax)?
            .into_iter()
            .flatten()
            .collect(),
    )
}

struct Table<'t> {
    text: &'t str,
    separator: char,
    line_starts: Vec<usize>,
    /// Each header's line and folded names. A later one gives the order of the rows under it.
    headers: Vec<(u32, Vec<String>)>,
}

impl<'t> Table<'t> {
    fn new(text: &'t str, headings: &[String]) -> Option<Self> {
        let (separator, header) = find_header(text, headings)?;
        let mut headers = vec![(header.line, header.names.clone())];
        each_record(text, separator, |line, record| {
            let names = header.repeated_in(record, headings);
            headers.extend(
                names
                    .filter(|_| line > header.line)
                    .map(|names| (line, names)),
            );
            true
        });
        let ends = text.match_indices('\n').map(|(at, _)| at + 1);
        Some(Self {
            text,
            separator: separator.into(),
            line_starts: [0].into_iter().chain(ends).collect(),
            headers,
        })
    }

    fn splices(&self, edit: &RowEdit) -> Option<Vec<Splice>> {
        let (RowEdit::Add { under: line, .. }
        | RowEdit::Change { line, .. }
        | RowEdit::Remove { line }) = edit;
        let old = self.cells(*line)?;
        let row = old.first()?.start..old.last()?.end + 1;
        let above = self.headers.partition_point(|(at, _)| at < line);
        let (_, names) = self.headers[..above].last()?;
        let placed = |(heading, value): &(String, String)| {
            let position = names.iter().position(|name| name == heading)?;
            let cell = old.get(position)?;
            Some((position, self.written(value, &self.text[cell.clone()])))
        };
        match edit {
            RowEdit::Remove { .. } => Some(vec![Splice::delete(row)]),
            RowEdit::Change { cells, .. } => {
                let splice = |(at, text): (usize, _)| Splice::replace(old[at].clone(), text);
                cells.iter().map(|cell| placed(cell).map(splice)).collect()
            }
            RowEdit::Add { cells, .. } => {
                let is_all_quoted = old
                    .iter()
                    .all(|cell| self.text[cell.clone()].ends_with('"'));
                let mut new =
                    vec![String::from(if is_all_quoted { "\"\"" } else { "" }); old.len()];
                for cell in cells.iter().filter(|(_, value)| !value.is_empty()) {
                    let (position, text) = placed(cell)?;
                    new[position] = text;
                }
                let new = new.iter().join(&self.separator.to_string()) + "\n";
                Some(vec![Splice::insert(row.end, new)])
            }
        }
    }

    /// Where each cell of a row stands, with its quotes and spaces.
    fn cells(&self, line: u32) -> Option<Vec<Range<usize>>> {
        let mut start = *self
            .line_starts
            .get(usize::try_from(line).ok()?.checked_sub(1)?)?;
        let mut cells = Vec::new();
        loop {
            let mut rest = self.text.get(start..)?.trim_start_matches(' ');
            // A doubled quote reads as the end of one quoted part and the start of the next.
            while let Some(quoted) = rest.strip_prefix('"') {
                rest = quoted.split_once('"')?.1;
            }
            let end = self.text.len() - rest.len() + rest.find([self.separator, '\n'])?;
            cells.push(start..end);
            if self.text[end..].starts_with('\n') {
                return Some(cells);
            }
            start = end + 1;
        }
    }

    /// `value` as a cell, with the quotes, the leading spaces and the guard for zeros of `model`.
    fn written(&self, value: &str, model: &str) -> String {
        let bare = model.trim_start_matches(' ');
        let spaces = &model[..model.len() - bare.len()];
        let digits = unguarded(bare);
        let guarded = bare.replace(digits, value);
        if digits != bare && unguarded(&guarded) == value {
            format!("{spaces}{guarded}")
        } else if bare.starts_with('"') || value.contains([self.separator, '"', '\n']) {
            format!("{spaces}\"{}\"", value.replace('"', "\"\""))
        } else {
            format!("{spaces}{value}")
        }
    }
}
