//! Datamarts and their grants, which name columns and know seven operators.

use std::collections::BTreeSet;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::filter::{self, FilterBody};
use super::{name_or_id, null_as_empty};
use crate::api::{ColumnKey, DatamartGrantRecord, DatamartRecord, HolderRef, UserRef};
use crate::model::{
    Catalogue, ColumnId, DatamartGrant, DatamartId, Filter, GroupId, Holder, Ids, Login, Name,
    Names, StoredGrant, TableId, Test, Unsendable, UserId, is_dangling,
};

#[derive(Deserialize)]
pub struct Datamart {
    id: DatamartId,
    nome: Option<Name>,
    dm_tables: Vec<TableRef>,
    #[serde(deserialize_with = "null_as_empty")]
    owners: Vec<Owner>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct TableRef {
    table_id: TableId,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    user_id: UserId,
    #[serde(skip_serializing)]
    user: Option<UserDetail>,
}

#[derive(Deserialize)]
struct UserDetail {
    login: Option<Login>,
}

fn user_ref(id: UserId, person: Option<UserDetail>) -> UserRef {
    let login = person.and_then(|person| person.login);
    UserRef { id, login }
}

impl From<Datamart> for DatamartRecord {
    fn from(datamart: Datamart) -> Self {
        let owners = datamart.owners.into_iter();
        Self {
            id: datamart.id,
            name: name_or_id(datamart.nome, datamart.id),
            tables: datamart.dm_tables.iter().map(|t| t.table_id).collect(),
            owners: owners.map(|o| user_ref(o.user_id, o.user)).collect(),
        }
    }
}

#[derive(Deserialize)]
pub struct HeldGrant {
    #[serde(rename = "userId")]
    user_id: Option<UserId>,
    user: Option<UserDetail>,
    #[serde(rename = "groupId")]
    group_id: Option<GroupId>,
    #[serde(rename = "tableId")]
    table: TableId,
    allowed: bool,
    allow_export: Option<bool>,
    #[serde(default, deserialize_with = "filter::expiry")]
    expires_in: Option<Date>,
    hidden_columns: Option<Vec<Value>>,
    #[serde(default)]
    filters: Value,
}

impl HeldGrant {
    /// `None` if it names no holder.
    pub fn record(self) -> Option<DatamartGrantRecord> {
        let user = self.user_id.map(|id| user_ref(id, self.user));
        let hidden = self.hidden_columns.iter().flatten();
        Some(DatamartGrantRecord {
            holder: (user.map(HolderRef::User)).or(self.group_id.map(HolderRef::Group))?,
            allowed: self.allowed,
            grant: StoredGrant {
                table: self.table,
                filters: filter::read(&self.filters, column_key),
                hide_columns: hidden.map(column_key).collect(),
                export: self.allow_export.unwrap_or(false),
                show_unlinked: true,
                expires: self.expires_in,
            },
        })
    }
}

/// A column that cannot be told gets a name that no table has, so its filter is never dropped.
fn column_key(column: &Value) -> ColumnKey {
    let id = column.get("column_id").unwrap_or(column);
    match (column.as_str(), ColumnId::deserialize(id)) {
        (Some(name), _) => ColumnKey::Name(Name::new(name)),
        (None, Ok(id)) => ColumnKey::Id(id),
        (None, Err(_)) => ColumnKey::Name(Name::new("?")),
    }
}

#[derive(Serialize)]
pub struct SaveDatamart<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<DatamartId>,
    nome: &'a str,
    dm_tables: Vec<TableRef>,
    owners: Vec<Owner>,
}

impl<'a> SaveDatamart<'a> {
    pub fn new(
        label: &'a Name,
        new_name: Option<&'a Name>,
        tables: &Names,
        owners: &BTreeSet<Login>,
        catalogue: &Catalogue,
        ids: &Ids,
    ) -> Result<Self, Unsendable> {
        let member = |label| {
            let table = catalogue.tables.require("table", label);
            table.map(|table| TableRef { table_id: table.id })
        };
        let owner = |login| {
            ids.user(login).map(|user_id| Owner {
                user_id,
                user: None,
            })
        };
        let tables = tables.iter().filter(|label| !is_dangling(label));
        let id = ids.datamarts.get(label).copied();
        // Where several share a name, the label ends with the id.
        let name = id.and_then(|id| label.as_str().strip_suffix(&format!(" (id {id})")));
        Ok(Self {
            id,
            nome: new_name
                .map(Name::as_str)
                .or(name)
                .unwrap_or(label.as_str()),
            dm_tables: tables.map(member).collect::<Result<_, _>>()?,
            owners: owners.iter().map(owner).collect::<Result<_, _>>()?,
        })
    }
}

#[derive(Serialize)]
pub struct DatamartGrantBody<'a> {
    #[serde(flatten)]
    holder: HolderId,
    #[serde(rename = "tableId")]
    table: TableId,
    allowed: bool,
    allow_export: bool,
    expires_in: Option<String>,
    hidden_columns: &'a Names,
    filters: Vec<FilterBody<&'a Name>>,
}

#[derive(Serialize)]
enum HolderId {
    #[serde(rename = "groupId")]
    Group(GroupId),
    #[serde(rename = "userId")]
    User(UserId),
}

impl<'a> DatamartGrantBody<'a> {
    pub fn new(
        holder: &Holder,
        table: TableId,
        DatamartGrant { allowed, grant }: &'a DatamartGrant,
        ids: &Ids,
    ) -> Result<Self, Unsendable> {
        let mut filters = Vec::new();
        for Filter { column, test } in grant.filters.iter() {
            let tests = match test {
                Test::Eq(_) | Test::Ne(_) | Test::In(_) => vec![test.clone()],
                Test::Gt(_) | Test::Gte(_) | Test::Lt(_) | Test::Lte(_) => vec![test.clone()],
                Test::NotIn(_) => test.values().cloned().map(Test::Ne).collect(),
                Test::Between(low, high) => vec![Test::Gte(low.clone()), Test::Lte(high.clone())],
                // A blocked table shows no rows with or without it.
                _ if !allowed => Vec::new(),
                _ => return Err(Unsendable::Filter(column.clone())),
            };
            filters.extend(tests.iter().map(|test| FilterBody::new(column, test)));
        }
        Ok(Self {
            holder: match holder {
                Holder::Group(label) => HolderId::Group(ids.group(label)?),
                Holder::User(login) => HolderId::User(ids.user(login)?),
            },
            table,
            allowed: *allowed,
            allow_export: grant.export,
            expires_in: grant.expires.map(filter::end_of_day),
            hidden_columns: &grant.hide_columns,
            filters,
        })
    }
}
