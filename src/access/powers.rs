//! What a person may do beyond seeing data: their groups' function rights, and datamarts they own.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::difference::{Difference, Power};
use super::side::Side;
use crate::model::{Functions, Login, Name, Names, User};

/// The default is that of someone outside the tenant. Rights that were not read are left out.
#[derive(Default, PartialEq)]
pub struct Powers<'a> {
    functions: SmallVec<&'a Functions, 2>,
    owns: SmallVec<(&'a Name, &'a Names), 1>,
}

impl<'a> Powers<'a> {
    pub fn of(side: &Side<'a>, login: &Login, user: &'a User) -> Self {
        Self {
            functions: side
                .groups_of(user)
                .filter_map(|(_, group)| group.functions.as_ref())
                .collect(),
            owns: side.owned_by(login).collect(),
        }
    }

    /// What is gained and what is lost on the way to `after`.
    pub fn differences(&self, after: &Self) -> Vec<Difference> {
        if self == after {
            return Vec::new();
        }
        let both_ways = [(true, self, after), (false, after, self)].into_iter();
        let differences = both_ways.filter_map(|(on, from, to)| {
            let powers = to.beyond(from);
            (!powers.is_empty()).then_some(Difference::Powers { powers, on })
        });
        differences.collect()
    }

    /// Nothing says whether one group's block wins over another's right, so each counts by itself.
    fn beyond(&self, other: &Self) -> Vec<Power> {
        let mut powers = &self.granted() - &other.granted();
        if self.functions.iter().any(|held| !held.suites.is_empty()) {
            let blocked = other.functions.iter().flat_map(|held| &held.block);
            let is_blocked = |alias: &Name| self.functions.iter().any(|f| f.block.contains(alias));
            let lifted = blocked.filter(|alias| !is_blocked(alias));
            powers.extend(lifted.cloned().map(Power::Unblocked));
        }
        for &(datamart, tables) in &self.owns {
            if let Ok(at) = other.owns.binary_search_by_key(&datamart, |(name, _)| name) {
                powers.extend(
                    tables
                        .difference(other.owns[at].1)
                        .map(|table| Power::OwnedTable {
                            datamart: datamart.clone(),
                            table: table.clone(),
                        }),
                );
            }
        }
        powers.into_iter().collect()
    }

    fn granted(&self) -> BTreeSet<Power> {
        let owned = self.owns.iter().map(|&(datamart, _)| datamart.clone());
        let mut powers: BTreeSet<_> = owned.map(Power::Owner).collect();
        for Functions {
            suites,
            allow,
            block: _,
        } in &self.functions
        {
            powers.extend(suites.iter().cloned().map(Power::Suite));
            for (alias, rights) in allow {
                for right in rights {
                    powers.insert(Power::Function(alias.clone(), *right));
                }
            }
        }
        powers
    }
}
