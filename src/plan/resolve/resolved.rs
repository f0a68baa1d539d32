//! The state before and the state after, with what the manifests own of each holder.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Holder, Login, Name, Names, Place, RightsSpec, State, TenantSpec, Trust, like};

pub(in crate::plan) struct Resolved<'a> {
    /// The live state, with renamed groups already under their new labels.
    pub before: Cow<'a, State>,
    pub after: State,
    pub(super) spec: &'a TenantSpec,
    /// By label, the name under which a group is declared, present or deleted.
    pub(super) declared_as: BTreeMap<Name, &'a Name>,
    /// By new label, the live label of each renamed group.
    pub(super) renamed: BTreeMap<Name, Name>,
    /// By declared label, the live label of each datamart that was renamed in the console.
    pub(super) renamed_datamarts: BTreeMap<Name, Name>,
    /// The groups whose membership is outside the diff.
    pub protected: Names,
    /// By datamart, the grants that become blocks because they are not declared.
    pub(super) revoked: BTreeMap<Name, BTreeSet<(Holder, Name)>>,
    pub(super) from_receipt: &'a BTreeMap<Holder, Trust>,
}

impl<'a> Resolved<'a> {
    /// The same tenant between two other states. With no `before`, it starts from the live one.
    pub fn between(&self, before: Option<State>, after: State) -> Resolved<'_> {
        Resolved {
            before: before.map_or(Cow::Borrowed(&self.before), Cow::Owned),
            after,
            spec: self.spec,
            declared_as: self.declared_as.clone(),
            renamed: self.renamed.clone(),
            renamed_datamarts: self.renamed_datamarts.clone(),
            protected: self.protected.clone(),
            revoked: self.revoked.clone(),
            from_receipt: self.from_receipt,
        }
    }

    /// Two states of which `spec` declares nothing.
    pub fn undeclared(before: &'a State, after: State, spec: &'a TenantSpec) -> Self {
        static NO_RECEIPTS: BTreeMap<Holder, Trust> = BTreeMap::new();
        Self {
            before: Cow::Borrowed(before),
            after,
            spec,
            declared_as: BTreeMap::new(),
            renamed: BTreeMap::new(),
            renamed_datamarts: BTreeMap::new(),
            protected: Names::new(),
            revoked: BTreeMap::new(),
            from_receipt: &NO_RECEIPTS,
        }
    }

    /// What the manifests own of a holder; `None` if it is not declared.
    pub fn owned(&self, holder: &Holder) -> Option<&'a RightsSpec> {
        match holder {
            Holder::Group(label) => {
                Some(&self.spec.groups.get(self.declared_as.get(label)?)?.rights)
            }
            Holder::User(login) => Some(&self.spec.users.get(login)?.rights),
        }
    }

    pub fn owns_tables(&self, holder: &Holder) -> bool {
        self.owned(holder).is_some_and(|spec| spec.tables.is_some())
    }

    pub fn owns_membership(&self, login: &Login) -> bool {
        let spec = self.spec.users.get(login);
        spec.is_some_and(|spec| spec.groups.is_some())
    }

    pub fn place(&self, holder: &Holder) -> Option<&'a Place> {
        match holder {
            Holder::Group(label) => self.spec.groups.place(self.declared_as.get(label)?),
            Holder::User(login) => self.spec.users.place(login),
        }
    }

    pub fn datamart_place(&self, label: &Name) -> Option<&'a Place> {
        Some(&like(&self.spec.datamarts, label)?.at)
    }

    /// The label by which the API client knows a group.
    pub fn live_label(&self, label: &Name) -> Name {
        self.renamed.get(label).unwrap_or(label).clone()
    }

    pub fn live_datamart(&self, label: &Name) -> Name {
        self.renamed_datamarts.get(label).unwrap_or(label).clone()
    }

    pub fn is_revoked(&self, datamart: &Name, grant: &(Holder, Name)) -> bool {
        let revoked = self.revoked.get(datamart);
        revoked.is_some_and(|revoked| revoked.contains(grant))
    }

    pub fn live_holder(&self, holder: &Holder) -> Holder {
        match holder {
            Holder::Group(label) => Holder::Group(self.live_label(label)),
            Holder::User(_) => holder.clone(),
        }
    }

    /// `None` where the holder's grants do not come from a receipt.
    pub fn trust(&self, holder: &Holder) -> Option<Trust> {
        self.from_receipt.get(&self.live_holder(holder)).copied()
    }

    pub fn has_receipts(&self) -> bool {
        !self.from_receipt.is_empty()
    }
}
