//! Where a tenant's data comes from: its credentials and variables, beside those of the base and
//! of other tenants.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::{
    DeclaredTenant, Desired, RiskKind, SecretRef, TenantKey, TenantSpec, ValueSpec, finder,
};
use crate::plan::credentials::{names_the_source, repointed};
use crate::plan::{Action, Change, Field, FieldName, Kind, Plan, TenantPlan, Value};

pub(super) fn is_data_source(change: &Change) -> bool {
    matches!(change.kind, Kind::Credential | Kind::Variable)
}

/// Finds what `spec` writes for one field of a credential or variable.
fn written<'a>(spec: &'a TenantSpec) -> impl Fn(&Change, &Field) -> Option<&'a ValueSpec> {
    let (variables, credentials) = (finder(&spec.variables.entries), finder(&spec.credentials));
    move |change, field| match &field.field {
        FieldName::Credential(name) => credentials(&change.name)?.get(name),
        FieldName::Override(agent) => variables(&change.name)?.present()?.overrides.get(agent),
        _ => Some(&variables(&change.name)?.present()?.value),
    }
}

/// The plan's changes to data sources, with old values from the base. The API cannot show that a
/// secret has another name, so to a plan that is a resend; here it is a change.
pub(super) fn with_old_values(
    old: &DeclaredTenant,
    new: &DeclaredTenant,
    plan: &TenantPlan,
) -> Vec<Change> {
    let sides = [old, new].map(|side| written(&side.spec));
    let all = plan.changes.iter().chain(&plan.resends);
    let all = all
        .filter(|change| is_data_source(change))
        .filter_map(|change| {
            let fields = change.fields.iter().filter_map(|field| {
                let [before, after] = sides.each_ref().map(|written| written(change, field));
                let old = match (before, after) {
                    (Some(ValueSpec::Secret(a)), Some(ValueSpec::Secret(b)))
                        if a.env_var() == b.env_var() =>
                    {
                        return None;
                    }
                    _ if before == after && change.action == Action::Resend => return None,
                    // A value that becomes a secret was one all along.
                    (Some(ValueSpec::Text(_)), Some(ValueSpec::Secret(_))) => {
                        Value::Hidden("".into())
                    }
                    (Some(before), _) if Some(before) != after => before.into(),
                    _ => field.old.clone(),
                };
                Some(Field {
                    old,
                    ..field.clone()
                })
            });
            let mut change = Change {
                fields: fields.collect(),
                ..change.clone()
            };
            if change.action == Action::Resend {
                change.action = Action::Update;
                change.fields.first()?;
            }
            Some(change)
        });
    all.collect()
}

/// By their variables, the secrets that are some tenants' own: those that no blueprint shares out.
pub(super) struct SecretOwners<'a> {
    owners: HashMap<String, BTreeSet<&'a TenantKey>>,
    has_base: bool,
}

/// The secrets that a tenant's data is reached with.
fn source_secrets(spec: &TenantSpec) -> impl Iterator<Item = &SecretRef> {
    let fields = spec.credentials.values().flat_map(|fields| fields.values());
    let variables = spec
        .variables
        .present()
        .flat_map(|(_, spec)| spec.secrets());
    fields.filter_map(ValueSpec::secret).chain(variables)
}

/// The secrets that the plan puts where HorusBI has nothing yet.
fn first_sent(plan: &TenantPlan) -> impl Iterator<Item = &SecretRef> {
    let fields = plan.changes.iter().filter(|change| is_data_source(change));
    fields
        .flat_map(|change| &change.fields)
        .filter_map(|field| match (&field.old, &field.new) {
            (Value::Absent, Value::Secret(secret)) => Some(secret),
            _ => None,
        })
}

impl<'a> SecretOwners<'a> {
    pub fn new(base: Option<&'a Desired>, head: &'a Desired, plan: &Plan) -> Self {
        let mut owners = HashMap::<_, BTreeSet<_>>::default();
        for revision in base.into_iter().chain([head]) {
            for (key, tenant) in &revision.tenants {
                let passwords = tenant
                    .spec
                    .users
                    .present()
                    .flat_map(|(_, user)| &user.password);
                let variables = source_secrets(&tenant.spec)
                    .chain(passwords)
                    .map(SecretRef::env_var);
                for variable in variables.filter(|v| !revision.revision.shared_secrets.contains(v))
                {
                    owners.entry(variable).or_default().insert(key);
                }
            }
        }
        // With no base, a secret belongs to the tenants that have it live.
        for tenant in plan.tenants.iter().filter(|_| base.is_none()) {
            for secret in first_sent(tenant) {
                owners
                    .entry(secret.env_var())
                    .or_default()
                    .remove(&tenant.key);
            }
        }
        Self {
            owners,
            has_base: base.is_some(),
        }
    }

    /// The secrets of other tenants that this one starts to use, in words.
    fn borrowed(
        &self,
        old: Option<&DeclaredTenant>,
        new: &DeclaredTenant,
        plan: &TenantPlan,
    ) -> Vec<String> {
        let started = match self.has_base {
            true => source_secrets(&new.spec).collect_vec(),
            false => first_sent(plan).collect_vec(),
        };
        let had = old.iter().flat_map(|old| source_secrets(&old.spec));
        let had: BTreeSet<String> = had.map(SecretRef::env_var).collect();
        let borrowed = started.into_iter().filter_map(|secret| {
            let variable = Some(secret.env_var()).filter(|variable| !had.contains(variable))?;
            let owner = self
                .owners
                .get(&variable)?
                .iter()
                .find(|key| ***key != new.key)?;
            Some(format!(
                "it starts to use secret {secret}, which tenant {owner} has"
            ))
        });
        borrowed.unique().collect()
    }
}

/// Raises `data-source`, once for all its reasons. `sources` are from [`with_old_values`].
pub(super) fn raise_risk(
    plan: &mut TenantPlan,
    old: Option<&DeclaredTenant>,
    sources: Option<&[Change]>,
    head: &Desired,
    owners: &SecretOwners,
) {
    let Some(new) = head.tenants.get(&plan.key) else {
        return;
    };
    if !plan.problems.is_empty() || new.spec.deleted {
        return;
    }
    let (was, is) = (old.map(|old| written(&old.spec)), written(&new.spec));
    let had = old.map(|old| finder(&old.spec.credentials));
    let was_filled = |change: &&Change| {
        change.kind == Kind::Credential
            && had.as_ref().is_some_and(|had| had(&change.name).is_some())
    };
    let credentials = sources.into_iter().flatten().filter(was_filled);
    let reasons = credentials.filter_map(|change| {
        let fields = change.fields.iter().filter(|field| {
            let before = was.as_ref().and_then(|was| was(change, field));
            before != is(change, field)
                && (names_the_source(&field.field) || before.is_some_and(|b| b.secret().is_some()))
        });
        repointed(&change.name, fields.map(|field| &field.field))
    });
    let mut reasons = reasons.collect_vec();
    // What the base tells covers what the planner found in HorusBI, drift aside.
    let found = plan
        .risks
        .extract_if(.., |risk| risk.kind == RiskKind::DataSource);
    let found = found.map(|risk| risk.reason).collect_vec();
    if reasons.is_empty() {
        reasons = found;
    }
    reasons.extend(owners.borrowed(old, new, plan));
    if !reasons.is_empty() {
        plan.risk(RiskKind::DataSource, None, reasons.join("; "));
    }
}
