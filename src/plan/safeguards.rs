//! The writes that `apply` may add to the waves by itself: trials and repairs.
//!
//! A server that does not know the field `tables` accepts it, and gives the desks without the
//! filters. Where reads would not show that plainly, a trial finds it out before anyone relies on a
//! filter. A repair follows a write that was not stored as it was sent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::model::{
    Catalogue, Grant, GrantForm, Holder, HolderKind, Name, Names, RightsWrite, ServerFacts, State,
    Tables, TenantContents, Trust, UserWrite, Write,
};

/// `apply` sends no trial and no repair that is not named here.
#[derive(Clone, Debug, Default)]
pub struct Safeguards {
    /// In the order of choice. A run needs one for groups and one for users, whatever the number of
    /// tenants. The next is used only if the API refuses to create the user of the one before.
    pub trials: Vec<Trial>,
    pub repairs: BTreeMap<Repair, BTreeSet<Holder>>,
    /// The creations that an earlier run sent and did not check for old rights.
    pub unchecked: Vec<UserWrite>,
}

/// A planned write that may be tried alone, before the rest of its wave.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The planned write is `waves[wave][index]`.
    pub wave: usize,
    pub index: usize,
    pub holder: Holder,
    /// The form in which it is tried. It is safe whether or not the server stores its grants.
    pub first: Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repair {
    /// Put back what a write replaced.
    Undo,
    /// Take all desks away, and a user's groups and grants too.
    TakeDesks,
    /// Cancel a datamart grant that came back with a user who was in the tenant before.
    CancelOldGrant,
    /// Remove a user who came back with old rights that cannot be taken away.
    RemoveAgain,
    /// Delete the second copy of a group whose creation was sent twice.
    DeleteDuplicate,
}

impl Repair {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Undo => "undo",
            Self::TakeDesks => "take-desks",
            Self::CancelOldGrant => "cancel-old-grant",
            Self::RemoveAgain => "remove-again",
            Self::DeleteDuplicate => "delete-duplicate",
        }
    }
}

impl Safeguards {
    /// `is_owned` tells whether the manifests declare all of a holder's lists, so that the next
    /// `apply` gives back whatever a trial or a repair takes away.
    pub fn new(
        waves: &[Vec<Write>],
        contents: &TenantContents,
        server: ServerFacts,
        is_owned: impl Fn(&Holder) -> bool,
    ) -> Self {
        // A trial has nothing to find out where `doctor` has the answer.
        let kinds = HolderKind::BOTH
            .into_iter()
            .filter(|_| server.stores_filters.is_none());
        Self {
            trials: kinds
                .flat_map(|kind| trials(kind, waves, contents))
                .collect(),
            repairs: repairs(waves, &is_owned),
            unchecked: Vec::new(),
        }
    }

    /// Those who may get a trial, each once.
    pub fn tried(&self) -> Vec<&Holder> {
        self.trials.iter().map(|t| &t.holder).unique().collect()
    }

    pub fn allows(&self, repair: Repair, holder: &Holder) -> bool {
        let named = self.repairs.get(&repair);
        named.is_some_and(|holders| holders.contains(holder))
    }
}

fn repairs(
    waves: &[Vec<Write>],
    is_owned: impl Fn(&Holder) -> bool,
) -> BTreeMap<Repair, BTreeSet<Holder>> {
    let mut repairs = BTreeMap::<_, BTreeSet<_>>::new();
    for write in waves.iter().flatten() {
        let Some((holder, rights)) = write.rights() else {
            continue;
        };
        let mut name = |repair| repairs.entry(repair).or_default().insert(holder.clone());
        if let Write::CreateGroup(_) = write {
            // It has no member yet, so there is nothing to take back.
            name(Repair::DeleteDuplicate);
            continue;
        }
        if let Write::CreateUser(_) = write {
            name(Repair::CancelOldGrant);
            name(Repair::RemoveAgain);
        }
        if rights.tables.is_some() || rights.desks.is_some() || write.groups().is_some() {
            name(Repair::Undo);
            if is_owned(&holder) {
                name(Repair::TakeDesks);
            }
        }
    }
    repairs
}

fn trials(kind: HolderKind, waves: &[Vec<Write>], contents: &TenantContents) -> Vec<Trial> {
    let form = contents.grant_formats.of(kind);
    let is_hidden = form == Some(GrantForm::Hidden);
    if form == Some(GrantForm::Structured)
        || (is_hidden && has_stored_filter(kind, contents))
        || waves.iter().all(Vec::is_empty)
    {
        return Vec::new();
    }
    let (catalogue, mut now) = (&contents.catalogue, contents.state.clone());
    let mut trials = Vec::new();
    for (wave, writes) in waves.iter().enumerate() {
        let trial = |(index, write): (usize, &Write)| {
            let (holder, _) = write.rights()?;
            // Sending the same grants again leaves SQL text as it is, which proves nothing.
            let may_be_resend = form == Some(GrantForm::Text)
                && now
                    .rights(&holder)
                    .is_some_and(|r| r.tables.known().is_none())
                && !write.moves(&now);
            (holder.kind() == kind && write.restricts(&now) && !may_be_resend).then(|| Trial {
                first: safe_form(write, &now, catalogue),
                wave,
                index,
                holder,
            })
        };
        // A new holder has nothing to lose. After those comes one whose write needs no other form.
        let choice = |(_, write): &(_, &Write)| (!write.creates(), write.moves(&now));
        let in_order = writes.iter().enumerate().sorted_by_cached_key(choice);
        for trial in in_order.filter_map(trial) {
            let may_be_refused = matches!(trial.first, Write::CreateUser(_));
            trials.push(trial);
            // A tenant that is not up yet is planned again, and may then choose any of them.
            if !may_be_refused && form.is_some() {
                return trials;
            }
        }
        writes.iter().for_each(|write| write.apply_to(&mut now));
    }
    trials
}

/// Whether a holder of this kind has a filter that an earlier run saw through.
fn has_stored_filter(kind: HolderKind, contents: &TenantContents) -> bool {
    contents.state.holders().any(|(holder, rights)| {
        let mut grants = rights.tables.known().into_iter().flat_map(Tables::values);
        holder.kind() == kind
            && grants.any(|grant| !grant.filters.is_empty())
            && contents.from_receipt.get(&holder) != Some(&Trust::Unconfirmed)
    })
}

/// A form of `write` that gives nobody a group, a desk or an app.
fn safe_form(write: &Write, now: &State, catalogue: &Catalogue) -> Write {
    let may_give = |(_, sent): &(_, &RightsWrite)| {
        write.moves(now) || (!write.creates() && sent.hide_apps.is_some())
    };
    let Some((holder, _)) = write.rights().filter(may_give) else {
        return write.clone();
    };
    let no_rows = with_no_rows(restricted(write), catalogue);
    match write.clone() {
        Write::CreateGroup(mut group) => {
            group.rights.desks = Some(Names::new());
            Write::CreateGroup(group)
        }
        // Without their groups' filters, their own grants could show too much.
        Write::CreateUser(mut user) => {
            user.groups = Some(Names::new());
            user.rights.desks = Some(Names::new());
            user.rights.tables = Some(no_rows);
            Write::CreateUser(user)
        }
        // Leaving a group can show more, so an existing holder keeps their lists and other grants.
        // Where those grants cannot be sent back, no table shows a row.
        _ => {
            let old = now
                .rights(&holder)
                .and_then(|old| old.sendable_tables(catalogue));
            let tables = old.map(|old| old.clone().into_iter().chain(no_rows).collect());
            let none = || with_no_rows(catalogue.tables.labels(), catalogue);
            Write::tables(holder, tables.unwrap_or_else(none))
        }
    }
}

/// The tables on which `write` filters rows or hides columns.
fn restricted(write: &Write) -> impl Iterator<Item = &Name> {
    let tables = write.rights().and_then(|(_, sent)| sent.tables.as_ref());
    let grants = tables.into_iter().flatten();
    grants.filter_map(|(label, grant)| grant.restricts().then_some(label))
}

/// Grants that show nothing of these tables.
pub fn with_no_rows<'a>(labels: impl Iterator<Item = &'a Name>, catalogue: &Catalogue) -> Tables {
    let deny_all = |label: &Name| {
        let table = catalogue.tables.get(label)?;
        // With no column to filter on, a grant would only open the table.
        table.columns.labels().next()?;
        Some((label.clone(), Arc::new(Grant::deny_all(table))))
    };
    labels.filter_map(deny_all).collect()
}
