//! Groups and users.

use itertools::Itertools;

use super::TreeReader;
use super::grant::read_grants;
use super::value::read_secret;
use crate::manifest::damage::{LoginForm, login_form, plain_login};
use crate::manifest::node::{Case, Node};
use crate::manifest::schema;
use crate::model::{
    Diagnostic, FunctionRight, FunctionsSpec, GroupSpec, Located, Login, Name, RightsSpec, Section,
    UserSpec, fold,
};

const SUITES: [&str; 4] = ["bi", "dw", "etl", "hec"];
const IGNORABLE: [&str; 4] = ["groups", "desks", "hide_apps", "tables"];

pub(super) fn read_group(reader: &mut TreeReader, node: &Node) -> Option<GroupSpec> {
    let given = reader.fields::<schema::Group>(node);
    let ignored = read_ignored(reader, node, given.ignore);
    Some(GroupSpec {
        previously: reader.names(given.previously),
        rights: read_rights(reader, node, &ignored),
        functions: given.functions.map(|node| read_functions(reader, node)),
    })
}

pub(super) fn read_user(reader: &mut TreeReader, node: &Node) -> Option<UserSpec> {
    let given = reader.fields::<schema::User>(node);
    let ignored = read_ignored(reader, node, given.ignore);
    let name = given.name.and_then(|node| reader.filled(node));
    Some(UserSpec {
        name: name.map(|name| Name::new(name)),
        password: given
            .password
            .and_then(|node| read_secret(reader, node, "a password")),
        until: given.until.and_then(|node| reader.last_day(node)),
        groups: (!ignored.contains(&"groups")).then(|| reader.names(given.groups)),
        rights: read_rights(reader, node, &ignored),
    })
}

pub(super) fn read_login(reader: &mut TreeReader, node: &Node) -> Login {
    let login = Login::new(&plain_login(node.as_str()));
    if node.at.row.is_some() && login_form(login.as_str()) == LoginForm::Broken {
        let message = format!("{} is not a login", node.quoted());
        // Such a character may be invisible, or look just like a letter.
        let hint = match login.as_str().chars().find(|c| *c > 'ÿ') {
            Some(odd) => format!(
                "it holds the character U+{:04X}: type it again",
                u32::from(odd)
            ),
            None => {
                "write one login in each row, and delete rows that are not people, such as totals"
                    .into()
            }
        };
        reader.reject(node, "invalid-value", message, hint);
    }
    login
}

/// Where most of a file's logins are e-mail addresses, one that is not is a label or a typo.
pub(super) fn check_logins_are_alike(reader: &mut TreeReader, users: &Section<Login, UserSpec>) {
    let generated = users.entries.iter().filter_map(|(login, user)| {
        let file = &user.at.row.as_ref()?.source.path;
        Some((file, login_form(login.as_str()), login, &user.at))
    });
    let mut generated = generated.collect_vec();
    generated.sort_by_key(|(file, form, ..)| (*file, *form));
    for logins in generated.chunk_by(|a, b| a.0 == b.0) {
        let (_, usual, example, _) = logins[logins.len() / 2];
        for (.., login, at) in logins.iter().take_while(|(_, form, ..)| *form < usual) {
            let message = format!("{login} is not a login like the others, such as {example}");
            let hint =
                "correct or delete the row; if it is right, also write the login under users";
            reader.report(Diagnostic::new("invalid-value", message).at(*at).hint(hint));
        }
    }
}

fn read_ignored(
    reader: &mut TreeReader,
    holder: &Node,
    ignore: Option<&Node>,
) -> Vec<&'static str> {
    let ignored = reader.choices(ignore, "ignore cannot take", &IGNORABLE);
    for (key, _) in holder.entries() {
        if let Some(ignore) = ignore.filter(|_| ignored.contains(&key.as_str())) {
            let message = format!("{} is both written and ignored", key.as_str());
            let problem = key.problem("ignored-field", message);
            let problem = problem.hint("take it out of ignore, or it would never be sent");
            reader.report(problem.also("ignored here", &ignore.at));
        }
    }
    ignored
}

fn read_rights(reader: &mut TreeReader, holder: &Node, ignored: &[&str]) -> RightsSpec {
    let owned = |key| (!ignored.contains(&key)).then(|| holder.get(key));
    RightsSpec {
        desks: owned("desks").map(|node| reader.names(node)),
        hide_apps: owned("hide_apps").map(|node| reader.names(node)),
        tables: owned("tables").map(|node| read_grants(reader, node)),
    }
}

fn read_functions(reader: &mut TreeReader, node: &Node) -> FunctionsSpec {
    let given = reader.fields::<schema::Functions>(node);
    let known = FunctionRight::ALL.map(FunctionRight::as_str);
    let suites = reader.choices(given.suites, "there is no suite", &SUITES);
    let suites = suites.into_iter().sorted().dedup();
    let mut spec = FunctionsSpec {
        suites: suites.map_into().collect(),
        allow: Vec::new(),
        block: reader.names(given.block),
    };
    for (function, list) in reader.entries(given.allow, Case::Matters) {
        let written = reader.choices(Some(list), "a function has no right", &known);
        let mut rights = FunctionRight::ALL.to_vec();
        rights.retain(|right| written.contains(&right.as_str()));
        let Some(first) = rights.first() else {
            continue;
        };
        let name = reader.key(function);
        if *first != FunctionRight::Read && !list.dynamic {
            let message = format!("{} has {first} without read", name.value);
            let hint = "add read: HorusBI drops the rest without it";
            reader.reject(list, "invalid-value", message, hint);
        }
        spec.allow.push((name, rights));
    }
    spec.allow.sort_by(|a, b| a.0.value.cmp(&b.0.value));
    spec
}

/// Each former name must lead to one group, and must not be in use.
pub(super) fn check_renames(reader: &mut TreeReader, groups: &mut Section<Name, GroupSpec>) {
    // To rename an inherited group, a tenant drops it with `deleted: true`.
    let former = groups.present().flat_map(|(_, group)| &group.previously);
    let former: foldhash::HashSet<Name> = former.map(|name| name.value.clone()).collect();
    groups
        .entries
        .retain(|name, entry| entry.present().is_some() || !former.contains(name));

    let mut claimed = foldhash::HashMap::<String, (&Name, &Located<Name>)>::default();
    for (name, group) in groups.present() {
        for former in group.previously.iter().filter(|old| old.value != *name) {
            let old = &former.value;
            let problem =
                |message: String| Diagnostic::new("rename-conflict", message).at(&former.at);
            if let Some(other) = groups.entries.get(&former.value) {
                let message = format!("{name} was previously {old}, which is still declared");
                let problem = problem(message).also("declared here", &other.at);
                reader.report(problem.hint("remove that group, or take it out of previously"));
            }
            let first = claimed
                .entry(fold(former.as_str()))
                .or_insert((name, former));
            if first.0 != name {
                let message = format!("both {} and {name} were previously {old}", first.0);
                let problem = problem(message).also("first claimed here", &first.1.at);
                reader.report(problem.hint("a group can be renamed to one name only"));
            }
        }
    }
}
