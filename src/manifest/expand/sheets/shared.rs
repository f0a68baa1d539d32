//! One file for many tenants. A param's `where` picks a tenant's rows through an index, and rows
//! that no tenant picks are checked: a slip in such a row would remove a person.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use crate::manifest::damage::{is_garbled, is_mangled, is_null, without_zero_decimals};
use crate::manifest::expand::params::Condition;
use crate::manifest::expand::rows::{RowSet, texts};
use crate::manifest::node::Node;
use crate::model::{Diagnostic, Place, Text, first_of, fold};

/// One tenant's condition on one column.
pub struct Claim {
    pub tenant: Text,
    pub condition: Condition,
    /// All the rows of the file, and the index of the column among their cells.
    pub set: Arc<RowSet>,
    pub column: usize,
}

impl Claim {
    fn values(&self) -> impl Iterator<Item = String> {
        self.condition.values.iter().map(|value| fold(value))
    }
}

/// The rows that meet all of one tenant's `claims`. To leave it none is an error.
pub fn select(set: &RowSet, claims: &[Claim], path: &Node) -> Result<RowSet, Box<Diagnostic>> {
    let tests = claims
        .iter()
        .map(|claim| (claim.column, claim.values().collect()));
    let (numbers, _) = set.passing(&tests.collect_vec());
    if let Some(first) = claims.first().filter(|_| numbers.is_empty()) {
        let asked = |Claim { condition, .. }: &Claim| {
            format!("{} {}", condition.heading, condition.values.join(" or "))
        };
        let asked = claims.iter().map(asked).join(" and ");
        let message = format!("no row of {} has {asked}", path.quoted());
        let hint = "check the file and where; to mean nobody, set this tenant's param to []";
        let problem = Diagnostic::new("empty-csv", message).hint(hint);
        return Err(problem.at(&first.condition.at).into());
    }
    let mut own = RowSet::new(set.columns.clone(), set.secret, set.guessed);
    own.rows = numbers.into_iter().map(|at| set.rows[at].clone()).collect();
    Ok(own)
}

/// What is wrong with the rows that no tenant takes.
#[derive(Default)]
pub struct StrayRows {
    /// By the key of the tenant that they stop.
    pub problems: BTreeMap<Text, Vec<Diagnostic>>,
    pub warnings: Vec<Diagnostic>,
}

impl StrayRows {
    /// `claims` are those of all tenants on one column of one file.
    pub fn check(&mut self, claims: &[Claim]) {
        let Some(first) = claims.first() else { return };
        let (set, column, heading) = (&first.set, &first.column, &first.condition.heading);
        let mut is_taken = vec![false; set.rows.len()];
        let mut alike = HashMap::<_, Vec<_>>::default();
        for claim in claims {
            for value in &claim.condition.values {
                alike
                    .entry(loosely(value))
                    .or_default()
                    .push((claim, value));
            }
        }
        for value in claims.iter().flat_map(Claim::values).unique() {
            let taken = set.having(*column, &value).iter();
            taken.for_each(|number| is_taken[*number] = true);
        }
        // A condition that is the same for all, such as `status: Ativo`, leaves rows out on purpose.
        let names_tenants = claims.iter().any(|claim| {
            let values = &claim.condition.values;
            *values != first.condition.values || values.iter().any(|v| v.contains(&*claim.tenant))
        });
        let strays = set.rows.iter().zip(is_taken).filter(|(_, taken)| !taken);
        let cells = strays.flat_map(|(row, _)| texts(&row.cells[*column]).map(move |t| (row, t)));
        let shown = |text| {
            if set.secret && !names_tenants {
                "a value"
            } else {
                text
            }
        };
        let (mut unknown, mut ownerless) = (Vec::new(), None);
        for (row, text) in cells.unique_by(|(_, text)| *text) {
            let at = row.place_of(*column);
            let is_lost = is_null(text)
                || ["", "na", "nd", "nan"].contains(&&*loosely(text))
                || is_mangled(text)
                || is_garbled(text, set.guessed);
            if let Some(meant) = alike.get(&loosely(text)).filter(|_| !text.is_empty()) {
                for (claim, value) in meant {
                    let message = format!(
                        "this row has {heading} {}, which differs only in spelling from {value}",
                        shown(text)
                    );
                    let hint = "correct the row, or list both spellings under where; pad restores leading zeros";
                    self.stop(claim, stray(message, &at).hint(hint));
                }
            } else if is_lost {
                ownerless.get_or_insert(at);
            } else {
                unknown.push((text, at));
            }
        }
        if !names_tenants {
            return;
        }
        if let Some(at) = ownerless {
            let message = format!(
                "the cell under {heading} is empty or damaged, so this row could belong to any tenant"
            );
            let problem = stray(message, &at).hint("fill it in, or delete the row");
            claims
                .iter()
                .for_each(|claim| self.stop(claim, problem.clone()));
        }
        if let Some((_, at)) = unknown.first() {
            let values = first_of(5, unknown.iter().map(|(text, _)| text));
            let message = format!("no tenant takes the rows with {heading} {values}");
            let hint = "if that is a typing mistake, correct it: a person whose row no tenant takes is removed";
            self.warnings.push(stray(message, at).hint(hint));
        }
    }

    fn stop(&mut self, claim: &Claim, problem: Diagnostic) {
        let problems = self.problems.entry(claim.tenant.clone()).or_default();
        problems.push(problem.also("the rows are chosen here", &claim.condition.at));
    }
}

fn stray(message: String, at: &Place) -> Diagnostic {
    Diagnostic::new("unused-row", message).at(at)
}

/// A value without what spreadsheets and people lose: leading zeros, accents and punctuation.
fn loosely(text: &str) -> String {
    let letters = without_zero_decimals(text)
        .nfkd()
        .filter(|c| c.is_alphanumeric());
    let letters = letters.flat_map(char::to_lowercase);
    letters.skip_while(|c| *c == '0').collect()
}
