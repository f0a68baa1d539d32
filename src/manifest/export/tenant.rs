//! One live tenant as a spec: its groups and users, and the gaps that had to be left.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use itertools::Itertools;

use super::names::Naming;
use super::staff::Staff;
use crate::model::{
    Catalogue, Declared, Diagnostic, FunctionRight, Functions, FunctionsSpec, Grant, GrantSpec,
    GroupKind, GroupSpec, Index, LiveTenant, Located, Name, Names, Place, Rights, RightsSpec,
    Source, State, TenantContents, TenantSpec, Test, User, UserSpec, fold, is_admin_group,
};

/// That of a tenant which was given none.
const DEFAULT_DOMAIN: &str = "dataviz.horusbi.com.br";

/// Why something is left unmanaged, and what the manifest says instead.
pub type Gap = (&'static str, &'static str);

const UNKNOWN_GRANTS: Gap = ("the API does not show their grants", "ignore: [tables]");
const ODD_GRANTS: Gap = (
    "a grant names something that is gone, or has a filter that no manifest can hold",
    "ignore: [tables]",
);
const GONE_DESK: Gap = ("they hold a desk that is gone", "ignore: [desks]");
const GONE_APP: Gap = ("they hide an app that is gone", "ignore: [hide_apps]");
const SHARED_NAME: Gap = (
    "their name is empty or is another group's too",
    "keep: [groups]",
);
const IN_SUCH_GROUP: Gap = (
    "they are in a group that has no name of its own",
    "ignore: [groups]",
);
const NO_LOGIN: Gap = ("the login is empty", "keep: [users]");
const ODD_FUNCTIONS: Gap = (
    "they have a function right without read",
    "nothing on functions",
);
const UNREAD: Gap = (
    "it is inactive, and could not be read",
    "nothing on users or groups",
);
const SHARED_KEY: Gap = ("its external_id is another tenant's too", "id");

pub struct Draft<'a> {
    nowhere: Place,
    pub staff: &'a Staff,
    gaps: BTreeMap<Gap, Vec<String>>,
}

pub fn draft(
    live: &LiveTenant,
    contents: Option<&TenantContents>,
    naming: &Naming,
    staff: &Staff,
    with_values: bool,
) -> (TenantSpec, Vec<Diagnostic>) {
    let source = Arc::new(Source {
        path: String::new(),
        shown: String::new(),
    });
    let nowhere = Place {
        source,
        line: 0,
        column: 0,
        row: None,
    };
    let mut draft = Draft {
        nowhere,
        staff,
        gaps: BTreeMap::new(),
    };
    let mut spec = TenantSpec {
        id: naming.is_local.then(|| draft.put(live.id)),
        name: written(Some(&live.name)).map(|name| draft.put(name)),
        domain: written(live.domain.as_ref()).filter(|domain| domain.as_str() != DEFAULT_DOMAIN),
        active: (!live.active).then_some(false),
        ..TenantSpec::default()
    };
    if naming.is_local && live.external_id.is_some() {
        draft.leave(SHARED_KEY, &live.name);
    }
    if with_values {
        spec.variables = draft.variables(live);
    }
    match contents {
        None => draft.leave(UNREAD, &live.name),
        Some(contents) => {
            draft.people(contents, &mut spec);
            spec.datamarts = draft.datamarts(contents);
            if with_values {
                spec.credentials = draft.credentials(contents);
            }
        }
    }
    let warn = |((why, instead), things): (Gap, Vec<String>)| {
        let more = things.len().checked_sub(5).filter(|more| *more > 0);
        let more = more
            .map(|more| format!(" and {more} more"))
            .unwrap_or_default();
        let message = format!(
            "tenant {}: {}{more}: {why}",
            naming.key,
            things.iter().take(5).join(", ")
        );
        Diagnostic::new("import-gap", message).hint(format!("the manifest says {instead}"))
    };
    (spec, draft.gaps.into_iter().map(warn).collect())
}

fn written(name: Option<&Name>) -> Option<Name> {
    name.filter(|name| !name.as_str().is_empty()).cloned()
}

/// Whether a manifest may declare the group under this label.
pub fn is_declarable(state: &State, label: &Name) -> bool {
    state.groups.get(label).is_some_and(|group| {
        written(Some(&group.name)).as_ref() == Some(label) && !is_outside(state, label)
    })
}

/// The admin group and the provider's are never declared, and their membership is never compared.
fn is_outside(state: &State, label: &Name) -> bool {
    let group = state.groups.get(label);
    group.is_some_and(|group| group.kind != GroupKind::Ordinary || is_admin_group(&group.name))
}

impl Draft<'_> {
    pub fn put<T>(&self, value: T) -> Located<T> {
        let at = self.nowhere.clone();
        Located { value, at }
    }

    pub fn leave(&mut self, gap: Gap, thing: impl Display) {
        self.gaps.entry(gap).or_default().push(thing.to_string());
    }

    /// Passes `value` on, and notes the gap where there is none.
    pub fn or_leave<T>(&mut self, value: Option<T>, gap: Gap, thing: impl Display) -> Option<T> {
        if value.is_none() {
            self.leave(gap, thing);
        }
        value
    }

    fn people(&mut self, contents: &TenantContents, spec: &mut TenantSpec) {
        let TenantContents {
            state, catalogue, ..
        } = contents;
        (spec.groups.whole, spec.users.whole) = (true, true);
        for (label, group) in state
            .groups
            .iter()
            .filter(|(label, _)| !is_outside(state, label))
        {
            if !is_declarable(state, label) {
                self.leave(SHARED_NAME, label);
                spec.groups.whole = false;
                continue;
            }
            let functions = group
                .functions
                .as_ref()
                .filter(|f| **f != Functions::default());
            let group = GroupSpec {
                previously: Vec::new(),
                rights: self.rights(&group.rights, catalogue, label.as_str()),
                functions: functions
                    .and_then(|f| self.or_leave(self.functions(f), ODD_FUNCTIONS, label)),
            };
            spec.groups
                .entries
                .insert(label.clone(), self.put(Declared::Present(group)));
        }
        let staff = self.staff;
        for (login, user) in &state.users {
            if login.as_str().is_empty() {
                self.leave(NO_LOGIN, "a user");
                spec.users.whole = false;
            } else if !staff.has(login) {
                let user = self.user(login.as_str(), user, contents);
                spec.users
                    .entries
                    .insert(login.clone(), self.put(Declared::Present(user)));
            }
        }
    }

    fn user(&mut self, login: &str, user: &User, contents: &TenantContents) -> UserSpec {
        let state = &contents.state;
        let groups = user.groups.iter().filter(|label| !is_outside(state, label));
        let groups =
            groups.map(|label| is_declarable(state, label).then(|| self.put(label.clone())));
        let groups = groups.collect();
        UserSpec {
            name: written(user.name.as_ref()).filter(|name| fold(name.as_str()) != login),
            password: None,
            groups: self.or_leave(groups, IN_SUCH_GROUP, login),
            rights: self.rights(&user.rights, &contents.catalogue, login),
        }
    }

    fn rights(&mut self, rights: &Rights, catalogue: &Catalogue, holder: &str) -> RightsSpec {
        let Rights {
            desks,
            hide_apps,
            tables,
        } = rights;
        let tables = self
            .or_leave(tables.known(), UNKNOWN_GRANTS, holder)
            .and_then(|tables| {
                let grants = tables
                    .iter()
                    .map(|(table, grant)| self.grant(table, grant, catalogue));
                self.or_leave(grants.collect(), ODD_GRANTS, holder)
            });
        RightsSpec {
            desks: self.or_leave(self.labels(desks, &catalogue.desks), GONE_DESK, holder),
            hide_apps: self.or_leave(self.labels(hide_apps, &catalogue.apps), GONE_APP, holder),
            tables,
        }
    }

    /// The label, provided that writing it finds the same thing again.
    fn label<T>(&self, label: &Name, index: &Index<T>) -> Option<Located<Name>> {
        written(index.find(label).ok().filter(|found| *found == label)).map(|name| self.put(name))
    }

    pub fn labels<T>(&self, labels: &Names, index: &Index<T>) -> Option<Vec<Located<Name>>> {
        labels
            .iter()
            .map(|label| self.label(label, index))
            .collect()
    }

    pub fn grant(&self, table: &Name, grant: &Grant, catalogue: &Catalogue) -> Option<GrantSpec> {
        let Grant {
            filters,
            hide_columns,
            export,
            show_unlinked,
            expires,
        } = grant;
        let columns = &catalogue.tables.get(table)?.columns;
        let filters = filters.iter().map(|filter| {
            let writable = match &filter.test {
                Test::Other(_) => false,
                Test::In(values) | Test::NotIn(values) if values.as_slice().is_empty() => false,
                test => test.values().all(|value| !value.trim().is_empty()),
            };
            Some((
                self.label(&filter.column, columns).filter(|_| writable)?,
                filter.test.clone(),
            ))
        });
        Some(GrantSpec {
            table: self.label(table, &catalogue.tables)?,
            filters: filters.collect::<Option<_>>()?,
            hide_columns: self.labels(hide_columns, columns)?,
            export: *export,
            show_unlinked: *show_unlinked,
            expires: *expires,
        })
    }

    fn functions(&self, functions: &Functions) -> Option<FunctionsSpec> {
        let Functions {
            suites,
            allow,
            block,
        } = functions;
        let allow = allow.iter().map(|(function, rights)| {
            let readable = rights.contains(&FunctionRight::Read);
            readable.then(|| (self.put(function.clone()), rights.iter().copied().collect()))
        });
        Some(FunctionsSpec {
            suites: suites.iter().cloned().collect(),
            allow: allow.collect::<Option<_>>()?,
            block: block
                .iter()
                .map(|function| self.put(function.clone()))
                .collect(),
        })
    }
}
