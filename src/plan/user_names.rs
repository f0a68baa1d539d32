//! Warns where a plan sends a person's name, which HorusBI shares among all its tenants.

use super::input::Job;
use super::resolve::Resolved;
use super::{FieldName, Object, TenantPlan};
use crate::access::some_of;
use crate::model::Diagnostic;

/// It goes by the finished plan, since a change that is held or a console edit that stays sends no name.
pub(super) fn warnings(job: Job, resolved: &Resolved, plan: &TenantPlan) -> Vec<Diagnostic> {
    let section = &job.spec.users;
    let (mut renamed, mut named) = (Vec::new(), Vec::new());
    for change in plan.changes.iter().filter(|change| !change.held) {
        if change.fields.iter().any(|f| f.field == FieldName::Name)
            && let Some(Object::User(login)) = change.target()
            && let Some(new) = resolved.after.users.get(&login)
        {
            match resolved.before.users.get(&login) {
                Some(old) if old.name.is_some() => renamed.push(login),
                None if new.name.is_some() && !job.is_offline() => named.push(login),
                _ => {}
            }
        }
    }
    let mut warnings = Vec::new();
    if let Some(first) = renamed.first() {
        let people = some_of(renamed.iter());
        let message = format!("the name of {people} changes in every tenant of the platform");
        let warning = Diagnostic::new("platform-rename", message).at(section.place(first));
        warnings.push(warning.hint("leave `name` out to keep it as it is"));
    }
    if let Some(first) = named.first() {
        let words = " gets new users with a `name`: an account that already has the login takes that name, in every tenant of the platform";
        let hint = "leave `name` out for whoever also uses HorusBI through another company";
        let warning = job.diagnostic("platform-rename", words);
        warnings.push(warning.at(section.place(first)).hint(hint));
    }
    warnings
}
