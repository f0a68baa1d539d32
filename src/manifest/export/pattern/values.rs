//! What stands for each value in a pattern: a constant, a param or a column, and what that is called.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use itertools::Itertools;

use super::shape::{Entry, with_values};
use super::{PEOPLE, is_nearly_all};
use crate::manifest::expand::Piece;
use crate::manifest::export::names::without_accents;
use crate::manifest::fit::template::spelled;
use crate::manifest::fit::tree::texts;
use crate::manifest::write::Yaml;

/// The text in lower case, without accents and with `_` between its words, if it has any.
pub fn word(text: &str) -> Option<String> {
    let text = without_accents(text);
    let words = text.split(|c: char| !c.is_alphanumeric());
    let word = words.filter(|word| !word.is_empty()).take(6).join("_");
    (!word.is_empty()).then(|| word.to_lowercase())
}

/// Gives each name once.
#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn without<const N: usize>(taken: [&str; N]) -> Self {
        Self(taken.map(str::to_owned).into())
    }

    pub fn take(&mut self, wish: &str) -> String {
        let numbered = (2..).map(|number| format!("{wish}_{number}"));
        let mut names = [wish.to_owned()].into_iter().chain(numbered);
        names
            .find(|name| self.0.insert(name.clone()))
            .unwrap_or_default()
    }
}

/// The most frequent item and its count. In a tie, the first.
pub fn most_common<T: Copy + Eq + Hash>(
    items: impl Iterator<Item = T> + Clone,
) -> Option<(T, usize)> {
    let counts = items.clone().counts();
    let item = items.min_by_key(|item| Reverse(counts[item]))?;
    Some((item, counts[&item]))
}

/// What one entry has for a placeholder: sorted values.
pub type Cell<'a> = Vec<&'a str>;

/// A placeholder, and its values in each entry of a pattern.
pub struct Column<'a> {
    pub name: String,
    pub cells: Vec<Cell<'a>>,
}

impl Column<'_> {
    pub fn placeholder(&self) -> String {
        spelled(Piece::Each(&self.name))
    }
}

/// The params of one blueprint.
pub struct Params<'a> {
    pub names: Names,
    /// By what a value is, such as a column, the first param for it and each tenant's value.
    values: BTreeMap<String, (String, BTreeMap<usize, Cell<'a>>)>,
}

impl Default for Params<'_> {
    fn default() -> Self {
        Self {
            names: Names::without(["tenant", "each", PEOPLE, "login", "name", "role"]),
            values: BTreeMap::new(),
        }
    }
}

impl<'a> Params<'a> {
    /// A param with these values for a part of `entry`. The one that is called `wish` serves again
    /// if it has them.
    fn with(&mut self, wish: &str, entry: &str, values: BTreeMap<usize, Cell<'a>>) -> String {
        let longer = word(entry).map_or_else(|| wish.into(), |entry| format!("{entry}_{wish}"));
        let Some((name, known)) = self.values.get(wish) else {
            let name = self.names.take(if self.names.0.contains(wish) {
                &longer
            } else {
                wish
            });
            self.values.insert(wish.into(), (name.clone(), values));
            return name;
        };
        let alike = values
            .iter()
            .filter(|(tenant, cell)| known.get(tenant) == Some(cell));
        match is_nearly_all(alike.count(), values.len()) {
            true => name.clone(),
            false => self.names.take(&longer),
        }
    }

    /// The entries' shape with something in the place of each value. `columns` has what their
    /// names already tell, and gets the values that differ within a tenant. `name` names such a column.
    /// `title` is what the entries are called, in case a param needs it in its name.
    pub fn generalise(
        &mut self,
        title: &str,
        entries: &[&'a Entry],
        columns: &mut Vec<Column<'a>>,
        mut name: impl FnMut(String, &[Cell]) -> String,
    ) -> Option<Yaml> {
        let (first, mut position) = (entries.first()?, 0);
        let tenants = entries.iter().map(|entry| entry.tenant).dedup().count();
        let is_generated = !columns.is_empty();
        let mut replace = |words: &[&str], _: &Yaml| {
            let values = entries
                .iter()
                .filter_map(|entry| entry.values.get(position));
            let cells = values.clone().map(|value| texts(Some(value)).collect_vec());
            let cells = cells.collect_vec();
            let usual = most_common(values);
            position += 1;

            let is_usual = |count| is_nearly_all(count, cells.len());
            let equals = |column: &&Column| {
                is_usual(
                    column
                        .cells
                        .iter()
                        .zip(&cells)
                        .filter(|(a, b)| a == b)
                        .count(),
                )
            };
            let owned = || entries.iter().zip(&cells);
            let is_key = is_usual(
                owned()
                    .filter(|(entry, cell)| cell[..] == [entry.tenant_key])
                    .count(),
            );
            let by_tenant = owned().map(|(entry, cell)| (entry.tenant, cell.clone()));
            let by_tenant: BTreeMap<_, _> = by_tenant.rev().collect();
            let repeats = owned()
                .filter(|(entry, cell)| by_tenant[&entry.tenant] == **cell)
                .count();
            let is_per_tenant = cells.len() * 2 >= tenants * 3
                && is_nearly_all(repeats - by_tenant.len(), cells.len() - by_tenant.len());
            let wish = word(&words.join(" ")).unwrap_or_else(|| "value".into());
            Yaml::Text(match (columns.iter().find(equals), usual) {
                (Some(column), _) => column.placeholder(),
                (_, Some((value, count))) if is_usual(count) => return value.clone(),
                _ if is_key => spelled(Piece::Param("tenant")),
                _ if !is_generated || is_per_tenant => {
                    spelled(Piece::Param(&self.with(&wish, title, by_tenant)))
                }
                _ => {
                    let name = name(wish, &cells);
                    let column = Column { name, cells };
                    let placeholder = column.placeholder();
                    columns.push(column);
                    placeholder
                }
            })
        };
        Some(with_values(
            first.part,
            &first.name,
            &first.shape,
            &mut replace,
        ))
    }
}
