//! A group's suites, and its rights on the functions inside them.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{self, Outcome};
use super::{Env, Scope, groups};
use crate::sandbox::product::{FUNCTIONS, SUITES};
use crate::sandbox::state::{FunctionRights, Group, Id};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Save {
    group_id: Id,
    suites: Option<Vec<Suite>>,
    #[serde(default)]
    permission_matrix: Vec<Permission>,
}

#[derive(Deserialize)]
struct Suite {
    alias: String,
}

#[derive(Deserialize)]
struct Permission {
    alias: String,
    #[serde(flatten)]
    rights: FunctionRights,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct List {
    group_id: Id,
}

pub fn save(scope: Scope, body: Save) -> Outcome {
    scope.require_active()?;
    let group = groups::editable(scope.tenant, body.group_id)?;
    if let Some(suites) = body.suites {
        let aliases = suites.into_iter().map(|suite| suite.alias);
        group.suites = aliases
            .filter(|alias| SUITES.contains(&alias.as_str()))
            .collect();
    }
    group.functions.clear();
    for Permission { alias, mut rights } in body.permission_matrix {
        if !rights.read {
            rights = FunctionRights {
                is_blocked: rights.is_blocked,
                ..FunctionRights::default()
            };
        }
        let known = available(group, scope.env).any(|(_, known, _)| known == alias);
        if known && rights != FunctionRights::default() {
            group.functions.insert(alias, rights);
        }
    }
    reply::data(json!({ "success": true }))
}

pub fn list(scope: Scope, body: List) -> Outcome {
    let is_admin = body.group_id == scope.tenant.admin_group;
    let group = groups::editable(scope.tenant, body.group_id)?;
    if is_admin {
        // Administrators reach every suite, whatever was saved for them.
        group.suites = SUITES.map(String::from).into();
    }
    let permissions = available(group, scope.env).map(|(suite, alias, name)| {
        let mut view = json!(group.functions.get(alias).copied().unwrap_or_default());
        view["alias"] = alias.into();
        view["nome"] = name.into();
        view["suite_alias"] = suite.into();
        view
    });
    let listing = json!({ "suites": group.suites, "permissions": permissions.collect::<Value>() });
    reply::data(json!({ "success": true, "data": listing }))
}

/// The functions of the group's suites.
fn available<'a>(group: &Group, env: &'a Env) -> impl Iterator<Item = (&'a str, &'a str, &'a str)> {
    let own = env.options.product.iter().flat_map(|own| &own.functions);
    let own = own.map(|(alias, suite)| (suite.as_str(), alias.as_str(), alias.as_str()));
    let all = FUNCTIONS
        .into_iter()
        .chain(own)
        .unique_by(|(_, alias, _)| *alias);
    all.filter(|(suite, ..)| group.suites.contains(*suite))
}
