//! The phrases that the formats share. They hold users' text as it is; each format escapes it.

use std::borrow::Cow;
use std::fmt::Write;

use itertools::Itertools;
use jiff::ToSpan;
use jiff::civil::Date;

use crate::access::{Difference, Rows, Verdict, some_of};
use crate::model::{Filter, Filters, Grant, Name, Test};
use crate::plan::{AccessChange, Action, Cause, Change, Field, Origin, Plan, Risk, Status, Value};

/// Values of one list that an access line shows. The changes and JSON have them all.
const LIST_SHOWN: usize = 12;

/// How long the consent that a report proposes lasts: time enough for a review.
const CONSENT_DAYS: i32 = 7;

/// Spells out control characters and those that reorder text, so that a name cannot redraw a screen.
pub fn clean(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::new();
    for c in text.chars() {
        if is_unsafe(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

/// "1 person", "2 people".
pub fn count(n: usize, one: &str, many: &str) -> String {
    format!("{n} {}", if n == 1 { one } else { many })
}

pub fn symbol(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Wider => "▲",
        Verdict::Mixed => "◆",
        Verdict::Unknown => "?",
        Verdict::Narrower => "▼",
    }
}

pub fn sign(action: Action) -> &'static str {
    match action {
        Action::Create => "+",
        Action::Update => "~",
        Action::Delete => "-",
        Action::Resend => "↻",
    }
}

fn filters<'a>(filters: impl Iterator<Item = &'a Filter>, most: Option<usize>) -> String {
    let each = filters.map(|filter| match most {
        Some(most) => format!("{filter:.most$}"),
        None => filter.to_string(),
    });
    each.format(" and ").to_string()
}

/// With `whole`, no list is shortened.
pub fn rows(rows: &Rows, whole: bool) -> String {
    match rows {
        Rows::NoAccess => "no access".into(),
        Rows::None => "no rows".into(),
        Rows::All => "ALL ROWS".into(),
        Rows::Where(all) => filters(all.iter(), (!whole).then_some(LIST_SHOWN)),
    }
}

fn switch(on: bool) -> &'static str {
    if on { "off → on" } else { "on → off" }
}

pub fn difference(difference: &Difference) -> String {
    match difference {
        Difference::Rows {
            table,
            before,
            after,
        } => {
            let edit = match (before, after) {
                (Rows::Where(old), Rows::Where(new)) => {
                    list_edit(old.iter(), new.iter(), Some(LIST_SHOWN))
                }
                _ => None,
            };
            let edit =
                edit.unwrap_or_else(|| format!("{} → {}", rows(before, false), rows(after, false)));
            format!("{table}: {edit}")
        }
        Difference::Columns { table, columns, on } => {
            let change = if *on {
                "hidden → shown"
            } else {
                "shown → hidden"
            };
            format!("{table}: {} {change}", columns.iter().format(", "))
        }
        Difference::Export { table, on } => format!("{table}: export {}", switch(*on)),
        Difference::Unlinked { table, on } => format!("{table}: unlinked tables {}", switch(*on)),
        Difference::OtherTables { on: true } => "tables with no grant: no access → ALL ROWS".into(),
        Difference::OtherTables { on: false } => {
            "tables with no grant: ALL ROWS → no access".into()
        }
        Difference::Apps { apps, on } => {
            format!(
                "{} apps: {}",
                if *on { "gains" } else { "loses" },
                apps.iter().format(", ")
            )
        }
        Difference::Unreadable { group: None } => "their own grants are not known".into(),
        Difference::Unreadable { group: Some(group) } => {
            format!("the grants of {group} are not known")
        }
    }
}

/// Where one long list is all that changes, the values that come and go say more than the two lists.
fn list_edit<'a>(
    old: impl Iterator<Item = &'a Filter> + Clone,
    new: impl Iterator<Item = &'a Filter> + Clone,
    most: Option<usize>,
) -> Option<String> {
    let a = old
        .clone()
        .filter(|f| !new.clone().contains(f))
        .exactly_one()
        .ok()?;
    let b = new
        .filter(|f| !old.clone().contains(f))
        .exactly_one()
        .ok()?;
    let (before, after) = match (&a.test, &b.test) {
        (Test::In(x), Test::In(y)) | (Test::NotIn(x), Test::NotIn(y)) => {
            (x.as_slice(), y.as_slice())
        }
        _ => return None,
    };
    (a.column == b.column && before.len().min(after.len()) > LIST_SHOWN).then(|| {
        let edit = edit(before, after, most.unwrap_or(usize::MAX));
        format!("{} {} (…): {edit}", a.column, a.test.operator())
    })
}

/// `+ a, - b`, from two sorted lists.
fn edit<T: Ord + std::fmt::Display>(old: &[T], new: &[T], most: usize) -> String {
    let merged = old.iter().merge_join_by(new, Ord::cmp);
    let mut edits = merged.filter_map(|item| match item.left_and_right() {
        (Some(gone), None) => Some(('-', gone)),
        (None, Some(added)) => Some(('+', added)),
        _ => None,
    });
    let shown = edits
        .by_ref()
        .take(most)
        .map(|(sign, item)| format!("{sign} {item}"))
        .join(", ");
    match edits.count() {
        0 => shown,
        more => format!("{shown}, … {more} more"),
    }
}

pub fn causes(causes: &[Cause]) -> String {
    let each = causes.iter().map(|cause| match cause {
        Cause::Added => "is added".into(),
        Cause::Removed => "is removed".into(),
        Cause::Joins(group) => format!("joins group {group}"),
        Cause::Leaves(group) => format!("leaves group {group}"),
        Cause::OwnRights => "own access changes".into(),
        Cause::GroupChanges(group) => format!("group {group} changes"),
        Cause::GroupDeleted(group) => format!("group {group} is deleted"),
        Cause::DatamartChanges(datamart) => format!("datamart {datamart} changes"),
        Cause::KeepsDesk(desk) => format!("keeps desk {desk}"),
    });
    each.format(", ").to_string()
}

/// "12 people in Loja 02".
pub fn crowd(people: usize, causes: &[Cause]) -> String {
    let people = count(people, "person", "people");
    match causes.first() {
        Some(Cause::GroupChanges(group) | Cause::GroupDeleted(group)) => {
            format!("{people} in {group}")
        }
        _ => people,
    }
}

pub fn logins(line: &AccessChange) -> String {
    some_of(line.people.iter().map(|person| &person.login))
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
    [all_filters(filters)]
        .into_iter()
        .chain(extras.into_iter().flatten())
        .join("; ")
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
    let is_grant = name == "grant";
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
    let fields = change
        .fields
        .iter()
        .filter(|_| change.action != Action::Delete);
    let notes = [
        (
            change.split,
            "split write: restricted first, final value later",
        ),
        (
            change.origin == Some(Origin::Drift),
            "drift: not from this change; apply undoes it",
        ),
    ];
    let notes = notes.into_iter().filter(|(applies, _)| *applies);
    let fields = fields.map(|each| field(change.action, each));
    fields
        .chain(notes.map(|(_, note)| format!("({note})")))
        .collect()
}

/// One line of `allow:`, indented, that accepts the risk for a week.
pub fn consent_line(risk: &Risk, today: Date) -> String {
    let token = risk.token();
    let plain = token
        .chars()
        .all(|c| c.is_alphanumeric() || " :@._-+/".contains(c))
        && !token.contains(": ")
        && !token.ends_with([':', ' ']);
    let key = if plain {
        token
    } else {
        serde_json::Value::from(token).to_string()
    };
    format!(
        "  {}: {}",
        clean(&key),
        today.saturating_add(CONSENT_DAYS.days())
    )
}

/// "2 to create, 1 to update, 0 to delete", and the resends if there are any.
pub fn totals(plan: &Plan) -> String {
    let summary = plan.summary();
    let (create, update, delete) = (summary.create, summary.update, summary.delete);
    let changes = match summary.changes() {
        0 => "no changes".into(),
        _ => format!("{create} to create, {update} to update, {delete} to delete"),
    };
    match summary.resend {
        0 => changes,
        resend => format!("{changes}; {resend} to resend"),
    }
}

/// "1 applied, 2 unchanged".
pub fn statuses(plan: &Plan) -> String {
    let all = [
        Status::Failed,
        Status::Held,
        Status::Pending,
        Status::Applied,
        Status::Unchanged,
    ];
    let counts = all
        .into_iter()
        .map(|status| (plan.count(status), status.as_str()));
    let counts = counts.chain(plan.unmanaged.map(|n| (n, "unmanaged")));
    let counts = counts
        .filter(|(n, _)| *n > 0)
        .map(|(n, word)| format!("{n} {word}"))
        .join(", ");
    if counts.is_empty() {
        "none".into()
    } else {
        counts
    }
}

/// "1 person sees more, 12 see less"; `None` where nobody's access changes.
pub fn effect(plan: &Plan) -> Option<String> {
    let lines = plan.tenants.iter().flat_map(|tenant| &tenant.access);
    let people = lines
        .map(|line| (line.comparison.verdict, line.people.len()))
        .into_grouping_map()
        .sum();
    let parts = people.into_iter().sorted().map(|(verdict, n)| {
        let (one, many) = match verdict {
            Verdict::Wider => ("person sees more", "people see more"),
            Verdict::Mixed => ("person gains and loses", "people gain and lose"),
            Verdict::Unknown => ("person may see more", "people may see more"),
            Verdict::Narrower => ("person sees less", "people see less"),
        };
        count(n, one, many)
    });
    Some(parts.format(", ").to_string()).filter(|text| !text.is_empty())
}
