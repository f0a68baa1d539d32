//! Plans one tenant: its life cycle, its settings, then who sees what and in which order.

use std::borrow::Cow;

use super::change::{Action, Change, Kind};
use super::describe::{describe, held_by};
use super::input::{Job, NeedsDatamarts, Observed, Rules, Stage};
use super::outlook::Outlook;
use super::resolve::{Resolved, resolve};
use super::{
    TenantPlan, assume, credentials, desk_tables, diff, lifecycle, lost_zeros, order, policies,
    report, risks, stale, variables,
};
use crate::access;
use crate::model::{
    DeclaredTenant, Diagnostic, Holder, Login, State, TenantContents, TenantSpec, Write,
};

pub fn tenant(
    declared: &DeclaredTenant,
    observed: &Observed,
    rules: &Rules,
) -> Result<TenantPlan, NeedsDatamarts> {
    let job = Job::new(declared, observed, rules);
    let state = observed.contents.map(|contents| &contents.state);
    let stale = stale::warning(job);
    let stop = |problems| {
        let mut plan = failed(declared, problems, state, rules);
        plan.name = plan.name.or(observed.live.map(|live| live.name.clone()));
        plan.warnings.extend(stale.clone());
        Ok(plan)
    };
    if !declared.problems.is_empty() {
        return stop(Vec::new());
    }
    let mut plan = start(declared, state, rules);
    plan.warnings.extend(stale.clone());
    lifecycle::plan(job, &mut plan);
    match job.stage {
        Stage::Gone => {}
        Stage::Deleting => offboard_only(job.spec, state, &mut plan),
        Stage::Inactive => variables::plan(job, &mut plan),
        Stage::New | Stage::Unready | Stage::Ready => {
            variables::plan(job, &mut plan);
            if let Some(contents) = contents(job) {
                plan.preview = observed.contents.is_none();
                credentials::plan(job, &contents, &mut plan);
                let resolved = resolve(job, &contents, &mut plan);
                if plan.problems.is_empty() {
                    people(job, &contents, &resolved, &mut plan)?;
                    // Datamarts are read whenever someone's access changes.
                    let may_bear = contents.has_datamarts || !plan.access.is_empty();
                    if may_bear && !plan.changes.is_empty() && !job.is_offline() {
                        let outlook = Outlook::new(resolved.after, &contents.catalogue);
                        plan.outlook = Some(outlook.into());
                    }
                    plan.accept(rules.consents, rules.today);
                    return Ok(plan);
                }
            }
        }
    }
    if !plan.problems.is_empty() {
        return stop(plan.problems);
    }
    plan.accept(rules.consents, rules.today);
    Ok(plan)
}

/// A tenant that cannot be planned. With its live `users` at hand, offboarding still goes ahead.
pub fn failed(
    declared: &DeclaredTenant,
    problems: Vec<Diagnostic>,
    users: Option<&State>,
    rules: &Rules,
) -> TenantPlan {
    let mut plan = start(declared, users, rules);
    plan.problems = [declared.problems.clone(), problems].concat();
    offboard_only(&declared.spec, users, &mut plan);
    plan
}

fn start(declared: &DeclaredTenant, users: Option<&State>, rules: &Rules) -> TenantPlan {
    let mut plan = TenantPlan::new(declared.key.clone());
    plan.name = declared.spec.name.as_deref().cloned();
    plan.warnings = declared.warnings.clone();
    let leaves = |login: &&Login| {
        users.is_some_and(|state| state.users.contains_key(*login)) && !rules.protect.user(login)
    };
    let deleted = declared.spec.users.deleted();
    plan.steps.offboard = deleted.filter(leaves).cloned().collect();
    plan
}

fn offboard_only(spec: &TenantSpec, users: Option<&State>, plan: &mut TenantPlan) {
    let Some(state) = users else { return };
    for login in &plan.steps.offboard {
        let mut change = Change::new(Action::Delete, Kind::User, login, Vec::new());
        change.removed = held_by(state, &Holder::User(login.clone()));
        plan.changes.push(change.at(spec.users.place(login)));
        plan.steps.waves[0].push(Write::RemoveUser(login.clone()));
    }
}

/// What was read, or for a tenant that cannot be read yet, what its manifest implies.
fn contents(job: Job<'_>) -> Option<Cow<'_, TenantContents>> {
    match job.observed.contents {
        Some(contents) => Some(Cow::Borrowed(contents)),
        None => job
            .stage
            .is_preview()
            .then(|| Cow::Owned(assume::preview(job))),
    }
}

fn people(
    job: Job,
    contents: &TenantContents,
    resolved: &Resolved,
    plan: &mut TenantPlan,
) -> Result<(), NeedsDatamarts> {
    let catalogue = &contents.catalogue;
    let touched = diff::Touched::between(&resolved.before, &resolved.after);
    if !contents.has_datamarts && touched.changes_access() {
        return Err(NeedsDatamarts);
    }
    let after = &resolved.after;
    let place_of = |login: &Login| job.spec.users.place(login);
    policies::check(job, contents, resolved, plan)?;
    if !catalogue.assumed {
        plan.desk_table_misses = Some(desk_tables::misses(&job.declared.desk_tables, catalogue));
    }

    let report = || report::build(job, resolved, &touched, catalogue);
    let order = |gainers: &[&Login]| order::arrange(job, resolved, &touched, contents, gainers);
    // Who gains matters to the order only where grants are known from receipts.
    let (order, report) = if resolved.has_receipts() {
        let report = report();
        (order(&report.gainers), report)
    } else {
        rayon::join(|| order(&[]), report)
    };
    let has_target = order.is_staged || report.has_unlimited || job.observed.unfinished.is_some();
    let (warnings, (target, ())) = rayon::join(
        || access::warnings(after, job.viewer(catalogue), place_of),
        || {
            rayon::join(
                || has_target.then(|| risks::target(after)),
                || describe(job, resolved, &touched, &order, plan),
            )
        },
    );
    plan.warnings.extend(warnings);
    plan.steps.target = target;
    risks::of_people(job, resolved, &report, plan);
    lost_zeros::check(job.spec, &touched, catalogue, plan);
    plan.access = report.lines;
    plan.steps.waves = order.waves;
    plan.steps.safeguards = order.safeguards;
    if plan.preview && job.stage == Stage::Unready {
        // Nobody can tell yet which of these exist.
        let created = plan
            .changes
            .iter_mut()
            .filter(|c| c.action == Action::Create);
        created.for_each(|change| change.action = Action::Update);
    }
    Ok(())
}
