//! Reads what one tenant's plan needs, and plans it.

use std::sync::Arc;

use super::compute;
use super::matching::Fleet;
use super::{Seen, Sibling, Surveyor};
use crate::api::Error;
use crate::model::{
    DeclaredTenant, Diagnostic, Gap, LiveTenant, RiskKind, Template, TenantContents, TenantKey,
    TenantStatus,
};
use crate::observe::{Evidence, ReadOptions, TenantRecords};
use crate::plan::{self, NeedsDatamarts, Observed, Stage, TenantPlan};
use crate::receipts::Signer;

/// One tenant to plan, with what is known so far. It owns it all, to cross to another thread.
pub(crate) struct Subject {
    pub key: TenantKey,
    pub live: Option<LiveTenant>,
    /// It is read if it is needed and not here.
    pub reading: Option<TenantRecords>,
    /// See [`plan::Rules::only_declared`].
    pub only_declared: bool,
    pub(super) namesake: Option<LiveTenant>,
    pub(super) sibling: Option<Sibling>,
    pub(super) templates: Arc<[Template]>,
    pub(super) never_loaded: bool,
}

impl Subject {
    pub fn new(declared: &DeclaredTenant, live: Option<LiveTenant>) -> Self {
        Self {
            key: declared.key.clone(),
            live,
            reading: None,
            only_declared: false,
            namesake: None,
            sibling: None,
            templates: Arc::default(),
            never_loaded: false,
        }
    }

    fn seen(self) -> Seen {
        Seen {
            live: self.live,
            reading: self.reading,
        }
    }
}

impl Surveyor {
    /// Reads and plans one tenant that is already found, as after a change to its template.
    pub async fn again(&self, declared: &DeclaredTenant, live: LiveTenant) -> (TenantPlan, Seen) {
        self.tenant(Subject::new(declared, Some(live))).await
    }

    /// The vendor's templates, read once a run.
    pub async fn templates(&self) -> Result<Arc<[Template]>, Error> {
        let read = async || self.reader().templates().await.map(Arc::from);
        self.0.templates.get_or_init(read).await.clone()
    }

    pub(crate) async fn tenant(&self, mut subject: Subject) -> (TenantPlan, Seen) {
        let Some(declared) = self.desired().tenants.get(&subject.key) else {
            return (TenantPlan::new(subject.key.clone()), subject.seen());
        };
        let unread = |error: Error| error.cannot(format_args!("read tenant {}", declared.key));
        if let Err(error) = self.read(declared, &mut subject).await {
            return self.failed(declared, subject, unread(error)).await;
        }
        // The second round has the datamarts, so there is no third.
        loop {
            let surveyor = self.clone();
            let planned;
            (planned, subject) = compute(move || (surveyor.plan(&subject), subject)).await;
            let (live, reading) = match (planned, &subject.live, &mut subject.reading) {
                (Ok(plan), ..) => return (plan, subject.seen()),
                (_, Some(live), Some(reading)) if reading.datamarts.is_none() => (live, reading),
                _ => {
                    let message = format!("the datamarts of tenant {} are unread", declared.key);
                    let problem = Diagnostic::new("api-failed", message);
                    return self.failed(declared, subject, problem).await;
                }
            };
            match TenantRecords::datamarts(self.reader(), live).await {
                Ok(datamarts) => reading.datamarts = Some(datamarts),
                Err(error) => return self.failed(declared, subject, unread(error)).await,
            }
        }
    }

    async fn read(&self, declared: &DeclaredTenant, subject: &mut Subject) -> Result<(), Error> {
        if let Some(listed) = &subject.live
            && (listed.gap != Some(Gap::Desks) || Stage::needs_contents(declared, Some(listed)))
        {
            subject.live = Some(self.reader().complete(listed).await?);
        }
        let (reader, live) = (self.reader(), subject.live.as_ref());
        if Stage::needs_templates(declared, live) && !reader.has_tenant_token() {
            subject.templates = self.templates().await?;
        }
        let Some(tenant) = live else { return Ok(()) };
        if matches!(tenant.status, TenantStatus::BuildFailed(_)) {
            // Tables that cannot be read may hold data.
            let tables = reader.tables(tenant).await;
            subject.never_loaded = tables.is_ok_and(|all| all.iter().all(|t| t.was_never_loaded()));
        }
        if Stage::is_reactivated(declared, tenant) {
            // Its token may be refused until it is active. Its plan is then a preview.
            let extras = ReadOptions {
                datamarts: true,
                ..ReadOptions::of(&declared.spec)
            };
            subject.reading = TenantRecords::take(reader, tenant, &extras).await.ok();
        } else if subject.reading.is_none() && Stage::needs_contents(declared, live) {
            let only_offboards = declared.spec.deleted || !declared.problems.is_empty();
            let mut extras = ReadOptions::of(&declared.spec);
            // After a bring-up the people are still to come, and their report needs the datamarts.
            extras.datamarts |=
                subject.only_declared && declared.spec.users.present().next().is_some();
            subject.reading = Some(match only_offboards {
                true => TenantRecords::of_users(reader, tenant).await?,
                false => TenantRecords::take(reader, tenant, &extras).await?,
            });
        }
        Ok(())
    }

    fn plan(&self, subject: &Subject) -> Result<TenantPlan, NeedsDatamarts> {
        let Some(declared) = self.desired().tenants.get(&subject.key) else {
            return Ok(TenantPlan::new(subject.key.clone()));
        };
        let evidence = subject.live.as_ref().map(|live| self.evidence(live));
        let known = subject.live.as_ref().zip(evidence.as_ref());
        let sent = known.map(|(live, evidence)| {
            let signer = self.signer(declared, live);
            signer.sent(&evidence.receipts, evidence.now, evidence.resend)
        });
        let contents = self.contents(subject);
        let observed = Observed {
            live: subject.live.as_ref(),
            contents: contents.as_ref(),
            templates: &subject.templates,
            sibling: subject.sibling.as_deref().map(|(key, names)| (key, names)),
            namesake: subject.namesake.as_ref(),
            never_loaded: subject.never_loaded,
            sent: sent.as_ref(),
            unfinished: evidence.as_ref().and_then(|e| e.receipts.unfinished(e.now)),
        };
        let mut plan = plan::tenant(declared, &observed, &self.rules(subject.only_declared))?;
        if subject.only_declared {
            // The plan before the bring-up had consent for this, or a tenant with no data to lose.
            plan.risks
                .retain(|risk| risk.kind != RiskKind::DeactivateTenant);
        }
        Ok(plan)
    }

    /// Offboarding does not wait for the rest of the tenant to be readable.
    async fn failed(
        &self,
        declared: &DeclaredTenant,
        mut subject: Subject,
        problem: Diagnostic,
    ) -> (TenantPlan, Seen) {
        let offboards = declared.spec.users.deleted().next().is_some();
        if let (true, None, Some(live)) = (offboards, &subject.reading, &subject.live) {
            subject.reading = TenantRecords::of_users(self.reader(), live).await.ok();
        }
        let users = self.contents(&subject).map(|contents| contents.state);
        let plan = plan::failed(declared, vec![problem], users.as_ref(), &self.rules(false));
        (plan, subject.seen())
    }

    fn contents(&self, subject: &Subject) -> Option<TenantContents> {
        let live = subject.live.as_ref()?;
        Some(
            subject
                .reading
                .as_ref()?
                .contents(live, &self.evidence(live)),
        )
    }

    pub(crate) fn evidence(&self, live: &LiveTenant) -> Evidence {
        Evidence::new(self.receipts(), live, self.0.options.resend)
    }

    pub(crate) fn signer<'a>(
        &'a self,
        declared: &'a DeclaredTenant,
        live: &'a LiveTenant,
    ) -> Signer<'a> {
        Signer {
            spec: &declared.spec,
            live,
            secrets: self.reader().secrets(),
        }
    }

    /// The names of the newest tenant of the same template, for one that has none yet. A sibling
    /// that is known to have another version of it would reject names that are right.
    pub(super) async fn sibling(
        &self,
        declared: &DeclaredTenant,
        live: Option<&LiveTenant>,
        fleet: &Fleet<'_>,
    ) -> Option<Sibling> {
        let template = declared.spec.template.as_ref()?;
        if !declared.problems.is_empty() || !Stage::of(declared, live).is_preview() {
            return None;
        }
        let read = async {
            fleet.built_from(template).next()?;
            let templates = self.templates().await.ok()?;
            let wanted = plan::resolve_template(template, &templates).ok()?;
            let same_version = |(_, live): &(_, &LiveTenant)| {
                let built = self.receipts().of(live.id).template;
                built.zip(wanted).is_none_or(|(id, wanted)| id == wanted.id)
            };
            let siblings = fleet.built_from(template).filter(same_version);
            let (key, live) = siblings.max_by_key(|(_, live)| live.id)?;
            let live = &self.reader().complete(live).await.ok()?;
            let reading = TenantRecords {
                tables: self.reader().tables(live).await.ok()?,
                ..TenantRecords::default()
            };
            let catalogue = reading.contents(live, &self.evidence(live)).catalogue;
            Some(Arc::new((key.clone(), catalogue)))
        };
        let mut siblings = self.0.siblings.lock().await;
        if !siblings.contains_key(&template.value) {
            siblings.insert(template.value.clone(), read.await);
        }
        siblings.get(&template.value)?.clone()
    }
}
