//! Decides which tenants need the template, and plans each as it will be once it has it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::Upgrades;
use super::checks::broken_filters;
use super::predict::{predict, without_renames};
use crate::api::{Cancel, Error, TableRecord};
use crate::apply::bring_up::wait_until_built;
use crate::apply::secrets::check_tenant;
use crate::history::Record;
use crate::model::{
    Catalogue, DeclaredTenant, Diagnostic, Expected, LiveTenant, Pruned, State, Template,
    TemplateId, TemplateRef, TenantStatus, Upgrade, UpgradeStatus, UpgradeStep, Upgrading,
};
use crate::observe::{Observation, ReadOptions, TenantRecords};
use crate::plan::{self, Plan, TenantPlan, Urgent, offline};
use crate::survey::{Found, OnProgress, Surveyor};

/// It reads and plans, and writes nothing.
pub struct Previewer {
    surveyor: Surveyor,
    mirror: bool,
    /// The names of a tenant that has each template, against which the others are checked first.
    examples: RefCell<BTreeMap<TemplateId, Catalogue>>,
}

/// A tenant's plan, with what it was made from.
pub(super) struct Assessed {
    pub plan: TenantPlan,
    pub observation: Observation,
    /// As they were read, without what is predicted.
    pub tables: Vec<TableRecord>,
    pub expected: Vec<Expected>,
}

impl Previewer {
    pub fn new(surveyor: Surveyor, mirror: bool) -> Self {
        Self {
            surveyor,
            mirror,
            examples: RefCell::default(),
        }
    }

    pub(super) fn surveyor(&self) -> &Surveyor {
        &self.surveyor
    }

    pub async fn preview(
        &self,
        tenants: Vec<Found<'_>>,
        progress: OnProgress<'_>,
    ) -> Result<Upgrades, Box<Diagnostic>> {
        let surveyor = &self.surveyor;
        if surveyor.reader().has_tenant_token() {
            let message = "a tenant token cannot list templates, so it cannot upgrade";
            let problem = Diagnostic::new("needs-client-token", message);
            return Err(Box::new(problem.hint("use HORUS_CLIENT_TOKEN")));
        }
        let templates = surveyor.templates().await;
        let templates = templates.map_err(|error| error.cannot("list the templates"))?;
        self.find_examples(&tenants, &templates).await;
        let preview = async |Found { declared, live }: Found<'_>| {
            let mut plan = TenantPlan::new(declared.key.clone());
            plan.name = declared.spec.name.as_deref().cloned();
            let mut report = Upgrade::new(declared.key.clone(), UpgradeStatus::NotStarted);
            let mut due = None;
            match live {
                Ok(live) => {
                    let read =
                        self.tenant(declared, live, &templates, &mut plan, &mut report, &mut due);
                    let problem = read.await.err();
                    plan.problems.extend(problem.map(|problem| *problem));
                }
                Err(problems) => plan.problems = problems,
            }
            (plan, report, due)
        };
        let previews = surveyor.each(tenants, progress, preview).await;
        let (plans, tenants, live) = previews.into_iter().multiunzip();
        let mut plan = Plan::new(surveyor.desired(), plans, &surveyor.options().address);
        surveyor.save_reads(&mut plan);
        Ok(Upgrades {
            plan,
            tenants,
            live,
        })
    }

    /// Keeps the names of a tenant that has the template.
    pub(super) fn learn(&self, template: TemplateId, names: Catalogue) {
        self.examples.borrow_mut().insert(template, names);
    }

    /// What the manifest alone says, by the names that it writes. `catalogue.yaml` is left out, since
    /// it describes the tenant before its upgrade.
    pub(super) fn declared_state(&self, declared: &DeclaredTenant) -> (State, Catalogue) {
        let (protect, options) = (&self.surveyor.desired().protect, self.surveyor.options());
        let declared = DeclaredTenant {
            catalogue: None,
            ..declared.clone()
        };
        let (state, catalogue, _) = offline::state(&declared, protect, options.today);
        (state, catalogue)
    }

    /// For each template that some tenant lacks, reads the names of a selected tenant that has it.
    async fn find_examples<'a>(&self, tenants: &'a [Found<'_>], templates: &[Template]) {
        let standing = |found: &'a Found| {
            let wanted = found.declared.spec.template.as_ref()?;
            let wanted = plan::resolve_template(wanted, templates).ok()??.id;
            let live = found.live.as_ref().ok()?.as_ref()?;
            let kept = self.surveyor.receipts().of(live.id);
            let has_it = kept.template == Some(wanted) && kept.upgrading.is_none();
            (live.active && live.status.is_built()).then_some((wanted, (live, has_it)))
        };
        let standings = tenants.iter().filter_map(standing);
        for (wanted, tenants) in standings.into_group_map() {
            if tenants.iter().any(|(_, has_it)| !has_it)
                && let Some((live, _)) = tenants.iter().find(|(_, has_it)| *has_it)
                && let Ok(tables) = self.surveyor.reader().tables(live).await
            {
                self.learn(wanted, TenantRecords::catalogue(live, tables));
            }
        }
    }

    /// Sets `due` if the tenant has something to do.
    async fn tenant(
        &self,
        declared: &DeclaredTenant,
        live: Option<LiveTenant>,
        templates: &[Template],
        plan: &mut TenantPlan,
        report: &mut Upgrade,
        due: &mut Option<LiveTenant>,
    ) -> Result<(), Box<Diagnostic>> {
        let (key, reader) = (&declared.key, self.surveyor.reader());
        let unread = |error: Error| error.cannot(("read ", key));
        let wanted = declared.spec.template.as_ref();
        let template = wanted.map(|wanted| plan::resolve_template(wanted, templates));
        let (template, mut live) = match to_upgrade(declared, template.transpose()?.flatten(), live)
        {
            Ok(both) => both,
            Err(warning) => {
                report.status = UpgradeStatus::Skipped;
                plan.warnings.push(*warning);
                return Ok(());
            }
        };
        let kept = self.surveyor.receipts().of(live.id);
        (report.from, report.to) = (kept.template, Some(template.id));
        report.resumed = kept.upgrading.is_some();
        if report.resumed {
            report.status = UpgradeStatus::Unfinished;
            live = wait_until_built(reader, &Cancel::default(), live)
                .await
                .map_err(unread)?;
            *due = Some(live.clone());
        } else if !live.status.is_built() {
            let message = (key, " cannot be upgraded: its template is not in place");
            let hint = "apply waits for it, or repairs it";
            return Err(Box::new(Diagnostic::new("not-built", message).hint(hint)));
        }
        if self.mirror {
            report.pruned = self.pruned(declared, &live, template.id).await?;
        }
        let needs_template = self.needs_template(&live, template.id, &report.pruned);
        if !needs_template && !report.resumed {
            report.status = UpgradeStatus::Current;
            return Ok(());
        }
        let coming = needs_template.then_some((template.id, &report.pruned[..]));
        let assessed = self.assess(declared, &live, coming).await.map_err(unread)?;
        let from = templates.iter().find(|old| Some(old.id) == kept.template);
        (report.expected, *plan) = (assessed.expected, assessed.plan);
        plan.show_upgrade(declared, from, template);
        *due = Some(live);
        Ok(())
    }

    pub(super) fn needs_template(
        &self,
        live: &LiveTenant,
        id: TemplateId,
        pruned: &[Pruned],
    ) -> bool {
        let kept = self.surveyor.receipts().of(live.id);
        let has_it = match &kept.upgrading {
            Some(begun) => begun.template == id && begun.reached != UpgradeStep::Sent,
            None => kept.template == Some(id),
        };
        !(has_it && pruned.is_empty() && live.status.is_built())
    }

    pub(super) async fn pruned(
        &self,
        declared: &DeclaredTenant,
        live: &LiveTenant,
        template: TemplateId,
    ) -> Result<Vec<Pruned>, Box<Diagnostic>> {
        let what = ("preview what --mirror removes from ", &declared.key);
        let pruned = self.surveyor.reader().pruned_by(live, template).await;
        pruned.map_err(|error| error.cannot(what))?.ok_or_else(|| {
            let message = (
                "cannot ",
                what,
                ": the API's answer lists nothing that can be read",
            );
            let hint = "upgrade without --mirror, or mirror in HorusBI's console";
            Box::new(Diagnostic::new("api-unreadable", message).hint(hint))
        })
    }

    /// Reads and plans the tenant as it is, or as a `coming` template and its pruning will leave it.
    pub(super) async fn assess(
        &self,
        declared: &DeclaredTenant,
        live: &LiveTenant,
        coming: Option<(TemplateId, &[Pruned])>,
    ) -> Result<Assessed, Error> {
        let (surveyor, mut live) = (&self.surveyor, live.clone());
        let options = ReadOptions {
            datamarts: true,
            ..ReadOptions::of(&declared.spec)
        };
        let mut records = TenantRecords::take(surveyor.reader(), &live, &options).await?;
        // What follows adds predictions to the records, so the history gets them first.
        let will_write = surveyor.options().will_write;
        let as_read = (will_write && coming.is_some()).then(|| {
            let contents = records.contents(&live, &surveyor.evidence(&live));
            Record::of(&declared.key, &live, Some(&contents))
        });
        let (tables, mut expected) = (records.tables.clone(), Vec::new());
        let mut upgrading = surveyor.receipts().of(live.id).upgrading.clone();
        if let Some((template, pruned)) = coming {
            let example = self.examples.borrow().get(&template).cloned();
            let names = example.unwrap_or_else(|| self.declared_state(declared).1);
            live.status = TenantStatus::Ready;
            expected = predict(&mut live, &mut records, declared, &names, pruned);
            let record = upgrading.get_or_insert(Upgrading::new(template));
            record.reached = UpgradeStep::Sent;
            (record.old_tables).get_or_insert_with(|| tables.iter().map(|t| t.id).collect());
        }
        let plan_with = async |records| {
            let mut observation = Observation::unread(live.clone());
            observation.set_records(Some(records));
            (surveyor.plan_upgraded(declared, observation, upgrading.clone())).await
        };
        let unrenamed = without_renames(&live, &records, &tables, &declared.renames);
        let (mut plan, observation) = plan_with(records).await;
        if let Some(records) = unrenamed {
            // A filter that follows its column is a write, and shows nobody anything new.
            plan.access = plan_with(records).await.0.access;
        }
        // A breach on a table that the template brings looks live, and the reload would fill it.
        plan.problems.append(&mut plan.live_breaches);
        if plan.problems.is_empty() {
            plan.problems = broken_filters(declared, &observation.contents, &plan);
        }
        check_tenant(&mut plan, surveyor.reader().secrets());
        if will_write {
            let record = as_read.unwrap_or_else(|| Surveyor::record_of(&mut plan, &observation));
            surveyor.record(&mut plan, live.id, record).await;
        }
        if coming.is_some() {
            // Nothing at all is sent to a tenant that is stopped before its template.
            plan.steps.urgent = Urgent::default();
        }
        Ok(Assessed {
            plan,
            observation,
            tables,
            expected,
        })
    }
}

/// Both, or the warning that says why the tenant is passed over.
fn to_upgrade<'a>(
    declared: &DeclaredTenant,
    template: Option<&'a Template>,
    live: Option<LiveTenant>,
) -> Result<(&'a Template, LiveTenant), Box<Diagnostic>> {
    let (why, hint) = match (template, live) {
        (_, None) => ("it does not exist", "apply creates it, with this version"),
        (_, Some(live)) if !live.active || declared.spec.active == Some(false) => (
            "it is inactive, or is to be",
            "upgrade it once it is active",
        ),
        (Some(template), Some(live)) => return Ok((template, live)),
        (None, _) => (
            match declared.spec.template.as_deref() {
                Some(TemplateRef::Default) => "the API does not say which the default template is",
                _ => "its manifest names no template",
            },
            "write `template: { line: … }`",
        ),
    };
    let message = (&declared.key, " is not upgraded: ", why);
    Err(Box::new(
        Diagnostic::new("upgrade-skipped", message).hint(hint),
    ))
}
