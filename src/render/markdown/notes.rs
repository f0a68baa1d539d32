//! Errors and warnings, as bullets.

use super::budget::{Budget, Noun, folded, list};
use super::escape::{place, prose};
use crate::render::count;
use crate::render::diagnostics::GroupedDiagnostic;

/// Errors that get room before even the risks: enough to say why the report may be wrong.
const FIRST_ERRORS: usize = 5;

const ERRORS: Noun = ("error", "errors");

pub fn first_errors(errors: &[&GroupedDiagnostic], budget: &mut Budget) -> String {
    let first = errors.get(..FIRST_ERRORS).unwrap_or(errors);
    list("Errors", &bullets("❌", first, ERRORS, budget))
}

pub fn other_errors(errors: &[&GroupedDiagnostic], budget: &mut Budget) -> String {
    let others = errors.get(FIRST_ERRORS..).unwrap_or_default();
    let shown = bullets("❌", others, ERRORS, budget);
    folded(
        &count(shown.len(), "more error", "more errors"),
        &shown.concat(),
    )
}

pub fn warnings(warnings: &[&GroupedDiagnostic], budget: &mut Budget) -> String {
    list(
        "Warnings",
        &bullets("⚠️", warnings, ("warning", "warnings"), budget),
    )
}

fn bullets(icon: &str, all: &[&GroupedDiagnostic], noun: Noun, budget: &mut Budget) -> Vec<String> {
    let bullet = |told: &&GroupedDiagnostic| {
        let (at, hint) = (&told.diagnostic.at, &told.diagnostic.hint);
        let hint: String = hint
            .iter()
            .map(|h| format!("  - Hint: {}\n", prose(h)))
            .collect();
        format!(
            "- {icon} {}{}\n{hint}",
            prose(&told.message()),
            place(at.as_ref())
        )
    };
    budget.fit(all, noun, |_| 1, bullet)
}
