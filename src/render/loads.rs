//! What became of a run's loads.

use std::io::{Result, Write};
use std::iter::repeat;

use super::grid::{BAD, GOOD, WAITING, grid, tally};

use super::text::BOLD;
use crate::model::{Load, LoadProgress, LoadStatus, TenantKey, TenantLoads};

pub fn text(out: &mut impl Write, tenants: &[TenantLoads]) -> Result<()> {
    let all = tenants.iter().flat_map(|t| repeat(&t.tenant).zip(&t.loads));
    table(out, all.clone())?;
    let progresses = all.map(|(_, load)| &load.progress);
    let statuses = tally(progresses.clone().map(|each| word(each.status)), "none");
    let rows = progresses.filter_map(|each| each.rows);
    let rows = rows.reduce(u64::saturating_add);
    let rows = rows.map_or_default(|rows| format!("; {rows} rows"));
    writeln!(out, "{BOLD}Loads:{BOLD:#} {statuses}{rows}.")
}

/// A schedule's flows are listed under it only where there is one tenant.
pub(super) fn table<'a>(
    out: &mut impl Write,
    loads: impl Iterator<Item = (&'a TenantKey, &'a Load)>,
) -> Result<()> {
    let loads: Vec<_> = loads.collect();
    let is_one_tenant = loads.windows(2).all(|pair| pair[0].0 == pair[1].0);
    let mut rows = Vec::new();
    for (key, load) in loads {
        rows.push(row(key.to_string(), load.name.to_string(), &load.progress));
        if is_one_tenant && load.flows.len() > 1 {
            let flows = load.flows.iter();
            rows.extend(flows.map(|f| row(String::new(), format!("  {}", f.name), &f.progress)));
        }
    }
    grid(out, ["TENANT", "LOAD", "RESULT", "ROWS"], rows.into_iter())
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
    let rows = progress.rows.map_or_default(|rows| rows.to_string());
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
