//! Opens a workbook, and reads the cells of one sheet as text.

use std::io::{self, Cursor, Read};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use csv::StringRecord;
use itertools::Itertools;
use zip::ZipArchive;

use super::shown::CellFormat;
use crate::manifest::expand::header::Visit;
use crate::manifest::limits::{self, FILE_BYTES, FILE_CELLS, FILE_ROWS, MIB, UNPACKED_BYTES};
use crate::model::Diagnostic;

/// Stands for a formula whose result is not in the file. No cell of a workbook can hold a NUL.
pub const NOT_CALCULATED: &str = "\0";

pub struct Workbook<'a> {
    file: Xlsx<Cursor<&'a [u8]>>,
    label: &'a str,
    /// A program wrote it and left its formulas to the spreadsheet, with 0 as their results.
    is_uncalculated: bool,
}

/// A row and a column, counted from 0.
type Position = (u32, u32);

/// The cells that are not empty, in reading order.
pub struct Sheet(Vec<(Position, Box<str>)>);

impl<'a> Workbook<'a> {
    pub fn open(bytes: &'a [u8], label: &'a str) -> Result<Self, Box<Diagnostic>> {
        let mut is_uncalculated = false;
        if let Ok(mut archive) = ZipArchive::new(Cursor::new(bytes)) {
            if unpacks_past(&mut archive, UNPACKED_BYTES) {
                let most = UNPACKED_BYTES / MIB;
                let message = format!("{label} unpacks to more than {most} MiB");
                return Err(limits::exceeded(message).into());
            }
            let settings = archive.by_name("xl/workbook.xml").map(io::read_to_string);
            is_uncalculated =
                matches!(settings, Ok(Ok(xml)) if xml.contains("fullCalcOnLoad=\"1\""));
        }
        let file = Xlsx::new(Cursor::new(bytes)).map_err(|error| unreadable(label, &error))?;
        Ok(Self {
            file,
            label,
            is_uncalculated,
        })
    }

    /// The name of each sheet of cells, and whether it is hidden.
    pub fn sheets(&self) -> Vec<(String, bool)> {
        let all = self.file.sheets_metadata().iter();
        all.filter(|sheet| sheet.typ == SheetType::WorkSheet)
            .map(|sheet| (sheet.name.clone(), sheet.visible != SheetVisible::Visible))
            .collect()
    }

    /// The first `rows` rows that have a cell. Hidden rows count: a filter that was left on must
    /// not remove anyone.
    pub fn read(&mut self, name: &str, rows: usize) -> Result<Sheet, Box<Diagnostic>> {
        let label = self.label;
        let failed = |error: XlsxError| unreadable(label, &error);
        let mut size = Size::default();
        let mut check = |position: Position, text: &str| match size.add(position, text) {
            Some(excess) => Err(Box::new(limits::exceeded(format!(
                "sheet {name} of {label} has more than {excess}"
            )))),
            None => Ok(()),
        };
        let merged = self.file.merge_cells_by_sheet_name(name).map_err(failed)?;
        let mut reader = self.file.worksheet_cells_reader(name).map_err(failed)?;
        let formats = reader.styles().iter().map(CellFormat::of).collect_vec();
        let (mut cells, mut seen) = (Vec::<(Position, Box<str>)>::new(), 0);
        let (mut last_row, mut may_lack_results) = (0, false);
        let lacks_result = |value: &DataRef| match value {
            DataRef::Empty => true,
            DataRef::Float(number) => self.is_uncalculated && *number == 0.0,
            DataRef::DateTime(moment) => self.is_uncalculated && moment.as_f64() == 0.0,
            _ => false,
        };
        while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(failed)? {
            let (position, value) = (cell.get_position(), cell.get_value());
            may_lack_results |= lacks_result(value);
            let text = formats
                .get(style)
                .unwrap_or(&CellFormat::GENERAL)
                .show(value);
            if text.is_empty() {
                continue;
            }
            seen += usize::from(cells.is_empty() || position.0 != last_row);
            if seen > rows {
                break;
            }
            last_row = position.0;
            check(position, &text)?;
            cells.push((position, text.into()));
        }
        drop(reader);
        let end = if seen > rows { last_row } else { u32::MAX };
        // One pass gives either a cell's format or its formula.
        if may_lack_results && seen <= rows {
            let mut reader = self.file.worksheet_cells_reader(name).map_err(failed)?;
            while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(failed)? {
                if cell.formula.is_some() && lacks_result(&cell.value) {
                    check(cell.pos, NOT_CALCULATED)?;
                    cells.push((cell.pos, NOT_CALCULATED.into()));
                }
            }
        }
        let mut sheet = Sheet::new(cells);
        // A merged cell is shown beside each of its rows, so it counts in each.
        let mut copies = Vec::new();
        for range in merged {
            let Some(text) = sheet.get(range.start) else {
                continue;
            };
            for row in range.start.0.saturating_add(1)..=range.end.0.min(end) {
                check((row, range.start.1), text)?;
                copies.push(((row, range.start.1), text.into()));
            }
        }
        sheet.0.extend(copies);
        Ok(Sheet::new(sheet.0))
    }
}

/// A damaged archive can understate its sizes, so the parts are unpacked and counted too.
fn unpacks_past(archive: &mut ZipArchive<Cursor<&[u8]>>, most: u64) -> bool {
    let mut total = 0;
    (0..archive.len()).any(|index| {
        let Ok(part) = archive.by_index(index) else {
            return false;
        };
        let (stated, room) = (part.size(), most - total + 1);
        let mut part = part.take(room);
        if stated < room {
            drop(io::copy(&mut part, &mut io::sink()));
        }
        total += stated.min(room).max(room - part.limit());
        total > most
    })
}

fn unreadable(label: &str, error: &XlsxError) -> Box<Diagnostic> {
    let (why, hint) = match error {
        XlsxError::Password => (
            "it is protected by a password",
            "save a copy without the password",
        ),
        _ => (
            "it is damaged, or it is not an .xlsx workbook",
            "open it in a spreadsheet and save it as an Excel workbook (.xlsx); for a CSV file, write csv in place of xlsx",
        ),
    };
    let message = format!("cannot read {label}: {why}");
    Diagnostic::new("unreadable-file", message)
        .hint(hint)
        .into()
}

/// How large a sheet would be as a CSV file. Cells share texts, so a small file can stand for much.
#[derive(Default)]
struct Size {
    last: Position,
    cells: usize,
    bytes: u64,
}

impl Size {
    /// Counts a cell and the empty ones before it, and names the limit that this passes.
    fn add(&mut self, (row, column): Position, text: &str) -> Option<String> {
        let before = if row == self.last.0 { self.last.1 } else { 0 };
        self.cells += column.saturating_sub(before).max(1) as usize;
        self.bytes += text.len() as u64;
        self.last = (row, column);
        if row as usize >= FILE_ROWS {
            Some(format!("{FILE_ROWS} rows"))
        } else if self.cells > FILE_CELLS {
            Some(format!("{FILE_CELLS} cells"))
        } else {
            (self.bytes > FILE_BYTES).then(|| format!("{} MiB of text", FILE_BYTES / MIB))
        }
    }
}

impl Sheet {
    /// Of two texts for one position, the later one stands.
    fn new(mut cells: Vec<(Position, Box<str>)>) -> Self {
        cells.reverse();
        cells.sort_by_key(|(position, _)| *position);
        cells.dedup_by_key(|(position, _)| *position);
        Self(cells)
    }

    fn get(&self, position: Position) -> Option<&str> {
        let found = self.0.binary_search_by_key(&position, |(at, _)| *at);
        Some(&self.0[found.ok()?].1)
    }

    /// Visits each row that has a cell, with its number. `width` gives every record that many cells.
    pub fn each_record(&self, width: Option<usize>, visit: Visit) {
        let mut record = StringRecord::new();
        for cells in self.0.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            record.clear();
            for ((_, column), text) in cells {
                (record.len()..*column as usize).for_each(|_| record.push_field(""));
                record.push_field(text);
            }
            if let Some(width) = width {
                (record.len()..width).for_each(|_| record.push_field(""));
                record.truncate(width);
            }
            if !visit(cells[0].0.0 + 1, &record) {
                break;
            }
        }
    }
}
