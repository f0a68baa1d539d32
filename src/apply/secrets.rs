//! Checks, before a tenant's first write, that every secret which its writes carry is at hand.

use itertools::Itertools;

use crate::model::{Missing, SecretRef, Secrets, ValueSpec, VariableWrite};
use crate::plan::{Kind, Plan, TenantPlan};

/// A secret that a change lacks stops its tenant. A resend whose secret is unset is dropped with a
/// warning, while an empty one is always an error.
pub fn check_secrets(plan: &mut Plan, secrets: &Secrets) {
    for tenant in &mut plan.tenants {
        check_tenant(tenant, secrets);
    }
}

pub(crate) fn check_tenant(plan: &mut TenantPlan, secrets: &Secrets) {
    // A tenant that has failed already sends no secret but the rotated ones.
    let has_failed = !plan.problems.is_empty();
    if has_failed && plan.rotations().is_empty() {
        return;
    }
    let (key, steps) = (&plan.key, &mut plan.steps);
    let lacking = |needed: Vec<&SecretRef>| {
        let needed = needed.into_iter().sorted().dedup();
        let lacking = needed.filter_map(|secret| Some((secrets.get(secret).err()?, secret)));
        let explained = lacking.map(|(how, secret)| (how, how.explain(secret).in_tenant(key)));
        explained.collect_vec()
    };
    let problems = lacking(steps.secrets()).into_iter().filter(|_| !has_failed);
    plan.problems.extend(problems.map(|(_, problem)| problem));

    let mut is_skipped = |what: &str, needed: Vec<&SecretRef>| {
        let lacking = lacking(needed);
        for (missing, mut problem) in lacking.iter().cloned() {
            if missing == Missing::Empty {
                plan.problems.push(problem);
            } else {
                let words = format!(", so the resend of {what} is skipped");
                problem.message = (problem.message, words).into();
                plan.warnings.push(problem);
            }
        }
        !lacking.is_empty()
    };
    let variables = steps.resend_variables.iter().flatten();
    if is_skipped(
        "the variables",
        variables.flat_map(VariableWrite::secrets).collect(),
    ) {
        steps.resend_variables = None;
        plan.resends.retain(|resend| resend.kind != Kind::Variable);
    }
    let skipped = steps.resend_credentials.extract_if(.., |write| {
        let needed = write.fields.values().filter_map(ValueSpec::secret);
        is_skipped(&format!("credential {}", write.name), needed.collect())
    });
    for write in skipped {
        (plan.resends).retain(|r| (r.kind, &r.name) != (Kind::Credential, &write.name));
    }
}
