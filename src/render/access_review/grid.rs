//! The grid of groups against tables.

use foldhash::HashMap;
use itertools::Itertools;

use super::sight::{Sight, Wording, unaccented};
use crate::access::Rows;
use crate::access::access_review::{AccessReview, GroupAccess, GroupTable};
use crate::model::Name;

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
            Some(cell(group, table, seen, wording))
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
            headings: (columns.iter().map(|(_, tables)| {
                wording
                    .tables(tables.iter().copied())
                    .into_iter()
                    .sorted()
                    .join(", ")
            }))
            .collect(),
            rows: groups.iter().enumerate().map(row).collect(),
        }
    };
    columns.collect_vec().chunks(COLUMNS).map(grid).collect()
}

/// A group with no filter would alarm its reader for nothing where each member has their own.
fn cell(group: &GroupAccess, table: &Name, seen: &GroupTable, wording: &mut Wording) -> Sight {
    let parts = (&seen.rows, seen.hidden.as_slice(), seen.export);
    let mut sight = wording.sight(table, parts, group.is_known);
    let (lang, filtered) = (wording.lang, seen.filtered_members);
    if seen.rows != Rows::All || !group.is_known || filtered == 0 {
        return sight;
    } else if filtered == group.members {
        sight.tone = "filtered";
        sight.rows = say!(
            lang,
            "sem filtro no grupo; todos os membros têm outro filtro",
            "no filter in the group; every member has another filter"
        );
    } else {
        let pt = ["membro tem outro filtro", "membros têm outro filtro"];
        let en = ["member has another filter", "members have another filter"];
        sight.extras.insert(0, lang.count(filtered, pt, en));
    }
    sight
}
