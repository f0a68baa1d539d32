//! Signs variables and credentials, so that a receipt shows a change and holds no value.

use jiff::Timestamp;

use super::{TenantReceipts, is_recent};
use crate::model::{FreshSlots, Secret, Secrets, Slot, TenantSpec, ValueSpec};

/// Signs the slots of one tenant's manifest.
pub struct Signer<'a> {
    pub spec: &'a TenantSpec,
    /// The tenant's token, which the file does not hold.
    pub key: &'a Secret,
    pub secrets: &'a Secrets,
}

impl Signer<'_> {
    /// It covers the whole variable or credential. `None` if that is undeclared or lacks a secret.
    pub fn sign(&self, slot: &Slot) -> Option<String> {
        let (kind, name, fields): (_, _, Vec<(String, &ValueSpec)>) = match slot {
            Slot::Variable(name) => {
                let variable = self.spec.variables.entries.get(name)?.present()?;
                let overrides = variable.overrides.iter();
                let overrides = overrides.map(|(agent, value)| (agent.to_string(), value));
                let fields = overrides.chain([(String::new(), &variable.value)]);
                ("variable", name, fields.collect())
            }
            Slot::Credential(name) => {
                let fields = self.spec.credentials.get(name)?.iter();
                let fields = fields.map(|(field, value)| (field.to_string(), value));
                ("credential", name, fields.collect())
            }
        };
        let mut parts = vec![Secret::new(kind), Secret::new(name.as_str())];
        for (field, value) in fields {
            // The form counts too: a value that becomes a secret is stored as protected.
            let (form, value) = match value {
                ValueSpec::Text(text) => ("text", Secret::new(&**text)),
                ValueSpec::Secret(secret) => ("secret", self.secrets.get(secret).ok()?),
            };
            parts.extend([Secret::new(field), Secret::new(form), value]);
        }
        // Without a key, anyone who has the file could test guesses against it.
        let has_key = !self.key.expose().is_empty();
        has_key.then(|| self.key.sign(parts.iter().map(Secret::expose)))
    }

    pub fn fresh(&self, receipts: &TenantReceipts, now: Timestamp) -> FreshSlots {
        let variables = self.spec.variables.entries.keys().cloned();
        let credentials = self.spec.credentials.keys().cloned();
        let slots = (variables.map(Slot::Variable)).chain(credentials.map(Slot::Credential));
        let is_fresh = |slot: &Slot| {
            receipts.slot(slot).is_some_and(|receipt| {
                is_recent(receipt.at, now) && self.sign(slot).as_ref() == Some(&receipt.hmac)
            })
        };
        slots.filter(is_fresh).collect()
    }
}
