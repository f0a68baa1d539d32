//! A tenant's variables in both of their forms, and the step where secrets become wire text.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{MASK, scalar};
use crate::api::Fault;
use crate::model::{
    AgentId, LiveVariable, Name, Outgoing, Secret, SecretRef, Secrets, ValueSpec, VariableWrite,
};

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Variables {
    List(Vec<Variable>),
    Object(BTreeMap<Name, Value>),
    /// One tenant's odd variables must not fail the list of all tenants.
    Unreadable(IgnoredAny),
}

#[derive(Deserialize)]
pub struct Variable {
    key: Name,
    #[serde(default)]
    value: Value,
    is_secret: Option<bool>,
    agent_overrides: Option<Vec<Override<Value>>>,
}

#[derive(Deserialize, Serialize)]
struct Override<V> {
    #[serde(rename = "tokenId")]
    agent: AgentId,
    value: Option<V>,
}

impl Variables {
    pub fn read(self) -> Option<BTreeMap<Name, LiveVariable>> {
        match self {
            Self::List(listed) => {
                let none = listed.iter().all(|each| each.agent_overrides.is_none());
                Some(listed.into_iter().map(|each| each.read(none)).collect())
            }
            Self::Object(pairs) => Some(pairs.into_iter().map(from_pair).collect()),
            Self::Unreadable(IgnoredAny) => None,
        }
    }
}

fn shown(value: &Value) -> Option<Secret> {
    scalar(value).filter(|text| text != MASK).map(Secret::new)
}

fn from_pair((key, value): (Name, Value)) -> (Name, LiveVariable) {
    let variable = LiveVariable {
        value: shown(&value),
        overrides: BTreeMap::new(),
        overrides_hidden: true,
        is_bare: true,
    };
    (key, variable)
}

impl Variable {
    fn read(self, none_has_overrides: bool) -> (Name, LiveVariable) {
        let shown = |value: &Value| shown(value).filter(|_| self.is_secret != Some(true));
        let overrides = self.agent_overrides.iter().flatten();
        let overrides = overrides.map(|each| (each.agent, each.value.as_ref().and_then(shown)));
        let value = shown(&self.value);
        let variable = LiveVariable {
            // A server may hide the overrides of protected variables alone.
            overrides_hidden: self.agent_overrides.is_none()
                && (none_has_overrides || value.is_none()),
            value,
            overrides: overrides.collect(),
            is_bare: false,
        };
        (self.key, variable)
    }
}

#[derive(Serialize)]
pub struct VariableBody {
    key: Name,
    value: String,
    /// `false` could unprotect a variable that someone protected by hand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_secret: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_overrides: Option<Vec<Override<String>>>,
}

/// Turns values into the text to send, and remembers each so that an error that echoes it is withheld.
pub struct SentValues<'a> {
    secrets: &'a Secrets,
    pub used: Vec<Secret>,
}

impl<'a> SentValues<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        let used = Vec::new();
        Self { secrets, used }
    }

    pub fn secret(&mut self, name: &SecretRef) -> Result<String, Fault> {
        let secret = self.secrets.get(name);
        let secret = secret.map_err(|missing| Fault::Secret(name.clone(), missing))?;
        Ok(self.note(secret))
    }

    pub fn declared(&mut self, value: &ValueSpec) -> Result<String, Fault> {
        match value {
            ValueSpec::Text(text) => Ok(self.note(Secret::new(&**text))),
            ValueSpec::Secret(name) => self.secret(name),
        }
    }

    /// Without overrides, which the API refuses in a new tenant.
    pub fn initial(&mut self, variable: &VariableWrite) -> Result<VariableBody, Fault> {
        Ok(VariableBody {
            key: variable.key.clone(),
            value: self.outgoing(&variable.value)?,
            is_secret: variable.protected,
            agent_overrides: None,
        })
    }

    pub fn variable(&mut self, variable: &VariableWrite) -> Result<VariableBody, Fault> {
        let mut overrides = Vec::new();
        for (&agent, value) in &variable.overrides {
            let value = Some(self.outgoing(value)?);
            overrides.push(Override { agent, value });
        }
        // `[]` would remove overrides that are not shown.
        let is_bare = overrides.is_empty() && !variable.had_overrides;
        Ok(VariableBody {
            agent_overrides: (!is_bare).then_some(overrides),
            ..self.initial(variable)?
        })
    }

    fn outgoing(&mut self, value: &Outgoing) -> Result<String, Fault> {
        match value {
            Outgoing::Declared(value) => self.declared(value),
            Outgoing::Kept(value) => Ok(self.note(value.clone())),
        }
    }

    fn note(&mut self, value: Secret) -> String {
        let text = value.expose().to_owned();
        self.used.push(value);
        text
    }
}
