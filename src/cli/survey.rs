//! What `plan` and `apply` share: from the command line to a plan of the selected tenants.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::flags::{Consents, Manifests, today};
use super::progress::bar;
use super::session::{Connection, Planning, Session};
use crate::model::{Desired, Pattern};
use crate::plan::{self, SavedPlan};
use crate::render::{self, Verb};
use crate::survey::{Leavers, Selection, Survey, Unmanaged};

#[derive(Debug, clap::Args)]
pub struct Scope {
    #[command(flatten)]
    pub manifests: Manifests,
    /// The Git revision or folder of the earlier manifests, to separate this change from edits made in the console
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Read only the tenants that changed since --base, blueprints included
    #[arg(long, requires = "base")]
    changed: bool,
    /// Send again the secrets and grants that the API does not show, even if they were sent before
    #[arg(long)]
    resend: bool,
    #[command(flatten)]
    consents: Consents,
    #[command(flatten)]
    pub connection: Connection,
}

impl Scope {
    /// With a `saved` plan, only its tenants are read, and each is held to it.
    pub async fn survey(
        &self,
        saved: Option<&SavedPlan>,
        verb: Verb,
        removals_only: bool,
    ) -> anyhow::Result<(Session, Survey)> {
        let manifests = &self.manifests;
        let load_base = || self.base.as_ref().map(|rev| manifests.load_base(rev));
        let (desired, base) = rayon::join(|| manifests.load(), load_base);
        let base = base.transpose()?.map(Arc::new);
        let leavers = Leavers {
            unmanaged: self.unmanaged(&desired, base.as_deref(), saved),
            removals_only,
        };
        let selection = self.selection(&desired, base.as_deref(), saved, &leavers)?;

        let how = Planning {
            consents: self.consents.with(&desired),
            resend: self.resend,
            will_write: verb == Verb::Apply,
            base: base.clone(),
            ..Planning::default()
        };
        let session = self.connection.open(manifests.folder(), desired, how)?;
        let desired = session.surveyor.desired();
        let progress = bar("Reading", "tenants");
        let mut survey = session
            .surveyor
            .survey(&selection, &leavers, &progress)
            .await?;
        let plan = &mut survey.plan;
        plan.warnings.extend(session.warnings.clone());
        if let Some(base) = &base {
            plan.mark_origins(base, desired);
            let patterns = manifests.tenants.patterns();
            plan.add_dropped(base, desired, |key| patterns.takes(key));
        }
        let consents = self.consents.with(desired);
        if !removals_only {
            plan.compare(base.as_deref(), desired, &consents, today());
        }
        if let Some(saved) = saved {
            plan.problems.extend(saved.undeclared(desired));
            saved.hold(plan, render::difference);
        }
        Ok((session, survey))
    }

    /// The unmanaged tenants that `settings.offboard` reaches in this run, if it may reach any.
    fn unmanaged(
        &self,
        desired: &Desired,
        base: Option<&Desired>,
        saved: Option<&SavedPlan>,
    ) -> Option<Unmanaged> {
        let (offboard, patterns) = (&desired.protect.offboard, self.manifests.tenants.patterns());
        let is_as_before = self.changed && base.is_some_and(|b| b.protect.offboard == *offboard);
        let names_only_declared = patterns.is_explicit()
            && !patterns.0.iter().any(Pattern::is_glob)
            && patterns.unmatched(desired.tenants.keys()).is_empty();
        let is_needless = offboard.is_empty() || is_as_before || names_only_declared;
        let saved = saved.map(|saved| saved.keys().cloned().collect());
        (desired.fatal.is_empty() && !is_needless).then_some(Unmanaged { patterns, saved })
    }

    fn selection(
        &self,
        desired: &Desired,
        base: Option<&Desired>,
        saved: Option<&SavedPlan>,
        leavers: &Leavers,
    ) -> anyhow::Result<Selection> {
        let selected = match &leavers.unmanaged {
            // Only the list of live tenants can tell whether a pattern matches nothing.
            Some(Unmanaged { patterns, .. }) => {
                let declared = desired.tenants.values();
                declared.filter(|t| patterns.takes(&t.key)).collect()
            }
            None => self.manifests.select(desired)?,
        };
        let base = base.filter(|_| self.changed);
        let saved: Option<BTreeSet<_>> = saved.map(|saved| saved.keys().collect());
        if base.is_none() && saved.is_none() && !self.manifests.tenants.patterns().is_explicit() {
            return Ok(Selection::All);
        }
        let changed = base.map(|base| plan::ChangedTenants::new(base, desired));
        let wanted = selected.into_iter().filter(|declared| {
            let is_saved = |keys: &BTreeSet<_>| keys.contains(&declared.key);
            changed.as_ref().is_none_or(|changed| changed.has(declared))
                && saved.as_ref().is_none_or(is_saved)
        });
        Ok(Selection::Only(wanted.map(|t| t.key.clone()).collect()))
    }
}
