//! Checks the names in `settings.desk_tables`, where a typo could hide a table that a desk opens.

use foldhash::HashSet;

use super::assume;
use super::tenant_plan::TenantPlan;
use crate::model::{
    Catalogue, Desired, DeskTables, Diagnostic, Index, Located, Miss, Name, did_you_mean,
};

/// The names that do not find exactly one thing in a tenant's catalogue.
pub(super) fn misses(written: &DeskTables, catalogue: &Catalogue) -> Vec<Diagnostic> {
    fn miss<T>(kind: &str, index: &Index<T>, name: &Located<Name>) -> Option<Diagnostic> {
        let problem = index.resolve(kind, name, "any tenant").err()?;
        Some(problem.at(&name.at))
    }
    let each = written.iter().flat_map(|(desk, tables)| {
        let tables = tables
            .iter()
            .filter_map(|table| miss("table", &catalogue.tables, table));
        miss("desk", &catalogue.desks, desk)
            .into_iter()
            .chain(tables)
    });
    each.collect()
}

/// Returns the names that are surely wrong, and then those that may be. Tenants can be on different
/// versions of the template, so a name is wrong only if none of them has it.
pub(super) fn check(
    desired: &Desired,
    tenants: &[TenantPlan],
) -> (Vec<Diagnostic>, Vec<Diagnostic>) {
    // All these names stand in the root file.
    let spot = |miss: &Diagnostic| miss.at.as_ref().map(|at| (at.line, at.column));
    let mut known = tenants
        .iter()
        .filter_map(|tenant| tenant.desk_table_misses.as_ref());
    let first = known.next();
    let mut everywhere = first.cloned().unwrap_or_default();
    for misses in known {
        let spots: HashSet<_> = misses.iter().map(spot).collect();
        everywhere.retain(|miss| spots.contains(&spot(miss)));
    }
    if desired.desk_tables.is_empty() || (first.is_some() && everywhere.is_empty()) {
        return Default::default();
    }
    let named = assume::mentioned(desired.tenants.values().map(|tenant| &tenant.spec.value));
    if first.is_none() {
        return (Vec::new(), near_misses(&desired.desk_tables, &named));
    }
    // What a manifest names is checked there, and may come with an upgrade or a new tenant.
    let unnamed: HashSet<_> = misses(&desired.desk_tables, &named)
        .iter()
        .map(spot)
        .collect();
    everywhere.retain(|miss| miss.code == "ambiguous-name" || unnamed.contains(&spot(miss)));
    match tenants.len() < desired.tenants.len() {
        true => (Vec::new(), everywhere),
        false => (everywhere, Vec::new()),
    }
}

/// The manifests need not name every desk and table. So with nothing else to go by, a name is in
/// doubt only if it is close to one that they use, and that its own list lacks.
fn near_misses(written: &DeskTables, named: &Catalogue) -> Vec<Diagnostic> {
    fn doubts<T>(kind: &str, index: &Index<T>, list: Vec<&Located<Name>>) -> Vec<Diagnostic> {
        let listed: HashSet<_> = list.iter().flat_map(|name| index.alike(name)).collect();
        let unknown = list
            .iter()
            .filter(|name| index.find(name) == Err(Miss::Nothing));
        let each = unknown.filter_map(|name| {
            let others = index.labels().filter(|label| !listed.contains(label));
            let hint = did_you_mean(name.as_str(), others)?;
            let message = format!("no {kind} {} in the manifests", name.value);
            Some(
                Diagnostic::new("unknown-name", message)
                    .at(&name.at)
                    .hint(hint),
            )
        });
        each.collect()
    }
    let desks = doubts(
        "desk",
        &named.desks,
        written.iter().map(|(desk, _)| desk).collect(),
    );
    let tables = written
        .iter()
        .flat_map(|(_, tables)| doubts("table", &named.tables, tables.iter().collect()));
    desks.into_iter().chain(tables).collect()
}
