//! Changes to guards and to data sources, each told once for all the tenants that have it.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::bullet::{Bullet, alike, and_more, examples};
use super::escape::{code, place, prose};
use super::tenants::{self, Progress};
use crate::plan::{Action, Change, Guard, GuardChange, Plan, TenantPlan};
use crate::render::{Verb, count, words};

/// Those that get weaker first, and among them the rarest.
pub fn guards(plan: &Plan) -> Vec<Bullet> {
    let tenants: HashMap<_, _> = plan
        .tenants
        .iter()
        .map(|tenant| (&tenant.key, tenant))
        .collect();
    let within = |changes: &[&GuardChange]| {
        let keys = changes.iter().filter_map(|change| change.tenant.as_ref());
        let all = keys
            .filter_map(|key| tenants.get(key).copied())
            .collect_vec();
        match all.is_empty() {
            true => String::new(),
            false => format!(" in {}", tenants::some(all.into_iter())),
        }
    };
    let told = |change: &GuardChange| {
        let at = match change.at_base {
            true => format!(" (was at {})", code(&change.at.to_string())),
            false => place(Some(&change.at)),
        };
        prose(&words::guard(change)) + &at
    };
    let mut kinds = alike(&plan.review.guards, |change| (change.weaker, kind(change)));
    kinds.sort_by_key(|all| (Reverse(all.iter().any(|change| change.weaker)), all.len()));
    let bullet = |all: Vec<&GuardChange>| {
        let (first, changes) = (*all.first()?, all.len());
        let state = if first.weaker {
            "🔓 **Weaker**"
        } else {
            "🔒 **Changed**"
        };
        let start = format!("- {state}{}: ", within(&all));
        let variants = alike(all, |change| words::guard(change));
        if variants.len() == 1 {
            let head = format!("{start}{}\n", told(first));
            return Some(Bullet {
                head,
                details: String::new(),
                count: changes,
            });
        }
        let (shown, rest) = examples(variants, changes, Vec::len);
        let details = shown.iter().filter_map(|same| {
            let within = within(same);
            let start = within.strip_prefix(" in ").map(|all| format!("In {all}: "));
            Some(format!(
                "  - {}{}\n",
                start.unwrap_or_default(),
                told(same.first()?)
            ))
        });
        let what = match first.guard {
            Guard::Allow { .. } => format!("{} of `allow`", count(changes, "entry", "entries")),
            _ => prose(&first.guard.to_string()),
        };
        Some(Bullet {
            head: format!("{start}{what}\n"),
            details: details.collect::<String>() + &and_more(rest),
            count: changes,
        })
    };
    kinds.into_iter().filter_map(bullet).collect()
}

/// Entries of `allow` share a bullet where they are gone, or accept just one risk that is listed.
fn kind(change: &GuardChange) -> (bool, Option<&Guard>) {
    let is_plain_consent = matches!(&change.guard, Guard::Allow { token, accepts }
        if !change.weaker || (*accepts > 0 && !token.contains('*')));
    (
        change.tenant.is_some(),
        (!is_plain_consent).then_some(&change.guard),
    )
}

pub fn data_sources(plan: &Plan, verb: Verb) -> Vec<Bullet> {
    type Source<'a> = (&'a TenantPlan, &'a Change, Progress);
    let all = plan.tenants.iter().flat_map(|tenant| {
        let progress = Progress::of(tenant, verb);
        plan.data_sources(tenant)
            .map(move |change| (tenant, change, progress))
    });
    let mut kinds = alike(all, |&(tenant, change, progress)| {
        let fields = change.fields.iter().map(|field| &field.field).collect_vec();
        (
            change.action,
            change.kind,
            &change.name,
            fields,
            tenant.preview,
            progress,
        )
    });
    kinds.sort_by_key(|all| (all.len(), all.iter().any(|(tenant, ..)| tenant.preview)));
    let within = |all: &[Source]| tenants::some(all.iter().map(|(tenant, ..)| *tenant));
    let values = |change: &Change| {
        let values = words::details(change)
            .iter()
            .map(|line| code(line))
            .join(", ");
        values + &place(change.at.as_ref())
    };
    let bullet = |all: Vec<Source>| {
        let (&(tenant, first, progress), count) = (all.first()?, all.len());
        let happens = match first.action {
            _ if tenant.preview => "is set",
            Action::Create => "is added",
            Action::Update | Action::Resend => "changes",
            Action::Delete => "is deleted",
        };
        let (kind, name) = (first.kind.as_str(), code(first.name.as_str()));
        let head = format!(
            "- 🔌 {}{kind} {name} {happens} in {}",
            progress.prefix(),
            within(&all)
        );
        let variants = alike(all, |(_, change, _)| words::details(change));
        if variants.len() == 1 {
            let head = format!("{head}: {}\n", values(first));
            return Some(Bullet {
                head,
                details: String::new(),
                count,
            });
        }
        let (shown, rest) = examples(variants, count, Vec::len);
        let details = shown.iter().filter_map(|same| {
            Some(format!(
                "  - In {}: {}\n",
                within(same),
                values(same.first()?.1)
            ))
        });
        let details = details.collect::<String>() + &and_more(rest);
        Some(Bullet {
            head: head + "\n",
            details,
            count,
        })
    };
    kinds.into_iter().filter_map(bullet).collect()
}
