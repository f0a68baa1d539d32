//! One object's change, field by field.

use itertools::{Itertools, chain};

use super::lists::{edit, filters, list_edit};
use crate::model::{Filters, Grant, Name};
use crate::plan::{Action, Change, Field, FieldName, Origin, Value};

pub fn sign(action: Action) -> &'static str {
    match action {
        Action::Create => "+",
        Action::Update => "~",
        Action::Delete => "-",
        Action::Resend => "↻",
    }
}

fn grant(grant: &Grant) -> String {
    let Grant {
        filters,
        hide_columns,
        export,
        show_unlinked,
        expires,
    } = grant;
    let unlinked = if *show_unlinked {
        "shows unlinked"
    } else {
        "hides unlinked"
    };
    let extras = [
        (!hide_columns.is_empty()).then(|| format!("hides {}", hide_columns.iter().format(", "))),
        export.then(|| "export".to_owned()),
        (*show_unlinked != filters.is_empty()).then(|| unlinked.to_owned()),
        expires.map(|day| format!("until {day}")),
    ];
    chain([all_filters(filters)], extras.into_iter().flatten()).join("; ")
}

fn all_filters(all: &Filters) -> String {
    match all.is_empty() {
        true => "no filter".into(),
        false => filters(all.iter(), None),
    }
}

fn value(value: &Value) -> String {
    match value {
        Value::Absent => "(none)".into(),
        Value::Unknown => "(unreadable)".into(),
        Value::Hidden(_) => "(not shown)".into(),
        Value::Blocked => "blocked".into(),
        Value::Secret(secret) => format!("(secret {secret})"),
        Value::Flag(flag) => flag.to_string(),
        Value::Text(text) if text.is_empty() => "(empty)".into(),
        Value::Text(text) => text.to_string(),
        Value::Names(names) if names.is_empty() => "(none)".into(),
        Value::Names(names) => names.iter().join(", "),
        Value::Filters(filters) => all_filters(filters),
        Value::Grant(held) => grant(held),
    }
}

fn field(action: Action, field: &Field) -> String {
    let Field {
        field: name,
        holder,
        table,
        old,
        new,
    } = field;
    let is_grant = *name == FieldName::Grant;
    let change = match (old, new) {
        (Value::Absent | Value::Unknown, new) if action != Action::Update => value(new),
        (Value::Absent, new) if is_grant => format!("+ {}", value(new)),
        (old, Value::Absent) if is_grant => format!("- {}", value(old)),
        (Value::Absent, new) => value(new),
        (Value::Names(old), Value::Names(new)) => edit::<Name>(old, new, usize::MAX),
        (Value::Filters(a), Value::Filters(b)) => list_edit(a.iter(), b.iter(), None)
            .unwrap_or_else(|| format!("{} → {}", value(old), value(new))),
        (old, new) => format!("{} → {}", value(old), value(new)),
    };
    let holder = holder.iter().map(ToString::to_string);
    let name = (!is_grant).then(|| name.to_string());
    let scope = holder.chain(table.iter().map(Name::to_string)).chain(name);
    scope.chain([change]).join(": ")
}

/// A line for each field, then for what else a reviewer should know of the change.
pub fn details(change: &Change) -> Vec<String> {
    let is_kept = change.action != Action::Delete;
    let fields = change.fields.iter().filter(|_| is_kept);
    let fields = fields.chain(&change.also_removed);
    let mut lines = fields.map(|each| field(change.action, each)).collect_vec();
    let sql = change.replaced_sql.iter();
    lines.extend(sql.map(|(table, text)| format!("(today in HorusBI: {table}: {text})")));
    if change.split {
        lines.push("(split write: restricted first, final value later)".into());
    }
    let note = match (change.origin == Some(Origin::Drift), change.held) {
        (true, false) => Some("(drift: not from this change; apply undoes it)"),
        (true, true) => Some("(drift: it undoes an edit made in the console, and is held)"),
        (false, true) => Some("(held: it waits for your decision on an edit made in the console)"),
        (false, false) => None,
    };
    lines.extend(note.map(String::from));
    lines
}
