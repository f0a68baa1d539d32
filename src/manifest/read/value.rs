//! Variables, credentials and references to secrets. No message here quotes a value.

use super::TreeReader;
use crate::manifest::files::redact;
use crate::manifest::node::{Case, Node};
use crate::manifest::schema;
use crate::model::{AgentId, CredentialSpec, Diagnostic, SecretRef, ValueSpec, VariableSpec};

/// What the API shows in place of a secret.
pub const MASK: &str = "******";
const USE_A_SECRET: &str = "write { secret: NAME }, and put the value in HORUS_SECRET_NAME";

/// A value that may only be `{ secret: NAME }`.
pub(super) fn read_secret(reader: &mut TreeReader, node: &Node, what: &str) -> Option<SecretRef> {
    if !node.is_map() {
        let message = format!("{what} must not be written in a manifest");
        return reader.fail(node, "literal-secret", message, USE_A_SECRET);
    }
    if node.entries().len() != 1 || node.get("secret").is_none() {
        // Its keys are not named: a password in braces would be one.
        let hint = format!("quote text that starts with {{, or {USE_A_SECRET}");
        return reader.fail(node, "wrong-type", "expected text or a secret", hint);
    }
    let name = reader.fields::<schema::Secret>(node).secret;
    Some(SecretRef(reader.name(name?)?.value))
}

fn read_value(reader: &mut TreeReader, node: &Node) -> Option<ValueSpec> {
    if node.is_map() {
        return read_secret(reader, node, "a secret").map(ValueSpec::Secret);
    }
    let text = reader.text(node)?;
    if text.contains(MASK) {
        let message = format!("{MASK} is how HorusBI masks a secret, not a value");
        return reader.fail(node, "literal-secret", message, USE_A_SECRET);
    }
    if redact::embeds_secret(text) {
        let warning = Diagnostic::new("embedded-secret", "this value seems to hold a secret");
        reader.warn(warning.at(&node.at).hint(USE_A_SECRET));
    }
    Some(ValueSpec::Text(text.clone()))
}

pub(super) fn read_variable(reader: &mut TreeReader, node: &Node) -> Option<VariableSpec> {
    let map = node.is_map().then_some(node);
    let given = reader.fields::<schema::Variable>(map);
    let value = map.map_or(Some(node), |_| given.value);
    let overrides = reader.entries(given.overrides, Case::Matters);
    let mut by_agent = std::collections::BTreeMap::new();
    for (agent, value) in overrides {
        if let (Some(id), Some(value)) = (reader.number(agent), read_value(reader, value))
            && by_agent.insert(AgentId(id), value).is_some()
        {
            let message = format!("agent {id} has two overrides");
            reader.reject(agent, "duplicate-key", message, "keep one of them");
        }
    }
    let value = match (value, given.secret) {
        (Some(value), None) => read_value(reader, value),
        (None, Some(name)) => reader
            .name(name)
            .map(|name| ValueSpec::Secret(SecretRef(name.value))),
        (Some(_), Some(name)) => {
            let message = "a variable has both value and secret";
            reader.fail(name, "invalid-value", message, "keep one of them")
        }
        (None, None) if super::is_deleted(node) => None,
        (None, None) => reader.incomplete(node, "the variable has no value", "add value or secret"),
    };
    Some(VariableSpec {
        value: value?,
        overrides: by_agent,
    })
}

pub(super) fn read_credential(reader: &mut TreeReader, node: &Node) -> CredentialSpec {
    let mut fields = CredentialSpec::new();
    for (field, value) in reader.entries(node, Case::Matters) {
        let value = match field.as_str() {
            "deleted" => continue,
            name if redact::is_password_name(name) => {
                read_secret(reader, value, "a password").map(ValueSpec::Secret)
            }
            _ => read_value(reader, value),
        };
        fields.extend(value.map(|value| (reader.key(field).value, value)));
    }
    fields
}
