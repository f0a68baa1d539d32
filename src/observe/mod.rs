//! Reads the platform into the model, with as few requests as the caller's needs allow.

mod contents;
mod grants;
mod labels;
mod records;
mod tenants;
mod text;

pub use grants::{Evidence, GrantSource};
pub use records::{FunctionsOf, GrantForm, ReadOptions, TenantRecords};
pub use tenants::{all_tenants, find_created, find_tenants, read_again};
pub use text::{InDatamarts, digest};

use crate::api::{Error, Reader};
use crate::model::{LiveTenant, TenantContents};
use crate::receipts::Receipts;

/// One tenant's people, groups and tables, in three requests made together, and its `extras`.
pub async fn contents(
    reader: &Reader,
    receipts: &Receipts,
    tenant: &LiveTenant,
    extras: &ReadOptions,
) -> Result<TenantContents, Error> {
    let tenant = &reader.complete(tenant).await?;
    let reading = TenantRecords::take(reader, tenant, extras).await?;
    Ok(reading.contents(tenant, &Evidence::new(receipts, tenant, false)))
}
