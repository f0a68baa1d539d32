//! Signs variables and credentials, so that a receipt shows a change and holds no value.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Signature, TenantReceipts, is_recent};
use crate::model::{
    AgentId, LiveTenant, LiveVariable, Name, Secret, SecretRef, Secrets, Sent, SentSlots, Slot,
    TenantSpec, ValueSpec, VariableSpec, like,
};

/// What a receipt tells to a run that has no secret at hand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traces {
    /// The signature with every secret left blank, where there is a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    literals: Option<String>,
    /// The agents that were sent an override, until the API is seen to show them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    overrides: BTreeSet<AgentId>,
    /// The signature of a value that the API showed though it was sent as protected.
    #[serde(skip_serializing_if = "Option::is_none")]
    exposed: Option<String>,
    /// The variable that each secret field of a credential was read from.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    secrets: BTreeMap<Name, String>,
}

/// Signs the slots of one tenant's manifest, with the tenant's token, which the file does not hold.
pub struct Signer<'a> {
    pub spec: &'a TenantSpec,
    pub live: &'a LiveTenant,
    pub secrets: &'a Secrets,
}

impl Signer<'_> {
    /// For a slot that was just sent. `None` if it is undeclared or lacks a secret.
    pub fn receipt(&self, slot: &Slot, at: Timestamp) -> Option<Signature> {
        let hmac = self.sign(slot)?;
        let traces = Traces {
            literals: self.literals(slot).filter(|literals| *literals != hmac),
            overrides: self.agents(slot).collect(),
            exposed: None,
            secrets: self.secret_fields(slot).collect(),
        };
        Some(Signature { hmac, at, traces })
    }

    /// For a slot that is about to be sent. It matches no value, and only remembers the overrides
    /// that may be there afterwards.
    pub fn pending(&self, slot: &Slot, old: Option<&Signature>) -> Option<Signature> {
        let earlier = old.iter().flat_map(|old| &old.traces.overrides).copied();
        let traces = Traces {
            overrides: earlier.chain(self.agents(slot)).collect(),
            ..Traces::default()
        };
        (!traces.overrides.is_empty()).then(|| Signature {
            hmac: String::new(),
            at: Timestamp::UNIX_EPOCH,
            traces,
        })
    }

    /// The receipt of a variable that was sent, with what the read that followed tells of the API.
    pub fn read_back(&self, slot: &Slot, receipt: &Signature) -> Option<Signature> {
        let (spec, live) = (self.declared(slot)?, self.shown(slot)?);
        let mut receipt = receipt.clone();
        if !live.overrides_hidden {
            receipt.traces.overrides.clear();
        }
        let sent = match &spec.value {
            ValueSpec::Text(text) => Secret::new(&**text),
            ValueSpec::Secret(secret) => self.secrets.get(secret).ok()?,
        };
        if spec.secrets().next().is_some() && live.value == Some(sent) {
            receipt.traces.exposed = self.exposed(slot);
        }
        Some(receipt)
    }

    /// With `resend`, none is fresh.
    pub fn sent(&self, receipts: &TenantReceipts, now: Timestamp, resend: bool) -> SentSlots {
        let variables = self.spec.variables.entries.keys().cloned();
        let credentials = self.spec.credentials.keys().cloned();
        let slots = (variables.map(Slot::Variable)).chain(credentials.map(Slot::Credential));
        let read = |slot: Slot| {
            let Signature { hmac, at, traces } = receipts.slot(&slot)?;
            let literals = traces.literals.as_ref().unwrap_or(hmac);
            let sent = Sent {
                is_fresh: !resend && is_recent(*at, now) && self.sign(&slot).as_ref() == Some(hmac),
                may_be_current: !resend && self.sign(&slot).is_none_or(|now| now == *hmac),
                same_literals: self.literals(&slot).as_ref() == Some(literals),
                overrides: traces.overrides.clone(),
                is_exposed: traces.exposed.is_some() && traces.exposed == self.exposed(&slot),
                renamed_secrets: (self.secret_fields(&slot))
                    .filter(|(field, now)| traces.secrets.get(field).is_some_and(|was| was != now))
                    .map(|(field, _)| field)
                    .collect(),
            };
            Some((slot, sent))
        };
        slots.filter_map(read).collect()
    }

    fn sign(&self, slot: &Slot) -> Option<String> {
        self.sign_with(slot, |secret| self.secrets.get(secret).ok())
    }

    fn literals(&self, slot: &Slot) -> Option<String> {
        self.sign_with(slot, |_| Some(Secret::new("")))
    }

    fn exposed(&self, slot: &Slot) -> Option<String> {
        let value = self.shown(slot)?.value.as_ref()?;
        Some(self.key()?.sign(["exposed", value.expose()]))
    }

    /// It covers the whole variable or credential.
    fn sign_with(&self, slot: &Slot, get: impl Fn(&SecretRef) -> Option<Secret>) -> Option<String> {
        let (kind, name, fields): (_, _, Vec<(String, &ValueSpec)>) = match slot {
            Slot::Variable(name) => {
                let variable = self.declared(slot)?;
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
                ValueSpec::Secret(secret) => ("secret", get(secret)?),
            };
            parts.extend([Secret::new(field), Secret::new(form), value]);
        }
        Some(self.key()?.sign(parts.iter().map(Secret::expose)))
    }

    /// Without a key, anyone who has the file could test guesses against it.
    fn key(&self) -> Option<&Secret> {
        Some(&self.live.token).filter(|token| !token.expose().is_empty())
    }

    fn declared(&self, slot: &Slot) -> Option<&VariableSpec> {
        match slot {
            Slot::Variable(name) => self.spec.variables.entries.get(name)?.present(),
            Slot::Credential(_) => None,
        }
    }

    fn secret_fields(&self, slot: &Slot) -> impl Iterator<Item = (Name, String)> {
        let fields = match slot {
            Slot::Credential(name) => self.spec.credentials.get(name),
            Slot::Variable(_) => None,
        };
        let fields = fields.into_iter().flat_map(|fields| &fields.value);
        fields.filter_map(|(field, value)| Some((field.clone(), value.secret()?.env_var())))
    }

    fn agents(&self, slot: &Slot) -> impl Iterator<Item = AgentId> {
        let declared = self.declared(slot).into_iter();
        declared.flat_map(|variable| variable.overrides.keys().copied())
    }

    fn shown(&self, slot: &Slot) -> Option<&LiveVariable> {
        let (Slot::Variable(name), Some(all)) = (slot, &self.live.variables) else {
            return None;
        };
        like(all, name)
    }
}
