//! Variables, credentials and references to secrets. No message here quotes a value.

use super::{Reader, keys};
use crate::manifest::files::redact;
use crate::manifest::node::{Case, Node};
use crate::model::{AgentId, CredentialSpec, Diagnostic, SecretRef, ValueSpec, VariableSpec};

/// What the API shows in place of a secret.
pub const MASK: &str = "******";
const USE_A_SECRET: &str = "write { secret: NAME }, and put the value in HORUS_SECRET_NAME";

impl Reader {
    /// A value that may only be `{ secret: NAME }`.
    pub(super) fn secret(&mut self, node: &Node, what: &str) -> Option<SecretRef> {
        if !node.is_map() {
            let message = format!("{what} must not be written in a manifest");
            return self.fail(node, "literal-secret", message, USE_A_SECRET);
        }
        if node.entries().len() != 1 || node.get("secret").is_none() {
            // Its keys are not named: a password in braces would be one.
            return self.fail(
                node,
                "wrong-type",
                "expected text or a secret",
                format!("quote text that starts with {{, or {USE_A_SECRET}"),
            );
        }
        let [name] = self.fields(node, &keys::SECRET);
        Some(SecretRef(self.name(name?)?.value))
    }

    fn value(&mut self, node: &Node) -> Option<ValueSpec> {
        if node.is_map() {
            return self.secret(node, "a secret").map(ValueSpec::Secret);
        }
        let text = self.text(node)?;
        if text.contains(MASK) {
            let message = format!("{MASK} is how HorusBI masks a secret, not a value");
            return self.fail(node, "literal-secret", message, USE_A_SECRET);
        }
        if redact::embeds_secret(text) {
            let warning = Diagnostic::new("embedded-secret", "this value seems to hold a secret");
            self.warn(warning.at(&node.at).hint(USE_A_SECRET));
        }
        Some(ValueSpec::Text(text.clone()))
    }

    pub(super) fn variable(&mut self, node: &Node) -> Option<VariableSpec> {
        let [value, secret, overrides, _] = match node.is_map() {
            true => self.fields(node, &keys::VARIABLE),
            false => [Some(node), None, None, None],
        };
        let overrides = self.entries(overrides, Case::Matters);
        let mut by_agent = std::collections::BTreeMap::new();
        for (agent, value) in overrides {
            if let (Some(id), Some(value)) = (self.number(agent), self.value(value))
                && by_agent.insert(AgentId(id), value).is_some()
            {
                let message = format!("agent {id} has two overrides");
                self.reject(agent, "duplicate-key", message, "keep one of them");
            }
        }
        let value = match (value, secret) {
            (Some(value), None) => self.value(value),
            (None, Some(name)) => self
                .name(name)
                .map(|name| ValueSpec::Secret(SecretRef(name.value))),
            (Some(_), Some(name)) => self.fail(
                name,
                "invalid-value",
                "a variable has both value and secret",
                "keep one of them",
            ),
            (None, None) if super::is_deleted(node) => None,
            (None, None) => {
                self.incomplete(node, "the variable has no value", "add value or secret")
            }
        };
        Some(VariableSpec {
            value: value?,
            overrides: by_agent,
        })
    }

    pub(super) fn credential(&mut self, node: &Node) -> CredentialSpec {
        let mut fields = CredentialSpec::new();
        for (field, value) in self.entries(node, Case::Matters) {
            let value = match field.as_str() {
                "deleted" => continue,
                name if redact::is_password_name(name) => {
                    self.secret(value, "a password").map(ValueSpec::Secret)
                }
                _ => self.value(value),
            };
            fields.extend(value.map(|value| (self.key(field).value, value)));
        }
        fields
    }
}
