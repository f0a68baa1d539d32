//! Errors and warnings, as bullets. One line of a blueprint may cause many, which share a bullet.

use itertools::Itertools;

use super::bullet::{Alike, Bullet, alike, examples};
use super::escape::{LONGEST, place, prose};
use crate::render::diagnostics::{GroupedDiagnostic, Severity};

/// Past this many warnings of one code, they share a bullet wherever they are written.
const MANY_WARNINGS: usize = 10;

pub fn bullets(icon: &str, all: &[&GroupedDiagnostic]) -> Vec<Bullet> {
    let of_code = all.iter().counts_by(|told| told.diagnostic.code);
    let kinds = alike(all.iter().copied(), |told| {
        let code = told.diagnostic.code;
        let is_common =
            told.severity == Severity::Warning && of_code.get(code) > Some(&MANY_WARNINGS);
        let at = told.diagnostic.at.as_ref().filter(|_| !is_common);
        (code, at.map(|at| (&at.source.path, at.line)))
    });
    let text = |told: &&GroupedDiagnostic| {
        let (message, at) = (prose(&told.message()), place(told.diagnostic.at.as_ref()));
        let hint = match &told.diagnostic.hint {
            None => String::new(),
            // Such a hint holds lines to paste, which are of no use once they are cut.
            Some(hint) if hint.len() > LONGEST => "  - Hint: see `--format text`\n".into(),
            Some(hint) => format!("  - Hint: {}\n", prose(hint)),
        };
        format!("- {icon} {message}{at}\n{hint}")
    };
    let bullets = kinds.into_iter().flat_map(|Alike { all, .. }| {
        let tenants = all.iter().flat_map(|told| &told.tenants).unique().count();
        examples(all, tenants, |told| told.tenants.len().max(1), text)
    });
    bullets.collect()
}
