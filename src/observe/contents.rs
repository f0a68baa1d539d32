//! Puts a [`TenantRecords`] and its receipts into the model's words.

use std::sync::Arc;

use foldhash::HashMap;

use super::labels::{Labels, LabelsById, entry, group_index};
use super::{Evidence, GrantSource, InDatamarts, TenantRecords};
use crate::api::{HolderRef, TableRecord, UserRef};
use crate::model::{
    Account, Catalogue, Datamart, DatamartGrant, Group, GroupId, GroupKind, Holder, Index,
    LiveTenant, Login, Name, Rights, StoredLists, TenantContents, User, is_admin_group,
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
                has_datamarts: self.datamarts.is_some(),
                ..TenantContents::default()
            },
        };
        builder.add_groups();
        builder.add_users();
        builder.add_datamarts();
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
        for record in &self.records.groups {
            let label = self.groups.label(&record.id);
            let source = self.evidence.of_group(record, &self.in_datamarts);
            let functions = self.records.functions.get(&record.id);
            let group = Group {
                name: record.name.clone(),
                kind: match is_admin_group(&record.name) {
                    true => GroupKind::Admin,
                    false => GroupKind::Ordinary,
                },
                rights: self.rights(Holder::Group(label.clone()), &record.rights.lists, source),
                functions: functions.map(|listing| listing.held.clone()),
            };
            self.contents.ids.groups.insert(label.clone(), record.id);
            self.contents.state.groups.insert(label, group);
        }
    }

    fn add_users(&mut self) {
        let ordinary = self.records.ordinary_groups();
        for record in &self.records.users {
            let login = Login::new(&record.login);
            let lists = &record.rights.lists;
            let source =
                self.evidence
                    .of_user(&login, &record.rights, &ordinary, &self.in_datamarts);
            let groups = lists.groups.iter().flatten();
            let user = User {
                name: record.name.clone(),
                groups: groups.map(|id| self.membership(*id)).collect(),
                rights: self.rights(Holder::User(login.clone()), lists, source),
            };
            let account = Account {
                id: record.id,
                spelling: (record.login != login.as_str()).then(|| record.login.clone()),
            };
            self.contents.ids.users.insert(login.clone(), account);
            self.contents.state.users.insert(login, user);
        }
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

    fn rights(&mut self, holder: Holder, lists: &StoredLists, source: GrantSource) -> Rights {
        let grants = match source {
            GrantSource::Shown(grants) => Some(grants),
            GrantSource::Receipt(grants, trust) => {
                self.contents.from_receipt.insert(holder, trust);
                Some(grants)
            }
            GrantSource::Unknown => None,
        };
        self.labels.rights(lists, grants)
    }

    /// Owners and grants of those who have left are not shown: no write can name them.
    fn add_datamarts(&mut self) {
        let Some(records) = &self.records.datamarts else {
            return;
        };
        let TenantContents { state, ids, .. } = &mut self.contents;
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
            ids.datamarts.insert(label.clone(), record.id);
            state.datamarts.insert(label.clone(), datamart);
        }
    }
}
