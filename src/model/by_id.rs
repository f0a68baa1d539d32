//! Rights as the platform stores them: by id, so that they outlive a rename.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{
    AppId, Catalogue, ColumnId, DatamartId, DeskId, GroupId, HolderKind, Ids, Index, Login, Name,
    Names, SortedSet, TableId, Tables, Test, UserId, Write, is_dangling,
};

/// A grant on one table. The datamart API names its columns; everything else gives their ids.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredGrant<C = ColumnId> {
    pub table: TableId,
    pub filters: Vec<(C, Test)>,
    pub hide_columns: Vec<C>,
    pub export: bool,
    pub show_unlinked: bool,
    pub expires: Option<Date>,
}

impl StoredGrant {
    /// A grant on a table that does not exist. A server that reads `tables` refuses it.
    pub fn invalid() -> Self {
        Self {
            table: TableId(super::UNUSED_ID),
            filters: Vec::new(),
            hide_columns: Vec::new(),
            export: false,
            show_unlinked: false,
            expires: None,
        }
    }
}

/// The lists of a user or group that every version of the API shows. `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredLists {
    pub groups: Option<SortedSet<GroupId>>,
    pub desks: Option<SortedSet<DeskId>>,
    pub hide_apps: Option<SortedSet<AppId>>,
}

/// What a user's or group's write sends, by id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredRights {
    pub lists: StoredLists,
    pub grants: Option<Vec<StoredGrant>>,
}

/// How the API shows a holder's grants, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GrantForm {
    Hidden,
    Text,
    Structured,
}

/// The least that a tenant shows of any group and of any user; `None` with nobody to tell by.
#[derive(Clone, Copy, Debug, Default)]
pub struct GrantFormats {
    pub groups: Option<GrantForm>,
    pub users: Option<GrantForm>,
}

impl GrantFormats {
    pub fn of(self, kind: HolderKind) -> Option<GrantForm> {
        match kind {
            HolderKind::Group => self.groups,
            HolderKind::User => self.users,
        }
    }
}

/// Why a write cannot be put into ids.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsendable {
    #[error("the tenant has no {0} {1}")]
    Unknown(&'static str, Name),
    #[error("the filter on {0} cannot be written")]
    Filter(Name),
}

impl super::Rights {
    /// The grants, if they are known and the API would take them back.
    pub fn sendable_tables(&self, catalogue: &Catalogue) -> Option<&Tables> {
        let tables = self.tables.known();
        tables.filter(|tables| store_grants(tables, catalogue).is_ok())
    }
}

impl StoredRights {
    /// Empty for a write that is not a user's or group's own.
    pub fn of(write: &Write, catalogue: &Catalogue, ids: &Ids) -> Result<Self, Unsendable> {
        let (groups, rights) = match write {
            Write::CreateUser(user) | Write::UpdateUser(user) => (&user.groups, &user.rights),
            Write::CreateGroup(group) | Write::UpdateGroup(group) => (&None, &group.rights),
            _ => return Ok(Self::default()),
        };
        let desk = |label: &Name| catalogue.desks.get(label).copied();
        let app = |label: &Name| catalogue.apps.get(label).map(|app| app.id);
        let grants = rights.tables.as_ref();
        Ok(Self {
            lists: StoredLists {
                groups: list("group", groups, |label| ids.groups.get(label).copied())?,
                desks: list("desk", &rights.desks, desk)?,
                hide_apps: list("app", &rights.hide_apps, app)?,
            },
            grants: grants
                .map(|tables| store_grants(tables, catalogue))
                .transpose()?,
        })
    }
}

fn list<I: Ord + Clone>(
    kind: &'static str,
    labels: &Option<Names>,
    id: impl Fn(&Name) -> Option<I>,
) -> Result<Option<SortedSet<I>>, Unsendable> {
    let id = |label: &Name| id(label).ok_or_else(|| Unsendable::Unknown(kind, label.clone()));
    let ids = |labels: &Names| existing(labels).map(id).collect();
    labels.as_ref().map(ids).transpose()
}

/// The API refuses the id of a thing that is gone, and leaving it out changes no one's access.
fn existing(labels: &Names) -> impl Iterator<Item = &Name> {
    labels.iter().filter(|label| !is_dangling(label))
}

impl<T> Index<T> {
    pub fn require(&self, kind: &'static str, label: &Name) -> Result<&T, Unsendable> {
        self.get(label)
            .ok_or_else(|| Unsendable::Unknown(kind, label.clone()))
    }
}

impl Ids {
    pub fn group(&self, label: &Name) -> Result<GroupId, Unsendable> {
        let id = self.groups.get(label).copied();
        id.ok_or_else(|| Unsendable::Unknown("group", label.clone()))
    }

    pub fn user(&self, login: &Login) -> Result<UserId, Unsendable> {
        let id = self.users.get(login).and_then(|account| account.id);
        id.ok_or_else(|| Unsendable::Unknown("user", login.as_str().into()))
    }

    pub fn datamart(&self, label: &Name) -> Result<DatamartId, Unsendable> {
        let id = self.datamarts.get(label).copied();
        id.ok_or_else(|| Unsendable::Unknown("datamart", label.clone()))
    }
}

pub fn store_grants(
    tables: &Tables,
    catalogue: &Catalogue,
) -> Result<Vec<StoredGrant>, Unsendable> {
    let mut stored = Vec::new();
    for (label, grant) in tables.iter().filter(|(label, _)| !is_dangling(label)) {
        let table = catalogue.tables.require("table", label)?;
        let column = |label: &Name| table.columns.require("column", label).map(|c| c.id);
        // A filter is never left out, since that would open the table.
        let filters = grant.filters.iter().map(|filter| match &filter.test {
            Test::Other(_) => Err(Unsendable::Filter(filter.column.clone())),
            test => Ok((column(&filter.column)?, test.clone())),
        });
        let hidden = existing(&grant.hide_columns).map(column);
        stored.push(StoredGrant {
            table: table.id,
            filters: filters.collect::<Result<_, _>>()?,
            hide_columns: hidden.collect::<Result<_, _>>()?,
            export: grant.export,
            show_unlinked: grant.show_unlinked,
            expires: grant.expires,
        });
    }
    Ok(stored)
}
