//! Finds tenants: all of them, a few by key, or one again.

use futures_util::future::try_join_all;
use itertools::{Itertools, chain};

use crate::api::{Error, Fault, Reader};
use crate::model::{LiveTenant, Name, TenantId, TenantKey};

/// Pages shift when someone creates or deletes a tenant between two of them.
const LISTING_ATTEMPTS: usize = 3;

/// Every tenant that the run's token reaches, by id. For a tenant token, that is its own.
/// Each that is used must first go through [`Reader::complete`].
pub async fn all_tenants(reader: &Reader) -> Result<Vec<LiveTenant>, Error> {
    if reader.has_tenant_token() {
        return Ok(vec![reader.own_tenant().await?]);
    }
    let mut mismatch = String::new();
    for _ in 0..LISTING_ATTEMPTS {
        let first = reader.tenant_page(1).await?;
        let size = first.tenants.len();
        let total = first.total.unwrap_or(size);
        // A total that no platform has must not become that many requests.
        let pages = if size == 0 { 1 } else { total.div_ceil(size) };
        let rest = (2..=pages.min(10_000)).map(|page| reader.tenant_page(page));
        let rest = try_join_all(rest).await?.into_iter();
        let tenants = distinct(chain(first.tenants, rest.flat_map(|page| page.tenants)));
        if tenants.len() == total {
            return Ok(tenants);
        }
        mismatch = format!(
            "GET /tenants counts {total} tenants and lists {}",
            tenants.len()
        );
    }
    Err(Fault::Inconsistent(mismatch).into())
}

/// The tenants whose `external_id` is or may be one of `keys`, with one request a key.
pub async fn find_tenants<'a>(
    reader: &Reader,
    keys: impl IntoIterator<Item = &'a TenantKey>,
) -> Result<Vec<LiveTenant>, Error> {
    let find = async |key: &TenantKey| {
        let mut tenants = reader.tenants_like(key).await?;
        tenants
            .retain(|tenant| tenant.external_id.as_ref() == Some(key) || tenant.is_unidentified());
        Ok::<_, Error>(tenants)
    };
    let found = try_join_all(keys.into_iter().map(find)).await?;
    Ok(distinct(found.into_iter().flatten()))
}

/// The tenant as it is now, or `None` if it is gone.
pub async fn read_again(reader: &Reader, tenant: &LiveTenant) -> Result<Option<LiveTenant>, Error> {
    let is_it = |live: &LiveTenant| live.id == tenant.id;
    let quick = match &tenant.external_id {
        _ if reader.has_tenant_token() => None,
        Some(key) => reader.tenants_like(key).await?.into_iter().find(is_it),
        // Its token may be refused, if it is inactive or gone; the whole list then tells.
        None => reader.tenant(tenant).await.ok(),
    };
    match quick {
        Some(tenant) => reader.complete(&tenant).await.map(Some),
        None => pick(reader, is_it).await,
    }
}

/// The tenant that a creation made, if it made one. Older versions drop the `external_id`, which
/// leaves the `id` of the answer or else the name, which no tenant had when the plan was made.
pub async fn find_created(
    reader: &Reader,
    key: &TenantKey,
    name: &Name,
    id: Option<TenantId>,
) -> Result<Option<LiveTenant>, Error> {
    let like = reader.tenants_like(key).await?;
    if let Some(live) = like
        .iter()
        .rfind(|live| live.external_id.as_ref() == Some(key))
    {
        return reader.complete(live).await.map(Some);
    }
    let is_it = |live: &LiveTenant| match id {
        Some(id) => live.id == id,
        None => live.external_id.is_none() && live.name == *name,
    };
    pick(reader, is_it).await
}

/// If the tenant is not found and the list has an entry whose identity cannot be read, that entry
/// may be the tenant. Completing it then gives an error, and not a false "it is gone".
async fn pick(
    reader: &Reader,
    is_it: impl Fn(&LiveTenant) -> bool,
) -> Result<Option<LiveTenant>, Error> {
    let all = all_tenants(reader).await?;
    let found = all.iter().find(|live| is_it(live));
    match found.or_else(|| all.iter().find(|live| live.is_unidentified())) {
        Some(live) => reader.complete(live).await.map(Some),
        None => Ok(None),
    }
}

fn distinct(tenants: impl Iterator<Item = LiveTenant>) -> Vec<LiveTenant> {
    let by_id = tenants.sorted_by_key(|tenant| tenant.id);
    by_id
        .dedup_by(|a, b| a.id == b.id && !a.is_unidentified())
        .collect()
}
