//! Finds codes that a spreadsheet has taken for numbers, so that `003` has become `3`.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::diff::{Touched, pairs};
use super::{TenantPlan, assume};
use crate::access::some_of;
use crate::model::{Catalogue, ColumnKind, Grant, Name, Rights, RiskKind, TenantSpec, Text};

/// A table, one of its columns, and a value that a filter gives for it.
type FilterValue<'a> = (&'a Name, &'a Name, &'a Text);

/// Values are matched across the whole tenant, since a group that is named after its code is
/// replaced together with its filter.
pub(super) fn check(
    spec: &TenantSpec,
    touched: &Touched,
    catalogue: &Catalogue,
    plan: &mut TenantPlan,
) {
    let is_text = |(table, column, _): &FilterValue| {
        let table = catalogue.tables.get(table);
        table.is_none_or(|table| table.kind_of(column) != ColumnKind::Number)
    };
    let dropped = only_in(grants(touched)).filter(|(.., value)| value.starts_with('0'));
    let dropped = dropped
        .filter(is_text)
        .sorted_by_key(|(.., value)| value.len());
    let dropped: HashMap<_, _> = dropped
        .map(|operand| (without_zeros(operand), operand.2))
        .collect();
    if dropped.is_empty() {
        return;
    }
    let added = only_in(grants(touched).map(|(table, old, new)| (table, new, old)));
    let shortened = added.filter_map(|operand @ (_, column, new)| {
        let old = dropped.get(&without_zeros(operand))?;
        (new.len() < old.len()).then_some((column, new, *old))
    });

    let written = assume::grant_specs(spec).flat_map(|grant| &grant.filters);
    let written = written.filter(|(column, _)| column.at.is_from_sheet());
    let written = written.unique_by(|(column, test)| (&column.value, test));
    let mut sheets = HashMap::<_, Vec<_>>::default();
    for (column, test) in written {
        test.values()
            .for_each(|value| sheets.entry(value).or_default().push(column));
    }
    let found = shortened.filter_map(|(column, new, old)| {
        let written = sheets
            .get(new)?
            .iter()
            .find(|written| written.is_like(column))?;
        let row = written.at.row.as_ref()?;
        Some((
            (&row.source.path, row.line),
            row.to_string(),
            format!("{column} {old} → {new}"),
        ))
    });
    let found = found.sorted().dedup().collect_vec();
    if let Some((_, row, _)) = found.first() {
        let values = some_of(found.iter().map(|(.., change)| change));
        let reason = format!(
            "filter values from {row} lose their leading zeros ({values}). If a spreadsheet dropped them, format the column as text and type them again, or give the param a pad"
        );
        plan.risk(RiskKind::LostZeros, None, reason);
    }
}

fn without_zeros<'a>((table, column, value): FilterValue<'a>) -> (&'a Name, &'a Name, &'a str) {
    (table, column, value.trim_start_matches('0'))
}

type GrantPair<'a> = (&'a Name, Option<&'a Grant>, Option<&'a Grant>);

/// The grants of every holder that changes, each with its table, before and after.
fn grants<'a>(touched: &'a Touched) -> impl Iterator<Item = GrantPair<'a>> {
    let groups = touched
        .groups
        .iter()
        .map(|pair| [pair.old, pair.new].map(|group| Some(&group?.rights)));
    let users = touched
        .users
        .iter()
        .map(|pair| [pair.old, pair.new].map(|user| Some(&user?.rights)));
    let tables = |rights: Option<&'a Rights>| {
        let tables = rights.and_then(|rights| rights.tables.known());
        tables
            .into_iter()
            .flatten()
            .map(|(table, grant)| (table, &**grant))
    };
    let own = groups
        .chain(users)
        .flat_map(move |[old, new]| pairs(tables(old), tables(new)));
    let in_datamarts = touched.grants.iter().map(|pair| {
        let [old, new] = [pair.old, pair.new].map(|held| Some(&*held?.grant));
        (pair.key.table, old, new)
    });
    own.map(|pair| (pair.key, pair.old, pair.new))
        .chain(in_datamarts)
}

/// The values that the first grant of a pair has and the second lacks.
fn only_in<'a>(
    pairs: impl Iterator<Item = GrantPair<'a>>,
) -> impl Iterator<Item = FilterValue<'a>> {
    let filters =
        |grant: Option<&'a Grant>| grant.map_or_default(|grant| grant.filters.iter().as_slice());
    let pairs = pairs.map(move |(table, one, other)| (table, filters(one), filters(other)));
    // Many people may share one long list, which is then gone through once.
    let pairs = pairs
        .filter(|(_, one, other)| !one.is_empty() && one != other)
        .unique();
    pairs.flat_map(|(table, one, other)| {
        let [one, other] = [one, other].map(|filters| {
            let each = filters
                .iter()
                .flat_map(|f| f.test.values().map(move |value| (table, &f.column, value)));
            each.collect::<HashSet<_>>()
        });
        one.into_iter()
            .filter(move |operand| !other.contains(operand))
    })
}
