//! Changes to guards and to data sources, each told once for all the tenants that have it.

use foldhash::HashMap;
use itertools::Itertools;

use super::bullet::{Alike, Bullet, alike, examples};
use super::changes::outline;
use super::escape::{code, place, prose};
use super::tenants::{self, InTenant, gather};
use crate::plan::{Action, Change, Guard, GuardChange, Plan};
use crate::render::{Verb, count, words};

/// Those that get weaker first, and among them the rarest.
pub fn guards(plan: &Plan) -> Vec<Bullet> {
    let tenants: HashMap<_, _> = plan.tenants.iter().map(|t| (&t.key, t)).collect();
    let within = |changes: &Alike<&GuardChange>| {
        changes.first.tenant.as_ref()?;
        let keys = changes.all.iter().flat_map(|change| &change.tenant);
        let all = keys.dedup().filter_map(|key| tenants.get(key).copied());
        Some(tenants::some(&all.collect_vec()))
    };
    let told = |change: &GuardChange| {
        let at = match change.at_base {
            true => format!(" (was at {})", code(&change.at.to_string())),
            false => place(Some(&change.at)),
        };
        prose(&words::guard(change)) + &at
    };
    let mut kinds = alike(&plan.review.guards, |change| (change.weaker, kind(change)));
    kinds.sort_by_key(|kind| (!kind.first.weaker, kind.count()));
    let bullet = |kind: Alike<&GuardChange>| {
        let (first, changes) = (kind.first, kind.count());
        let state = match first.weaker {
            true => "🔓 **Weaker**",
            false => "🔒 **Changed**",
        };
        let tenants = within(&kind).map_or_default(|all| format!(" in {all}"));
        let head = |what| Bullet::new(format!("- {state}{tenants}: {what}\n"), changes);
        let variants = alike(kind.all, words::guard);
        let what = match first.guard {
            _ if variants.len() == 1 => return head(told(first)),
            Guard::Allow { .. } => format!("{} of `allow`", count(changes, "entry", "entries")),
            _ => prose(&first.guard.to_string()),
        };
        head(what).above(examples(variants, changes, Alike::count, |same| {
            let tenants = within(same).map_or_default(|all| format!("In {all}: "));
            format!("  - {tenants}{}\n", told(same.first))
        }))
    };
    kinds.into_iter().map(bullet).collect()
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
    let all = gather(plan, verb, |tenant| plan.data_sources(tenant));
    let mut kinds = alike(&all, |each| {
        (outline(each), &each.item.name, each.tenant.preview)
    });
    kinds.sort_by_key(|kind| (kind.count(), kind.first.tenant.preview));
    let values = |change: &Change| {
        let lines = words::details(change);
        lines.iter().map(|line| code(line)).join(", ") + &place(change.at.as_ref())
    };
    let bullet = |kind: Alike<&InTenant<Change>>| {
        let (first, count) = (kind.first.item, kind.count());
        let happens = match first.action {
            _ if kind.first.tenant.preview => "is set",
            Action::Create => "is added",
            Action::Update | Action::Resend => "changes",
            Action::Delete => "is deleted",
        };
        let what = format!("{} {}", first.kind.as_str(), code(first.name.as_str()));
        let progress = kind.first.progress.prefix();
        let head = format!("- 🔌 {progress}{what} {happens} in {}", kind.within());
        let variants = alike(kind.all, |each| words::details(each.item));
        if variants.len() == 1 {
            return Bullet::new(format!("{head}: {}\n", values(first)), count);
        }
        Bullet::new(head + "\n", count).above(examples(variants, count, Alike::count, |same| {
            format!("  - In {}: {}\n", same.within(), values(same.first.item))
        }))
    };
    kinds.into_iter().map(bullet).collect()
}
