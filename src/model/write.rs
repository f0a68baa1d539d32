//! The writes that a plan is made of. Each is one request, by label; `api` puts in the ids.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Agent, AgentId, CredentialSpec, DatamartGrant, Functions, Grants, Group, GroupKind, Holder,
    Login, Name, Names, Rights, Secret, SecretRef, State, Tables, TemplateId, ValueSpec,
};

/// One write of a wave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    RemoveUser(Login),
    /// A list that is `None` comes back as it was, for someone who was in the tenant before.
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
        /// A new name for it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<Name>,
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RightsWrite {
    pub desks: Option<Names>,
    pub hide_apps: Option<Names>,
    pub tables: Option<Tables>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserWrite {
    pub login: Login,
    pub name: Option<Name>,
    #[serde(skip)]
    pub password: Option<SecretRef>,
    /// Never holds the admin group or a provider's, which the API keeps by itself.
    pub groups: Option<Names>,
    pub rights: RightsWrite,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupWrite {
    /// The key in [`Ids::groups`](super::Ids::groups): for a renamed group, its live label.
    pub label: Name,
    pub name: Option<Name>,
    pub rights: RightsWrite,
}

impl Write {
    /// Replaces the lists that are `Some`. Only a user has `groups`.
    pub fn update(holder: Holder, groups: Option<Names>, rights: RightsWrite) -> Self {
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
                groups,
                rights,
            }),
        }
    }

    /// Replaces a holder's grants, and nothing else.
    pub fn tables(holder: Holder, tables: Tables) -> Self {
        let rights = RightsWrite {
            tables: Some(tables),
            ..RightsWrite::default()
        };
        Self::update(holder, None, rights)
    }

    /// The write that finishes a creation once its user or group exists.
    pub fn as_update(&self) -> Self {
        match self.clone() {
            Self::CreateUser(user) => Self::UpdateUser(UserWrite {
                password: None,
                ..user
            }),
            Self::CreateGroup(group) => Self::UpdateGroup(group),
            other => other,
        }
    }

    /// What is left of the write on a server that ignores grants.
    pub fn without_tables(&self) -> Self {
        let mut write = self.clone();
        if let Self::CreateUser(UserWrite { rights, .. })
        | Self::UpdateUser(UserWrite { rights, .. })
        | Self::CreateGroup(GroupWrite { rights, .. })
        | Self::UpdateGroup(GroupWrite { rights, .. }) = &mut write
        {
            rights.tables = None;
        }
        write
    }

    /// Whether it creates a user or a group.
    pub fn creates(&self) -> bool {
        matches!(self, Self::CreateUser(_) | Self::CreateGroup(_))
    }

    /// The groups that it puts a user in, if it sends them.
    pub fn groups(&self) -> Option<&Names> {
        match self {
            Self::CreateUser(user) | Self::UpdateUser(user) => user.groups.as_ref(),
            _ => None,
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

    /// Whether it gives its holder other groups or desks than they have in `state`.
    pub fn moves(&self, state: &State) -> bool {
        let Some((holder, sent)) = self.rights() else {
            return false;
        };
        let user = self.login().and_then(|login| state.users.get(login));
        let groups = user.map(|user| state.ordinary_groups(user));
        let desks = state.rights(&holder).map(|old| old.desks.clone());
        let differs = |sent: Option<&Names>, old: Option<Names>| {
            sent.is_some_and(|sent| *sent != old.unwrap_or_default())
        };
        differs(self.groups(), groups) || differs(sent.desks.as_ref(), desks)
    }

    /// Whether it filters rows or hides columns in a way that `state` is not known to do already.
    pub fn restricts(&self, state: &State) -> bool {
        let Some((holder, sent)) = self.rights() else {
            return false;
        };
        let old = state.rights(&holder).and_then(|old| old.tables.known());
        sent.tables.iter().flatten().any(|(label, new)| {
            let old = old.and_then(|tables| tables.get(label));
            new.restricts()
                && old.is_none_or(|old| {
                    old.filters != new.filters || old.hide_columns != new.hide_columns
                })
        })
    }

    /// Does to `state` what the API would, but for names and function rights. The members of a
    /// deleted group keep a label that means nothing.
    pub fn apply_to(&self, state: &mut State) {
        match self {
            Self::RemoveUser(login) => drop(state.users.remove(login)),
            Self::DeleteGroup(label) => drop(state.groups.remove(label)),
            Self::CreateUser(sent) | Self::UpdateUser(sent) => {
                let mut user = state.users.remove(&sent.login).unwrap_or_default();
                if let Some(groups) = &sent.groups {
                    // No write takes away the admin group or one of the provider's.
                    user.groups = &(&user.groups - &state.ordinary_groups(&user)) | groups;
                }
                sent.rights.apply_to(&mut user.rights);
                state.users.insert(sent.login.clone(), user);
            }
            Self::CreateGroup(sent) | Self::UpdateGroup(sent) => {
                let group = state.groups.entry(sent.label.clone());
                let group = group.or_insert_with(|| Group {
                    name: sent.label.clone(),
                    kind: GroupKind::Ordinary,
                    rights: Rights::default(),
                    functions: None,
                });
                sent.rights.apply_to(&mut group.rights);
            }
            Self::GrantInDatamart {
                datamart,
                holder,
                table,
                grant,
            } => {
                let grants = &mut state.datamarts.entry(datamart.clone()).or_default().grants;
                grants.insert((holder.clone(), table.clone()), grant.clone());
            }
            Self::SaveDatamart {
                datamart,
                name: _,
                tables,
                owners,
            } => {
                let saved = state.datamarts.entry(datamart.clone()).or_default();
                (saved.tables, saved.owners) = (tables.clone(), owners.clone());
            }
            Self::SetFunctions { .. } => {}
        }
    }
}

impl RightsWrite {
    fn apply_to(&self, rights: &mut Rights) {
        let (sent, old) = (self.clone(), std::mem::take(rights));
        *rights = Rights {
            desks: sent.desks.unwrap_or(old.desks),
            hide_apps: sent.hide_apps.unwrap_or(old.hide_apps),
            tables: sent.tables.map_or(old.tables, Grants::Known),
        };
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
    /// The key in [`TenantContents::credentials`](super::TenantContents::credentials).
    pub label: Name,
    pub fields: CredentialSpec,
}

impl VariableWrite {
    /// The write that leaves a variable as it is. `None` if a value of it cannot be read.
    pub fn kept(key: &Name, live: &super::LiveVariable) -> Option<Self> {
        let overrides = live.overrides.iter();
        let overrides =
            overrides.map(|(agent, value)| Some((*agent, Outgoing::Kept(value.clone()?))));
        Some(Self {
            key: key.clone(),
            value: Outgoing::Kept(live.value.clone()?),
            protected: false,
            had_overrides: false,
            overrides: overrides.collect::<Option<_>>()?,
        })
    }
}
