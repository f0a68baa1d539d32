//! What `load`, `upgrade` and `login-url` share: from the command line to the selected tenants.

use std::sync::Arc;

use super::flags::{Consents, Manifests, today};
use super::session::{Connection, Session};
use crate::apply::{Selection, SurveyOptions, Surveyor};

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
        let selection = match manifests.selection.is_explicit() {
            true => Selection::Only(selected.iter().map(|t| t.key.clone()).collect()),
            false => Selection::All,
        };
        let session = connection.open(manifests.folder())?;
        let options = SurveyOptions {
            address: connection.address()?,
            consents: consents
                .map(|given| given.with(&desired))
                .unwrap_or_default(),
            today: today(),
            resend: false,
        };
        let receipts = session.receipts.clone();
        Ok(Self {
            surveyor: Surveyor::new(session.api.reader(), receipts, desired, options),
            session,
            selection,
        })
    }
}
