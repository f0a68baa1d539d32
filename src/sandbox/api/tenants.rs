//! Creating, changing and deleting tenants, with the client token.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::reply::{self, Outcome, Refusal};
use super::{Env, Scope, templates, tenant_list, variables};
use crate::sandbox::options::{Flaw, Quirk};
use crate::sandbox::product::{self, ExistingTenant, Template};
use crate::sandbox::state::{
    Agent, Build, CONSULTANT, Group, Id, Member, Platform, SUPPORT, Tenant, after,
};

const DEFAULT_DOMAIN: &str = "dataviz.horusbi.com.br";

#[derive(Default, Deserialize)]
pub struct Create {
    /// No request can choose it.
    #[serde(skip)]
    pub id: Option<Id>,
    nome: String,
    ativo: bool,
    external_id: Option<String>,
    dominio: Option<String>,
    #[serde(rename = "templateId")]
    template: Option<Id>,
    #[serde(rename = "templateGroupId")]
    line: Option<Id>,
    token: Option<String>,
    development_variables: Option<variables::Input>,
    config: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
pub struct Update {
    id: Id,
    ativo: bool,
    nome: Option<String>,
    dominio: Option<String>,
    development_variables: Option<variables::Input>,
    config: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
pub struct Delete {
    id: Id,
}

impl Create {
    pub fn of(external_id: &str, tenant: &ExistingTenant) -> Self {
        Self {
            id: tenant.id,
            nome: tenant.name.clone(),
            ativo: tenant.active,
            external_id: Some(external_id.into()),
            ..Self::default()
        }
    }
}

pub fn create(platform: &mut Platform, env: &mut Env, body: Create) -> Outcome {
    if let Some(external_id) = &body.external_id {
        if !(1..=255).contains(&external_id.chars().count()) {
            return Err(Refusal::invalid(
                "external_id deve ter de 1 a 255 caracteres",
            ));
        }
        let tenants = &mut platform.tenants;
        if let Some(tenant) = tenants
            .with_external_id(external_id)
            .and_then(|id| tenants.get_mut(id))
        {
            tenant.advance(env.now);
            return reply::data(creation(tenant, env, false)?);
        }
    }
    check_name(platform, &body.nome, None)?;
    let template = choose_template(platform, env, &body)?;
    if body
        .token
        .as_ref()
        .is_some_and(|token| token.is_empty() || token.starts_with("invalid"))
    {
        return Err(Refusal::new(400, "INVALID_AGENT_TOKEN", "Token inválido!"));
    }
    let variables = body
        .development_variables
        .map(|input| variables::for_new_tenant(input, env))
        .transpose()?
        .unwrap_or_default();
    let unset: Vec<_> = product::VARIABLES
        .into_iter()
        .filter(|&name| !variables.contains_key(name))
        .collect();

    let mut id = body.id.unwrap_or_else(|| platform.ids.general.take());
    while platform.tenants.get(id).is_some() {
        id = platform.ids.general.take();
    }
    let mut tenant = Tenant {
        id,
        name: body.nome,
        external_id: body.external_id,
        token: env.token("tenant", id),
        domain: domain(env, body.dominio).unwrap_or_else(|| DEFAULT_DOMAIN.into()),
        active: body.ativo,
        config: body.config.unwrap_or_default(),
        agent: agent(platform, env, body.token),
        variables,
        ..with_staff(platform, env)
    };
    if env.has(Quirk::HalfCreatedTenants) {
        env.failing_step.get_or_insert_with(|| "tables".into());
    }
    let mut scope = Scope {
        tenant: &mut tenant,
        accounts: &mut platform.accounts,
        ids: &mut platform.ids,
        env,
    };
    let installed = templates::install(&mut scope, &template);
    let outcome = installed.and_then(|reload_plan| {
        tenant.build = Build::Provisioning {
            until: after(env.now, env.options.provisioning_time),
        };
        tenant.advance(env.now);
        let mut view = creation(&tenant, env, true)?;
        view["reloadPlan"] = reload_plan.into();
        view["variaveisVazias"] = unset.into();
        reply::data(view)
    });
    // The tenant stays even when its template fails.
    platform.tenants.insert(tenant);
    outcome
}

pub fn update(platform: &mut Platform, env: &mut Env, body: Update) -> Outcome {
    let tenant = platform
        .tenants
        .get(body.id)
        .ok_or_else(Refusal::no_tenant)?;
    let replace = |input| variables::replacing(input, &tenant.variables, env);
    let variables = body.development_variables.map(replace).transpose()?;
    if let Some(name) = body.nome {
        check_name(platform, &name, Some(body.id))?;
        platform.tenants.rename(body.id, name);
    }
    let tenant = platform
        .tenants
        .get_mut(body.id)
        .ok_or_else(Refusal::no_tenant)?;
    tenant.advance(env.now);
    tenant.active = body.ativo;
    if !tenant.active {
        // HorusBI does this at 05:20. Doing it at once shows a mistake at once.
        for table in tenant.catalog.tables.values_mut() {
            table.rows = 0;
        }
    }
    if let Some(domain) = domain(env, body.dominio) {
        tenant.domain = domain;
    }
    if let Some(variables) = variables {
        tenant.variables = variables;
    }
    if let Some(config) = body.config {
        tenant.config = config;
    } else if env.has_flaw(Flaw::DroppedConfig) {
        tenant.config.clear();
    }
    reply::data(Value::Null)
}

pub fn delete(platform: &mut Platform, body: Delete) -> Outcome {
    platform
        .tenants
        .remove(body.id)
        .ok_or_else(Refusal::no_tenant)?;
    reply::data(true)
}

fn check_name(platform: &Platform, name: &str, owner: Option<Id>) -> Result<(), Refusal> {
    if name.trim().is_empty() {
        return Err(Refusal::invalid("Nome do Tenant é obrigatório"));
    }
    if platform
        .tenants
        .with_name(name)
        .is_some_and(|id| Some(id) != owner)
    {
        return Err(Refusal::new(
            409,
            "TENANT_NAME_TAKEN",
            "Nome do Tenant indisponível",
        ));
    }
    Ok(())
}

fn choose_template(platform: &Platform, env: &Env, body: &Create) -> Result<Template, Refusal> {
    let id = match (body.template, body.line) {
        (Some(_), Some(_)) => return Err(Refusal::invalid("Envie templateId ou templateGroupId")),
        (Some(id), None) => id,
        (None, Some(product::LINE_ID)) => templates::current(platform),
        (None, Some(_)) => return Err(templates::not_found()),
        (None, None) => product::DEFAULT_TEMPLATE,
    };
    templates::find(env, id)
}

fn domain(env: &Env, wanted: Option<String>) -> Option<String> {
    env.options.main_domain.clone().or(wanted)
}

fn agent(platform: &mut Platform, env: &Env, token: Option<String>) -> Agent {
    let mut new_id = || platform.ids.general.take();
    let id = match token.clone() {
        Some(token) => *platform.shared_agents.entry(token).or_insert_with(new_id),
        None => new_id(),
    };
    Agent {
        id,
        dedicated: token.is_none(),
        token: token.unwrap_or_else(|| env.token("agent", id)),
        offline: false,
    }
}

/// A blank tenant with the two groups and two people that every tenant starts with.
fn with_staff(platform: &mut Platform, env: &Env) -> Tenant {
    let (admin_group, provider_group) = (platform.ids.general.take(), platform.ids.general.take());
    let member = |group| Member {
        groups: [group].into(),
        ..Member::default()
    };
    Tenant {
        admin_group,
        provider_group,
        groups: BTreeMap::from([
            (admin_group, Group::named(&env.options.admin_group)),
            (provider_group, Group::named("Equipe do Fornecedor")),
        ]),
        members: BTreeMap::from([
            (SUPPORT, member(admin_group)),
            (CONSULTANT, member(provider_group)),
        ]),
        ..Tenant::default()
    }
}

/// The answer to a create. A dedicated agent's token is shown this once.
fn creation(tenant: &Tenant, env: &mut Env, created: bool) -> Result<Value, Refusal> {
    let view = tenant_list::View::new(tenant, None, env);
    let mut view = serde_json::to_value(view).map_err(|_| Refusal::internal())?;
    let (agent, id) = (&tenant.agent, tenant.agent.id);
    view["agent"] =
        json!({ "id": id, "nome": format!("Agente {id}"), "dedicado": agent.dedicated });
    if created && agent.dedicated {
        view["agent"]["token"] = agent.token.as_str().into();
    }
    view["created"] = created.into();
    view["credenciaisVazias"] = tenant_list::empty_credentials(tenant);
    for list in ["reloadPlan", "variaveisVazias", "tabelasVazias"] {
        view[list] = json!([]);
    }
    Ok(view)
}
