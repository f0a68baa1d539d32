//! What one tenant's expanded manifest must say in order to mean another state.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::Scope;
use super::removal;
use super::spelling::{Reason, Spelling, both};
use crate::manifest::Speller;
use crate::model::{
    Catalogue, Declared, DeclaredTenant, Desired, Diagnostic, Group, GroupKind, GroupSpec, Holder,
    Index, Located, Login, Name, Names, Rights, RightsSpec, State, TenantSpec, User, UserSpec,
    fold,
};

use crate::plan::Object;

const NO_NAME: Reason = "its name is empty or another group has it too";
const NO_LOGIN: Reason = "a manifest would read the login as another one";
const NO_GROUP: Reason = "they are in a group that the manifests cannot name";
const ODD_FUNCTIONS: Reason = "it has a function right without read";
const NEVER_SHOWN: Reason = "the API never showed its grants";
const HAS_LEFT: Reason = "they have left, by `until` or by `settings.offboard`";

/// Three states of a tenant. A group has the same label in all of them.
#[derive(Clone, Copy)]
pub struct States<'a> {
    /// What the manifests mean now.
    pub declared: &'a State,
    pub live: &'a State,
    /// What they are to mean.
    pub target: &'a State,
}

/// Rewrites the entries that differ. What a manifest cannot say stays as it is, and is a problem.
pub struct Rewrite<'a> {
    pub desired: &'a Desired,
    pub tenant: &'a DeclaredTenant,
    pub states: States<'a>,
    pub scope: &'a Scope,
    /// What is left alone, whatever the scope.
    pub held: &'a BTreeSet<Object>,
    pub spelling: Spelling<'a>,
    /// The labels of the groups in any of the states.
    pub groups: Index<()>,
    pub spec: TenantSpec,
    pub problems: Vec<Diagnostic>,
    /// By label, the groups that are added or renamed, with their names, and those that go.
    pub regrouped: BTreeMap<Name, Option<Name>>,
}

impl<'a> Rewrite<'a> {
    pub fn new(
        desired: &'a Desired,
        tenant: &'a DeclaredTenant,
        states: States<'a>,
        catalogue: &'a Catalogue,
        (scope, held): (&'a Scope, &'a BTreeSet<Object>),
    ) -> Self {
        let labels = both(states.declared.groups.keys(), states.target.groups.keys());
        Self {
            desired,
            tenant,
            states,
            scope,
            held,
            spelling: Spelling {
                speller: Speller::new(tenant.spec.at.clone()),
                catalogue,
                renames: &tenant.renames,
            },
            groups: labels
                .into_iter()
                .map(|label| (label.clone(), ()))
                .collect(),
            spec: tenant.spec.value.clone(),
            problems: Vec::new(),
            regrouped: BTreeMap::new(),
        }
    }

    pub fn run(mut self) -> (TenantSpec, Vec<Diagnostic>) {
        let States {
            declared,
            live,
            target,
        } = self.states;
        let spec = &self.tenant.spec;
        let mut logins = both(declared.users.keys(), target.users.keys());
        logins.retain(|login| {
            let [from, now, to] = [declared, live, target].map(|state| state.users.get(*login));
            spec.users.is_written()
                && is_edited([from, now, to], spec.users.get(login).is_some())
                && self.takes_user(login)
        });
        // A person cannot be put in a group that the manifests lack.
        let people = logins.iter().filter_map(|login| target.users.get(*login));
        let joined = people.flat_map(|user| &user.groups);
        self.rewrite_groups(
            &joined
                .filter(|label| !declared.groups.contains_key(*label))
                .collect(),
        );
        let mut removed = BTreeSet::new();
        for login in logins {
            match target.users.get(login).map(|user| self.user(login, user)) {
                Some(Ok(user)) => {
                    let entry = self.located(Declared::Present(user));
                    self.spec.users.entries.insert(login.clone(), entry);
                }
                Some(Err(reason)) => self.cannot(Holder::User(login.clone()), reason),
                None => drop(removed.insert(login)),
            }
        }
        self.rewrite_datamarts();
        self.follow_groups();
        removal::remove_users(
            &mut self.spec,
            &removed,
            live,
            &self.desired.protect,
            &self.tenant.spec.at,
        );
        (self.spec, self.problems)
    }

    pub fn located<T>(&self, value: T) -> Located<T> {
        self.spelling.speller.put(value)
    }

    pub fn cannot(&mut self, what: impl Display, reason: Reason) {
        let message = (
            format!("cannot pull {what} of "),
            &self.tenant.key,
            format!(": {reason}"),
        );
        let hint = "change that in HorusBI, or edit the manifest by hand";
        self.problems.push(
            Diagnostic::new("not-pulled", message)
                .at(&self.tenant.spec.at)
                .hint(hint),
        );
    }

    pub fn takes_user(&self, login: &Login) -> bool {
        self.scope.takes_user(login)
            && !self.desired.protect.is_staff(login)
            && !self.held.contains(&Object::User(login.clone()))
    }

    pub fn takes_group(&self, label: &Name, name: &Name) -> bool {
        self.scope.takes_group(name) && !self.held.contains(&Object::Group(label.clone()))
    }

    /// Whether manifests may declare the group, and say who is in it.
    pub fn is_ordinary(&self, label: &Name) -> bool {
        let States {
            declared, target, ..
        } = self.states;
        let mut versions = [declared, target]
            .into_iter()
            .filter_map(|state| state.groups.get(label));
        versions.all(|group| {
            group.kind == GroupKind::Ordinary && !self.desired.protect.group(&group.name)
        })
    }

    /// Whether the rewritten manifests may name the group.
    pub fn has_group(&self, label: &Name) -> bool {
        let declared = self.states.declared.groups.get(label);
        let has_own_name = || declared.is_some_and(|group| group.name.is_like(label));
        self.regrouped
            .get(label)
            .map_or_else(has_own_name, Option::is_some)
    }

    fn rewrite_groups(&mut self, needed: &BTreeSet<&Name>) {
        let States {
            declared,
            live,
            target,
        } = self.states;
        let section = &self.tenant.spec.groups;
        let keys = section
            .entries
            .keys()
            .filter_map(|key| Some((self.groups.find(key).ok()?.clone(), key)));
        let keys: BTreeMap<_, _> = keys.collect();
        let mut entries = Vec::new();
        for label in both(declared.groups.keys(), target.groups.keys()) {
            let versions @ [from, now, to] =
                [declared, live, target].map(|state| state.groups.get(label));
            let key = keys.get(label).copied();
            let written = key.and_then(|key| section.get(key));
            let mut names = [from, to].into_iter().flatten().map(|group| &group.name);
            let is_taken =
                needed.contains(label) || names.any(|name| self.takes_group(label, name));
            if !(section.is_written()
                && is_taken
                && is_edited(versions, written.is_some())
                && self.is_ordinary(label))
            {
                continue;
            }
            let entry = match to.map(|to| self.group(label, key.zip(written), to)) {
                Some(Ok((name, group))) => Some((name, Declared::Present(group))),
                Some(Err(reason)) => {
                    self.cannot(Holder::Group(label.clone()), reason);
                    continue;
                }
                None => (now.is_some() && !section.whole)
                    .then(|| (key.unwrap_or(label).clone(), Declared::Deleted)),
            };
            let name = entry
                .as_ref()
                .filter(|_| to.is_some())
                .map(|(name, _)| name);
            if name.is_none() || name != key.filter(|_| written.is_some()) {
                self.regrouped.insert(label.clone(), name.cloned());
            }
            key.and_then(|key| self.spec.groups.entries.remove(key));
            entries.extend(entry);
        }
        // Two groups may swap names, so the new entries go in once all the old ones are out.
        let names: BTreeSet<_> = entries.iter().map(|(name, _)| name.clone()).collect();
        for (name, entry) in entries {
            self.spec.groups.entries.insert(name, self.located(entry));
        }
        for entry in self.spec.groups.entries.values_mut() {
            if let Declared::Present(group) = &mut entry.value {
                group.previously.retain(|old| !names.contains(&old.value));
            }
        }
    }

    fn group(
        &self,
        label: &Name,
        written: Option<(&Name, &GroupSpec)>,
        to: &Group,
    ) -> Result<(Name, GroupSpec), Reason> {
        let States { declared, live, .. } = self.states;
        let from = declared.groups.get(label).filter(|_| written.is_some());
        let mut name = to.name.clone();
        let mut spec = match written.zip(from) {
            Some(((key, written), from)) => {
                let mut spec = written.clone();
                spec.rights = self
                    .spelling
                    .rights(&written.rights, &from.rights, &to.rights)?;
                if from.name == to.name {
                    name = key.clone();
                } else {
                    // With this, a review shows a rename, and not one group that goes and one that comes.
                    spec.previously.push(self.located(key.clone()));
                    spec.previously.sort_by(|a, b| a.value.cmp(&b.value));
                }
                spec
            }
            None if name != *label => return Err(NO_NAME),
            None => GroupSpec {
                rights: self.new_rights(&to.rights, live.groups.contains_key(label))?,
                ..GroupSpec::default()
            },
        };
        let functions = to
            .functions
            .as_ref()
            .filter(|_| from.is_some_and(|from| from.functions != to.functions));
        if let (Some(written), Some(functions)) = (&mut spec.functions, functions) {
            *written = self
                .spelling
                .speller
                .functions(functions)
                .ok_or(ODD_FUNCTIONS)?;
        }
        match name.as_str().is_empty() {
            true => Err(NO_NAME),
            false => Ok((name, spec)),
        }
    }

    /// Grants that the API does not show are left to HorusBI, which is safe only while it has them.
    fn new_rights(&self, rights: &Rights, is_live: bool) -> Result<RightsSpec, Reason> {
        let nothing = RightsSpec {
            desks: Some(Vec::new()),
            hide_apps: Some(Vec::new()),
            tables: rights.tables.known().map(|_| Vec::new()),
        };
        match nothing.tables.is_some() || is_live {
            true => self.spelling.rights(&nothing, &Rights::default(), rights),
            false => Err(NEVER_SHOWN),
        }
    }

    fn user(&self, login: &Login, to: &User) -> Result<UserSpec, Reason> {
        let States { declared, live, .. } = self.states;
        let written = self.tenant.spec.users.get(login);
        let (mut spec, from) = match written.zip(declared.users.get(login)) {
            Some((written, from)) => {
                let mut spec = written.clone();
                spec.rights = self
                    .spelling
                    .rights(&written.rights, &from.rights, &to.rights)?;
                spec.name = spec.name.map(|name| to.name.clone().unwrap_or(name));
                (spec, Some(from))
            }
            None if self.has_left(login) => return Err(HAS_LEFT),
            None if !Speller::can_write(login) => return Err(NO_LOGIN),
            None => {
                let is_own = |name: &Name| {
                    !name.as_str().is_empty() && fold(name.as_str()) != login.as_str()
                };
                let spec = UserSpec {
                    name: to.name.clone().filter(is_own),
                    groups: Some(Vec::new()),
                    rights: self.new_rights(&to.rights, live.users.contains_key(login))?,
                    ..UserSpec::default()
                };
                (spec, None)
            }
        };
        if let Some(list) = spec
            .groups
            .as_mut()
            .filter(|_| from.is_none_or(|from| from.groups != to.groups))
        {
            let named = list.iter().filter_map(|name| self.groups.find(name).ok());
            let named: BTreeSet<_> = named.collect();
            let joined = to.groups.iter().filter(|label| self.is_ordinary(label));
            let outside = named
                .iter()
                .copied()
                .filter(|label| !self.is_ordinary(label));
            let labels: Names = joined.chain(outside).cloned().collect();
            if !labels
                .iter()
                .all(|label| named.contains(label) || self.has_group(label))
            {
                return Err(NO_GROUP);
            }
            *list = self.spelling.names(list, &labels, &self.groups)?;
        }
        Ok(spec)
    }

    fn has_left(&self, login: &Login) -> bool {
        self.tenant.past_until.contains(login) || self.desired.protect.offboarded(login).is_some()
    }

    /// Wherever a group is named, it gets its new name, or is left out if it is gone.
    fn follow_groups(&mut self) {
        let follow = |name: &mut Located<Name>| {
            let new = self
                .groups
                .find(name)
                .ok()
                .and_then(|label| self.regrouped.get(label));
            if let Some(Some(new)) = new {
                name.value = new.clone();
            }
            new != Some(&None)
        };
        for entry in self.spec.users.entries.values_mut() {
            if let Declared::Present(UserSpec {
                groups: Some(groups),
                ..
            }) = &mut entry.value
            {
                groups.retain_mut(follow);
                groups.sort_by(|a, b| a.value.cmp(&b.value));
            }
        }
        let datamarts = self.spec.datamarts.values_mut();
        for groups in datamarts.flat_map(|datamart| &mut datamart.value.groups) {
            groups.retain_mut(|(name, _)| follow(name));
            groups.sort_by(|a, b| a.0.value.cmp(&b.0.value));
        }
    }
}

/// Whether an entry must be rewritten, given its declared, live and target values. What the
/// manifests keep without declaring it needs no entry in order to stay as it is.
fn is_edited<T: PartialEq>([from, now, to]: [Option<&T>; 3], is_declared: bool) -> bool {
    from != to && (is_declared || from.is_none() || now != to)
}
