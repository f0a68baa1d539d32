//! A tenant, once its layers are merged into one tree.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::datamart::read_datamart;
use super::holder::{check_logins_are_alike, check_renames, read_group, read_login, read_user};
use super::value::{read_credential, read_secret, read_variable};
use super::{TreeReader, is_deleted};
use crate::manifest::damage::plain_login;
use crate::manifest::node::{Case, Node};
use crate::manifest::schema;
use crate::model::{
    Agent, Declared, Located, Login, Name, Section, TemplateId, TemplateRef, TenantId, TenantSpec,
};

const KEEPABLE: [&str; 3] = ["users", "groups", "variables"];

pub fn read_tenant(reader: &mut TreeReader, node: &Node) -> TenantSpec {
    let given = reader.fields::<schema::Tenant>(node);
    let keep = reader.choices(given.keep, "keep cannot take", &KEEPABLE);
    let named = |reader: &mut TreeReader, key: &Node| reader.key(key).value;
    let mut spec = TenantSpec {
        id: given
            .id
            .and_then(|node| Some(node.locate(TenantId(reader.number(node)?)))),
        name: given.name.and_then(|node| reader.name(node)),
        domain: given
            .domain
            .and_then(|node| reader.name(node))
            .map(|name| name.value),
        active: reader.boolean(given.active),
        deleted: reader.boolean(given.deleted).unwrap_or(false),
        template: given
            .template
            .and_then(|node| Some(node.locate(read_template(reader, node)?))),
        agent: given.agent.and_then(|node| read_agent(reader, node)),
        admins: given
            .admins
            .map(|node| node.locate(read_admins(reader, node))),
        keeps_edits_at: given.console_edits.and_then(|node| {
            let choice = reader.choice(node, "console_edits cannot be", &["undo", "keep"])?;
            (choice == "keep").then(|| node.locate(()))
        }),
        variables: read_section(reader, given.variables, Case::Matters, named, read_variable),
        credentials: read_undeletable(reader, given.credentials, "credential", read_credential),
        groups: read_section(reader, given.groups, Case::Matters, named, read_group),
        users: read_section(reader, given.users, Case::Login, read_login, read_user),
        datamarts: read_undeletable(reader, given.datamarts, "datamart", read_datamart),
    };
    spec.variables.whole &= !keep.contains(&"variables");
    spec.groups.whole &= !keep.contains(&"groups");
    spec.users.whole &= !keep.contains(&"users");
    if !reader.partial {
        check_renames(reader, &mut spec.groups);
        check_logins_are_alike(reader, &spec.users);
    }
    spec
}

fn read_template(reader: &mut TreeReader, node: &Node) -> Option<TemplateRef> {
    const FORMS: &str = "write { line: NAME }, { line: NAME, version: 3 }, { id: 540 } or default";
    if !node.is_map() {
        return match reader.text(node)?.trim() {
            "default" => Some(TemplateRef::Default),
            _ => reader.fail(node, "invalid-value", "this is not a template", FORMS),
        };
    }
    let given = reader.fields::<schema::Template>(node);
    match [given.line, given.version, given.id] {
        [None, None, Some(id)] => Some(TemplateRef::Id(TemplateId(reader.number(id)?))),
        [_, _, Some(id)] => reader.fail(id, "invalid-value", "a template's id stands alone", FORMS),
        [Some(line), version, None] => {
            let version = version.and_then(|node| reader.number(node));
            let line = reader.name(line)?.value;
            Some(TemplateRef::Line { line, version })
        }
        [None, _, None] => reader.incomplete(node, "the template has no line", FORMS),
    }
}

fn read_agent(reader: &mut TreeReader, node: &Node) -> Option<Agent> {
    if node.is_map() {
        return read_secret(reader, node, "an agent's token").map(Agent::Shared);
    }
    match reader.text(node)?.trim() {
        "dedicated" => Some(Agent::Dedicated),
        _ => {
            let message = "an agent's token must not be written in a manifest";
            let hint = "write { secret: NAME } for a shared agent, or dedicated";
            reader.fail(node, "literal-secret", message, hint)
        }
    }
}

fn read_admins(reader: &mut TreeReader, list: &Node) -> BTreeSet<Login> {
    let logins = reader.each(list, |reader, node| {
        let text = plain_login(reader.filled(node)?);
        if text.contains(['*', ',', ';']) {
            let message = format!("admins takes logins, and {} is not one", node.quoted());
            let hint =
                "write a list, such as [a@x.com, b@x.com]; globs belong in settings.protect.users";
            return reader.fail(node, "invalid-value", message, hint);
        }
        Some(Login::new(&text))
    });
    logins.into_iter().collect()
}

fn read_section<K: Ord, T>(
    reader: &mut TreeReader,
    node: Option<&Node>,
    case: Case,
    name: impl Fn(&mut TreeReader, &Node) -> K,
    read: impl Fn(&mut TreeReader, &Node) -> Option<T>,
) -> Section<K, T> {
    let entries = reader.entries(node, case);
    let written = node.map_or(&[][..], Node::entries);
    // A name that is written twice is ambiguous, so it is never taken as a deletion.
    let repeated: foldhash::HashSet<_> = match entries.len() < written.len() {
        true => written
            .iter()
            .map(|(key, _)| case.key(key))
            .duplicates()
            .collect(),
        false => Default::default(),
    };
    let declare = |(key, entry): &(Node, Node)| {
        reader.boolean(entry.get("deleted"));
        let (name, spec) = (name(reader, key), read(reader, entry));
        let has_left = reader.has_left(entry);
        if has_left {
            reader
                .past_until
                .insert(Case::Login.key(key).as_ref().into());
        }
        let declared = match is_deleted(entry) || has_left {
            true if repeated.contains(&case.key(key)) => return None,
            true => Declared::Deleted,
            false => Declared::Present(spec?),
        };
        Some((name, key.locate(declared)))
    };
    Section {
        entries: entries.into_iter().filter_map(declare).collect(),
        whole: node.is_some(),
    }
}

/// Reads things that the API cannot delete. An inherited entry with `deleted` is already dropped.
fn read_undeletable<T>(
    reader: &mut TreeReader,
    node: Option<&Node>,
    kind: &str,
    read: impl Fn(&mut TreeReader, &Node) -> T,
) -> BTreeMap<Name, Located<T>> {
    let mut specs = BTreeMap::new();
    for (key, entry) in reader.entries(node, Case::Matters) {
        if reader.boolean(entry.get("deleted")) == Some(true) && !reader.partial {
            let hint = "remove the entry to stop managing it";
            let message = format!("HorusBI's API cannot delete a {kind}");
            reader.reject(key, "invalid-value", message, hint);
        }
        specs.insert(reader.key(key).value, key.locate(read(reader, entry)));
    }
    specs
}
