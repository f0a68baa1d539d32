//! Every write. One that replaces something is sent again after a fault. Any other is sent again
//! only through [`Writer::retry_after_read`], whose caller first reads what happened.

use std::sync::Arc;
use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use super::request::{Effect, Request};
use super::transport::Transport;
use super::wire::variables::SentValues;
use super::wire::{Created, credential, datamart, functions, people, tenant};
use super::{Cancel, CreatedTenant, Error, Fault};
use crate::model::{
    Catalogue, CredentialWrite, Holder, Ids, LiveTenant, NewTenant, Secret, StoredGrant,
    StoredRights, TenantContents, TenantKey, TenantUpdate, Write,
};

#[derive(Clone)]
pub struct Writer {
    transport: Arc<Transport>,
    cancel: Cancel,
}

impl Writer {
    pub(super) fn new(transport: Arc<Transport>, cancel: Cancel) -> Self {
        Self { transport, cancel }
    }

    /// A writer for what must be sent even after an interruption.
    pub fn uncancellable(&self) -> Self {
        Self::new(self.transport.clone(), Cancel::default())
    }

    /// Waits, unless the run is interrupted.
    pub async fn pause(&self, time: Duration) -> Result<(), Error> {
        let slept = self.cancel.unless_set(tokio::time::sleep(time)).await;
        Ok(slept.ok_or(Fault::Cancelled)?)
    }

    /// Repeats `attempt` while it fails in a way that may pass. From then on it is passed `true`,
    /// and must read what happened before it writes.
    pub async fn retry_after_read<T, F: Future<Output = Result<T, Error>>>(
        &self,
        attempt: impl Fn(bool) -> F,
    ) -> Result<T, Error> {
        let lost = |error: &Error| error.awaits_read;
        self.transport
            .retries
            .run(&self.cancel, attempt, lost)
            .await
    }

    pub async fn create_tenant(
        &self,
        key: &TenantKey,
        new: &NewTenant,
    ) -> Result<CreatedTenant, Error> {
        let mut values = self.values();
        let body = tenant::Create::new(key, new, &mut values)?;
        let request = Request::post("/tenants", Effect::Once, &body).slow();
        let answer: tenant::CreateAnswer = self.send(request.carrying(values.used)).await?;
        Ok(answer.into())
    }

    /// The API needs `active` in every update, so `tenant` must have been read just before.
    pub async fn update_tenant(
        &self,
        tenant: &LiveTenant,
        update: &TenantUpdate,
    ) -> Result<(), Error> {
        self.update_tenant_with(tenant, update, None).await
    }

    pub async fn delete_tenant(&self, tenant: &LiveTenant) -> Result<(), Error> {
        let request = Request::post("/tenants/delete", Effect::Once, &json!({ "id": tenant.id }));
        self.send_only(tenant, request).await
    }

    pub async fn fill_credential(
        &self,
        tenant: &LiveTenant,
        contents: &TenantContents,
        write: &CredentialWrite,
    ) -> Result<(), Error> {
        let live = contents.credentials.require("credential", &write.label)?;
        let mut values = self.values();
        let body = credential::Fill::new(&write.fields, live, &mut values)?;
        let path = format!("/tenant/credentials/{}", live.id);
        let request = Request::put(path, Effect::Replace, &body)
            .carrying(values.used)
            .carrying(live.fields.values().flatten().cloned());
        self.send_only(tenant, request).await
    }

    /// Returns the id of what it created, if the API tells it.
    pub async fn write(
        &self,
        tenant: &LiveTenant,
        catalogue: &Catalogue,
        ids: &Ids,
        write: &Write,
    ) -> Result<Option<u64>, Error> {
        let rights = StoredRights::of(write, catalogue, ids)?;
        let request = self.encode(write, &rights, catalogue, ids)?;
        Ok(self.send::<Created>(request.about(tenant)).await?.id())
    }

    /// Sends an update with one more grant, on a table that cannot exist. A server that reads
    /// `tables` refuses it; `false` means that this one took it.
    pub async fn refuses_invalid_grant(
        &self,
        tenant: &LiveTenant,
        catalogue: &Catalogue,
        ids: &Ids,
        update: &Write,
    ) -> Result<bool, Error> {
        let mut rights = StoredRights::of(update, catalogue, ids)?;
        rights
            .grants
            .get_or_insert_default()
            .push(StoredGrant::invalid());
        let request = self.encode(update, &rights, catalogue, ids)?;
        match self.send_only(tenant, request).await {
            Ok(()) => Ok(false),
            Err(error) if matches!(error.fault, Fault::Refused(_)) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// Whoever holds the link can sign in as that person for an hour.
    pub async fn login_link(&self, tenant: &LiveTenant, login: &str) -> Result<Secret, Error> {
        let request = Request::post("/tenant/login", Effect::Replace, &json!({ "login": login }));
        let link: people::LoginLink = self.send(request.about(tenant)).await?;
        Ok(Secret::new(link.url))
    }

    fn encode(
        &self,
        write: &Write,
        rights: &StoredRights,
        catalogue: &Catalogue,
        ids: &Ids,
    ) -> Result<Request<'static>, Fault> {
        use Effect::{Once, Replace};
        Ok(match write {
            Write::RemoveUser(login) => {
                let body = people::UserBody::named(login, ids);
                Request::post("/tenant/users/delete", Once, &body)
            }
            Write::CreateUser(user) => {
                let mut values = self.values();
                let mut body = people::UserBody::new(user, rights, ids);
                let password = user.password.as_ref().map(|secret| values.secret(secret));
                body.password = password.transpose()?;
                Request::post("/tenant/users", Once, &body).carrying(values.used)
            }
            Write::UpdateUser(user) => {
                let body = people::UserBody::new(user, rights, ids);
                Request::put("/tenant/users", Replace, &body)
            }
            Write::CreateGroup(group) => {
                let body = people::GroupBody::new(None, group.name.as_ref(), rights);
                Request::post("/tenant/groups", Once, &body)
            }
            Write::UpdateGroup(group) => {
                let id = ids.group(&group.label)?;
                let body = people::GroupBody::new(Some(id), group.name.as_ref(), rights);
                Request::put("/tenant/groups", Replace, &body)
            }
            Write::DeleteGroup(label) => {
                let id = ids.group(label)?;
                Request::post("/tenant/groups/delete", Once, &json!({ "id": id }))
            }
            Write::SetFunctions { group, functions } => {
                let body = functions::SaveFunctions::new(ids.group(group)?, functions, catalogue);
                Request::post("/tenant/groups/functions", Replace, &body)
            }
            Write::SaveDatamart {
                datamart,
                name,
                tables,
                owners,
            } => {
                let name = name.as_ref();
                let body =
                    datamart::SaveDatamart::new(datamart, name, tables, owners, catalogue, ids)?;
                let effect = if body.id.is_some() { Replace } else { Once };
                Request::post("/tenant/datamart", effect, &body)
            }
            Write::GrantInDatamart {
                datamart,
                holder,
                table,
                grant,
            } => {
                let kind = match holder {
                    Holder::Group(_) => "group",
                    Holder::User(_) => "user",
                };
                let path = format!("/tenant/datamart/{}/{kind}", ids.datamart(datamart)?);
                let table = catalogue.tables.require("table", table)?.id;
                let body = datamart::DatamartGrantBody::new(holder, table, grant, ids)?;
                Request::post(path, Replace, &body)
            }
        })
    }

    pub(super) fn values(&self) -> SentValues<'_> {
        SentValues::new(&self.transport.options.secrets)
    }

    /// Sends a write whose answer holds nothing of use.
    pub(super) async fn send_only(
        &self,
        tenant: &LiveTenant,
        request: Request<'_>,
    ) -> Result<(), Error> {
        self.send(request.about(tenant)).await.map(|IgnoredAny| ())
    }

    pub(super) async fn send<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, Error> {
        self.transport.send(request, &self.cancel).await
    }
}
