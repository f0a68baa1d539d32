//! A tenant in memory that takes a plan's writes one at a time, so that every subset can be judged.

use std::cell::Cell;

use horus_sync::model::*;
use horus_sync::plan::{self, Mode, Observed, Plan, Rules, TenantPlan};
use horus_sync::sandbox::{Snapshot, snapshot};

use super::every_key::write_sheets;
use super::manifest::Manifest;
use super::strategies::{AMOUNTS, CODES, DATES, PATTERNS, TABLES};
use crate::support::judge::{Holdings, InDatamart, Judge, Limits, Outlook, Sight};
use crate::support::{World, today};

pub struct Bench {
    world: World,
    live: LiveTenant,
    catalogue_text: String,
    pub catalogue: Catalogue,
    pub judge: Judge,
    /// How the tenant is said to show grants, which decides the trials of a plan.
    pub grant_formats: Cell<GrantFormats>,
}

impl Bench {
    /// The sandbox lends its template's desks, apps and tables.
    pub fn new() -> Self {
        let world = World::new();
        let create =
            serde_json::json!({ "nome": "Cliente 1234", "ativo": true, "external_id": "1234" });
        world
            .sandbox
            .call(world.sandbox.client_token(), "POST", "/tenants", create);
        world.declare("");
        world.run(&["catalogue"]).code(0);
        let catalogue_text = world.read(CATALOGUE_FILE);
        std::fs::remove_file(world.path().join(CATALOGUE_FILE)).unwrap();
        write_sheets(&world, ".");
        let snapshot = world.snapshot("1234");
        let filters = constants().map(|(table, column, values)| {
            let filter = snapshot::Filter {
                column: column.into(),
                operator: "BETWEEN".into(),
                values: values.into_iter().map(Into::into).collect(),
            };
            (table.to_owned(), filter)
        });
        let filters: Vec<_> = filters.collect();
        let live = LiveTenant {
            token: Secret::new("token"),
            variables: Some(Default::default()),
            ..LiveTenant::bare(TenantId(1), Some("1234".into()), "Cliente 1234".into())
        };
        Self {
            judge: Judge::new(
                &snapshot,
                filters.iter().map(|(table, filter)| (table, filter)),
            ),
            catalogue: catalogue(&snapshot),
            grant_formats: Cell::new(GrantFormats {
                groups: Some(GrantForm::Structured),
                users: Some(GrantForm::Structured),
            }),
            live,
            catalogue_text,
            world,
        }
    }

    pub fn write(&self, file: &str, text: &str) {
        self.world.write(file, text);
    }

    /// Whether the manifests have a catalogue from here on.
    pub fn keep_catalogue(&self, has_one: bool) {
        let file = self.world.path().join(CATALOGUE_FILE);
        match has_one {
            true => std::fs::write(file, &self.catalogue_text).unwrap(),
            false => drop(std::fs::remove_file(file)),
        }
    }

    pub fn load(&self, manifest: &Manifest) -> Desired {
        self.load_text(&manifest.text())
    }

    pub fn load_text(&self, text: &str) -> Desired {
        self.write("horus.yaml", text);
        horus_sync::manifest::load(self.world.path(), today())
    }

    pub fn is_readable(&self, manifest: &Manifest) -> bool {
        let desired = self.load(manifest);
        let mut tenants = desired.tenants.values();
        desired.fatal.is_empty() && tenants.all(|tenant| tenant.problems.is_empty())
    }

    /// The tenant's plan, which must have no error.
    pub fn plan(&self, state: &State, desired: &Desired, unfinished: Option<&str>) -> TenantPlan {
        let plan = self.plan_tenant(state, &self.live, desired, unfinished);
        assert!(plan.problems.is_empty(), "{:?}", plan.problems);
        plan
    }

    /// All that `plan` would report, errors included.
    pub fn try_plan(&self, state: &State, active: bool, desired: &Desired) -> Plan {
        let live = LiveTenant {
            active,
            ..self.live.clone()
        };
        let tenants = desired.tenants.values();
        let tenants = tenants.map(|_| self.plan_tenant(state, &live, desired, None));
        Plan::new(desired, tenants.collect(), "")
    }

    fn plan_tenant(
        &self,
        state: &State,
        live: &LiveTenant,
        desired: &Desired,
        unfinished: Option<&str>,
    ) -> TenantPlan {
        let consents: Vec<_> = desired.allow.iter().map(|a| a.value.clone()).collect();
        let observed = Observed {
            live: Some(live),
            unfinished,
            ..Observed::default()
        };
        self.plan_with(state, &Ids::default(), desired, observed, &consents)
    }

    /// `observed` has whatever the plan needs besides the tenant's contents.
    pub fn plan_with(
        &self,
        state: &State,
        ids: &Ids,
        desired: &Desired,
        observed: Observed,
        consents: &[Consent],
    ) -> TenantPlan {
        let mut credentials = Index::default();
        credentials.insert(Name::new("ERP"), [], LiveCredential::default());
        let contents = TenantContents {
            catalogue: self.catalogue.clone(),
            state: state.clone(),
            ids: ids.clone(),
            credentials,
            grant_formats: self.grant_formats.get(),
            has_datamarts: true,
            ..TenantContents::default()
        };
        let observed = Observed {
            live: observed.live.or(Some(&self.live)),
            contents: Some(&contents),
            ..observed
        };
        let rules = Rules {
            protect: &desired.protect,
            consents,
            today: today(),
            mode: Mode::ClientToken,
            only_declared: false,
        };
        plan::tenant(&desired.tenants["1234"], &observed, &rules).unwrap()
    }

    /// The state that `manifest` describes.
    pub fn build(&self, manifest: &Manifest) -> State {
        let plan = self.plan(&State::default(), &self.load(manifest), None);
        read_back(&after(&State::default(), plan.steps.waves.iter().flatten()))
    }

    /// Today, under each reading.
    pub fn sights(&self, state: &State, login: &Login) -> [Sight<'_>; 2] {
        let holdings = holdings(state, login);
        Outlook::today().map(|outlook| self.judge.sight(&holdings, &outlook))
    }

    pub fn limits(&self, states: &[&State], login: &Login) -> Limits<'_> {
        let limits = states.iter().map(|state| holdings(state, login));
        Limits::new(&self.judge, &limits.collect::<Vec<_>>())
    }
}

/// As someone at the console would, if the person is there.
pub fn make_admin(state: &mut State, login: &str) {
    let name = Name::new(ADMIN_GROUP);
    let group = Group {
        name: name.clone(),
        kind: GroupKind::Admin,
        rights: Rights::default(),
        functions: None,
    };
    state.groups.insert(name.clone(), group);
    let users = state.users.iter_mut();
    for (_, user) in users.filter(|(other, _)| other.as_str() == login) {
        user.groups.insert(name.clone());
    }
}

/// Every table, column and value that a filter can have.
fn constants() -> impl Iterator<Item = (&'static str, &'static str, Vec<&'static str>)> {
    let all = TABLES.into_iter().flat_map(|(table, columns)| {
        let codes = [CODES, PATTERNS].concat();
        let values = [codes.clone(), codes, AMOUNTS.to_vec()];
        let columns = columns.iter().zip(values);
        columns.map(move |(column, values)| (table, *column, values))
    });
    all.chain([("Vendas", "DATA", DATES.to_vec())])
}

fn catalogue(snapshot: &Snapshot) -> Catalogue {
    let apps = snapshot.apps.iter().map(|(name, app)| {
        let desk = Some(app.desk.as_str().into());
        (
            Name::new(name),
            App {
                desk,
                ..App::default()
            },
        )
    });
    let tables = snapshot.tables.iter().map(|(name, table)| {
        let columns = table.columns.keys().map(|column| {
            let numeric = ["VALOR", "META", "MARGEM", "SALARIO"].contains(&column.as_str());
            let kind = if numeric {
                ColumnKind::Number
            } else if column == "DATA" {
                ColumnKind::Date
            } else {
                ColumnKind::Text
            };
            (
                Name::new(column),
                Column {
                    kind,
                    ..Column::default()
                },
            )
        });
        let columns = columns.collect();
        (
            Name::new(name),
            Table {
                columns,
                ..Table::default()
            },
        )
    });
    Catalogue {
        desks: snapshot
            .desks
            .keys()
            .map(|name| (Name::new(name), DeskId(0)))
            .collect(),
        apps: apps.collect(),
        tables: tables.collect(),
        ..Catalogue::default()
    }
}

pub fn after<'w>(state: &State, writes: impl IntoIterator<Item = &'w Write>) -> State {
    let mut state = state.clone();
    writes
        .into_iter()
        .for_each(|write| send(&mut state, write.clone()));
    state
}

fn replace(rights: &mut Rights, write: RightsWrite) {
    rights.desks = write.desks.unwrap_or(rights.desks.clone());
    rights.hide_apps = write.hide_apps.unwrap_or(rights.hide_apps.clone());
    rights.tables = write.tables.map_or(rights.tables.clone(), Grants::Known);
}

/// A write that the API would refuse, for naming something that is not there, is a panic.
fn send(state: &mut State, write: Write) {
    match write {
        Write::RemoveUser(login) => drop(state.users.remove(&login).unwrap()),
        Write::CreateUser(user) => {
            assert!(
                state
                    .users
                    .insert(user.login.clone(), User::default())
                    .is_none()
            );
            send(state, Write::UpdateUser(user));
        }
        Write::UpdateUser(write) => {
            assert!(
                write
                    .groups
                    .iter()
                    .flatten()
                    .all(|label| state.groups.contains_key(label))
            );
            let user = state.users.get_mut(&write.login).unwrap();
            if let Some(groups) = write.groups {
                user.groups.retain(|label| label.as_str() == ADMIN_GROUP);
                user.groups.extend(groups);
            }
            replace(&mut user.rights, write.rights);
        }
        Write::CreateGroup(write) => {
            let group = Group {
                name: write.label.clone(),
                kind: GroupKind::Ordinary,
                rights: Rights::default(),
                functions: Some(Functions::default()),
            };
            assert!(state.groups.insert(write.label.clone(), group).is_none());
            send(state, Write::UpdateGroup(write));
        }
        Write::UpdateGroup(write) => {
            let group = state.groups.get_mut(&write.label).unwrap();
            group.name = write.name.unwrap_or(group.name.clone());
            replace(&mut group.rights, write.rights);
        }
        Write::DeleteGroup(label) => drop(state.groups.remove(&label).unwrap()),
        Write::SetFunctions { group, functions } => {
            state.groups.get_mut(&group).unwrap().functions = Some(functions);
        }
        Write::SaveDatamart {
            name: _,
            datamart,
            tables,
            owners,
        } => {
            let datamart = state.datamarts.entry(datamart).or_default();
            (datamart.tables, datamart.owners) = (tables, owners);
        }
        Write::GrantInDatamart {
            datamart,
            holder,
            table,
            grant,
        } => {
            assert!(state.rights(&holder).is_some());
            let grants = &mut state.datamarts.get_mut(&datamart).unwrap().grants;
            grants.insert((holder, table), grant);
        }
    }
}

/// As the next run reads it: groups go by their new names, and deleted ones leave no trace.
pub fn read_back(state: &State) -> State {
    let name = |label: &Name| state.groups.get(label).map(|group| group.name.clone());
    let mut read = state.clone();
    read.groups = state
        .groups
        .values()
        .map(|group| (group.name.clone(), group.clone()))
        .collect();
    for user in read.users.values_mut() {
        user.groups = user.groups.iter().filter_map(name).collect();
    }
    for datamart in read.datamarts.values_mut() {
        let grants = datamart
            .grants
            .clone()
            .into_iter()
            .filter_map(|((holder, table), grant)| {
                let holder = match holder {
                    Holder::Group(label) => Holder::Group(name(&label)?),
                    user => user,
                };
                Some(((holder, table), grant))
            });
        datamart.grants = grants.collect();
    }
    read
}

fn strings<T: ToString, C: FromIterator<String>>(items: impl IntoIterator<Item = T>) -> C {
    items.into_iter().map(|item| item.to_string()).collect()
}

pub fn plain_filter(filter: &Filter) -> snapshot::Filter {
    snapshot::Filter {
        column: filter.column.to_string(),
        operator: filter.test.operator().into(),
        values: strings(filter.test.values()),
    }
}

fn plain_grant(grant: &Grant) -> snapshot::Grant {
    snapshot::Grant {
        filters: grant.filters.iter().map(plain_filter).collect(),
        hidden_columns: strings(&grant.hide_columns),
        export: grant.export,
        show_unlinked: grant.show_unlinked,
        expires: grant.expires,
    }
}

fn plain_rights(rights: &Rights) -> snapshot::Rights {
    let grants = rights.tables.known().unwrap().iter();
    let grants = grants.map(|(table, grant)| (table.to_string(), plain_grant(grant)));
    snapshot::Rights {
        desks: strings(&rights.desks),
        hidden_apps: strings(&rights.hide_apps),
        grants: grants.collect(),
    }
}

fn plain_functions(functions: &Functions) -> Vec<(String, snapshot::FunctionRights)> {
    let aliases = functions.allow.keys().chain(&functions.block);
    let rights = aliases.map(|alias| {
        let has = |right| {
            functions
                .allow
                .get(alias)
                .is_some_and(|r| r.contains(&right))
        };
        let [read, create, update, delete, publish] = FunctionRight::ALL.map(has);
        let rights = snapshot::FunctionRights {
            read,
            create,
            update,
            delete,
            publish,
            is_blocked: functions.block.contains(alias),
        };
        (alias.to_string(), rights)
    });
    rights.collect()
}

/// What reaches one person, in the judge's terms.
pub fn holdings(state: &State, login: &Login) -> Holdings {
    let mut holdings = Holdings::default();
    let Some(user) = state.users.get(login) else {
        return holdings;
    };
    holdings.rights.push(plain_rights(&user.rights));
    for group in user.groups.iter().filter_map(|g| state.groups.get(g)) {
        holdings.rights.push(plain_rights(&group.rights));
        holdings.groups.push(group.name.to_string());
        holdings.is_admin |= group.kind == GroupKind::Admin;
        if let Some(functions) = &group.functions {
            holdings
                .suites
                .extend(strings::<_, Vec<_>>(&functions.suites));
            holdings.functions.extend(plain_functions(functions));
        }
    }
    for (name, datamart) in &state.datamarts {
        if datamart.owners.contains(login) {
            holdings
                .owned_datamarts
                .insert(name.to_string(), strings(&datamart.tables));
        }
        let grants = datamart.grants.iter();
        let grants = grants.filter(|((holder, _), _)| match holder {
            Holder::Group(label) => user.groups.contains(label) && state.groups.contains_key(label),
            Holder::User(other) => other == login,
        });
        let grants = grants.map(|((holder, table), held)| InDatamart {
            datamart: name.to_string(),
            table: table.to_string(),
            is_own: holder.group().is_none(),
            allowed: held.allowed,
            grant: plain_grant(&held.grant),
        });
        holdings.in_datamarts.extend(grants);
    }
    holdings
}
