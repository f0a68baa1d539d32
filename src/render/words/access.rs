//! What a person gains and loses, and why.

use itertools::Itertools;

use super::count;
use super::lists::{LIST_SHOWN, filters, list_edit};
use crate::access::{Difference, Power, Reading, Rows, Verdict, some_of};
use crate::plan::{AccessChange, Cause};

pub fn symbol(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Wider => "▲",
        Verdict::Mixed => "◆",
        Verdict::Unknown => "?",
        Verdict::Narrower => "▼",
    }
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

/// "off → on" or "on → off", in the words given for the two states.
fn switch(is_on: bool, off: &str, on: &str) -> String {
    match is_on {
        true => format!("{off} → {on}"),
        false => format!("{on} → {off}"),
    }
}

/// `unlisted` says that `settings.desk_tables` lists some tables, which are then not among these.
pub fn other_tables(unlisted: bool) -> &'static str {
    if unlisted {
        "tables with no grant that no desk lists"
    } else {
        "tables with no grant"
    }
}

fn power(power: &Power) -> String {
    match power {
        Power::Owner(datamart) => format!("owner of datamart {datamart}"),
        Power::OwnedTable { datamart, table } => {
            format!("granting {table} as owner of datamart {datamart}")
        }
        Power::Suite(suite) => format!("suite {suite}"),
        Power::Function(alias, right) => format!("{right} in {alias}"),
        Power::Unblocked(alias) => format!("no block on {alias}"),
    }
}

pub fn difference(difference: &Difference) -> String {
    let verb = |on: &bool| if *on { "gains" } else { "loses" };
    let toggle = |on: &bool| switch(*on, "off", "on");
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
            let change = switch(*on, "hidden", "shown");
            format!("{table}: {} {change}", columns.iter().format(", "))
        }
        Difference::Export { table, on } => format!("{table}: export {}", toggle(on)),
        Difference::Unlinked { table, on } => format!("{table}: unlinked tables {}", toggle(on)),
        Difference::OtherTables {
            tables,
            unlisted,
            on,
        } => {
            let change = switch(*on, "no access", "ALL ROWS");
            let line = format!("{}: {change}", other_tables(*unlisted));
            match tables.is_empty() {
                true => line,
                false => format!("{line} ({})", tables.iter().format(", ")),
            }
        }
        Difference::Apps { apps, on } => format!("{} apps: {}", verb(on), apps.iter().join(", ")),
        Difference::Desks { desks, hidden, on } => {
            let verb = verb(on);
            let noun = if desks.len() == 1 { "desk" } else { "desks" };
            let all = format!("{verb} the apps of {noun} {}", desks.iter().format(", "));
            match hidden.is_empty() {
                true => all,
                false => format!("{all}, but not {}", hidden.iter().format(", ")),
            }
        }
        Difference::Unreadable { group: None } => "their own grants are not known".into(),
        Difference::Unreadable { group: Some(group) } => {
            format!("the grants of {group} are not known")
        }
        Difference::Linked { table } => {
            format!("{table}: blocked, but its looser filters may open rows of linked tables")
        }
        Difference::Unlimited => "NOT LIMITED: no filter lists the values that they may see".into(),
        Difference::Powers { powers, on } => {
            format!(
                "{} rights: {}",
                verb(on),
                powers.iter().map(power).format(", ")
            )
        }
        Difference::Admin { on } => format!("administrator: {}", toggle(on)),
        Difference::Under(only_if, only) => {
            format!("{} (if {})", self::difference(only), reading(*only_if))
        }
    }
}

pub fn reading(reading: Reading) -> &'static str {
    match reading {
        Reading::Combined => "their own datamart grant adds to their group's",
        Reading::OwnReplaces => "their own datamart grant replaces their group's",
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
        Cause::Until(Some(day)) => format!("has access until {day}"),
        Cause::Until(None) => "no longer has a last day".into(),
        Cause::NewTable => "the tenant gets a new table".into(),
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
