//! The first request, and what it says of the address, the certificate, the token and the clock.

use jiff::SignedDuration;

use super::Findings;
use crate::api::{Error, Fault, NoConnection, Reader, Refusal};
use crate::model::LiveTenant;
use crate::model::checks::{ADDRESS, CERTIFICATE, CLOCK, TOKEN};
use crate::observe;

const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(5);

/// Lists the tenants. `None` if that fails, and no other check can be tried.
pub async fn connect(reader: &Reader, found: &mut Findings) -> Option<Vec<LiveTenant>> {
    let listed = observe::all_tenants(reader).await.map_err(Error::anonymous);
    if let Some(offset) = reader.clock_offset() {
        let side = if offset.is_positive() {
            "behind"
        } else {
            "ahead of"
        };
        let minutes = (offset.abs().as_secs() + 30) / 60;
        let seen = format!("This machine's clock is {minutes} minutes {side} the server's.");
        found.judge(&CLOCK, offset.abs() <= CLOCK_TOLERANCE, seen);
    }
    let fault = listed.as_ref().err().map(|error| &error.fault);
    let seen = fault.map_or_default(|fault| format!("The first request failed: {fault}."));
    match fault {
        Some(Fault::NoConnection(NoConnection::Certificate(_))) => found.fails(&CERTIFICATE, &seen),
        _ if !reader.uses_https() => {
            found.untested(&CERTIFICATE, "The address is plain HTTP, on this machine.");
        }
        Some(Fault::NoConnection(_) | Fault::Timeout(_) | Fault::Cut | Fault::Cancelled) => {}
        _ => found.holds(&CERTIFICATE, CERTIFICATE.statement),
    }
    match fault {
        Some(Fault::NoConnection(NoConnection::Certificate(_)) | Fault::Cancelled) => {}
        Some(Fault::TokenRefused(_) | Fault::Refused(Refusal { status: 403, .. })) => {
            found.holds(&ADDRESS, ADDRESS.statement);
            found.fails(&TOKEN, seen);
        }
        Some(_) => found.fails(&ADDRESS, seen),
        None => {
            found.holds(&ADDRESS, ADDRESS.statement);
            found.untested(&CLOCK, "The server's answers have no date.");
            let seen = match reader.has_tenant_token() {
                true => "The API accepts the token, which is one tenant's.",
                false => "The API accepts the token, which is the vendor's.",
            };
            found.holds(&TOKEN, seen);
        }
    }
    listed
        .map_err(|error| found.cannot("list the tenants", error))
        .ok()
}
