//! Reading tenants: the client's list, and a tenant's own record.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::reply::{self, Outcome, Refusal};
use super::users::{Person, last_login};
use super::{Env, Request, Scope, variables};
use crate::sandbox::options::Quirk;
use crate::sandbox::state::{Accounts, Id, Platform, Status, Tenant};

#[derive(Serialize)]
pub struct View<'a> {
    id: Id,
    nome: &'a str,
    external_id: Option<&'a str>,
    token: &'a str,
    dominio: &'a str,
    ativo: bool,
    status: &'static str,
    #[serde(rename = "statusDetail")]
    status_detail: Value,
    development_variables: Value,
    config: &'a Map<String, Value>,
    bi_desks: Vec<Named<'a>>,
    dw_desks: Vec<Named<'a>>,
    bi_apps: Vec<Named<'a>>,
    dw_tables: Vec<Named<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sys_users_tenants: Option<Vec<Link<'a>>>,
}

#[derive(Serialize)]
struct Named<'a> {
    id: Id,
    nome: &'a str,
    #[serde(rename = "deskId", skip_serializing_if = "Option::is_none")]
    desk: Option<Id>,
}

#[derive(Serialize)]
struct Link<'a> {
    ultimo_login: Option<String>,
    user: Person<'a>,
}

impl<'a> View<'a> {
    /// The tenant, with its users if `accounts` is given.
    pub fn new(tenant: &'a Tenant, accounts: Option<&'a Accounts>, env: &mut Env) -> Self {
        let catalog = tenant.visible_catalog();
        let status = tenant.status();
        let links = accounts.map(|accounts| {
            let link = |(&id, member)| {
                let account = accounts.get(id)?;
                Some(Link {
                    ultimo_login: last_login(member, account, env),
                    user: account.into(),
                })
            };
            Vec::from_iter(tenant.members.iter().filter_map(link))
        });
        let mut tables = named(&catalog.tables, env, |table| {
            (&table.name, Some(table.desk))
        });
        let omitted = &env.options.omissions.tables;
        tables.retain(|table| !omitted.iter().any(|name| name == table.nome));
        Self {
            id: tenant.id,
            nome: &tenant.name,
            external_id: tenant.external_id.as_deref(),
            token: &tenant.token,
            dominio: &tenant.domain,
            ativo: tenant.active,
            status: match status {
                Status::Ready if env.has(Quirk::UnknownStatuses) => "optimizing",
                _ => status.name(),
            },
            status_detail: status_detail(tenant, &status),
            development_variables: variables::view(&tenant.variables, env),
            config: &tenant.config,
            bi_desks: named(&catalog.desks, env, |name| (name, None)),
            dw_desks: named(&catalog.data_desks, env, |name| (name, None)),
            bi_apps: named(&catalog.apps, env, |app| (&app.name, Some(app.desk))),
            dw_tables: tables,
            sys_users_tenants: links.map(|links| env.shuffled(links)),
        }
    }
}

fn named<'a, T>(
    entries: &'a BTreeMap<Id, T>,
    env: &mut Env,
    name_and_desk: impl Fn(&'a T) -> (&'a String, Option<Id>),
) -> Vec<Named<'a>> {
    env.shuffled(entries.iter().map(|(&id, entry)| {
        let (nome, desk) = name_and_desk(entry);
        Named { id, nome, desk }
    }))
}

fn status_detail(tenant: &Tenant, status: &Status) -> Value {
    match status {
        Status::Provisioning => json!({ "step": "tables" }),
        Status::BuildFailed { step } => json!({
            "step": step, "errorCode": "TEMPLATE_FAILED", "message": "Falha ao aplicar o template",
        }),
        Status::LoadFailed { execution, error } => json!({
            "step": "load", "errorCode": error.code, "message": error.message, "executionId": execution,
        }),
        Status::AwaitingCredentials => json!({ "credentials": empty_credentials(tenant) }),
        Status::Loading { execution } => json!({ "executionId": execution }),
        Status::Ready => Value::Null,
    }
}

pub fn empty_credentials(tenant: &Tenant) -> Value {
    let empty = tenant.visible_catalog().empty_credentials();
    empty
        .map(|(id, credential)| json!({ "id": id, "nome": credential.name }))
        .collect()
}

pub fn own(scope: Scope) -> Outcome {
    reply::data(View::new(scope.tenant, Some(scope.accounts), scope.env))
}

pub fn list(platform: &mut Platform, env: &mut Env, request: &Request) -> Outcome {
    let Platform {
        tenants, accounts, ..
    } = platform;
    let wanted = request
        .filter("external_id", env)
        .map(|key| tenants.with_external_id(&key));
    let matching = wanted.as_ref().map_or(tenants.ids(), Option::as_slice);
    let (ids, pagination) = match paging(request, env)? {
        Some((page, size)) => {
            let ids = matching.chunks(size).nth(page - 1).unwrap_or_default();
            (
                ids.to_vec(),
                Some(json!({ "page": page, "page_size": size, "total": matching.len() })),
            )
        }
        None => (env.shuffled(matching.iter().copied()), None),
    };
    for &id in &ids {
        if let Some(tenant) = tenants.get_mut(id) {
            tenant.advance(env.now);
        }
    }
    let with_users = request.filter("include_users", env).as_deref() != Some("false");
    let accounts = with_users.then_some(&*accounts);
    let listed = ids.iter().filter_map(|&id| tenants.get(id));
    let views: Vec<_> = listed
        .map(|tenant| View::new(tenant, accounts, env))
        .collect();
    reply::page(views, pagination)
}

/// The page's number and size, both at least 1. It is `page_size` that turns paging on.
fn paging(request: &Request, env: &Env) -> Result<Option<(usize, usize)>, Refusal> {
    let number = |name: &str, most: usize| {
        let parse = |text: &str| {
            text.parse()
                .ok()
                .filter(|number| (1..=most).contains(number))
        };
        let checked =
            |text: &str| parse(text).ok_or_else(|| Refusal::invalid(format!("{name} inválido")));
        request.parameter(name).as_deref().map(checked).transpose()
    };
    if env.has(Quirk::IgnoredPaging) {
        return Ok(None);
    }
    let Some(size) = number("page_size", 100)? else {
        return Ok(None);
    };
    Ok(Some((number("page", usize::MAX)?.unwrap_or(1), size)))
}
