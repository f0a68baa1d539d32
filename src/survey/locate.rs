//! Finds the live tenants for the commands that do not start from a plan.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{Selection, SurveyOptions, Surveyor};
use crate::model::{DeclaredTenant, Desired, Diagnostic, LiveTenant};

/// A declared tenant, and the live one if there is any.
pub struct Found<'a> {
    pub declared: &'a DeclaredTenant,
    /// A manifest with problems leads to no tenant, since the mistake may be in its identity.
    pub live: Result<Option<LiveTenant>, Vec<Diagnostic>>,
}

impl DeclaredTenant {
    /// The problem of needing a tenant that the platform does not have.
    pub fn absent(&self) -> Diagnostic {
        let problem = Diagnostic::new("no-tenant", format!("tenant {} does not exist", self.key));
        problem.at(&self.spec.at).hint("create it with apply")
    }
}

impl Surveyor {
    /// Those declared `deleted` are left out.
    pub async fn locate(&self, selection: &Selection) -> Result<Vec<Found<'_>>, Box<Diagnostic>> {
        let tenants = &self.desired().tenants;
        let mut selected: Vec<&DeclaredTenant> = match selection {
            Selection::All => tenants.values().collect(),
            Selection::Only(keys) => keys.iter().filter_map(|key| tenants.get(key)).collect(),
        };
        selected.retain(|declared| !declared.spec.deleted);
        let fleet = self.list(selection, &selected).await;
        let fleet = fleet.map_err(|error| error.cannot("list the tenants"))?;
        let found = selected.into_iter().map(async |declared| Found {
            declared,
            live: match fleet.find(declared) {
                _ if !declared.problems.is_empty() => Err(declared.problems.clone()),
                Ok(None) => Ok(None),
                Ok(Some(live)) => match self.reader().complete(live).await {
                    Ok(live) => Ok(Some(live)),
                    Err(error) => Err(vec![error.cannot(format!("read tenant {}", declared.key))]),
                },
                Err(problem) => Err(vec![*problem]),
            },
        });
        Ok(join_all(found).await)
    }

    pub(crate) fn options(&self) -> &SurveyOptions {
        &self.0.options
    }

    /// The same reader and receipts, for other manifests and with no consent.
    pub(crate) fn of(&self, desired: Desired) -> Self {
        let options = SurveyOptions {
            address: self.options().address.clone(),
            consents: Vec::new(),
            today: self.options().today,
            resend: false,
        };
        let (reader, receipts) = (self.reader().clone(), self.receipts().clone());
        Self::new(reader, receipts, Arc::new(desired), options)
    }
}
