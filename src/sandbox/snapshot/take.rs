//! Turning a stored tenant, which is all ids, into a snapshot, which is all names.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;

use super::{
    App, Datamart, DatamartGrant, Filter, Grant, Group, GroupKind, Rights, Snapshot, Table, User,
    Variable,
};
use crate::sandbox::state::{self, BRASILIA, Id, Platform, Scalar};

impl Snapshot {
    pub(in crate::sandbox) fn take(platform: &mut Platform, key: &str) -> Option<Self> {
        let tenant = platform.tenants.get_mut(platform.tenants.with_key(key)?)?;
        tenant.advance(Timestamp::now());
        let names = Names {
            tenant,
            accounts: &platform.accounts,
        };
        let state::Tenant { catalog, agent, .. } = names.tenant;
        let variable = |variable: &state::Variable| Variable {
            value: variable.value.to_string(),
            protected: variable.protected,
            overrides: texts(&variable.overrides),
        };
        let apps = catalog.apps.iter().filter_map(|(&id, app)| {
            let desk = catalog.desks.get(&app.desk)?.clone();
            Some((catalog.app_label(app), App { id, desk }))
        });
        let tables = catalog.tables.iter().map(|(&id, table)| {
            let columns = table.columns.iter().map(|c| (c.name.clone(), c.id));
            let (columns, rows) = (columns.collect(), table.rows);
            (catalog.table_label(table), Table { id, columns, rows })
        });
        let datamarts = tenant
            .datamarts
            .iter()
            .map(|(&id, datamart)| names.datamart(id, datamart));
        Some(Self {
            id: tenant.id,
            name: tenant.name.clone(),
            external_id: tenant.external_id.clone(),
            token: tenant.token.clone(),
            domain: tenant.domain.clone(),
            active: tenant.active,
            status: tenant.status().name(),
            template: tenant.template,
            agent: agent.clone(),
            variables: tenant
                .variables
                .iter()
                .map(|(key, stored)| (key.clone(), variable(stored)))
                .collect(),
            credentials: catalog
                .credentials
                .values()
                .map(|stored| (stored.name.clone(), texts(&stored.fields)))
                .collect(),
            desks: catalog
                .desks
                .iter()
                .map(|(&id, name)| (name.clone(), id))
                .collect(),
            apps: apps.collect(),
            tables: tables.collect(),
            users: tenant
                .members
                .iter()
                .filter_map(|(&id, member)| names.user(id, member))
                .collect(),
            groups: names.groups(),
            datamarts: datamarts.sorted_by(|a, b| a.name.cmp(&b.name)).collect(),
        })
    }
}

struct Names<'a> {
    tenant: &'a state::Tenant,
    accounts: &'a state::Accounts,
}

impl Names<'_> {
    fn login(&self, id: Id) -> Option<String> {
        self.tenant.members.get(&id)?;
        let login = &self.accounts.get(id)?.login;
        let lower = login.to_lowercase();
        let is_another = self.accounts.with_login(&lower) != Some(id);
        Some(if is_another { login.clone() } else { lower })
    }

    fn group(&self, id: Id) -> Option<String> {
        Some(self.tenant.groups.get(&id)?.name.clone())
    }

    fn table(&self, id: Id) -> Option<String> {
        let catalog = &self.tenant.catalog;
        Some(catalog.table_label(catalog.tables.get(&id)?))
    }

    fn user(&self, id: Id, member: &state::Member) -> Option<(String, User)> {
        let account = self.accounts.get(id)?;
        let user = User {
            id,
            name: account.name.clone(),
            password: account.password.clone(),
            groups: named(&member.groups, |id| self.group(id)),
            rights: self.rights(&member.rights),
        };
        Some((self.login(id)?, user))
    }

    fn groups(&self) -> Vec<Group> {
        let mut members: BTreeMap<Id, BTreeSet<String>> = BTreeMap::new();
        for (&user, member) in &self.tenant.members {
            for &group in &member.groups {
                members.entry(group).or_default().extend(self.login(user));
            }
        }
        let groups = self.tenant.groups.iter().map(|(&id, group)| Group {
            id,
            name: group.name.clone(),
            kind: match id {
                _ if id == self.tenant.admin_group => GroupKind::Admin,
                _ if id == self.tenant.provider_group => GroupKind::Provider,
                _ => GroupKind::Ordinary,
            },
            members: members.remove(&id).unwrap_or_default(),
            rights: self.rights(&group.rights),
            suites: group.suites.clone(),
            functions: group.functions.clone(),
        });
        groups.sorted_by(|a, b| a.name.cmp(&b.name)).collect()
    }

    fn rights(&self, rights: &state::Rights) -> Rights {
        let catalog = &self.tenant.catalog;
        let grants = rights.grants.iter().filter_map(|grant| {
            let table = catalog.tables.get(&grant.table)?;
            let grant = Grant {
                filters: filters(&grant.filters, |&id| table.column_label(id)),
                hidden_columns: named(&grant.hidden_columns, |id| Some(table.column_label(id))),
                export: grant.export,
                show_unlinked: grant.show_unlinked,
                expires: grant.expires,
            };
            Some((catalog.table_label(table), grant))
        });
        let app = |id| Some(catalog.app_label(catalog.apps.get(&id)?));
        Rights {
            desks: named(&rights.desks, |id| catalog.desks.get(&id).cloned()),
            hidden_apps: named(&rights.hidden_apps, app),
            grants: grants.collect(),
        }
    }

    fn datamart(&self, id: Id, datamart: &state::Datamart) -> Datamart {
        let by_table = |grants: &BTreeMap<Id, state::DatamartGrant>| {
            grants
                .iter()
                .filter_map(|(&id, grant)| Some((self.table(id)?, datamart_grant(grant))))
                .collect()
        };
        let by_holder = |held: &state::DatamartGrants, name: fn(&Self, Id) -> Option<String>| {
            held.iter()
                .filter_map(|(&id, grants)| Some((name(self, id)?, by_table(grants))))
                .collect()
        };
        Datamart {
            id,
            name: datamart.name.clone(),
            tables: named(&datamart.tables, |id| self.table(id)),
            owners: named(&datamart.owners, |id| self.login(id)),
            users: by_holder(&datamart.users, Self::login),
            groups: by_holder(&datamart.groups, Self::group),
        }
    }
}

fn named<'a>(
    ids: impl IntoIterator<Item = &'a Id>,
    name: impl Fn(Id) -> Option<String>,
) -> BTreeSet<String> {
    ids.into_iter().copied().filter_map(name).collect()
}

fn datamart_grant(grant: &state::DatamartGrant) -> DatamartGrant {
    DatamartGrant {
        allowed: grant.allowed,
        filters: filters(&grant.filters, String::clone),
        hidden_columns: grant.hidden_columns.iter().cloned().collect(),
        export: grant.export,
        expires: grant.expires.map(|at| BRASILIA.to_datetime(at).date()),
    }
}

fn filters<Column>(
    stored: &[state::Filter<Column>],
    name: impl Fn(&Column) -> String,
) -> Vec<Filter> {
    let named = stored.iter().map(|filter| Filter {
        column: name(&filter.column),
        operator: filter.operator.clone(),
        values: filter.values().iter().map(Scalar::to_string).collect(),
    });
    named.collect()
}

fn texts<Key: Clone + Ord>(values: &BTreeMap<Key, Scalar>) -> BTreeMap<Key, String> {
    values
        .iter()
        .map(|(key, value)| (key.clone(), value.to_string()))
        .collect()
}
