//! What `review` prints, as text or JSON.

use std::io::{Result, Write};

use itertools::Itertools;
use jiff::civil::Date;
use serde::Serialize;

use super::{Entry, INDEX_FILE};
use crate::access::access_review::{Outcome, PastDecision, Progress, Summary};
use crate::model::{Diagnostic, Login, Name, TenantKey};
use crate::render::grid::{BAD, GOOD, WAITING, grid, tally};
use crate::render::{clean, count, json};

/// `folder` is where the pages were written.
pub fn text(out: &mut impl Write, entries: &[Entry], folder: &std::path::Path) -> Result<()> {
    let rows = entries.iter().map(
        |Entry {
             key, file, summary, ..
         }| {
            let Ok(summary) = summary else {
                let cells = [key.as_str(), "", "", "", "could not be read", ""];
                return (BAD, cells.map(String::from));
            };
            let (style, progress) = match summary.progress {
                Progress::RemovalsPending(n) => {
                    (WAITING, count(n, "removal", "removals") + " pending")
                }
                Progress::Outdated => (WAITING, "over a year old".into()),
                Progress::NotStarted => (GOOD, "not started".into()),
                Progress::Undecided(n) => (GOOD, format!("{n} undecided")),
                Progress::Complete => (GOOD, "complete".into()),
            };
            let found = summary.findings.iter().map(|(_, kind)| kind.as_str());
            let uncertain = summary.uncertain.iter().map(|_| "uncertain");
            let cells = [
                key.to_string(),
                file.clone(),
                summary.seats.to_string(),
                summary.idle_seats.map_or("?".into(), |n| n.to_string()),
                progress,
                tally(found.chain(uncertain), "none"),
            ];
            (style, cells)
        },
    );
    let heads = ["Tenant", "Page", "Seats", "Idle", "Review", "Findings"];
    grid(out, heads, rows)?;
    let written = entries.iter().filter(|entry| entry.summary.is_ok()).count();
    let pages = count(written, "tenant's page", "tenants' pages");
    let index = folder.join(INDEX_FILE).display().to_string();
    let index = clean(&index);
    writeln!(
        out,
        "Wrote {pages}. Send each customer only their own; {index} is for you."
    )
}

#[derive(Serialize)]
struct TenantJson<'a> {
    tenant: &'a TenantKey,
    name: &'a Name,
    page: &'a str,
    seats: usize,
    idle_seats: Option<usize>,
    staff: usize,
    findings: Vec<FindingJson<'a>>,
    uncertain: &'a [Login],
    review: &'static str,
    decisions: Vec<DecisionJson<'a>>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    user: &'a Login,
    finding: &'static str,
}

#[derive(Serialize)]
struct DecisionJson<'a> {
    user: &'a Login,
    decision: &'static str,
    carried_out: bool,
    note: &'a str,
    reviewer: &'a str,
    date: Option<Date>,
}

impl<'a> From<&'a PastDecision> for DecisionJson<'a> {
    fn from(PastDecision { decision, outcome }: &'a PastDecision) -> Self {
        Self {
            user: &decision.login,
            decision: if decision.is_removal() {
                "remove"
            } else {
                "keep"
            },
            carried_out: matches!(outcome, Outcome::Kept | Outcome::Removed),
            note: &decision.note,
            reviewer: &decision.reviewer,
            date: decision.date,
        }
    }
}

/// A tenant with no page is among the problems only: an empty list of findings would look safe.
pub fn json(
    out: &mut impl Write,
    entries: &[Entry],
    problems: &[Diagnostic],
    warnings: &[Diagnostic],
) -> Result<()> {
    let tenants = entries.iter().filter_map(|entry| {
        let summary: &Summary = entry.summary.as_ref().ok()?;
        let findings = summary.findings.iter().map(|(user, kind)| FindingJson {
            user,
            finding: kind.as_str(),
        });
        Some(TenantJson {
            tenant: &entry.key,
            name: &entry.name,
            page: &entry.file,
            seats: summary.seats,
            idle_seats: summary.idle_seats,
            staff: summary.staff,
            findings: findings.collect(),
            uncertain: &summary.uncertain,
            review: summary.progress.as_str(),
            decisions: summary.decisions.iter().map(DecisionJson::from).collect(),
        })
    });
    json::listing(out, &tenants.collect_vec(), problems, warnings)
}
