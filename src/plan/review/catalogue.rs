//! Compares the catalogues of two revisions. A review sees only what the catalogue lists.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::guard::{Guard, GuardChange};
use crate::model::{CatalogueEdit, CatalogueEntry, CatalogueFile, Desired, Product, TenantKey};

pub(super) fn guards(base: &Desired, head: &Desired) -> Vec<GuardChange> {
    // A first catalogue only adds checks, unless it is what judges an edit in the same change.
    let is_edited = |key: &TenantKey| {
        let both = base.tenants.get(key).zip(head.tenants.get(key));
        both.is_some_and(|(old, new)| old.spec != new.spec)
    };
    let whole = |edit, weaker, file: &CatalogueFile| {
        GuardChange::new(Guard::Catalogue(edit), weaker, &file.together.at)
    };
    let (old, new) = match (&base.catalogue, &head.catalogue) {
        (Some(old), Some(new)) => (old, new),
        (None, None) => return Vec::new(),
        (Some(old), None) => {
            return vec![whole(CatalogueEdit::Deleted, true, old).placed_at_base(true)];
        }
        (None, Some(new)) => {
            return vec![whole(
                CatalogueEdit::Added,
                head.tenants.keys().any(is_edited),
                new,
            )];
        }
    };
    let keys = old.listed.keys().chain(new.listed.keys());
    let mut changes = Vec::new();
    // Many tenants share an entry, so each pair of entries is compared once.
    let mut told = HashMap::default();
    for key in BTreeSet::from_iter(keys.chain(head.tenants.keys())) {
        let (before, after) = (old.entry(key), new.entry(key));
        let (edit, may_weaken) = match (old.listed.contains_key(key), new.listed.contains_key(key))
        {
            (false, true) => (CatalogueEdit::Listed, base.tenants.contains_key(key)),
            (true, false) => (CatalogueEdit::Unlisted, head.tenants.contains_key(key)),
            _ => (CatalogueEdit::Changed, true),
        };
        let pair = (Arc::as_ptr(before), Arc::as_ptr(after), edit, may_weaken);
        let index = *told.entry(pair).or_insert_with(|| {
            changes.push(compare(before, after, edit, may_weaken));
            changes.len() - 1
        });
        if let Some(Some(change)) = changes.get_mut(index) {
            change.entries.push(key.as_str().into());
        }
    }
    changes.into_iter().flatten().collect()
}

/// Whatever differs is weaker: a review is blind to what goes, and accepts the names that come.
fn compare(
    old: &CatalogueEntry,
    new: &CatalogueEntry,
    edit: CatalogueEdit,
    may_weaken: bool,
) -> Option<GuardChange> {
    let differs = old.product != new.product;
    let parts = |one: &Product, other| {
        let parts = one.beyond(other);
        (!parts.is_empty()).then(|| parts.iter().map(ToString::to_string).collect())
    };
    (differs || edit != CatalogueEdit::Changed).then(|| {
        GuardChange::new(Guard::Catalogue(edit), differs && may_weaken, &new.at).values(
            parts(&old.product, &new.product),
            parts(&new.product, &old.product),
        )
    })
}
