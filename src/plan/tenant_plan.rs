//! The plan of one tenant: what changes, whose access that moves, and what holds it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;

use super::change::Change;
use super::coverage::TenantCoverage;
use super::edits::{ConsoleEdit, Merge, ToldBy};
use super::outcome::{Outcome, Step, WriteResult};
use super::outlook::Outlook;
use super::steps::Steps;
use crate::access::{Comparison, Difference, Verdict};
use crate::model::{
    Agreed, Consent, Diagnostic, Login, Name, Place, Risk, RiskKind, RiskObject, TenantKey, Write,
    fold,
};

#[derive(Clone, Debug, Default)]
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
    /// Breaches of policies and of `admins` that are live already, and that the plan makes no worse.
    /// They fail the run, and stop no write.
    pub live_breaches: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub steps: Steps,
    /// Stopped by a problem that touches every tenant, such as one in the root file.
    pub is_blocked: bool,
    /// Set by `apply` on each tenant that it had writes for.
    pub outcome: Option<Outcome>,
    /// The agreed values to store, given the live state that this plan saw. With `None`, those that
    /// are stored still hold.
    pub agreed: Option<Agreed>,
    /// What was edited in the console, and what becomes of it.
    pub console_edits: Vec<ConsoleEdit>,
    /// `None` where no live person, group or datamart was compared with the manifests.
    pub told_by: Option<ToldBy>,
    /// Only if [`Observed::keeps_states`](super::Observed::keeps_states) asks for it.
    pub merge: Option<Arc<Merge>>,
    pub(super) coverage: TenantCoverage,
    /// What people will hold afterwards, if a change may bear on it.
    pub(super) outlook: Option<Arc<Outlook>>,
    /// The names in `settings.desk_tables` that the tenant lacks, if its names are known.
    pub(super) desk_table_misses: Option<Vec<Diagnostic>>,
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

/// People whose access changes in the same way, for the same reasons.
#[derive(Clone, Debug)]
pub struct AccessChange {
    pub people: Vec<Person>,
    pub comparison: Comparison,
    pub causes: Vec<Cause>,
    /// The day on which it starts, where that is after a grant expires. It then compares that day
    /// with and without the change, and the same people may have other lines too.
    pub from: Option<Date>,
    /// It comes from the changes that are [`held`](Change::held).
    pub held: bool,
}

impl AccessChange {
    /// An arrival or a departure. Someone who arrives limited on no table is never routine.
    pub fn is_routine(&self) -> bool {
        matches!(self.causes.first(), Some(Cause::Added | Cause::Removed))
            && self.from.is_none()
            && !self.comparison.differences.contains(&Difference::Unlimited)
    }
}

#[derive(Clone, Debug)]
pub struct Person {
    pub login: Login,
    /// Where the first cause is written.
    pub at: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Added,
    Removed,
    Joins(Name),
    Leaves(Name),
    OwnRights,
    GroupChanges(Name),
    GroupDeleted(Name),
    DatamartChanges(Name),
    NewTable,
    /// They get this last day, or stop having one.
    Until(Option<Date>),
    /// Why losing a filter shows more rather than less.
    KeepsDesk(Name),
}

impl TenantPlan {
    /// A tenant with nothing to do.
    pub fn new(key: TenantKey) -> Self {
        Self {
            key,
            ..Self::default()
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

    /// How many people have each verdict. Someone with lines for several days counts once, under the
    /// verdict that a reviewer should read first.
    pub fn headcounts<'a>(&'a self) -> Vec<(Verdict, usize)> {
        let is_dated = (self.access.iter()).any(|line| line.from.is_some() || line.held);
        let mut counted = HashSet::default();
        let lines = self.access.iter().map(|line| {
            let is_new = |person: &&'a Person| !is_dated || counted.insert(&person.login);
            let people = line.people.iter().filter(is_new);
            (line.comparison.verdict, people.count())
        });
        lines.filter(|(_, people)| *people > 0).collect()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.problems.iter().chain(&self.live_breaches)
    }

    pub fn held_by(&self) -> impl Iterator<Item = &Risk> {
        self.risks.iter().filter(|risk| !risk.allowed)
    }

    /// A stopped tenant gets no write but those of [`Steps::urgent`].
    pub fn is_stopped(&self) -> bool {
        self.status() == Status::Failed || self.held_by().any(|risk| !risk.holds_only_edits)
    }

    /// Whether console edits are held, and nothing keeps the other changes from being sent.
    pub fn is_held_by_edits(&self) -> bool {
        self.status() == Status::Held && !self.is_stopped()
    }

    /// Whether `apply` would send anything.
    pub fn has_writes(&self) -> bool {
        match self.is_urgent_only() {
            true => !self.planned_steps().is_empty(),
            false => !self.steps.is_empty(),
        }
    }

    /// Whether it has writes, or will have some once it is planned with the consents of the prompt.
    pub fn is_due(&self) -> bool {
        let is_released = |risk: &Risk| risk.allowed && risk.holds_only_edits;
        self.has_writes() || (!self.is_stopped() && self.risks.iter().any(is_released))
    }

    /// Everything that `apply` would send, in order.
    pub fn planned_steps(&self) -> Vec<Step> {
        if self.is_urgent_only() {
            let removals = self.leavers().into_iter().cloned().map(Write::RemoveUser);
            return removals.map(Step::Write).chain(self.rotations()).collect();
        }
        let Steps {
            bring_up,
            update,
            credentials,
            waves,
            resend_variables,
            resend_credentials,
            finish,
            urgent: _,
            name_from: _,
            safeguards: _,
            target: _,
        } = self.steps.clone();
        (bring_up.into_iter().map(Step::BringUp))
            .chain(update.map(Step::Update))
            .chain(credentials.into_iter().map(Step::Credential))
            .chain(waves.into_iter().flatten().map(Step::Write))
            .chain(resend_variables.map(|_| Step::ResendVariables))
            .chain(resend_credentials.into_iter().map(Step::Credential))
            .chain(finish.map(Step::Finish))
            .collect()
    }

    /// Adds a risk that nobody has accepted yet.
    pub fn risk(&mut self, kind: RiskKind, object: Option<RiskObject>, reason: String) {
        self.risks.push(Risk {
            kind,
            tenant: self.key.clone(),
            object,
            reason,
            allowed: false,
            allowed_by: None,
            holds_only_edits: false,
        });
    }

    /// An entry that names a risk gets the credit before one that has a `*`.
    pub fn accept(&mut self, consents: &[Consent], today: Date) {
        if self.held_by().next().is_none() {
            return;
        }
        let key = fold(self.key.as_str());
        let in_force = consents
            .iter()
            .filter(|c| c.until.is_none_or(|last| today <= last));
        let (starred, exact): (Vec<_>, Vec<_>) = in_force
            .filter(|c| c.subject.is_glob() || c.subject.folded().starts_with(&key))
            .partition(|consent| consent.subject.is_glob());
        let exact: HashMap<_, _> = exact.into_iter().map(|c| (c.key(), c)).collect();
        for risk in self.risks.iter_mut().filter(|risk| !risk.allowed) {
            let subject = fold(&risk.subject());
            let fits = |c: &&&Consent| c.kind == risk.kind && c.subject.matches(&subject);
            let named = exact.get(&(risk.kind, subject.as_str()));
            let consent = named.or_else(|| starred.iter().find(fits));
            risk.allowed_by = consent.map(ToString::to_string);
            risk.allowed = risk.allowed_by.is_some();
        }
    }
}
