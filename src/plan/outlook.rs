//! What people will hold once a plan is applied, and fingerprints by which a later plan can tell
//! whether that is still so.
//!
//! A plan's changes cover only what the manifests own. A person's access also rests on groups,
//! grants and apps that they leave alone, and those can be edited while the plan waits for review.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};

use crate::model::{Catalogue, Functions, Group, Holder, Login, Name, Rights, State, User};

#[derive(Debug)]
pub(super) struct Outlook {
    state: State,
    /// Each app with its desk. `None` where the tenant's own apps could not be read yet.
    apps: Option<Vec<(Name, Option<Name>)>>,
}

/// The digest of some people's rights, and the digest of the apps on their desks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint(String, Option<String>);

impl Fingerprint {
    /// Apps count only if both plans knew them.
    pub(super) fn fits(&self, other: &Self) -> bool {
        let apps = self.1.as_ref().zip(other.1.as_ref());
        self.0 == other.0 && apps.is_none_or(|(then, now)| then == now)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprints {
    pub(super) everyone: Fingerprint,
    /// Of those who were asked about, and who will be in the tenant.
    pub(super) people: BTreeMap<Login, Fingerprint>,
}

impl Outlook {
    pub fn new(state: State, catalogue: &Catalogue) -> Self {
        let apps = catalogue.apps.iter();
        let apps = apps.map(|(label, app)| (label.clone(), app.desk.clone()));
        Self {
            state,
            apps: (!catalogue.assumed).then(|| apps.collect()),
        }
    }

    pub fn has(&self, login: &Login) -> bool {
        self.state.users.contains_key(login)
    }

    pub fn fingerprints<'a>(&self, of: impl Iterator<Item = &'a Login>) -> Fingerprints {
        let in_datamarts = self.in_datamarts();
        let held = |holder: Holder| in_datamarts.get(&holder).into_iter().flatten().cloned();
        let groups = self.state.groups.iter().map(|(label, group)| {
            let held = held(Holder::Group(label.clone()));
            (label, digest(chain([of_group(group)], held)))
        });
        let groups: HashMap<&Name, String> = groups.collect();
        let rights = |login: &Login, user: &User| {
            // Groups count by what they hold, so that a rename changes nothing.
            let groups = user.groups.iter().filter_map(|label| groups.get(label));
            let own = chain([of_rights(&user.rights)], held(Holder::User(login.clone())));
            digest(own.chain(groups.sorted().cloned()))
        };
        let person = |login: &Login| {
            let user = self.state.users.get(login)?;
            let groups = user.groups.iter().filter_map(|g| self.state.groups.get(g));
            let all = groups.map(|group| &group.rights).chain([&user.rights]);
            let apps = self.apps_on(|desk| all.clone().any(|held| held.desks.contains(desk)));
            Some((login.clone(), Fingerprint(rights(login, user), apps)))
        };
        let users = self.state.users.iter();
        let everyone = users.flat_map(|(login, user)| [login.to_string(), rights(login, user)]);
        Fingerprints {
            everyone: Fingerprint(digest(everyone), self.apps_on(|_| true)),
            people: of.filter_map(person).collect(),
        }
    }

    fn apps_on(&self, has_desk: impl Fn(&Name) -> bool) -> Option<String> {
        let apps = self.apps.as_ref()?.iter();
        let apps = apps.filter(|(_, desk)| desk.as_ref().is_none_or(&has_desk));
        Some(digest(apps.flat_map(|(app, desk)| chain([app], desk))))
    }

    /// What each holder owns or is granted in the datamarts, as text.
    fn in_datamarts(&self) -> HashMap<Holder, Vec<String>> {
        let mut all = HashMap::<_, Vec<_>>::default();
        for (label, datamart) in &self.state.datamarts {
            for owner in &datamart.owners {
                let held = all.entry(Holder::User(owner.clone())).or_default();
                held.push(json(&(label, &datamart.tables)));
            }
            for ((holder, table), grant) in &datamart.grants {
                let held = all.entry(holder.clone()).or_default();
                held.push(json(&(label, table, grant.allowed, &grant.grant)));
            }
        }
        all
    }
}

fn of_group(group: &Group) -> String {
    let Group {
        name: _,
        kind,
        rights,
        functions,
    } = group;
    let functions = functions.as_ref().map(|functions| {
        let Functions {
            suites,
            allow,
            block,
        } = functions;
        let allow = allow
            .iter()
            .map(|(alias, all)| (alias, all.iter().join(" ")));
        (suites, allow.collect_vec(), block)
    });
    json(&(*kind as u8, of_rights(rights), functions))
}

/// The same text for equal rights.
pub(super) fn of_rights(rights: &Rights) -> String {
    let Rights {
        desks,
        hide_apps,
        tables,
    } = rights;
    json(&(desks, hide_apps, tables.known()))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Half of the bits are enough, and a report has a digest for each person in it.
fn digest<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    hex::encode(&crate::model::digest(parts)[..16])
}
