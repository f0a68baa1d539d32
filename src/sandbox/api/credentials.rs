//! Database connections. A password goes in and never comes out.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::Scope;
use super::reply::{self, Outcome, Refusal};
use crate::sandbox::state::{Id, Scalar};

const MASK: &str = "******";
const PASSWORD: &str = "password";

#[derive(Deserialize)]
pub struct Update {
    fields: BTreeMap<String, Scalar>,
}

pub fn list(Scope { tenant, env, .. }: Scope) -> Outcome {
    let views = tenant.visible_catalog().credentials.iter().map(|(id, credential)| {
        let shown = credential.fields.iter().filter(|(name, _)| *name != PASSWORD);
        let fields: BTreeMap<_, _> = shown.map(|(name, value)| (name, masked(value))).collect();
        json!({
            "id": id, "nome": credential.name, "type": credential.kind, "agentId": tenant.agent.id,
            "filled": credential.is_filled(), "fields": fields,
        })
    });
    reply::data(env.shuffled(views))
}

pub fn update(scope: Scope, id: Id, Update { mut fields }: Update) -> Outcome {
    let missing = || Refusal::not_found("CREDENTIAL_NOT_FOUND", "Conexão não encontrada");
    let credential = scope
        .tenant
        .catalog
        .credentials
        .get_mut(&id)
        .ok_or_else(missing)?;
    for (name, stored) in &credential.fields {
        match fields.get_mut(name) {
            Some(sent) => *sent = unmasked(sent, stored),
            None if name == PASSWORD => {
                fields.insert(name.clone(), stored.clone());
            }
            None => {}
        }
    }
    credential.fields = fields;
    reply::data(true)
}

fn masked(value: &Scalar) -> Scalar {
    map_secrets(value, |_, _| MASK.into())
}

/// What was sent, with each mask replaced by the secret that it stands for.
fn unmasked(sent: &Scalar, stored: &Scalar) -> Scalar {
    if matches!(sent, Scalar::Text(text) if text == MASK) {
        return stored.clone();
    }
    let stored = stored.to_string();
    map_secrets(sent, |key, secret| {
        let mut old = stored.split(';').filter_map(secret_parameter);
        let kept = old.find(|(name, _)| secret == MASK && name.trim() == key.trim());
        kept.map_or(secret, |(_, old)| old).into()
    })
}

/// Rewrites the secrets of a connection string such as `Host=db;Password=x`.
fn map_secrets(value: &Scalar, rewrite: impl Fn(&str, &str) -> String) -> Scalar {
    let Scalar::Text(text) = value else {
        return value.clone();
    };
    let mut parts = text.split(';').map(|part| match secret_parameter(part) {
        Some((key, secret)) => format!("{key}={}", rewrite(key, secret)),
        None => part.into(),
    });
    Scalar::Text(parts.join(";"))
}

fn secret_parameter(part: &str) -> Option<(&str, &str)> {
    part.split_once('=').filter(|(key, _)| {
        let key = key.to_lowercase();
        [PASSWORD, "pwd", "secret", "token"]
            .iter()
            .any(|word| key.contains(word))
    })
}
