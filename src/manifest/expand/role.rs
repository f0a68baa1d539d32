//! Where in a tenant a node stands, as far as merging needs to know.

use crate::manifest::node::Case;

#[derive(Clone, Copy, PartialEq)]
pub enum NodeRole {
    Tenant,
    Template,
    Variables,
    Variable,
    Credentials,
    Groups,
    Users,
    /// A group or a user.
    Holder,
    Functions,
    FunctionRights,
    Datamarts,
    Datamart,
    DatamartGroups,
    DatamartUsers,
    Tables,
    Grant,
    Filters,
    /// What a policy requires.
    Require,
    Params,
    Sheet,
    /// A map of values.
    Fields,
    List,
    /// Text, a secret, or one column's condition: never merged with another.
    Value,
}

impl NodeRole {
    pub fn child(self, key: &str) -> Self {
        match (self, key) {
            (Self::Tenant, "template") => Self::Template,
            (Self::Tenant, "variables") => Self::Variables,
            (Self::Tenant, "credentials") => Self::Credentials,
            (Self::Tenant, "groups") => Self::Groups,
            (Self::Tenant, "users") => Self::Users,
            (Self::Tenant, "datamarts") => Self::Datamarts,
            (Self::Variables, _) => Self::Variable,
            (Self::Variable, "overrides")
            | (Self::Credentials, _)
            | (Self::Sheet, "columns" | "split" | "pad" | "where") => Self::Fields,
            (Self::Groups | Self::Users, _) => Self::Holder,
            (Self::Holder, "tables") | (Self::DatamartGroups | Self::DatamartUsers, _) => {
                Self::Tables
            }
            (Self::Holder, "functions") => Self::Functions,
            (Self::Functions, "allow") => Self::FunctionRights,
            (Self::Datamarts, _) => Self::Datamart,
            (Self::Datamart, "groups") => Self::DatamartGroups,
            (Self::Datamart, "users") => Self::DatamartUsers,
            (Self::Tables, _) => Self::Grant,
            (Self::Grant, "filters") | (Self::Require, "rows_within" | "sees_rows") => {
                Self::Filters
            }
            (Self::Params, _) => Self::Sheet,
            (Self::Holder, "groups" | "desks" | "hide_apps" | "previously" | "ignore")
            | (Self::Functions | Self::FunctionRights | Self::Require, _)
            | (Self::Datamart, "tables" | "owners")
            | (Self::Grant, "hide_columns") => Self::List,
            _ => Self::Value,
        }
    }

    pub fn case(self) -> Case {
        match self {
            Self::Users | Self::DatamartUsers => Case::Login,
            _ => Case::Matters,
        }
    }

    /// Whether its keys are names that HorusBI's side matches without regard to case.
    pub fn has_live_names(self) -> bool {
        use NodeRole::{Credentials, DatamartGroups, Datamarts, Filters, Groups, Tables};
        matches!(
            self,
            Credentials | Groups | Datamarts | DatamartGroups | Tables | Filters
        )
    }
}
