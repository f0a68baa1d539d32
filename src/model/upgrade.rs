//! What applying a template does to a tenant, how far an upgrade has come, and its report.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    AgentId, Catalogue, FlowId, Holder, Load, Name, Renames, TableId, TemplateId, TenantKey,
};

/// A table that a template left empty, and the flow that fills it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reload {
    pub table: TableId,
    pub flow: FlowId,
    /// What to call a table that the API does not list, such as one that only feeds others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    /// Only the template's own answer names it.
    pub agent: Option<AgentId>,
    /// Once the reload is sent: the time of the table's last load before it, or nothing for none.
    pub sent_after: Option<String>,
}

/// Kept with the receipts from before the template is sent until the last table is reloaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upgrading {
    pub template: TemplateId,
    pub reached: UpgradeStep,
    /// Those still to do, in order of dependency.
    pub reloads: Vec<Reload>,
    /// The tenant's tables before the template. Earlier releases did not keep them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_tables: Option<BTreeSet<TableId>>,
}

impl Upgrading {
    pub fn new(template: TemplateId) -> Self {
        Self {
            template,
            reached: UpgradeStep::Sent,
            reloads: Vec::new(),
            old_tables: None,
        }
    }

    /// The labels of the tables that the upgrade brings. A renamed table is not among them.
    pub fn new_tables<'c>(&self, catalogue: &'c Catalogue, renames: &Renames) -> Vec<&'c Name> {
        let renamed = renames.tables_in(catalogue);
        let new = catalogue.tables.iter().filter(|(label, table)| {
            let old = self.old_tables.as_ref();
            old.is_some_and(|old| !old.contains(&table.id)) && !renamed.contains(label)
        });
        new.map(|(label, _)| label).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpgradeStep {
    /// The template may be in place, in whole or in part.
    Sent,
    Installed,
    /// Access is as the manifest says, so the tables may be loaded.
    Filtered,
}

/// Something that mirroring a template removes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Pruned {
    pub kind: Name,
    pub name: Name,
    pub id: Option<u64>,
}

impl Pruned {
    /// The words for kinds are not documented, so a thing is known by its id and name together.
    pub fn is(&self, id: u64, name: &Name) -> bool {
        self.id == Some(id) && self.name == *name
    }
}

impl fmt::Display for Pruned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// Something that a tenant lacks, and that its template is expected to bring.
#[derive(Clone, Debug)]
pub enum Expected {
    Desk(Name),
    App(Name),
    Table(Name),
    Column { table: Name, column: Name },
    Credential(Name),
}

/// Tables that show a holder no row until their filters can be written.
#[derive(Clone, Debug)]
pub struct ShutTables {
    pub holder: Holder,
    pub tables: Vec<Name>,
}

/// One tenant's upgrade, as it is reported.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Upgrade {
    pub tenant: TenantKey,
    pub status: UpgradeStatus,
    /// By the receipts.
    pub from: Option<TemplateId>,
    pub to: Option<TemplateId>,
    /// An earlier run began it.
    pub resumed: bool,
    #[serde(skip)]
    pub expected: Vec<Expected>,
    pub pruned: Vec<Pruned>,
    #[serde(skip)]
    pub shut: Vec<ShutTables>,
    pub loads: Vec<Load>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UpgradeStatus {
    Upgraded,
    /// Its template was sent, and its access or its reload is still to do.
    Unfinished,
    #[default]
    NotStarted,
    /// Its receipt has this version.
    Current,
    /// It is absent or inactive, or its manifest names no version.
    Skipped,
}

impl Upgrade {
    pub fn new(tenant: TenantKey, status: UpgradeStatus) -> Self {
        Self {
            tenant,
            status,
            ..Self::default()
        }
    }
}
