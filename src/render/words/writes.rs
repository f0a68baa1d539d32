//! What became of the writes, in words.

use crate::plan::{Outcome, WriteResult};

/// The writes that were done, those that failed and those that were not tried.
pub fn writes(outcome: &Outcome) -> [(&'static str, Vec<String>); 3] {
    let list = |result| outcome.steps(result).map(ToString::to_string).collect();
    [
        ("done", list(WriteResult::Done)),
        ("failed", list(WriteResult::Failed)),
        ("not tried", list(WriteResult::NotTried)),
    ]
}
