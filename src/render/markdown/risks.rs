//! Risks, each told once, and the lines that accept them.

use itertools::Itertools;
use jiff::civil::Date;

use super::budget::{Budget, UNFOLDED, folded, list};
use super::escape::{code, prose};
use super::tenants::{self, alike};
use crate::access::some_of;
use crate::model::Risk;
use crate::plan::{Plan, TenantPlan};
use crate::render::{count, words};

struct Item<'a> {
    tenant: &'a TenantPlan,
    risk: &'a Risk,
}

pub fn section(plan: &Plan, today: Date, budget: &mut Budget) -> String {
    let all = plan.tenants.iter();
    let all = all.flat_map(|tenant| tenant.risks.iter().map(move |risk| Item { tenant, risk }));
    let mut groups = alike(all, |item| (item.risk.allowed, &item.risk.reason));
    groups.sort_by_key(|group| {
        group
            .first()
            .map(|item| (item.risk.allowed, item.risk.kind))
    });
    let bullets = budget.fit(&groups, ("risk", "risks"), Vec::len, |group| bullet(group));

    let held = groups.iter().flatten().filter(|item| !item.risk.allowed);
    let lines = budget.fit(
        &held.collect_vec(),
        ("line to paste", "lines to paste"),
        |_| 1,
        |item| words::consent_line(item.risk, today) + "\n",
    );
    list("Risks", &bullets) + &paste(&lines)
}

fn bullet(group: &[Item]) -> String {
    let Some(first) = group.first() else {
        return String::new();
    };
    let state = match first.risk.allowed {
        true => "✔️ **Accepted**",
        false => "⛔ **Held**",
    };
    let logins = group.iter().filter_map(|item| item.risk.login()).unique();
    let who = match &logins.collect_vec()[..] {
        [] => String::new(),
        [one] => format!("{} ", code(one.as_str())),
        many => format!(
            "each of {} people ({}) ",
            many.len(),
            code(&some_of(many.iter()))
        ),
    };
    let tenants = tenants::some(group.iter().map(|item| item.tenant));
    format!(
        "- {state} in {tenants}: {who}{}.\n",
        prose(&first.risk.reason)
    )
}

/// A line is indented and starts with a letter or a quote, so none can close the block.
fn paste(lines: &[String]) -> String {
    const ASK: &str = "To accept, add to `horus.yaml` (under its `allow:`, if it has one):";
    let block = format!("```yaml\nallow:\n{}```\n", lines.concat());
    match lines.len() {
        0 => String::new(),
        1..=UNFOLDED => format!("{ASK}\n\n{block}\n"),
        n => format!("{ASK}\n\n{}", folded(&count(n, "line", "lines"), &block)),
    }
}
