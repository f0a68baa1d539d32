//! Schedules, flows, their executions, and what became of the loads that a run started.

use std::fmt;
use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::model::{Diagnostic, FlowId, LastLoad, Name, ScheduleId, TableId, TenantKey};

#[derive(Clone, Debug)]
pub struct Schedule {
    pub id: ScheduleId,
    pub name: Name,
    pub active: bool,
    /// In the order in which they run.
    pub flows: Vec<FlowId>,
    pub triggers: Vec<Trigger>,
}

/// When a schedule starts by itself.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// Each day at `start`, and then after every `period` until `end`.
    Daily {
        start: Time,
        end: Option<Time>,
        period: Option<SignedDuration>,
    },
    /// At `start`, and then after every `period`.
    Since {
        start: Timestamp,
        period: Option<SignedDuration>,
    },
    /// Its times cannot be told from what the API shows.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Flow {
    pub id: FlowId,
    pub name: Name,
    pub table: Option<TableId>,
    /// How it loads when a schedule runs it, if the API says.
    pub load_type: Option<LoadType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadType {
    Total,
    Incremental,
    Temporal,
}

impl LoadType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Total => "Total",
            Self::Incremental => "Incremental",
            Self::Temporal => "Temporal",
        }
    }
}

/// What can be started.
#[derive(Clone, Debug)]
pub enum LoadJob {
    Schedule(ScheduleId),
    Flow(FlowId, LoadContext),
}

/// How much a flow loads, spelled as the API wants it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct LoadContext {
    text: String,
    #[serde(skip)]
    pub load_type: LoadType,
}

impl LoadContext {
    pub fn total() -> Self {
        Self {
            text: "Total".into(),
            load_type: LoadType::Total,
        }
    }
}

impl FromStr for LoadContext {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let is_days = |n: &str| digits(n) && n.parse::<u16>().is_ok_and(|n| n > 0);
        let is_year = |year: &str| year.len() == 4 && digits(year);
        let is_month = |month: &str| {
            month.len() == 7 && Date::strptime("%d-%m-%Y", format!("01-{month}")).is_ok()
        };
        let lower = text.trim().to_ascii_lowercase();
        let text = match lower.split(':').collect::<Vec<_>>()[..] {
            ["total"] => return Ok(Self::total()),
            ["incremental"] => {
                return Ok(Self {
                    text: "Incremental".into(),
                    load_type: LoadType::Incremental,
                });
            }
            ["temporal", "days", n] if is_days(n) => format!("Temporal:Days:{n}"),
            ["temporal", "future", n] if is_days(n) => format!("Temporal:Future:{n}"),
            ["temporal", "year", year] if is_year(year) => format!("Temporal:Year:{year}"),
            ["temporal", "month", month] if is_month(month) => format!("Temporal:Month:{month}"),
            _ => {
                return Err(
                    "write Total, Incremental, Temporal:Days:N, Temporal:Future:N, \
                            Temporal:Year:YYYY or Temporal:Month:MM-YYYY",
                );
            }
        };
        Ok(Self {
            text,
            load_type: LoadType::Temporal,
        })
    }
}

/// It becomes part of a path, so it holds nothing that a URL would interpret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ExecutionId(String);

impl FromStr for ExecutionId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        match (1..=64).contains(&text.len()) && text.bytes().all(plain) {
            true => Ok(Self(text.into())),
            false => Err("an execution id is letters, digits and dashes, as `status` shows it"),
        }
    }
}

impl fmt::Display for ExecutionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The answer to a start, which says nothing of how the load will go.
#[derive(Clone, Debug)]
pub struct Started {
    /// Older versions of the API give none.
    pub execution: Option<ExecutionId>,
    /// Nothing was started: `execution` is a run from before.
    pub already_running: bool,
}

#[derive(Clone, Debug)]
pub struct Execution {
    pub progress: LoadProgress,
    pub flows: Vec<(FlowId, LoadProgress)>,
}

/// How far a load, or one of its flows, has come.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LoadProgress {
    pub status: LoadStatus,
    pub rows: Option<u64>,
    pub error_code: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadStatus {
    Succeeded,
    Failed,
    /// It had not ended when it was last seen.
    Running,
    /// The API accepted it, and gave no execution to follow.
    Started,
    #[default]
    NotStarted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadKind {
    Schedule,
    Flow,
    Execution,
    /// The reload of a table that a template emptied.
    Table,
}

/// One load, as it is reported.
#[derive(Clone, Debug, Serialize)]
pub struct Load {
    pub kind: LoadKind,
    pub name: Name,
    pub execution: Option<ExecutionId>,
    #[serde(flatten)]
    pub progress: LoadProgress,
    pub flows: Vec<FlowLoad>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FlowLoad {
    pub name: Name,
    #[serde(flatten)]
    pub progress: LoadProgress,
}

impl Load {
    pub fn new(kind: LoadKind, name: Name) -> Self {
        Self {
            kind,
            name,
            execution: None,
            progress: LoadProgress::default(),
            flows: Vec::new(),
        }
    }
}

/// "schedule Carga Diária".
impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            LoadKind::Schedule => "schedule",
            LoadKind::Flow => "flow",
            LoadKind::Execution => "execution",
            LoadKind::Table => "the reload of table",
        };
        write!(f, "{kind} {}", self.name)
    }
}

/// The loads of one run.
#[derive(Clone, Debug, Default)]
pub struct Loads {
    /// Sorted by key.
    pub tenants: Vec<TenantLoads>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TenantLoads {
    pub tenant: TenantKey,
    pub name: Name,
    pub loads: Vec<Load>,
}

impl LastLoad {
    /// The vendor does not list a table's statuses, so they are told by their stems.
    pub fn verdict(&self) -> LoadStatus {
        let status = self.status.as_deref().unwrap_or_default().to_lowercase();
        let says = |stems: &[&str]| stems.iter().any(|stem| status.contains(stem));
        if says(&["fail", "falh", "erro", "cancel", "abort", "timeout"]) {
            LoadStatus::Failed
        } else if status.is_empty() || status == "ok" || says(&["succe", "suces", "conclu"]) {
            LoadStatus::Succeeded
        } else {
            LoadStatus::Running
        }
    }
}
