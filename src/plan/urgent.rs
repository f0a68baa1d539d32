//! What does not wait for a tenant's other problems: removing people, and sending a rotated secret.

use std::collections::BTreeSet;

use super::change::{Action, Change, Kind};
use super::describe::held_by;
use super::input::Job;
use super::resolve::Resolved;
use super::{Step, TenantPlan};
use crate::model::{
    Declared, DeclaredTenant, Holder, Login, Name, Place, Protect, RiskKind, TenantContents,
    TenantSpec, Write,
};

/// The part of a tenant's [`Steps`](super::Steps) that is sent even if the tenant is stopped.
#[derive(Clone, Debug, Default)]
pub struct Urgent {
    /// The people whom `deleted`, `until` or `offboard` removes.
    pub asked: Vec<Login>,
    /// The people whom the manifests leave out. They wait while `mass-removal` is not accepted.
    pub omitted: Vec<Login>,
    /// Whether the resend of the variables changes nothing but the values of secrets.
    pub variables: bool,
    /// The credentials whose resend changes nothing but the values of secrets.
    pub credentials: BTreeSet<Name>,
    /// Nothing else was planned, so nothing else is sent.
    pub is_all: bool,
}

impl Urgent {
    pub fn keep_only_removals(&mut self) {
        self.variables = false;
        self.credentials.clear();
    }

    /// For a tenant of which the manifests may not be a true picture.
    pub(super) fn keep_only_asked(&mut self) {
        self.keep_only_removals();
        self.omitted.clear();
    }
}

impl TenantPlan {
    /// Whether `apply` sends only what is [`Urgent`].
    pub fn is_urgent_only(&self) -> bool {
        self.is_stopped() || self.steps.urgent.is_all
    }

    /// The people who are removed whatever else stops or fails.
    pub fn leavers(&self) -> Vec<&Login> {
        let Urgent { asked, omitted, .. } = &self.steps.urgent;
        let mut holds = self.held_by().filter(|risk| !risk.holds_only_edits);
        let is_mass = holds.any(|risk| risk.kind == RiskKind::MassRemoval);
        let omitted = omitted.iter().filter(|_| !is_mass);
        asked.iter().chain(omitted).collect()
    }

    /// The resends that a stopped tenant still gets.
    pub fn rotations(&self) -> Vec<Step> {
        let (steps, urgent) = (&self.steps, &self.steps.urgent);
        let variables = urgent.variables && steps.resend_variables.is_some();
        let credentials = steps.resend_credentials.iter();
        let credentials = credentials.filter(|write| urgent.credentials.contains(&write.name));
        (variables.then_some(Step::ResendVariables).into_iter())
            .chain(credentials.cloned().map(Step::Credential))
            .collect()
    }

    /// Whether a resend is among the [`rotations`](Self::rotations).
    fn is_rotation(&self, resend: &Change) -> bool {
        match resend.kind {
            Kind::Variable => self.steps.urgent.variables,
            Kind::Credential => self.steps.urgent.credentials.contains(&resend.name),
            Kind::Tenant | Kind::Group | Kind::User | Kind::Datamart => false,
        }
    }

    /// Takes what is urgent from a plan that a problem has cut short.
    pub(super) fn keep_urgent_of(&mut self, mut cut: Self, contents: Option<&TenantContents>) {
        let resends = std::mem::take(&mut cut.resends).into_iter();
        self.resends = resends.filter(|resend| cut.is_rotation(resend)).collect();
        let is_mass = |kind| kind == RiskKind::MassRemoval;
        self.risks
            .extend(cut.risks.into_iter().filter(|risk| is_mass(risk.kind)));
        self.steps.resend_variables = cut.steps.resend_variables;
        self.steps.resend_credentials = cut.steps.resend_credentials;
        for login in &cut.steps.urgent.omitted {
            self.show_removal(login, contents, None);
        }
        self.steps.urgent = cut.steps.urgent;
    }

    /// Adds a removal to a plan that has no others of its people's changes.
    pub(super) fn show_removal(
        &mut self,
        login: &Login,
        contents: Option<&TenantContents>,
        at: Option<&Place>,
    ) {
        let mut change = Change::new(Action::Delete, Kind::User, login, Vec::new());
        let holder = Holder::User(login.clone());
        change.removed = contents.map_or_default(|contents| held_by(&contents.state, &holder));
        self.changes.push(change.at(at));
        self.steps.waves[0].push(Write::RemoveUser(login.clone()));
    }

    /// Adds removals to a plan that did not look inside its tenant. `asked_at` says where a
    /// person's removal is written, if it is.
    pub fn remove_people<'a>(
        &mut self,
        contents: &TenantContents,
        asked_at: impl Fn(&Login) -> Option<&'a Place>,
    ) {
        for (label, login) in logins(contents) {
            let Some(at) = asked_at(login) else {
                continue;
            };
            self.steps.urgent.asked.push(label.clone());
            // The preview of a tenant that is not up yet has this write already.
            if !self.steps.waves[0].contains(&Write::RemoveUser(label.clone())) {
                self.show_removal(label, Some(contents), Some(at));
            }
        }
    }

    /// Takes back what `new` has put in doubt since the base. `old` is `None` if the base does not
    /// show the tenant.
    pub(super) fn doubt_urgent(&mut self, old: Option<&DeclaredTenant>, new: &DeclaredTenant) {
        let (urgent, new) = (&mut self.steps.urgent, &new.spec);
        let Some(DeclaredTenant { spec: old, .. }) = old else {
            return urgent.keep_only_removals();
        };
        if old.id != new.id {
            urgent.keep_only_asked();
        }
        let is_as_before = |name: &Name| old.credentials.get(name) == new.credentials.get(name);
        urgent.credentials.retain(is_as_before);
        let mut variables = self.resends.iter().filter(|c| c.kind == Kind::Variable);
        urgent.variables &=
            variables.all(|c| old.variables.get(&c.name) == new.variables.get(&c.name));
    }
}

/// Each live user's label, with their login. The two differ where several users share a login.
fn logins(contents: &TenantContents) -> impl Iterator<Item = (&Login, &Login)> {
    let labels = contents.state.users.keys();
    labels.map(|label| (label, contents.twins.logins.get(label).unwrap_or(label)))
}

/// The live users whom `spec` removes by name.
pub(super) fn asked(spec: &TenantSpec, contents: &TenantContents, protect: &Protect) -> Vec<Login> {
    let leaves = |(_, login): &(_, &Login)| {
        let entry = spec.users.entries.get(*login);
        entry.is_some_and(|entry| entry.value == Declared::Deleted) && !protect.user(login)
    };
    let leaving = logins(contents).filter(leaves);
    leaving.map(|(label, _)| label.clone()).collect()
}

/// The live users who go because no entry has them. Until `settings.protect.users` is written, any
/// of them may be staff.
pub(super) fn omitted(job: Job, contents: &TenantContents, resolved: &Resolved) -> Vec<Login> {
    let leaves = |(label, login): &(&Login, &Login)| {
        !resolved.after.users.contains_key(*label)
            && !job.spec.users.entries.contains_key(*login)
            && job.rules.protect.users.is_some()
    };
    let leaving = logins(contents).filter(leaves);
    leaving.map(|(label, _)| label.clone()).collect()
}
