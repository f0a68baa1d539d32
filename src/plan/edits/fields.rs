//! The three-way merge of one person, group or datamart, field by field.
//!
//! A field is what a plan prints on one line: a whole list, or one part of one grant. Two edits of
//! one list are never united, since a person moved to two stores would then see both.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::{Itertools, chain};

use crate::model::{
    Catalogue, Datamart, DatamartGrant, Filters, Functions, Grant, Grants, Group, Holder,
    HolderKind, Index, Login, Name, Rights, SortedSet, State, Table, Test, User,
};
use crate::plan::input::Job;
use crate::plan::resolve::Resolved;

/// The values that one thing has.
#[derive(Clone)]
pub(super) struct Sides<T> {
    pub agreed: T,
    pub live: T,
    pub declared: T,
    /// With the console edits that the last `apply` saw.
    pub edited: Option<T>,
    /// After each write of a run that did not finish.
    pub sent: Vec<T>,
}

/// What a merge produces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    /// The live value without its console edits.
    Agreed,
    /// The live value with them, where one of our own writes has hidden some.
    Edited,
    /// The declared value with the edits of the fields that the manifests do not change.
    Kept,
    /// The declared value with every edit.
    Left,
}

/// A console edit of one field.
#[derive(Clone, Copy)]
struct Edit {
    /// One of our writes has replaced it, so its value is in [`Sides::edited`].
    is_hidden: bool,
    /// The manifests change the field too.
    is_conflict: bool,
}

impl<T> Sides<T> {
    pub fn map<'s, U>(&'s self, part: impl Fn(&'s T) -> U) -> Sides<U> {
        Sides {
            agreed: part(&self.agreed),
            live: part(&self.live),
            declared: part(&self.declared),
            edited: self.edited.as_ref().map(&part),
            sent: self.sent.iter().map(&part).collect(),
        }
    }

    /// The value that the console gave it.
    fn console(&self, edit: Edit) -> &T {
        let hidden = self.edited.as_ref().filter(|_| edit.is_hidden);
        hidden.unwrap_or(&self.live)
    }

    fn last_seen(&self) -> &T {
        self.edited.as_ref().unwrap_or(&self.agreed)
    }

    fn all(&self) -> impl Iterator<Item = &T> {
        chain([&self.agreed, &self.live, &self.declared], &self.edited)
    }
}

impl<'v, T> Sides<Option<&'v T>> {
    /// `None` if it is missing on a side.
    fn present(&self) -> Option<Sides<&'v T>> {
        Some(Sides {
            agreed: self.agreed?,
            live: self.live?,
            declared: self.declared?,
            edited: match self.edited {
                Some(edited) => Some(edited?),
                None => None,
            },
            sent: self.sent.iter().flatten().copied().collect(),
        })
    }
}

pub(super) struct FieldMerger<'a> {
    pub job: Job<'a>,
    pub resolved: &'a Resolved<'a>,
    pub catalogue: &'a Catalogue,
    pub agreed: &'a State,
    /// The holders whose grants are shown as SQL text, and compared with the history. Grants that
    /// can then no longer be read were edited.
    pub shown_as_text: &'a [HolderKind],
    pub version: Version,
}

impl FieldMerger<'_> {
    /// `is_broken` says that the live value differs only because a template replaced a column.
    fn find<T: PartialEq>(&self, sides: &Sides<T>, is_broken: bool) -> Option<Edit> {
        let is_conflict = sides.declared != sides.agreed;
        let is_hidden = is_broken || sides.sent.contains(&sides.live);
        // An edit that was undone on purpose is gone.
        let stays = self.job.spec.keeps_console_edits() && !is_conflict;
        if is_hidden && (sides.edited.is_none() || (sides.live == sides.declared && !stays)) {
            return None;
        }
        let edit = Edit {
            is_hidden,
            is_conflict,
        };
        let value = sides.console(edit);
        (*value != sides.agreed && *value != sides.declared).then_some(edit)
    }

    fn pick<'s, T>(&self, sides: &'s Sides<T>, edit: Option<Edit>) -> &'s T {
        match (self.version, edit) {
            (Version::Agreed | Version::Edited, None) => &sides.live,
            (Version::Kept | Version::Left, None) => &sides.declared,
            (Version::Agreed, Some(_)) => &sides.agreed,
            (Version::Kept, Some(edit)) if edit.is_conflict => &sides.declared,
            (Version::Edited | Version::Kept | Version::Left, Some(edit)) => sides.console(edit),
        }
    }

    fn field<T: PartialEq + Clone>(&self, sides: Sides<&T>) -> T {
        let edit = self.find(&sides, false);
        (*self.pick(&sides, edit)).clone()
    }

    /// A list of which only the items that `count` can be edited.
    fn list<T: Ord + Clone>(
        &self,
        sides: Sides<&SortedSet<T>>,
        counts: impl Fn(&T) -> bool,
    ) -> SortedSet<T> {
        let counted = sides.map(|all| all.iter().filter(|item| counts(item)).collect::<Vec<_>>());
        let edit = self.find(&counted, false);
        let rest = self.pick(&sides, None).iter().filter(|item| !counts(item));
        let picked = self.pick(&counted, edit).iter().copied();
        picked.chain(rest).cloned().collect()
    }

    /// A list of people or groups. One that is removed leaves every list, which is no further edit.
    fn members<T: Ord + Clone>(
        &self,
        sides: Sides<&SortedSet<T>>,
        holder: fn(T) -> Holder,
        is_protected: impl Fn(&T) -> bool,
    ) -> SortedSet<T> {
        let is_gone = |item: &T| self.is_gone(&holder(item.clone()));
        let remembered = sides.agreed.iter().filter(|item| is_gone(item));
        let remembered = remembered.filter(|_| self.is_past()).cloned();
        let mut all = self.list(sides.clone(), |item| !is_gone(item) && !is_protected(item));
        all.extend(remembered);
        all
    }

    fn is_gone(&self, holder: &Holder) -> bool {
        self.resolved.before.rights(holder).is_none() && self.agreed.rights(holder).is_some()
    }

    /// Whether this version goes to the history.
    fn is_past(&self) -> bool {
        matches!(self.version, Version::Agreed | Version::Edited)
    }

    fn each<'m, K: Ord + Clone, V, M>(
        sides: &Sides<&'m BTreeMap<K, V>>,
        merge: impl Fn(&K, Sides<Option<&'m V>>) -> Option<M>,
    ) -> BTreeMap<K, M> {
        let keys: BTreeSet<&K> = sides.all().flat_map(|all| all.keys()).collect();
        let merged = |key: &K| Some((key.clone(), merge(key, sides.map(|all| all.get(key)))?));
        keys.into_iter().filter_map(merged).collect()
    }

    pub fn user(&self, login: &Login, sides: &Sides<&User>) -> User {
        let groups = sides.map(|user| &user.groups);
        User {
            name: self.field(sides.map(|user| &user.name)),
            groups: match self.resolved.owns_membership(login) {
                true => self.members(groups, Holder::Group, |label| {
                    self.resolved.protected.contains(label)
                }),
                false => (*self.pick(&groups, None)).clone(),
            },
            rights: self.rights(HolderKind::User, sides.map(|user| &user.rights)),
        }
    }

    pub fn group(&self, sides: &Sides<&Group>) -> Group {
        let functions = sides.map(|group| group.functions.as_ref());
        Group {
            name: self.field(sides.map(|group| &group.name)),
            kind: sides.live.kind,
            rights: self.rights(HolderKind::Group, sides.map(|group| &group.rights)),
            functions: match functions.present() {
                Some(functions) => Some(self.functions(&functions)),
                None => self.pick(&functions, None).cloned(),
            },
        }
    }

    fn functions(&self, sides: &Sides<&Functions>) -> Functions {
        Functions {
            suites: self.field(sides.map(|functions| &functions.suites)),
            allow: Self::each(&sides.map(|functions| &functions.allow), |_, rights| {
                self.pick(&rights, self.find(&rights, false)).cloned()
            }),
            block: self.field(sides.map(|functions| &functions.block)),
        }
    }

    fn rights(&self, kind: HolderKind, sides: Sides<&Rights>) -> Rights {
        let Catalogue { desks, apps, .. } = self.catalogue;
        Rights {
            desks: self.list(sides.map(|rights| &rights.desks), exists(desks)),
            hide_apps: self.list(sides.map(|rights| &rights.hide_apps), exists(apps)),
            tables: self.tables(kind, &sides.map(|rights| &rights.tables)),
        }
    }

    fn tables(&self, kind: HolderKind, sides: &Sides<&Grants>) -> Grants {
        if let Some(known) = sides.map(|grants| grants.known()).present() {
            let labels: SortedSet<&Name> = known.all().flat_map(|all| all.keys()).collect();
            let merged = labels.iter().filter_map(|&label| {
                let grant = self.grant(label, known.map(|all| all.get(label)))?;
                Some((label.clone(), grant))
            });
            return Grants::Known(merged.collect());
        }
        let is_edited = self.shown_as_text.contains(&kind)
            && sides.sent.is_empty()
            && *sides.live == Grants::Unknown
            && sides.agreed.known().is_some();
        let edit = is_edited.then(|| self.find(sides, false)).flatten();
        (*self.pick(sides, edit)).clone()
    }

    fn grant(&self, label: &Name, sides: Sides<Option<&Arc<Grant>>>) -> Option<Arc<Grant>> {
        let Some(table) = self.catalogue.tables.get(label) else {
            return self.pick(&sides, None).cloned();
        };
        if let Some(grants) = sides.present() {
            return Some(self.grant_parts(table, &grants));
        }
        let same = sides.map(|grant| grant.map(|grant| canonical(table, grant)));
        let edit = self.find(&same, is_broken(table, &sides.map(|g| g.map(Arc::as_ref))));
        let edit = edit.map(|edit| Edit {
            // A removal wins over a change to the fields of what is removed.
            is_conflict: edit.is_conflict && sides.console(edit).is_some(),
            ..edit
        });
        self.pick(&sides, edit).cloned()
    }

    fn grant_parts(&self, table: &Table, sides: &Sides<&Arc<Grant>>) -> Arc<Grant> {
        let (filters, hidden) = (sides.map(|g| &g.filters), sides.map(|g| &g.hide_columns));
        let same = filters.map(|filters| table.canonical(filters));
        let lacks = |column: &Name| table.columns.get(column).is_none();
        let filter_broke = filters.live.iter().any(|filter| lacks(&filter.column))
            && tests(filters.live) == tests(filters.last_seen());
        let hidden_broke =
            hidden.live.iter().any(lacks) && hidden.live.len() == hidden.last_seen().len();
        let filter_edit = self.find(&same, filter_broke);
        let hidden_edit = self.find(&hidden, hidden_broke);
        Arc::new(Grant {
            filters: (*self.pick(&filters, filter_edit)).clone(),
            hide_columns: (*self.pick(&hidden, hidden_edit)).clone(),
            export: self.field(sides.map(|grant| &grant.export)),
            show_unlinked: self.field(sides.map(|grant| &grant.show_unlinked)),
            expires: self.field(sides.map(|grant| &grant.expires)),
        })
    }

    pub fn datamart(&self, label: &Name, sides: &Sides<&Datamart>) -> Datamart {
        let is_staff = |login: &Login| self.job.rules.protect.user(login);
        let tables = exists(&self.catalogue.tables);
        let owners = sides.map(|each| SortedSet::from_iter(each.owners.iter().cloned()));
        let owners = self.members(owners.map(|all| all), Holder::User, is_staff);
        Datamart {
            renamed_to: self.field(sides.map(|datamart| &datamart.renamed_to)),
            tables: self.list(sides.map(|datamart| &datamart.tables), tables),
            owners: owners.into_iter().collect(),
            grants: Self::each(&sides.map(|datamart| &datamart.grants), |key, grants| {
                self.datamart_grant(label, key, grants)
            }),
        }
    }

    fn datamart_grant(
        &self,
        datamart: &Name,
        key: &(Holder, Name),
        sides: Sides<Option<&DatamartGrant>>,
    ) -> Option<DatamartGrant> {
        if self.is_gone(&key.0) && self.is_past() {
            return sides.agreed.cloned();
        }
        // A grant that goes or comes back with its holder is no edit of the datamart.
        let table = self.catalogue.tables.get(&key.1);
        let is_judged = !self.is_gone(&key.0) && self.resolved.after.rights(&key.0).is_some();
        let Some(table) = table.filter(|_| is_judged) else {
            return self.pick(&sides, None).cloned();
        };
        if let Some(all) = sides.present().filter(|all| all.all().all(|g| g.allowed)) {
            let grant = self.grant_parts(table, &all.map(|held| &held.grant));
            let allowed = true;
            return Some(DatamartGrant { allowed, grant });
        }
        let is_broken = is_broken(table, &sides.map(|held| held.map(|held| &*held.grant)))
            && sides.live.map(|held| held.allowed) == sides.last_seen().map(|held| held.allowed);
        let edit = self.find(&sides, is_broken);
        let is_changed = || match (sides.agreed, sides.declared) {
            // It is not declared, and the block is how a grant is taken away.
            (old, _) if self.resolved.is_revoked(datamart, key) => {
                old.is_some_and(|old| old.allowed && old.grant.holds_on(self.job.rules.today))
            }
            // A block with no filters of its own takes the live ones.
            (Some(old), Some(new)) if !old.allowed && !new.allowed => {
                old.grant.expires != new.grant.expires
                    || (sides.live).is_none_or(|live| live.grant.filters != new.grant.filters)
            }
            _ => true,
        };
        let edit = edit.map(|edit| {
            let is_removal = sides.agreed.is_some_and(|old| old.allowed)
                && sides.console(edit).is_none_or(|held| !held.allowed)
                && sides.declared.is_some_and(|new| new.allowed);
            Edit {
                is_conflict: edit.is_conflict && !is_removal && is_changed(),
                ..edit
            }
        });
        self.pick(&sides, edit).cloned()
    }
}

/// What has left the product was not taken from anyone in the console.
fn exists<T>(index: &Index<T>) -> impl Fn(&Name) -> bool {
    |label| index.get(label).is_some()
}

fn canonical(table: &Table, grant: &Grant) -> Grant {
    Grant {
        filters: table.canonical(&grant.filters),
        ..grant.clone()
    }
}

/// What is left to compare of filters whose columns may have been replaced.
fn tests(filters: &Filters) -> Vec<&Test> {
    filters.iter().map(|filter| &filter.test).sorted().collect()
}

/// Whether the live grant names a column that is gone, and is otherwise as it was last seen.
fn is_broken(table: &Table, sides: &Sides<Option<&Grant>>) -> bool {
    sides
        .live
        .zip(*sides.last_seen())
        .is_some_and(|(live, seen)| {
            let filtered = live.filters.iter().map(|filter| &filter.column);
            let rest = |g: &Grant| (g.hide_columns.len(), g.export, g.show_unlinked, g.expires);
            chain(filtered, &live.hide_columns).any(|column| table.columns.get(column).is_none())
                && tests(&live.filters) == tests(&seen.filters)
                && rest(live) == rest(seen)
        })
}
