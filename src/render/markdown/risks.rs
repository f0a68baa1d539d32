//! Risks, each told once, and the lines that accept them.

use itertools::Itertools;
use jiff::civil::Date;

use super::budget::{Budget, UNFOLDED, folded, list};
use super::bullet::{alike, and_more, examples};
use super::escape::{code, prose};
use super::tenants;
use crate::access::some_of;
use crate::model::{Risk, RiskObject};
use crate::plan::{Plan, TenantPlan};
use crate::render::{count, words};

/// Up to this many reasons for one kind of risk are all shown, however many tenants have them.
const FEW_REASONS: usize = 12;

/// Up to this many tenants get a `*` each, before one `*` stands for them all.
const FEW_TENANTS: usize = 10;

#[derive(Clone, Copy)]
struct TenantRisk<'a> {
    tenant: &'a TenantPlan,
    risk: &'a Risk,
}

pub fn section(plan: &Plan, today: Date, budget: &mut Budget) -> String {
    let all = plan.tenants.iter();
    let all = all.flat_map(|tenant| {
        tenant
            .risks
            .iter()
            .map(move |risk| TenantRisk { tenant, risk })
    });
    let all = all.sorted_by_key(|item| (item.risk.allowed, item.risk.kind));
    let kinds = alike(all, |item| (item.risk.allowed, item.risk.kind));
    let bullets = kinds.iter().flat_map(|kind| {
        let reasons = alike(kind.iter().copied(), |item| {
            (&item.risk.reason, starred(item.risk))
        });
        let tenants = if reasons.len() <= FEW_REASONS {
            1
        } else {
            kind.len()
        };
        let (shown, rest) = examples(reasons, tenants, Vec::len);
        let mut bullets = shown
            .iter()
            .map(|same| (bullet(same), same.len()))
            .collect_vec();
        if let Some((text, risks)) = bullets.last_mut() {
            *text += &and_more(rest);
            *risks += rest;
        }
        bullets
    });
    let bullets = budget.fit(
        &bullets.collect_vec(),
        ("risk", "risks"),
        |b| b.1,
        |b| b.0.clone(),
    );

    let held = kinds
        .iter()
        .filter(|kind| kind.iter().all(|item| !item.risk.allowed));
    let tokens = held.flat_map(|kind| tokens(kind)).collect_vec();
    let noun = ("line to paste", "lines to paste");
    let lines = budget.fit(
        &tokens,
        noun,
        |_| 1,
        |token| words::consent_line(token.clone(), today) + "\n",
    );
    let note = match kinds.iter().any(|kind| is_crowd(kind)) {
        true => {
            "A `*` accepts every risk that fits it, here and in each `apply` until its date. `--format text` gives one line for each risk.\n\n"
        }
        false => "",
    };
    list("Risks", &bullets) + &paste(&lines) + note
}

/// The entry that accepts the risk, unless that is its own token.
fn starred(risk: &Risk) -> Option<&String> {
    risk.allowed_by.as_ref().filter(|entry| entry.contains('*'))
}

/// Whether held risks of one kind are too many for a line each.
fn is_crowd(kind: &[TenantRisk]) -> bool {
    kind.len() > UNFOLDED
        && kind
            .iter()
            .all(|item| !item.risk.allowed && item.risk.kind.takes_star())
}

/// What to allow for held risks of one kind: their tokens, or for a crowd the narrowest few.
fn tokens(kind: &[TenantRisk]) -> Vec<String> {
    let risks = || kind.iter().map(|item| item.risk);
    let Some(first) = risks().next().filter(|_| is_crowd(kind)) else {
        return risks().map(Risk::token).unique().collect();
    };
    let tenants = risks().map(|risk| &risk.tenant).dedup().collect_vec();
    let name = first.kind;
    match risks().map(|risk| risk.object.as_ref()).all_equal_value() {
        Ok(Some(RiskObject::User(login))) => vec![format!("{name}:*:{login}")],
        Ok(Some(
            RiskObject::Group(object) | RiskObject::Variable(object) | RiskObject::Table(object),
        )) => {
            vec![format!("{name}:*:{object}")]
        }
        _ if tenants.len() <= FEW_TENANTS => tenants
            .iter()
            .map(|key| format!("{name}:{key}:*"))
            .collect(),
        _ => vec![format!("{name}:*")],
    }
}

fn bullet(group: &[TenantRisk]) -> String {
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
    let by = match (&first.risk.allowed_by, starred(first.risk), group.len()) {
        (None, ..) => String::new(),
        (Some(entry), Some(_), _) | (Some(entry), _, 1) => format!(" Allowed by {}.", code(entry)),
        (Some(_), None, _) => " Each is allowed by its own token.".into(),
    };
    format!(
        "- {state} in {tenants}: {who}{}.{by}\n",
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
