//! A tenant's database connections.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::variables::Values;
use super::{MASK, scalar};
use crate::api::Fault;
use crate::model::{CredentialId, CredentialSpec, LiveCredential, Name, Secret};

#[derive(Deserialize)]
pub struct Credential {
    id: CredentialId,
    nome: Name,
    filled: Option<bool>,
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
        let live = LiveCredential {
            id: credential.id,
            filled,
            fields: credential.fields.into_iter().filter_map(read).collect(),
        };
        (credential.nome, live)
    }
}

#[derive(Serialize)]
pub struct Fill<'a> {
    fields: BTreeMap<&'a Name, String>,
}

impl<'a> Fill<'a> {
    pub fn new(declared: &'a CredentialSpec, values: &mut Values) -> Result<Self, Fault> {
        let mut fields = BTreeMap::new();
        for (name, value) in declared {
            fields.insert(name, values.declared(value)?);
        }
        Ok(Self { fields })
    }
}
