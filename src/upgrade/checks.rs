//! Looks for the filters that a template breaks or leaves wanting. Pure.

use itertools::Itertools;

use crate::access::{Side, some_of};
use crate::model::{
    Catalogue, DeclaredTenant, Diagnostic, Grant, GroupKind, Holder, Name, State, TenantContents,
    TenantSpec, User,
};
use crate::plan::{Action, Kind, TenantPlan};

/// A grant that reaches a holder. One that is not `allowed` blocks its table.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub table: &'a Name,
    pub grant: &'a Grant,
    pub allowed: bool,
}

/// The holder's own grants, those in datamarts, and for a user those of their groups.
pub(super) fn held<'a>(state: &'a State, holder: &Holder) -> Vec<Held<'a>> {
    let own = state
        .rights(holder)
        .and_then(|rights| rights.tables.known());
    let own = own.into_iter().flatten().map(|(table, grant)| Held {
        table,
        grant,
        allowed: true,
    });
    let mut all = own.collect_vec();
    for datamart in state.datamarts.values() {
        let from_first = datamart.grants.range((holder.clone(), Name::new(""))..);
        let theirs = from_first.take_while(|((whose, _), _)| whose == holder);
        all.extend(theirs.map(|((_, table), held)| Held {
            table,
            grant: &held.grant,
            allowed: held.allowed,
        }));
    }
    if let Holder::User(login) = holder {
        let groups = state.users.get(login).into_iter().flat_map(|u| &u.groups);
        all.extend(groups.flat_map(|group| held(state, &Holder::Group(group.clone()))));
    }
    all
}

/// Whether the grant filters on a column that its table does not have.
pub(super) fn is_broken(catalogue: &Catalogue, table: &Name, grant: &Grant) -> bool {
    catalogue.tables.get(table).is_some_and(|table| {
        let mut filters = grant.filters.iter();
        filters.any(|filter| table.columns.get(&filter.column).is_none())
    })
}

/// The live holder under its name in the manifest, if the manifest owns its `tables`.
pub(super) fn owner(spec: &TenantSpec, live: &Holder) -> Option<Holder> {
    match live {
        Holder::User(login) => spec
            .users
            .get(login)?
            .rights
            .tables
            .as_ref()
            .map(|_| live.clone()),
        Holder::Group(label) => {
            let (name, group) = spec.group_called(label)?;
            group
                .rights
                .tables
                .as_ref()
                .map(|_| Holder::Group(name.clone()))
        }
    }
}

/// Live filters whose column is gone, and that `plan` does not replace. HorusBI does not say what it
/// makes of one, so it may show every row.
pub(super) fn broken_filters(
    declared: &DeclaredTenant,
    contents: &TenantContents,
    plan: &TenantPlan,
) -> Vec<Diagnostic> {
    let (spec, state, catalogue) = (&declared.spec, &contents.state, &contents.catalogue);
    let is_removed = |holder: &Holder| {
        let who = match holder {
            Holder::Group(label) => (Kind::Group, label.as_str()),
            Holder::User(login) => (Kind::User, login.as_str()),
        };
        let mut removals = plan.changes.iter().filter(|c| c.action == Action::Delete);
        removals.any(|change| (change.kind, change.name.as_str()) == who)
    };
    let mut broken = Vec::new();
    for (holder, rights) in state.holders() {
        for (table, grant) in rights.tables.known().into_iter().flatten() {
            if is_broken(catalogue, table, grant)
                && owner(spec, &holder).is_none()
                && !is_removed(&holder)
            {
                broken.push((table, holder.to_string()));
            }
        }
    }
    for (key, held) in Side::datamart_grants(state) {
        let mut declared = spec.datamarts.iter();
        let declared = declared.find(|(name, _)| name.is_like(key.datamart));
        let is_owned = declared.is_some_and(|(_, datamart)| match key.holder {
            Holder::Group(_) => datamart.groups.is_some(),
            Holder::User(_) => datamart.users.is_some(),
        });
        let is_left = held.allowed && !is_owned && !is_removed(key.holder);
        if is_left && is_broken(catalogue, key.table, &held.grant) {
            broken.push((
                key.table,
                format!("{} in datamart {}", key.holder, key.datamart),
            ));
        }
    }
    let explain = |(table, holders): (&Name, Vec<String>)| {
        let message = format!(
            "tenant {}: the template leaves {table} without a column that filters it for {}",
            declared.key,
            some_of(holders.iter())
        );
        let hint =
            "declare their grants with a filter on another column, or change them in HorusBI";
        Diagnostic::new("filter-broken", message).hint(hint)
    };
    let by_table = broken.into_iter().into_group_map();
    by_table.into_iter().sorted().map(explain).collect()
}

/// Grants that the API does not show, and that the manifest does not replace, may filter on a column
/// that the template has dropped. `before` is the tenant as it was.
pub(super) fn unchecked(
    declared: &DeclaredTenant,
    before: &TenantContents,
    now: &Catalogue,
) -> Option<Diagnostic> {
    let lost = before.catalogue.tables.iter().flat_map(|(label, old)| {
        let new = now.tables.iter().find(|(_, new)| new.id == old.id);
        let is_lost =
            move |column: &&Name| new.is_some_and(|(_, t)| t.columns.get(column).is_none());
        let columns = old.columns.labels().filter(is_lost);
        columns.map(move |column| format!("{label}.{column}"))
    });
    let is_built_in = |holder: &Holder| {
        let group = holder
            .group()
            .and_then(|label| before.state.groups.get(label));
        group.is_some_and(|group| group.kind != GroupKind::Ordinary)
    };
    let unseen = before.state.holders().filter(|(holder, rights)| {
        rights.tables.known().is_none()
            && !is_built_in(holder)
            && owner(&declared.spec, holder).is_none()
    });
    let (lost, unseen) = (
        lost.collect_vec(),
        unseen.map(|(holder, _)| holder).collect_vec(),
    );
    (!lost.is_empty() && !unseen.is_empty()).then(|| {
        let message = format!(
            "tenant {}: the template dropped {}, and the API does not show whether that filtered {}",
            declared.key,
            some_of(lost.iter()),
            some_of(unseen.iter())
        );
        Diagnostic::new("filters-unchecked", message).hint("check their grants in HorusBI's console")
    })
}

/// A desk shows every table. So someone who is filtered by a column elsewhere, and not on a new
/// table that has it too, sees rows that they probably should not. `state` is the manifest's.
pub(super) fn open_to_the_filtered(
    declared: &DeclaredTenant,
    state: &State,
    catalogue: &Catalogue,
    table: &Name,
) -> Option<Diagnostic> {
    let columns = &catalogue.tables.get(table)?.columns;
    let is_exposed = |login, user: &User| {
        let groups = user.groups.iter().filter_map(|name| state.groups.get(name));
        let mut rights = groups.map(|group| &group.rights).chain([&user.rights]);
        let (here, elsewhere): (Vec<_>, Vec<_>) = (held(state, &Holder::User(login)).into_iter())
            .partition(|held| catalogue.tables.find(held.table) == Ok(table));
        let mut filters = elsewhere.iter().flat_map(|held| held.grant.filters.iter());
        here.is_empty()
            && rights.any(|rights| !rights.desks.is_empty())
            && filters.any(|filter| columns.find(&filter.column).is_ok())
    };
    let exposed = state
        .users
        .iter()
        .filter(|(login, user)| is_exposed((*login).clone(), user));
    let exposed = exposed.map(|(login, _)| login).collect_vec();
    (!exposed.is_empty()).then(|| {
        let message = format!(
            "tenant {}: the new table {table} shows all its rows to {}, whom one of its columns filters on other tables",
            declared.key,
            some_of(exposed.iter())
        );
        let hint = format!("filter {table} for them and apply; a policy on it stops such an upgrade");
        Diagnostic::new("new-table-open", message).hint(hint)
    })
}
