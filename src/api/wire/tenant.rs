//! Tenants and templates.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::status::RawStatus;
use super::variables::{SentValues, VariableBody, Variables};
use super::{Named, name_or_id, number, present, scalar};
use crate::api::{CreatedTenant, Fault};
use crate::model::{
    self, Agent, AppId, DeskId, Gap, LiveTenant, Name, NewTenant, Secret, TableId, TemplateId,
    TenantId, TenantKey, TenantStatus, TenantUpdate,
};

#[derive(Deserialize)]
pub struct Page {
    /// Each is parsed alone, so that an odd one does not fail the rest.
    pub data: Vec<Box<RawValue>>,
    pub pagination: Option<Pagination>,
}

#[derive(Deserialize)]
pub struct Pagination {
    pub total: usize,
}

#[derive(Deserialize)]
pub struct Tenant {
    id: TenantId,
    #[serde(default, deserialize_with = "key")]
    external_id: Option<TenantKey>,
    nome: Option<Name>,
    dominio: Option<Name>,
    ativo: bool,
    pub token: Option<String>,
    #[serde(default)]
    status: Value,
    #[serde(default, rename = "statusDetail")]
    status_detail: Value,
    #[serde(default, deserialize_with = "present")]
    development_variables: Option<Option<Variables>>,
    bi_desks: Option<Vec<Named<DeskId>>>,
    bi_apps: Option<Vec<OnDesk<AppId>>>,
    dw_desks: Option<Vec<Named<DeskId>>>,
    dw_tables: Option<Vec<OnDesk<TableId>>>,
}

fn key<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<TenantKey>, D::Error> {
    let value = Value::deserialize(field)?;
    if value.is_array() || value.is_object() {
        return Err(serde::de::Error::custom("not a key"));
    }
    let key = scalar(&value).filter(|key| !key.trim().is_empty());
    Ok(key.map(TenantKey::from))
}

/// A stand-in for a listed tenant that cannot be parsed. It keeps whatever identifies the tenant.
pub fn unreadable(json: &RawValue, why: String) -> LiveTenant {
    let json: Value = json.get().parse().unwrap_or_default();
    let id = TenantId::deserialize(&json["id"]);
    let key = key(&json["external_id"]);
    let is_identified = id.is_ok() && key.is_ok();
    let id = id.unwrap_or_default();
    let name = name_or_id(json["nome"].as_str().map(Name::new), id);
    LiveTenant {
        token: Secret::new(json["token"].as_str().unwrap_or_default()),
        status: TenantStatus::Other("unreadable".to_owned()),
        gap: Some(Gap::Unreadable { why, is_identified }),
        ..LiveTenant::bare(id, key.ok().flatten(), name)
    }
}

#[derive(Deserialize)]
struct OnDesk<I> {
    id: I,
    nome: Option<Name>,
    #[serde(rename = "deskId")]
    desk: Option<DeskId>,
}

impl Tenant {
    pub fn has_contents(&self) -> bool {
        self.bi_desks.is_some() && self.bi_apps.is_some()
    }

    /// The status is returned unread, because its text must first be checked for the tenant's secrets.
    pub fn split(self) -> (LiveTenant, RawStatus) {
        let gap = (!self.has_contents()).then_some(Gap::Desks);
        let data_desks = self.dw_desks.unwrap_or_default();
        let desk_of = |table: OnDesk<TableId>| {
            let desk = data_desks.iter().find(|desk| Some(desk.id) == table.desk)?;
            Some((table.id, name_or_id(desk.nome.clone(), desk.id)))
        };
        let desks = self.bi_desks.into_iter().flatten();
        let apps = self.bi_apps.into_iter().flatten();
        let tables = self.dw_tables.into_iter().flatten();
        let read =
            |variables: Option<Variables>| variables.map_or(Some(BTreeMap::new()), Variables::read);
        let live = LiveTenant {
            id: self.id,
            external_id: self.external_id,
            name: name_or_id(self.nome, self.id),
            domain: self.dominio.filter(|domain| !domain.as_str().is_empty()),
            active: self.ativo,
            token: Secret::new(self.token.unwrap_or_default()),
            status: TenantStatus::Ready,
            variables: self.development_variables.and_then(read),
            desks: desks
                .map(|desk| (desk.id, name_or_id(desk.nome, desk.id)))
                .collect(),
            apps: apps
                .map(|app| (app.id, name_or_id(app.nome, app.id), app.desk))
                .collect(),
            table_desks: tables.filter_map(desk_of).collect(),
            gap,
        };
        let status = RawStatus {
            name: self.status,
            detail: self.status_detail,
        };
        (live, status)
    }
}

#[derive(Serialize)]
pub struct Create<'a> {
    nome: &'a Name,
    external_id: &'a TenantKey,
    ativo: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    dominio: Option<&'a Name>,
    #[serde(rename = "templateId", skip_serializing_if = "Option::is_none")]
    template: Option<TemplateId>,
    #[serde(rename = "token", skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    development_variables: Vec<VariableBody>,
}

impl<'a> Create<'a> {
    pub fn new(
        key: &'a TenantKey,
        new: &'a NewTenant,
        values: &mut SentValues,
    ) -> Result<Self, Fault> {
        let agent = match &new.agent {
            Agent::Dedicated => None,
            Agent::Shared(secret) => Some(values.secret(secret)?),
        };
        let variables = new.variables.iter().map(|each| values.initial(each));
        Ok(Self {
            nome: &new.name,
            external_id: key,
            ativo: true,
            dominio: new.domain.as_ref(),
            template: new.template,
            agent,
            development_variables: variables.collect::<Result<_, _>>()?,
        })
    }
}

/// The tenant exists once this arrives, so no part of it may fail the parse.
#[derive(Deserialize)]
pub struct CreateAnswer {
    #[serde(default)]
    data: Value,
}

impl From<CreateAnswer> for CreatedTenant {
    fn from(answer: CreateAnswer) -> Self {
        let agent_token = answer.data["agent"]["token"].as_str().map(Secret::new);
        Self {
            id: number(&answer.data["id"]).map(TenantId),
            is_new: answer.data["created"] != false,
            agent_token,
        }
    }
}

#[derive(Serialize)]
pub struct Update<'a> {
    id: TenantId,
    ativo: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    nome: Option<&'a Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dominio: Option<&'a Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    development_variables: Option<Vec<VariableBody>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<&'a Config>,
}

impl<'a> Update<'a> {
    pub fn new(
        tenant: &LiveTenant,
        update: &'a TenantUpdate,
        values: &mut SentValues,
    ) -> Result<Self, Fault> {
        let variables = update.variables.as_ref();
        let variables = variables.map(|all| all.iter().map(|each| values.variable(each)).collect());
        Ok(Self {
            id: tenant.id,
            ativo: update.active.unwrap_or(tenant.active),
            nome: update.name.as_ref(),
            dominio: update.domain.as_ref(),
            development_variables: variables.transpose()?,
            config: None,
        })
    }
}

#[derive(Deserialize)]
pub struct Configured {
    #[serde(default, deserialize_with = "present")]
    pub config: Option<Value>,
}

/// A tenant's advanced settings. They may hold secrets, so they can only be compared and sent back.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Config(serde_json::Map<String, Value>);

impl Config {
    /// `None` unless it is an object or `null`.
    pub(in crate::api) fn read(shown: Value) -> Option<Self> {
        Some(Option::deserialize(shown).ok()?.unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn with_flag(mut self, key: &str) -> Self {
        self.0.insert(key.to_owned(), true.into());
        self
    }

    pub fn without(mut self, key: &str) -> Self {
        self.0.remove(key);
        self
    }
}

#[derive(Deserialize)]
pub struct Template {
    id: TemplateId,
    nome: Option<Name>,
    #[serde(default)]
    versao: Value,
    linha: Option<Line>,
    vigente: Option<bool>,
}

#[derive(Deserialize)]
struct Line {
    nome: Option<Name>,
}

impl From<Template> for model::Template {
    fn from(template: Template) -> Self {
        Self {
            id: template.id,
            name: name_or_id(template.nome, template.id),
            line: template.linha.and_then(|line| line.nome),
            version: number(&template.versao),
            // Older versions have no product lines, and list only what can be used.
            current: template.vigente.unwrap_or(true),
        }
    }
}
