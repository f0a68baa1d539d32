//! Grants on tables, and their row filters.

use super::{TreeReader, is_deleted};
use crate::manifest::damage::{has_zero_decimals, is_garbled};
use crate::manifest::files::SAY_THE_ENCODING;
use crate::manifest::node::{Case, Node};
use crate::manifest::schema;
use crate::model::{GrantSpec, Located, Name, Test, Text, Values};

/// A list this long is worth sharing among the people who have it.
const LONG_LIST: usize = 16;

pub(super) fn read_grants(reader: &mut TreeReader, tables: Option<&Node>) -> Vec<GrantSpec> {
    by_table(reader, tables, |reader, table, node| {
        let show_unlinked = reader.fields::<schema::Grant>(node).show_unlinked;
        let mut grant = read_grant(reader, table, node);
        let show_unlinked = reader.boolean(show_unlinked);
        grant.show_unlinked = show_unlinked.unwrap_or(grant.filters.is_empty());
        grant
    })
}

/// Reads each table's grant in the order of names, and leaves out those that are `deleted`.
pub(super) fn by_table<T>(
    reader: &mut TreeReader,
    tables: Option<&Node>,
    read: impl Fn(&mut TreeReader, &Node, &Node) -> T,
) -> Vec<T> {
    let mut entries = reader.entries(tables, Case::Matters);
    entries.sort_by_cached_key(|(table, _)| Case::Matters.key(table));
    let mut grants = Vec::with_capacity(entries.len());
    for (table, node) in entries {
        let grant = read(reader, table, node);
        match is_deleted(node) {
            true => reader.check_override(table),
            false => grants.push(grant),
        }
    }
    grants
}

/// What a grant under `tables` and one in a datamart have in common.
pub(super) fn read_grant(reader: &mut TreeReader, table: &Node, node: &Node) -> GrantSpec {
    let [filters, hide_columns, export, expires, deleted] =
        ["filters", "hide_columns", "export", "expires", "deleted"].map(|key| node.get(key));
    reader.boolean(deleted);
    GrantSpec {
        table: reader.key(table),
        filters: read_filters(reader, filters),
        hide_columns: reader.names(hide_columns),
        export: reader.boolean(export).unwrap_or(false),
        show_unlinked: true,
        expires: expires.and_then(|node| reader.date(node)),
    }
}

pub(super) fn read_filters(
    reader: &mut TreeReader,
    node: Option<&Node>,
) -> Vec<(Located<Name>, Test)> {
    let columns = reader.entries(node, Case::Matters);
    let mut filters = Vec::with_capacity(columns.len());
    for (column, condition) in columns {
        if is_deleted(condition) && condition.entries().len() == 1 {
            reader.check_override(column);
            continue;
        }
        let column = reader.key(column);
        read_condition(reader, condition, &mut |test| {
            filters.push((column.clone(), test))
        });
    }
    filters.sort_by(|a, b| (&a.0.value, &a.1).cmp(&(&b.0.value, &b.1)));
    filters.dedup();
    filters
}

fn read_condition(reader: &mut TreeReader, node: &Node, add: &mut dyn FnMut(Test)) {
    if !node.is_map() {
        let test = match node.is_list() {
            true => read_operands(reader, node, Sense::Includes).map(Test::In),
            false => read_operand(reader, node, Sense::Includes).map(Test::Eq),
        };
        return test.into_iter().for_each(add);
    }
    not_empty(reader, node, node.entries().len());
    let given = reader.fields::<schema::Operators>(node);
    let of_one_value = [
        (given.eq, Sense::Includes, Test::Eq as fn(Text) -> Test),
        (given.ne, Sense::Excludes, Test::Ne),
        (given.gt, Sense::Bounds, Test::Gt),
        (given.gte, Sense::Bounds, Test::Gte),
        (given.lt, Sense::Bounds, Test::Lt),
        (given.lte, Sense::Bounds, Test::Lte),
        (given.like, Sense::Includes, Test::Like),
        (given.not_like, Sense::Excludes, Test::NotLike),
    ];
    for (node, sense, test) in of_one_value {
        if let Some(value) = node.and_then(|node| read_operand(reader, node, sense)) {
            add(test(value));
        }
    }
    let of_a_list = [
        (given.r#in, Sense::Includes, Test::In as fn(Values) -> Test),
        (given.not_in, Sense::Excludes, Test::NotIn),
    ];
    for (node, sense, test) in of_a_list {
        if let Some(values) = node.and_then(|node| read_operands(reader, node, sense)) {
            add(test(values));
        }
    }
    let of_a_range = [
        (given.between, Test::Between as fn(Text, Text) -> Test),
        (given.not_between, Test::NotBetween),
    ];
    for (node, test) in of_a_range {
        if let Some(test) = node.and_then(|node| read_bounds(reader, node, test)) {
            add(test);
        }
    }
    if let Some(null) = reader.boolean(given.is_null) {
        add(if null { Test::IsNull } else { Test::IsNotNull });
    }
    if let Some(all) = given.all {
        not_empty(reader, all, all.items().len());
        for part in all.items() {
            // A bare value would read as one of several, and `all` means each of them.
            reader.map(part, "operators");
            read_condition(reader, part, add);
        }
    }
    if let Some(deleted) = given.deleted {
        let hint = "write { deleted: true } alone to drop an inherited filter";
        reader.reject(deleted, "invalid-value", "deleted is not an operator", hint);
    }
}

fn not_empty(reader: &mut TreeReader, node: &Node, length: usize) {
    if length == 0 {
        let hint = "give it a value; for rows that have none, write { is_null: true }";
        reader.reject(node, "empty-filter", "the filter has no value", hint);
    }
}

/// What a filter does with the rows that have its value. A wrong value that includes shows no row.
/// A wrong value that excludes or bounds shows the rows that it was meant to hide.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sense {
    Includes,
    Excludes,
    Bounds,
}

fn read_operand(reader: &mut TreeReader, node: &Node, sense: Sense) -> Option<Text> {
    reader.check_cut(node, true);
    let text = reader.text(node)?;
    not_empty(reader, node, text.trim().len());
    let problem = |code, what: &str, hint: &str| {
        let message = format!("{} {what}", node.quoted());
        node.problem(code, message).hint(hint)
    };
    if is_garbled(text, false) {
        let what = "was read or saved in a wrong encoding";
        reader.report(problem("garbled-text", what, "type the value again"));
    } else if node.guessed && !text.is_ascii() && sense != Sense::Includes {
        let what = "comes from a file whose encoding is a guess, and with a wrong accent this filter would not hide its rows";
        reader.report(problem("guessed-encoding", what, SAY_THE_ENCODING));
    } else if node.at.is_from_sheet() && has_zero_decimals(text) && sense != Sense::Bounds {
        let what = "has decimals, and in a column of text it matches no whole number";
        let hint = "if it is a whole number, format the spreadsheet's column as text";
        // It may be a real code, so where a wrong value is harmless it is sent as it stands.
        let is_error = sense != Sense::Includes;
        reader.report_or_warn(is_error, problem("decimal-cell", what, hint));
    }
    Some(text.clone())
}

fn read_operands(reader: &mut TreeReader, node: &Node, sense: Sense) -> Option<Values> {
    let items = node.items();
    not_empty(reader, node, items.len());
    let list = (items.as_ptr().addr(), sense);
    if let Some((_, values)) = reader.lists.get(&list) {
        return Some(values.clone());
    }
    let values = Values::from(reader.each(node, |reader, item| read_operand(reader, item, sense)));
    if items.len() >= LONG_LIST {
        reader.lists.insert(list, (node.clone(), values.clone()));
    }
    (!items.is_empty()).then_some(values)
}

fn read_bounds(reader: &mut TreeReader, node: &Node, test: fn(Text, Text) -> Test) -> Option<Test> {
    match node.items() {
        [low, high] => {
            let [low, high] = [low, high].map(|bound| read_operand(reader, bound, Sense::Bounds));
            Some(test(low?, high?))
        }
        _ if reader.partial && node.dynamic => None,
        _ => {
            let message = "a range takes two values";
            reader.fail(node, "invalid-value", message, "write [low, high]")
        }
    }
}
