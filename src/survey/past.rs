//! Answers `history` and `access --at`, from the history alone.

use rayon::prelude::*;

use super::TenantPatterns;
use super::audit::{Audit, Auditor};
use crate::access::{Question, some_of};
use crate::history::{Event, EventFilter, History, Past, Then, When};
use crate::model::{Desired, Diagnostic, TenantId, TenantKey};

#[derive(Default)]
pub struct Timeline {
    /// Oldest first.
    pub events: Vec<Event>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// The recorded tenants that `patterns` select, sorted by key, and a problem for each pattern that
/// selects none.
fn select(
    history: &History,
    patterns: &TenantPatterns,
) -> Result<(Vec<TenantId>, Vec<Diagnostic>), Box<Diagnostic>> {
    let keyed = history.ids()?.into_par_iter();
    let mut all: Vec<_> = keyed.map(|id| (history.key(id), id)).collect();
    all.sort();
    let keys = all.iter().flat_map(|(key, _)| key);
    let problems = patterns.unmatched(keys).into_iter();
    let hint = "the history has only the tenants that `apply` or `snapshot` has read";
    let problems = problems.map(|problem| match problem.hint {
        Some(_) => problem,
        None => problem.hint(hint),
    });
    // A file that names no tenant may be of any.
    let is_selected = |key: &Option<TenantKey>| key.as_ref().is_none_or(|key| patterns.takes(key));
    let selected = all.iter().filter(|(key, _)| is_selected(key));
    Ok((selected.map(|(_, id)| *id).collect(), problems.collect()))
}

fn no_history(history: &History) -> Diagnostic {
    let message = format!("there is no history in {}", history.folder().display());
    let hint = "`apply` and `snapshot` record it; if they have, give the same --history, and the same --api-url or --sandbox";
    Diagnostic::new("no-history", message).hint(hint)
}

pub fn timeline(
    history: &History,
    desired: &Desired,
    patterns: &TenantPatterns,
    filter: EventFilter,
) -> Result<Timeline, Box<Diagnostic>> {
    let (ids, problems) = select(history, patterns)?;
    let mut timeline = Timeline {
        problems,
        ..Timeline::default()
    };
    if ids.is_empty() && !patterns.is_explicit() {
        timeline.warnings.push(no_history(history));
    }
    let events = ids
        .par_iter()
        .map(|id| history.events(*id, filter, desired));
    for events in events.collect::<Vec<_>>() {
        match events {
            Ok(events) => timeline.events.extend(events),
            Err(problem) => timeline.problems.push(*problem),
        }
    }
    timeline.events.sort_by_key(|event| event.at);
    if let Some(user) = filter.user
        && filter.since.is_none()
        && timeline.events.is_empty()
    {
        let message = format!("the history has no user that matches {user}");
        (timeline.warnings).push(Diagnostic::new("no-such-user", message));
    }
    Ok(timeline)
}

pub fn access_at(
    history: &History,
    desired: &Desired,
    patterns: &TenantPatterns,
    question: &Question,
    when: When,
) -> Result<Audit, Box<Diagnostic>> {
    let (ids, problems) = select(history, patterns)?;
    if ids.is_empty() && !patterns.is_explicit() {
        return Err(no_history(history).into());
    }
    let auditor = Auditor {
        desired,
        question,
        day: when.day(),
    };
    let answer = |id: &TenantId| {
        history.at(*id, when.end()).map(|then| match then {
            Then::Known(past) => {
                let Past {
                    key,
                    name,
                    mut contents,
                    confirmed,
                } = *past;
                desired.renames.alias(&mut contents.catalogue);
                let mut answer = auditor.tenant(key, name, contents);
                answer.audit.confirmed = Some(confirmed);
                Ok(answer)
            }
            Then::Unknown(key, first) => Err((Some(key), first)),
            Then::Absent(created) => Err((None, created)),
        })
    };
    let (mut tenants, mut unknown, mut starts) = (Vec::new(), Vec::new(), Vec::new());
    let (mut problems, mut has_begun) = (problems, false);
    for answer in ids.par_iter().map(answer).collect::<Vec<_>>() {
        match answer {
            Ok(Ok(tenant)) => tenants.push(tenant),
            Ok(Err((key, start))) => {
                has_begun |= key.is_none() && start.is_none();
                unknown.extend(key);
                starts.extend(start);
            }
            Err(problem) => problems.push(*problem),
        }
    }
    if tenants.is_empty() && problems.is_empty() && !has_begun {
        let problem = match starts.iter().min() {
            Some(start) => Diagnostic::new(
                "before-history",
                format!("{when} is before the history, which starts at {start:.3}"),
            ),
            None => no_history(history),
        };
        return Err(problem.into());
    }

    let mut warnings = Vec::new();
    if !unknown.is_empty() {
        let tenants = some_of(unknown.iter());
        let message = format!(
            "tenant {tenants} is missing from this answer: its people were not recorded by {when}"
        );
        warnings.push(Diagnostic::new("before-history", message));
    }
    let unread = tenants.iter().map(|tenant| &tenant.audit);
    let unread = unread.filter(|t| t.confirmed.is_some_and(|c| c.datamarts.is_none()));
    if let unread @ [_, ..] = &Vec::from_iter(unread.map(|tenant| &tenant.key))[..] {
        let tenants = some_of(unread.iter());
        let message = format!(
            "in tenant {tenants}, the datamarts were not read by {when}, so grants in them are missing from this answer"
        );
        let warning = Diagnostic::new("datamarts-unknown", message);
        warnings.push(warning.hint("`snapshot` records them"));
    }
    let mut answer = auditor.answer(tenants, problems);
    answer.warnings.splice(..0, warnings);
    Ok(answer)
}
