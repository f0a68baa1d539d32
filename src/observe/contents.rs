//! Puts a tenant's records and receipts into the model's words: every id becomes a label.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::records::admin_groups;
use super::{Evidence, GrantSource, InDatamarts, TenantRecords};
use crate::api::{
    ColumnKey, GroupRecord, HolderRef, RightsRecord, ShownGrants, TableRecord, UserRecord, UserRef,
};
use crate::model::{
    Account, App, AppId, Catalogue, ColumnId, Datamart, DatamartGrant, DeskId, Filter, Grant,
    Grants, Group, GroupId, GroupKind, Holder, Index, IndexEntry, LiveTenant, Login, Name, Names,
    Rights, SortedSet, StoredGrant, StoredLists, Table, TableId, Tables, TenantContents, User,
    dangling,
};

impl TenantRecords {
    /// A tenant's names, as its manifest writes them.
    pub fn catalogue(tenant: &LiveTenant, tables: Vec<TableRecord>) -> Catalogue {
        let records = Self {
            tables,
            ..Self::default()
        };
        Labels::new(tenant, &records).catalogue
    }

    pub fn contents(&self, tenant: &LiveTenant, evidence: &Evidence) -> TenantContents {
        let credentials = self.credentials.iter();
        let credentials = credentials.map(|(name, live)| entry(name, live.id.0, live.clone()));
        let mut builder = ContentsBuilder {
            records: self,
            evidence,
            in_datamarts: self.in_datamarts(),
            labels: Labels::new(tenant, self),
            groups: LabelsById::of(&group_index(&self.groups), |id| *id),
            contents: TenantContents {
                credentials: credentials.collect(),
                grant_formats: self.grant_formats(),
                has_datamarts: self.datamarts.is_some(),
                ..TenantContents::default()
            },
        };
        builder.add_groups();
        builder.add_users();
        builder.add_datamarts();
        // This comes last, so that a live filter on a column's former name shows as broken.
        evidence.renames.alias(&mut builder.labels.catalogue);
        TenantContents {
            catalogue: builder.labels.catalogue,
            ..builder.contents
        }
    }
}

struct ContentsBuilder<'a> {
    records: &'a TenantRecords,
    evidence: &'a Evidence,
    in_datamarts: InDatamarts,
    labels: Labels,
    groups: LabelsById<GroupId>,
    contents: TenantContents,
}

impl ContentsBuilder<'_> {
    fn add_groups(&mut self) {
        let admin = admin_groups(&self.records.groups);
        for record in &self.records.groups {
            let label = self.groups.label(&record.id);
            let source = self.evidence.of_group(record, &self.in_datamarts);
            let functions = self.records.functions.get(&record.id);
            let group = Group {
                name: record.name.clone(),
                kind: match admin.contains(&record.id) {
                    true => GroupKind::Admin,
                    false => GroupKind::Ordinary,
                },
                rights: self.rights(Holder::Group(label.clone()), &record.rights, source),
                functions: functions.map(|listing| listing.held.clone()),
            };
            self.contents.ids.groups.insert(label.clone(), record.id);
            self.contents.state.groups.insert(label, group);
        }
    }

    fn add_users(&mut self) {
        let ordinary = self.records.ordinary_groups();
        // Of users who share a login, the oldest comes first whatever the order of the list.
        let users = self.records.users.iter();
        let users = users.sorted_by_key(|user| (user.id, &user.login));
        for record in users.dedup_by(|a, b| (a.id, &a.login) == (b.id, &b.login)) {
            let login = self.label_of(record);
            let lists = &record.rights.lists;
            let source =
                self.evidence
                    .of_user(&login, &record.rights, &ordinary, &self.in_datamarts);
            let groups = lists.groups.iter().flatten();
            let user = User {
                name: record.name.clone(),
                groups: groups.map(|id| self.membership(*id)).collect(),
                rights: self.rights(Holder::User(login.clone()), &record.rights, source),
            };
            let account = Account {
                id: record.id,
                spelling: (record.login != login.as_str()).then(|| record.login.clone()),
                last_login: record.last_login,
            };
            self.contents.ids.users.insert(login.clone(), account);
            self.contents.state.users.insert(login, user);
        }
    }

    /// Their login, unless another user has it but for letter case or spaces.
    fn label_of(&mut self, record: &UserRecord) -> Login {
        let login = Login::new(&record.login);
        if !self.contents.state.users.contains_key(&login) {
            return login;
        }
        let twins = &mut self.contents.twins.logins;
        let label = Login::from(match record.id {
            Some(id) => format!("{login} (id {id})"),
            None => format!("{login} ({})", twins.len() + 2),
        });
        twins.insert(label.clone(), login);
        label
    }

    /// The label of a user's group. One that the group list lacks is the provider's.
    fn membership(&mut self, id: GroupId) -> Name {
        let provider = || {
            let label = Name::from(format!("(the provider's, id {id})"));
            let group = Group {
                name: label.clone(),
                kind: GroupKind::Provider,
                rights: Rights::unknown(),
                functions: None,
            };
            self.contents.ids.groups.insert(label.clone(), id);
            self.contents.state.groups.insert(label.clone(), group);
            label
        };
        self.groups.0.entry(id).or_insert_with(provider).clone()
    }

    fn rights(&mut self, holder: Holder, live: &RightsRecord, source: GrantSource) -> Rights {
        let grants = match source {
            GrantSource::Shown(grants) => Some(grants),
            GrantSource::Receipt(grants, trust) => {
                self.contents.from_receipt.insert(holder, trust);
                Some(grants)
            }
            GrantSource::Unknown => {
                self.note_sql(holder, &live.grants);
                None
            }
        };
        self.labels.rights(&live.lists, grants)
    }

    fn note_sql(&mut self, holder: Holder, shown: &ShownGrants) {
        let ShownGrants::Text(tables) = shown else {
            return;
        };
        // The tables are sorted, and one may be listed twice.
        for same in tables.chunk_by(|a, b| a.0 == b.0) {
            let text = same
                .iter()
                .map(|(_, text)| text)
                .filter(|text| !text.is_empty())
                .join(" AND ");
            if let Some((table, _)) = same.first().filter(|_| !text.is_empty()) {
                let texts = self.contents.sql_filters.entry(holder.clone()).or_default();
                texts.insert(self.labels.tables.label(table), text.into());
            }
        }
    }

    /// Owners and grants of those who have left are not shown: no write can name them.
    fn add_datamarts(&mut self) {
        let Some(records) = &self.records.datamarts else {
            return;
        };
        let TenantContents {
            state, ids, twins, ..
        } = &mut self.contents;
        let accounts = ids.users.iter();
        let logins: HashMap<_, _> = accounts.filter_map(|(l, a)| Some((a.id?, l))).collect();
        let login = |user: &UserRef| {
            let login = logins.get(&user.id).copied().or(user.login.as_ref())?;
            ids.users.contains_key(login).then(|| login.clone())
        };
        let entries = records
            .iter()
            .map(|pair| entry(&pair.0.name, pair.0.id.0, pair));
        for (label, (record, grants)) in Index::from_iter(entries).iter() {
            let tables = record.tables.iter();
            let mut datamart = Datamart {
                tables: tables.map(|id| self.labels.tables.label(id)).collect(),
                owners: record.owners.iter().filter_map(login).collect(),
                ..Datamart::default()
            };
            for held in grants {
                let holder = match &held.holder {
                    HolderRef::Group(id) => self.groups.0.get(id).cloned().map(Holder::Group),
                    HolderRef::User(user) => login(user).map(Holder::User),
                };
                let (table, grant) = self.labels.named_grant(&held.grant);
                let grant = DatamartGrant {
                    allowed: held.allowed,
                    grant: Arc::new(grant),
                };
                datamart
                    .grants
                    .extend(holder.map(|holder| ((holder, table), grant)));
            }
            if *label != record.name {
                twins.datamarts.insert(label.clone(), record.name.clone());
            }
            ids.datamarts.insert(label.clone(), record.id);
            state.datamarts.insert(label.clone(), datamart);
        }
    }
}

fn entry<T>(name: &Name, id: u64, item: T) -> IndexEntry<T> {
    IndexEntry {
        name: name.clone(),
        desk: None,
        id,
        item,
    }
}

pub(super) fn group_index(groups: &[GroupRecord]) -> Index<GroupId> {
    let entries = groups.iter().map(|g| entry(&g.name, g.id.0, g.id));
    entries.collect()
}

/// The labels of one kind of thing, by id.
struct LabelsById<I>(HashMap<I, Name>);

impl<I: Copy + Eq + Hash + std::fmt::Display> LabelsById<I> {
    fn of<T>(index: &Index<T>, id: impl Fn(&T) -> I) -> Self {
        let pairs = index.iter().map(|(label, item)| (id(item), label.clone()));
        Self(pairs.collect())
    }

    fn label(&self, id: &I) -> Name {
        self.0.get(id).cloned().unwrap_or_else(|| dangling(id))
    }

    fn labels(&self, ids: &Option<SortedSet<I>>) -> Names {
        ids.iter().flatten().map(|id| self.label(id)).collect()
    }
}

struct Labels {
    catalogue: Catalogue,
    tables: LabelsById<TableId>,
    desks: LabelsById<DeskId>,
    apps: LabelsById<AppId>,
    columns: HashMap<TableId, LabelsById<ColumnId>>,
}

impl Labels {
    fn new(tenant: &LiveTenant, records: &TenantRecords) -> Self {
        let desks = tenant.desks.iter().map(|(id, name)| entry(name, id.0, *id));
        let desks: Index<DeskId> = desks.collect();
        let desk_labels = LabelsById::of(&desks, |id| *id);
        let app = |&(id, ref name, desk): &(AppId, Name, Option<DeskId>)| {
            let desk = desk.and_then(|desk| desk_labels.0.get(&desk).cloned());
            IndexEntry {
                desk: desk.clone(),
                ..entry(name, id.0, App { id, desk })
            }
        };
        let table = |record: &TableRecord| {
            let columns = record.columns.iter();
            let table = Table {
                id: record.id,
                columns: columns.map(|(name, c)| entry(name, c.id.0, *c)).collect(),
                last_load: record.last_load.clone(),
            };
            IndexEntry {
                desk: tenant.table_desks.get(&record.id).cloned(),
                ..entry(&record.name, record.id.0, table)
            }
        };
        let mut catalogue = Catalogue {
            desks,
            apps: tenant.apps.iter().map(app).collect(),
            tables: records.tables.iter().map(table).collect(),
            ..Catalogue::default()
        };
        for listing in records.functions.values() {
            let suites = listing.held.suites.iter().cloned();
            catalogue.listed_suites.extend(suites);
            for (alias, suite) in &listing.offered {
                catalogue.functions.insert(alias.clone(), [], suite.clone());
            }
        }
        let columns =
            |(_, table): (_, &Table)| (table.id, LabelsById::of(&table.columns, |c| c.id));
        Self {
            desks: desk_labels,
            apps: LabelsById::of(&catalogue.apps, |app| app.id),
            tables: LabelsById::of(&catalogue.tables, |table| table.id),
            columns: catalogue.tables.iter().map(columns).collect(),
            catalogue,
        }
    }

    fn rights(&self, lists: &StoredLists, grants: Option<&[StoredGrant]>) -> Rights {
        Rights {
            desks: self.desks.labels(&lists.desks),
            hide_apps: self.apps.labels(&lists.hide_apps),
            tables: grants.map_or(Grants::Unknown, |grants| Grants::Known(self.grants(grants))),
        }
    }

    fn grants(&self, stored: &[StoredGrant]) -> Tables {
        let mut tables = Tables::new();
        for stored in stored {
            let columns = self.columns.get(&stored.table);
            let column = |id: &ColumnId| columns.map_or_else(|| dangling(id), |c| c.label(id));
            let label = self.tables.label(&stored.table);
            let mut grant = labelled(stored, column);
            if let Some(other) = tables.get(&label) {
                grant = together(&grant, other);
            }
            tables.insert(label, Arc::new(grant));
        }
        tables
    }

    /// A datamart's grant, whose columns come by name or by id.
    fn named_grant(&self, stored: &StoredGrant<ColumnKey>) -> (Name, Grant) {
        let label = self.tables.label(&stored.table);
        let table = self.catalogue.tables.get(&label);
        let columns = self.columns.get(&stored.table);
        let column = |key: &ColumnKey| match key {
            ColumnKey::Id(id) => columns.map_or_else(|| dangling(id), |c| c.label(id)),
            ColumnKey::Name(name) => {
                let found = table.and_then(|table| table.columns.find(name).ok());
                found.unwrap_or(name).clone()
            }
        };
        (label, labelled(stored, column))
    }
}

fn labelled<C>(stored: &StoredGrant<C>, column: impl Fn(&C) -> Name) -> Grant {
    let filter = |(id, test): &(C, _)| Filter {
        column: column(id),
        test: Clone::clone(test),
    };
    Grant {
        filters: stored.filters.iter().map(filter).collect(),
        hide_columns: stored.hide_columns.iter().map(&column).collect(),
        export: stored.export,
        show_unlinked: stored.show_unlinked,
        expires: stored.expires,
    }
}

/// Two grants of one holder on one table, combined as the access model combines any two.
fn together(one: &Grant, other: &Grant) -> Grant {
    let filters = one.filters.iter().chain(other.filters.iter());
    Grant {
        filters: filters.cloned().collect(),
        hide_columns: &one.hide_columns & &other.hide_columns,
        export: one.export || other.export,
        show_unlinked: one.show_unlinked || other.show_unlinked,
        expires: one.expires.into_iter().chain(other.expires).min(),
    }
}
