//! Compares `catalogue.yaml` with what a live tenant has.

use super::input::{Job, Stage};
use crate::access::some_of;
use crate::model::{CATALOGUE_FILE, Diagnostic, Product, UpgradeStep};

/// The warning for a tenant whose names were read, and are not those that its reviews go by.
pub(super) fn warning(job: Job) -> Option<Diagnostic> {
    let is_read =
        !job.is_offline() && job.stage == Stage::Ready && job.declared.problems.is_empty();
    // Before a template is in place, the names are a guess at what it will bring.
    let is_guess = (job.observed.upgrading).is_some_and(|begun| begun.reached == UpgradeStep::Sent);
    let entry = (job.declared.catalogue.as_ref()).filter(|_| is_read && !is_guess)?;
    let live = Product::of(&job.observed.contents?.catalogue);
    let sides = [
        ("only HorusBI has", live.beyond(&entry.product)),
        ("only the file has", entry.product.beyond(&live)),
    ];
    let sides = sides.iter().filter(|(_, parts)| !parts.is_empty());
    let sides: Vec<_> = sides
        .map(|(words, parts)| format!("{words} {}", some_of(parts.iter())))
        .collect();
    (!sides.is_empty()).then(|| {
        let words = format!(" differs from {CATALOGUE_FILE}: {}", sides.join("; "));
        job.diagnostic("catalogue-stale", words)
            .at(&entry.at)
            .hint("run `horus-sync catalogue`, and commit the file")
    })
}
