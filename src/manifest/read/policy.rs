//! One policy. Whatever would leave it requiring nothing, or choosing nobody, is an error.

use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;

use super::TreeReader;
use super::grant::read_filters;
use crate::manifest::damage::plain_login;
use crate::manifest::node::{Case, Node};
use crate::manifest::schema;
use crate::model::{Located, Pattern, Patterns, Policy, Require, Who, WrittenPolicy};

/// The parts of a policy that may hold placeholders.
#[derive(Clone)]
pub struct PolicyParts {
    pub name: Node,
    pub who: Option<Node>,
    pub table: Option<Node>,
    pub require: Node,
}

/// One entry of `waive`.
pub struct Waiver {
    pub key: String,
    pub tenant: Located<Pattern>,
    pub login: Pattern,
    pub until: Date,
}

/// `None` where the name cannot be read, as before its placeholders are filled in.
pub fn read_policy(
    reader: &mut TreeReader,
    written: &Arc<WrittenPolicy>,
    parts: &PolicyParts,
) -> Option<Policy> {
    let table = parts.table.as_ref();
    let who = reader.fields::<schema::Who>(parts.who.as_ref());
    let rules = reader.fields::<schema::Require>(&parts.require);
    let (export, rows_within, sees_rows) = (rules.export, rules.rows_within, rules.sees_rows);

    let lists = [
        rules.filter_on,
        rules.hidden,
        rules.no_desks,
        rules.sees_apps,
    ];
    let globs = [who.groups, who.users, table, rules.login];
    for list in globs.into_iter().chain(lists).flatten() {
        reject_if_empty(reader, list);
    }
    let on_a_table = [
        rules.filter_on,
        rules.hidden,
        export,
        rows_within,
        sees_rows,
    ];
    if let (Some(rule), None) = (on_a_table.into_iter().flatten().next(), table) {
        let message = "filter_on, hidden, export, rows_within and sees_rows need a table";
        reader.reject(rule, "missing-key", message, "add table to the policy");
    }
    if let Some(export) = export.filter(|node| reader.boolean(*node) == Some(true)) {
        let message = "a policy can only forbid export";
        let hint = "write export: false, or remove it";
        reader.reject(export, "invalid-value", message, hint);
    }
    if let Some(rows) = rows_within.filter(|node| node.is_map() && node.entries().is_empty()) {
        let hint = "write a column and its values, or remove the key";
        reader.reject(rows, "empty-value", "rows_within has no condition", hint);
    }
    let conditions = [rows_within, sees_rows].into_iter().flatten();
    for dropped in conditions
        .flat_map(Node::entries)
        .filter_map(|(_, test)| test.get("deleted"))
    {
        let message = "a policy inherits no condition that it could delete";
        reader.reject(dropped, "invalid-value", message, "remove the column");
    }

    let who = Who {
        groups: reader.patterns(who.groups),
        except_groups: reader.patterns(who.except_groups),
        users: read_logins(reader, who.users),
        except_users: read_logins(reader, who.except_users),
    };
    let require = Require {
        filter_on: reader.names(rules.filter_on),
        hidden: reader.names(rules.hidden),
        no_export: export.is_some(),
        login: reader.patterns(rules.login),
        no_desks: reader.names(rules.no_desks),
        rows_within: read_filters(reader, rows_within),
        sees_rows: sees_rows.map(|node| read_filters(reader, Some(node))),
        sees_apps: reader.names(rules.sees_apps),
    };
    let tables = reader.patterns(table);
    Some(Policy {
        written: written.clone(),
        name: reader.filled(&parts.name)?.clone(),
        who,
        tables,
        require,
        waivers: None,
    })
}

fn reject_if_empty(reader: &mut TreeReader, list: &Node) {
    if list.items().is_empty() {
        let hint = "fill it in, or remove the key";
        reader.reject(list, "empty-value", "the list is empty", hint);
    }
}

/// A cell is cleaned as it is where it names a user, or the policy would miss that person.
fn read_logins(reader: &mut TreeReader, list: Option<&Node>) -> Patterns {
    Patterns::from_iter(reader.each(list, |reader, item| {
        let login = plain_login(reader.filled(item)?);
        reader.pattern(item, &login)
    }))
}

/// `who.tenants` and `who.except_tenants`, which are needed before there are params to fill in.
pub fn read_tenant_globs(reader: &mut TreeReader, who: Option<&Node>) -> [Patterns; 2] {
    let who = reader.fields::<schema::Who>(who);
    who.tenants.inspect(|list| reject_if_empty(reader, list));
    [who.tenants, who.except_tenants].map(|list| {
        if let Some(list) = list.filter(|node| node.dynamic) {
            let message = "tenants cannot hold a placeholder";
            reader.reject(list, "placeholder", message, "write keys or globs");
        }
        reader.patterns(list)
    })
}

/// `today` is `None` at a base revision, whose dates were right when they were written.
pub fn read_waivers(
    reader: &mut TreeReader,
    node: Option<&Node>,
    today: Option<Date>,
) -> Vec<Waiver> {
    if let Some(node) = node.filter(|node| node.dynamic) {
        let message = "a waiver cannot hold a placeholder";
        let hint = "write the tenant, the login and the date";
        reader.reject(node, "placeholder", message, hint);
    }
    let mut waivers = Vec::new();
    for (key, day) in reader.entries(node, Case::Ignored) {
        let parts = key.as_str().rsplit_once(':');
        let parts =
            parts.filter(|(tenant, login)| !tenant.trim().is_empty() && !login.trim().is_empty());
        let Some((tenant, login)) = parts else {
            let message = format!("{} is not a tenant and a login", key.quoted());
            let hint = "write \"TENANT:LOGIN\": DATE, as the breach's message shows";
            reader.reject(key, "invalid-waiver", message, hint);
            continue;
        };
        let Some(until) = reader.date(day) else {
            continue;
        };
        match today.map(|today| (today, today.saturating_add(1.year()))) {
            Some((_, latest)) if until > latest => {
                let hint = format!("write {latest} or earlier");
                let message = "a waiver may last at most a year";
                reader.reject(day, "invalid-waiver", message, hint);
            }
            Some((today, _)) if until < today => {
                let message = format!("the waiver for {} ended on {until}", key.quoted());
                let warning = key.problem("expired-waiver", message);
                reader.warn(warning.hint("remove the line, or give it a new date"));
            }
            Some(_) | None => {}
        }
        waivers.push(Waiver {
            key: key.as_str().to_owned(),
            tenant: key.locate(Pattern::stars_only(tenant)),
            login: Pattern::stars_only(&plain_login(login)),
            until,
        });
    }
    waivers
}
