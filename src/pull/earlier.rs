//! A tenant's state at an earlier time, under the labels that the manifests use today.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::history::{Then, When};
use crate::model::{DeclaredTenant, Diagnostic, Index, Name, State};
use crate::observe::Observation;
use crate::plan::Merge;
use crate::survey::Surveyor;

pub fn state(
    surveyor: &Surveyor,
    declared: &DeclaredTenant,
    now: &Observation,
    merge: &Merge,
    when: When,
) -> Result<State, Box<Diagnostic>> {
    let then = match surveyor.history().at(now.live.id, when.end())? {
        Then::Known(past) => past.contents,
        Then::Absent(first) | Then::Unknown(_, first) => {
            let hint = match first {
                Some(first) => format!("it starts at {first:.0}"),
                None => {
                    "`apply` and `snapshot` record it; if they have, give the same --history".into()
                }
            };
            let message = ("the history does not have ", &declared.key, " at that time");
            return Err(Diagnostic::new("no-history", message).hint(hint).into());
        }
    };
    let (ids, mut state) = (&now.contents.ids, then.state);

    // A group is followed by its id, and one that is gone by its name.
    let today = merge.live.groups.iter();
    let by_id = today.filter_map(|(label, group)| Some((ids.groups.get(&group.name)?, label)));
    let by_id: BTreeMap<_, _> = by_id.collect();
    let names = merge.declared.groups.keys();
    let names: Index<()> = names.map(|label| (label.clone(), ())).collect();
    let labels = then.ids.groups.iter().map(|(old, id)| {
        let new = by_id.get(id).copied().or_else(|| names.find(old).ok());
        (old, new.unwrap_or(old))
    });
    let labels: BTreeMap<_, _> = labels.collect();
    // Where a group has since taken the name of one that is gone, the names alone give the same state.
    if labels.values().all_unique() {
        state.relabel_groups(&labels);
    }

    let today = merge.live.datamarts.iter().filter_map(|(label, datamart)| {
        Some((
            ids.datamarts
                .get(datamart.renamed_to.as_ref().unwrap_or(label))?,
            label,
        ))
    });
    let by_id: BTreeMap<_, &Name> = today.collect();
    let datamarts = std::mem::take(&mut state.datamarts)
        .into_iter()
        .map(|(old, datamart)| {
            let label = then.ids.datamarts.get(&old).and_then(|id| by_id.get(id));
            (label.map_or(old, |label| (*label).clone()), datamart)
        });
    // No datamart can be deleted, so one that came later stays as it is declared.
    state.datamarts = merge
        .declared
        .datamarts
        .clone()
        .into_iter()
        .chain(datamarts)
        .collect();
    Ok(state)
}
