//! Checks the names in `settings.desk_tables`, where a typo could hide a table that a desk opens.

use foldhash::HashSet;

use super::assume;
use super::tenant_plan::TenantPlan;
use crate::model::{
    Catalogue, Desired, DeskTables, Diagnostic, Index, Located, Miss, Name, Place,
    did_you_mean_after,
};

/// The names that do not find exactly one thing in a tenant's catalogue.
pub(super) fn misses(written: &DeskTables, catalogue: &Catalogue) -> Vec<Diagnostic> {
    fn miss<T>(
        kind: &str,
        index: &Index<T>,
        name: &Located<Name>,
        told: usize,
    ) -> Option<Diagnostic> {
        let problem = index.resolve(kind, name, "any tenant", told).err()?;
        Some(problem.at(&name.at))
    }
    let mut found = Vec::new();
    for (desk, tables) in written.iter() {
        found.extend(miss("desk", &catalogue.desks, desk, found.len()));
        for table in tables {
            found.extend(miss("table", &catalogue.tables, table, found.len()));
        }
    }
    found
}

/// Returns the names that are surely wrong, and then those that may be. Tenants can be on different
/// versions of the template, so a name is wrong only if none of them has it.
pub(super) fn check(
    desired: &Desired,
    tenants: &[TenantPlan],
) -> (Vec<Diagnostic>, Vec<Diagnostic>) {
    let spot = |miss: &Diagnostic| miss.at.as_ref().map(Place::spot);
    let mut known = tenants.iter().flat_map(|tenant| &tenant.desk_table_misses);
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
    let unnamed = misses(&desired.desk_tables, &named);
    let unnamed: HashSet<_> = unnamed.iter().map(spot).collect();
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
        let is_unknown = |name: &&&Located<Name>| index.find(name) == Err(Miss::Nothing);
        let each = list
            .iter()
            .filter(is_unknown)
            .enumerate()
            .filter_map(|(told, name)| {
                let others = index.labels().filter(|label| !listed.contains(label));
                let hint = did_you_mean_after(told, name.as_str(), others)?;
                let message = format!("no {kind} {} in the manifests", name.value);
                let doubt = Diagnostic::new("unknown-name", message);
                Some(doubt.at(&name.at).hint(hint))
            });
        each.collect()
    }
    let desks = written.iter().map(|(desk, _)| desk);
    let mut found = doubts("desk", &named.desks, desks.collect());
    for (_, tables) in written.iter() {
        found.extend(doubts("table", &named.tables, tables.iter().collect()));
    }
    found
}
