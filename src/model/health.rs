//! How a tenant stands, as `status` reports it.

use serde::Serialize;

use crate::model::{LiveTenant, Name, TemplateId, TenantId, TenantKey};

#[derive(Clone, Debug, Default, Serialize)]
pub struct TenantHealth {
    pub tenant: TenantKey,
    pub id: Option<TenantId>,
    pub name: Option<Name>,
    /// Whether a manifest declares it.
    pub managed: bool,
    pub state: TenantState,
    pub step: Option<String>,
    pub error_code: Option<String>,
    pub message: Option<String>,
    pub execution: Option<String>,
    /// By the receipts, since the API does not tell.
    pub template: Option<TemplateId>,
    /// The template of an upgrade that has not finished.
    pub upgrading: Option<TemplateId>,
    pub empty_credentials: Vec<Name>,
    pub empty_variables: Vec<Name>,
    /// `None` where they were not read.
    pub tables: Option<Vec<TableLoad>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TenantState {
    Ready,
    Provisioning,
    TemplateFailed,
    AwaitingCredentials,
    Loading,
    LoadFailed,
    Inactive,
    #[default]
    Missing,
    /// A state that this program does not know, in the API's own word.
    #[serde(untagged)]
    Other(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct TableLoad {
    pub table: Name,
    pub loaded_at: Option<String>,
    pub failed: bool,
    pub rows: Option<u64>,
}

impl TenantHealth {
    /// A declared tenant that the platform does not have.
    pub fn missing(tenant: TenantKey, name: Option<Name>) -> Self {
        Self {
            tenant,
            name,
            managed: true,
            ..Self::default()
        }
    }
}

impl LiveTenant {
    /// A protected variable cannot be seen to be empty, and is not among them.
    pub fn empty_variables(&self) -> impl Iterator<Item = &Name> {
        let all = self.variables.iter().flatten();
        all.filter_map(|(name, live)| live.is_empty().then_some(name))
    }
}
