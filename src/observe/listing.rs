//! Finds tenants: all of them, a few by key, or one again.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;

use crate::api::{Error, Fault, Reader};
use crate::model::{LiveTenant, TenantId, TenantKey};

/// Pages shift when someone creates or deletes a tenant between two of them.
const LISTING_ATTEMPTS: usize = 3;

/// Every tenant that the run's token reaches, by id. For a tenant token, that is its own.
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
        let pages = if size == 0 {
            1
        } else {
            total.div_ceil(size).min(10_000)
        };
        let rest = try_join_all((2..=pages).map(|page| reader.tenant_page(page))).await?;
        let tenants = distinct(
            [first]
                .into_iter()
                .chain(rest)
                .flat_map(|page| page.tenants),
        );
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

/// The tenants whose `external_id` is one of `keys`, with one request a key.
pub async fn find_tenants<'a>(
    reader: &Reader,
    keys: impl IntoIterator<Item = &'a TenantKey>,
) -> Result<Vec<LiveTenant>, Error> {
    let find = async |key: &TenantKey| {
        let mut tenants = reader.tenants_like(key).await?;
        tenants.retain(|tenant| tenant.external_id.as_ref() == Some(key));
        Ok::<_, Error>(tenants)
    };
    let found = try_join_all(keys.into_iter().map(find)).await?;
    Ok(distinct(found.into_iter().flatten()))
}

/// The tenant as it is now, or `None` if it is gone.
pub async fn read_again(reader: &Reader, tenant: &LiveTenant) -> Result<Option<LiveTenant>, Error> {
    let same = |tenants: Vec<LiveTenant>| tenants.into_iter().find(|live| live.id == tenant.id);
    let quick = match &tenant.external_id {
        _ if reader.has_tenant_token() => None,
        Some(key) => same(reader.tenants_like(key).await?),
        // Its token may be refused, if it is inactive or gone; the whole list then tells.
        None => reader.tenant(tenant).await.ok(),
    };
    match quick {
        Some(tenant) => Ok(Some(tenant)),
        None => Ok(same(all_tenants(reader).await?)),
    }
}

fn distinct(tenants: impl Iterator<Item = LiveTenant>) -> Vec<LiveTenant> {
    let by_id: BTreeMap<TenantId, _> = tenants.map(|tenant| (tenant.id, tenant)).collect();
    by_id.into_values().collect()
}
