//! The answers read inside one tenant, kept by id so that any part can be read again alone.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use futures_util::future::{OptionFuture, try_join, try_join_all};

use crate::api::{
    DatamartGrantRecord, DatamartRecord, Error, Fault, FunctionsRecord, GroupRecord, Reader,
    RightsRecord, ShownGrants, TableRecord, UserRecord,
};
use crate::model::{
    GrantForm, GrantFormats, GroupId, LiveCredential, LiveTenant, Name, Names, TenantSpec,
    is_admin_group,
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
            functions: FunctionsOf::Named { groups, suites },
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

impl TenantRecords {
    pub async fn take(
        reader: &Reader,
        tenant: &LiveTenant,
        options: &ReadOptions,
    ) -> Result<Self, Error> {
        let nothing = Self::default();
        let (users, (groups, functions), tables, credentials, datamarts) = futures_util::try_join!(
            reader.users(tenant),
            Self::groups(reader, tenant, &options.functions),
            reader.tables(tenant),
            only_if(options.credentials, reader.credentials(tenant)),
            only_if(options.datamarts, nothing.read_datamarts(reader, tenant)),
        )?;
        // The admin group may hold only staff, whom a server may leave out of the users.
        let admin = admin_groups(&groups);
        let has_members = |group: &GroupRecord| group.has_members && !admin.contains(&group.id);
        let users = match users.is_empty() && groups.iter().any(has_members) {
            true => reader.some_users(tenant).await?,
            false => users,
        };
        Ok(Self {
            users,
            groups,
            tables,
            credentials: credentials.unwrap_or_default(),
            functions,
            datamarts,
        })
    }

    /// Enough to remove people, and for nothing else.
    pub async fn of_users(reader: &Reader, tenant: &LiveTenant) -> Result<Self, Error> {
        Ok(Self {
            users: reader.users(tenant).await?,
            ..Self::default()
        })
    }

    pub async fn groups(
        reader: &Reader,
        tenant: &LiveTenant,
        wanted: &FunctionsOf,
    ) -> Result<(Vec<GroupRecord>, BTreeMap<GroupId, FunctionsRecord>), Error> {
        let groups = reader.groups(tenant).await?;
        let (ids, suites): (Vec<GroupId>, _) = match wanted {
            FunctionsOf::Nobody => (Vec::new(), None),
            FunctionsOf::EveryGroup => (groups.iter().map(|group| group.id).collect(), None),
            FunctionsOf::Named { groups: names, .. } if names.is_empty() => (Vec::new(), None),
            FunctionsOf::Named {
                groups: names,
                suites,
            } => {
                let index = group_index(&groups);
                let id = |name| index.get(index.find(name).ok()?).copied();
                (names.iter().filter_map(id).collect(), Some(suites))
            }
        };
        let read = async |id| Ok::<_, Error>((id, reader.functions(tenant, id).await?));
        let listings = try_join_all(ids.into_iter().map(read)).await?;
        let mut functions = BTreeMap::from_iter(listings);

        // A listing has only the functions of the group's own suites; the admin group has them all.
        let is_listed = |suite| functions.values().any(|f| f.held.suites.contains(suite));
        if !suites.into_iter().flatten().all(is_listed)
            && let Some(&admin) = admin_groups(&groups).first()
        {
            match read(admin).await {
                // The API may guard that group. The read-back then catches a wrong alias.
                Err(error) if matches!(error.fault, Fault::Refused(_)) => {}
                listing => functions.extend([listing?]),
            }
        }
        Ok((groups, functions))
    }

    pub async fn add_functions(
        &mut self,
        reader: &Reader,
        tenant: &LiveTenant,
        groups: Vec<GroupId>,
    ) -> Result<(), Error> {
        let read = async |id| Ok::<_, Error>((id, reader.functions(tenant, id).await?));
        self.functions
            .extend(try_join_all(groups.into_iter().map(read)).await?);
        Ok(())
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

    /// Reads the users, the groups or both again, together.
    pub async fn refresh(
        &mut self,
        reader: &Reader,
        tenant: &LiveTenant,
        users: bool,
        groups: bool,
    ) -> Result<(), Error> {
        let users = only_if(users, reader.users(tenant));
        let (users, groups) = try_join(users, only_if(groups, reader.groups(tenant))).await?;
        self.users = users.unwrap_or_else(|| take(&mut self.users));
        self.groups = groups.unwrap_or_else(|| take(&mut self.groups));
        Ok(())
    }

    /// The groups that a user's write can give or take away.
    pub fn ordinary_groups(&self) -> BTreeSet<GroupId> {
        let all: BTreeSet<GroupId> = self.groups.iter().map(|group| group.id).collect();
        &all - &admin_groups(&self.groups)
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
pub(super) fn admin_groups(groups: &[GroupRecord]) -> BTreeSet<GroupId> {
    let named = groups.iter().filter(|group| is_admin_group(&group.name));
    match named.map(|group| group.id).collect::<BTreeSet<_>>() {
        named if named.is_empty() => groups
            .iter()
            .map(|group| group.id)
            .min()
            .into_iter()
            .collect(),
        named => named,
    }
}

/// Makes the request only if it is `wanted`.
pub async fn only_if<T>(
    wanted: bool,
    read: impl Future<Output = Result<T, Error>>,
) -> Result<Option<T>, Error> {
    OptionFuture::from(wanted.then_some(read)).await.transpose()
}
