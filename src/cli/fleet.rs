//! From the command line to tenants, for the commands that do not start with a plan.

use std::sync::Arc;

use super::flags::{Consents, Manifests};
use super::session::{Connection, Session};
use crate::survey::{Selection, Surveyor};

pub struct Fleet {
    pub session: Session,
    pub surveyor: Surveyor,
    pub selection: Selection,
}

impl Fleet {
    /// It makes no request.
    pub fn open(
        manifests: &Manifests,
        connection: &Connection,
        consents: Option<&Consents>,
    ) -> anyhow::Result<Self> {
        let desired = Arc::new(manifests.load());
        let selected = manifests.select(&desired)?;
        let selection = match manifests.tenants.patterns().is_explicit() {
            true => Selection::Only(selected.iter().map(|t| t.key.clone()).collect()),
            false => Selection::All,
        };
        let consents = consents.map(|given| given.with(&desired));
        let session = connection.open(manifests.folder())?;
        Ok(Self {
            surveyor: session.surveyor(desired, consents.unwrap_or_default(), false),
            session,
            selection,
        })
    }
}
