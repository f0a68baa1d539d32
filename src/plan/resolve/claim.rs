//! Matches declared entries with the live objects that they mean.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Diagnostic, Index, Miss, Name, Section, ambiguous};
use crate::plan::TenantPlan;
use crate::plan::input::Job;

/// The live label of each entry that has one. An exact match wins over one that differs in case.
pub(in crate::plan) fn claim<'s, 'i, T, I>(
    job: Job,
    kind: &str,
    section: &'s Section<Name, T>,
    live: &'i Index<I>,
    plan: &mut TenantPlan,
) -> BTreeMap<&'s Name, &'i Name> {
    let mut labels = BTreeMap::new();
    let mut taken = BTreeSet::new();
    for (name, entry) in &section.entries {
        match live.find(name) {
            Ok(label) if label != name && section.entries.contains_key(label) => {}
            Ok(label) if taken.insert(label) => drop(labels.insert(name, label)),
            Ok(label) => {
                let words = format!("{kind} {name} and another entry both mean {label} in ");
                let problem = Diagnostic::new("duplicate", (words, job.owner()));
                plan.problems.push(problem.at(&entry.at));
            }
            Err(Miss::Nothing) => {}
            Err(Miss::Several(labels)) => {
                let problem = ambiguous(kind, name, job.owner(), labels.iter());
                plan.problems.push(problem.at(&entry.at));
            }
        }
    }
    labels
}

/// The warning for what `only_declared` spares.
pub(in crate::plan) fn left_for_next_run(job: Job, count: usize, kind: &str) -> Option<Diagnostic> {
    (count > 0).then(|| {
        let words =
            format!(" has {count} undeclared {kind} that the plan could not show, so they stay");
        Diagnostic::new("left-for-next-run", (&job.declared.key, words))
            .hint("run apply again to see and remove them")
    })
}
