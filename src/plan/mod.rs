//! From what is declared and what is live to a plan. Pure and synchronous; a plan is plain data.
//!
//! [`tenant`] plans one tenant from what [`Stage`] says to read. [`Plan::new`] puts tenants together.

mod assume;
mod change;
mod coverage;
mod credentials;
mod describe;
mod desk_tables;
mod diff;
mod edits;
mod input;
mod lifecycle;
mod lost_zeros;
pub mod offline;
mod old_rights;
mod order;
mod origin;
mod outcome;
mod outlook;
mod planner;
mod policies;
mod report;
mod resolve;
mod review;
mod risks;
mod roll_back;
mod safeguards;
mod saved;
mod sql;
mod stale;
mod steps;
mod template;
mod tenant_plan;
mod transition;
mod urgent;
mod user_names;
mod variables;
mod waivers;

pub use change::{Action, Change, Field, FieldName, Kind, Origin, Value};
pub use coverage::PolicyReach;
pub use edits::{ConsoleEdit, Fate, Merge, Object, ToldBy};
pub use input::{Mode, NeedsDatamarts, Observed, Rules, Stage};
pub use offline::ChangedTenants;
pub use old_rights::{OldRight, OldRights};
pub use outcome::{Deleted, LoggedWrite, Outcome, Step, WriteResult};
pub use outlook::Fingerprints;
pub use planner::{failed, removals, tenant};
pub use resolve::USERS_LEFT;
pub use review::{Guard, GuardChange, Review};
pub use roll_back::{PartialWrite, Repairs, RollBack};
pub use safeguards::{Repair, Safeguards, Trial};
pub use saved::{FORMAT, SavedPlan};
pub use steps::{BringUp, Finish, Steps, Waves};
pub use template::resolve_template;
pub use tenant_plan::{AccessChange, Cause, Person, Status, TenantPlan};
pub use transition::Transition;
pub use urgent::Urgent;

use crate::model::{Desired, Diagnostic};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The API address, `sandbox`, or nothing for an offline diff. Part of every digest.
    pub address: String,
    /// Sorted by key.
    pub tenants: Vec<TenantPlan>,
    /// Those of no one tenant.
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// Live tenants that are in no file, where the whole list was read.
    pub unmanaged: Option<usize>,
    pub policies: Vec<PolicyReach>,
    pub review: Review,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Summary {
    pub create: usize,
    pub update: usize,
    pub delete: usize,
    pub resend: usize,
}

impl Summary {
    pub fn changes(&self) -> usize {
        self.create + self.update + self.delete
    }
}

impl Plan {
    /// Adds what the manifests say of no one tenant, and checks that no policy is a typo, which
    /// would stop every tenant. `tenants` are all the selected ones.
    pub fn new(desired: &Desired, mut tenants: Vec<TenantPlan>, address: &str) -> Self {
        tenants.sort_by(|a, b| a.key.cmp(&b.key));
        let covered = tenants.iter_mut().map(|t| std::mem::take(&mut t.coverage));
        let (mut typos, mut doubts, policies) = coverage::check(desired, covered);
        let (wrong, doubtful) = desk_tables::check(desired, &tenants);
        typos.extend(wrong);
        doubts.extend(doubtful);
        for tenant in tenants.iter_mut().filter(|_| !typos.is_empty()) {
            // Breaches of a misspelt policy are noise.
            for errors in [&mut tenant.problems, &mut tenant.live_breaches] {
                errors.retain(|problem| problem.code != "policy");
            }
            tenant.is_blocked = true;
        }
        Self {
            address: address.to_owned(),
            tenants,
            problems: [&desired.fatal[..], &desired.problems, &typos].concat(),
            warnings: [&desired.warnings[..], &doubts].concat(),
            unmanaged: None,
            policies,
            review: Review::default(),
        }
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        for tenant in &self.tenants {
            summary.resend += tenant.resends.len();
            for change in &tenant.changes {
                *match change.action {
                    Action::Create => &mut summary.create,
                    Action::Update => &mut summary.update,
                    Action::Delete => &mut summary.delete,
                    Action::Resend => &mut summary.resend,
                } += 1;
            }
        }
        summary
    }

    pub fn count(&self, status: Status) -> usize {
        let tenants = self.tenants.iter();
        tenants.filter(|tenant| tenant.status() == status).count()
    }

    pub fn has_problems(&self) -> bool {
        self.is_incomplete() || self.tenants.iter().any(|t| !t.live_breaches.is_empty())
    }

    /// Whether a problem keeps something from being planned or sent.
    pub fn is_incomplete(&self) -> bool {
        !self.problems.is_empty() || self.count(Status::Failed) > 0
    }
}
