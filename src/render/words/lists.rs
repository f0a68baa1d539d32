//! Filters and lists, shortened where they are long.

use itertools::Itertools;

use crate::model::{Filter, Test};

/// Values of one list that an access line shows. The changes and JSON have them all.
pub(super) const LIST_SHOWN: usize = 12;

pub(super) fn filters<'a>(
    filters: impl Iterator<Item = &'a Filter>,
    most: Option<usize>,
) -> String {
    let each = filters.map(|filter| match most {
        Some(most) => format!("{filter:.most$}"),
        None => filter.to_string(),
    });
    each.format(" and ").to_string()
}

/// Where one long list is all that changes, the values that come and go say more than the two lists.
pub(super) fn list_edit<'a>(
    old: impl Iterator<Item = &'a Filter> + Clone,
    new: impl Iterator<Item = &'a Filter> + Clone,
    most: Option<usize>,
) -> Option<String> {
    let gone = old.clone().filter(|f| !new.clone().contains(f));
    let added = new.clone().filter(|f| !old.clone().contains(f));
    let (a, b) = (gone.exactly_one().ok()?, added.exactly_one().ok()?);
    let (before, after) = match (&a.test, &b.test) {
        (Test::In(x), Test::In(y)) | (Test::NotIn(x), Test::NotIn(y)) => {
            (x.as_slice(), y.as_slice())
        }
        _ => return None,
    };
    (a.column == b.column && before.len().min(after.len()) > LIST_SHOWN).then(|| {
        let edit = edit(before, after, most.unwrap_or(usize::MAX));
        format!("{} {} (…): {edit}", a.column, a.test.operator())
    })
}

/// `+ a, - b`, from two sorted lists.
pub(super) fn edit<T: Ord + std::fmt::Display>(old: &[T], new: &[T], most: usize) -> String {
    let merged = old.iter().merge_join_by(new, Ord::cmp);
    let mut edits = merged.filter_map(|item| match item.left_and_right() {
        (Some(gone), None) => Some(('-', gone)),
        (None, Some(added)) => Some(('+', added)),
        _ => None,
    });
    let shown = edits
        .by_ref()
        .take(most)
        .map(|(sign, item)| format!("{sign} {item}"))
        .join(", ");
    match edits.count() {
        0 => shown,
        more => format!("{shown}, … {more} more"),
    }
}
