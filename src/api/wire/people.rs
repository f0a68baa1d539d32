//! Users and groups, with their grants in each form that the API has shown them.

use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::filter::{self, FilterBody};
use super::{present, scalar};
use crate::api::{GroupRecord, RightsRecord, ShownGrants, UserRecord};
use crate::model::{
    AppId, ColumnId, DeskId, GroupId, Ids, LastLogin, Login, Name, SortedSet, StoredGrant,
    StoredLists, StoredRights, TableId, UserId, UserWrite,
};

#[derive(Deserialize)]
pub struct User {
    id: Option<UserId>,
    login: String,
    nome: Option<Name>,
    #[serde(default, deserialize_with = "present")]
    ultimo_login: Option<Value>,
    groups: SortedSet<GroupId>,
    bi_desks: SortedSet<DeskId>,
    apps_deny: SortedSet<AppId>,
    tables: Option<Vec<Grant>>,
    table_restrictions: Option<Vec<Restriction>>,
}

#[derive(Deserialize)]
pub struct Group {
    id: GroupId,
    nome: Name,
    #[serde(default)]
    users: Value,
    bi_desks: SortedSet<DeskId>,
    apps_deny: SortedSet<AppId>,
    tables: Option<Vec<Grant>>,
    table_restrictions: Option<Vec<Restriction>>,
}

#[derive(Deserialize)]
struct Grant {
    #[serde(rename = "tableId")]
    table: TableId,
    #[serde(default)]
    filters: Value,
    hidden_columns: Option<Vec<ColumnId>>,
    allow_export: Option<bool>,
    show_unlinked: Option<bool>,
    #[serde(default, deserialize_with = "filter::expiry")]
    expires_in: Option<Date>,
}

impl Grant {
    /// `None` if a filter's column cannot be told.
    fn read(&self) -> Option<StoredGrant> {
        let id = |column: &Value| ColumnId::deserialize(&column["column_id"]).ok();
        let filters = filter::read(&self.filters, id).into_iter();
        let filters = filters.map(|(id, test)| Some((id?, test)));
        // A box has no spare room, which would add up over many people.
        let filters: Box<[_]> = filters.collect::<Option<_>>()?;
        Some(StoredGrant {
            table: self.table,
            filters: filters.into(),
            hide_columns: self.hidden_columns.clone().unwrap_or_default(),
            export: self.allow_export.unwrap_or(false),
            show_unlinked: self.show_unlinked.unwrap_or(true),
            expires: self.expires_in,
        })
    }
}

#[derive(Deserialize)]
struct Restriction {
    #[serde(rename = "tableId")]
    table: TableId,
    #[serde(default)]
    filters: Value,
}

impl Restriction {
    fn read(self) -> (TableId, String) {
        let text = match &self.filters {
            Value::Array(filters) if !filters.is_empty() => self.filters.to_string(),
            other => scalar(other).unwrap_or_default().trim().to_owned(),
        };
        (self.table, text)
    }
}

/// Grants with an unreadable column are kept as text, which can still be compared with a later read.
fn shown(tables: Option<Vec<Grant>>, restrictions: Option<Vec<Restriction>>) -> ShownGrants {
    let as_text = |Grant { table, filters, .. }| Restriction { table, filters };
    let restrictions = match (tables, restrictions) {
        (Some(tables), _) => match tables.iter().map(Grant::read).collect::<Option<Box<[_]>>>() {
            Some(grants) => return ShownGrants::Structured(grants.into()),
            None => tables.into_iter().map(as_text).collect(),
        },
        (None, Some(restrictions)) => restrictions,
        (None, None) => return ShownGrants::Hidden,
    };
    let mut tables: Vec<_> = restrictions.into_iter().map(Restriction::read).collect();
    tables.sort();
    ShownGrants::Text(tables)
}

/// A time with no offset counts as UTC.
fn last_login(value: &Value) -> LastLogin {
    let in_utc = |text: &str| Offset::UTC.to_timestamp(text.parse()?);
    match value {
        Value::Null => LastLogin::Never,
        Value::String(text) => {
            let time = text.parse().or_else(|_| in_utc(text));
            time.map_or_default(LastLogin::At)
        }
        _ => LastLogin::Unknown,
    }
}

impl From<User> for UserRecord {
    fn from(user: User) -> Self {
        let lists = StoredLists {
            groups: Some(user.groups),
            desks: Some(user.bi_desks),
            hide_apps: Some(user.apps_deny),
        };
        let grants = shown(user.tables, user.table_restrictions);
        Self {
            id: user.id,
            login: user.login,
            name: user.nome,
            last_login: user.ultimo_login.as_ref().map_or_default(last_login),
            rights: RightsRecord { lists, grants },
        }
    }
}

impl From<Group> for GroupRecord {
    fn from(group: Group) -> Self {
        let lists = StoredLists {
            groups: None,
            desks: Some(group.bi_desks),
            hide_apps: Some(group.apps_deny),
        };
        let grants = shown(group.tables, group.table_restrictions);
        Self {
            id: group.id,
            name: group.nome,
            has_members: group.users.get(0).is_some(),
            rights: RightsRecord { lists, grants },
        }
    }
}

#[derive(Deserialize)]
pub struct Members {
    id: GroupId,
    #[serde(default)]
    users: Value,
}

/// Members that are not listed by id count as none.
impl From<Members> for (GroupId, Vec<UserId>) {
    fn from(group: Members) -> Self {
        (group.id, Vec::deserialize(group.users).unwrap_or_default())
    }
}

#[derive(Deserialize)]
pub struct LoginLink {
    pub url: String,
}

#[derive(Default, Serialize)]
pub struct UserBody<'a> {
    login: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    nome: Option<&'a Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
    #[serde(flatten)]
    rights: RightsBody<'a>,
}

impl<'a> UserBody<'a> {
    /// Only the login, as the API spells it, in case the server minds its case.
    pub fn named(login: &'a Login, ids: &'a Ids) -> Self {
        let spelling = ids.users.get(login).and_then(|a| a.spelling.as_deref());
        Self {
            login: spelling.unwrap_or(login.as_str()),
            ..Self::default()
        }
    }

    pub fn raw(login: &'a str, rights: &'a StoredRights) -> Self {
        Self {
            login,
            rights: rights.into(),
            ..Self::default()
        }
    }

    pub fn new(user: &'a UserWrite, rights: &'a StoredRights, ids: &'a Ids) -> Self {
        Self {
            nome: user.name.as_ref(),
            rights: rights.into(),
            ..Self::named(&user.login, ids)
        }
    }
}

/// It has no `users`: membership is written only through the user.
#[derive(Serialize)]
pub struct GroupBody<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<GroupId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nome: Option<&'a Name>,
    #[serde(flatten)]
    rights: RightsBody<'a>,
}

impl<'a> GroupBody<'a> {
    pub fn new(id: Option<GroupId>, name: Option<&'a Name>, rights: &'a StoredRights) -> Self {
        Self {
            id,
            nome: name,
            rights: rights.into(),
        }
    }
}

#[derive(Default, Serialize)]
struct RightsBody<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<&'a SortedSet<GroupId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bi_desks: Option<&'a SortedSet<DeskId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    apps_deny: Option<&'a SortedSet<AppId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tables: Option<Vec<GrantBody<'a>>>,
}

/// Every field is always sent, since one that is left out keeps its old value.
#[derive(Serialize)]
struct GrantBody<'a> {
    #[serde(rename = "tableId")]
    table: TableId,
    filters: Vec<FilterBody<ColumnRef>>,
    hidden_columns: &'a [ColumnId],
    allow_export: bool,
    show_unlinked: bool,
    expires_in: Option<Date>,
}

#[derive(Serialize)]
struct ColumnRef {
    column_id: ColumnId,
}

impl<'a> From<&'a StoredRights> for RightsBody<'a> {
    fn from(rights: &'a StoredRights) -> Self {
        let filter = |&(column_id, ref test): &_| FilterBody::new(ColumnRef { column_id }, test);
        let grant = |grant: &'a StoredGrant| GrantBody {
            table: grant.table,
            filters: grant.filters.iter().map(filter).collect(),
            hidden_columns: &grant.hide_columns,
            allow_export: grant.export,
            show_unlinked: grant.show_unlinked,
            expires_in: grant.expires,
        };
        let grants = rights.grants.as_ref();
        Self {
            groups: rights.lists.groups.as_ref(),
            bi_desks: rights.lists.desks.as_ref(),
            apps_deny: rights.lists.hide_apps.as_ref(),
            tables: grants.map(|grants| grants.iter().map(grant).collect()),
        }
    }
}
