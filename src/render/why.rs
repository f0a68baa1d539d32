//! The answer of `why`, as text or JSON: each reason, its place, and the edit that would change it.

use std::io::{Result, Write};

use serde::Serialize;

use super::text::{BOLD, DIM};
use super::words::{self, clean};
use crate::access::{Explanation, Path, Reason, RowFit, Rows, Truth};
use crate::model::{Login, Name, Place};
use crate::plan::FORMAT;

/// What is so, and what to do about it.
fn sentences(reason: &Reason) -> (String, String) {
    let pair = |fact: &str, edit: &str| (fact.to_owned(), edit.to_owned());
    match reason {
        Reason::NoTenant => pair(
            "The tenant is deleted, or is not created yet",
            "declare it without `deleted: true`, and apply",
        ),
        Reason::Inactive => pair(
            "The tenant is inactive, so nobody can use it",
            "write `active: true`, and run `horus-sync apply --load`",
        ),
        Reason::NotBuilt => pair(
            "The tenant's template is not in place",
            "run `horus-sync apply`, which waits for it or repairs it",
        ),
        Reason::NoUser { hint } => (
            match hint {
                Some(hint) => format!("The tenant has no user with this login ({hint})"),
                None => "The tenant has no user with this login".to_owned(),
            },
            "add them under `users`".to_owned(),
        ),
        Reason::DeletedUser => pair(
            "The user is deleted, or has left",
            "remove `deleted: true`, move `until`, or take them off settings.offboard",
        ),
        Reason::UnmanagedUser => pair(
            "The manifests do not manage this login, which may exist on the platform",
            "ask with --live",
        ),
        Reason::Admin => pair(
            "They are an administrator, and an admin sees everything whatever their grants say",
            "take them out of Administradores in HorusBI's console",
        ),
        Reason::NoDesk => pair(
            "They have no desk, so they have no dashboard, whatever their grants allow",
            "add a desk under their `desks`, or put them in a group that has one",
        ),
        Reason::ClosedDesk(desk) => (
            format!(
                "By `desk_tables`, no dashboard on {} reads this table",
                the(desk)
            ),
            "add a desk that reads it under `desks`".to_owned(),
        ),
        Reason::EmptyDesk(desk) => (
            format!(
                "They have no dashboard on {}, since it shows them no app",
                the(desk)
            ),
            "stop hiding one of its apps, or add another desk under `desks`".to_owned(),
        ),
        Reason::OpenDesk(desk) => (
            format!("The table is opened by {}", the(desk)),
            "remove the desk from `desks`".to_owned(),
        ),
        Reason::UnknownDesks => pair(
            "It is not known whether they have a desk with a dashboard on this table",
            "declare their `groups` and `desks`, or look in HorusBI's console",
        ),
        Reason::HiddenApp { app, group } => (
            match group {
                Some(group) => format!("App {app} is hidden from them by group {group}"),
                None => format!("App {app} is hidden from them"),
            },
            "remove it from `hide_apps`".to_owned(),
        ),
        Reason::Block(grant) => (
            format!("The table is blocked by {}", the(grant)),
            "declare that grant without `allowed: false`".to_owned(),
        ),
        Reason::Shut(grant) => (
            format!(
                "An upgrade or apply that is not finished has closed the table, in {}",
                the(grant)
            ),
            "see what holds it with `horus-sync plan`, then run that command again".to_owned(),
        ),
        Reason::Contradiction(column) => (
            format!(
                "Their filters on {column} contradict each other: HorusBI applies all of them together, so no row is left"
            ),
            "keep one of them, and list all its values with `in`".to_owned(),
        ),
        Reason::Filter(grant, filter, fit) => {
            let column = &filter.column;
            let shown = words::rows(&Rows::Where(vec![filter.clone()]), false);
            let filter = format!("the filter {shown} in {}", the(grant));
            let change = || "edit that filter".to_owned();
            match fit {
                RowFit::NoRow => (format!("Rows must pass {filter}"), change()),
                RowFit::Passes(Truth::Yes) => (format!("The row passes {filter}"), change()),
                RowFit::Passes(Truth::No) => (
                    format!("The row fails {filter}"),
                    format!(
                        "widen that filter to take the row's {column}; a second filter would only narrow it"
                    ),
                ),
                RowFit::Passes(Truth::Maybe) => (
                    format!(
                        "Whether the row passes {filter} depends on how the database compares these values"
                    ),
                    "filter with `in`, and keep a catalogue for the column's type".to_owned(),
                ),
                RowFit::Unnamed => (
                    format!("The row does not give {column}, which is tested by {filter}"),
                    format!("ask again with --row {column}=VALUE"),
                ),
            }
        }
        Reason::Unfiltered => pair(
            "No filter on this table reaches them, so they see ALL ROWS",
            "add a filter under `tables`, for them or for a group of theirs",
        ),
        Reason::HiddenColumn(grant, column) => (
            format!("Column {column} is hidden by {}", the(grant)),
            "remove it from `hide_columns`".to_owned(),
        ),
        Reason::Expired(grant, day) => (
            format!(
                "After {day}, {} expired: it no longer allows or filters anything",
                the(grant)
            ),
            "give `expires` a later day, or remove the key".to_owned(),
        ),
        Reason::Expires(grant, day) => (
            format!(
                "After {day}, {} expires, and its filters with it",
                the(grant)
            ),
            "edit `expires`".to_owned(),
        ),
        Reason::Unreadable(group) => (
            match group {
                Some(group) => format!("The grants of their group {group} are not known"),
                None => "Their own grants are not known".to_owned(),
            },
            "declare those `tables` and apply, which keeps a receipt; or look in HorusBI's console"
                .to_owned(),
        ),
        Reason::Disputed => pair(
            "The vendor's pages disagree on whether their own datamart grant replaces their group's or adds to it",
            "keep only one of the two grants",
        ),
        Reason::FromReceipt { is_confirmed } => pair(
            match is_confirmed {
                true => {
                    "The API does not show grants, so they are taken from the receipts, which miss any edit by hand"
                }
                false => {
                    "The API does not show grants, and the last write of theirs was never confirmed"
                }
            },
            "run `horus-sync apply --resend`",
        ),
        Reason::LoadFailed(last) => (
            format!(
                "The table's last load failed, at {}, so its rows may be old or missing",
                last.at
            ),
            "see `horus-sync status`, fix the cause, and run `horus-sync load`".to_owned(),
        ),
        Reason::TenantLoadFailed => pair(
            "The tenant's last load failed, so the table's rows may be old or missing",
            "see `horus-sync status`, fix the cause, and run `horus-sync load`",
        ),
        Reason::NeverLoaded => pair(
            "The table was never loaded, so it has no rows to show yet",
            "run `horus-sync load`",
        ),
        Reason::Drift => pair(
            "The manifests give the opposite answer: a change is not applied, or was made in the console",
            "see `horus-sync plan`, then apply",
        ),
    }
}

fn the(path: &Path) -> String {
    match path {
        Path::Desk { group: Some(_), .. } => path.to_string(),
        Path::Desk { .. } | Path::Grant { group: None } | Path::Datamart { group: None, .. } => {
            format!("their {path}")
        }
        _ => format!("the {path}"),
    }
}

fn place(at: Option<&Place>) -> String {
    match at.map(|at| (at, &at.row)) {
        Some((at, Some(row))) => format!("{at}, from {row}"),
        Some((at, None)) => at.to_string(),
        None => "on the platform, not in the manifests".to_owned(),
    }
}

pub fn text(
    out: &mut impl Write,
    answer: &Explanation,
    (login, table): (&Login, &Name),
    has_row: bool,
) -> Result<()> {
    let (word, verb) = match answer.sees {
        Truth::Yes => ("Yes", "sees"),
        Truth::No => ("No", "does not see"),
        Truth::Maybe => ("Unknown", "may or may not see"),
    };
    let what = if has_row { "this row of" } else { "table" };
    let line = format!("{login} {verb} {what} {table}");
    writeln!(out, "{BOLD}{word}:{BOLD:#} {}.", clean(&line))?;
    for (reason, at) in &answer.reasons {
        let ((fact, edit), at) = (sentences(reason), place(at.as_ref()));
        let [fact, at, edit] = [&fact, &at, &edit].map(|text| clean(text));
        writeln!(
            out,
            "\n  {fact}.\n    {DIM}{at}{DIM:#}\n    To change that, {edit}."
        )?;
    }
    Ok(())
}

#[derive(Serialize)]
struct WhyDocument {
    format: u64,
    sees: Option<bool>,
    reasons: Vec<String>,
}

pub fn json(out: &mut impl Write, answer: &Explanation) -> Result<()> {
    let reasons = answer.reasons.iter().map(|(reason, at)| {
        let (fact, edit) = sentences(reason);
        format!("{fact} ({}). To change that, {edit}.", place(at.as_ref()))
    });
    let document = WhyDocument {
        format: FORMAT,
        sees: answer.sees.known(),
        reasons: reasons.collect(),
    };
    super::json::document(out, &document)
}
