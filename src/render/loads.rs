//! What became of a run's loads.

use std::io::{Result, Write};

use super::grid::{BAD, GOOD, WAITING, grid, tally};
use super::json;
use super::listing::{Listing, plan_with};
use super::text::BOLD;
use crate::model::{Load, LoadProgress, LoadStatus, Loads, TenantKey, TenantLoads};
use crate::plan::Plan;

pub fn text(out: &mut impl Write, tenants: &[TenantLoads]) -> Result<()> {
    let all = || {
        tenants
            .iter()
            .flat_map(|t| t.loads.iter().map(|load| (&t.tenant, load)))
    };
    table(out, all())?;
    let progresses = || all().map(|(_, load)| &load.progress);
    let statuses = tally(progresses().map(|progress| word(progress.status)), "none");
    match progresses()
        .filter_map(|progress| progress.rows)
        .reduce(u64::saturating_add)
    {
        Some(rows) => writeln!(out, "{BOLD}Loads:{BOLD:#} {statuses}; {rows} rows."),
        None => writeln!(out, "{BOLD}Loads:{BOLD:#} {statuses}."),
    }
}

/// A schedule's flows are listed under it only where there is one tenant.
pub(super) fn table<'a>(
    out: &mut impl Write,
    loads: impl Iterator<Item = (&'a TenantKey, &'a Load)>,
) -> Result<()> {
    let loads: Vec<_> = loads.collect();
    let is_one_tenant = loads.windows(2).all(|pair| pair[0].0 == pair[1].0);
    let rows = loads.iter().flat_map(|(key, load)| {
        let flows = load
            .flows
            .iter()
            .filter(move |_| is_one_tenant && load.flows.len() > 1);
        let flows =
            flows.map(|flow| row(String::new(), format!("  {}", flow.name), &flow.progress));
        [row(key.to_string(), load.name.to_string(), &load.progress)]
            .into_iter()
            .chain(flows)
    });
    grid(out, ["TENANT", "LOAD", "RESULT", "ROWS"], rows)
}

fn row(tenant: String, name: String, progress: &LoadProgress) -> (anstyle::Style, [String; 4]) {
    let style = match progress.status {
        LoadStatus::Succeeded => GOOD,
        LoadStatus::Failed => BAD,
        LoadStatus::Running | LoadStatus::Started | LoadStatus::NotStarted => WAITING,
    };
    let result = match &progress.error_code {
        Some(code) => format!("{} ({code})", word(progress.status)),
        None => word(progress.status).to_owned(),
    };
    let rows = progress
        .rows
        .map(|rows| rows.to_string())
        .unwrap_or_default();
    (style, [tenant, name, result, rows])
}

fn word(status: LoadStatus) -> &'static str {
    match status {
        LoadStatus::Succeeded => "succeeded",
        LoadStatus::Failed => "failed",
        LoadStatus::Running => "still running",
        LoadStatus::Started => "started",
        LoadStatus::NotStarted => "not started",
    }
}

pub fn json(out: &mut impl Write, loads: &Loads) -> Result<()> {
    json::document(
        out,
        &Listing::new(&loads.tenants, &loads.problems, &loads.warnings),
    )
}

/// The report of `apply`, and its loads.
pub fn json_with_plan(out: &mut impl Write, plan: &Plan, loads: &[TenantLoads]) -> Result<()> {
    plan_with(out, plan, "loads", loads)
}
