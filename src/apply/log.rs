//! The log of one tenant's writes, with the problems and warnings that come up on the way.

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;

use super::recorder::Recorder;
use crate::api::{Error, Fault};
use crate::model::{Diagnostic, State, TenantKey, Write};
use crate::observe::Observation;
use crate::plan::{Deleted, LoggedWrite, Outcome, Step, TenantPlan, WriteResult};
use crate::receipts::Edit;
use crate::survey::OnProgress;

/// The tenant gets no further write. The reason is already in its log, or is an interruption.
pub struct Stop;

pub struct WriteLog {
    key: TenantKey,
    planned: Vec<Step>,
    outcome: Outcome,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl WriteLog {
    pub fn new(key: &TenantKey) -> Self {
        Self {
            key: key.clone(),
            planned: Vec::new(),
            outcome: Outcome::default(),
            problems: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// From here on, `steps` are all that is left to send.
    pub fn expect(&mut self, steps: Vec<Step>) {
        let tried = self.outcome.0.iter().map(|write| write.step.clone());
        self.planned = tried.chain(steps).collect();
    }

    pub fn record(&mut self, step: Step, result: WriteResult) {
        self.record_in(&State::default(), step, result);
    }

    /// As [`record`](Self::record). A deletion keeps the value that it had `before`.
    pub fn record_in(&mut self, before: &State, step: Step, result: WriteResult) {
        let deleted = match step.write() {
            Some(Write::RemoveUser(login)) => before.users.get(login).cloned().map(Deleted::User),
            Some(Write::DeleteGroup(name)) => before.groups.get(name).cloned().map(Deleted::Group),
            _ => None,
        };
        self.outcome.0.push(LoggedWrite {
            step,
            result,
            deleted,
        });
    }

    pub fn append(&mut self, other: Outcome) {
        self.outcome.0.extend(other.0);
    }

    /// Records a step by the API's answer. A failure is also a problem.
    pub fn count<T>(&mut self, step: Step, answer: Result<T, Error>) -> Result<T, Stop> {
        let (result, answer) = match answer {
            Ok(value) => (WriteResult::Done, Ok(value)),
            Err(error) if was_not_tried(&error) => return Err(Stop),
            Err(error) => (WriteResult::Failed, Err(self.cannot(&step, &error))),
        };
        self.record(step, result);
        answer
    }

    /// The writes that have ended so far.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The expected steps that have no result yet.
    pub fn not_tried(&self) -> impl Iterator<Item = &Step> {
        let holder = |step: &Step| step.write().and_then(Write::holder);
        let tried = self.outcome.0.iter().map(|write| &write.step);
        let mut tried = tried.into_group_map_by(|step| holder(step));
        self.planned.iter().filter(move |step| {
            let tried = tried.entry(holder(step)).or_default();
            let found = tried.iter().position(|other| other == step);
            found.map(|index| tried.swap_remove(index)).is_none()
        })
    }

    pub fn cannot(&mut self, what: impl Display, error: &Error) -> Stop {
        self.fail(error.cannot(what.to_string()))
    }

    pub fn fail(&mut self, problem: Diagnostic) -> Stop {
        self.problems.push(problem.in_tenant(&self.key));
        Stop
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning.in_tenant(&self.key));
    }

    /// Adds the writes, problems and warnings to those that `plan` has.
    pub fn close(mut self, plan: &mut TenantPlan) {
        for step in self.not_tried().cloned().collect_vec() {
            self.record(step, WriteResult::NotTried);
        }
        let outcome = plan.outcome.get_or_insert_default();
        outcome.0.extend(self.outcome.0);
        plan.problems.extend(self.problems);
        plan.warnings.extend(self.warnings);
    }
}

pub fn was_not_tried(error: &Error) -> bool {
    error.fault == Fault::Cancelled && !error.may_have_happened
}

/// One tenant, and where the results of its writes go.
pub(super) struct Destination<'a> {
    pub observation: &'a mut Observation,
    pub recorder: Recorder,
    pub progress: &'a Progress<'a>,
    pub log: &'a mut WriteLog,
}

impl Destination<'_> {
    pub fn count<T>(&mut self, step: Step, answer: Result<T, Error>) -> Result<T, Stop> {
        self.progress.advance(1);
        self.log.count(step, answer)
    }

    pub async fn save_before_write(&mut self, edits: Vec<Edit>) -> Result<(), Stop> {
        let saved = self.recorder.save_before_write(edits).await;
        saved.map_err(|problem| self.log.fail(*problem))
    }
}

/// How many of the run's writes have ended.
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

    /// A tenant that is planned again after its bring-up has `new` writes left, in place of `old`.
    pub fn replace(&self, old: usize, new: usize) {
        self.total.fetch_add(new, Relaxed);
        self.total.fetch_sub(old, Relaxed);
    }

    pub fn advance(&self, writes: usize) {
        let done = self.done.fetch_add(writes, Relaxed) + writes;
        (self.report)(done, self.total.load(Relaxed).max(done));
    }
}
