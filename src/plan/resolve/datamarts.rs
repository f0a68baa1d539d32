//! What each datamart will hold. The API cannot delete a grant, so one that goes becomes a block.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::Resolved;
use super::groups::Groups;
use super::names::Resolver;
use crate::model::{
    Datamart, DatamartGrant, DatamartGrantSpec, DatamartSpec, Diagnostic, Grant, Holder, Index,
    Located, Login, Miss, Name, Names, State, did_you_mean_after,
};

pub(super) fn resolve(names: &mut Resolver, groups: &Groups, resolved: &mut Resolved) {
    for (label, live) in &resolved.renamed_datamarts {
        let all = &mut resolved.before.to_mut().datamarts;
        let mut datamart = all.remove(live).unwrap_or_default();
        datamart.renamed_to = Some(live.clone());
        all.insert(label.clone(), datamart);
    }
    let (before, after) = (&*resolved.before, &resolved.after);
    let mut datamarts = before.datamarts.clone();
    for datamart in datamarts.values_mut() {
        datamart.renamed_to = None;
        // A group takes its grants with it; a removed user's lie dormant until they are linked again.
        let is_gone =
            |group: &Name| before.groups.contains_key(group) && !after.groups.contains_key(group);
        datamart
            .grants
            .retain(|(holder, _), _| !holder.group().is_some_and(is_gone));
    }
    let labels = before.datamarts.keys();
    let live: Index<()> = labels.map(|label| (label.clone(), ())).collect();
    for (name, spec) in &names.job.spec.datamarts {
        let written = Located {
            value: name.clone(),
            at: spec.at.clone(),
        };
        let label = match live.find(name) {
            Err(Miss::Nothing) => Some(name.clone()),
            _ => names.find("datamart", &live, &written),
        };
        let Some(label) = label else { continue };
        let is_new = !datamarts.contains_key(&label);
        let datamart = datamarts.entry(label.clone()).or_default();
        let mut resolver = DatamartResolver {
            names,
            groups,
            after,
            name: &written,
            revoked: resolved.revoked.entry(label).or_default(),
        };
        resolver.declare(spec, datamart);
        if is_new && datamart.owners.is_empty() {
            let message = format!(
                "the new datamart {name} has no owner, and HorusBI may refuse to create it"
            );
            let warning = Diagnostic::new("datamart-no-owner", message).at(&spec.at);
            names.warn(warning.hint("list someone under `owners`"));
        }
    }
    resolved.after.datamarts = datamarts;
}

/// Lays one declared datamart over the live one.
struct DatamartResolver<'r, 'a, 'p> {
    names: &'r mut Resolver<'a, 'p>,
    groups: &'r Groups,
    after: &'r State,
    name: &'r Located<Name>,
    revoked: &'r mut BTreeSet<(Holder, Name)>,
}

impl DatamartResolver<'_, '_, '_> {
    fn declare(&mut self, spec: &DatamartSpec, datamart: &mut Datamart) {
        let DatamartSpec {
            tables,
            owners,
            groups,
            users,
        } = spec;
        let protect = self.names.job.rules.protect;
        if let Some(tables) = tables {
            let catalogue = self.names.catalogue;
            let tables = self.names.find_all("table", &catalogue.tables, tables);
            self.warn_of_dropped(datamart, &tables);
            datamart.tables = tables;
        }
        if let Some(owners) = owners {
            datamart.owners.retain(|login| protect.user(login));
            datamart
                .owners
                .extend(owners.iter().filter_map(|login| self.user(login)));
        }
        let mut declared = BTreeSet::new();
        for (group, grants) in groups.iter().flatten() {
            if let Some(label) = self.groups.find(self.names, group) {
                self.grant(Holder::Group(label), grants, datamart, &mut declared);
            }
        }
        for (login, grants) in users.iter().flatten() {
            if let Some(login) = self.user(login) {
                self.grant(Holder::User(login), grants, datamart, &mut declared);
            }
        }
        if self.names.job.rules.only_declared {
            return;
        }
        for (key, held) in &mut datamart.grants {
            let owned = match &key.0 {
                Holder::Group(_) => groups.is_some(),
                Holder::User(_) => users.is_some(),
            };
            let in_force = held.allowed
                && held.grant.holds_on(self.names.job.rules.today)
                && self.after.rights(&key.0).is_some();
            let is_revoked =
                owned && in_force && !declared.contains(key) && !self.is_protected(&key.0);
            if is_revoked && let Some(table) = self.names.catalogue.tables.get(&key.1) {
                *held = DatamartGrant::block_keeping([&*held.grant], table);
                self.revoked.insert(key.clone());
            }
        }
    }

    fn is_protected(&self, holder: &Holder) -> bool {
        match holder {
            Holder::Group(label) => self.groups.protected.contains(label),
            Holder::User(login) => self.names.job.rules.protect.user(login),
        }
    }

    fn grant(
        &mut self,
        holder: Holder,
        specs: &[DatamartGrantSpec],
        datamart: &mut Datamart,
        declared: &mut BTreeSet<(Holder, Name)>,
    ) {
        for DatamartGrantSpec {
            allowed,
            grant: spec,
        } in specs
        {
            let Some((table, grant)) = self.names.grant(spec) else {
                continue;
            };
            let key = (holder.clone(), table.clone());
            let wanted = match allowed {
                true => grant,
                false => self.block(grant, datamart.grants.get(&key), &table),
            };
            let columns = self.names.catalogue.tables.get(&table);
            let is_same = |live: &DatamartGrant| match live.allowed {
                true => *allowed && *live.grant == wanted,
                // An interrupted apply left this block, which also closes the linked tables.
                false if columns.is_some_and(|t| *live == DatamartGrant::deny_all(t)) => false,
                false => !allowed && self.block(Grant::clone(&live.grant), None, &table) == wanted,
            };
            let same = datamart.grants.get(&key).is_some_and(is_same);
            if !declared.insert(key.clone()) {
                self.names.granted_twice(&table, spec);
            }
            let name = &self.name.value;
            let refusal = if same {
                continue;
            } else if self.is_protected(&holder) {
                let message =
                    format!("{holder} is protected, so no manifest may change its grants");
                Diagnostic::new("protected", message)
            } else if !datamart.tables.contains(&table) && !self.tables_are_unknown() {
                let message = format!("datamart {name} does not hold table {table}");
                Diagnostic::new("not-in-datamart", message)
                    .hint("add it to the datamart's `tables`")
            } else {
                let (allowed, grant) = (*allowed, Arc::new(wanted));
                datamart
                    .grants
                    .insert(key, DatamartGrant { allowed, grant });
                continue;
            };
            self.names.problem(refusal.at(&spec.table.at));
        }
    }

    /// What a block holds: its own filters or, if it has none, those of the grant that it replaces.
    fn block(&self, own: Grant, live: Option<&DatamartGrant>, table: &Name) -> Grant {
        let today = self.names.job.rules.today;
        let live = live.filter(|live| !live.allowed || live.grant.holds_on(today));
        let live = live
            .map(|live| &*live.grant)
            .filter(|_| own.filters.is_empty());
        let table = self.names.catalogue.tables.get(table);
        let block = table.map(|table| DatamartGrant::block_keeping([live.unwrap_or(&own)], table));
        Grant {
            filters: block.map_or_default(|block| block.grant.filters.clone()),
            expires: own.expires,
            ..Grant::open()
        }
    }

    fn tables_are_unknown(&self) -> bool {
        let spec = self.names.job.spec.datamarts.get(&self.name.value);
        (self.names.catalogue.assumed || self.names.job.is_offline())
            && spec.is_some_and(|spec| spec.tables.is_none())
    }

    fn user(&mut self, login: &Located<Login>) -> Option<Login> {
        if self.after.users.contains_key(&login.value) {
            return Some(login.value.clone());
        }
        // Someone who has left loses their part in a datamart with the rest of their access.
        if self.names.job.spec.users.entries.contains_key(&login.value) {
            return None;
        }
        let start = format!("no user {} in ", login.value);
        let problem = Diagnostic::new("unknown-name", (start, self.names.job.owner()));
        let told = self.names.plan.problems.len();
        let hint = did_you_mean_after(told, login.as_str(), self.after.users.keys());
        self.names.problem(problem.at(&login.at).maybe_hint(hint));
        None
    }

    fn warn_of_dropped(&mut self, datamart: &Datamart, tables: &Names) {
        let granted = datamart.grants.keys().map(|(_, table)| table);
        let dropped = granted.filter(|t| datamart.tables.contains(*t) && !tables.contains(*t));
        for table in dropped.unique() {
            let name = &self.name.value;
            let message = format!(
                "datamart {name} drops table {table}, which has grants there; the plan assumes that they stay in force"
            );
            let warning = Diagnostic::new("datamart-table-dropped", message).at(&self.name.at);
            let hint = format!("afterwards, check with `horus-sync access --live --table {table}`");
            self.names.warn(warning.hint(hint));
        }
    }
}
