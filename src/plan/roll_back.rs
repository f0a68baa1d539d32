//! Chooses the writes that take access back after a write was stored only in part.
//!
//! The read that says so may be out of date, so each repair is proved for two cases: the read is
//! right, or the write was stored whole after all.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;

use super::safeguards::{Repair, Safeguards};
use crate::access::{Side, Viewer};
use crate::model::{
    Catalogue, Grant, Grants, Holder, HolderKind, Name, Names, RightsWrite, State, Tables, User,
    Write,
};

/// A user's or a group's own write, of which only a part is stored.
#[derive(Clone, Debug)]
pub struct PartialWrite {
    pub write: Write,
    /// The API did not claim to have stored it. A server that did claim so is not trusted to store
    /// the grants of a repair.
    pub was_refused: bool,
}

pub struct RollBack<'a> {
    /// The tenant without the failed writes. The order of the waves makes it safe, with or without
    /// any of them.
    pub before: &'a State,
    /// What was read. Only the holders of the failed writes are taken from it.
    pub found: &'a State,
    pub failures: &'a [PartialWrite],
    pub safeguards: &'a Safeguards,
    pub catalogue: &'a Catalogue,
    pub today: Date,
}

#[derive(Debug, Default)]
pub struct Repairs {
    /// Sent one round after another. No round shows anyone more than was safe, or than they saw
    /// just before it.
    pub rounds: Vec<(Repair, Vec<Write>)>,
    /// The holders through whom someone may still see too much afterwards.
    pub exposed: BTreeSet<Holder>,
}

impl RollBack<'_> {
    pub fn plan(&self) -> Repairs {
        let mut planned = self.before.clone();
        for failure in self.failures {
            failure.write.apply_to(&mut planned);
        }
        let safe = [self.before, &planned];
        // The tenant if the read is right, and if it is out of date.
        let (mut as_read, mut as_sent) = (self.as_read(&planned), planned.clone());

        let mut rounds = Vec::new();
        let mildest_first = [Repair::Undo, Repair::TakeDesks].into_iter();
        for (repair, kind) in mildest_first.cartesian_product(HolderKind::BOTH) {
            // 1. Take a repair for each holder through whom someone sees too much.
            let exposing = self.exposing(&as_read, &safe);
            let candidate = |failure: &PartialWrite| {
                let (holder, _) = failure.write.rights()?;
                let is_due = holder.kind() == kind && exposing.contains(&holder);
                (is_due && self.safeguards.allows(repair, &holder)).then_some(())?;
                let write = match repair == Repair::Undo {
                    true => self.undo(failure)?,
                    false => take_desks(holder),
                };
                Some((write, failure.was_refused))
            };
            let mut writes = self.failures.iter().filter_map(candidate).collect_vec();

            // 2. Drop those that could make things worse, until the rest are proved together.
            while !writes.is_empty() {
                let (mut next_read, mut next_sent) = (as_read.clone(), as_sent.clone());
                for (write, stores_grants) in &writes {
                    write.apply_to(&mut next_sent);
                    match stores_grants {
                        true => write.apply_to(&mut next_read),
                        false => write.without_tables().apply_to(&mut next_read),
                    }
                }
                let mut harmful = self.exposing(&next_read, &[safe[0], safe[1], &as_read]);
                harmful.extend(self.exposing(&next_sent, &[safe[0], safe[1], &as_sent]));
                let is_harmful = |(write, _): &mut (Write, bool)| {
                    let is_named = write.holder().is_some_and(|h| harmful.contains(&h));
                    is_named && !only_takes_desks(write)
                };
                if writes.extract_if(.., is_harmful).count() == 0 {
                    (as_read, as_sent) = (next_read, next_sent);
                    rounds.push((repair, writes.drain(..).map(|(write, _)| write).collect()));
                }
            }
        }
        Repairs {
            rounds,
            exposed: self.exposing(&as_read, &safe),
        }
    }

    /// The tenant with what was read of each failed holder. Grants that cannot be read are taken at
    /// their worst: both the old ones and those that were sent, with no filter or hidden column.
    fn as_read(&self, planned: &State) -> State {
        let mut state = planned.clone();
        for holder in self.holders() {
            let (Some(found), Some(rights)) =
                (self.found.rights(&holder), state.rights_mut(&holder))
            else {
                continue;
            };
            let sent = std::mem::replace(rights, found.clone());
            if let (Grants::Unknown, Grants::Known(sent)) = (&found.tables, &sent.tables) {
                let old = self.before.rights(&holder).and_then(|r| r.tables.known());
                rights.tables = Grants::Known(unrestricted(old.into_iter().flatten().chain(sent)));
            }
            if let Holder::User(login) = &holder
                && let Some((user, found)) =
                    state.users.get_mut(login).zip(self.found.users.get(login))
            {
                user.groups.clone_from(&found.groups);
            }
        }
        state
    }

    fn holders(&self) -> impl Iterator<Item = Holder> {
        self.failures.iter().filter_map(|f| f.write.holder())
    }

    /// The failed holders that reach someone whose access in `state` is within none of `limits`.
    fn exposing(&self, state: &State, limits: &[&State]) -> BTreeSet<Holder> {
        let failed: BTreeSet<Holder> = self.holders().collect();
        let side = Side::new(state);
        let limits = limits.iter().map(|limit| Side::new(limit)).collect_vec();
        let mut viewer = Viewer::new(self.catalogue, self.today);
        let mut exposing = BTreeSet::new();
        for (login, user) in &state.users {
            let holders = user.holders(login);
            let through = holders.filter(|h| failed.contains(h)).collect_vec();
            if through.is_empty() {
                continue;
            }
            let view = viewer.view(&side, login, user);
            let is_safe = limits.iter().any(|limit| {
                let there = limit.state.users.get(login);
                let most = there.map(|user| viewer.view(limit, login, user));
                viewer.within(&view, &most.unwrap_or_default())
            });
            if !is_safe {
                exposing.extend(through);
            }
        }
        exposing
    }

    /// Gives each list that the write sent the value that it had before. A new user had none.
    fn undo(&self, failure: &PartialWrite) -> Option<Write> {
        let (holder, sent) = failure.write.rights()?;
        let nobody = User::default();
        let old = self.before.rights(&holder).unwrap_or(&nobody.rights);
        let old_tables = old.sendable_tables(self.catalogue);
        let mut rights = RightsWrite {
            desks: sent.desks.as_ref().map(|_| old.desks.clone()),
            hide_apps: sent.hide_apps.as_ref().map(|_| old.hide_apps.clone()),
            tables: sent.tables.as_ref().and(old_tables.cloned()),
        };
        let groups = match &holder {
            Holder::User(login) => {
                let old = self.before.users.get(login).unwrap_or(&nobody);
                let sent = failure.write.groups();
                sent.map(|_| self.before.ordinary_groups(old))
            }
            // Its old desks could open rows that its old grants, if they are ignored, do not close.
            Holder::Group(_) if !failure.was_refused => {
                rights = only_desks(sent.desks.as_ref()? & &old.desks);
                None
            }
            Holder::Group(_) => None,
        };
        Some(Write::update(holder, groups, rights))
    }
}

/// A grant on each of these tables that shows all of it, and exports if any of `grants` does.
fn unrestricted<'a>(grants: impl Iterator<Item = (&'a Name, &'a Arc<Grant>)>) -> Tables {
    let mut tables = Tables::new();
    for (label, grant) in grants {
        let export = grant.export || tables.get(label).is_some_and(|open| open.export);
        tables.insert(
            label.clone(),
            Grant {
                export,
                ..Grant::open()
            }
            .into(),
        );
    }
    tables
}

fn take_desks(holder: Holder) -> Write {
    let mut rights = only_desks(Names::new());
    // A user's own grants could show more once their groups' filters are gone.
    rights.tables = (holder.kind() == HolderKind::User).then(Tables::new);
    Write::update(holder, Some(Names::new()), rights)
}

fn only_desks(desks: Names) -> RightsWrite {
    RightsWrite {
        desks: Some(desks),
        ..RightsWrite::default()
    }
}

/// A group that is left with no desk shows nobody more, even where some grants are unknown.
fn only_takes_desks(write: &Write) -> bool {
    matches!(write, Write::UpdateGroup(group) if group.rights == only_desks(Names::new()))
}
