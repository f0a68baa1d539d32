//! One tenant, and the rules that hold whichever endpoint touches it.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    CONSULTANT, Catalog, Datamart, Ending, Execution, Group, Id, LoadError, Member, SUPPORT, Scalar,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tenant {
    pub id: Id,
    pub name: String,
    pub external_id: Option<String>,
    pub token: String,
    pub domain: String,
    pub active: bool,
    pub config: serde_json::Map<String, serde_json::Value>,
    pub agent: Agent,
    pub variables: BTreeMap<String, Variable>,
    /// The last template applied in full. The API never shows it.
    pub template: Option<Id>,
    pub build: Build,
    pub catalog: Catalog,
    pub members: BTreeMap<Id, Member>,
    /// Removed users, whose rights come back when they are linked again.
    pub former_members: BTreeMap<Id, Member>,
    pub groups: BTreeMap<Id, Group>,
    pub admin_group: Id,
    pub provider_group: Id,
    pub datamarts: BTreeMap<Id, Datamart>,
    pub executions: Vec<Execution>,
    pub next_load: Option<Ending>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub id: Id,
    pub token: String,
    pub dedicated: bool,
    pub offline: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Variable {
    pub value: Scalar,
    pub protected: bool,
    /// By agent id.
    pub overrides: BTreeMap<Id, Scalar>,
}

/// How far the template has got.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Build {
    #[default]
    Done,
    Provisioning {
        until: Timestamp,
    },
    Failed {
        step: String,
    },
}

pub enum Status<'a> {
    Provisioning,
    BuildFailed {
        step: &'a str,
    },
    LoadFailed {
        execution: &'a str,
        error: &'a LoadError,
    },
    AwaitingCredentials,
    Loading {
        execution: &'a str,
    },
    Ready,
}

impl Status<'_> {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Provisioning => "provisioning",
            Self::BuildFailed { .. } | Self::LoadFailed { .. } => "failed",
            Self::AwaitingCredentials => "awaiting_credentials",
            Self::Loading { .. } => "loading",
            Self::Ready => "ready",
        }
    }
}

/// `wait` after `time`, or the end of time.
pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

impl Tenant {
    /// What tests know the tenant by: its external id, or its name if it has none.
    pub fn key(&self) -> &str {
        self.external_id.as_deref().unwrap_or(&self.name)
    }

    /// Lets time pass: provisioning and loads that are due come to their end.
    pub fn advance(&mut self, now: Timestamp) {
        if matches!(self.build, Build::Provisioning { until } if until <= now) {
            self.build = Build::Done;
        }
        for execution in &mut self.executions {
            execution.advance(&mut self.catalog, now);
        }
    }

    pub fn status(&self) -> Status<'_> {
        match &self.build {
            Build::Provisioning { .. } => return Status::Provisioning,
            Build::Failed { step } => return Status::BuildFailed { step },
            Build::Done => {}
        }
        if let Some(Execution {
            id,
            error: Some(error),
            finished: true,
            ..
        }) = self.executions.last()
        {
            Status::LoadFailed {
                execution: id,
                error,
            }
        } else if self.catalog.empty_credentials().next().is_some() {
            Status::AwaitingCredentials
        } else if let Some(open) = self
            .executions
            .iter()
            .rfind(|execution| !execution.finished)
        {
            Status::Loading {
                execution: &open.id,
            }
        } else {
            Status::Ready
        }
    }

    /// The content as the API shows it: none while the tenant is still being built.
    pub fn visible_catalog(&self) -> &Catalog {
        static NOTHING: LazyLock<Catalog> = LazyLock::new(Catalog::default);
        match self.build {
            Build::Provisioning { .. } => &NOTHING,
            Build::Done | Build::Failed { .. } => &self.catalog,
        }
    }

    pub fn seats_taken(&self) -> usize {
        let staff = [SUPPORT, CONSULTANT]
            .iter()
            .filter(|id| self.members.contains_key(id))
            .count();
        self.members.len() - staff
    }

    /// Drops every reference to a desk, app, table or flow that is gone. A filter on a dropped
    /// column stays as it was written: nothing says that HorusBI tidies those.
    pub fn forget_removed_content(&mut self) {
        let catalog = &mut self.catalog;
        catalog
            .apps
            .retain(|_, app| catalog.desks.contains_key(&app.desk));
        let flows = catalog.flows();
        for schedule in catalog.schedules.values_mut() {
            schedule.flows.retain(|flow| flows.contains(flow));
        }
        let members = self
            .members
            .values_mut()
            .chain(self.former_members.values_mut());
        let groups = self.groups.values_mut().map(|group| &mut group.rights);
        for rights in members.map(|member| &mut member.rights).chain(groups) {
            rights.desks.retain(|id| catalog.desks.contains_key(id));
            rights
                .hidden_apps
                .retain(|id| catalog.apps.contains_key(id));
            rights
                .grants
                .retain(|grant| catalog.tables.contains_key(&grant.table));
        }
        for datamart in self.datamarts.values_mut() {
            datamart.tables.retain(|id| catalog.tables.contains_key(id));
            for grants in datamart
                .users
                .values_mut()
                .chain(datamart.groups.values_mut())
            {
                grants.retain(|id, _| catalog.tables.contains_key(id));
            }
        }
    }
}
