//! Reads what one tenant's access review needs.

use super::Surveyor;
use super::surveyor::compute;
use crate::access::access_review::{AccessReview, Criteria, Sources};
use crate::history::Then;
use crate::model::{Diagnostic, LiveTenant, TenantContents, TenantKey};
use crate::observe::{ReadOptions, TenantRecords};

/// Gives the review to `finish`, which runs off the thread that sends the requests. So a fleet's
/// pages are written while its other tenants are read, and only a few are in memory at once.
pub async fn review<T: Send + 'static>(
    surveyor: &Surveyor,
    key: &TenantKey,
    listed: &LiveTenant,
    criteria: Criteria,
    finish: impl FnOnce(&AccessReview) -> Result<T, Box<Diagnostic>> + Send + 'static,
) -> Result<T, Box<Diagnostic>> {
    let (reader, options) = (surveyor.reader(), ReadOptions::for_access());
    let unread = |error: crate::api::Error| error.cannot(("read ", key));
    let live = reader.complete(listed).await.map_err(unread)?;
    let records = TenantRecords::take(reader, &live, &options).await;
    let records = records.map_err(unread)?;
    let (surveyor, key) = (surveyor.clone(), key.clone());
    compute(move || {
        let contents = records.contents(&live, &surveyor.evidence(&live));
        let then = criteria
            .since
            .map(|time| surveyor.history().at(live.id, time));
        let earlier = then
            .transpose()?
            .and_then(|then| comparable(then, &contents));
        let sources = Sources {
            key: &key,
            live: &live,
            contents: &contents,
            column_titles: &records.column_titles(),
            earlier: earlier.as_ref(),
            desired: surveyor.desired(),
        };
        finish(&AccessReview::new(&sources, criteria))
    })
    .await
}

/// The tenant as it was, if the history knows enough of it to compare with `now`.
fn comparable(then: Then, now: &TenantContents) -> Option<TenantContents> {
    match then {
        // It did not exist yet, so nobody had anything.
        Then::Absent(Some(_)) => Some(TenantContents::default()),
        Then::Absent(None) | Then::Unknown(..) => None,
        Then::Known(past) => {
            Some(past.contents).filter(|then| then.has_datamarts || now.state.datamarts.is_empty())
        }
    }
}
