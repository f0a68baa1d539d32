//! Listing what can be loaded, starting it and reading how it goes.

use super::request::{Effect, Request};
use super::wire::loads as wire;
use super::{Error, Reader, TableRecord, Writer};
use crate::model::{Execution, ExecutionId, Flow, LiveTenant, LoadJob, Schedule, Started};

impl Reader {
    pub async fn schedules(&self, tenant: &LiveTenant) -> Result<Vec<Schedule>, Error> {
        let request = Request::get("/tenant/etl-schedules").about(tenant);
        self.list::<wire::Schedule, _>(request).await
    }

    pub async fn flows(&self, tenant: &LiveTenant) -> Result<Vec<Flow>, Error> {
        let request = Request::get("/tenant/flows").about(tenant);
        self.list::<wire::Flow, _>(request).await
    }

    pub async fn execution(
        &self,
        tenant: &LiveTenant,
        id: &ExecutionId,
    ) -> Result<Execution, Error> {
        let request = Request::get(format!("/tenant/executions/{id}")).about(tenant);
        let execution: wire::Execution = self.data(request).await?;
        Ok(execution.read(&self.0.redactor(Some(tenant), &[])))
    }

    /// The tables, each with its number of rows where the answer has it. Counting is slow.
    pub async fn counted_tables(
        &self,
        tenant: &LiveTenant,
    ) -> Result<Vec<(TableRecord, Option<u64>)>, Error> {
        let request = Request::get("/tenant/tables").query("linhas", true).slow();
        self.list::<wire::CountedTable, _>(request.about(tenant))
            .await
    }
}

impl Writer {
    /// It is safe to repeat: a job that is running is not started again.
    pub async fn start(&self, tenant: &LiveTenant, job: &LoadJob) -> Result<Started, Error> {
        let request = match *job {
            LoadJob::Schedule(schedule_id) => {
                let body = wire::RunSchedule { schedule_id };
                Request::post("/tenant/etl-schedules/run", Effect::Replace, &body)
            }
            LoadJob::Flow(flow_id, ref context) => {
                let body = wire::RunFlow { flow_id, context };
                Request::post("/tenant/flows/run", Effect::Replace, &body)
            }
        };
        let answer: wire::RunAnswer = self.send(request.about(tenant)).await?;
        Ok(answer.into())
    }
}
