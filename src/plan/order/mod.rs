//! The five waves, such that after any subset of a wave's writes everyone's access is within what
//! they had before or within what they will have after. `docs/contributing.md` gives the reasoning.
//!
//! 1. Remove departing users. Create groups and datamarts. Resend grants known only from a receipt.
//!    A datamart whose owners are all new has one of them created here, shut, just before it.
//! 2. Early writes and mixes. New groups' datamart grants.
//! 3. Write each user once. A new user is created shut on the tables of their datamart grants.
//! 4. Late and final writes. New users' datamart grants.
//! 5. Delete groups. The final write of users created shut, and of datamarts.

mod mix;
mod newcomers;
mod timing;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use self::mix::Mixer;
use self::newcomers::Newcomers;
use self::timing::{Scheduler, Timing};
use self::writes::Writes;
use super::diff::{Pair, Touched};
use super::input::{Job, Stage};
use super::resolve::Resolved;
use super::safeguards::{Repair, Safeguards};
use super::steps::Waves;
use crate::access::{GrantKey, Swap};
use crate::model::{
    Datamart, DatamartGrant, Grants, Group, Holder, Login, Name, Names, Rights, Tables,
    TenantContents, Trust, User, Write,
};

static NO_RIGHTS: Rights = Rights {
    desks: Names::new(),
    hide_apps: Names::new(),
    tables: Grants::Known(Tables::new()),
};

#[derive(Default)]
pub(super) struct Order {
    pub waves: Waves,
    pub safeguards: Safeguards,
    /// Those that are written twice.
    pub split: HashSet<Holder>,
    pub split_datamarts: Names,
    /// Those whose grants, known from a receipt, are sent again in wave 1.
    pub resent: BTreeSet<Holder>,
    /// Whether someone's access changes in more than one write.
    pub is_staged: bool,
}

struct Arranger<'a> {
    resolved: &'a Resolved<'a>,
    mixer: Mixer<'a>,
    scheduler: Scheduler<'a>,
    writes: Writes<'a>,
    /// New users whom a datamart needs as its first owner, with the tables of those datamarts.
    first_owners: BTreeMap<Login, Names>,
    order: Order,
}

pub(super) fn arrange<'a>(
    job: Job<'a>,
    resolved: &'a Resolved<'a>,
    touched: &Touched<'a>,
    contents: &'a TenantContents,
    gainers: &[&Login],
) -> Order {
    let (catalogue, today) = (&contents.catalogue, job.rules.today);
    let mut arranger = Arranger {
        resolved,
        mixer: Mixer { catalogue, today },
        scheduler: Scheduler::new(resolved, catalogue, today),
        writes: Writes { job, resolved },
        first_owners: BTreeMap::new(),
        order: Order::default(),
    };
    arranger.resends(touched, gainers);
    touched.groups.iter().for_each(|pair| arranger.group(pair));
    for pair in &touched.datamarts {
        arranger.datamart(pair);
    }
    let mut newcomers = Newcomers::new(resolved, today);
    for pair in &touched.grants {
        if !newcomers.take(pair) {
            arranger.grant(pair);
        }
    }
    for pair in touched.written_users(resolved) {
        let grants = newcomers.grants_of(pair.key);
        let is_newcomer = !grants.is_empty() || arranger.first_owners.contains_key(pair.key);
        match pair.new.filter(|_| is_newcomer) {
            Some(user) => arranger.newcomer(pair.key, user, grants),
            None => arranger.user(pair),
        }
    }
    if !job.is_offline() {
        let is_owned = |holder: &Holder| arranger.writes.owns_every_list(holder);
        let mut safeguards = Safeguards::new(
            &arranger.order.waves,
            contents,
            job.observed.server,
            is_owned,
        );
        if job.stage == Stage::New {
            // Nobody can have been in it before.
            safeguards.repairs.remove(&Repair::CancelOldGrant);
            safeguards.repairs.remove(&Repair::RemoveAgain);
        }
        arranger.order.safeguards = safeguards;
    }
    arranger.order.is_staged = touched.regranted_groups().next().is_some()
        || !arranger.order.safeguards.trials.is_empty()
        || !touched.grants.is_empty()
        || !arranger.first_owners.is_empty();
    arranger.order
}

impl<'a> Arranger<'a> {
    /// `wave` counts from 1.
    fn push(&mut self, wave: usize, write: Write) {
        if let Some(wave) = self.order.waves.get_mut(wave - 1) {
            wave.push(write);
        }
    }

    /// A receipt may be out of date. Sending its grants again makes it true, which the rest of the
    /// order needs wherever someone gains access through them.
    fn resends(&mut self, touched: &Touched, gainers: &[&Login]) {
        let resolved = self.resolved;
        if !resolved.has_receipts() {
            return;
        }
        let regranted: HashSet<&Name> = touched.regranted_groups().map(|pair| pair.key).collect();
        let users = touched.users.iter().filter(|pair| {
            let both = pair.old.zip(pair.new);
            both.is_none_or(|(old, new)| self.writes.changes_lists(pair.key, old, new))
        });
        let users = users.map(|pair| Holder::User(pair.key.clone()));
        let groups = regranted.iter().copied().cloned().map(Holder::Group);
        let rewritten: HashSet<Holder> = users.chain(groups).collect();
        let mut relied_on = HashSet::default();
        for login in gainers {
            let states = [&*resolved.before, &resolved.after];
            let groups = states
                .into_iter()
                .filter_map(|state| state.users.get(*login));
            let groups = groups.flat_map(|user| &user.groups);
            relied_on.extend(groups.clone().cloned().map(Holder::Group));
            let own = Holder::User((*login).clone());
            let staged =
                !touched.grants.is_empty() || groups.clone().any(|g| regranted.contains(g));
            if staged || !rewritten.contains(&own) {
                relied_on.insert(own);
            }
        }
        for (holder, rights) in resolved.before.holders() {
            let due = match resolved.trust(&holder) {
                None => false,
                Some(Trust::Unconfirmed) => true,
                Some(Trust::Stale) if !rewritten.contains(&holder) => true,
                Some(Trust::Stale | Trust::Fresh) => relied_on.contains(&holder),
            };
            let tables = rights.sendable_tables(self.mixer.catalogue);
            if let Some(tables) = tables.filter(|_| due && resolved.owns_tables(&holder)) {
                let write = Write::tables(resolved.live_holder(&holder), tables.clone());
                self.push(1, write);
                self.order.resent.insert(holder);
            }
        }
    }

    fn group(&mut self, pair: &Pair<'a, &'a Name, Group>) {
        let label = pair.key;
        self.functions(pair);
        let (old, new) = match (pair.old, pair.new) {
            (Some(old), new) => (old, new),
            (None, Some(new)) => return self.push(1, self.writes.create_group(label, new)),
            (None, None) => return,
        };
        let name = new.map(|new| &new.name).filter(|name| **name != old.name);
        let rights = new.map_or(&NO_RIGHTS, |new| &new.rights);
        if new.is_some() && name.is_none() && old.rights == *rights {
            return;
        }
        let holder = Holder::Group(label.clone());
        let (mix, shape) = self.mixer.rights(&old.rights, new.map(|new| &new.rights));
        let swaps = (Swap::Group(label, &old.rights), Swap::Group(label, rights));
        let timing = self.scheduler.decide(&holder, shape, swaps, new.is_none());
        let mut from = &old.rights;
        if timing == Timing::Split {
            self.push(2, self.writes.update_group(label, None, from, &mix));
            self.order.split.insert(holder);
            from = &mix;
        }
        match new {
            None => self.push(5, Write::DeleteGroup(self.resolved.live_label(label))),
            Some(_) => self.push(
                timing.wave(),
                self.writes.update_group(label, name, from, rights),
            ),
        }
    }

    /// Rights to functions only permit, so it is enough to take away early and to give late.
    fn functions(&mut self, pair: &Pair<&Name, Group>) {
        let old = pair.old.and_then(|group| group.functions.as_ref());
        let new = pair.new.and_then(|group| group.functions.as_ref());
        let Some(new) = new.filter(|new| old != Some(new)) else {
            return;
        };
        let mix = old.map_or_else(|| new.clone(), |old| mix::functions(old, new));
        if mix != *new {
            self.push(4, self.writes.functions(pair.key, new.clone()));
        }
        if Some(&mix) != old {
            self.push(2, self.writes.functions(pair.key, mix));
        }
    }

    /// Tables must be in a datamart before they are granted, and owners must exist to be named.
    fn datamart(&mut self, pair: &Pair<&Name, Datamart>) {
        let Some(new) = pair.new else { return };
        let (before, after) = (&self.resolved.before, &self.resolved.after);
        let mut owners = new.owners.iter().filter(|l| after.users.contains_key(*l));
        // The API may refuse a datamart with no owner.
        let are_all_new = owners.clone().all(|l| !before.users.contains_key(l));
        let first_owner = owners.next().filter(|_| are_all_new);
        let known = |table: &&Name| self.mixer.catalogue.tables.get(table).is_some();
        let is_renamed = pair.old.is_some_and(|old| old.renamed_to != new.renamed_to);
        let save = |tables: &Names, renames: bool, exists: &dyn Fn(&Login) -> bool| {
            let can_own = |login: &&Login| after.users.contains_key(*login) && exists(login);
            Write::SaveDatamart {
                datamart: self.resolved.live_datamart(pair.key),
                name: renames.then(|| pair.key.clone()),
                tables: tables.iter().filter(known).cloned().collect(),
                owners: new.owners.iter().filter(can_own).cloned().collect(),
            }
        };
        let is_early = |l: &Login| before.users.contains_key(l) || first_owner == Some(l);
        let both = (pair.old).map_or(new.tables.clone(), |old| &old.tables | &new.tables);
        let (first, last) = (
            save(&both, false, &is_early),
            save(&new.tables, is_renamed, &|_| true),
        );
        let grows = (pair.old).is_none_or(|old| !new.tables.is_subset(&old.tables));
        let differs =
            (pair.old).is_some_and(|old| old.tables != new.tables || old.owners != new.owners);
        if (grows && first != last) || (!grows && (differs || is_renamed)) {
            self.push(5, last);
        }
        if grows {
            if let Some(first_owner) = first_owner {
                let tables = self.first_owners.entry(first_owner.clone()).or_default();
                tables.extend(new.tables.iter().cloned());
            }
            self.push(1, first);
        }
    }

    fn grant(&mut self, pair: &Pair<'a, GrantKey<'a>, DatamartGrant>) {
        let key = pair.key;
        let timing = if self.resolved.before.rights(key.holder).is_none() {
            Timing::Early
        } else {
            let (mix, shape) = self.mixer.datamart_grant(key, pair.old, pair.new);
            let swaps = (Swap::Grant(key, pair.old), Swap::Grant(key, pair.new));
            let deletion = pair.new.is_none();
            let timing = self.scheduler.decide(key.holder, shape, swaps, deletion);
            if timing == Timing::Split {
                self.push(2, self.writes.grant(key, mix));
                self.order.split_datamarts.insert(key.datamart.clone());
            }
            timing
        };
        if let Some(new) = pair.new {
            self.push(timing.wave(), self.writes.grant(key, new.clone()));
        }
    }

    fn user(&mut self, pair: &Pair<&Login, User>) {
        let login = pair.key;
        match (pair.old, pair.new) {
            (_, None) => self.push(1, Write::RemoveUser(login.clone())),
            (Some(old), Some(new)) => self.push(3, self.writes.update_user(login, old, new)),
            (None, Some(new)) => self.push(3, self.writes.create_user(login, new)),
        }
    }
}
