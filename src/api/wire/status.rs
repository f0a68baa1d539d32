//! A tenant's `status` and `statusDetail`, whose text comes from servers and agents.

use serde_json::Value;

use crate::api::redact::Redactor;
use crate::model::{Failure, Name, TenantStatus};

pub struct RawStatus {
    pub name: Value,
    pub detail: Value,
}

impl RawStatus {
    pub(in crate::api) fn read<'a>(&self, redactor: impl Fn() -> Redactor<'a>) -> TenantStatus {
        let word = |field: &str| redactor().code(self.detail[field].as_str()?);
        match self.name.as_str() {
            // Older versions have no status.
            None | Some("ready") => TenantStatus::Ready,
            Some("provisioning") => TenantStatus::Provisioning { step: word("step") },
            Some("loading") => TenantStatus::Loading {
                execution: word("executionId"),
            },
            Some("awaiting_credentials") => {
                let empty = self.detail["credentials"].as_array().into_iter().flatten();
                let names = empty.filter_map(|credential| credential["nome"].as_str());
                TenantStatus::AwaitingCredentials(names.map(Name::new).collect())
            }
            Some("failed") => {
                let message = self.detail["message"].as_str();
                let failure = Failure {
                    step: word("step"),
                    code: word("errorCode"),
                    message: message.and_then(|text| redactor().message(text)),
                    execution: word("executionId"),
                };
                match self.detail["step"].as_str() {
                    // Only a template is ever interrupted, and it need not say where.
                    None if self.detail["errorCode"] == "INTERRUPTED" => {
                        TenantStatus::BuildFailed(failure)
                    }
                    None | Some("load") => TenantStatus::LoadFailed(failure),
                    Some(_) => TenantStatus::BuildFailed(failure),
                }
            }
            Some(other) => {
                TenantStatus::Other(redactor().code(other).unwrap_or("unknown".to_owned()))
            }
        }
    }
}
