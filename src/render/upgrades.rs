//! What an upgrade adds to a plan: what the template brings and removes, and how far each tenant got.

use std::io::{Result, Write};
use std::iter::repeat;

use itertools::Itertools;
use serde::Serialize;

use super::grid::{BAD, tally};
use super::json::plan_with;
use super::loads;
use super::text::BOLD;
use super::words::clean;
use crate::access::some_of;
use crate::model::{Expected, ShutTables, Upgrade, UpgradeStatus};
use crate::plan::Plan;

/// Follows the plan, and stands before the question.
pub fn preview(out: &mut impl Write, tenants: &[Upgrade]) -> Result<()> {
    let resumed = tenants.iter().filter(|tenant| tenant.resumed);
    let unfinished = shared(resumed, |_| ["goes first"].iter());
    let brought = shared(tenants.iter(), |t| t.expected.iter().map(expected));
    let removed = shared(tenants.iter(), |t| t.pruned.iter());
    let lists = [
        ("Left unfinished by an earlier run", unfinished),
        ("Expected from the template", brought),
        ("Removed for good by --mirror", removed),
    ];
    for (title, lines) in lists.iter().filter(|(_, lines)| !lines.is_empty()) {
        writeln!(out, "\n{BOLD}{title}{BOLD:#}")?;
        for line in lines {
            writeln!(out, "  {}", clean(line))?;
        }
    }
    if tenants.iter().any(gets_template) {
        let overwrites = "The template overwrites its content, and the tables that it rebuilds are \
                          empty until they are reloaded.";
        writeln!(out, "\n{overwrites}")?;
    }
    Ok(())
}

fn expected(thing: &Expected) -> String {
    match thing {
        Expected::Desk(name) => format!("desk {name}"),
        Expected::App(name) => format!("app {name}"),
        Expected::Table(name) => format!("table {name}"),
        Expected::Column { table, column } => format!("column {table}.{column}"),
        Expected::Credential(name) => format!("credential {name}"),
    }
}

fn shut(ShutTables { holder, tables }: &ShutTables) -> String {
    format!("{} for {holder}", tables.iter().format(" and "))
}

fn gets_template(tenant: &Upgrade) -> bool {
    tenant.status == UpgradeStatus::NotStarted && tenant.to.is_some() && !tenant.resumed
}

/// One line for all the tenants that have the same list.
fn shared<'a, I: Iterator<Item: std::fmt::Display>>(
    tenants: impl Iterator<Item = &'a Upgrade>,
    list: impl Fn(&'a Upgrade) -> I,
) -> Vec<String> {
    let lists = tenants.map(|tenant| (list(tenant).join(", "), &tenant.tenant));
    let by_list = lists.filter(|(list, _)| !list.is_empty()).into_group_map();
    let lines = by_list
        .into_iter()
        .map(|(list, keys)| format!("{}: {list}", some_of(keys.iter())));
    lines.sorted().collect()
}

pub fn outcome(out: &mut impl Write, plan: &Plan, tenants: &[Upgrade]) -> Result<()> {
    writeln!(out)?;
    let reloads = tenants.iter().flat_map(|t| repeat(&t.tenant).zip(&t.loads));
    loads::table(out, reloads)?;
    for tenant in tenants.iter().filter(|tenant| !tenant.shut.is_empty()) {
        let title = clean(tenant.tenant.as_str());
        writeln!(
            out,
            "{BAD}Closed in tenant {title}{BAD:#} until its upgrade is finished:"
        )?;
        let by_tables = tenant.shut.iter().into_group_map_by(|shut| &shut.tables);
        for (tables, all) in by_tables.into_iter().sorted_by_key(|(tables, _)| *tables) {
            let holders = some_of(all.iter().map(|shut| &shut.holder));
            let line = format!("{} for {holders}", tables.iter().format(" and "));
            writeln!(out, "  {}", clean(&line))?;
        }
        writeln!(out)?;
    }
    // A risk may show only once the template has given the tenant its new names.
    for risk in plan.tenants.iter().flat_map(|tenant| tenant.held_by()) {
        let (token, message) = (risk.token(), clean(&risk.message()).into_owned());
        writeln!(out, "{BAD}Held by {}:{BAD:#} {message}.", clean(&token))?;
    }
    let word = |tenant: &Upgrade| match tenant.status {
        UpgradeStatus::Upgraded => "upgraded",
        UpgradeStatus::Unfinished => "unfinished",
        UpgradeStatus::NotStarted => "not started",
        UpgradeStatus::Current => "already current",
        UpgradeStatus::Skipped => "skipped",
    };
    let statuses = tally(tenants.iter().map(word), "no tenant");
    writeln!(out, "{BOLD}Upgrade:{BOLD:#} {statuses}.")
}

pub fn json(out: &mut impl Write, plan: &Plan, upgrades: &[Upgrade]) -> Result<()> {
    #[derive(Serialize)]
    struct Worded<'a> {
        #[serde(flatten)]
        upgrade: &'a Upgrade,
        expected: Vec<String>,
        shut: Vec<String>,
    }
    let worded = upgrades.iter().map(|upgrade| Worded {
        upgrade,
        expected: upgrade.expected.iter().map(expected).collect(),
        shut: upgrade.shut.iter().map(shut).collect(),
    });
    plan_with(out, plan, "upgrades", &worded.collect_vec())
}
