//! The grid of groups against tables.

use foldhash::HashMap;
use itertools::Itertools;

use super::sight::{Sight, Wording, unaccented};
use crate::access::access_review::{AccessReview, GroupAccess};

/// As many as fit on a sheet of paper. More tables make another grid.
const COLUMNS: usize = 4;

pub struct Grid<'a> {
    pub headings: Vec<String>,
    pub rows: Vec<(&'a GroupAccess, Vec<Sight>)>,
}

/// Tables that every group sees alike share a column. Those with a filter come first.
pub fn grids<'a>(review: &'a AccessReview, wording: &mut Wording) -> Vec<Grid<'a>> {
    let groups = review.groups.iter();
    let groups = groups.sorted_by_cached_key(|group| unaccented(group.label.as_str()));
    let groups = groups.collect_vec();
    let mut columns = HashMap::<Vec<Sight>, Vec<_>>::default();
    for (index, table) in review.catalogue.tables.labels().enumerate() {
        let cells = groups.iter().filter_map(|group| {
            let seen = group.tables.get(index)?;
            Some(wording.sight(
                table,
                (&seen.rows, &seen.hidden, seen.export),
                group.is_known,
            ))
        });
        columns.entry(cells.collect()).or_default().push(table);
    }
    let is_filtered = |cells: &[Sight]| cells.iter().any(|cell| cell.tone == "filtered");
    let columns = columns.into_iter().filter(|(cells, _)| !cells.is_empty());
    let columns =
        columns.sorted_by_cached_key(|(cells, tables)| (!is_filtered(cells), tables.clone()));
    let grid = |columns: &[(Vec<Sight>, Vec<_>)]| {
        let row = |(index, group): (usize, &&'a GroupAccess)| {
            let cells = columns.iter().filter_map(|(cells, _)| cells.get(index));
            (*group, cells.cloned().collect())
        };
        Grid {
            headings: (columns.iter().map(|(_, tables)| tables.iter().join(", "))).collect(),
            rows: groups.iter().enumerate().map(row).collect(),
        }
    };
    columns.collect_vec().chunks(COLUMNS).map(grid).collect()
}
