//! Exit codes.

use std::process::ExitCode;

use crate::plan::{Plan, Status};

/// Ordered so that the strongest is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    Pending,
    Held,
    Error,
}

impl Exit {
    /// Pending changes count only with `--detailed-exitcode`, and resends never do.
    pub fn of(plan: &Plan, detailed: bool) -> Self {
        if plan.has_problems() {
            Self::Error
        } else if plan.count(Status::Held) > 0 {
            Self::Held
        } else if detailed && plan.count(Status::Pending) > 0 {
            Self::Pending
        } else {
            Self::Done
        }
    }

    /// The process is about to end, which frees a fleet's data faster than dropping it does.
    pub fn leaving<T>(self, data: T) -> Self {
        std::mem::forget(data);
        self
    }

    pub fn unless(failed: bool) -> Self {
        if failed { Self::Error } else { Self::Done }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::Error => 1,
            Exit::Pending => 2,
            Exit::Held => 3,
        })
    }
}
