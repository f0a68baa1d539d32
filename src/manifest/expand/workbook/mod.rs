//! Rows from an Excel workbook: chooses the sheet, and reads it by the rules of a CSV file.

mod sheet;
mod shown;

use itertools::Itertools;

use self::sheet::{NOT_CALCULATED, Workbook};
use super::header::{Header, TITLE_ROWS, heading};
use super::rows::RowSet;
use super::table::{Grid, Request, Table, no_rows};
use crate::manifest::read::TreeReader;
use crate::model::{Diagnostic, Layout, Source};

pub fn parse(
    bytes: &[u8],
    label: String,
    name: Option<&str>,
    wanted: &Request,
    reader: &mut TreeReader,
) -> Result<Option<RowSet>, Box<Diagnostic>> {
    let headings = wanted.headings();
    let mut workbook = Workbook::open(bytes, &label)?;
    let name = choose(&mut workbook, &label, name, &headings)?;
    let sheet = workbook.read(&name, usize::MAX)?;
    let header = Header::find(&headings, |visit| sheet.each_record(None, visit));
    // A cell cannot slip into another column, so notes to the right of the table do no harm.
    let width = header.as_ref().map(|header| header.names.len());
    let secret = wanted.may_hold_secrets(header.as_ref());
    let source = Source {
        path: label,
        shown: String::new(),
        layout: Layout::Sheet(name),
    };
    let table = Table::new(source, wanted, secret, false);
    let Some(mut grid) = Grid::new(table, header, reader) else {
        return Ok(None);
    };
    sheet.each_record(width, &mut |line, record| {
        let row = grid.table.place(line);
        let check = |_: &Header, positions: &[usize]| {
            let lacks_result = |at: &&usize| record.get(**at) == Some(NOT_CALCULATED);
            positions.iter().find(lacks_result).map_or(Ok(()), |at| {
                let message = "the result of this formula is not saved in the file";
                let hint = "open the workbook in a spreadsheet, let it calculate, and save it";
                let problem = Diagnostic::new("mangled-cell", message).hint(hint);
                Err(problem.at(&row.cell(*at)).into())
            })
        };
        grid.take(line, record, check, reader)
    });
    Ok(Some(grid.finish(reader)))
}

/// The sheet that is `named`, or else the only one that has every column. If none has them all,
/// it is the one that comes closest, so that the error can say what that one lacks.
fn choose(
    workbook: &mut Workbook,
    label: &str,
    named: Option<&str>,
    headings: &[String],
) -> Result<String, Box<Diagnostic>> {
    let listed = |(name, is_hidden): &(String, bool)| match is_hidden {
        true => format!("{name} (hidden)"),
        false => name.clone(),
    };
    let sheets = workbook.sheets();
    if let Some(named) = named {
        let found = sheets
            .iter()
            .find(|(name, _)| heading(name) == heading(named));
        return found.map(|(name, _)| name.clone()).ok_or_else(|| {
            let hint = format!("its sheets are {}", sheets.iter().map(listed).join(", "));
            let message = format!("{label} has no sheet {named}");
            Diagnostic::new("unknown-sheet", message).hint(hint).into()
        });
    }
    if let [(only, _)] = &sheets[..] {
        return Ok(only.clone());
    }
    let mut ranked = Vec::new();
    for sheet in &sheets {
        let top = workbook.read(&sheet.0, TITLE_ROWS + 1)?;
        let header = Header::find(headings, |visit| top.each_record(None, visit));
        ranked.extend(header.map(|header| (header.found, sheet)));
    }
    match &ranked.into_iter().max_set_by_key(|(found, _)| *found)[..] {
        [] => Err(no_rows(label).into()),
        best @ [(found, _), _, ..] if *found == headings.len() => {
            let names = best.iter().map(|(_, sheet)| listed(sheet)).join(", ");
            let message = format!("several sheets of {label} have the columns: {names}");
            let hint = format!("say which one to read, as in sheet: {}", best[0].1.0);
            Err(Diagnostic::new("unknown-sheet", message).hint(hint).into())
        }
        [(_, (name, _)), ..] => Ok(name.clone()),
    }
}
