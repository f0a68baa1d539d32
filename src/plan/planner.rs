//! Plans one tenant: its life cycle, its settings, then who sees what and in which order.

use std::borrow::Cow;
use std::mem::take;

use super::change::Action;
use super::describe::describe;
use super::edits::{self, ToldBy};
use super::input::{Job, NeedsDatamarts, Observed, Rules, Stage};
use super::outlook::Outlook;
use super::resolve::{Resolved, protected, resolve};
use super::{
    TenantPlan, assume, credentials, desk_tables, diff, lifecycle, lost_zeros, order, policies,
    report, risks, stale, urgent, user_names, variables,
};
use crate::access;
use crate::model::{DeclaredTenant, Diagnostic, Login, Protect, TenantContents, TenantSpec};

pub fn tenant(
    declared: &DeclaredTenant,
    observed: &Observed,
    rules: &Rules,
) -> Result<TenantPlan, NeedsDatamarts> {
    let job = Job::new(declared, observed, rules);
    let of_base = edits::of_base(job);
    let told_by = match (observed.agreed, &of_base) {
        (Some(_), _) => ToldBy::History,
        (None, Some(_)) => ToldBy::Base,
        (None, None) => ToldBy::Nothing,
    };
    let observed = &Observed {
        agreed: observed.agreed.or(of_base.as_ref()),
        ..*observed
    };
    let job = Job { observed, ..job };
    let read = observed.contents;
    let stale = stale::warning(job);
    let stop = |mut cut: TenantPlan| {
        let mut plan = failed(declared, take(&mut cut.problems), read, rules.protect);
        plan.keep_urgent_of(cut, read);
        plan.accept(rules.consents, rules.today);
        plan.name = plan.name.or(observed.live.map(|live| live.name.clone()));
        plan.warnings.extend(stale.clone());
        Ok(plan)
    };
    let mut plan = start(declared, read, rules.protect);
    if !declared.problems.is_empty() {
        return stop(plan);
    }
    plan.warnings.extend(stale.clone());
    lifecycle::plan(job, &mut plan);
    match job.stage {
        Stage::Gone => {}
        Stage::Deleting => show_asked(job.spec, read, &mut plan),
        Stage::Inactive => variables::plan(job, &mut plan),
        Stage::New | Stage::Unready | Stage::Ready => {
            variables::plan(job, &mut plan);
            if let Some(contents) = contents(job) {
                plan.preview = observed.contents.is_none();
                credentials::plan(job, &contents, &mut plan);
                let mut resolved = resolve(job, &contents, &mut plan);
                let edits = edits::merge(job, told_by, &mut resolved, &mut plan);
                plan.steps.urgent.omitted = urgent::omitted(job, &contents, &resolved);
                if let Some(problem) = observed.unread {
                    plan.problems = vec![problem.clone()];
                }
                if plan.problems.is_empty() {
                    let earlier = plan.warnings.len();
                    people(job, &contents, &resolved, &mut plan)?;
                    if let Some(edits) = edits {
                        edits.settle(job, &contents, &resolved, &mut plan);
                    }
                    let of_names = user_names::warnings(job, &resolved, &plan);
                    plan.warnings.splice(earlier..earlier, of_names);
                    edits::warn_of_unseen(job, &contents, &mut plan);
                    // Datamarts are read whenever someone's access changes.
                    let may_bear = contents.has_datamarts || !plan.access.is_empty();
                    if may_bear && !plan.changes.is_empty() && !job.is_offline() {
                        let outlook = Outlook::new(resolved.after, &contents.catalogue);
                        plan.outlook = Some(outlook.into());
                    }
                    plan.accept(rules.consents, rules.today);
                    return Ok(plan);
                }
                let omitted = plan.steps.urgent.omitted.len();
                risks::mass_removal(job, &resolved.before, omitted, &mut plan);
            }
        }
    }
    if !plan.problems.is_empty() {
        return stop(plan);
    }
    plan.accept(rules.consents, rules.today);
    Ok(plan)
}

/// A tenant that cannot be planned. With its users `read`, the removals by name still go ahead.
pub fn failed(
    declared: &DeclaredTenant,
    problems: Vec<Diagnostic>,
    read: Option<&TenantContents>,
    protect: &Protect,
) -> TenantPlan {
    let mut plan = start(declared, read, protect);
    plan.problems = [declared.problems.clone(), problems].concat();
    show_asked(&declared.spec, read, &mut plan);
    plan
}

/// A plan of the removals that `deleted`, `until` and `offboard` ask for, and of nothing else.
pub fn removals(
    declared: &DeclaredTenant,
    mut problems: Vec<Diagnostic>,
    read: Option<&TenantContents>,
    protect: &Protect,
) -> TenantPlan {
    let users = &declared.spec.users;
    let refused = users.deleted().filter(|login| protect.user(login));
    problems.extend(refused.filter_map(|login| Some(protected(login, users.place(login)?))));
    let mut plan = failed(declared, problems, read, protect);
    plan.steps.urgent.is_all = true;
    plan
}

fn start(
    declared: &DeclaredTenant,
    read: Option<&TenantContents>,
    protect: &Protect,
) -> TenantPlan {
    let mut plan = TenantPlan::new(declared.key.clone());
    plan.name = declared.spec.name.as_deref().cloned();
    plan.warnings = declared.warnings.clone();
    plan.steps.urgent.asked =
        read.map_or_default(|read| urgent::asked(&declared.spec, read, protect));
    plan
}

fn show_asked(spec: &TenantSpec, read: Option<&TenantContents>, plan: &mut TenantPlan) {
    for login in plan.steps.urgent.asked.clone() {
        plan.show_removal(&login, read, spec.users.place(&login));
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
    policies::check(job, contents, resolved, plan)?;
    if !catalogue.assumed {
        plan.desk_table_misses = Some(desk_tables::misses(&job.declared.desk_tables, catalogue));
    }

    let (warnings, ()) = rayon::join(
        || access::warnings(after, job.viewer(catalogue), job.spec),
        || changes(job, contents, resolved, &touched, plan),
    );
    plan.warnings.extend(warnings);
    if job.observed.server.stores_filters == Some(false)
        && (plan.steps.waves.iter().flatten()).any(|write| write.restricts(&resolved.before))
    {
        let words = " gets no filter, because doctor found that this server does not store them";
        let hint = "ask HorusBI support, and then run doctor --scratch again";
        plan.problems
            .push(job.diagnostic("filters-dropped", words).hint(hint));
    }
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

/// The plan for a part of the way from the live state to the declared one.
pub(super) fn part(job: Job, contents: &TenantContents, resolved: &Resolved) -> TenantPlan {
    let mut plan = TenantPlan::new(job.declared.key.clone());
    let touched = diff::Touched::between(&resolved.before, &resolved.after);
    changes(job, contents, resolved, &touched, &mut plan);
    plan
}

/// The changes between the two states, with their access lines, risks and writes.
fn changes(
    job: Job,
    contents: &TenantContents,
    resolved: &Resolved,
    touched: &diff::Touched,
    plan: &mut TenantPlan,
) {
    let catalogue = &contents.catalogue;
    let report = || report::build(job, resolved, touched, catalogue);
    let order = |gainers: &[&Login]| order::arrange(job, resolved, touched, contents, gainers);
    // Who gains matters to the order only where grants are known from receipts.
    let (order, report) = if resolved.has_receipts() {
        let report = report();
        (order(&report.gainers), report)
    } else {
        rayon::join(|| order(&[]), report)
    };
    let has_target = order.is_staged || report.has_unlimited || job.observed.unfinished.is_some();
    let (target, ()) = rayon::join(
        || has_target.then(|| risks::target(&resolved.after)),
        || describe(job, resolved, touched, &order, plan),
    );
    plan.steps.target = target;
    risks::of_people(job, resolved, &report, plan);
    super::sql::check(job, contents, resolved, plan);
    lost_zeros::check(job.spec, touched, catalogue, plan);
    plan.access = report.lines;
    plan.steps.waves = order.waves;
    plan.steps.safeguards = order.safeguards;
}
