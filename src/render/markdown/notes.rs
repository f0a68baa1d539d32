//! Errors and warnings, as bullets. One line of a blueprint may cause many, which share a bullet.

use itertools::Itertools;

use super::bullet::{Bullet, alike, and_more, examples};
use super::escape::{place, prose};
use crate::render::diagnostics::{GroupedDiagnostic, Severity};

/// Past this many warnings of one code, they share a bullet wherever they are written.
const MANY_WARNINGS: usize = 10;

pub fn bullets(icon: &str, all: &[&GroupedDiagnostic]) -> Vec<Bullet> {
    let of_code = all.iter().counts_by(|told| told.diagnostic.code);
    let kinds = alike(all, |told| {
        let code = told.diagnostic.code;
        let is_common =
            told.severity == Severity::Warning && of_code.get(code) > Some(&MANY_WARNINGS);
        let at = told.diagnostic.at.as_ref().filter(|_| !is_common);
        (code, at.map(|at| (&at.source.path, at.line)))
    });
    let bullets = kinds.into_iter().flat_map(|same| {
        let tenants = same.iter().flat_map(|told| &told.tenants).unique().count();
        let (shown, rest) = examples(same, tenants, |told| told.tenants.len().max(1));
        let last = shown.len();
        shown.into_iter().zip(1..).map(move |(told, position)| {
            let (at, hint) = (&told.diagnostic.at, &told.diagnostic.hint);
            let hint = hint
                .iter()
                .map(|hint| format!("  - Hint: {}\n", prose(hint)));
            let rest = if position == last { rest } else { 0 };
            Bullet {
                head: format!(
                    "- {icon} {}{}\n",
                    prose(&told.message()),
                    place(at.as_ref())
                ),
                details: hint.collect::<String>() + &and_more(rest),
                count: told.tenants.len().max(1) + rest,
            }
        })
    });
    bullets.collect()
}
