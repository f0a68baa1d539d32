//! Reads each tenant's product, for `catalogue.yaml`.

use std::collections::BTreeMap;

use super::{OnProgress, Surveyor, TenantPatterns};
use crate::api::Error;
use crate::model::{Diagnostic, LiveTenant, Product, TenantKey};
use crate::observe::TenantRecords;

#[derive(Default)]
pub struct Products {
    /// The tenants that were read.
    pub read: BTreeMap<TenantKey, Product>,
    /// The tenants of the old file that were not read, and that stay as they are listed.
    pub kept: Vec<TenantKey>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// Reads the tenants that the manifests declare or, where they declare none, every tenant.
pub async fn read(
    surveyor: &Surveyor,
    patterns: &TenantPatterns,
    progress: OnProgress<'_>,
) -> Result<Products, Box<Diagnostic>> {
    let desired = surveyor.desired();
    let fleet = surveyor.live_fleet(patterns).await?;
    let mut products = Products {
        problems: fleet.problems,
        ..Products::default()
    };
    if !products.problems.is_empty() {
        return Ok(products);
    }
    let is_declared = |key: &_| desired.tenants.get(key).is_some_and(|t| !t.spec.deleted);
    let (mut built, mut unread) = (Vec::new(), Vec::new());
    for (key, live) in fleet.tenants {
        match live.status.is_built() {
            _ if !is_declared(&key) && !desired.tenants.is_empty() => {}
            true => built.push((key, live)),
            false => unread.push((key, "its template is not in place")),
        }
    }
    let read = async |(key, live): (TenantKey, LiveTenant)| {
        (key, live.active, product(surveyor, &live).await)
    };
    for (key, is_active, product) in surveyor.each(built, progress, read).await {
        match product {
            Ok(product) => drop(products.read.insert(key, product)),
            Err(error) if is_active => products.problems.push(error.cannot(("read ", &key))),
            Err(_) => unread.push((key, "it is inactive, and its token is refused")),
        }
    }
    for (key, why) in unread {
        let gap = Diagnostic::new("catalogue-gap", (&key, format!(" is not read: {why}")));
        products.warnings.push(gap);
    }

    // A tenant leaves the file only when it is certain that no manifest needs it.
    let is_whole = !surveyor.reader().has_tenant_token()
        && products.problems.is_empty()
        && desired.problems.is_empty()
        && desired.fatal.is_empty();
    let stays = |key: &&TenantKey| {
        !products.read.contains_key(*key) && (is_declared(key) || !is_whole || !patterns.takes(key))
    };
    let listed = desired.catalogue.iter().flat_map(|file| file.listed.keys());
    products.kept = listed.filter(stays).cloned().collect();
    Ok(products)
}

async fn product(surveyor: &Surveyor, listed: &LiveTenant) -> Result<Product, Error> {
    let reader = surveyor.reader();
    let (live, tables) = futures_util::try_join!(reader.complete(listed), reader.tables(listed))?;
    Ok(Product::of(&TenantRecords::catalogue(&live, tables)))
}
