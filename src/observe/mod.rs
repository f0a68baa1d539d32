//! Reads the platform into the model, with as few requests as the caller's needs allow.

mod belief;
mod inside;
mod labels;
mod listing;
mod reading;
mod text;

pub use belief::{Belief, Evidence};
pub use listing::{all_tenants, find_created, find_tenants, read_again};
pub use reading::{Extras, FunctionsOf, GrantForm, Reading};
pub use text::{InDatamarts, digest};

use crate::api::{Error, Reader};
use crate::model::{Inside, LiveTenant};
use crate::receipts::Receipts;

/// One tenant's people, groups and tables, in three requests made together, and its `extras`.
pub async fn inside(
    reader: &Reader,
    receipts: &Receipts,
    tenant: &LiveTenant,
    extras: &Extras,
) -> Result<Inside, Error> {
    let tenant = &reader.complete(tenant).await?;
    let reading = Reading::take(reader, tenant, extras).await?;
    Ok(reading.inside(tenant, &Evidence::new(receipts, tenant, false)))
}
