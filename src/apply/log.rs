//! Counts one tenant's writes as done, failed or not tried, and the whole run's for its progress.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;

use crate::model::{CredentialWrite, Write};
use crate::plan::{BringUp, Finish, Outcome, Steps, TenantPlan};
use crate::survey::OnProgress;

/// One write of a plan, of any kind.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    BringUp(&'a BringUp),
    Update,
    Credential(&'a CredentialWrite),
    Write(&'a Write),
    ResendVariables,
    Finish(Finish),
}

impl Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BringUp(BringUp::Create(_)) => f.write_str("create the tenant"),
            Self::BringUp(BringUp::Reactivate) => f.write_str("reactivate the tenant"),
            Self::BringUp(BringUp::Await) => f.write_str("wait for the template"),
            Self::BringUp(BringUp::Repair(id)) => write!(f, "apply template {id} again"),
            Self::Update => f.write_str("update the tenant"),
            Self::Credential(write) => write!(f, "fill credential {}", write.name),
            Self::Write(write) => write.fmt(f),
            Self::ResendVariables => f.write_str("resend the variables"),
            Self::Finish(Finish::Deactivate) => f.write_str("deactivate the tenant"),
            Self::Finish(Finish::Delete) => f.write_str("delete the tenant"),
        }
    }
}

/// Everything that `plan` would send, in words and in order.
pub(super) fn expected(plan: &TenantPlan) -> Vec<String> {
    let Steps {
        bring_up,
        update,
        credentials,
        waves,
        resend_variables,
        resend_credentials,
        finish,
        offboard,
        target: _,
    } = &plan.steps;
    if plan.is_stopped() {
        let removals = offboard.iter().cloned().map(Write::RemoveUser);
        return removals.map(|write| write.to_string()).collect();
    }
    (bring_up.iter().map(Step::BringUp))
        .chain(update.iter().map(|_| Step::Update))
        .chain(credentials.iter().map(Step::Credential))
        .chain(waves.iter().flatten().map(Step::Write))
        .chain(resend_variables.iter().map(|_| Step::ResendVariables))
        .chain(resend_credentials.iter().map(Step::Credential))
        .chain(finish.map(Step::Finish))
        .map(|step| step.to_string())
        .collect()
}

/// The run's progress. Its total moves when a tenant is planned again after its bring-up.
pub(super) struct Progress<'a> {
    done: AtomicUsize,
    total: AtomicUsize,
    report: OnProgress<'a>,
}

impl<'a> Progress<'a> {
    pub fn new(total: usize, report: OnProgress<'a>) -> Self {
        report(0, total);
        Self {
            done: AtomicUsize::new(0),
            total: AtomicUsize::new(total),
            report,
        }
    }

    pub fn tick(&self) {
        let done = self.done.fetch_add(1, Relaxed) + 1;
        (self.report)(done, self.total.load(Relaxed).max(done));
    }
}

pub(super) struct WriteLog {
    expected: Vec<String>,
    done: Vec<String>,
    failed: Vec<String>,
}

impl WriteLog {
    pub fn new(plan: &TenantPlan) -> Self {
        Self {
            expected: expected(plan),
            done: Vec::new(),
            failed: Vec::new(),
        }
    }

    /// From here on, `plan` is what is left to send.
    pub fn replan(&mut self, plan: &TenantPlan, counter: &Progress) {
        let tried = self.done.iter().chain(&self.failed).cloned();
        let expected: Vec<_> = tried.chain(expected(plan)).collect();
        counter.total.fetch_add(expected.len(), Relaxed);
        counter.total.fetch_sub(self.expected.len(), Relaxed);
        self.expected = expected;
    }

    pub fn done(&mut self, what: String) {
        self.done.push(what);
    }

    pub fn failed(&mut self, what: String) {
        self.failed.push(what);
    }

    pub fn not_tried(&self) -> Vec<String> {
        let mut tried = self
            .done
            .iter()
            .chain(&self.failed)
            .map(String::as_str)
            .counts();
        let untried = |what: &&String| match tried.get_mut(what.as_str()) {
            Some(times @ 1..) => {
                *times -= 1;
                false
            }
            _ => true,
        };
        self.expected.iter().filter(untried).cloned().collect()
    }

    pub fn outcome(self) -> Outcome {
        Outcome {
            not_tried: self.not_tried(),
            done: self.done,
            failed: self.failed,
        }
    }
}
