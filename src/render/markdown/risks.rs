//! Risks, each told once, and the lines that accept them.

use itertools::Itertools;

use super::budget::{Budget, UNFOLDED, folded, list};
use super::bullet::{Alike, Bullet, alike, examples};
use super::escape::{code, prose};
use super::tenants::{InTenant, gather};
use crate::access::some_of;
use crate::model::{Risk, RiskObject};
use crate::plan::{Plan, TenantPlan};
use crate::render::{Context, count, words};

/// Up to this many reasons for one kind of risk are all shown, however many tenants have them.
const FEW_REASONS: usize = 12;

/// Up to this many tenants get a `*` each, before one `*` stands for them all.
const FEW_TENANTS: usize = 10;

type Risks<'r> = Alike<&'r InTenant<'r, Risk>>;

pub fn section(plan: &Plan, context: Context, budget: &mut Budget) -> String {
    let mut all = gather(plan, context.verb, |tenant| &tenant.risks);
    all.sort_by_key(|each| (each.item.allowed, each.item.kind));
    let kinds = alike(&all, |each| (each.item.allowed, each.item.kind));
    let bullets = kinds.iter().flat_map(|kind| {
        let risks = kind.all.iter().copied();
        let reasons = alike(risks, |each| (&each.item.reason, starred(each.item)));
        let tenants = match reasons.len() {
            ..=FEW_REASONS => 1,
            _ => kind.count(),
        };
        examples(reasons, tenants, Alike::count, bullet)
    });
    let bullets = budget.fit(bullets, ("risk", "risks"));

    let held = kinds.iter().filter(|kind| !kind.first.item.allowed);
    let line = |token| Bullet::new(words::consent_line(token, context.today) + "\n", 1);
    let lines = held.flat_map(tokens).map(line);
    let lines = budget.fit(lines, ("line to paste", "lines to paste"));
    let note = match kinds.iter().any(is_crowd) {
        true => {
            "A `*` accepts every risk that fits it, here and in each `apply` until its date. `--format text` gives one line for each risk.\n\n"
        }
        false => "",
    };
    let pull = match plan.tenants.iter().any(TenantPlan::can_pull_held_edits) {
        true => format!("{}\n\n", words::PULL_EDITS),
        false => String::new(),
    };
    list("Risks", &bullets) + &paste(&lines) + note + &pull
}

/// The entry that accepts the risk, unless that is its own token.
fn starred(risk: &Risk) -> Option<&String> {
    risk.allowed_by.as_ref().filter(|entry| entry.contains('*'))
}

/// Whether held risks of one kind are too many for a line each.
fn is_crowd(kind: &Risks) -> bool {
    let first = kind.first.item;
    kind.count() > UNFOLDED && !first.allowed && first.kind.takes_star()
}

/// What to allow for held risks of one kind: their tokens, or for a crowd the narrowest few.
fn tokens(kind: &Risks) -> Vec<String> {
    let risks = kind.all.iter().map(|each| each.item);
    if !is_crowd(kind) {
        return risks.map(Risk::token).unique().collect();
    }
    let (name, tenants) = (kind.first.item.kind, kind.tenants());
    match risks.map(|risk| risk.object.as_ref()).all_equal_value() {
        Ok(Some(RiskObject::User(login))) => vec![format!("{name}:*:{login}")],
        Ok(Some(
            RiskObject::Group(object)
            | RiskObject::Variable(object)
            | RiskObject::Table(object)
            | RiskObject::Datamart(object),
        )) => {
            vec![format!("{name}:*:{object}")]
        }
        _ if tenants.len() <= FEW_TENANTS => tenants
            .iter()
            .map(|tenant| format!("{name}:{}:*", tenant.key))
            .collect(),
        _ => vec![format!("{name}:*")],
    }
}

fn bullet(same: &Risks) -> String {
    let first = same.first.item;
    let state = match first.allowed {
        true => "✔️ **Accepted**",
        false => "⛔ **Held**",
    };
    let logins = same.all.iter().filter_map(|each| each.item.login());
    let who = match &logins.unique().collect_vec()[..] {
        [] => String::new(),
        [one] => format!("{} ", code(one.as_str())),
        many => format!(
            "each of {} people ({}) ",
            many.len(),
            code(&some_of(many.iter()))
        ),
    };
    let by = match (&first.allowed_by, starred(first), same.count()) {
        (None, ..) => String::new(),
        (Some(entry), Some(_), _) | (Some(entry), _, 1) => format!(" Allowed by {}.", code(entry)),
        (Some(_), None, _) => " Each is allowed by its own token.".into(),
    };
    let (tenants, reason) = (same.within(), prose(&first.reason));
    format!("- {state} in {tenants}: {who}{reason}.{by}\n")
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
