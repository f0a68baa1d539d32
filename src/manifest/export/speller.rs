//! Live names, grants and function rights as a manifest says them, or `None` where none can.

use crate::manifest::damage::{is_garbled, plain_login};
use crate::model::{
    Catalogue, ColumnKind, FunctionRight, Functions, FunctionsSpec, Grant, GrantSpec, Index,
    Located, Login, Name, Names, Place, Test, Text,
};

pub struct Speller {
    /// The place that it gives to all that it writes.
    at: Place,
}

impl Speller {
    pub fn new(at: Place) -> Self {
        Self { at }
    }

    pub fn put<T>(&self, value: T) -> Located<T> {
        let at = self.at.clone();
        Located { value, at }
    }

    pub fn can_write(login: &Login) -> bool {
        !login.as_str().is_empty() && plain_login(login.as_str()) == login.as_str()
    }

    /// The label, if a manifest that names it would resolve to the same thing.
    pub fn label<T>(&self, label: &Name, index: &Index<T>) -> Option<Located<Name>> {
        let is_found = index.find(label) == Ok(label) && !label.as_str().is_empty();
        is_found.then(|| self.put(label.clone()))
    }

    pub fn labels<T>(&self, labels: &Names, index: &Index<T>) -> Option<Vec<Located<Name>>> {
        labels.iter().map(|name| self.label(name, index)).collect()
    }

    pub fn grant(&self, table: &Name, grant: &Grant, catalogue: &Catalogue) -> Option<GrantSpec> {
        let Grant {
            filters,
            hide_columns,
            export,
            show_unlinked,
            expires,
        } = grant;
        let live = catalogue.tables.get(table)?;
        let columns = &live.columns;
        let filters = filters.iter().map(|filter| {
            let writable = match &filter.test {
                Test::Other(_) => false,
                Test::In(values) | Test::NotIn(values) if values.as_slice().is_empty() => false,
                test => {
                    let read = live
                        .kind_of(&filter.column)
                        .respelled(test, ColumnKind::read);
                    let is_sound =
                        |value: &Text| !value.trim().is_empty() && !is_garbled(value, false);
                    read.is_ok_and(|read| read == *test) && test.values().all(is_sound)
                }
            };
            let column = self.label(&filter.column, columns)?;
            writable.then(|| (column, filter.test.clone()))
        });
        Some(GrantSpec {
            table: self.label(table, &catalogue.tables)?,
            filters: filters.collect::<Option<_>>()?,
            hide_columns: self.labels(hide_columns, columns)?,
            export: *export,
            show_unlinked: *show_unlinked,
            expires: *expires,
        })
    }

    pub fn functions(&self, functions: &Functions) -> Option<FunctionsSpec> {
        let Functions {
            suites,
            allow,
            block,
        } = functions;
        let allow = allow.iter().map(|(function, rights)| {
            let readable = rights.contains(&FunctionRight::Read);
            readable.then(|| (self.put(function.clone()), rights.iter().copied().collect()))
        });
        Some(FunctionsSpec {
            suites: suites.iter().cloned().collect(),
            allow: allow.collect::<Option<_>>()?,
            block: block.iter().map(|name| self.put(name.clone())).collect(),
        })
    }
}
