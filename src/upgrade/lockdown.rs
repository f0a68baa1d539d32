//! Works out which tables to shut, and for whom, when filters could not follow a template. Pure.
//!
//! The API cannot pause a tenant's own schedules, and the next one fills the empty tables.

use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;

use super::checks::{Owners, is_broken};
use crate::access::{Limits, Side, View, Viewer};
use crate::model::{
    Catalogue, DeclaredTenant, Grant, Grants, Holder, Login, Name, ShutTables, State, Table,
    TableId, Tables, TenantContents, User, Write,
};

#[derive(Default)]
pub(super) struct Lockdown {
    pub writes: Vec<(Write, ShutTables)>,
    /// People who lack a filter, and whose grants no manifest owns or the API does not show.
    pub beyond_reach: Vec<Holder>,
}

impl Lockdown {
    /// Shuts each table on which a holder has a broken filter, each `emptied` one on which they lack a
    /// limit that the manifest gives them, and each `new` one that is left open to them. `wanted` is
    /// what the manifest alone says.
    pub fn new(
        declared: &DeclaredTenant,
        (wanted, named): &(State, Catalogue),
        contents: &TenantContents,
        emptied: &[TableId],
        new: &[&Name],
        today: Date,
    ) -> Self {
        let (catalogue, mut live) = (&contents.catalogue, contents.state.clone());
        let owners = &Owners::new(&declared.spec);
        let written = named.tables.labels();
        let written = written.filter_map(|name| Some((catalogue.tables.find(name).ok()?, name)));
        let written = written.into_group_map();
        let lacks = |has: &View, wants: &View, label: &Name, table: &Table| {
            let names = written.get(label).filter(|_| emptied.contains(&table.id));
            let mut wants = names.into_iter().flatten().map(|name| wants.limits(name));
            has.limits(label).is_some_and(|has| {
                is_broken(table, has.filters.iter().copied())
                    || wants.any(|wanted| wanted.is_none_or(|wanted| !meets(&has, &wanted, table)))
            })
        };
        // Groups come first, so that a user is written only where no group shuts the table for them.
        let holders = live.holders().map(|(holder, _)| holder);
        let (groups, users): (Vec<_>, Vec<_>) = holders.partition(|h| h.group().is_some());
        let mut lockdown = Self::default();
        for holders in [groups, users] {
            let (live_side, wanted_side) = (Side::new(&live), Side::new(wanted));
            let lacking = |holder: Holder| {
                let as_declared = owners.of(&holder).unwrap_or_else(|| holder.clone());
                let (has, wants) = (person(&live, &holder), person(wanted, &as_declared));
                let mut viewer =
                    Viewer::new(catalogue, today).with_desk_tables(&declared.desk_tables);
                let has = viewer.view(&live_side, &has.0, &has.1);
                let wants = Viewer::new(named, today).view(&wanted_side, &wants.0, &wants.1);
                let tables = catalogue.tables.iter();
                let tables = tables.filter(|(label, table)| {
                    let is_left_open = |elsewhere| viewer.is_left_open(&has, label, elsewhere);
                    lacks(&has, &wants, label, table)
                        || (new.contains(label) && (is_left_open(&has) || is_left_open(&wants)))
                });
                let tables = tables.map(|(label, _)| label.clone()).collect_vec();
                (!tables.is_empty()).then_some(ShutTables { holder, tables })
            };
            for shut in holders.into_iter().filter_map(lacking).collect_vec() {
                lockdown.shut(shut, owners, &mut live, catalogue);
            }
        }
        lockdown
    }

    fn shut(&mut self, shut: ShutTables, owners: &Owners, live: &mut State, catalogue: &Catalogue) {
        // With no column to filter on, a grant would only open the table.
        let has_columns = |label: &Name| {
            (catalogue.tables.get(label)).is_some_and(|t| t.columns.labels().next().is_some())
        };
        let can_shut = owners.of(&shut.holder).is_some() && shut.tables.iter().all(has_columns);
        let rights = live.rights_mut(&shut.holder);
        match rights.map(|rights| &mut rights.tables).filter(|_| can_shut) {
            Some(Grants::Known(tables)) => {
                *tables = with_denied(tables, &shut.tables, catalogue);
                let write = Write::tables(shut.holder.clone(), tables.clone());
                self.writes.push((write, shut));
            }
            // The group's members are looked at one by one.
            _ if shut.holder.group().is_some() => {}
            _ => self.beyond_reach.push(shut.holder),
        }
    }
}

/// The user, or for a group, someone who is in it and has nothing else.
fn person(state: &State, holder: &Holder) -> (Login, User) {
    let (login, user) = match holder {
        Holder::User(login) => (login.clone(), state.users.get(login).cloned()),
        Holder::Group(_) => (Login::new(""), None),
    };
    let mut user = user.unwrap_or_default();
    user.groups.extend(holder.group().cloned());
    (login, user)
}

/// Whether a holder has every filter and hidden column that is `wanted`, by the manifest's names.
fn meets(has: &Limits, wanted: &Limits, table: &Table) -> bool {
    let is = |written: &Name, label: &Name| table.columns.find(written) == Ok(label);
    let hides = |column: &&Name| has.hidden.iter().any(|hidden| is(column, hidden));
    wanted.hidden.iter().all(hides)
        && wanted.filters.iter().all(|wanted| {
            (has.filters.iter()).any(|f| is(&wanted.column, &f.column) && f.test == wanted.test)
        })
}

/// The grants, with nothing shown of the `denied` tables. Tables and columns that are gone are left
/// out, since the API refuses them.
fn with_denied(tables: &Tables, denied: &[Name], catalogue: &Catalogue) -> Tables {
    let grants = catalogue.tables.iter().filter_map(|(label, table)| {
        let grant = match tables.get(label) {
            Some(old) if !denied.contains(label) && !is_broken(table, old.filters.iter()) => {
                let mut grant = Grant::clone(old);
                grant
                    .hide_columns
                    .retain(|c| table.columns.get(c).is_some());
                grant
            }
            None if !denied.contains(label) => return None,
            _ => Grant::deny_all(table),
        };
        Some((label.clone(), Arc::new(grant)))
    });
    grants.collect()
}
