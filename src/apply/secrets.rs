//! Checks, before a tenant's first write, that every secret which its writes carry is at hand.

use std::collections::BTreeSet;

use crate::model::{
    CredentialWrite, Diagnostic, Missing, SecretRef, Secrets, ValueSpec, VariableWrite,
};
use crate::plan::{Kind, Plan, TenantPlan};

/// A secret that a change lacks stops its tenant. A resend whose secret is unset is dropped with a
/// warning, while an empty one is always an error.
pub fn check_secrets(plan: &mut Plan, secrets: &Secrets) {
    for tenant in &mut plan.tenants {
        check_tenant(tenant, secrets);
    }
}

pub(crate) fn check_tenant(plan: &mut TenantPlan, secrets: &Secrets) {
    if !plan.problems.is_empty() {
        return;
    }
    let key = plan.key.clone();
    let lacking = |needed: BTreeSet<SecretRef>| -> Vec<(Missing, Diagnostic)> {
        let lacks = |secret| {
            let missing = secrets.get(secret).err()?;
            Some((missing, missing.explain(secret).in_tenant(&key)))
        };
        needed.iter().filter_map(lacks).collect()
    };
    let problems = lacking(plan.steps.secrets().into_iter().cloned().collect());
    plan.problems
        .extend(problems.into_iter().map(|(_, problem)| problem));

    let mut can_resend = |what: String, needed| {
        let lacking = lacking(needed);
        for (missing, problem) in &lacking {
            match missing {
                Missing::Empty => plan.problems.push(problem.clone()),
                Missing::Unset => plan.warnings.push(Diagnostic {
                    message: (
                        problem.message.clone(),
                        format!(", so the resend of {what} is skipped"),
                    )
                        .into(),
                    ..problem.clone()
                }),
            }
        }
        lacking.is_empty()
    };
    if let Some(list) = &plan.steps.resend_variables {
        let needed = list
            .iter()
            .flat_map(VariableWrite::secrets)
            .cloned()
            .collect();
        if !can_resend("the variables".to_owned(), needed) {
            plan.steps.resend_variables = None;
            plan.resends.retain(|resend| resend.kind != Kind::Variable);
        }
    }
    let mut kept = Vec::new();
    for write in &plan.steps.resend_credentials {
        let CredentialWrite { name, fields, .. } = write;
        let needed = fields
            .values()
            .filter_map(ValueSpec::secret)
            .cloned()
            .collect();
        match can_resend(format!("credential {name}"), needed) {
            true => kept.push(write.clone()),
            false => (plan.resends).retain(|r| (r.kind, &r.name) != (Kind::Credential, name)),
        }
    }
    plan.steps.resend_credentials = kept;
}
