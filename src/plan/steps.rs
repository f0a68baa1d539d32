//! One tenant's writes, in the order in which they are safe to send.

use super::{Safeguards, Urgent};
use crate::model::{
    Agent, CredentialWrite, NewTenant, Outgoing, SecretRef, TemplateId, TenantKey, TenantUpdate,
    ValueSpec, VariableWrite, Write,
};

/// The writes of one wave may go in any order, and any subset of them is safe. A wave starts only
/// when the one before it is whole. Only a datamart waits within its wave, for an owner created there.
pub type Waves = [Vec<Write>; 5];

/// The fields stand in the order of sending.
#[derive(Clone, Debug, Default)]
pub struct Steps {
    /// With any of these, the rest is a preview, good only for checking secrets: bring the tenant
    /// up, plan it again with `only_declared`, and send that plan's steps.
    pub bring_up: Vec<BringUp>,
    pub update: Option<TenantUpdate>,
    /// The tenant of the same run that has the wanted name, and gives it up first.
    pub name_from: Option<TenantKey>,
    pub credentials: Vec<CredentialWrite>,
    pub waves: Waves,
    /// What may be sent besides the waves, and within them.
    pub safeguards: Safeguards,
    /// The whole list, when no variable changes but a protected one is due.
    pub resend_variables: Option<Vec<VariableWrite>>,
    pub resend_credentials: Vec<CredentialWrite>,
    pub finish: Option<Finish>,
    /// All that a stopped tenant is sent. Each of these writes is among the others as well.
    pub urgent: Urgent,
    /// Names the filters that the waves lead to. Half-way there a person can hold their old and
    /// their new filters at once, and dropping the old ones would look like a new `unfilter`. So
    /// `apply` keeps this with the receipts from before wave 1 until after wave 5, and a plan that
    /// is given it back as [`Observed::unfinished`](super::Observed::unfinished) asks no consent
    /// for reaching the same filters.
    pub target: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BringUp {
    Create(NewTenant),
    Reactivate,
    /// Wait until it is no longer `provisioning`.
    Await,
    /// Apply this template again, over one that failed part-way.
    Repair(TemplateId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    Deactivate,
    Delete,
}

impl Steps {
    /// How many writes there are, bar those of a stopped tenant.
    pub fn len(&self) -> usize {
        self.bring_up.len()
            + usize::from(self.update.is_some())
            + self.credentials.len()
            + self.waves.iter().map(Vec::len).sum::<usize>()
            + usize::from(self.resend_variables.is_some())
            + self.resend_credentials.len()
            + usize::from(self.finish.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0 && self.safeguards.unchecked.is_empty()
    }

    /// The secrets that the changes carry, resends aside.
    pub fn secrets(&self) -> Vec<&SecretRef> {
        let mut secrets = Vec::new();
        for step in &self.bring_up {
            if let BringUp::Create(new) = step {
                secrets.extend(new.variables.iter().flat_map(VariableWrite::secrets));
                if let Agent::Shared(token) = &new.agent {
                    secrets.push(token);
                }
            }
        }
        let variables = self
            .update
            .iter()
            .flat_map(|u| u.variables.iter().flatten());
        secrets.extend(variables.flat_map(VariableWrite::secrets));
        let fields = self.credentials.iter().flat_map(|c| c.fields.values());
        secrets.extend(fields.filter_map(ValueSpec::secret));
        secrets.extend(self.waves.iter().flatten().filter_map(|write| match write {
            Write::CreateUser(user) => user.password.as_ref(),
            _ => None,
        }));
        secrets
    }
}

impl VariableWrite {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let values = [&self.value].into_iter().chain(self.overrides.values());
        values.filter_map(|value| match value {
            Outgoing::Declared(value) => value.secret(),
            Outgoing::Kept(_) => None,
        })
    }
}
