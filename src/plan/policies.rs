//! Checks a tenant's policies and `admins`, and says what to write to accept each finding.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::ToSpan;
use jiff::civil::Date;

use super::TenantPlan;
use super::input::{Job, NeedsDatamarts};
use super::resolve::Resolved;
use super::waivers::{in_yaml, waiver_entry};
use crate::access::{Breach, PolicyCheck, Unknowns};
use crate::model::{Diagnostic, Login, TenantContents};

/// People named for one policy in one tenant; the rest are counted.
const MOST_NAMED: usize = 20;

/// How long the waiver that a message offers lasts.
const SUGGESTED_DAYS: i64 = 90;

pub(super) fn check(
    job: Job,
    contents: &TenantContents,
    resolved: &Resolved,
    plan: &mut TenantPlan,
) -> Result<(), NeedsDatamarts> {
    let (after, catalogue) = (&resolved.after, &contents.catalogue);
    let is_exempt = |login: &Login| {
        let admins = job.spec.admins.as_ref();
        job.rules.protect.user(login) || admins.is_some_and(|admins| admins.contains(login))
    };
    let check = PolicyCheck {
        policies: &job.declared.policies,
        spec: job.spec,
        after,
        before: (!plan.preview && !job.is_mid_upgrade()).then_some(&*resolved.before),
        unknowns: match job.is_offline() || plan.preview {
            true => Unknowns::Pass,
            false => Unknowns::Fail,
        },
        today: job.rules.today,
    };
    let results = check.run(job.viewer(catalogue), is_exempt);
    if results.needs_datamarts && !contents.has_datamarts {
        return Err(NeedsDatamarts);
    }
    plan.problems.extend(results.problems);
    if !catalogue.assumed {
        plan.coverage.look_in_live(check.policies, after, catalogue);
    }
    plan.coverage.people = results.covered;

    let admins = after.users.iter().filter(|(_, user)| after.is_admin(user));
    let strangers: BTreeSet<&Login> = admins
        .map(|(login, _)| login)
        .filter(|login| !is_exempt(login))
        .collect();
    let admins_line = admins_line(job, &strangers);
    if let Some(expected) = &job.spec.admins {
        plan.live_breaches.extend(strangers.iter().map(|login| {
            let message = format!("{login} is an administrator, and is not in admins");
            let hint = format!("take that away in HorusBI's console, or write {admins_line}");
            Diagnostic::new("undeclared-admin", message)
                .at(&expected.at)
                .hint(hint)
        }));
    }

    let by_policy = results
        .breaches
        .chunk_by(|a, b| a.policy.spot() == b.policy.spot());
    for breaches in by_policy {
        let (standing, new): (Vec<_>, Vec<_>) = breaches.iter().partition(|b| b.is_standing);
        let hint = |breach: &Breach| match strangers.contains(breach.login) {
            true => format!(
                "if they are meant to be an administrator, write in the tenant {admins_line}"
            ),
            false => waiver_hint(job, breach),
        };
        plan.problems.extend(diagnostics(job, &new, hint));
        plan.live_breaches.extend(diagnostics(job, &standing, hint));
    }
    let to_waive = results
        .breaches
        .iter()
        .filter(|b| !strangers.contains(b.login));
    plan.coverage.waivers = to_waive
        .map(|breach| (breach.policy.spot(), waiver(job, breach.login)))
        .collect();
    Ok(())
}

/// The first breaches of one written policy, and a count of the rest.
fn diagnostics(job: Job, all: &[&Breach], hint: impl Fn(&Breach) -> String) -> Vec<Diagnostic> {
    let problem = |breach: &Breach, text: String| {
        let name = &breach.policy.name;
        Diagnostic::new("policy", format!("policy \"{name}\": {text}"))
    };
    let (named, rest) = all.split_at(all.len().min(MOST_NAMED));
    let named = named.iter().map(|breach| {
        let (policy, login, how) = (breach.policy, breach.login, &breach.how);
        let text = match breach.from {
            Some(day) => format!("{login}, from {day} when a grant has expired, {how}"),
            None => format!("{login} {how}"),
        };
        let problem = problem(breach, text).hint(hint(breach));
        match job.spec.users.place(login) {
            Some(place) => problem
                .at(place)
                .also("the policy", &policy.written.name.at),
            None => problem.at(&policy.written.name.at),
        }
    });
    let counted = rest.first().map(|breach| {
        let text = format!("{} more people break it", rest.len());
        problem(breach, text).at(&breach.policy.written.name.at)
    });
    named.chain(counted).collect()
}

/// `admins: [a, b]`, with everyone who is an administrator and not protected.
fn admins_line(job: Job, strangers: &BTreeSet<&Login>) -> String {
    let expected = job.spec.admins.iter().flat_map(|admins| admins.iter());
    let logins = expected.merge(strangers.iter().copied());
    format!(
        "`admins: [{}]`",
        logins.map(|login| in_yaml(login.as_str())).format(", ")
    )
}

fn waiver_hint(job: Job, breach: &Breach) -> String {
    let entry = waiver_entry(&waiver(job, breach.login));
    let waive = match breach.policy.written.waive {
        None => format!("for now write in the policy `waive: {{ {entry} }}`"),
        Some(_) => format!("for now let the policy's waive have `{entry}`"),
    };
    match job.spec.users.place(breach.login) {
        Some(_) => format!("change their access, or {waive}"),
        None => format!(
            "they are not in the manifests: declare them, list them in settings.protect.users, or {waive}"
        ),
    }
}

fn waiver(job: Job, login: &Login) -> (String, Date) {
    let until = job.rules.today.saturating_add(SUGGESTED_DAYS.days());
    (format!("{}:{login}", job.declared.key), until)
}
