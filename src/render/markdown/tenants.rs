//! Says which tenants something is about, and what becomes of those that are stopped.

use foldhash::HashSet;
use itertools::Itertools;

use super::budget::{Budget, list};
use super::escape::code;
use crate::access::some_of;
use crate::model::{Login, Write};
use crate::plan::{Plan, Status, TenantPlan, WriteResult};
use crate::render::{Verb, words};

/// A reader knows a customer by its name, and finds its file by its key. Not yet escaped.
pub fn label(tenant: &TenantPlan) -> String {
    match &tenant.name {
        Some(name) if name.as_str().contains(tenant.key.as_str()) => name.to_string(),
        Some(name) => format!("{name} ({})", tenant.key),
        None => tenant.key.to_string(),
    }
}

/// One tenant by its name, several by their number and first keys.
pub fn some<'a>(tenants: impl Iterator<Item = &'a TenantPlan>) -> String {
    match &tenants.dedup_by(|a, b| a.key == b.key).collect_vec()[..] {
        [one] => code(&label(one)),
        many => {
            let keys = some_of(many.iter().map(|tenant| &tenant.key));
            format!("{} tenants ({})", many.len(), code(&keys))
        }
    }
}

/// After `apply`, a report must not pass off what was planned as what was done.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Progress {
    AsShown,
    /// The tenant's writes stopped part-way.
    Unsure,
    NotApplied,
}

impl Progress {
    pub fn of(tenant: &TenantPlan, verb: Verb) -> Self {
        match tenant.status() {
            _ if verb != Verb::Apply => Self::AsShown,
            Status::Applied | Status::Unchanged => Self::AsShown,
            Status::Pending | Status::Held | Status::Failed => {
                let writes = tenant.outcome.iter().flat_map(|outcome| &outcome.0);
                let tried = writes.filter(|write| write.result != WriteResult::NotTried);
                let leaving: HashSet<_> = tenant.steps.offboard.iter().collect();
                match tried.count() > removed(tenant).intersection(&leaving).count() {
                    true => Self::Unsure,
                    false => Self::NotApplied,
                }
            }
        }
    }

    /// For what concerns one person, since a removal goes ahead in a tenant that is stopped.
    pub fn by_person(self, tenant: &TenantPlan) -> impl Fn(&Login) -> Self {
        let removed = removed(tenant);
        move |login| match removed.contains(login) {
            true => Self::AsShown,
            false => self,
        }
    }

    /// What goes before a line about such a tenant.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::AsShown => "",
            Self::Unsure => "<b>Perhaps not applied:</b> ",
            Self::NotApplied => "<b>Not applied:</b> ",
        }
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
    let stopped = plan.tenants.iter().filter(|tenant| tenant.is_stopped());
    let stopped = stopped
        .filter(|t| !t.steps.offboard.is_empty())
        .collect_vec();
    let bullet = |tenant: &&TenantPlan| {
        let people = code(&some_of(tenant.steps.offboard.iter()));
        format!(
            "- {} is stopped, but apply still removes {people}.\n",
            code(&label(tenant))
        )
    };
    let noun = (
        "person who is removed anyway",
        "people who are removed anyway",
    );
    let bullets = budget.fit(&stopped, noun, |t| t.steps.offboard.len(), bullet);
    list("Offboarding does not wait", &bullets)
}

/// The tenants that `apply` left short of their manifests, with what it did and did not write.
pub fn unfinished(plan: &Plan, budget: &mut Budget) -> String {
    let short = |tenant: &&TenantPlan| Progress::of(tenant, Verb::Apply) != Progress::AsShown;
    let bullet = |tenant: &&TenantPlan| {
        let writes = tenant.outcome.iter().flat_map(words::writes);
        let writes: String = writes
            .filter(|(_, writes)| !writes.is_empty())
            .map(|(word, all)| {
                format!("  - {} {word}: {}\n", all.len(), code(&some_of(all.iter())))
            })
            .collect();
        let nothing = if writes.is_empty() {
            ", and nothing was written"
        } else {
            ""
        };
        let (name, status) = (code(&label(tenant)), tenant.status().as_str());
        format!("- {name}: {status}{nothing}\n{writes}")
    };
    let short = plan.tenants.iter().filter(short).collect_vec();
    let noun = ("unfinished tenant", "unfinished tenants");
    list("Not finished", &budget.fit(&short, noun, |_| 1, bullet))
}
