//! Looks for the filters that a template breaks or leaves wanting. Pure.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::access::{Side, some_of};
use crate::model::{
    Catalogue, DeclaredTenant, Diagnostic, Filter, Grant, GroupKind, GroupSpec, Holder, Name,
    Table, TenantContents, TenantSpec, finder, fold,
};
use crate::plan::{Action, Kind, TenantPlan};

/// Tells whose `tables` a manifest owns.
pub(super) struct Owners<'a> {
    spec: &'a TenantSpec,
    /// By each name that a declared group has or had, in lower case.
    groups: HashMap<String, (&'a Name, &'a GroupSpec)>,
}

impl<'a> Owners<'a> {
    pub fn new(spec: &'a TenantSpec) -> Self {
        let former = spec.groups.present().flat_map(|group| {
            let names = group.1.previously.iter();
            names.map(move |name| (fold(name.as_str()), group))
        });
        let current = spec
            .groups
            .present()
            .map(|group| (fold(group.0.as_str()), group));
        let groups = former.chain(current).collect();
        Self { spec, groups }
    }

    /// The live holder under its name in the manifest, if the manifest owns its `tables`.
    pub fn of(&self, live: &Holder) -> Option<Holder> {
        let (declared, rights) = match live {
            Holder::User(login) => (live.clone(), &self.spec.users.get(login)?.rights),
            Holder::Group(label) => {
                let (name, group) = *self.groups.get(&fold(label.as_str()))?;
                (Holder::Group(name.clone()), &group.rights)
            }
        };
        rights.tables.is_some().then_some(declared)
    }
}

/// Whether one of the filters is on a column that the table does not have.
pub(super) fn is_broken<'f>(table: &Table, filters: impl IntoIterator<Item = &'f Filter>) -> bool {
    (filters.into_iter()).any(|filter| table.columns.get(&filter.column).is_none())
}

/// Live filters whose column is gone, and that `plan` does not replace. HorusBI does not say what it
/// makes of one, so it may show every row.
pub(super) fn broken_filters(
    declared: &DeclaredTenant,
    contents: &TenantContents,
    plan: &TenantPlan,
) -> Vec<Diagnostic> {
    let (spec, state, catalogue) = (&declared.spec, &contents.state, &contents.catalogue);
    let removals = plan.changes.iter().filter(|c| c.action == Action::Delete);
    let removed: HashSet<_> = removals.map(|c| (c.kind, c.name.as_str())).collect();
    let is_removed = |holder: &Holder| match holder {
        Holder::Group(label) => removed.contains(&(Kind::Group, label.as_str())),
        Holder::User(login) => removed.contains(&(Kind::User, login.as_str())),
    };
    let breaks = |label: &Name, grant: &Grant| {
        (catalogue.tables.get(label)).is_some_and(|table| is_broken(table, grant.filters.iter()))
    };
    let (owners, mut broken) = (Owners::new(spec), Vec::new());
    for (holder, rights) in state.holders() {
        for (table, grant) in rights.tables.known().into_iter().flatten() {
            if breaks(table, grant) && owners.of(&holder).is_none() && !is_removed(&holder) {
                broken.push((table, holder.to_string()));
            }
        }
    }
    let datamart = finder(&spec.datamarts);
    for (key, held) in Side::datamart_grants(state) {
        let is_owned = datamart(key.datamart).is_some_and(|datamart| match key.holder {
            Holder::Group(_) => datamart.groups.is_some(),
            Holder::User(_) => datamart.users.is_some(),
        });
        let is_left = held.allowed && !is_owned && !is_removed(key.holder);
        if is_left && breaks(key.table, &held.grant) {
            broken.push((
                key.table,
                format!("{} in datamart {}", key.holder, key.datamart),
            ));
        }
    }
    let explain = |(table, holders): (&Name, Vec<String>)| {
        let message = format!(
            "the template leaves {table} without a column that filters it for {}",
            some_of(holders.iter())
        );
        let hint =
            "declare their grants with a filter on another column, or change them in HorusBI";
        Diagnostic::new("filter-broken", message)
            .in_tenant(&declared.key)
            .hint(hint)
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
    let by_id: HashMap<_, _> = now.tables.iter().map(|(_, new)| (new.id, new)).collect();
    let lost = before.catalogue.tables.iter().flat_map(|(label, old)| {
        let new = by_id.get(&old.id);
        let is_lost =
            move |column: &&Name| new.is_some_and(|new| new.columns.get(column).is_none());
        let columns = old.columns.labels().filter(is_lost);
        columns.map(move |column| format!("{label}.{column}"))
    });
    let is_built_in = |holder: &Holder| {
        let group = holder
            .group()
            .and_then(|label| before.state.groups.get(label));
        group.is_some_and(|group| group.kind != GroupKind::Ordinary)
    };
    let owners = Owners::new(&declared.spec);
    let unseen = before.state.holders().filter(|(holder, rights)| {
        rights.tables.known().is_none() && !is_built_in(holder) && owners.of(holder).is_none()
    });
    let (lost, unseen) = (
        lost.collect_vec(),
        unseen.map(|(holder, _)| holder).collect_vec(),
    );
    (!lost.is_empty() && !unseen.is_empty()).then(|| {
        let message = format!(
            "the template dropped {}, and the API does not show whether that filtered {}",
            some_of(lost.iter()),
            some_of(unseen.iter())
        );
        Diagnostic::new("filters-unchecked", message)
            .in_tenant(&declared.key)
            .hint("check their grants in HorusBI's console")
    })
}
