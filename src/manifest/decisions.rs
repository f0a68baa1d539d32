//! The CSV file that a review's page saves, and the folder that keeps such files as evidence.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use csv::StringRecord;
use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;
use rayon::prelude::*;

use super::damage::{has_zero_decimals, is_mangled, plain_login, unguarded, visible};
use super::expand::csv::{END, clean, each_record, find_header, open_quote};
use super::files::{Folder, is_csv, read_bytes, text_of};
use super::read::TreeReader;
use crate::model::{
    Choice, Decision, Decisions, Desired, Diagnostic, Layout, Login, Place, Source, TenantKey,
    dates, fold,
};

const FOLDER: &str = "reviews";
const COLUMNS: [&str; 6] = ["tenant", "login", "decision", "note", "reviewer", "date"];
/// A file may lack the columns after these.
const REQUIRED: usize = 3;

/// Every row of a decisions file, or all that is wrong with it.
pub fn read_decisions(
    file: &Path,
    desired: &Desired,
    today: Date,
) -> Result<Vec<Decision>, Vec<Diagnostic>> {
    let label = file.display().to_string();
    if !is_csv(file) && file.extension().is_some() {
        let problem = Diagnostic::new("unreadable-file", format!("{label} is not a CSV file"));
        return Err(vec![problem.hint("save it as CSV")]);
    }
    let text = read_bytes(file, &label).and_then(|bytes| text_of(&bytes, &label, None));
    let text = text.map_err(|problem| vec![*problem])?;
    match parse(&text.text, label, &Keys::of(desired), today) {
        (rows, problems) if problems.is_empty() => Ok(rows),
        (_, problems) => Err(problems),
    }
}

/// Copies the file into `reviews/`, unless the same bytes are there, and returns its path there.
/// Its name starts with the day and a number, so that the files sort in the order of their arrival.
pub fn keep_decisions(file: &Path, manifests: &Path, today: Date) -> io::Result<PathBuf> {
    let top = manifests.parent().filter(|_| manifests.is_file());
    let folder = top.unwrap_or(manifests).join(FOLDER);
    let (bytes, kept) = (fs::read(file)?, kept_files(&folder)?);
    let is_same = |name: &&String| fs::read(folder.join(name)).is_ok_and(|old| old == bytes);
    if let Some(same) = kept.iter().find(is_same) {
        return Ok(folder.join(same));
    }
    let day = format!("{today}-");
    let number = |name: &String| name.strip_prefix(&day)?.split_once('-')?.0.parse().ok();
    let next = kept.iter().filter_map(number).max().unwrap_or(0_u64) + 1;
    let stem = file.file_stem().unwrap_or_default().display();
    let path = folder.join(format!("{day}{next:03}-{stem}.csv"));
    fs::create_dir_all(&folder)?;
    fs::write(&path, bytes)?;
    Ok(path)
}

/// Fills `desired.decisions`. A mistake in the evidence stops no tenant, so it is a warning.
pub(super) fn load(folder: &Folder, desired: &mut Desired, today: Date) {
    let Ok((real, _)) = folder.locate(Path::new(FOLDER)) else {
        return;
    };
    let names = kept_files(&real).unwrap_or_else(|error| {
        let message = format!("cannot list {}: {error}", folder.label(Path::new(FOLDER)));
        (desired.warnings).push(Diagnostic::new("unreadable-file", message));
        Vec::new()
    });
    let keys = Keys::of(desired);
    let read = |name: &String| {
        let path = Path::new(FOLDER).join(name);
        let (mut rows, problems) = match folder.read(&path) {
            Ok(file) => parse(&file.text, folder.label(&path), &keys, today),
            Err(problem) => (Vec::new(), vec![*problem]),
        };
        let arrived = name.get(..10).and_then(|day| day.parse().ok());
        rows.retain(|row| row.choice.is_some());
        (rows.iter_mut()).for_each(|row| row.date = row.date.or(arrived));
        (rows, problems)
    };
    let files: Vec<_> = names.par_iter().map(read).collect();
    let mut latest = Decisions::new();
    for (rows, problems) in files {
        desired.warnings.extend(problems);
        for row in rows {
            let known = latest.entry(row.tenant.clone()).or_default();
            if known.get(&row.login).is_none_or(|old| old.date <= row.date) {
                known.insert(row.login.clone(), row);
            }
        }
    }
    desired.decisions = latest;
}

/// The names of the CSV files in a folder that may not exist, in order.
fn kept_files(folder: &Path) -> io::Result<Vec<String>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let names: Vec<_> = fs::read_dir(folder)?
        .map_ok(|e| e.file_name())
        .try_collect()?;
    let names = names.into_iter().filter_map(|name| name.into_string().ok());
    let is_csv = |name: &String| !name.starts_with('.') && fold(name).ends_with(".csv");
    Ok(names.filter(is_csv).sorted().collect())
}

/// The manifests' keys, found again after a spreadsheet changed their case or took them for numbers.
struct Keys<'a>(HashMap<String, Vec<&'a TenantKey>>);

impl<'a> Keys<'a> {
    fn of(desired: &'a Desired) -> Self {
        let by_form = (desired.tenants.keys()).into_group_map_by(|key| Self::form(key.as_str()));
        Self(by_form.into_iter().collect())
    }

    fn form(key: &str) -> String {
        fold(key.trim_start_matches('0'))
    }

    fn find(&self, written: &str) -> TenantKey {
        let known = |text: &str| self.0.get(&Self::form(text)).map(Vec::as_slice);
        // `2.001` or `2001,00` for `2001`.
        let whole = written
            .split(['.', ','])
            .next()
            .filter(|_| has_zero_decimals(written));
        let digits = whole.map_or_else(
            || written.replace(['.', ',', ' ', '\u{a0}'], ""),
            String::from,
        );
        let is_number = known(written).is_none() && digits.bytes().all(|b| b.is_ascii_digit());
        let bare = if is_number { &digits } else { written };
        match known(bare) {
            // `0042` may have become `42`, but `42` never becomes `0042`.
            Some([only]) if only.as_str().len() >= bare.len() => (*only).clone(),
            _ => written.into(),
        }
    }
}

fn parse(text: &str, label: String, keys: &Keys, today: Date) -> (Vec<Decision>, Vec<Diagnostic>) {
    let columns = COLUMNS.map(String::from);
    let required = &columns[..REQUIRED];
    let header = find_header(text, required);
    // Another file, given by mistake, could hold passwords.
    let is_known = header
        .as_ref()
        .is_some_and(|(_, header)| header.found == REQUIRED);
    let source = Arc::new(Source {
        path: label,
        shown: if is_known { text.into() } else { String::new() },
        layout: Layout::Csv,
    });
    let place = |line| Place {
        source: source.clone(),
        line,
        column: 1,
        row: None,
    };
    let empty = || {
        Diagnostic::new("empty-csv", format!("{} has no rows", source.path))
            .at(&place(1))
            .hint("save it again from the review's page")
    };
    let Some((delimiter, mut header)) = header else {
        return (Vec::new(), vec![empty()]);
    };
    if let Err(problem) = header.positions(required) {
        return (Vec::new(), vec![problem.at(&place(header.line))]);
    }
    let find = |names: &[String]| COLUMNS.map(|column| names.iter().position(|n| n == column));
    let mut positions = find(&header.names);
    let (mut rows, mut reader) = (Rows::default(), TreeReader::default());
    let mut last = (header.line, false);
    each_record(text, delimiter, |line, record| {
        last = (line, record.iter().eq([&END[1..]]));
        if last.1 || line == header.line || record.iter().all(|cell| clean(cell).is_empty()) {
            return true;
        }
        // Several tenants' files may be joined into one.
        if let Some(names) = header.repeated_in(record, required) {
            (positions, header.names) = (find(&names), names);
            return true;
        }
        let row = check_width(record, header.names.len())
            .and_then(|()| read_row(record, positions, place(line), keys, today));
        // What stands above the header is a title, unless it reads as a row.
        if line > header.line || row.as_ref().is_ok_and(|row| row.choice.is_some()) {
            let problem = row.and_then(|row| rows.add(row)).err();
            reader.report_all(problem.map(|problem| problem.at(&place(line))));
        }
        !reader.is_full()
    });
    if !last.1 && !reader.is_full() {
        reader.report(open_quote().at(&place(last.0)));
    } else if rows.all.is_empty() && reader.problems.is_empty() {
        reader.report(empty());
    }
    (rows.all, reader.problems)
}

fn check_width(record: &StringRecord, width: usize) -> Result<(), Box<Diagnostic>> {
    if record.as_slice().ends_with(END) {
        return Err(open_quote().into());
    } else if record.iter().skip(width).all(|cell| clean(cell).is_empty()) {
        return Ok(());
    }
    let message = format!("the header has {width} cells, and the row {}", record.len());
    let hint = "quote a cell that holds the separator";
    Err(Diagnostic::new("csv-syntax", message).hint(hint).into())
}

fn read_row(
    record: &StringRecord,
    positions: [Option<usize>; 6],
    at: Place,
    keys: &Keys,
    today: Date,
) -> Result<Decision, Box<Diagnostic>> {
    let cell = |position: Option<usize>| as_typed(position.and_then(|p| record.get(p)));
    let [tenant, login, choice, note, reviewer, date] = positions.map(cell);
    let wrong = |message: String, hint: &str| Diagnostic::new("bad-decision", message).hint(hint);
    for (column, value) in [("tenant", &tenant), ("login", &login)] {
        let hint = "copy it from the review's page";
        if value.is_empty() {
            return Err(wrong(format!("the row has no {column}"), hint).into());
        } else if is_mangled(value) {
            let message = format!("a spreadsheet has changed the {column} to {value}");
            return Err(wrong(message, hint).into());
        }
    }
    let choice = match fold(&choice).as_str() {
        "" => None,
        "keep" | "manter" => Some(Choice::Keep),
        "remove" | "remover" => Some(Choice::Remove),
        _ => {
            let hint = "write keep, remove, manter or remover, or leave the cell empty";
            return Err(wrong(format!("{choice} is not a decision"), hint).into());
        }
    };
    let not_a_date = || wrong(format!("{date} is not a date"), "write it as 31/12/2030");
    let day = (!date.is_empty()).then(|| day_of(&date, today).ok_or_else(not_a_date));
    Ok(Decision {
        tenant: keys.find(&tenant),
        login: Login::new(&plain_login(&login)),
        choice,
        note: note.into(),
        reviewer: reviewer.into(),
        date: day.transpose()?,
        at,
    })
}

/// A cell without the apostrophes by which the page keeps a spreadsheet from running or changing it.
fn as_typed(cell: Option<&str>) -> String {
    let is_formula =
        |text: &&str| (text.trim_start_matches(['\'', '"'])).starts_with(['=', '+', '-', '@']);
    let bare = |part| {
        str::strip_prefix(part, '\'')
            .filter(is_formula)
            .unwrap_or(part)
    };
    let parts = unguarded(clean(cell.unwrap_or_default())).split(',');
    visible(&parts.map(bare).join(",")).into_owned()
}

/// The day comes before the month, unless only the other order gives a day that has come.
fn day_of(text: &str, today: Date) -> Option<Date> {
    let day = text.split([' ', 'T']).next()?;
    let meanings = match day.rsplit_once(['/', '.', '-']) {
        Some((start, year)) if year.len() == 2 && start.len() <= 5 => {
            dates(&format!("{start}/20{year}"))
        }
        _ => dates(day),
    };
    // East of Greenwich, the reviewer's today may be tomorrow in UTC.
    let latest = today.tomorrow().unwrap_or(today);
    let past = meanings.iter().find(|day| **day <= latest);
    past.or(meanings.first()).copied()
}

/// A file's rows, one for each person.
#[derive(Default)]
struct Rows {
    all: Vec<Decision>,
    places: BTreeMap<(TenantKey, Login), usize>,
}

impl Rows {
    fn add(&mut self, row: Decision) -> Result<(), Box<Diagnostic>> {
        let first = match self.places.entry((row.tenant.clone(), row.login.clone())) {
            Entry::Occupied(place) => self.all.get_mut(*place.get()),
            Entry::Vacant(place) => {
                place.insert(self.all.len());
                None
            }
        };
        match first {
            None => self.all.push(row),
            Some(first) if first.choice.is_none() => *first = row,
            Some(first) if row.choice.is_none_or(|choice| Some(choice) == first.choice) => {}
            Some(first) => {
                let message = format!("one row keeps {} and another removes them", row.login);
                let problem = Diagnostic::new("bad-decision", message).hint("delete one of them");
                return Err(problem.also("the other row", &first.at).into());
            }
        }
        Ok(())
    }
}
