//! `development_variables`: written whole, and read without the protected values.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Env;
use super::reply::Refusal;
use crate::sandbox::options::{Flaw, Quirk};
use crate::sandbox::state::{Id, Scalar, Variable};

type Variables = BTreeMap<String, Variable>;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Input {
    List(Vec<Item>),
    Object(BTreeMap<String, Scalar>),
    /// Anything else, such as a null or missing value, which has a message of its own.
    Malformed(IgnoredAny),
}

#[derive(Deserialize)]
pub struct Item {
    key: String,
    value: Scalar,
    is_secret: Option<bool>,
    agent_overrides: Option<Vec<Override>>,
}

#[derive(Deserialize)]
struct Override {
    #[serde(rename = "tokenId")]
    agent: Id,
    value: Scalar,
}

pub fn for_new_tenant(input: Input, env: &Env) -> Result<Variables, Refusal> {
    let variables = replacing(input, &Variables::new(), env)?;
    if variables
        .values()
        .any(|variable| !variable.overrides.is_empty())
    {
        return Err(Refusal::invalid("agent_overrides só é aceito no PUT"));
    }
    Ok(variables)
}

/// The new list. Of the old one, only the protection of the variables that stay carries over.
pub fn replacing(input: Input, old: &Variables, env: &Env) -> Result<Variables, Refusal> {
    let malformed = || Refusal::invalid("Invalid development_variables format");
    let plain = |(key, value)| Item {
        key,
        value,
        is_secret: None,
        agent_overrides: None,
    };
    let items = match input {
        Input::List(items) => items,
        Input::Object(values) => values.into_iter().map(plain).collect(),
        Input::Malformed(_) => return Err(malformed()),
    };
    let mut variables = Variables::new();
    for item in items {
        let old = old.get(&item.key);
        let was_protected = old.is_some_and(|old| old.protected);
        let overrides = match (item.agent_overrides, old) {
            (Some(sent), _) => sent.into_iter().map(|one| (one.agent, one.value)).collect(),
            (None, Some(old)) if env.has(Quirk::KeptOverrides) => old.overrides.clone(),
            (None, _) => BTreeMap::new(),
        };
        let variable = Variable {
            value: item.value,
            protected: item.is_secret.unwrap_or(was_protected)
                && !env.has_flaw(Flaw::UnprotectedSecrets),
            overrides,
        };
        if item.key.is_empty() || variables.insert(item.key, variable).is_some() {
            return Err(malformed());
        }
    }
    Ok(variables)
}

pub fn view(variables: &Variables, env: &mut Env) -> Value {
    if env.has(Quirk::VariablesAsObject) {
        let shown = |variable: &Variable| json!((!variable.protected).then_some(&variable.value));
        return variables
            .iter()
            .map(|(key, variable)| (key, shown(variable)))
            .collect();
    }
    let hides_overrides = env.has(Quirk::HiddenOverrides);
    let items = variables.iter().map(|(key, variable)| {
        let with_value = |mut item: Value, value: &Scalar| {
            if !variable.protected {
                item["value"] = json!(value);
            }
            item
        };
        let mut item = with_value(json!({ "key": key }), &variable.value);
        if variable.protected {
            item["is_secret"] = true.into();
        }
        if !variable.overrides.is_empty() && !hides_overrides {
            let shown = |(agent, value)| with_value(json!({ "tokenId": agent }), value);
            item["agent_overrides"] = variable.overrides.iter().map(shown).collect();
        }
        item
    });
    env.shuffled(items).into()
}
