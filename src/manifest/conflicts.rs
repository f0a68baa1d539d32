//! What is wrong only between tenants: one `id` for two of them, two names for one person, or two
//! secrets that read one environment variable.

use std::collections::BTreeMap;
use std::iter::repeat;

use foldhash::HashMap;
use itertools::Itertools;

use super::limits::PROBLEMS;
use crate::model::{DeclaredTenant, Diagnostic, SecretRef, TenantKey, fold};

type Tenants = BTreeMap<TenantKey, DeclaredTenant>;

pub fn check(tenants: &mut Tenants) {
    let (ids, names) = (shared_ids(tenants), differing_names(tenants));
    let secrets = shared_variables(tenants);
    for (key, _) in &ids {
        if let Some(tenant) = tenants.get_mut(key) {
            // Two entries claim this tenant, so neither may remove anyone from it.
            tenant.spec.value.users.entries.clear();
        }
    }
    for (key, problem) in ids.into_iter().chain(names).chain(secrets) {
        if let Some(tenant) = tenants.get_mut(&key)
            && tenant.problems.len() < PROBLEMS
        {
            tenant.problems.push(problem);
        }
    }
}

fn shared_ids(tenants: &Tenants) -> Vec<(TenantKey, Diagnostic)> {
    let claims = tenants
        .values()
        .filter_map(|tenant| Some((&tenant.key, tenant.spec.id.as_ref()?)));
    let mut problems = Vec::new();
    for claims in claims.into_group_map_by(|(_, id)| id.value).values() {
        for (key, id) in claims {
            if let Some((other, theirs)) = claims.iter().find(|(other, _)| other != key) {
                let message = format!("tenants {key} and {other} both have id {}", id.value);
                let problem = Diagnostic::new("duplicate-id", message).at(&id.at);
                let problem = problem.also("also given here", &theirs.at);
                let hint = "declare each live tenant once";
                problems.push(((*key).clone(), problem.hint(hint)));
            }
        }
    }
    problems
}

/// With `K_${tenant}`, tenants `a-b` and `a_b` would be given the same secret.
fn shared_variables(tenants: &Tenants) -> Vec<(TenantKey, Diagnostic)> {
    let uses = tenants
        .values()
        .flat_map(|tenant| tenant.spec.secrets().map(move |secret| (tenant, secret)));
    let mut problems = Vec::new();
    for (variable, uses) in uses.into_group_map_by(|(_, secret)| secret.env_var()) {
        let spellings = uses.iter().unique_by(|(_, secret)| fold(secret.0.as_str()));
        let spellings = spellings.take(2).collect_vec();
        for (tenant, secret) in uses.iter().unique_by(|(tenant, _)| &tenant.key) {
            let differs = |(owner, other): &&&(&DeclaredTenant, &SecretRef)| {
                owner.key != tenant.key && !other.0.is_like(&secret.0)
            };
            if let Some((owner, other)) = spellings.iter().find(differs) {
                let message = format!(
                    "secret {secret}, and secret {other} of tenant {}, both read {variable}",
                    owner.key
                );
                let problem = Diagnostic::new("secret-conflict", message).at(&tenant.spec.at);
                let hint = "if they are one secret, spell it one way; if not, rename one";
                problems.push((tenant.key.clone(), problem.hint(hint)));
            }
        }
    }
    problems
}

/// A user's name is platform-wide, so two tenants would rename them back and forth for ever.
fn differing_names(tenants: &Tenants) -> Vec<(TenantKey, Diagnostic)> {
    let named = || {
        let staying = tenants.values().filter(|tenant| !tenant.spec.deleted);
        let users = staying.flat_map(|tenant| repeat(&tenant.key).zip(&tenant.spec.users.entries));
        users.filter_map(|(key, (login, user))| {
            Some((login, (key, user.present()?.name.as_ref()?, &user.at)))
        })
    };
    if tenants.len() < 2 {
        return Vec::new();
    }
    // Two spellings of a name are enough: every use differs from at least one of them.
    let (mut firsts, mut disputed) = (HashMap::default(), HashMap::default());
    for (login, one) in named() {
        let first = *firsts.entry(login).or_insert(one);
        if first.1 != one.1 {
            disputed.entry(login).or_insert([first, one]);
        }
    }
    let problems = named().filter_map(|(login, (key, name, at))| {
        let (tenant, other, there) = disputed.get(login)?.iter().find(|other| other.1 != name)?;
        let message = format!("{login} is {name} here and {other} in tenant {tenant}");
        let problem = Diagnostic::new("name-conflict", message).at(at);
        let hint = "a user has one name across HorusBI: use the same, or leave name out";
        let problem = problem.also("named differently here", there).hint(hint);
        Some((key.clone(), problem))
    });
    problems.collect()
}
