//! The tenant itself: create, rename, reactivate, repair, deactivate, delete.

use itertools::Itertools;

use super::TenantPlan;
use super::change::{Action, Change, Field, FieldName, Kind, Value};
use super::input::{Job, Mode, Stage};
use super::steps::{BringUp, Finish};
use super::template::template;
use crate::model::{
    Agent, DeclaredTenant, Diagnostic, Failure, LiveTenant, Name, NewTenant, OverriddenDomain,
    Place, RiskKind, Template, TemplateRef, TenantKey, TenantStatus, TenantUpdate,
};

pub(super) fn plan(job: Job, plan: &mut TenantPlan) {
    let (action, fields) = match (job.stage, job.observed.live) {
        (Stage::Gone, _) => return,
        (_, None) => (Action::Create, create(job, plan)),
        (Stage::Deleting, Some(live)) => {
            plan.name = Some(live.name.clone());
            plan.steps.finish = Some(Finish::Delete);
            let key = &job.declared.key;
            let message = format!("tenant {key} is deleted, and the API cannot undo that");
            plan.risk(RiskKind::DeleteTenant, None, message);
            let id = Value::text((!job.is_offline()).then_some(live.id));
            let field = Field::new(FieldName::Id, id, Value::Absent);
            (Action::Delete, vec![field])
        }
        (_, Some(live)) => (Action::Update, update(job, live, plan)),
    };
    if action == Action::Update && fields.is_empty() {
        return;
    }
    let mut change = Change::new(action, Kind::Tenant, &plan.key, fields);
    if let Some(live) = job.observed.live.filter(|_| action == Action::Delete) {
        let field = |name, old| Field::text(name, old, None);
        let domain = field(FieldName::Domain, live.domain.as_ref());
        change.removed = vec![field(FieldName::Name, Some(&live.name)), domain];
    }
    plan.changes.push(change.at(&job.declared.spec.at));
    if job.rules.mode == Mode::TenantToken {
        plan.problems
            .push(needs_client_token(job, "the tenant itself"));
    }
}

pub(super) fn needs_client_token(job: Job, what: &str) -> Diagnostic {
    let words = format!(": a tenant token cannot change {what}");
    job.diagnostic("needs-client-token", words)
        .hint("use HORUS_CLIENT_TOKEN, or leave that out of the manifest")
}

fn create(job: Job, plan: &mut TenantPlan) -> Vec<Field> {
    let spec = job.spec;
    if !job.is_offline() {
        check_creatable(job, plan);
    }
    let (template, shown) = template(job, plan);
    if let (Some(name), Some(agent)) = (&spec.name, &spec.agent) {
        plan.steps.bring_up.push(BringUp::Create(NewTenant {
            name: name.value.clone(),
            domain: spec.domain.clone(),
            template: template.map(|template| template.id),
            agent: agent.clone(),
            variables: Vec::new(),
        }));
    }
    let inactive = spec.active == Some(false);
    plan.steps.finish = inactive.then_some(Finish::Deactivate);
    let agent = match &spec.agent {
        Some(Agent::Shared(token)) => Value::Secret(token.clone()),
        dedicated => Value::text(dedicated.as_ref().map(|_| "dedicated")),
    };
    let fields = [
        (FieldName::Name, Value::text(spec.name.as_deref())),
        (FieldName::Domain, Value::text(spec.domain.as_ref())),
        (FieldName::Template, shown),
        (FieldName::Agent, agent),
    ];
    let given = fields.into_iter().filter(|(_, new)| *new != Value::Absent);
    given
        .chain(inactive.then_some((FieldName::Active, Value::Flag(false))))
        .map(|(field, new)| Field::new(field, Value::Absent, new))
        .collect()
}

fn check_creatable(job: Job, plan: &mut TenantPlan) {
    let spec = job.spec;
    if let Some(id) = &spec.id {
        let problem = job.diagnostic(
            "unknown-tenant",
            format!(": no live tenant has id {}", **id),
        );
        let hint = "a tenant with `id:` is adopted, never created";
        return plan.problems.push(problem.at(&id.at).hint(hint));
    }
    let missing = [
        ("name", spec.name.is_none()),
        ("template", spec.template.is_none()),
        ("agent", spec.agent.is_none()),
    ];
    let missing = missing.iter().filter(|(_, missing)| *missing);
    let missing = missing.map(|(key, _)| format!("`{key}`")).join(", ");
    if !check_name(job, plan) && !missing.is_empty() {
        let words = format!(" does not exist, and creating it needs {missing}");
        let hint = "add that; or, if it does exist, check the key against its external_id";
        plan.problems
            .push(job.diagnostic("cannot-create", words).hint(hint));
    }
}

/// Whether another tenant has the declared name, which must be unique on the platform.
fn check_name(job: Job, plan: &mut TenantPlan) -> bool {
    let (Some(name), Some(other)) = (&job.spec.name, job.observed.namesake) else {
        return false;
    };
    let whose = match &other.external_id {
        Some(key) => format!("live tenant {key} (id {})", other.id),
        None => format!("the live tenant with id {}", other.id),
    };
    let words = format!(": the name {} belongs to {whose}", **name);
    // A tenant with a key is another customer's, and `id` must never lead to it.
    let hint = match (&other.external_id, job.observed.live) {
        (None, None) => format!(
            "if that is this customer's tenant, write `id: {}`; otherwise choose another name",
            other.id
        ),
        _ => "choose another name, or rename that tenant too and select both".to_owned(),
    };
    let problem = job.diagnostic("name-taken", words);
    plan.problems.push(problem.at(&name.at).hint(hint));
    true
}

fn update(job: Job, live: &LiveTenant, plan: &mut TenantPlan) -> Vec<Field> {
    let (spec, key) = (job.spec, &job.declared.key);
    plan.name.get_or_insert_with(|| live.name.clone());
    let same_domain =
        |domain: &&Name| (live.domain.as_ref()).is_some_and(|live| live.is_like(domain));
    let name = spec.name.as_deref().filter(|name| **name != live.name);
    let mut update = TenantUpdate {
        name: name.cloned(),
        domain: spec.domain.as_ref().filter(|d| !same_domain(d)).cloned(),
        ..TenantUpdate::default()
    };
    if let Some(OverriddenDomain { sent, shown }) = job.observed.overridden_domain
        && *shown == live.domain
        && update.domain.take_if(|domain| domain == sent).is_some()
    {
        let warning = live.domain_overridden().in_tenant(key);
        plan.warnings.push(warning.at(&job.declared.spec.at));
    }
    let mut fields = Vec::new();
    let settings = [
        (FieldName::Name, Some(&live.name), &update.name),
        (FieldName::Domain, live.domain.as_ref(), &update.domain),
    ];
    for (field, old, new) in settings.into_iter().filter(|(.., new)| new.is_some()) {
        fields.push(Field::text(field, old, new.as_ref()));
    }
    if update.name.is_some() {
        check_name(job, plan);
    }
    plan.steps.update = (!fields.is_empty()).then_some(update);

    match (live.active, spec.active) {
        (true, Some(false)) => {
            plan.steps.finish = Some(Finish::Deactivate);
            let message = format!("tenant {key} is deactivated, and its warehouse is wiped overnight");
            plan.risk(RiskKind::DeactivateTenant, None, message);
        }
        (false, Some(true)) => {
            plan.steps.bring_up.push(BringUp::Reactivate);
            plan.warnings.push(reactivation(job));
        }
        (false, None) => plan.warnings.push(
            job.diagnostic("inactive", " is inactive, so its groups, users and credentials are left alone")
                .hint("write `active: true` to reactivate it, or `active: false` to say that this is meant"),
        ),
        (true, None | Some(true)) | (false, Some(false)) => {}
    }
    if spec.active == Some(!live.active) {
        let [old, new] = [live.active, !live.active].map(Value::Flag);
        fields.push(Field::new(FieldName::Active, old, new));
    }
    match &live.status {
        _ if job.stage == Stage::Inactive => {}
        TenantStatus::Provisioning { step: _ } => {
            plan.steps.bring_up.push(BringUp::Await);
            let [old, new] = ["provisioning", "built"].map(|state| Value::text(Some(state)));
            fields.push(Field::new(FieldName::Status, old, new));
        }
        TenantStatus::BuildFailed(failure) => fields.push(repair(job, failure, plan)),
        _ => {}
    }
    fields
}

fn reactivation(job: Job) -> Diagnostic {
    let words = " is reactivated, so its people can sign in again. Its tables are empty until `load` or `apply --load` fills them";
    let hint = match job.observed.contents {
        Some(_) => "`horus-sync access` says what each of them sees",
        None => {
            "it cannot be read while inactive: whoever is in it and undeclared stays until the next apply"
        }
    };
    job.diagnostic("reactivated", words).hint(hint)
}

fn repair(job: Job, failure: &Failure, plan: &mut TenantPlan) -> Field {
    let key = &job.declared.key;
    let step = failure.step.as_deref().unwrap_or("unknown");
    let failed = format!("failed at step {step}");
    let (template, shown) = template(job, plan);
    if let Some(template) = template {
        plan.steps.bring_up.push(BringUp::Repair(template.id));
    } else if let None | Some(TemplateRef::Default) = job.spec.template.as_deref() {
        let words = format!(" {failed}, and the manifest names none to repair it with");
        let message = ("the template of ", key, words);
        let problem = Diagnostic::new("cannot-repair", message).at(&job.declared.spec.at);
        plan.problems
            .push(problem.hint("write `template: { line: … }` or `template: { id: … }`"));
    }
    if !job.observed.never_loaded {
        let message =
            format!("repairing the template of tenant {key} empties tables that hold data");
        plan.risk(RiskKind::Overwrite, None, message);
    }
    Field::new(FieldName::Template, Value::text(Some(failed)), shown)
}

impl TenantPlan {
    /// Notes that the tenant's new name is the old one of `giver`, which the same run changes.
    pub fn take_name_from(&mut self, giver: &TenantKey, live: &LiveTenant) {
        let words = format!(
            " takes the name of tenant {giver}, so apply first renames that one to {}",
            live.interim_name()
        );
        let warning = Diagnostic::new("name-handed-over", (&self.key, words));
        self.warnings.push(warning);
        self.steps.name_from = Some(giver.clone());
    }

    /// Shows, among the tenant's own changes, that it moves to another template.
    pub fn show_upgrade(
        &mut self,
        declared: &DeclaredTenant,
        from: Option<&Template>,
        to: &Template,
    ) {
        let old = from.map_or(Value::Unknown, |from| Value::text(Some(from)));
        let field = Field::new(FieldName::Template, old, Value::text(Some(to)));
        let at = declared.spec.template.as_ref().map(|template| &template.at);
        self.add_to_own_change(field, at);
    }

    /// Keeps the move to another template that `shown` has, for a plan that takes its place.
    pub fn keep_upgrade_of(&mut self, shown: &Self) {
        for change in shown.changes.iter().filter(|c| c.kind == Kind::Tenant) {
            let is_template = |field: &&Field| field.field == FieldName::Template;
            for field in change.fields.iter().filter(is_template) {
                self.add_to_own_change(field.clone(), change.at.as_ref());
            }
        }
    }

    fn add_to_own_change(&mut self, field: Field, at: Option<&Place>) {
        match self.changes.iter_mut().find(|c| c.kind == Kind::Tenant) {
            Some(change) => change.fields.insert(0, field),
            None => {
                let change = Change::new(Action::Update, Kind::Tenant, &self.key, vec![field]);
                self.changes.insert(0, change.at(at));
            }
        }
    }
}
