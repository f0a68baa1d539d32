//! Which version of the vendor's product a manifest's `template` means.

use itertools::Itertools;

use super::TenantPlan;
use super::change::Value;
use super::input::Job;
use crate::model::{Diagnostic, Located, Template, TemplateRef, did_you_mean};

/// The version to send, and how to show it.
pub(super) fn template<'a>(job: Job<'a>, plan: &mut TenantPlan) -> (Option<&'a Template>, Value) {
    let Some(wanted) = &job.spec.template else {
        return (None, Value::Absent);
    };
    let found = match job.is_offline() {
        true => Ok(None),
        false => resolve_template(wanted, job.observed.templates),
    };
    match found {
        Ok(Some(template)) => (Some(template), Value::text(Some(template))),
        Ok(None) => (None, Value::text(Some(&wanted.value))),
        Err(problem) => {
            plan.problems.push(*problem);
            (None, Value::Absent)
        }
    }
}

/// The one version that `wanted` means today; `None` for the vendor's default, which is not listed.
pub fn resolve_template<'a>(
    wanted: &Located<TemplateRef>,
    templates: &'a [Template],
) -> Result<Option<&'a Template>, Box<Diagnostic>> {
    let line_of = |template: &'a Template| template.line.as_ref().unwrap_or(&template.name);
    let fits = |template: &&'a Template| match &wanted.value {
        TemplateRef::Default => false,
        TemplateRef::Id(id) => template.id == *id,
        TemplateRef::Line { line, version } => {
            line_of(template).is_like(line)
                && version.map_or(template.current, |v| template.version == Some(v))
        }
    };
    let problem = match (&wanted.value, templates.iter().filter(fits).at_most_one()) {
        (TemplateRef::Default, _) => return Ok(None),
        (_, Ok(Some(template))) => return Ok(Some(template)),
        (_, Err(several)) => {
            let message = format!(
                "template {} could be {}",
                wanted.value,
                several.format(" or ")
            );
            Diagnostic::new("ambiguous-name", message).hint("write `template: { id: … }`")
        }
        (_, Ok(None)) => {
            let close = match &wanted.value {
                TemplateRef::Line {
                    line,
                    version: None,
                } => did_you_mean(line.as_str(), templates.iter().map(line_of)),
                _ => None,
            };
            let all = templates.iter().sorted_by_key(|t| t.id).rev().take(12);
            Diagnostic::new(
                "unknown-template",
                format!("there is no template {}", wanted.value),
            )
            .hint(close.unwrap_or_else(|| format!("the platform has: {}", all.format(", "))))
        }
    };
    Err(Box::new(problem.at(&wanted.at)))
}
