//! One policy. Whatever would leave it requiring nothing, or choosing nobody, is an error.

use super::{TreeReader, keys};
use crate::manifest::node::Node;
use crate::model::{Patterns, Policy, Require, Who};

/// The policy, and its `who.tenants`.
pub fn read_policy(reader: &mut TreeReader, node: &Node) -> (Option<Policy>, Patterns) {
    let [name, who, table, require] = reader.fields(node, &keys::POLICY);
    let [groups, except_groups, users, tenants] = reader.fields(who, &keys::WHO);
    let [filter_on, hidden, export, login, no_desks] = reader.fields(require, &keys::REQUIRE);

    if name.is_none() && node.is_map() {
        reader.reject(
            node,
            "missing-key",
            "the policy has no name",
            "add name: reports cite it",
        );
    }
    if node.is_map() && require.is_none_or(|rules| rules.is_map() && rules.entries().is_empty()) {
        let hint = format!("add require, with any of {}", keys::REQUIRE.1.join(", "));
        reader.reject(
            require.unwrap_or(node),
            "missing-key",
            "the policy requires nothing",
            hint,
        );
    }
    for list in [groups, users, tenants, filter_on, hidden, login, no_desks]
        .into_iter()
        .flatten()
    {
        if list.items().is_empty() {
            reader.reject(
                list,
                "empty-value",
                "the list is empty",
                "fill it in, or drop the key",
            );
        }
    }
    if let Some(rule) = filter_on.or(hidden).or(export).filter(|_| table.is_none()) {
        let message = "filter_on, hidden and export need a table";
        reader.reject(rule, "missing-key", message, "add table to the policy");
    }
    if let Some(export) = export.filter(|node| reader.boolean(*node) == Some(true)) {
        let message = "a policy can only forbid export";
        reader.reject(
            export,
            "invalid-value",
            message,
            "write export: false, or drop it",
        );
    }
    if let Some(tenants) = tenants.filter(|node| node.dynamic) {
        let message = "tenants cannot hold a placeholder";
        reader.reject(tenants, "placeholder", message, "write keys or globs");
    }

    let who = Who {
        groups: reader.patterns(groups),
        except_groups: reader.patterns(except_groups),
        users: reader.patterns(users),
    };
    let require = Require {
        filter_on: reader.names(filter_on),
        hidden: reader.names(hidden),
        no_export: export.is_some(),
        login: reader.patterns(login),
        no_desks: reader.names(no_desks),
    };
    let table = table.and_then(|node| reader.name(node));
    let name = name.and_then(|node| Some(node.locate(reader.filled(node)?.trim().to_owned())));
    let policy = name.map(|name| Policy {
        name,
        who,
        table,
        require,
    });
    (policy, reader.patterns(tenants))
}
