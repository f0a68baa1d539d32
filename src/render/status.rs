//! How the fleet stands: a line a tenant.

use std::io::{Result, Write};

use itertools::{Itertools, chain};
use jiff::Timestamp;

use super::grid::{BAD, GOOD, WAITING, grid, tally};

use super::text::BOLD;
use super::words::clean;
use crate::model::{TableLoad, TenantHealth, TenantState};

/// With one tenant, its tables follow.
pub fn text(out: &mut impl Write, tenants: &[TenantHealth]) -> Result<()> {
    let heads = [
        "TENANT",
        "NAME",
        "STATE",
        "LAST LOAD",
        "TABLES",
        "WAITS FOR",
    ];
    grid(out, heads, tenants.iter().map(row))?;
    if let [tenant] = tenants
        && let Some(tables) = &tenant.tables
    {
        let rows = tables.iter().map(|table| {
            let (style, rows) = match table.failed {
                true => (BAD, "failed".to_owned()),
                false => (GOOD, table.rows.map_or_default(|n| n.to_string())),
            };
            let last = when(table.loaded_at.as_deref());
            (style, [table.table.to_string(), last, rows])
        });
        grid(out, ["TABLE", "LAST LOAD", "ROWS"], rows)?;
    }
    let notes = tenants.iter().filter_map(|tenant| {
        let execution = tenant.execution.iter().map(|id| format!("execution {id}"));
        let notes = execution.chain(tenant.message.clone()).join(": ");
        (!notes.is_empty()).then(|| format!("Tenant {}: {notes}", tenant.tenant))
    });
    let notes = notes.map(|note| clean(&note).into_owned()).join("\n");
    if !notes.is_empty() {
        writeln!(out, "{notes}\n")?;
    }
    let states = tally(tenants.iter().map(|tenant| word(&tenant.state)), "none");
    writeln!(out, "{BOLD}Tenants:{BOLD:#} {}.", states.replace('_', " "))
}

fn row(tenant: &TenantHealth) -> (anstyle::Style, [String; 6]) {
    let key = match tenant.managed {
        true => tenant.tenant.to_string(),
        false => format!("{} (unmanaged)", tenant.tenant),
    };
    let name = tenant.name.iter().join("");
    let mut state = word(&tenant.state).replace('_', " ");
    let step = tenant.step.as_ref().filter(|step| *step != "load");
    if let Some(detail) = step.or(tenant.error_code.as_ref()) {
        state += &format!(" ({detail})");
    }
    let upgrade = tenant.upgrading.iter();
    let (credentials, variables) = (&tenant.empty_credentials, &tenant.empty_variables);
    let mut waits = chain!(
        upgrade.map(|id| format!("upgrade to template {id}")),
        credentials.iter().map(|name| format!("credential {name}")),
        variables.iter().map(|name| format!("variable {name}")),
    );
    let waits = waits.join(", ");
    let (last, tables) = tenant.tables.as_deref().map(loads).unwrap_or_default();
    let style = match tenant.state {
        TenantState::TemplateFailed | TenantState::LoadFailed => BAD,
        TenantState::Ready if waits.is_empty() => GOOD,
        _ => WAITING,
    };
    (style, [key, name, state, last, tables, waits])
}

fn word(state: &TenantState) -> &str {
    match state {
        TenantState::Ready => "ready",
        TenantState::Provisioning => "provisioning",
        TenantState::TemplateFailed => "template failed",
        TenantState::AwaitingCredentials => "awaiting credentials",
        TenantState::Loading => "loading",
        TenantState::LoadFailed => "load failed",
        TenantState::Inactive => "inactive",
        TenantState::Missing => "missing",
        TenantState::Other(word) => word,
    }
}

/// The latest load, and "4/5 loaded, 1 failed".
fn loads(tables: &[TableLoad]) -> (String, String) {
    let times = tables.iter().filter_map(|table| table.loaded_at.as_deref());
    let failed = tables.iter().filter(|table| table.failed).count();
    let mut counts = format!("{}/{} loaded", times.clone().count() - failed, tables.len());
    if failed > 0 {
        counts += &format!(", {failed} failed");
    }
    let latest = times.max_by_key(|at| (at.parse::<Timestamp>().ok(), *at));
    (when(latest), counts)
}

fn when(at: Option<&str>) -> String {
    match at.map(|at| (at, at.parse::<Timestamp>())) {
        None => "never".into(),
        Some((_, Ok(time))) => time.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        Some((text, Err(_))) => text.into(),
    }
}
