//! What became of the decisions under `reviews/`, and how far each tenant's review has come.

use foldhash::HashSet;
use itertools::Itertools;
use jiff::ToSpan;
use jiff::civil::Date;

use super::{AccessReview, Finding, FindingKind, Sources};
use crate::model::{Decision, LastLogin, Login, Name, TenantKey};

#[derive(Clone)]
pub struct PastDecision {
    pub decision: Decision,
    pub outcome: Outcome,
}

/// A decision beside what the platform has now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Kept,
    /// They were to be kept, and have left since.
    Left,
    Removed,
    /// They were to be removed, and still have access.
    NotRemoved,
}

pub(super) fn past_decisions(sources: &Sources, staff: &HashSet<&Login>) -> Vec<PastDecision> {
    let all = sources.desired.decisions.get(sources.key).into_iter();
    let is_staff = |login| staff.contains(login) || sources.desired.protect.is_staff(login);
    let of_customer = all.flatten().filter(|(login, _)| !is_staff(login));
    let judged = of_customer.map(|(login, decision)| {
        let is_there = sources.contents.state.users.contains_key(login);
        PastDecision {
            decision: decision.clone(),
            outcome: match (decision.is_removal(), is_there) {
                (false, true) => Outcome::Kept,
                (false, false) => Outcome::Left,
                (true, false) => Outcome::Removed,
                (true, true) => Outcome::NotRemoved,
            },
        }
    });
    judged.collect()
}

/// The state of a tenant's review, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    RemovalsPending(usize),
    /// Every decision is over a year old.
    Outdated,
    NotStarted,
    /// So many people have no decision from the last year.
    Undecided(usize),
    Complete,
}

impl Progress {
    /// As JSON spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RemovalsPending(_) => "removals-pending",
            Self::Outdated => "outdated",
            Self::NotStarted => "not-started",
            Self::Undecided(_) => "partial",
            Self::Complete => "complete",
        }
    }
}

/// What is kept of a tenant once its page is written.
pub struct Summary {
    pub key: TenantKey,
    pub name: Name,
    pub active: bool,
    pub seats: usize,
    pub idle_seats: Option<usize>,
    pub staff: usize,
    pub findings: Vec<(Login, FindingKind)>,
    /// The people who have a [`Doubt`](super::Doubt).
    pub uncertain: Vec<Login>,
    pub lacks_history: bool,
    pub progress: Progress,
    pub last_decided: Option<Date>,
    pub decisions: Vec<PastDecision>,
}

impl AccessReview<'_> {
    /// `None` if the API does not show everyone's last login.
    pub fn idle_seats(&self) -> Option<usize> {
        let mut logins = self.people.iter().map(|person| person.access.last_login);
        let findings = self.people.iter().flat_map(|person| &person.findings);
        let idle = findings.filter(|one| matches!(one, Finding::Idle | Finding::NeverSignedIn));
        (!logins.contains(&LastLogin::Unknown)).then(|| idle.count())
    }

    pub fn summary(&self) -> Summary {
        let people = || self.people.iter();
        let findings = people().flat_map(|person| {
            let kinds = person.findings.iter().map(|finding| finding.kind());
            kinds.map(|kind| (person.access.login.clone(), kind))
        });
        let uncertain = people().filter(|person| !person.doubts.is_empty());
        let days = self.decisions.iter().filter_map(|past| past.decision.date);
        Summary {
            key: self.key.clone(),
            name: self.name.clone(),
            active: self.active,
            seats: self.people.len(),
            idle_seats: self.idle_seats(),
            staff: self.staff,
            findings: findings.collect(),
            uncertain: uncertain.map(|one| one.access.login.clone()).collect(),
            lacks_history: self.lacks_history,
            progress: self.progress(),
            last_decided: days.max(),
            decisions: self.decisions.clone(),
        }
    }

    fn progress(&self) -> Progress {
        let a_year_ago = self.criteria.today().saturating_sub(1.year());
        let is_recent = |past: &&PastDecision| past.decision.date.is_none_or(|d| d >= a_year_ago);
        let recent = || self.decisions.iter().filter(is_recent);
        let kept = recent().filter(|past| past.outcome == Outcome::Kept);
        let is_pending = |past: &&PastDecision| past.outcome == Outcome::NotRemoved;
        let pending = self.decisions.iter().filter(is_pending).count();
        match self.people.len().saturating_sub(kept.count()) {
            _ if pending > 0 => Progress::RemovalsPending(pending),
            _ if self.decisions.is_empty() => Progress::NotStarted,
            _ if recent().next().is_none() => Progress::Outdated,
            0 => Progress::Complete,
            undecided => Progress::Undecided(undecided),
        }
    }
}
