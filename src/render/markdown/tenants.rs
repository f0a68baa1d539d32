//! Says which tenants something is about, and what becomes of those that are stopped.

use foldhash::HashSet;
use itertools::Itertools;

use super::budget::{Budget, folded, list};
use super::bullet::{Alike, Bullet};
use super::escape::code;
use crate::access::some_of;
use crate::model::{Login, Write};
use crate::plan::{Outcome, Plan, Status, TenantPlan, WriteResult};
use crate::render::{Verb, words};

/// A reader knows a customer by its name, and finds its file by its key. Not yet escaped.
pub fn label(tenant: &TenantPlan) -> String {
    match &tenant.name {
        Some(name) if name.as_str().contains(tenant.key.as_str()) => name.to_string(),
        Some(name) => format!("{name} ({})", tenant.key),
        None => tenant.key.to_string(),
    }
}

/// A change, a risk or a line of one tenant's plan.
pub struct InTenant<'a, T> {
    pub tenant: &'a TenantPlan,
    pub item: &'a T,
    pub progress: Completion,
}

/// The items that `list` gives for each tenant.
pub fn gather<'a, T, I: IntoIterator<Item = &'a T>>(
    plan: &'a Plan,
    verb: Verb,
    list: impl Fn(&'a TenantPlan) -> I,
) -> Vec<InTenant<'a, T>> {
    let mut all = Vec::new();
    for tenant in &plan.tenants {
        let progress = Completion::of(tenant, verb);
        all.extend(list(tenant).into_iter().map(|item| InTenant {
            tenant,
            item,
            progress,
        }));
    }
    all
}

impl<T> Alike<&InTenant<'_, T>> {
    pub fn tenants(&self) -> Vec<&TenantPlan> {
        let tenants = self.all.iter().map(|each| each.tenant);
        tenants.dedup_by(|a, b| a.key == b.key).collect()
    }

    pub fn within(&self) -> String {
        some(&self.tenants())
    }
}

/// One tenant by its name, several by their number and first keys.
pub fn some(tenants: &[&TenantPlan]) -> String {
    match tenants {
        [one] => code(&label(one)),
        many => format!("{} tenants ({})", many.len(), code(&keys(many))),
    }
}

pub fn keys(tenants: &[&TenantPlan]) -> String {
    some_of(tenants.iter().map(|tenant| &tenant.key))
}

/// After `apply`, a report must not pass off what was planned as what was done.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Completion {
    AsShown,
    /// The tenant's writes stopped part-way.
    Unsure,
    NotApplied,
    /// It waits for a consent to undo console edits, and the rest of its tenant does not.
    Held,
}

impl Completion {
    pub fn of(tenant: &TenantPlan, verb: Verb) -> Self {
        let is_whole = (tenant.outcome.as_ref()).map_or(!tenant.has_writes(), Outcome::is_whole);
        match tenant.status() {
            _ if verb != Verb::Apply => Self::AsShown,
            Status::Applied | Status::Unchanged => Self::AsShown,
            Status::Held if !tenant.is_stopped() && is_whole => Self::AsShown,
            Status::Pending | Status::Held | Status::Failed => {
                let writes = tenant.outcome.iter().flat_map(|outcome| &outcome.0);
                let tried = writes.filter(|write| write.result != WriteResult::NotTried);
                let leaving: HashSet<_> = tenant.leavers().into_iter().collect();
                let rotations = tenant.rotations();
                let others = tried.filter(|write| !rotations.contains(&write.step));
                match others.count() > removed(tenant).intersection(&leaving).count() {
                    true => Self::Unsure,
                    false => Self::NotApplied,
                }
            }
        }
    }

    /// What goes before a line about such a tenant.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::AsShown => "",
            Self::Unsure => "<b>Perhaps not applied:</b> ",
            Self::NotApplied => "<b>Not applied:</b> ",
            Self::Held => "<b>Held:</b> ",
        }
    }
}

/// A removal goes ahead in a tenant that is stopped. `removes` tells whether an item is about
/// nothing but people in the given set.
pub fn mark_removals<T>(all: &mut [InTenant<T>], removes: impl Fn(&T, &HashSet<&Login>) -> bool) {
    for items in all.chunk_by_mut(|a, b| a.tenant.key == b.tenant.key) {
        let removed = items.first().map_or_default(|first| removed(first.tenant));
        for each in items.iter_mut().filter(|each| removes(each.item, &removed)) {
            each.progress = Completion::AsShown;
        }
    }
}

pub fn mark_held<T>(all: &mut [InTenant<T>], is_held: impl Fn(&T) -> bool) {
    for each in all.iter_mut().filter(|each| is_held(each.item)) {
        each.progress = Completion::Held;
    }
}

/// The people whom `apply` removed.
fn removed(tenant: &TenantPlan) -> HashSet<&Login> {
    let outcome = tenant.outcome.iter();
    let done = outcome.flat_map(|outcome| outcome.steps(WriteResult::Done));
    let removals = done.filter_map(|step| match step.write()? {
        Write::RemoveUser(login) => Some(login),
        _ => None,
    });
    removals.collect()
}

pub fn offboarding(plan: &Plan, budget: &mut Budget) -> String {
    let bullets = plan.tenants.iter().filter_map(|tenant| {
        let (name, sent) = (code(&label(tenant)), words::despite_stop(tenant, code)?);
        let text = format!("- {name} is stopped, but apply still {sent}.\n");
        Some(Bullet::new(text, tenant.leavers().len()))
    });
    let noun = (
        "person who is removed anyway",
        "people who are removed anyway",
    );
    list(
        "Removals and rotated secrets do not wait",
        &budget.fit(bullets, noun),
    )
}

/// The trials and repairs that `apply` may add to what a plan lists.
pub fn safeguards(plan: &Plan, verb: Verb, budget: &mut Budget) -> String {
    let repairs = words::repairs(plan).map(words::repair).join("; ");
    if verb != Verb::Plan || repairs.is_empty() {
        return String::new();
    }
    let trials = plan.tenants.iter().filter_map(|tenant| {
        let tried = tenant.steps.safeguards.tried();
        let words = words::trials(&code(&some_of(tried.iter())));
        (!tried.is_empty()).then(|| format!("- {}: {words}\n", code(&label(tenant))))
    });
    let repairs = format!("- {}: {repairs}.\n", words::REPAIRS);
    let bullets = [repairs].into_iter().chain(trials);
    let noun = ("note on trials and repairs", "notes on trials and repairs");
    let shown = budget.fit(bullets.map(|text| Bullet::new(text, 1)), noun);
    folded("What apply may also send", &shown.concat())
}

/// The tenants that `apply` left short of their manifests, with what it did and did not write.
pub fn unfinished(plan: &Plan, budget: &mut Budget) -> String {
    let short = |tenant: &&TenantPlan| Completion::of(tenant, Verb::Apply) != Completion::AsShown;
    let bullet = |tenant: &TenantPlan| {
        let writes = tenant.outcome.iter().flat_map(words::writes);
        let writes: String = writes
            .filter(|(_, writes)| !writes.is_empty())
            .map(|(word, all)| {
                format!("  - {} {word}: {}\n", all.len(), code(&some_of(all.iter())))
            })
            .collect();
        let nothing = words::only_if(writes.is_empty(), ", and nothing was written");
        let (name, status) = (code(&label(tenant)), tenant.status().as_str());
        Bullet::new(format!("- {name}: {status}{nothing}\n{writes}"), 1)
    };
    let bullets = plan.tenants.iter().filter(short).map(bullet);
    let noun = ("unfinished tenant", "unfinished tenants");
    list("Not finished", &budget.fit(bullets, noun))
}
