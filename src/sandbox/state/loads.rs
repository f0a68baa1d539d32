//! Loads. How each will end is decided when it starts, and the clock does the rest. So nothing runs
//! in the background, and a load goes on across a restart.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Catalog, Id, LastLoad};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Schedule(Id),
    Flow(Id),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LoadError {
    pub code: String,
    pub message: String,
}

/// An ending that a test has ordered for the next load.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Fail(LoadError),
    Never,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Execution {
    pub id: String,
    pub job: Job,
    pub flows: Vec<Id>,
    pub created: Timestamp,
    pub starts: Timestamp,
    pub ends: Option<Timestamp>,
    pub error: Option<LoadError>,
    /// Whether the end has come and reached the tables.
    pub finished: bool,
}

impl Execution {
    /// Whether the agent ever takes the job up.
    pub fn reaches_agent(&self) -> bool {
        let never_ran = ["AGENT_OFFLINE", "AGENT_REJECTED", "NOT_STARTED"];
        !self
            .error
            .as_ref()
            .is_some_and(|error| never_ran.contains(&error.code.as_str()))
    }

    pub fn advance(&mut self, catalog: &mut Catalog, now: Timestamp) {
        let Some(at) = self.ends.filter(|&ends| !self.finished && ends <= now) else {
            return;
        };
        self.finished = true;
        if !self.reaches_agent() {
            return;
        }
        let succeeded = self.error.is_none();
        for table in catalog.tables.values_mut() {
            if let Some(flow) = table
                .flow
                .as_ref()
                .filter(|flow| self.flows.contains(&flow.id))
            {
                table.last_load = Some(LastLoad { at, succeeded });
                if succeeded {
                    table.rows = flow.rows;
                }
            }
        }
    }
}
