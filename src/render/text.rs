//! A plan for the terminal. Colour is always written; the stream drops it where it does not belong.

use std::fmt::Display;
use std::io::{Result, Write};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::words::{self, clean, count, only_if};
use super::{Context, Verb};
use crate::access::{Verdict, some_of};
use crate::plan::{
    AccessChange, Action, Cause, Change, GuardChange, Plan, Repair, Status, TenantPlan, WriteResult,
};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

/// One long name does not push every other line to the right.
const WIDEST_COLUMN: usize = 44;

/// A row of a two-column list.
pub(super) struct ListRow {
    pub head: String,
    pub style: Style,
    pub lines: Vec<String>,
    /// A last, dimmed line.
    pub note: Option<String>,
}

pub(super) fn table(out: &mut impl Write, rows: &[ListRow]) -> Result<()> {
    let widths = rows.iter().map(|row| row.head.chars().count());
    let widths = widths.filter(|width| *width <= WIDEST_COLUMN);
    let width = widths.max().unwrap_or(0);
    for row in rows {
        let (head, style, note) = (clean(&row.head), row.style, &row.note);
        write!(out, "  {style}{head}{style:#}")?;
        let lines = row.lines.iter().map(|line| (Style::new(), line));
        let mut gap = width.saturating_sub(head.chars().count());
        let mut lines = lines.chain(note.iter().map(|note| (DIM, note))).peekable();
        if lines.peek().is_none() {
            writeln!(out)?;
        }
        for (style, line) in lines {
            writeln!(out, "{:gap$}   {style}{}{style:#}", "", clean(line))?;
            gap = width + 2;
        }
    }
    Ok(())
}

pub(super) fn heading(
    out: &mut impl Write,
    key: impl Display,
    name: Option<impl Display>,
) -> Result<()> {
    let title = match name {
        Some(name) => format!("Tenant {key} · {name}"),
        None => format!("Tenant {key}"),
    };
    writeln!(out, "{BOLD}{}{BOLD:#}\n", clean(&title))
}

pub(super) fn section(
    out: &mut impl Write,
    title: &str,
    rows: impl Iterator<Item = ListRow>,
) -> Result<()> {
    let rows: Vec<ListRow> = rows.collect();
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "  {BOLD}{title}{BOLD:#}")?;
    table(out, &rows)?;
    writeln!(out)
}

/// Every tenant that has something to send or to accept, the guards, then the totals. Problems and warnings are not here.
pub fn plan(out: &mut impl Write, plan: &Plan, context: Context) -> Result<()> {
    for tenant in &plan.tenants {
        let sends_nothing = tenant.changes.is_empty() && tenant.resends.is_empty();
        if !sends_nothing
            || !tenant.console_edits.is_empty()
            || !tenant.access.is_empty()
            || !tenant.risks.is_empty()
        {
            one_tenant(out, tenant, context)?;
        }
    }
    let repairs = words::repairs(plan).map(Repair::as_str).join(", ");
    if !repairs.is_empty() {
        writeln!(out, "{DIM}{}: {repairs}.{DIM:#}\n", words::REPAIRS)?;
    }
    if let Some(note) = words::no_history(plan) {
        writeln!(out, "{DIM}{note}{DIM:#}\n")?;
    }
    section(out, "Guards", plan.review.guards.iter().map(guard))?;
    if let Some(effect) = words::effect(plan) {
        writeln!(out, "{BOLD}Access:{BOLD:#} {effect}.")?;
    }
    let title = match context.verb {
        Verb::Diff => "Diff",
        Verb::Plan | Verb::Apply => "Plan",
    };
    let note = only_if(plan.is_incomplete(), " (incomplete: see the errors)");
    let (totals, statuses) = (words::totals(plan), words::statuses(plan));
    writeln!(
        out,
        "{BOLD}{title}{note}:{BOLD:#} {totals}. Tenants: {statuses}."
    )
}

fn one_tenant(out: &mut impl Write, tenant: &TenantPlan, context: Context) -> Result<()> {
    heading(out, &tenant.key, tenant.name.as_ref())?;
    if tenant.preview && context.verb != Verb::Diff {
        writeln!(
            out,
            "  {DIM}Shown as written: names are checked once the tenant is ready.{DIM:#}\n"
        )?;
    }
    let titles = [
        (false, "Access", "Changes"),
        (true, "Access, if accepted", "Held changes"),
    ];
    for (held, of_access, of_changes) in titles {
        let lines = tenant.access.iter().filter(|line| line.held == held);
        section(out, of_access, lines.map(access))?;
        let listed = tenant.changes.iter().filter(|change| change.held == held);
        section(out, of_changes, changes(listed))?;
    }
    section(out, words::RESENDS, changes(tenant.resends.iter()))?;
    section(out, words::KEPT_EDITS, changes(tenant.kept_edits()))?;
    if let tried @ [_, ..] = &tenant.steps.safeguards.tried()[..] {
        let trials = words::trials(&some_of(tried.iter()));
        writeln!(out, "  {DIM}{}{DIM:#}\n", clean(&trials))?;
    }
    for risk in tenant.risks.iter().filter(|risk| risk.allowed) {
        let by = risk.allowed_by.as_ref();
        let by = by.map_or_default(|entry| format!(" Allowed by {entry}."));
        let message = format!("{}.{by}", risk.message());
        writeln!(out, "{YELLOW}Accepted:{YELLOW:#} {}", clean(&message))?;
    }
    held(out, tenant, context)?;
    if tenant.can_pull_held_edits() {
        writeln!(out, "{}", words::PULL_EDITS)?;
    }
    if tenant.is_held_by_edits() && tenant.has_writes() {
        writeln!(out, "Only the held changes wait: apply sends the others.")?;
    }
    let failed = tenant.status() == Status::Failed;
    if failed {
        let problems = match tenant.problems.len() {
            0 => "an error that touches every tenant".into(),
            own => count(own, "error", "errors"),
        };
        writeln!(out, "{RED}{BOLD}Stopped{BOLD:#} by {problems}.")?;
    }
    if !tenant.live_breaches.is_empty() && !tenant.is_stopped() {
        let errors = count(tenant.live_breaches.len(), "error is", "errors are");
        writeln!(
            out,
            "{YELLOW}Not stopped:{YELLOW:#} {errors} about what is live already.\n"
        )?;
    }
    if let Some(sent) = words::despite_stop(tenant, |names| clean(names).to_string()) {
        writeln!(out, "The tenant is stopped, but apply still {sent}.")?;
    }
    if failed || !tenant.risks.is_empty() {
        writeln!(out)?;
    }
    Ok(())
}

fn held(out: &mut impl Write, tenant: &TenantPlan, context: Context) -> Result<()> {
    const ASK: &str = " To accept, add to horus.yaml:\n  allow:";
    let held: Vec<_> = tenant.held_by().collect();
    for (position, risk) in held.iter().enumerate() {
        let (message, ask) = (risk.message(), only_if(position + 1 == held.len(), ASK));
        writeln!(out, "{RED}{BOLD}Held:{BOLD:#} {}.{ask}", clean(&message))?;
    }
    for risk in &held {
        let line = words::consent_line(risk.token(), context.today);
        writeln!(out, "  {line}")?;
    }
    Ok(())
}

fn guard(change: &GuardChange) -> ListRow {
    let (state, style) = if change.weaker {
        ("weaker", RED)
    } else {
        ("changed", YELLOW)
    };
    let tenant = change.tenant.iter().map(|key| format!(" in {key}"));
    let was = only_if(change.at_base, " in the base");
    ListRow {
        head: format!("{state}{}", tenant.format("")),
        style,
        lines: vec![words::guard(change)],
        note: Some(format!("{}{was}", change.at)),
    }
}

pub(super) fn access(line: &AccessChange) -> ListRow {
    let verdict = line.comparison.verdict;
    let causes = words::causes(&line.causes);
    let (who, note) = match &line.people[..] {
        [person] => (person.login.to_string(), causes),
        people => (
            words::crowd(people.len(), &line.causes),
            format!("{}: {causes}", words::logins(line)),
        ),
    };
    let place = line.people.first().and_then(|person| person.at.as_ref());
    let differences = line.comparison.differences.iter();
    let lines = match line.causes.first() {
        Some(Cause::Removed) => vec!["loses all access".to_owned()],
        _ => differences.map(words::difference).collect(),
    };
    ListRow {
        head: match line.from {
            Some(day) => format!("{} {who}, from {day}", words::symbol(verdict)),
            None => format!("{} {who}", words::symbol(verdict)),
        },
        style: match verdict {
            Verdict::Wider => RED,
            Verdict::Mixed | Verdict::Unknown => YELLOW,
            Verdict::Narrower => CYAN,
        },
        lines,
        note: Some(place.map_or_else(|| note.clone(), |place| format!("{note} ({place})"))),
    }
}

pub(super) fn changes<'c>(
    changes: impl Iterator<Item = &'c Change>,
) -> impl Iterator<Item = ListRow> {
    let changes = changes.collect_vec();
    let widths = changes.iter().map(|change| change.kind.as_str().len());
    let width = widths.max().unwrap_or(0);
    changes.into_iter().map(move |change| ListRow {
        head: format!(
            "{} {:width$} {}",
            words::sign(change.action),
            change.kind.as_str(),
            change.name
        ),
        style: match change.action {
            Action::Create => GREEN,
            Action::Update => YELLOW,
            Action::Delete => RED,
            Action::Resend => Style::new(),
        },
        lines: words::details(change),
        note: None,
    })
}

/// What `apply` did, after the plan that it showed.
pub fn outcome(out: &mut impl Write, plan: &Plan, context: Context) -> Result<()> {
    writeln!(out)?;
    for tenant in &plan.tenants {
        let Some(outcome) = tenant.outcome.as_ref().filter(|o| !o.is_whole()) else {
            continue;
        };
        heading(out, &tenant.key, tenant.name.as_ref())?;
        let lists = words::writes(outcome).into_iter().zip([GREEN, RED, YELLOW]);
        let rows = lists.map(|((word, writes), style)| ListRow {
            head: format!("{} {word}", writes.len()),
            style,
            lines: Vec::from_iter((!writes.is_empty()).then(|| some_of(writes.iter()))),
            note: None,
        });
        table(out, &rows.collect_vec())?;
        // A tenant that had to be brought up first can be held by what was found in it.
        held(out, tenant, context)?;
        writeln!(out)?;
    }
    let (writes, statuses) = (writes(plan), words::statuses(plan));
    writeln!(out, "{BOLD}Apply:{BOLD:#} {writes}. Tenants: {statuses}.")
}

/// "12 writes done, 1 failed, 3 not tried".
pub(super) fn writes(plan: &Plan) -> String {
    let outcomes = || plan.tenants.iter().flat_map(|tenant| &tenant.outcome);
    let total = |result| outcomes().flat_map(|o| o.steps(result)).count();
    let done = count(total(WriteResult::Done), "write done", "writes done");
    match (total(WriteResult::Failed), total(WriteResult::NotTried)) {
        (0, 0) => done,
        (failed, not_tried) => format!("{done}, {failed} failed, {not_tried} not tried"),
    }
}
