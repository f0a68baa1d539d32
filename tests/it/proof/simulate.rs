//! A tenant in memory that takes a plan's writes one at a time, so that every subset can be judged.

use horus_sync::model::*;
use horus_sync::plan::{self, Mode, Observed, Rules, TenantPlan};
use horus_sync::sandbox::{Snapshot, snapshot};

use super::manifest::Manifest;
use super::strategies::{AMOUNTS, CODES, PATTERNS, TABLES};
use crate::support::judge::{Holdings, Judge, Sight};
use crate::support::{World, today};

pub struct Bench {
    world: World,
    live: LiveTenant,
    catalogue: Catalogue,
    judge: Judge,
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
            ..LiveTenant::bare(TenantId(1), Some("1234".into()), "Cliente 1234".into())
        };
        Self {
            judge: Judge::new(
                &snapshot,
                filters.iter().map(|(table, filter)| (table, filter)),
            ),
            catalogue: catalogue(&snapshot),
            live,
            world,
        }
    }

    pub fn load(&self, manifest: &Manifest) -> Desired {
        self.world.write("horus.yaml", manifest.text());
        horus_sync::manifest::load(&self.world.path().join("horus.yaml"), today())
    }

    pub fn plan(&self, state: &State, desired: &Desired, unfinished: Option<&str>) -> TenantPlan {
        let contents = TenantContents {
            catalogue: self.catalogue.clone(),
            state: state.clone(),
            has_datamarts: true,
            ..TenantContents::default()
        };
        let observed = Observed {
            live: Some(&self.live),
            contents: Some(&contents),
            unfinished,
            ..Observed::default()
        };
        let rules = Rules {
            protect: &desired.protect,
            consents: &[],
            today: today(),
            mode: Mode::ClientToken,
            only_declared: false,
        };
        let plan = plan::tenant(&desired.tenants["1234"], &observed, &rules).unwrap();
        assert!(plan.problems.is_empty(), "{:?}", plan.problems);
        plan
    }

    /// The state that `manifest` describes.
    pub fn build(&self, manifest: &Manifest) -> State {
        let plan = self.plan(&State::default(), &self.load(manifest), None);
        read_back(&after(&State::default(), plan.steps.waves.iter().flatten()))
    }

    pub fn sight(&self, state: &State, login: &Login) -> Sight {
        self.judge.sight(&holdings(state, login))
    }
}

/// Every table, column and value that a filter can have.
fn constants() -> impl Iterator<Item = (&'static str, &'static str, Vec<&'static str>)> {
    TABLES.into_iter().flat_map(|(table, columns)| {
        let codes = [CODES, PATTERNS].concat();
        let values = [codes.clone(), codes, AMOUNTS.to_vec()];
        let columns = columns.iter().zip(values);
        columns.map(move |(column, values)| (table, *column, values))
    })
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
            let numeric = ["VALOR", "META"].contains(&column.as_str());
            let kind = if numeric {
                ColumnKind::Number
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
            user.groups = write.groups.unwrap_or(user.groups.clone());
            replace(&mut user.rights, write.rights);
        }
        Write::CreateGroup(write) => {
            let group = Group {
                name: write.label.clone(),
                kind: GroupKind::Ordinary,
                rights: Rights::default(),
                functions: None,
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
        Write::SetFunctions { .. } => unreachable!("no function rights are generated"),
        Write::SaveDatamart {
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

fn plain(grant: &Grant) -> snapshot::Grant {
    let filters = grant.filters.iter().map(|filter| snapshot::Filter {
        column: filter.column.to_string(),
        operator: filter.test.operator().into(),
        values: strings(filter.test.values()),
    });
    snapshot::Grant {
        filters: filters.collect(),
        hidden_columns: strings(&grant.hide_columns),
        export: grant.export,
        show_unlinked: grant.show_unlinked,
        expires: grant.expires,
    }
}

fn holdings(state: &State, login: &Login) -> Holdings {
    let groups = state
        .users
        .get(login)
        .into_iter()
        .flat_map(|user| &user.groups);
    let holders = groups
        .cloned()
        .map(Holder::Group)
        .chain([Holder::User(login.clone())]);
    let holders: Vec<Holder> = holders
        .filter(|holder| state.rights(holder).is_some())
        .collect();
    let rights = holders
        .iter()
        .filter_map(|holder| state.rights(holder))
        .map(|rights| snapshot::Rights {
            desks: strings(&rights.desks),
            hidden_apps: strings(&rights.hide_apps),
            grants: rights
                .tables
                .known()
                .unwrap()
                .iter()
                .map(|(t, g)| (t.to_string(), plain(g)))
                .collect(),
        });
    let all = state
        .datamarts
        .values()
        .flat_map(|datamart| &datamart.grants);
    let held = all
        .filter(|((holder, _), _)| holders.contains(holder))
        .map(|((_, table), held)| {
            let snapshot::Grant {
                filters,
                hidden_columns,
                export,
                expires,
                ..
            } = plain(&held.grant);
            let allowed = held.allowed;
            (
                table.to_string(),
                snapshot::DatamartGrant {
                    allowed,
                    filters,
                    hidden_columns,
                    export,
                    expires,
                },
            )
        });
    Holdings {
        rights: rights.collect(),
        in_datamarts: held.collect(),
    }
}
