//! What an import leaves unmanaged, told once for all the tenants that it holds for.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::ExportOptions;
use super::adopt::{Adopted, needs_a_param};
use super::tenant::{SECRET_CREDENTIAL, SECRET_VARIABLE};
use crate::model::{Agent, Desired, Diagnostic, TenantKey, first_of};

/// How many names a warning lists.
const SHOWN: usize = 5;

pub fn of(adopted: &[Adopted], loaded: &Desired, options: &ExportOptions) -> Vec<Diagnostic> {
    let mut gaps = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for one in adopted {
        for (gap, things) in &one.newcomer.gaps {
            let is_a_value = [SECRET_VARIABLE, SECRET_CREDENTIAL].contains(gap);
            // A blueprint may manage a variable that could not be read, as a secret.
            let is_managed = |name: &&String| {
                *gap == SECRET_VARIABLE && one.spec.variables.entries.contains_key(&***name)
            };
            let things = things.iter().filter(|name| !is_managed(name)).collect_vec();
            if !things.is_empty() && (options.with_values || !is_a_value) {
                let (tenants, all) = gaps.entry(gap).or_default();
                tenants.push(&one.newcomer.naming.key);
                all.extend(things);
            }
        }
    }
    let gaps = gaps.into_iter().map(|((why, instead), (keys, things))| {
        let things = things.into_iter().unique().collect_vec();
        let message = format!(
            "{}: {}: {why}",
            tenants(&keys),
            first_of(SHOWN, things.iter())
        );
        Diagnostic::new("import-gap", message).hint(format!("the manifest says {instead}"))
    });

    let secrets = adopted.iter().flat_map(|one| {
        // The agent's token is needed only to create a tenant.
        let secrets = one.spec.secrets().skip(usize::from(matches!(
            one.spec.agent,
            Some(Agent::Shared(_))
        )));
        secrets.map(|secret| (&one.newcomer.naming.key, secret.env_var()))
    });
    let (keys, variables): (Vec<_>, Vec<_>) = secrets.unzip();
    let secrets = (!keys.is_empty()).then(|| {
        let keys = keys.into_iter().dedup().collect_vec();
        let variables = variables.into_iter().unique().collect_vec();
        let variables = first_of(SHOWN, variables.iter());
        let message = format!(
            "{}: the blueprints name secrets, which import cannot read: {variables}",
            tenants(&keys)
        );
        let hint = "set each to the value that HorusBI has now, because the next apply may send it";
        Diagnostic::new("import-secrets", message).hint(hint)
    });

    let mut params = BTreeMap::<_, (Vec<_>, _)>::new();
    for tenant in adopted
        .iter()
        .filter_map(|one| loaded.tenants.get(&one.newcomer.naming.key))
    {
        for problem in tenant
            .problems
            .iter()
            .filter(|problem| needs_a_param(problem))
        {
            let [_, lack] = problem.message.wording();
            let (keys, _) = params.entry(lack).or_insert((Vec::new(), &problem.at));
            keys.push(&tenant.key);
        }
    }
    let params = params.into_iter().map(|(lack, (mut keys, at))| {
        keys.dedup();
        let each = if keys.len() > 1 { "each of " } else { "" };
        let message = format!("{each}{}{lack}, which a policy needs", tenants(&keys));
        let hint =
            "HorusBI does not have its value: add it under the tenant's params before you plan";
        Diagnostic::new("import-param", message).at(at).hint(hint)
    });
    gaps.chain(secrets).chain(params).collect()
}

fn tenants(keys: &[&TenantKey]) -> String {
    match keys {
        [key] => format!("tenant {key}"),
        _ => format!("tenants {}", first_of(SHOWN, keys.iter())),
    }
}
