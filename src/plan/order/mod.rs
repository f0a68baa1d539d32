//! The five waves, such that after any subset of a wave's writes everyone's access is within what
//! they had before or within what they will have after. `docs/access-model.md` gives the reasoning.
//!
//! 1. Remove departing users. Create groups and datamarts. Resend grants known only from a receipt.
//! 2. Early writes and mixes. New groups' datamart grants.
//! 3. Write each user once. A new user is created shut on the tables of their datamart grants.
//! 4. Late and final writes. New users' datamart grants.
//! 5. Delete groups. The final write of users created shut, and of datamarts.

mod mix;
mod timing;
mod writes;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use self::mix::Mixer;
use self::timing::{Scheduler, Timing};
use self::writes::Writes;
use super::diff::{Pair, Touched, is_written};
use super::planner::Job;
use super::resolve::Resolved;
use super::steps::Waves;
use crate::access::{GrantKey, Swap};
use crate::model::{
    Catalogue, Datamart, DatamartGrant, Grants, Group, Holder, Login, Name, Names, Rights, Trust,
    User, Write,
};

static NO_RIGHTS: Rights = Rights {
    desks: Names::new(),
    hide_apps: Names::new(),
    tables: Grants::Known(std::collections::BTreeMap::new()),
};

#[derive(Default)]
pub(super) struct Order {
    pub waves: Waves,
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
    order: Order,
}

pub(super) fn arrange<'a>(
    job: Job<'a>,
    resolved: &'a Resolved<'a>,
    touched: &Touched<'a>,
    catalogue: &'a Catalogue,
    gainers: &[&Login],
) -> Order {
    let today = job.rules.today;
    let mut arranger = Arranger {
        resolved,
        mixer: Mixer { catalogue, today },
        scheduler: Scheduler::new(resolved, catalogue, today),
        writes: Writes { job, resolved },
        order: Order::default(),
    };
    arranger.resends(touched, gainers);
    touched.groups.iter().for_each(|pair| arranger.group(pair));
    touched
        .datamarts
        .iter()
        .for_each(|pair| arranger.datamart(pair));
    let mut shut = HashMap::<&Login, Vec<&Name>>::default();
    for pair in &touched.grants {
        if let Some(login) = arranger.grant(pair) {
            shut.entry(login).or_default().push(pair.key.table);
        }
    }
    for pair in touched
        .users
        .iter()
        .filter(|pair| is_written(resolved, pair))
    {
        arranger.user(pair, shut.get(pair.key).map_or(&[], |tables| tables));
    }
    arranger.order.is_staged =
        touched.regranted_groups().next().is_some() || !touched.grants.is_empty();
    arranger.order
}

impl<'a> Arranger<'a> {
    /// `wave` counts from 1.
    fn push(&mut self, wave: usize, write: Write) {
        if let Some(wave) = self.order.waves.get_mut(wave - 1) {
            wave.push(write);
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
        if timing == Timing::Split {
            self.push(2, self.writes.update_group(label, None, &mix));
            self.order.split.insert(holder);
        }
        match new {
            None => self.push(5, Write::DeleteGroup(label.clone())),
            Some(_) => self.push(timing.wave(), self.writes.update_group(label, name, rights)),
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
        let save = |tables, owners: &BTreeSet<Login>, early: bool| {
            let there = |l: &&Login| {
                after.users.contains_key(*l) && (!early || before.users.contains_key(*l))
            };
            Write::SaveDatamart {
                datamart: pair.key.clone(),
                tables,
                owners: owners.iter().filter(there).cloned().collect(),
            }
        };
        let old_tables = pair.old.iter().flat_map(|old| &old.tables);
        let known = |table: &&Name| self.mixer.catalogue.tables.get(table).is_some();
        let both = old_tables
            .chain(&new.tables)
            .filter(known)
            .cloned()
            .collect();
        let first = save(both, &new.owners, true);
        let last = save(
            new.tables.iter().filter(known).cloned().collect(),
            &new.owners,
            false,
        );
        let grows = pair
            .old
            .is_none_or(|old| !new.tables.is_subset(&old.tables));
        let differs = pair
            .old
            .is_some_and(|old| (&old.tables, &old.owners) != (&new.tables, &new.owners));
        if (grows && first != last) || (!grows && differs) {
            self.push(5, last);
        }
        if grows {
            self.push(1, first);
        }
    }

    /// Returns the holder if they are a new user, who must then be created shut on the table.
    fn grant(&mut self, pair: &Pair<'a, GrantKey<'a>, DatamartGrant>) -> Option<&'a Login> {
        let key = pair.key;
        let is_new = self.resolved.before.rights(key.holder).is_none();
        let timing = match key.holder {
            Holder::Group(_) if is_new => Timing::Early,
            Holder::User(_) if is_new => Timing::Late,
            holder => {
                let (mix, shape) = self.mixer.datamart_grant(key.table, pair.old, pair.new);
                let swaps = (Swap::Grant(key, pair.old), Swap::Grant(key, pair.new));
                let timing = self
                    .scheduler
                    .decide(holder, shape, swaps, pair.new.is_none());
                if timing == Timing::Split {
                    self.push(2, self.writes.grant(key, mix));
                    self.order.split_datamarts.insert(key.datamart.clone());
                }
                timing
            }
        };
        self.push(timing.wave(), self.writes.grant(key, pair.new?.clone()));
        match key.holder {
            Holder::User(login) if is_new => Some(login),
            _ => None,
        }
    }

    fn user(&mut self, pair: &Pair<&Login, User>, shut_on: &[&Name]) {
        let login = pair.key;
        match (pair.old, pair.new) {
            (_, None) => self.push(1, Write::RemoveUser(login.clone())),
            (Some(old), Some(new)) => self.push(3, self.writes.update_user(login, old, new)),
            (None, Some(new)) if shut_on.is_empty() => {
                self.push(3, self.writes.create_user(login, new))
            }
            (None, Some(new)) => {
                // A shut grant cannot stand in for a block, which also overrides what groups show
                // of unlinked tables. So they get their groups and desks only at the end.
                let holder = Holder::User(login.clone());
                // Under `ignore`, a shut grant that an interrupted run leaves would stay for good.
                let shut_on = shut_on
                    .iter()
                    .filter(|_| self.resolved.owns_tables(&holder));
                let shut = shut_on.filter_map(|table| self.mixer.shut(table));
                let mut first = User {
                    name: new.name.clone(),
                    ..User::default()
                };
                first.rights.tables = Grants::Known(shut.collect());
                self.push(3, self.writes.create_user(login, &first));
                self.push(5, self.writes.open_user(login, new));
                self.order.split.insert(holder);
            }
        }
    }

    /// A receipt is a belief. Sending it again makes it true, which the rest of the order needs
    /// wherever someone gains access through it.
    fn resends(&mut self, touched: &Touched, gainers: &[&Login]) {
        let resolved = self.resolved;
        if !resolved.has_receipts() {
            return;
        }
        let regranted: HashSet<&Name> = touched.regranted_groups().map(|pair| pair.key).collect();
        let users = touched
            .users
            .iter()
            .filter(|pair| is_written(resolved, pair));
        let rewritten: HashSet<Holder> = (users.map(|pair| Holder::User(pair.key.clone())))
            .chain(
                regranted
                    .iter()
                    .map(|label| Holder::Group((*label).clone())),
            )
            .collect();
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
            let tables = rights
                .tables
                .known()
                .filter(|tables| self.mixer.can_write(tables));
            if let Some(tables) = tables.filter(|_| due && resolved.owns_tables(&holder)) {
                self.push(1, self.writes.tables_only(&holder, tables.clone()));
                self.order.resent.insert(holder);
            }
        }
    }
}
