//! Asking for a link that signs someone in.

use super::request::{Effect, Request};
use super::wire::login as wire;
use super::{Error, Writer};
use crate::model::{LiveTenant, Secret};

impl Writer {
    /// Whoever holds the link is that person for an hour.
    pub async fn login_link(&self, tenant: &LiveTenant, login: &str) -> Result<Secret, Error> {
        let request = Request::post("/tenant/login", Effect::Replace, &wire::Ask { login });
        let link: wire::Link = self.send(request.about(tenant)).await?;
        Ok(Secret::new(link.url))
    }
}
