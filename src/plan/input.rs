//! What the planner is given, and how its caller learns what to read.

use std::collections::BTreeMap;

use jiff::civil::Date;

use crate::access::Viewer;
use crate::model::{
    Agreed, Catalogue, CatalogueEntry, Consent, Decision, DeclaredTenant, Desired, Diagnostic,
    LiveTenant, Login, Message, Miss, Name, OverriddenDomain, Protect, SentSlots, ServerFacts,
    Template, TemplateRef, TenantContents, TenantKey, TenantSpec, TenantStatus, UpgradeStep,
    Upgrading, Write,
};

/// What holds for every tenant of a run.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub protect: &'a Protect,
    /// From `allow:` and `--allow`.
    pub consents: &'a [Consent],
    pub today: Date,
    pub mode: Mode,
    /// For the plan that follows a bring-up: nothing is removed by omission, since the plan that
    /// was shown could not name it. A warning counts what is left for the next run.
    pub only_declared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    ClientToken,
    /// The tenant's own settings and variables are out of reach.
    TenantToken,
    Offline,
}

/// What was read for one tenant.
#[derive(Clone, Copy, Default)]
pub struct Observed<'a> {
    /// `None` if there is no such tenant.
    pub live: Option<&'a LiveTenant>,
    /// Where [`Stage::needs_contents`], with credentials, function rights and datamarts if declared.
    pub contents: Option<&'a TenantContents>,
    /// Where [`Stage::needs_templates`].
    pub templates: &'a [Template],
    /// Where [`Stage::is_preview`]: a built, active tenant that declares the same template.
    pub sibling: Option<(&'a TenantKey, &'a Catalogue)>,
    /// Another live tenant that has the declared name.
    pub namesake: Option<&'a LiveTenant>,
    /// For a tenant whose build failed: it is known that none of its tables was ever loaded.
    pub never_loaded: bool,
    pub sent: Option<&'a SentSlots>,
    /// What `doctor` has found out about the server.
    pub server: ServerFacts,
    pub overridden_domain: Option<&'a OverriddenDomain>,
    /// The [`Steps::target`](super::Steps::target) of a recent apply that did not finish.
    pub unfinished: Option<&'a str>,
    /// An upgrade that has begun, or is about to.
    pub upgrading: Option<&'a Upgrading>,
    /// In a diff, what the base's `catalogue.yaml` lists for the tenant.
    pub base_catalogue: Option<&'a Catalogue>,
    /// In a diff, the tenant as the base declares it.
    pub base_spec: Option<&'a TenantSpec>,
    /// Why a read failed. The contents then have the users and groups, and maybe nothing else.
    pub unread: Option<&'a Diagnostic>,
    /// From the tenant's history, if it has one.
    pub agreed: Option<&'a Agreed>,
    /// What was sent, or was about to be, since the last `apply` that was read back whole.
    pub sent_writes: &'a [Write],
    /// Whether the plan is to have [`TenantPlan::agreed`](super::TenantPlan::agreed).
    pub remembers: bool,
    /// The manifests of `--base`, which stand in for a history that the tenant lacks.
    pub base: Option<&'a Desired>,
    /// The latest decision of an access review on each person.
    pub decisions: Option<&'a BTreeMap<Login, Decision>>,
    /// Whether the plan is to have [`TenantPlan::merge`](super::TenantPlan::merge).
    pub keeps_states: bool,
    /// The plan is for `upgrade`.
    pub is_upgrade: bool,
}

/// Everything that planning one tenant reads.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub declared: &'a DeclaredTenant,
    pub spec: &'a TenantSpec,
    pub observed: &'a Observed<'a>,
    pub rules: &'a Rules<'a>,
    pub stage: Stage,
}

impl<'a> Job<'a> {
    pub fn new(declared: &'a DeclaredTenant, observed: &'a Observed, rules: &'a Rules) -> Self {
        Self {
            declared,
            spec: &declared.spec,
            observed,
            rules,
            stage: Stage::of(declared, observed.live),
        }
    }

    /// A diagnostic that starts with "tenant KEY" and points at the tenant's entry.
    pub fn diagnostic(&self, code: &'static str, words: impl Into<Message>) -> Diagnostic {
        Diagnostic::new(code, (&self.declared.key, words)).at(&self.declared.spec.at)
    }

    /// Whose names these are, for "no desk X in …".
    pub fn owner(&self) -> Message {
        let key = &self.declared.key;
        match self.observed.sibling {
            Some((sibling, _)) if self.observed.contents.is_none() => {
                let words = format!(", judging by tenant {sibling} of the same template");
                (key, words).into()
            }
            _ => key.into(),
        }
    }

    /// For the report, its risks and the policies.
    pub fn viewer<'c>(&self, catalogue: &'c Catalogue) -> Viewer<'c> {
        Viewer::new(catalogue, self.rules.today).with_desk_tables(&self.declared.desk_tables)
    }

    /// Whether a template has come, or is coming, whose access is not settled yet. What people reach
    /// because of it is not live, since its tables are still empty.
    pub fn is_mid_upgrade(&self) -> bool {
        let upgrading = self.observed.upgrading;
        upgrading.is_some_and(|upgrading| upgrading.reached != UpgradeStep::Filtered)
    }

    /// The tables that nobody reaches before this change: an upgrade or the catalogue brings them.
    pub fn coming_tables<'c>(&self, catalogue: &'c Catalogue) -> Vec<&'c Name> {
        let renames = &self.declared.renames;
        match (self.observed.upgrading, self.observed.base_catalogue) {
            (Some(begun), _) if self.is_mid_upgrade() => begun.new_tables(catalogue, renames),
            (_, Some(old)) => {
                let renamed = renames.tables_in(catalogue);
                (catalogue.tables.labels())
                    .filter(|label| old.tables.find(label) == Err(Miss::Nothing))
                    .filter(|label| !renamed.contains(label))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The entry of `catalogue.yaml` that stands in for the tenant, which it does only offline.
    pub fn catalogue_entry(&self) -> Option<&'a CatalogueEntry> {
        let entry = self.declared.catalogue.as_deref();
        entry.filter(|_| self.is_offline())
    }

    /// The tenant as the base declares it. HorusBI knows no `until`, so only this shows one move.
    pub fn base_spec(&self) -> Option<&'a TenantSpec> {
        let of_base = || self.observed.base?.tenants.get(&self.declared.key);
        let sound = || of_base().filter(|old| old.problems.is_empty());
        (self.observed.base_spec).or_else(|| Some(&sound()?.spec.value))
    }

    /// The last day of this person's access, before the change and after it.
    pub fn until(&self, login: &Login) -> [Option<Date>; 2] {
        let new = self.spec.until(login);
        let base = self.base_spec();
        [base.map_or(new, |base| base.until(login)), new]
    }

    /// Whether the other changes may go ahead while a console edit is held. A diff sends nothing, and
    /// an upgrade must not fill a table whose filter is among the changes that wait.
    pub fn may_send_part(&self) -> bool {
        !self.is_offline() && !self.observed.is_upgrade && !self.is_mid_upgrade()
    }

    pub fn is_offline(&self) -> bool {
        self.rules.mode == Mode::Offline
    }
}

/// Someone's access changes, and the report needs the datamarts: read them and plan again.
#[derive(Debug)]
pub struct NeedsDatamarts;

/// Where a tenant stands, which decides what can be read and planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Declared deleted, and not there.
    Gone,
    Deleting,
    New,
    /// Half built, or being reactivated.
    Unready,
    /// Inactive, and to stay so. Its token may be refused.
    Inactive,
    Ready,
}

impl Stage {
    pub fn of(declared: &DeclaredTenant, live: Option<&LiveTenant>) -> Self {
        let spec = &declared.spec;
        match live {
            None if spec.deleted => Self::Gone,
            None => Self::New,
            Some(_) if spec.deleted => Self::Deleting,
            Some(live) if !live.active && spec.active != Some(true) => Self::Inactive,
            Some(live) if !live.active || !live.status.is_built() => Self::Unready,
            Some(_) => Self::Ready,
        }
    }

    pub fn is_preview(self) -> bool {
        matches!(self, Self::New | Self::Unready)
    }

    /// Whether it is whole, and only has to be made active.
    pub fn is_reactivated(declared: &DeclaredTenant, live: &LiveTenant) -> bool {
        declared.problems.is_empty()
            && live.status.is_built()
            && Self::of(declared, Some(live)) == Self::Unready
    }

    pub fn needs_contents(declared: &DeclaredTenant, live: Option<&LiveTenant>) -> bool {
        let spec = &declared.spec;
        let offboards = spec.users.deleted().next().is_some();
        let declares_inside = spec.users.is_written()
            || spec.groups.is_written()
            || !spec.credentials.is_empty()
            || !spec.datamarts.is_empty()
            || spec.admins.is_some()
            || !declared.policies.is_empty();
        match Self::of(declared, live) {
            Self::Ready if declared.problems.is_empty() => declares_inside,
            Self::Ready | Self::Deleting => offboards && live.is_some_and(|live| live.active),
            Self::Gone | Self::New | Self::Unready | Self::Inactive => false,
        }
    }

    pub fn needs_templates(declared: &DeclaredTenant, live: Option<&LiveTenant>) -> bool {
        let template = declared.spec.template.as_deref();
        declared.problems.is_empty()
            && Self::of(declared, live).is_preview()
            && live.is_none_or(|live| matches!(live.status, TenantStatus::BuildFailed(_)))
            && template.is_some_and(|template| *template != TemplateRef::Default)
    }
}
