//! Rows from JSON: a list of objects, or one object on each line. Values are read from their own
//! text, so that a long number keeps every digit.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::header::heading;
use super::rows::RowSet;
use super::table::{Request, Table, no_rows};
use crate::manifest::files::{FileText, redact};
use crate::manifest::limits::{self, FILE_CELLS, FILE_ROWS, NESTING};
use crate::manifest::read::TreeReader;
use crate::model::{Diagnostic, Layout, Source, did_you_mean};

/// `at` is the path to the list, such as `data.lojas`. It is empty for the top of the file.
pub fn parse(
    file: &FileText,
    label: String,
    at: &str,
    wanted: &Request,
    reader: &mut TreeReader,
) -> Result<RowSet, Box<Diagnostic>> {
    let list = List::find(&file.text, &label, at)?;
    let headings = wanted.headings();
    let layout = Layout::Json {
        list: list.path,
        keys: headings.clone(),
    };
    let source = Source {
        path: label.clone(),
        shown: String::new(),
        layout,
    };
    let mut table = Table::new(source, wanted, false, file.is_guess);
    let positions: Arc<[usize]> = (0..headings.len()).collect();
    let paths = headings.iter().map(|name| dotted(name)).collect_vec();
    let (mut seen, mut is_found) = (BTreeSet::new(), vec![false; headings.len()]);
    for &(line, item) in &list.items {
        if reader.is_full() {
            break;
        }
        let Some(object) = Members::of(item).filter(|_| item.get().starts_with('{')) else {
            let problem = Diagnostic::new("wrong-type", "this row is not an object");
            let hint = "write each row as { \"email\": \"ana@loja.com.br\" }";
            reader.report(problem.at(&table.place(line)).hint(hint));
            continue;
        };
        table.push(line, &positions, |column, index, at| {
            let value = object.find(&paths[index], NESTING);
            is_found[index] |= !matches!(value, Ok(None));
            let cell = value.and_then(|value| match value {
                Some(list) if list.get().starts_with('[') => {
                    let texts: Vec<_> = items(list).into_iter().map(text).try_collect()?;
                    Ok(column.list(texts.iter().map(|text| &**text), at))
                }
                Some(value) => Ok(column.cell(&text(value)?, at)),
                None => Ok(column.cell("", at)),
            });
            cell.unwrap_or_else(|problem| {
                reader.report(problem.at(&at.cell(index)));
                column.cell("", at)
            })
        });
        seen.extend(object.0.into_iter().map(|(key, _)| key));
    }
    // An export may leave out an empty value, but a key that no object has is a mistake.
    let missing = headings.iter().zip(is_found).find(|(_, found)| !found);
    if let Some((name, _)) = missing.filter(|_| !seen.is_empty()) {
        let message = format!("no object in {label} has the key {name}");
        let hint = did_you_mean(name, &seen).unwrap_or_else(|| {
            "write its key under columns; if the list is inside an object, give its path as at"
                .into()
        });
        return Err(Diagnostic::new("missing-column", message).hint(hint).into());
    }
    let mut rows = table.finish(1, reader);
    let mut names = seen.iter().chain(&headings);
    rows.secret = wanted.secret || names.any(|name| redact::is_secret_name(name));
    if !reader.problems.is_empty() {
        rows.rows.clear();
    }
    Ok(rows)
}

/// The rows of a file.
struct List<'a> {
    /// `None` for JSON Lines.
    path: Option<String>,
    /// Each with its number in the list or, for JSON Lines, its line.
    items: Vec<(u32, &'a RawValue)>,
}

impl<'a> List<'a> {
    fn find(text: &'a str, label: &str, at: &str) -> Result<Self, Box<Diagnostic>> {
        let too_many =
            |most, what| limits::exceeded(format!("{label} has more than {most} {what}"));
        if text.len() > FILE_CELLS && text.matches(',').count() > FILE_CELLS {
            return Err(too_many(FILE_CELLS, "values").into());
        }
        let broken = |error: serde_json::Error| {
            Diagnostic::new("syntax", format!("{label} is not valid JSON: {error}"))
                .hint("export it again")
        };
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        let (mut items, mut line, mut counted) = (Vec::new(), 1, 0);
        while let Some(value) = values.next().filter(|_| items.len() <= FILE_ROWS) {
            let value = value.map_err(broken)?;
            let start = values.byte_offset() - value.get().len();
            line += text[counted..start].matches('\n').count() as u32;
            counted = start;
            items.push((line, value));
        }
        let at = at.trim().trim_start_matches('$').trim_start_matches('.');
        let mut path = None;
        match items[..] {
            [] => return Err(no_rows(label).into()),
            [(_, top)] if !at.is_empty() || top.get().starts_with('[') => {
                let list = list_at(top, label, at)?;
                let list: Vec<&RawValue> = serde_json::from_str(list.get()).map_err(broken)?;
                (items, path) = ((1..).zip(list).collect(), Some(at.to_owned()));
            }
            _ if at.is_empty() => {}
            _ => {
                let message = format!("{label} has a value on each line, so at cannot be used");
                let problem = Diagnostic::new("invalid-value", message);
                return Err(problem.hint("remove at: each line is a row").into());
            }
        }
        match items.len() > FILE_ROWS {
            true => Err(too_many(FILE_ROWS, "rows").into()),
            false => Ok(Self { path, items }),
        }
    }
}

fn list_at<'a>(top: &'a RawValue, label: &str, at: &str) -> Result<&'a RawValue, Box<Diagnostic>> {
    let found = match Members::of(top).filter(|_| !at.is_empty()) {
        Some(members) => members.find(&dotted(&heading(at)), NESTING)?,
        None => Some(top),
    };
    found
        .filter(|list| list.get().starts_with('['))
        .ok_or_else(|| {
            let mut lists = Vec::new();
            lists_in(top, "", 4, &mut lists);
            let hint = match lists.is_empty() {
                true => "at is the path to a list of objects, such as data.lojas".to_owned(),
                false => format!(
                    "it has a list at {}",
                    lists.iter().take(5).join(", and at ")
                ),
            };
            let message = format!("{label} has no list at {at}");
            Diagnostic::new("missing-column", message).hint(hint).into()
        })
}

/// Adds the paths of the lists that are at most `depth` objects deep.
fn lists_in(value: &RawValue, path: &str, depth: usize, lists: &mut Vec<String>) {
    if value.get().starts_with('[') {
        return lists.push(path.strip_prefix('.').unwrap_or("the top").to_owned());
    }
    let members = Members::of(value).filter(|_| depth > 0);
    for (key, inner) in members.into_iter().flat_map(|members| members.0) {
        lists_in(inner, &format!("{path}.{key}"), depth - 1, lists);
    }
}

/// `lojas[0].codigo` as `lojas.0.codigo`.
fn dotted(path: &str) -> String {
    let path = path.replace('[', ".").replace(']', "");
    path.trim_start_matches('.').to_owned()
}

fn items(list: &RawValue) -> Vec<&RawValue> {
    serde_json::from_str(list.get()).unwrap_or_default()
}

/// One value as the text of a cell.
fn text(value: &RawValue) -> Result<Cow<'_, str>, Box<Diagnostic>> {
    let unfit = |message: &str, hint: &str| Diagnostic::new("wrong-type", message).hint(hint);
    match value.get() {
        "null" => Ok("".into()),
        raw if raw.starts_with('"') => match serde_json::from_str::<String>(raw) {
            Ok(text) => Ok(text.into()),
            Err(_) => Err(unfit("this text has a broken \\u escape", "export it again").into()),
        },
        raw if raw.starts_with(['{', '[']) => {
            let hint = "name one value inside it, as in ${each.endereco.uf}";
            Err(unfit("expected a value or a list of values", hint).into())
        }
        raw => Ok(raw.into()),
    }
}

/// The values of an object by folded key, or of a list by number, sorted. A repeated key is kept.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    fn of(value: &'a RawValue) -> Option<Self> {
        let mut members = if value.get().starts_with('[') {
            let numbers = (0_usize..).map(|number| number.to_string());
            Self(numbers.zip(items(value)).collect())
        } else {
            serde_json::from_str(value.get()).ok()?
        };
        members.0.sort_by(|(a, _), (b, _)| a.cmp(b));
        Some(members)
    }

    fn under(&self, key: &str) -> impl Iterator<Item = &'a RawValue> {
        let rest = &self.0[self.0.partition_point(|(other, _)| **other < *key)..];
        let same = rest.iter().take_while(move |(other, _)| other == key);
        same.map(|(_, value)| *value)
    }

    /// The value at a dotted path of at most `depth` steps. A key may itself hold dots.
    fn find(&self, path: &str, depth: usize) -> Result<Option<&'a RawValue>, Box<Diagnostic>> {
        let mut found = self.under(path).collect_vec();
        for (dot, _) in path.match_indices('.').filter(|_| depth > 1) {
            for inner in self.under(&path[..dot]).filter_map(Self::of) {
                found.extend(inner.find(&path[dot + 1..], depth - 1)?);
            }
        }
        found.into_iter().at_most_one().map_err(|_| {
            let message = format!("an object has two keys called {path}");
            Diagnostic::new("duplicate-key", message)
                .hint("keep one of them")
                .into()
        })
    }
}

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, _>()? {
            let key = heading(&key);
            self.0
                .push((if key.contains('[') { dotted(&key) } else { key }, value));
        }
        Ok(self)
    }
}
