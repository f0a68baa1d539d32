//! From what is declared and what is live to a plan. Pure and synchronous; a plan is plain data.
//!
//! [`tenant`] plans one tenant from what [`Stage`] says to read. [`Plan::new`] puts tenants together.

mod assume;
mod change;
mod coverage;
mod credentials;
mod describe;
mod diff;
mod input;
mod lifecycle;
pub mod offline;
mod order;
mod origin;
mod outcome;
mod planner;
mod report;
mod resolve;
mod risks;
mod saved;
mod steps;
mod template;
mod variables;

pub use change::{Action, Change, Field, Kind, Origin, Value};
pub use input::{Mode, NeedsDatamarts, Observed, Rules, Stage};
pub use origin::is_changed;
pub use outcome::{Deleted, LoggedWrite, Outcome, Step, WriteResult};
pub use planner::{failed, tenant};
pub use report::{AccessChange, Cause, Person};
pub use risks::Risk;
pub use saved::{FORMAT, SavedPlan};
pub use steps::{BringUp, Finish, Steps, Waves};
pub use template::resolve_template;

use jiff::civil::Date;

use crate::model::{Consent, Desired, Diagnostic, Name, TenantKey};

/// The code of the warning that [`Rules::only_declared`] has spared someone.
pub const USERS_LEFT: &str = "users-left";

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
}

#[derive(Clone, Debug)]
pub struct TenantPlan {
    pub key: TenantKey,
    pub name: Option<Name>,
    /// The tenant has no names to resolve against yet, so its contents are shown as written.
    pub preview: bool,
    pub changes: Vec<Change>,
    /// What is sent again because it cannot be read back.
    pub resends: Vec<Change>,
    /// Widenings first.
    pub access: Vec<AccessChange>,
    pub risks: Vec<Risk>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub steps: Steps,
    /// Stopped by a problem that touches every tenant, such as one in the root file.
    pub is_blocked: bool,
    /// Set by `apply` on each tenant that it had writes for.
    pub outcome: Option<Outcome>,
    /// The parts of policies that match something live here.
    matched: coverage::Matched,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Unchanged,
    Pending,
    Held,
    Applied,
    Failed,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Pending => "pending",
            Self::Held => "held",
            Self::Applied => "applied",
            Self::Failed => "failed",
        }
    }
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

impl TenantPlan {
    /// A tenant with nothing to do.
    pub fn new(key: TenantKey) -> Self {
        Self {
            key,
            name: None,
            preview: false,
            changes: Vec::new(),
            resends: Vec::new(),
            access: Vec::new(),
            risks: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
            steps: Steps::default(),
            is_blocked: false,
            outcome: None,
            matched: coverage::Matched::default(),
        }
    }

    pub fn status(&self) -> Status {
        let finished = |outcome: &Outcome| outcome.steps(WriteResult::NotTried).count() == 0;
        if self.is_blocked || !self.problems.is_empty() {
            Status::Failed
        } else if self.held_by().next().is_some() {
            Status::Held
        } else if self.changes.is_empty() {
            Status::Unchanged
        } else if self.outcome.as_ref().is_some_and(finished) {
            Status::Applied
        } else {
            Status::Pending
        }
    }

    pub fn held_by(&self) -> impl Iterator<Item = &Risk> {
        self.risks.iter().filter(|risk| !risk.allowed)
    }

    /// A stopped tenant gets no write but those of [`Steps::offboard`].
    pub fn is_stopped(&self) -> bool {
        matches!(self.status(), Status::Failed | Status::Held)
    }

    /// Whether `apply` would send anything.
    pub fn has_writes(&self) -> bool {
        match self.is_stopped() {
            true => !self.steps.offboard.is_empty(),
            false => !self.steps.is_empty(),
        }
    }

    pub fn accept(&mut self, consents: &[Consent], today: Date) {
        for risk in self.risks.iter_mut().filter(|risk| !risk.allowed) {
            let covers = |consent: &Consent| consent.covers(risk.kind, &risk.subject, today);
            risk.allowed = consents.iter().any(covers);
        }
    }
}

impl Plan {
    /// Adds what the manifests say of no one tenant, and checks that no policy is a typo, which
    /// would stop every tenant. `tenants` are all the selected ones.
    pub fn new(desired: &Desired, mut tenants: Vec<TenantPlan>, address: &str) -> Self {
        tenants.sort_by(|a, b| a.key.cmp(&b.key));
        let mut plan = Self {
            address: address.to_owned(),
            tenants,
            problems: [&desired.fatal[..], &desired.problems].concat(),
            warnings: desired.warnings.clone(),
            unmanaged: None,
        };
        coverage::check(desired, &mut plan);
        plan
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
        !self.problems.is_empty() || self.count(Status::Failed) > 0
    }
}
