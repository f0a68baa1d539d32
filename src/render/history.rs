//! The events of `history` as text, JSON or CSV, and what `snapshot` recorded.

use std::io::{Result, Write};

use itertools::{Itertools, chain};
use jiff::Timestamp;
use serde::Serialize;

use super::audit::cell;
use super::json::{self, Access};
use super::text::{self, BOLD, DIM};
use super::words::{self, clean, count, only_if};
use crate::access::some_of;
use crate::history::{Event, Recorded, Source};
use crate::model::{Diagnostic, TenantKey};
use crate::plan::{Change, Kind};

fn through(event: &Event) -> String {
    match (event.source, &event.commit) {
        (Source::FirstSeen, _) => "first seen".into(),
        (Source::Console, _) => "edited in the console, at or before this time".into(),
        (Source::Apply, None) => "apply".into(),
        (Source::Apply, Some(commit)) => {
            let id = commit.id.get(..10).unwrap_or(&commit.id);
            let author = commit.author.iter().map(|author| format!(" by {author}"));
            let edited = only_if(commit.is_edited, ", with uncommitted changes");
            format!("apply of commit {id}{}{edited}", author.format(""))
        }
    }
}

/// A tenant's first read is only counted, unless the events are `of_some_people`.
pub fn text(out: &mut impl Write, events: &[Event], of_some_people: bool) -> Result<()> {
    for event in events {
        let title = format!("{:.3} · {}", event.at, through(event));
        writeln!(out, "{BOLD}{}{BOLD:#}", clean(&title))?;
        text::heading(out, &event.tenant, event.name.as_ref())?;
        if event.source == Source::FirstSeen && !of_some_people {
            let of = |kind| event.changes.iter().filter(|c| c.kind == kind).count();
            let people = count(of(Kind::User), "person", "people");
            let groups = count(of(Kind::Group), "group", "groups");
            let hint = format!("`access --at {:.3}` shows what they saw", event.at);
            writeln!(out, "  {people} and {groups}. {DIM}{hint}.{DIM:#}\n")?;
        } else {
            text::section(out, "Access", event.access.iter().map(text::access))?;
            text::section(out, "Changes", text::changes(event.changes.iter()))?;
        }
    }
    let tenants = events.iter().map(|event| &event.tenant).unique().count();
    let tenants = count(tenants, "tenant", "tenants");
    let events = count(events.len(), "event", "events");
    writeln!(out, "{BOLD}{events}{BOLD:#} in {tenants}.")
}

#[derive(Serialize)]
struct EventJson<'a> {
    at: String,
    tenant: &'a TenantKey,
    source: Source,
    commit: Option<&'a str>,
    author: Option<&'a str>,
    uncommitted: bool,
    changes: &'a [Change],
    access: Vec<Access<'a>>,
}

impl<'a> From<&'a Event> for EventJson<'a> {
    fn from(event: &'a Event) -> Self {
        let commit = event.commit.as_ref();
        Self {
            at: time(event.at),
            tenant: &event.tenant,
            source: event.source,
            commit: commit.map(|commit| commit.id.as_str()),
            author: commit.and_then(|commit| commit.author.as_deref()),
            uncommitted: commit.is_some_and(|commit| commit.is_edited),
            changes: &event.changes,
            access: json::access(&event.access),
        }
    }
}

/// Always with three decimals, so that times also sort as text.
pub(super) fn time(at: Timestamp) -> String {
    format!("{at:.3}")
}

pub fn json(
    out: &mut impl Write,
    events: &[Event],
    problems: &[Diagnostic],
    warnings: &[Diagnostic],
) -> Result<()> {
    let events = events.iter().map(EventJson::from).collect_vec();
    json::named_list(out, "events", &events, problems, warnings)
}

const HEADER: &str = "at,tenant,source,commit,author,kind,name,what,details,cause,from";

/// A row for each change, and one of the kind `access` for each person whose access it moved.
pub fn csv(out: &mut impl Write, events: &[Event]) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(HEADER.split(','))?;
    for event in events {
        let commit = event.commit.as_ref();
        let at = time(event.at);
        let start = [
            at.as_str(),
            event.tenant.as_str(),
            event.source.as_str(),
            commit.map_or("", |commit| &commit.id),
            commit.and_then(|c| c.author.as_deref()).unwrap_or(""),
        ];
        let mut row = |rest: [&str; 6]| writer.write_record(chain(start, rest).map(cell));
        for change in &event.changes {
            let (kind, name) = (change.kind.as_str(), change.name.as_str());
            let details = words::details(change).join(" | ");
            row([kind, name, change.action.as_str(), &details, "", ""])?;
        }
        for line in &event.access {
            let differences = line.comparison.differences.iter();
            let details = differences.map(words::difference).join(" | ");
            let (cause, from) = (words::causes(&line.causes), line.from.iter().join(""));
            for person in &line.people {
                let (login, verdict) = (person.login.as_str(), line.comparison.verdict.as_str());
                row(["access", login, verdict, &details, &cause, &from])?;
            }
        }
    }
    writer.flush()
}

pub fn snapshot(out: &mut impl Write, tenants: &[Recorded]) -> Result<()> {
    for (source, title) in [
        (Source::FirstSeen, "Recorded for the first time"),
        (Source::Apply, "Changed by an earlier apply"),
        (Source::Console, "Edited in the console"),
    ] {
        let found = tenants.iter().filter(|t| t.sources.contains(&source));
        if let keys @ [_, ..] = &found.map(|tenant| &tenant.tenant).collect_vec()[..] {
            writeln!(out, "{title}: tenant {}.", clean(&some_of(keys.iter())))?;
        }
    }
    let unchanged = tenants.iter().filter(|t| t.sources.is_empty()).count();
    let all = count(tenants.len(), "tenant", "tenants");
    writeln!(
        out,
        "{BOLD}Snapshot:{BOLD:#} {all} recorded, {unchanged} unchanged."
    )?;
    if unchanged < tenants.len() {
        writeln!(out, "{DIM}`horus-sync history` shows what changed.{DIM:#}")?;
    }
    Ok(())
}
