//! Every read. A failed read or a missing list is an error, never an empty list.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::envelope::misfit;
use super::request::{Effect, Request};
use super::transport::Transport;
use super::wire::{Data, credential, datamart, functions, people, table, tenant};
use super::{
    DatamartGrantRecord, DatamartRecord, Error, Fault, FunctionsRecord, GroupRecord, TableRecord,
    TenantPage, Token, UserRecord,
};
use crate::model::{
    DatamartId, Gap, GroupId, LiveCredential, LiveTenant, Name, Secret, Secrets, Template,
    TenantKey,
};

/// The most tenants that the API lists at once.
const PAGE_SIZE: usize = 100;

#[derive(Clone)]
pub struct Reader(pub(super) Arc<Transport>);

impl Reader {
    /// Tells the user that the run waits, as in "for the load", and for how long at most.
    pub fn announce_wait(&self, what: &dyn Display, limit: Duration) {
        self.0.retries.announce(what, limit);
    }

    pub fn concurrency(&self) -> usize {
        self.0.options.concurrency
    }

    pub fn secrets(&self) -> &Secrets {
        &self.0.options.secrets
    }

    /// Whether the run's token is one tenant's, which can neither list nor change tenants.
    pub fn has_tenant_token(&self) -> bool {
        matches!(self.0.options.token, Token::Tenant(_))
    }

    /// Pages count from 1.
    pub async fn tenant_page(&self, page: usize) -> Result<TenantPage, Error> {
        let request = Request::get("/tenants").query("page", page);
        self.listing(request.query("page_size", PAGE_SIZE)).await
    }

    /// A server may ignore the filter, so the answer may hold any tenants.
    pub async fn tenants_like(&self, key: &TenantKey) -> Result<Vec<LiveTenant>, Error> {
        let request = Request::get("/tenants").query("external_id", key);
        Ok(self.listing(request).await?.tenants)
    }

    /// The tenant behind the run's tenant token.
    pub async fn own_tenant(&self) -> Result<LiveTenant, Error> {
        let token = self.0.options.token.secret();
        self.whole(Request::get("/tenant"), token).await
    }

    /// A listed tenant as it is now, read with its own token.
    pub async fn tenant(&self, listed: &LiveTenant) -> Result<LiveTenant, Error> {
        let request = Request::get("/tenant").about(listed);
        self.whole(request, &listed.token).await
    }

    pub async fn templates(&self) -> Result<Vec<Template>, Error> {
        let request = Request::get("/tenants/templates");
        self.list::<tenant::Template, _>(request).await
    }

    pub async fn users(&self, tenant: &LiveTenant) -> Result<Vec<UserRecord>, Error> {
        let request = Request::get("/tenant/users").about(tenant);
        self.list::<people::User, _>(request).await
    }

    /// The users of a tenant whose groups have members, so that an empty list must be wrong.
    pub async fn some_users(&self, tenant: &LiveTenant) -> Result<Vec<UserRecord>, Error> {
        let why = "GET /tenant/users lists nothing, though the groups have members";
        not_empty(async || self.users(tenant).await, why).await
    }

    pub async fn groups(&self, tenant: &LiveTenant) -> Result<Vec<GroupRecord>, Error> {
        let request = || Request::get("/tenant/groups").about(tenant);
        let why = "GET /tenant/groups lists nothing, though every tenant has an admin group";
        not_empty(async || self.list::<people::Group, _>(request()).await, why).await
    }

    pub async fn tables(&self, tenant: &LiveTenant) -> Result<Vec<TableRecord>, Error> {
        let request = || Request::get("/tenant/tables").about(tenant);
        let read = async || self.list::<table::Table, _>(request()).await;
        let why = "GET /tenant/tables lists nothing, though the tenant's own entry has tables";
        match tenant.table_desks.is_empty() || !tenant.status.is_built() {
            true => read().await,
            false => not_empty(read, why).await,
        }
    }

    pub async fn credentials(
        &self,
        tenant: &LiveTenant,
    ) -> Result<Vec<(Name, LiveCredential)>, Error> {
        let request = Request::get("/tenant/credentials").about(tenant);
        self.list::<credential::Credential, _>(request).await
    }

    pub async fn functions(
        &self,
        tenant: &LiveTenant,
        group: GroupId,
    ) -> Result<FunctionsRecord, Error> {
        let body = functions::Query { group_id: group };
        let request = Request::post("/tenant/groups/functions/list", Effect::Read, &body);
        let listing: functions::ListingAnswer = self.data(request.about(tenant)).await?;
        Ok(listing.into())
    }

    pub async fn datamarts(&self, tenant: &LiveTenant) -> Result<Vec<DatamartRecord>, Error> {
        let request = Request::get("/tenant/datamart").about(tenant);
        self.list::<datamart::Datamart, _>(request).await
    }

    /// The grants of users and those of groups, which take one request each.
    pub async fn datamart_grants(
        &self,
        tenant: &LiveTenant,
        id: DatamartId,
    ) -> Result<Vec<DatamartGrantRecord>, Error> {
        let of = |kind| {
            let request = Request::get(format!("/tenant/datamart/{id}/{kind}")).about(tenant);
            self.data::<Vec<datamart::HeldGrant>>(request)
        };
        let (users, groups) = try_join(of("user"), of("group")).await?;
        let grants = users.into_iter().chain(groups).map(|grant| grant.record());
        let nobody =
            || Fault::Inconsistent(format!("a grant in datamart {id} names no user or group"));
        Ok(grants.collect::<Option<_>>().ok_or_else(nobody)?)
    }

    async fn listing(&self, request: Request<'_>) -> Result<TenantPage, Error> {
        let request = request.query("include_users", false);
        let page: tenant::Page = self.send(request).await?;
        let tenants = page.data.iter().map(|json| self.listed(json));
        Ok(TenantPage {
            tenants: tenants.collect(),
            total: page.pagination.map(|pagination| pagination.total),
        })
    }

    fn listed(&self, json: &RawValue) -> LiveTenant {
        match serde_json::from_str(json.get()) {
            Ok(tenant) => self.convert(tenant),
            Err(_) => tenant::unreadable(json, misfit::<tenant::Tenant>(json.get().as_bytes())),
        }
    }

    /// A listed tenant that is fit for use, or its own error. The older reference lists tenants
    /// without their desks, which `GET /tenant` then gives.
    pub async fn complete(&self, listed: &LiveTenant) -> Result<LiveTenant, Error> {
        let live = listed.clone();
        match &live.gap {
            Some(Gap::Unreadable { why, .. }) => {
                let why = format!("in an entry of GET /tenants, {why}");
                return Err(Fault::Misshapen { status: 200, why }.into());
            }
            Some(Gap::Desks) if live.active && live.status.is_built() => {}
            Some(Gap::Desks) | None => return Ok(live),
        }
        let own = self.tenant(&live).await?;
        Ok(LiveTenant {
            desks: own.desks,
            apps: own.apps,
            table_desks: own.table_desks,
            gap: None,
            ..live
        })
    }

    async fn whole(&self, request: Request<'_>, token: &Secret) -> Result<LiveTenant, Error> {
        let mut tenant: tenant::Tenant = self.data(request).await?;
        tenant.token = Some(token.expose().to_owned());
        if !tenant.has_contents() {
            let why = "GET /tenant does not list the tenant's desks and apps";
            return Err(Fault::Inconsistent(why.to_owned()).into());
        }
        Ok(self.convert(tenant))
    }

    fn convert(&self, tenant: tenant::Tenant) -> LiveTenant {
        let (mut live, status) = tenant.split();
        live.status = status.read(|| self.0.redactor(Some(&live), &[]));
        live
    }

    pub(super) async fn send<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, Error> {
        self.0.send(request, &self.0.options.cancel).await
    }

    pub(super) async fn data<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, Error> {
        Ok(self.send::<Data<T>>(request).await?.data)
    }

    pub(super) async fn list<W: DeserializeOwned + Into<T>, T>(
        &self,
        request: Request<'_>,
    ) -> Result<Vec<T>, Error> {
        let items: Vec<Converted<W, T>> = self.data(request).await?;
        Ok(items.into_iter().map(|item| item.0).collect())
    }
}

/// Read as a `W` and turned into a `T` at once, since a `W` takes several times the memory.
struct Converted<W, T>(T, PhantomData<W>);

impl<'de, W: Deserialize<'de> + Into<T>, T> Deserialize<'de> for Converted<W, T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(W::deserialize(from)?.into(), PhantomData))
    }
}

/// Reads a list that cannot be empty. Believing an empty one would make a second copy of everything
/// in it, so it is asked for again and is an error in the end.
async fn not_empty<T>(
    read: impl AsyncFn() -> Result<Vec<T>, Error>,
    why: &str,
) -> Result<Vec<T>, Error> {
    let mut pauses = [100, 400].map(Duration::from_millis).into_iter();
    loop {
        match (read().await?, pauses.next()) {
            (items, _) if !items.is_empty() => return Ok(items),
            (_, Some(pause)) => tokio::time::sleep(pause).await,
            (_, None) => return Err(Fault::Inconsistent(why.to_owned()).into()),
        }
    }
}
