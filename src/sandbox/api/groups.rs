//! A tenant's groups, two of which the API guards: the administrators' and the provider's.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::grant_forms::RightsView;
use super::reply::{self, Outcome, Refusal};
use super::{Scope, rights, users};
use crate::sandbox::options::Quirk;
use crate::sandbox::state::{Group, Id, Tenant};

#[derive(Deserialize)]
pub struct Write {
    id: Option<Id>,
    nome: Option<String>,
    /// Written as logins, though read as ids.
    users: Option<Vec<String>>,
    #[serde(flatten)]
    rights: rights::Input,
}

#[derive(Deserialize)]
pub struct Delete {
    id: Id,
}

#[derive(Serialize)]
struct View<'a> {
    id: Id,
    nome: &'a str,
    users: Vec<Id>,
    #[serde(flatten)]
    rights: RightsView<'a>,
}

pub fn list(Scope { tenant, env, .. }: Scope) -> Outcome {
    let mut members: HashMap<Id, Vec<Id>> = HashMap::new();
    for (&user, member) in &tenant.members {
        for &group in &member.groups {
            members.entry(group).or_default().push(user);
        }
    }
    let omitted = env.options.omissions.groups.clone();
    let is_listed = |&(&id, group): &(&Id, &Group)| {
        id != tenant.provider_group && !omitted.contains(&group.name)
    };
    let listed = env.shuffled(tenant.groups.iter().filter(is_listed));
    let views = listed.into_iter().map(|(&id, group)| View {
        id,
        nome: &group.name,
        users: env.shuffled(members.remove(&id).unwrap_or_default()),
        rights: RightsView::new(&group.rights, &tenant.catalog, env),
    });
    reply::data(views.collect::<Vec<_>>())
}

pub fn create(mut scope: Scope, body: Write) -> Outcome {
    if body.id.is_some() {
        return Err(Refusal::invalid(
            "Não é possível criar um grupo com um ID específico",
        ));
    }
    let name = body.nome.as_deref().unwrap_or_default();
    check_name(name)?;
    let id = scope.ids.general.take();
    if scope.env.has(Quirk::HalfCreatedGroups) {
        scope.tenant.groups.insert(id, Group::named(name));
        return Err(Refusal::internal());
    }
    write(&mut scope, id, body)?;
    reply::created(id, scope.env)
}

pub fn update(mut scope: Scope, body: Write) -> Outcome {
    let id = body
        .id
        .ok_or_else(|| Refusal::invalid("ID do grupo é obrigatório"))?;
    if body.users.is_some() {
        check_open(scope.tenant, id)?;
    }
    editable(scope.tenant, id)?;
    body.nome.as_deref().map(check_name).transpose()?;
    write(&mut scope, id, body)?;
    reply::done()
}

fn write(scope: &mut Scope, id: Id, body: Write) -> Result<(), Refusal> {
    let rights = body.rights.check(&scope.tenant.catalog, scope.env)?;
    let ids_of = |logins: Vec<String>| {
        logins
            .iter()
            .map(|login| users::linked(scope, login))
            .collect()
    };
    let members: Option<BTreeSet<Id>> = body.users.map(ids_of).transpose()?;

    let group = scope.tenant.groups.entry(id).or_default();
    if let Some(name) = body.nome {
        group.name = name;
    }
    rights.write(&mut group.rights);
    if let Some(members) = members {
        for (user, member) in &mut scope.tenant.members {
            if members.contains(user) {
                member.groups.insert(id);
            } else {
                member.groups.remove(&id);
            }
        }
    }
    Ok(())
}

pub fn delete(scope: Scope, body: Delete) -> Outcome {
    check_open(scope.tenant, body.id)?;
    scope.tenant.groups.remove(&body.id);
    reply::done()
}

fn check_name(name: &str) -> Result<(), Refusal> {
    if name.trim().is_empty() {
        return Err(Refusal::invalid("Nome do grupo é obrigatório"));
    }
    Ok(())
}

/// The group, if the API may touch it at all.
pub fn editable(tenant: &mut Tenant, id: Id) -> Result<&mut Group, Refusal> {
    if id == tenant.provider_group {
        return Err(Refusal::new(
            403,
            "MANAGED_BY_PROVIDER",
            "Este grupo é administrado pelo fornecedor da plataforma",
        ));
    }
    let missing = || Refusal::not_found("GROUP_NOT_FOUND", format!("Grupo {id} não encontrado"));
    tenant.groups.get_mut(&id).ok_or_else(missing)
}

/// Whether the API may also decide who is in the group.
pub fn check_open(tenant: &mut Tenant, id: Id) -> Result<(), Refusal> {
    if id == tenant.admin_group {
        return Err(Refusal::new(
            403,
            "ADMIN_GROUP_NOT_ALLOWED",
            "O grupo de administrador não pode ser atribuído pela API.",
        ));
    }
    editable(tenant, id).map(drop)
}
