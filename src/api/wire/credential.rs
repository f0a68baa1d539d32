//! A tenant's database connections.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::variables::SentValues;
use super::{MASK, name_or_id, null_as_empty, scalar};
use crate::api::Fault;
use crate::model::{AgentId, CredentialId, CredentialSpec, LiveCredential, Name, Secret};

#[derive(Deserialize)]
pub struct Credential {
    id: CredentialId,
    nome: Option<Name>,
    filled: Option<bool>,
    #[serde(deserialize_with = "null_as_empty")]
    fields: BTreeMap<Name, Value>,
}

impl From<Credential> for (Name, LiveCredential) {
    fn from(credential: Credential) -> Self {
        let filled = credential.filled.unwrap_or(!credential.fields.is_empty());
        let read = |(name, value): (Name, Value)| {
            let text = scalar(&value).unwrap_or_else(|| value.to_string());
            let shown = (!text.contains(MASK)).then(|| Secret::new(text));
            (!value.is_null() && name.as_str() != "password").then_some((name, shown))
        };
        let fields = credential.fields.iter();
        let not_text = fields.filter(|(_, value)| !value.is_string() && !value.is_null());
        let live = LiveCredential {
            not_text: not_text.map(|(name, _)| name.clone()).collect(),
            id: credential.id,
            filled,
            fields: credential.fields.into_iter().filter_map(read).collect(),
        };
        (name_or_id(credential.nome, credential.id), live)
    }
}

#[derive(Deserialize)]
pub struct AgentRef {
    #[serde(rename = "agentId")]
    pub agent: Option<AgentId>,
}

#[derive(Serialize)]
pub struct Fill<'a> {
    fields: BTreeMap<&'a Name, Value>,
}

impl<'a> Fill<'a> {
    pub fn new(
        declared: &'a CredentialSpec,
        live: &LiveCredential,
        values: &mut SentValues,
    ) -> Result<Self, Fault> {
        let mut fields = BTreeMap::new();
        for (name, value) in declared {
            let text = values.declared(value)?;
            let typed = live.not_text.contains(name).then(|| as_json(&text));
            fields.insert(name, typed.flatten().unwrap_or(Value::String(text)));
        }
        Ok(Self { fields })
    }
}

/// The number, boolean, list or object that reads back as exactly `text`.
fn as_json(text: &str) -> Option<Value> {
    let value: Value = text.parse().ok()?;
    let read_back = value.to_string();
    (!value.is_string() && !value.is_null() && read_back == text).then_some(value)
}
