//! The answers read inside one tenant, kept by id so that any part can be read again alone.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use futures_util::future::{OptionFuture, try_join, try_join_all};
use futures_util::try_join;
use itertools::Itertools;

use crate::api::{
    DatamartGrantRecord, DatamartRecord, Error, Fault, FunctionsRecord, GroupRecord, Reader,
    RightsRecord, ShownGrants, TableRecord, UserRecord,
};
use crate::model::{
    ColumnTitles, GrantForm, GrantFormats, GroupId, LiveCredential, LiveTenant, Name, Names,
    SortedSet, TenantSpec, Write, is_admin_group,
};

use super::contents::group_index;

/// What to read beyond users, groups and tables.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub credentials: bool,
    pub datamarts: bool,
    pub functions: FunctionsOf,
}

/// Whose function rights to read, at one request a group.
#[derive(Clone, Debug, Default)]
pub enum FunctionsOf {
    #[default]
    Nobody,
    EveryGroup,
    /// The groups that these names find, and enough to know every function of `suites`.
    Named {
        groups: Names,
        suites: Names,
    },
}

impl ReadOptions {
    /// What it takes to say who sees what.
    pub fn for_access() -> Self {
        Self {
            datamarts: true,
            ..Self::default()
        }
    }

    /// What a plan of `spec` needs in any case.
    pub fn of(spec: &TenantSpec) -> Self {
        let (mut groups, mut suites) = (Names::new(), Names::new());
        for (name, group) in spec.groups.present() {
            if let Some(functions) = &group.functions {
                groups.insert(name.clone());
                groups.extend(group.previously.iter().map(|name| name.value.clone()));
                suites.extend(functions.suites.iter().cloned());
            }
        }
        Self {
            credentials: !spec.credentials.is_empty(),
            datamarts: !spec.datamarts.is_empty(),
            functions: match groups.is_empty() {
                true => FunctionsOf::Nobody,
                false => FunctionsOf::Named { groups, suites },
            },
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TenantRecords {
    pub users: Vec<UserRecord>,
    pub groups: Vec<GroupRecord>,
    pub tables: Vec<TableRecord>,
    pub credentials: Vec<(Name, LiveCredential)>,
    pub functions: BTreeMap<GroupId, FunctionsRecord>,
    /// `None` until they are read.
    pub datamarts: Option<Vec<(DatamartRecord, Vec<DatamartGrantRecord>)>>,
}

/// Some parts of a tenant's records, such as those that were written to since they were read.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Parts {
    pub users: bool,
    pub groups: bool,
    /// The groups, with their function rights.
    pub functions: bool,
    pub tables: bool,
    pub credentials: bool,
    pub datamarts: bool,
}

impl Parts {
    pub fn people() -> Self {
        let mut parts = Self::default();
        (parts.users, parts.groups) = (true, true);
        parts
    }

    pub fn datamarts_if(datamarts: bool) -> Self {
        Self {
            datamarts,
            ..Self::default()
        }
    }

    /// Adds the parts that `write` changes.
    pub fn add(&mut self, write: &Write) {
        match write {
            Write::RemoveUser(_) | Write::CreateUser(_) | Write::UpdateUser(_) => self.users = true,
            Write::CreateGroup(_) | Write::UpdateGroup(_) => self.groups = true,
            Write::DeleteGroup(_) => (self.groups, self.users) = (true, true),
            Write::SetFunctions { .. } => self.functions = true,
            Write::SaveDatamart { .. } | Write::GrantInDatamart { .. } => self.datamarts = true,
        }
    }
}

impl TenantRecords {
    pub async fn take(
        reader: &Reader,
        tenant: &LiveTenant,
        options: &ReadOptions,
    ) -> Result<Self, Error> {
        let parts = Parts {
            functions: true,
            tables: true,
            credentials: options.credentials,
            datamarts: options.datamarts,
            ..Parts::people()
        };
        let mut all = Self::default();
        all.read(reader, tenant, parts, &options.functions).await?;
        // The admin group may hold only staff, whom a server may leave out of the users.
        let admin = admin_groups(&all.groups);
        let has_members = |group: &GroupRecord| group.has_members && !admin.contains(&group.id);
        if all.users.is_empty() && all.groups.iter().any(has_members) {
            all.users = reader.some_users(tenant).await?;
        } else if all.users.is_empty() && all.groups.iter().any(|group| group.has_members) {
            all.users = reader.users(tenant).await?;
        }
        Ok(all)
    }

    /// Reads these parts together, and keeps the others as they are.
    pub async fn read(
        &mut self,
        reader: &Reader,
        tenant: &LiveTenant,
        parts: Parts,
        functions_of: &FunctionsOf,
    ) -> Result<(), Error> {
        let (users, groups, with_functions, tables, credentials, datamarts) = try_join!(
            only_if(parts.users, reader.users(tenant)),
            only_if(parts.groups && !parts.functions, reader.groups(tenant)),
            only_if(parts.functions, Self::groups(reader, tenant, functions_of)),
            only_if(parts.tables, reader.tables(tenant)),
            only_if(parts.credentials, reader.credentials(tenant)),
            only_if(parts.datamarts, self.read_datamarts(reader, tenant)),
        )?;
        let (listed, functions) = with_functions.unzip();
        let old = take(self);
        *self = Self {
            users: users.unwrap_or(old.users),
            groups: groups.or(listed).unwrap_or(old.groups),
            tables: tables.unwrap_or(old.tables),
            credentials: credentials.unwrap_or(old.credentials),
            functions: functions.unwrap_or(old.functions),
            datamarts: datamarts.or(old.datamarts),
        };
        Ok(())
    }

    /// Enough to remove people, and for nothing else.
    pub async fn of_users(reader: &Reader, tenant: &LiveTenant) -> Result<Self, Error> {
        Ok(Self {
            users: reader.users(tenant).await?,
            ..Self::default()
        })
    }

    async fn groups(
        reader: &Reader,
        tenant: &LiveTenant,
        wanted: &FunctionsOf,
    ) -> Result<(Vec<GroupRecord>, BTreeMap<GroupId, FunctionsRecord>), Error> {
        let groups = reader.groups(tenant).await?;
        let (ids, suites) = match wanted {
            FunctionsOf::Nobody => return Ok((groups, BTreeMap::new())),
            FunctionsOf::EveryGroup => (groups.iter().map(|group| group.id).collect(), None),
            FunctionsOf::Named {
                groups: names,
                suites,
            } => {
                let index = group_index(&groups);
                let id = |name| index.get(index.find(name).ok()?).copied();
                (names.iter().filter_map(id).collect(), Some(suites))
            }
        };
        let mut functions = Self::functions(reader, tenant, ids).await?;

        // A listing has only the functions of the group's own suites; the admin group has them all.
        let is_listed = |suite| functions.values().any(|f| f.held.suites.contains(suite));
        if !suites.into_iter().flatten().all(is_listed) {
            let admin = Vec::from_iter(admin_groups(&groups).pop_first());
            match Self::functions(reader, tenant, admin).await {
                // The API may guard that group. The read-back then catches a wrong alias.
                Err(error) if matches!(error.fault, Fault::Refused(_)) => {}
                listing => functions.extend(listing?),
            }
        }
        Ok((groups, functions))
    }

    pub async fn functions(
        reader: &Reader,
        tenant: &LiveTenant,
        groups: Vec<GroupId>,
    ) -> Result<BTreeMap<GroupId, FunctionsRecord>, Error> {
        let read = async |id| Ok::<_, Error>((id, reader.functions(tenant, id).await?));
        let listings = try_join_all(groups.into_iter().map(read)).await?;
        Ok(BTreeMap::from_iter(listings))
    }

    /// The grants of the datamarts that were read before need not wait for the list.
    pub async fn read_datamarts(
        &self,
        reader: &Reader,
        tenant: &LiveTenant,
    ) -> Result<Vec<(DatamartRecord, Vec<DatamartGrantRecord>)>, Error> {
        let read = async |id| Ok::<_, Error>((id, reader.datamart_grants(tenant, id).await?));
        let known = self.datamarts.iter().flatten().map(|(old, _)| read(old.id));
        let (listed, known) = try_join(reader.datamarts(tenant), try_join_all(known)).await?;
        let mut grants = BTreeMap::from_iter(known);
        let new = listed.iter().filter(|d| !grants.contains_key(&d.id));
        let new = try_join_all(new.map(|datamart| read(datamart.id))).await?;
        grants.extend(new);
        let with_grants = |datamart: DatamartRecord| {
            let grants = grants.remove(&datamart.id).unwrap_or_default();
            (datamart, grants)
        };
        Ok(listed.into_iter().map(with_grants).collect())
    }

    /// A title that two columns of one table share tells neither, so they keep their names.
    pub fn column_titles(&self) -> ColumnTitles {
        let titles = self.tables.iter().flat_map(|table| {
            let uses = table.column_titles.iter().map(|(_, title)| title).counts();
            let unique = (table.column_titles.iter()).filter(move |(_, t)| uses.get(t) == Some(&1));
            unique.map(|(column, title)| ((table.id, *column), title.clone()))
        });
        titles.collect()
    }

    /// The groups that a user's write can give or take away.
    pub fn ordinary_groups(&self) -> SortedSet<GroupId> {
        let admins = admin_groups(&self.groups);
        let all = self.groups.iter().map(|group| group.id);
        all.filter(|id| !admins.contains(id)).collect()
    }

    pub fn grant_formats(&self) -> GrantFormats {
        let form = |rights: &RightsRecord| match rights.grants {
            ShownGrants::Hidden => GrantForm::Hidden,
            ShownGrants::Text(_) => GrantForm::Text,
            ShownGrants::Structured(_) => GrantForm::Structured,
        };
        GrantFormats {
            groups: self.groups.iter().map(|group| form(&group.rights)).min(),
            users: self.users.iter().map(|user| form(&user.rights)).min(),
        }
    }
}

/// Every tenant has an admin group, and the API marks it in no way. If no group has its usual name,
/// it was renamed. It is then taken to be the oldest, since it is made together with the tenant.
pub fn admin_groups(groups: &[GroupRecord]) -> BTreeSet<GroupId> {
    let named = groups.iter().filter(|group| is_admin_group(&group.name));
    let named: BTreeSet<_> = named.map(|group| group.id).collect();
    let oldest = || groups.iter().map(|group| group.id).min();
    match named.is_empty() {
        true => BTreeSet::from_iter(oldest()),
        false => named,
    }
}

/// Makes the request only if it is `wanted`.
pub async fn only_if<T>(
    wanted: bool,
    read: impl Future<Output = Result<T, Error>>,
) -> Result<Option<T>, Error> {
    OptionFuture::from(wanted.then_some(read)).await.transpose()
}
