//! Applying a template to a tenant that exists, and reloading the tables that it empties.

use super::request::{Effect, Request};
use super::wire::template as wire;
use super::{Error, Reader, Writer};
use crate::model::{AgentId, LiveTenant, Pruned, Reload, TemplateId};

const APPLY: &str = "/tenant/templates/apply";

impl Reader {
    /// What mirroring the template would remove; `None` if the API's answer does not say.
    pub async fn pruned_by(
        &self,
        tenant: &LiveTenant,
        template_id: TemplateId,
    ) -> Result<Option<Vec<Pruned>>, Error> {
        let body = wire::Apply {
            template_id,
            mirror: true,
            dry_run: true,
        };
        let request = Request::post(APPLY, Effect::Read, &body).slow();
        let preview: wire::Preview = self.send(request.about(tenant)).await?;
        Ok(preview.pruned())
    }
}

impl Writer {
    /// Returns the tables that it left empty, with `None` where the answer does not tell.
    pub async fn install_template(
        &self,
        tenant: &LiveTenant,
        template_id: TemplateId,
        mirror: bool,
    ) -> Result<Vec<Option<Reload>>, Error> {
        let body = wire::Apply {
            template_id,
            mirror,
            dry_run: false,
        };
        let request = Request::post(APPLY, Effect::Once, &body).slow();
        let applied: wire::Applied = self.send(request.about(tenant)).await?;
        Ok(applied.reloads())
    }

    /// Returns the agents that took their part. Loading a table whole twice does no harm.
    pub async fn reload(
        &self,
        tenant: &LiveTenant,
        reloads: &[Reload],
    ) -> Result<Vec<AgentId>, Error> {
        let body = wire::Batch::new(reloads);
        let request = Request::post("/tenant/templates/reload", Effect::Replace, &body);
        let enqueued: wire::Enqueued = self.send(request.about(tenant)).await?;
        Ok(enqueued.agents())
    }
}
