//! One object's change, with its fields' old and new values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::model::{
    AgentId, Filter, Filters, Grant, Holder, Name, Place, Secret, SecretRef, Test, Text, ValueSpec,
};

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub action: Action,
    pub kind: Kind,
    /// For a rename, the new name.
    pub name: Name,
    pub fields: Vec<Field>,
    /// What a deleted object held, as the old side of each field, where `fields` does not say it.
    /// No digest covers it.
    #[serde(skip)]
    pub removed: Vec<Field>,
    /// The function rights and datamart grants that go with a deleted group, declared or not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_removed: Vec<Field>,
    /// By table, the SQL text that the API shows of the filters that it replaces.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replaced_sql: BTreeMap<Name, Text>,
    /// It is written twice, first restricted to what is safe, because no one write is.
    pub split: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// It waits for a consent to undo console edits, while the tenant's other changes are sent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// For one that is held, the digest of its object's whole change once that consent is given.
    #[serde(skip)]
    pub(super) accepted_digest: Option<String>,
    #[serde(skip)]
    pub at: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
    Resend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Tenant,
    Variable,
    Credential,
    Group,
    User,
    Datamart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The manifests changed since the base, or since they last agreed with HorusBI.
    Change,
    /// It only undoes what someone edited by hand.
    Drift,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Field {
    pub field: FieldName,
    /// Whose grant it is, in a datamart.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "holder")]
    pub holder: Option<Holder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Name>,
    pub old: Value,
    pub new: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FieldName {
    Id,
    Name,
    Domain,
    Template,
    Agent,
    Active,
    Status,
    Value,
    Override(AgentId),
    /// A field of a credential, whose names are free-form.
    Credential(Name),
    Password,
    Groups,
    Desks,
    HideApps,
    Tables,
    Owners,
    /// A whole grant that comes or goes. The next five are the parts of one that stays.
    Grant,
    Filters,
    HideColumns,
    Export,
    ShowUnlinked,
    Expires,
    Suites,
    AllowedFunction(Name),
    BlockedFunctions,
    /// A deleted group's grant in this datamart.
    InDatamart(Name),
}

impl FieldName {
    pub fn is_function(&self) -> bool {
        matches!(
            self,
            Self::Suites | Self::AllowedFunction(_) | Self::BlockedFunctions
        )
    }
}

/// The key as a manifest spells it. Saved plans and their digests hold this text.
impl fmt::Display for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Id => "id",
            Self::Name => "name",
            Self::Domain => "domain",
            Self::Template => "template",
            Self::Agent => "agent",
            Self::Active => "active",
            Self::Status => "status",
            Self::Value => "value",
            Self::Password => "password",
            Self::Groups => "groups",
            Self::Desks => "desks",
            Self::HideApps => "hide_apps",
            Self::Tables => "tables",
            Self::Owners => "owners",
            Self::Grant => "grant",
            Self::Filters => "filters",
            Self::HideColumns => "hide_columns",
            Self::Export => "export",
            Self::ShowUnlinked => "show_unlinked",
            Self::Expires => "expires",
            Self::Suites => "functions.suites",
            Self::BlockedFunctions => "functions.block",
            Self::Credential(name) => name.as_str(),
            Self::InDatamart(datamart) => return write!(f, "grant in datamart {datamart}"),
            Self::Override(agent) => return write!(f, "overrides.{agent}"),
            Self::AllowedFunction(alias) => return write!(f, "functions.allow.{alias}"),
        })
    }
}

impl Serialize for FieldName {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Absent,
    /// The API does not show it.
    Unknown,
    /// A live value, which no plan prints. It holds a keyed fingerprint, for the digest alone.
    Hidden(Text),
    Secret(SecretRef),
    Flag(bool),
    Text(Text),
    Names(Vec<Name>),
    Filters(Filters),
    Grant(Arc<Grant>),
    /// A datamart grant with `allowed: false`.
    Blocked,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Resend => "resend",
        }
    }
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tenant => "tenant",
            Self::Variable => "variable",
            Self::Credential => "credential",
            Self::Group => "group",
            Self::User => "user",
            Self::Datamart => "datamart",
        }
    }
}

impl Change {
    pub fn new(action: Action, kind: Kind, name: impl AsRef<str>, mut fields: Vec<Field>) -> Self {
        fields.shrink_to_fit();
        Self {
            action,
            kind,
            name: Name::new(name.as_ref()),
            fields,
            removed: Vec::new(),
            also_removed: Vec::new(),
            replaced_sql: BTreeMap::new(),
            split: false,
            origin: None,
            held: false,
            accepted_digest: None,
            at: None,
        }
    }

    /// What it changes, as in "group Vendas".
    pub fn object(&self) -> String {
        format!("{} {}", self.kind.as_str(), self.name)
    }

    pub(super) fn at<'a>(mut self, place: impl Into<Option<&'a Place>>) -> Self {
        self.at = place.into().cloned();
        self
    }
}

impl Field {
    pub fn new(field: FieldName, old: Value, new: Value) -> Self {
        Self {
            field,
            holder: None,
            table: None,
            old,
            new,
        }
    }

    pub fn text(field: FieldName, old: Option<&Name>, new: Option<&Name>) -> Self {
        Self::new(field, Value::text(old), Value::text(new))
    }
}

impl Value {
    pub(super) fn text(text: Option<impl ToString>) -> Self {
        text.map_or(Self::Absent, |text| Self::Text(text.to_string().into()))
    }

    /// A live value, or `Unknown` for one that the API withholds.
    pub(super) fn live(value: Option<&Secret>, token: &Secret) -> Self {
        match value.map(Secret::expose) {
            None => Self::Unknown,
            Some("") => Self::Text("".into()),
            Some(value) => Self::Hidden(token.sign([value]).into()),
        }
    }
}

impl From<&ValueSpec> for Value {
    fn from(value: &ValueSpec) -> Self {
        match value {
            ValueSpec::Text(text) => Self::Text(text.clone()),
            ValueSpec::Secret(secret) => Self::Secret(secret.clone()),
        }
    }
}

fn holder<S: Serializer>(holder: &Option<Holder>, to: S) -> Result<S::Ok, S::Error> {
    holder.as_ref().map(ToString::to_string).serialize(to)
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent => to.serialize_none(),
            Self::Unknown => to.collect_map([("unknown", true)]),
            Self::Hidden(_) => to.collect_map([("hidden", true)]),
            Self::Blocked => to.collect_map([("allowed", false)]),
            Self::Secret(secret) => to.collect_map([("secret", &secret.0)]),
            Self::Flag(flag) => flag.serialize(to),
            Self::Text(text) => text.serialize(to),
            Self::Names(names) => names.serialize(to),
            Self::Filters(filters) => to.collect_seq(filters.iter().map(FilterJson::from)),
            Self::Grant(grant) => {
                let Grant {
                    filters,
                    hide_columns,
                    export,
                    show_unlinked,
                    expires,
                } = &**grant;
                let mut map = to.serialize_map(None)?;
                map.serialize_entry("filters", &Self::Filters(filters.clone()))?;
                map.serialize_entry("hide_columns", hide_columns)?;
                map.serialize_entry("export", export)?;
                map.serialize_entry("show_unlinked", show_unlinked)?;
                map.serialize_entry("expires", expires)?;
                map.end()
            }
        }
    }
}

#[derive(Serialize)]
struct FilterJson<'a> {
    column: &'a Name,
    operator: &'static str,
    values: Vec<&'a Text>,
}

impl<'a> From<&'a Filter> for FilterJson<'a> {
    fn from(Filter { column, test }: &'a Filter) -> Self {
        Self {
            column,
            operator: test.operator(),
            values: Test::values(test).collect(),
        }
    }
}
