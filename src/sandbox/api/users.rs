//! A tenant's users, which are links to platform-wide accounts, and their login URLs.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::grant_forms::RightsView;
use super::reply::{self, Outcome, Refusal};
use super::{Env, Request, Scope, groups, rights, time};
use crate::sandbox::options::{Flaw, Quirk};
use crate::sandbox::state::{Account, CONSULTANT, Id, Member, SUPPORT};

#[derive(Deserialize)]
pub struct Write {
    login: String,
    nome: Option<String>,
    password: Option<String>,
    groups: Option<BTreeSet<Id>>,
    #[serde(flatten)]
    rights: rights::Input,
}

#[derive(Deserialize)]
pub struct Login {
    login: String,
}

#[derive(Serialize)]
pub struct Person<'a> {
    id: Id,
    login: &'a str,
    nome: &'a str,
}

impl<'a> From<&'a Account> for Person<'a> {
    fn from(account: &'a Account) -> Self {
        Self {
            id: account.id,
            login: &account.login,
            nome: &account.name,
        }
    }
}

#[derive(Serialize)]
struct View<'a> {
    #[serde(flatten)]
    person: Person<'a>,
    ultimo_login: Option<String>,
    groups: Vec<Id>,
    #[serde(flatten)]
    rights: RightsView<'a>,
}

/// A made-up one depends only on the login: most are recent, some are months old, and some are missing.
pub fn last_login(member: &Member, account: &Account, env: &Env) -> Option<String> {
    let made_up = || {
        if !env.options.sample_logins {
            return None;
        }
        let [kind, age, ..]: [u8; 32] = Sha256::digest(&account.login).into();
        let hours = match kind % 6 {
            0 => return None,
            3 => 24 * (100 + i64::from(age)),
            _ => i64::from(age),
        };
        Some(env.started - SignedDuration::from_hours(hours))
    };
    member.last_login.or_else(made_up).map(time)
}

pub fn list(scope: Scope, request: &Request) -> Outcome {
    let (tenant, accounts, env) = (scope.tenant, scope.accounts, scope.env);
    let login = request
        .filter("email", env)
        .or_else(|| request.filter("login", env));
    let ids = match (login, request.filter("id", env)) {
        (Some(login), _) => Vec::from_iter(accounts.with_login(&login)),
        (None, Some(id)) => Vec::from_iter(id.parse().ok()),
        (None, None) => env.shuffled(tenant.members.keys().copied()),
    };
    let views = ids.into_iter().filter_map(|id| {
        let member = tenant.members.get(&id)?;
        let shown = |id: &Id| {
            let omitted = &env.options.omissions.memberships;
            tenant
                .groups
                .get(id)
                .is_some_and(|group| !omitted.contains(&group.name))
        };
        let groups: Vec<_> = member.groups.iter().copied().filter(shown).collect();
        let account = accounts.get(id)?;
        Some(View {
            person: account.into(),
            ultimo_login: last_login(member, account, env),
            groups: env.shuffled(groups),
            rights: RightsView::new(&member.rights, &tenant.catalog, env),
        })
    });
    reply::data(views.collect::<Vec<_>>())
}

pub fn create(mut scope: Scope, body: Write) -> Outcome {
    if body.login.trim().is_empty() {
        return Err(Refusal::invalid("Login é obrigatório"));
    }
    let account = account(&scope, &body.login);
    if account.is_some_and(|id| scope.tenant.members.contains_key(&id)) {
        return Err(Refusal::new(
            409,
            "USER_LOGIN_TAKEN",
            "Login já está cadastrado",
        ));
    }
    if let Some(seats) = scope.env.options.seats
        && scope.tenant.seats_taken() >= seats
        && !matches!(account, Some(SUPPORT | CONSULTANT))
    {
        return Err(Refusal::no_seat(seats));
    }
    let id = write(&mut scope, account, body)?;
    reply::created(id, scope.env)
}

pub fn update(mut scope: Scope, body: Write) -> Outcome {
    let id = linked(&scope, &body.login)?;
    write(&mut scope, Some(id), body)?;
    reply::done()
}

/// Links the account, making it first if there is none, and writes the fields that were sent.
fn write(scope: &mut Scope, account: Option<Id>, body: Write) -> Result<Id, Refusal> {
    let Scope {
        tenant,
        accounts,
        ids,
        env,
    } = scope;
    for &group in body.groups.iter().flatten() {
        groups::check_open(tenant, group)?;
    }
    let rights = body.rights.check(&tenant.catalog, env)?;

    let id = account.unwrap_or_else(|| {
        let id = ids.general.take();
        accounts.insert(Account {
            id,
            name: body.login.clone(),
            login: body.login,
            password: body.password,
        });
        id
    });
    if let Some(name) = body.nome {
        accounts.rename(id, name);
    }
    let former = tenant.former_members.remove(&id);
    let merged = former
        .as_ref()
        .filter(|_| env.has_flaw(Flaw::MergedOldRights));
    let (old_groups, old_desks) =
        merged.map_or_default(|old| (old.groups.clone(), old.rights.desks.clone()));
    let member = tenant
        .members
        .entry(id)
        .or_insert_with(|| former.unwrap_or_default());
    if let Some(groups) = body.groups {
        member
            .groups
            .retain(|&group| group == tenant.admin_group || group == tenant.provider_group);
        member.groups.extend(groups);
    }
    rights.write(&mut member.rights);
    member.groups.extend(old_groups);
    member.rights.desks.extend(old_desks);
    Ok(id)
}

pub fn remove(scope: Scope, body: Login) -> Outcome {
    let id = linked(&scope, &body.login)?;
    let tenant = scope.tenant;
    tenant
        .former_members
        .extend(tenant.members.remove_entry(&id));
    reply::done()
}

pub fn login(scope: Scope, body: Login) -> Outcome {
    scope.require_active()?;
    let id = linked(&scope, &body.login)?;
    let Scope { tenant, env, .. } = scope;
    // Nobody opens the URL here, so making it counts as the visit.
    tenant
        .members
        .entry(id)
        .and_modify(|member| member.last_login = Some(env.now));
    let token = env.digest(&tenant.token, id);
    let url = format!("https://{}/auth/api/{token}?showMenu=0", tenant.domain);
    reply::bare(json!({ "success": true, "token": token, "url": url }))
}

pub fn linked(scope: &Scope, login: &str) -> Result<Id, Refusal> {
    let id = account(scope, login).filter(|id| scope.tenant.members.contains_key(id));
    id.ok_or_else(|| Refusal::not_found("USER_NOT_FOUND", "Usuário não encontrado"))
}

fn account(scope: &Scope, login: &str) -> Option<Id> {
    let account = scope.accounts.get(scope.accounts.with_login(login)?)?;
    (account.login == login || !scope.env.has(Quirk::CaseSensitiveLogins)).then_some(account.id)
}
