//! A policy with its tables, columns and values found in one tenant's catalogue.

use itertools::Itertools;
use smallvec::SmallVec;

use crate::model::{
    Catalogue, Conditions, Diagnostic, Filter, Filters, Name, Pattern, Policy, Table,
};

pub struct Rule<'a> {
    pub policy: &'a Policy,
    pub tables: SmallVec<TableRule<'a>, 1>,
    /// What `table` names and this tenant lacks.
    pub missing: Vec<&'a Pattern>,
}

pub struct TableRule<'a> {
    pub label: &'a Name,
    pub table: &'a Table,
    pub rows_within: Filters,
    pub sees_rows: Option<Filters>,
}

impl<'a> Rule<'a> {
    /// It fails on a value that does not fit its column's type.
    pub fn new(policy: &'a Policy, catalogue: &'a Catalogue) -> Result<Self, Box<Diagnostic>> {
        let mut labels = SmallVec::<&Name, 4>::new();
        let mut missing = Vec::new();
        for glob in &policy.tables {
            let count = labels.len();
            labels.extend(catalogue.tables.matching(glob));
            missing.extend((labels.len() == count && !glob.is_glob()).then_some(&glob.value));
        }
        labels.sort_unstable();
        labels.dedup();
        let found = |label| Some((label, catalogue.tables.get(label)?));
        let tables = labels.into_iter().filter_map(found).map(|(label, table)| {
            let sees_rows = policy.require.sees_rows.as_ref();
            Ok::<_, Box<Diagnostic>>(TableRule {
                label,
                table,
                rows_within: filters(&policy.require.rows_within, table)?,
                sees_rows: sees_rows.map(|rows| filters(rows, table)).transpose()?,
            })
        });
        Ok(Self {
            policy,
            tables: tables.try_collect()?,
            missing,
        })
    }

    pub fn on(&self, label: &Name) -> Option<&TableRule<'a>> {
        let found = self
            .tables
            .binary_search_by_key(&label, |table| table.label);
        self.tables.get(found.ok()?)
    }
}

/// A column that the table lacks keeps its written name, and nothing can be proved about it.
fn filters(conditions: &Conditions, table: &Table) -> Result<Filters, Box<Diagnostic>> {
    let filters = conditions.iter().map(|(written, test)| {
        let column = table.columns.find(written).unwrap_or(written);
        Ok(Filter {
            test: table.kind_of(column).read_test(test, written)?,
            column: column.clone(),
        })
    });
    filters.collect()
}
