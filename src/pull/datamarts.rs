//! The part of a [`Rewrite`] that concerns datamarts. Only declared ones, and their written parts, count.

use std::collections::{BTreeMap, BTreeSet};

use super::spelling::{Reason, both, by_label, sorted};
use super::wanted::{Rewrite, States};
use crate::manifest::datamarts_can_express;
use crate::model::{
    Datamart, DatamartGrant, DatamartGrantSpec, DatamartSpec, Holder, Index, Located, Login, Name,
};

use crate::plan::Object;

const ODD_FILTER: Reason = "a filter has an operator that manifests cannot give a datamart";
const NO_HOLDER: Reason = "it names a person or group that the manifests lack";

type Holders<K> = Vec<(Located<K>, Vec<DatamartGrantSpec>)>;

impl Rewrite<'_> {
    pub fn rewrite_datamarts(&mut self) {
        let States {
            declared, target, ..
        } = self.states;
        let labels: Index<()> = declared
            .datamarts
            .keys()
            .map(|label| (label.clone(), ()))
            .collect();
        let mut rewritten = Vec::new();
        for (name, written) in &self.tenant.spec.datamarts {
            let Ok(label) = labels.find(name) else {
                continue;
            };
            match [declared, target].map(|state| state.datamarts.get(label)) {
                _ if self.held.contains(&Object::Datamart(label.clone())) => {}
                [Some(from), Some(to)] if from != to => match self.datamart(written, from, to) {
                    Ok(spec) => {
                        let new_name = to
                            .renamed_to
                            .as_ref()
                            .filter(|_| self.scope.is_everything());
                        self.spec.datamarts.remove(name);
                        rewritten.push((new_name.unwrap_or(name).clone(), self.located(spec)));
                    }
                    Err(reason) => self.cannot(format_args!("datamart {name}"), reason),
                },
                [_, None] if self.scope.is_everything() => drop(self.spec.datamarts.remove(name)),
                _ => {}
            }
        }
        self.spec.datamarts.extend(rewritten);
    }

    fn datamart(
        &self,
        written: &DatamartSpec,
        from: &Datamart,
        to: &Datamart,
    ) -> Result<DatamartSpec, Reason> {
        let mut spec = written.clone();
        let mut tables = &from.tables;
        if self.scope.is_everything() && from.tables != to.tables {
            tables = &to.tables;
            if let Some(list) = &mut spec.tables {
                *list = self
                    .spelling
                    .names(list, tables, &self.spelling.catalogue.tables)?;
            }
        }
        if let Some(owners) = &mut spec.owners {
            let changed = from.owners.symmetric_difference(&to.owners);
            let changed: BTreeSet<_> = changed.filter(|login| self.takes_user(login)).collect();
            owners.retain(|login| !changed.contains(&login.value));
            let new = changed
                .into_iter()
                .filter(|login| to.owners.contains(*login));
            owners.extend(
                new.filter(|login| self.has_user(login))
                    .map(|login| self.located(login.clone())),
            );
            owners.sort_by(|a, b| a.value.cmp(&b.value));
        }
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for key @ (holder, table) in both(from.grants.keys(), to.grants.keys()) {
            if from.grants.get(key) != to.grants.get(key)
                || (from.tables.contains(table) && !tables.contains(table))
            {
                changed.entry(holder).or_default().push(table);
            }
        }
        let rewrite = |holder: &Holder, changed: &[&Name], grants: &mut Vec<DatamartGrantSpec>| {
            let spelled = by_label(grants, &self.spelling.catalogue.tables, |held| {
                &held.grant.table
            });
            let mut new = BTreeMap::from_iter(
                spelled
                    .iter()
                    .map(|(table, held)| (*table, (*held).clone())),
            );
            for &table in changed {
                let (key, written) = ((holder.clone(), table.clone()), new.remove(table));
                // A block that is not written is how a grant that was dropped stays in HorusBI.
                let is_said = |held: &&DatamartGrant| {
                    tables.contains(table) && (held.allowed || written.is_some())
                };
                let Some(held) = to.grants.get(&key).filter(is_said) else {
                    continue;
                };
                if !held
                    .grant
                    .filters
                    .iter()
                    .all(|filter| datamarts_can_express(&filter.test))
                {
                    return Err(ODD_FILTER);
                }
                let old = written.as_ref().zip(from.grants.get(&key));
                let old = old.map(|(written, from)| (&written.grant, &*from.grant));
                let (allowed, grant) =
                    (held.allowed, self.spelling.grant(table, old, &held.grant)?);
                new.insert(table, DatamartGrantSpec { allowed, grant });
            }
            *grants = sorted(new.into_values().collect(), |held| &held.grant.table);
            Ok(())
        };
        if let Some(groups) = &mut spec.groups {
            let changed = changed
                .iter()
                .filter_map(|(holder, tables)| Some((holder.group()?, tables)));
            let changed = changed
                .filter(|(label, _)| self.takes_group(label, label) && self.is_ordinary(label));
            let label = |name: &Name| self.groups.find(name).unwrap_or(name).clone();
            self.holders(groups, label, changed, |label, tables, grants| {
                rewrite(&Holder::Group(label.clone()), tables, grants)?;
                match grants.is_empty() || self.has_group(label) {
                    true => Ok(()),
                    false => Err(NO_HOLDER),
                }
            })?;
        }
        if let Some(users) = &mut spec.users {
            let changed = changed.iter().filter_map(|(holder, tables)| match holder {
                // A removed person's grants stay in HorusBI, where they mean nothing.
                Holder::User(login) => {
                    (self.takes_user(login) && self.has_user(login)).then_some((login, tables))
                }
                Holder::Group(_) => None,
            });
            self.holders(users, Login::clone, changed, |login, tables, grants| {
                rewrite(&Holder::User(login.clone()), tables, grants)
            })?;
        }
        Ok(spec)
    }

    /// Rewrites the grants of the `changed` holders, and leaves out those who are left with none.
    fn holders<'c, K: Ord + Clone + 'c, T: 'c>(
        &self,
        written: &mut Holders<K>,
        label: impl Fn(&K) -> K,
        changed: impl Iterator<Item = (&'c K, &'c T)>,
        rewrite: impl Fn(&K, &T, &mut Vec<DatamartGrantSpec>) -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        let mut by_label =
            BTreeMap::from_iter(written.drain(..).map(|entry| (label(&entry.0), entry)));
        for (label, tables) in changed {
            let entry = by_label.remove(label);
            let (name, mut grants) =
                entry.unwrap_or_else(|| (self.located(label.clone()), Vec::new()));
            rewrite(label, tables, &mut grants)?;
            by_label.extend((!grants.is_empty()).then(|| (label.clone(), (name, grants))));
        }
        *written = sorted(by_label.into_values().collect(), |(name, _)| name);
        Ok(())
    }

    /// Whether the person is in the tenant once the rewritten manifests are applied.
    fn has_user(&self, login: &Login) -> bool {
        let States {
            declared, target, ..
        } = self.states;
        target.users.contains_key(login)
            && (declared.users.contains_key(login) || self.spec.users.get(login).is_some())
    }
}
