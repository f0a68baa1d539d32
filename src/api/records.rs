//! What reads return where the model has no type yet: the platform's objects, still by id.

use crate::model::{
    Column, ColumnId, DatamartId, Functions, GroupId, LastLoad, LastLogin, LiveTenant, Login, Name,
    Secret, StoredGrant, StoredLists, TableId, TenantId, UserId,
};

pub struct TenantPage {
    pub tenants: Vec<LiveTenant>,
    /// `None` where the server does not paginate, and the page is the whole list.
    pub total: Option<usize>,
}

#[derive(Debug, Default)]
pub struct CreatedTenant {
    pub id: Option<TenantId>,
    /// `false` if a tenant with that `external_id` was there already, and nothing was stored.
    pub is_new: bool,
    /// Only a dedicated agent's, and only in the answer to the request that made it.
    pub agent_token: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct UserRecord {
    pub id: Option<UserId>,
    /// As the API spells it.
    pub login: String,
    pub name: Option<Name>,
    pub last_login: LastLogin,
    pub rights: RightsRecord,
}

#[derive(Clone, Debug)]
pub struct GroupRecord {
    pub id: GroupId,
    pub name: Name,
    pub has_members: bool,
    pub rights: RightsRecord,
}

#[derive(Clone, Debug)]
pub struct RightsRecord {
    /// Every list is present, except that a group has no `groups`.
    pub lists: StoredLists,
    pub grants: ShownGrants,
}

/// The three ways in which versions of the API show a holder's grants.
#[derive(Clone, Debug, PartialEq)]
pub enum ShownGrants {
    Structured(Vec<StoredGrant>),
    /// Each table with its filters as SQL, sorted; the text is empty where there are none.
    Text(Vec<(TableId, String)>),
    Hidden,
}

#[derive(Clone, Debug)]
pub struct TableRecord {
    pub id: TableId,
    pub name: Name,
    pub columns: Vec<(Name, Column)>,
    /// What HorusBI's screens call the columns that have a `label`.
    pub column_titles: Vec<(ColumnId, Name)>,
    pub last_load: Option<LastLoad>,
    /// Older versions of the API tell nothing of a table's loads.
    pub shows_loads: bool,
}

impl TableRecord {
    pub fn was_never_loaded(&self) -> bool {
        self.shows_loads && self.last_load.is_none()
    }
}

#[derive(Clone, Debug)]
pub struct FunctionsRecord {
    pub held: Functions,
    /// Every function of the suites held, with its suite.
    pub offered: Vec<(Name, Name)>,
}

#[derive(Clone, Debug)]
pub struct DatamartRecord {
    pub id: DatamartId,
    pub name: Name,
    pub tables: Vec<TableId>,
    pub owners: Vec<UserRef>,
}

#[derive(Clone, Debug)]
pub struct UserRef {
    pub id: UserId,
    pub login: Option<Login>,
}

#[derive(Clone, Debug)]
pub struct DatamartGrantRecord {
    pub holder: HolderRef,
    pub allowed: bool,
    pub grant: StoredGrant<ColumnKey>,
}

/// The API writes a datamart grant's columns by name, and the console may write them by id.
#[derive(Clone, Debug)]
pub enum ColumnKey {
    Name(Name),
    Id(ColumnId),
}

#[derive(Clone, Debug)]
pub enum HolderRef {
    Group(GroupId),
    User(UserRef),
}
