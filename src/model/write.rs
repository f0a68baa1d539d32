//! The writes that a plan is made of. Each is one request, by label; `api` puts in the ids.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{
    Agent, AgentId, CredentialSpec, DatamartGrant, Functions, Holder, Login, Name, Names, Secret,
    SecretRef, Tables, TemplateId, ValueSpec,
};

/// One write of a wave.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    RemoveUser(Login),
    /// Every list is `Some`, or a removed user's old rights would return.
    CreateUser(UserWrite),
    UpdateUser(UserWrite),
    /// `name` and every list are `Some`.
    CreateGroup(GroupWrite),
    UpdateGroup(GroupWrite),
    DeleteGroup(Name),
    SetFunctions {
        group: Name,
        functions: Functions,
    },
    /// Creates the datamart if its label has no id yet.
    SaveDatamart {
        datamart: Name,
        tables: Names,
        owners: BTreeSet<Login>,
    },
    GrantInDatamart {
        datamart: Name,
        holder: Holder,
        table: Name,
        grant: DatamartGrant,
    },
}

/// A field that is `None` is not sent, and stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RightsWrite {
    pub desks: Option<Names>,
    pub hide_apps: Option<Names>,
    pub tables: Option<Tables>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UserWrite {
    pub login: Login,
    pub name: Option<Name>,
    pub password: Option<SecretRef>,
    /// Never holds the admin group or a provider's, which the API keeps by itself.
    pub groups: Option<Names>,
    pub rights: RightsWrite,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GroupWrite {
    /// The key in [`Ids::groups`](super::Ids::groups): for a renamed group, its live label.
    pub label: Name,
    pub name: Option<Name>,
    pub rights: RightsWrite,
}

impl Write {
    /// Replaces a holder's grants, and nothing else.
    pub fn tables(holder: Holder, tables: Tables) -> Self {
        let rights = RightsWrite {
            tables: Some(tables),
            ..RightsWrite::default()
        };
        match holder {
            Holder::Group(label) => Self::UpdateGroup(GroupWrite {
                label,
                name: None,
                rights,
            }),
            Holder::User(login) => Self::UpdateUser(UserWrite {
                login,
                name: None,
                password: None,
                groups: None,
                rights,
            }),
        }
    }

    /// The person whom this write is about, if it is about one.
    pub fn login(&self) -> Option<&Login> {
        match self {
            Self::RemoveUser(login)
            | Self::CreateUser(UserWrite { login, .. })
            | Self::UpdateUser(UserWrite { login, .. })
            | Self::GrantInDatamart {
                holder: Holder::User(login),
                ..
            } => Some(login),
            _ => None,
        }
    }

    /// The person or group that this write is about. Only a datamart's own write has none.
    pub fn holder(&self) -> Option<Holder> {
        match self {
            Self::CreateGroup(GroupWrite { label, .. })
            | Self::UpdateGroup(GroupWrite { label, .. })
            | Self::DeleteGroup(label)
            | Self::SetFunctions { group: label, .. } => Some(Holder::Group(label.clone())),
            Self::GrantInDatamart { holder, .. } => Some(holder.clone()),
            _ => self.login().cloned().map(Holder::User),
        }
    }

    /// The holder and the lists that this write replaces, for a user's or a group's own write.
    pub fn rights(&self) -> Option<(Holder, &RightsWrite)> {
        match self {
            Self::CreateUser(user) | Self::UpdateUser(user) => {
                Some((Holder::User(user.login.clone()), &user.rights))
            }
            Self::CreateGroup(group) | Self::UpdateGroup(group) => {
                Some((Holder::Group(group.label.clone()), &group.rights))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RemoveUser(login) => write!(f, "remove user {login}"),
            Self::CreateUser(user) => write!(f, "create user {}", user.login),
            Self::UpdateUser(user) => write!(f, "update user {}", user.login),
            Self::CreateGroup(group) => write!(f, "create group {}", group.label),
            Self::UpdateGroup(group) => write!(f, "update group {}", group.label),
            Self::DeleteGroup(label) => write!(f, "delete group {label}"),
            Self::SetFunctions { group, .. } => write!(f, "set the functions of group {group}"),
            Self::SaveDatamart { datamart, .. } => write!(f, "save datamart {datamart}"),
            Self::GrantInDatamart {
                datamart,
                holder,
                table,
                ..
            } => write!(f, "grant {table} to {holder} in datamart {datamart}"),
        }
    }
}

/// `POST /tenants`. A new tenant is always active, and overrides follow in a later update.
#[derive(Clone, Debug, PartialEq)]
pub struct NewTenant {
    pub name: Name,
    pub domain: Option<Name>,
    /// `None` is the vendor's default template.
    pub template: Option<TemplateId>,
    pub agent: Agent,
    pub variables: Vec<VariableWrite>,
}

/// `PUT /tenants`. A field that is `None` stays; `active` is then read again and sent as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TenantUpdate {
    pub name: Option<Name>,
    pub domain: Option<Name>,
    pub active: Option<bool>,
    /// The whole list.
    pub variables: Option<Vec<VariableWrite>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VariableWrite {
    pub key: Name,
    pub value: Outgoing,
    pub protected: bool,
    pub overrides: BTreeMap<AgentId, Outgoing>,
    /// Only overrides that are known of are removed by sending none.
    pub had_overrides: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outgoing {
    Declared(ValueSpec),
    /// Sent again as it was read.
    Kept(Secret),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CredentialWrite {
    /// The name in the manifests, which keys its receipt.
    pub name: Name,
    /// The key in [`TenantContents::credentials`](super::Inside::credentials).
    pub label: Name,
    pub fields: CredentialSpec,
}
