//! The requests that only `doctor` makes. They look at the server's forms, and write by id.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use jiff::SignedDuration;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::request::{Effect, Request};
use super::wire::documented::{self, ENDPOINTS};
use super::wire::{Created, credential, people, tenant};
use super::{Error, Fault, Reader, Refusal, Writer};
use crate::model::{AgentId, GroupId, LiveTenant, Name, StoredRights, TenantUpdate, UserId};

pub use super::wire::tenant::Config;

/// A write whose rights are given by id, so that they can name what does not exist.
#[derive(Clone, Copy)]
pub enum RawWrite<'a> {
    /// The login is sent as it is spelled here.
    CreateUser(&'a str, &'a StoredRights),
    UpdateUser(&'a str, &'a StoredRights),
    RemoveUser(&'a str),
    CreateGroup(&'a Name, &'a StoredRights),
    UpdateGroup(GroupId, Option<&'a Name>, &'a StoredRights),
    DeleteGroup(GroupId),
}

impl Reader {
    /// How far the server's clock is ahead of this machine's, once an answer has had a date.
    pub fn clock_offset(&self) -> Option<SignedDuration> {
        self.0.clock_offset.get().copied()
    }

    pub fn uses_https(&self) -> bool {
        !self.0.options.address.is_plain()
    }

    /// The fields of the main reads that no page of the vendor describes, as in `user.novidade`.
    /// An endpoint that this server lacks is passed over.
    pub async fn undocumented_fields(
        &self,
        tenant: &LiveTenant,
    ) -> Result<BTreeSet<String>, Error> {
        let redactor = self.0.redactor(Some(tenant), &[]);
        let read = async |&(path, shape): &(&'static str, &'static str)| {
            let mut request = Request::get(path).about(tenant);
            if path == "/tenants" {
                request = request.query("page_size", 5);
            }
            let line = request.line();
            match self.send::<Value>(request).await {
                Ok(reply) => Ok(documented::unknown_fields(&reply, shape)),
                Err(error) if error.is_not_found(&line) => Ok(Vec::new()),
                Err(error) => Err(error),
            }
        };
        let is_open =
            |(path, _): &&(&str, _)| !(self.has_tenant_token() && path.starts_with("/tenants"));
        let found = try_join_all(ENDPOINTS.iter().filter(is_open).map(read)).await?;
        let shown = |(shape, field): (&str, String)| {
            let field = redactor.code(&field);
            format!("{shape}.{}", field.as_deref().unwrap_or("(withheld)"))
        };
        Ok(found.into_iter().flatten().map(shown).collect())
    }

    /// Each group's members, as the list of groups has them.
    pub async fn members(&self, tenant: &LiveTenant) -> Result<Vec<(GroupId, Vec<UserId>)>, Error> {
        let request = Request::get("/tenant/groups").about(tenant);
        self.list::<people::Members, _>(request).await
    }

    /// How the server refuses to show a load that does not exist. `None` if it is no JSON error.
    pub async fn sample_refusal(&self, tenant: &LiveTenant) -> Result<Option<Refusal>, Error> {
        let mut request = Request::get("/tenant/executions/00000000-0000-4000-8000-000000000000");
        request.expects_error = true;
        let Err(error) = self.send::<IgnoredAny>(request.about(tenant)).await else {
            return Ok(None);
        };
        match error.fault {
            Fault::Refused(refusal) | Fault::Server(refusal) => Ok(Some(refusal)),
            Fault::WebPage(_) | Fault::Unreadable { .. } | Fault::Misshapen { .. } => Ok(None),
            _ => Err(error),
        }
    }

    /// An agent of the tenant. Only its credentials name one.
    pub async fn some_agent(&self, tenant: &LiveTenant) -> Result<Option<AgentId>, Error> {
        let request = Request::get("/tenant/credentials").about(tenant);
        match self.data::<Vec<credential::AgentRef>>(request).await {
            Ok(all) => Ok(all.into_iter().find_map(|credential| credential.agent)),
            Err(error) if error.is_not_found("GET /tenant/credentials") => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// `None` where the answer does not show it, which is not the same as empty.
    pub async fn config(&self, tenant: &LiveTenant) -> Result<Option<Config>, Error> {
        let request = Request::get("/tenant").about(tenant);
        let shown: tenant::Configured = self.data(request).await?;
        Ok(shown.config.and_then(Config::read))
    }
}

impl Writer {
    /// Returns the id of what it created, if the API tells it. A removal may be sent twice, and
    /// the second is then refused.
    pub async fn write_raw(
        &self,
        tenant: &LiveTenant,
        write: RawWrite<'_>,
    ) -> Result<Option<u64>, Error> {
        use Effect::{Once, Replace};
        use people::{GroupBody, UserBody};
        let request = match write {
            RawWrite::CreateUser(login, rights) => {
                Request::post("/tenant/users", Once, &UserBody::raw(login, rights))
            }
            RawWrite::UpdateUser(login, rights) => {
                Request::put("/tenant/users", Replace, &UserBody::raw(login, rights))
            }
            RawWrite::RemoveUser(login) => {
                Request::post("/tenant/users/delete", Replace, &json!({ "login": login }))
            }
            RawWrite::CreateGroup(name, rights) => {
                let body = GroupBody::new(None, Some(name), rights);
                Request::post("/tenant/groups", Once, &body)
            }
            RawWrite::UpdateGroup(id, name, rights) => {
                let body = GroupBody::new(Some(id), name, rights);
                Request::put("/tenant/groups", Replace, &body)
            }
            RawWrite::DeleteGroup(id) => {
                Request::post("/tenant/groups/delete", Replace, &json!({ "id": id }))
            }
        };
        Ok(self.send::<Created>(request.about(tenant)).await?.id())
    }

    /// [`update_tenant`](Self::update_tenant), with the tenant's `config` if one is given.
    pub async fn update_tenant_with(
        &self,
        tenant: &LiveTenant,
        update: &TenantUpdate,
        config: Option<&Config>,
    ) -> Result<(), Error> {
        let mut values = self.values();
        let mut body = tenant::Update::new(tenant, update, &mut values)?;
        body.config = config;
        let request = Request::put("/tenants", Effect::Once, &body);
        self.send_only(tenant, request.carrying(values.used)).await
    }
}
