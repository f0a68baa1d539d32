//! Who will be in the tenant, and in which groups.

use super::Resolved;
use super::groups::Groups;
use super::names::Resolver;
use crate::access::some_of;
use crate::model::{
    Diagnostic, GroupKind, Located, Login, Name, Names, Place, State, Twins, User, UserSpec,
};

/// The code of the warning that `only_declared` has spared someone.
pub const USERS_LEFT: &str = "users-left";

pub(super) fn resolve(
    names: &mut Resolver,
    groups: &Groups,
    twins: &Twins,
    resolved: &mut Resolved,
) {
    let job = names.job;
    let (section, protect) = (&job.spec.users, job.rules.protect);
    let (before, after) = (&*resolved.before, &resolved.after);
    let mut users = Vec::with_capacity(section.entries.len());
    for (login, entry) in &section.entries {
        let old = before.users.get(login);
        if protect.user(login) {
            names.problem(protected(login, &entry.at));
        } else if let Some(spec) = entry.present() {
            let user = declared(names, groups, after, spec, old);
            users.push((login.clone(), user));
        }
    }

    let (mut removed, mut sheltered) = (Vec::new(), Vec::new());
    let undeclared = before.users.iter();
    for (login, old) in undeclared.filter(|(login, _)| !section.entries.contains_key(*login)) {
        let real = twins.logins.get(login).unwrap_or(login);
        if section.entries.contains_key(real) {
            // `deleted: true` removes everyone who has the login. Any other entry is an error.
            continue;
        }
        if section.whole && !protect.user(real) {
            if !old.groups.is_disjoint(&groups.protected) {
                sheltered.push(login);
            } else {
                // The merge puts back someone whom the console added, if the tenant keeps its edits.
                let agreed = job
                    .observed
                    .agreed
                    .filter(|_| job.spec.keeps_console_edits());
                if agreed.is_none_or(|agreed| agreed.users.contains_key(login)) {
                    removed.push(login);
                }
                if !job.rules.only_declared {
                    continue;
                }
            }
        }
        let user = User {
            groups: still_there(old, after),
            ..old.clone()
        };
        users.push((login.clone(), user));
    }

    let warnings = &mut names.plan.warnings;
    if !sheltered.is_empty() {
        let people = some_of(sheltered.iter());
        let words = format!(" keeps {people}: undeclared, but in a protected or provider's group");
        let hint = "to remove them, write `deleted: true`; if they are your staff, list them in settings.protect.users";
        warnings.push(job.diagnostic("protected-member", words).hint(hint));
    }
    let people = some_of(removed.iter());
    if !removed.is_empty() && job.rules.only_declared {
        let words = format!(" still has {people}: undeclared, and not in the plan that was shown");
        let warning = Diagnostic::new(USERS_LEFT, (&job.declared.key, words));
        warnings.push(warning.hint("apply again to remove them"));
    } else if !removed.is_empty() && protect.users.is_none() {
        let words = format!(
            " would lose {people}, but settings.protect.users is not written, and the API lists your own staff among a tenant's users"
        );
        let hint = "list your staff's logins under settings.protect.users in horus.yaml; write `[]` if there are none";
        names.problem(job.diagnostic("protect-unset", words).hint(hint));
    }
    resolved.after.users = users.into_iter().collect();
}

pub(in crate::plan) fn protected(login: &Login, at: &Place) -> Diagnostic {
    let message = format!("user {login} is protected, so no manifest may change or remove them");
    let hint =
        "remove this entry; to remove them from every tenant, list them in settings.offboard";
    Diagnostic::new("protected", message).at(at).hint(hint)
}

/// Membership that is not managed still ends with the group.
fn still_there(old: &User, after: &State) -> Names {
    let stays = |label: &&Name| after.groups.contains_key(*label);
    old.groups.iter().filter(stays).cloned().collect()
}

fn declared(
    names: &mut Resolver,
    groups: &Groups,
    after: &State,
    spec: &UserSpec,
    old: Option<&User>,
) -> User {
    let UserSpec {
        name,
        password: _,
        until: _,
        groups: written,
        rights,
    } = spec;
    let member_of = match written {
        None => old.map(|old| still_there(old, after)).unwrap_or_default(),
        Some(written) => {
            let mut member_of = old.map_or_default(|old| &old.groups & &groups.protected);
            for name in written {
                match groups.find(names, name) {
                    Some(label) if !groups.protected.contains(&label) => {
                        member_of.insert(label);
                    }
                    Some(label) if !member_of.contains(&label) => {
                        cannot_join(names, after, &label, name)
                    }
                    _ => {}
                }
            }
            member_of
        }
    };
    User {
        name: name.clone().or_else(|| old?.name.clone()),
        groups: member_of,
        rights: names.rights(rights, old.map(|old| &old.rights)),
    }
}

/// Skipping a protected group is harmless unless the person was counting on its restrictions.
fn cannot_join(names: &mut Resolver, after: &State, label: &Name, written: &Located<Name>) {
    let Some(group) = after.groups.get(label).filter(|_| names.is_first(written)) else {
        return;
    };
    let grants = group.rights.tables.known();
    let restricts = group.kind == GroupKind::Ordinary
        && !names.job.is_offline()
        && (!group.rights.hide_apps.is_empty() || grants.is_none_or(|tables| !tables.is_empty()));
    let message = format!("group {label} is protected, so no manifest can put anyone in it");
    let complaint = Diagnostic::new("protected", message)
        .at(&written.at)
        .hint("give that membership in the HorusBI console, and remove it here");
    match restricts {
        true => names.problem(complaint),
        false => names.plan.warnings.push(complaint),
    }
}
