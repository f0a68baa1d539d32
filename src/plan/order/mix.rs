//! The mix of an object's old and new value: one that gives nobody more than either does.

use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;

use crate::access::GrantKey;
use crate::model::{
    Catalogue, DatamartGrant, Functions, Grant, Grants, HolderKind, Name, Rights, Tables,
};
use crate::plan::diff::pairs;
use crate::plan::safeguards::with_no_rows;

/// What a change does, judging by the object alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// The mix is the new value.
    Tightens,
    /// The mix is the old value.
    Loosens,
    Both,
    /// The old grants are unknown, so nothing can be proved of either side.
    Blind,
}

impl Shape {
    fn of(mix_is_new: bool, mix_is_old: bool) -> Self {
        match (mix_is_new, mix_is_old) {
            (true, _) => Self::Tightens,
            (_, true) => Self::Loosens,
            _ => Self::Both,
        }
    }
}

pub(super) struct Mixer<'a> {
    pub catalogue: &'a Catalogue,
    pub today: Date,
}

enum Mix {
    Absent,
    Grant(Arc<Grant>),
    DenyAll,
}

impl Mixer<'_> {
    /// `new` is `None` for a group that is deleted.
    pub fn rights(&self, old: &Rights, new: Option<&Rights>) -> (Rights, Shape) {
        let (deleted, new) = (new.is_none(), new.unwrap_or(&super::NO_RIGHTS));
        let exists = |app: &&Name| self.catalogue.apps.get(app).is_some();
        let old_apps = old.hide_apps.iter().filter(exists);
        let mix = Rights {
            desks: &old.desks & &new.desks,
            hide_apps: old_apps.chain(&new.hide_apps).cloned().collect(),
            tables: match (&old.tables, &new.tables) {
                (Grants::Known(old), Grants::Known(new)) => Grants::Known(self.tables(old, new)),
                _ if deleted => Grants::Unknown,
                (_, new) => new.clone(),
            },
        };
        let shape = match Shape::of(self.is_same(&mix, new), self.is_same(&mix, old)) {
            Shape::Both if old.tables == Grants::Unknown && !deleted => Shape::Blind,
            shape => shape,
        };
        (mix, shape)
    }

    fn tables(&self, old: &Tables, new: &Tables) -> Tables {
        let mixes =
            pairs(old, new).filter_map(|pair| match self.grant(pair.key, pair.old, pair.new) {
                Mix::Absent => None,
                Mix::Grant(grant) => Some((pair.key.clone(), grant)),
                Mix::DenyAll => with_no_rows([pair.key].into_iter(), self.catalogue)
                    .into_iter()
                    .next(),
            });
        mixes.collect()
    }

    /// What to write if the grant is split. The API cannot remove one, so anything less is a block.
    pub fn datamart_grant(
        &self,
        key: GrantKey,
        old: Option<&DatamartGrant>,
        new: Option<&DatamartGrant>,
    ) -> (DatamartGrant, Shape) {
        let [old, new] = [old, new].map(|side| side.filter(|held| held.grant.holds_on(self.today)));
        let block = self.block(key.table);
        // A user's own grant may replace their groups', so giving or ending one can do anything.
        if key.holder.kind() == HolderKind::User && old.is_some() != new.is_some() {
            return (block, Shape::Both);
        }
        if old.into_iter().chain(new).any(|held| !held.allowed) {
            // A block leaves the linked tables open, so it is stricter only with the other's filters.
            let is_stricter = |one: Option<&DatamartGrant>, other: Option<&DatamartGrant>| {
                let mut filters = other.into_iter().flat_map(|held| held.grant.filters.iter());
                one.is_some_and(|one| {
                    !one.allowed && filters.all(|f| one.grant.filters.iter().contains(f))
                })
            };
            let shape = Shape::of(is_stricter(new, old), is_stricter(old, new));
            return (block, shape);
        }
        let [old, new] = [old, new].map(|side| side.map(|held| &held.grant));
        match self.grant(key.table, old, new) {
            Mix::Absent => (block, Shape::of(new.is_none(), old.is_none())),
            Mix::DenyAll => (block, Shape::Both),
            Mix::Grant(grant) => {
                let is =
                    |side: Option<&Arc<Grant>>| side.is_some_and(|side| same_today(side, &grant));
                let shape = Shape::of(is(new), is(old));
                let allowed = true;
                (DatamartGrant { allowed, grant }, shape)
            }
        }
    }

    /// A block that stands in for a datamart grant between two writes.
    pub fn block(&self, table: &Name) -> DatamartGrant {
        let table = self.catalogue.tables.get(table);
        table.map_or_else(DatamartGrant::blocked, DatamartGrant::deny_all)
    }

    fn grant(&self, label: &Name, old: Option<&Arc<Grant>>, new: Option<&Arc<Grant>>) -> Mix {
        let Some(table) = self.catalogue.tables.get(label) else {
            return Mix::Absent;
        };
        match [old, new].map(|side| side.filter(|grant| grant.holds_on(self.today))) {
            [None, None] => Mix::Absent,
            [Some(old), Some(new)] if old == new => Mix::Grant(new.clone()),
            [Some(old), Some(_)] if !old.filters.iter().all(|f| f.can_be_sent(table)) => {
                Mix::DenyAll
            }
            [Some(old), Some(new)] => {
                let hidden = old.hide_columns.union(&new.hide_columns);
                let hidden = hidden.filter(|column| table.columns.get(column).is_some());
                let filters = old.filters.iter().chain(new.filters.iter());
                Mix::Grant(Arc::new(Grant {
                    filters: filters.cloned().collect(),
                    hide_columns: hidden.cloned().collect(),
                    export: old.export && new.export,
                    show_unlinked: old.show_unlinked && new.show_unlinked,
                    expires: new.expires,
                }))
            }
            // A grant that only permits can be left out. Any other also limits what desks show.
            [Some(one), None] | [None, Some(one)] => match !one.restricts() && one.show_unlinked {
                true => Mix::Absent,
                false => Mix::DenyAll,
            },
        }
    }

    /// Equal in what they give today.
    fn is_same(&self, a: &Rights, b: &Rights) -> bool {
        let same_tables = match (&a.tables, &b.tables) {
            (Grants::Known(a), Grants::Known(b)) => pairs(a, b).all(|pair| {
                match [pair.old, pair.new].map(|side| side.filter(|g| g.holds_on(self.today))) {
                    [Some(a), Some(b)] => same_today(a, b),
                    [a, b] => a.is_none() && b.is_none(),
                }
            }),
            (a, b) => a == b,
        };
        same_tables && a.desks == b.desks && a.hide_apps == b.hide_apps
    }
}

fn same_today(a: &Grant, b: &Grant) -> bool {
    let Grant {
        filters,
        hide_columns,
        export,
        show_unlinked,
        expires: _,
    } = a;
    (filters, hide_columns, *export, *show_unlinked)
        == (&b.filters, &b.hide_columns, b.export, b.show_unlinked)
}

pub(super) fn functions(old: &Functions, new: &Functions) -> Functions {
    let allow = new.allow.iter().filter_map(|(alias, rights)| {
        let both = rights & old.allow.get(alias)?;
        (!both.is_empty()).then(|| (alias.clone(), both))
    });
    Functions {
        suites: &old.suites & &new.suites,
        allow: allow.collect(),
        block: &old.block | &new.block,
    }
}
