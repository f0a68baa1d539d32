//! Creates, reactivates, waits for or repairs a tenant.

use std::collections::HashSet;
use std::time::Duration;

use super::Applier;
use super::agent_token::TokenFile;
use super::log::{Stop, WriteLog};
pub(crate) use super::reread::read_again;
use super::reread::{present, read_until};
use super::settings::signed;
use crate::api::{Cancel, CreatedTenant, Error, Fault, Reader};
use crate::history::Sending;
use crate::model::{
    Agent, DeclaredTenant, Diagnostic, LiveTenant, NewTenant, Risk, Secret, Slot, TemplateId,
    TenantStatus,
};
use crate::observe;
use crate::ops::poll::{GaveUp, Poller};
use crate::plan::{BringUp, Step, TenantPlan};
use crate::receipts::Edit;

const PROVISIONING_DEADLINE: Duration = Duration::from_mins(10);
const WHERE_THE_TOKEN_IS: &str = "find it in HorusETL › Agentes";

pub(super) struct Starter<'a> {
    pub applier: &'a Applier,
    pub declared: &'a DeclaredTenant,
}

impl Starter<'_> {
    /// Returns the tenant as it is after `step`.
    pub async fn take(
        &self,
        step: &BringUp,
        live: Option<&LiveTenant>,
        log: &mut WriteLog,
    ) -> Result<LiveTenant, Stop> {
        let (reader, cancel) = (self.applier.surveyor.reader(), &self.applier.options.cancel);
        if let Some(live) = live {
            let template = (*step != BringUp::Reactivate).then_some(Sending::Template);
            let sending = template.into_iter().chain([Sending::Tenant]).collect();
            let saved = self
                .applier
                .surveyor
                .history()
                .before_sending(live.id, sending);
            saved.await.map_err(|problem| log.fail(*problem))?;
        }
        let answer = match (step, live) {
            (BringUp::Create(new), _) => return self.create(new, log).await,
            (_, None) => return Err(Stop),
            (BringUp::Await, Some(live)) => wait_until_built(reader, cancel, live.clone()).await,
            (BringUp::Repair(template), Some(live)) => self.install(live, *template).await,
            (BringUp::Reactivate, Some(live)) => self.reactivate(live).await,
        };
        log.count(Step::BringUp(step.clone()), answer)
    }

    async fn create(&self, new: &NewTenant, log: &mut WriteLog) -> Result<LiveTenant, Stop> {
        let Applier {
            surveyor, writer, ..
        } = self.applier;
        let (key, reader) = (&self.declared.key, surveyor.reader());
        let folder = self.applier.options.agent_tokens.as_ref();
        let folder = folder.filter(|_| new.agent == Agent::Dedicated);
        let file = folder.map(|folder| {
            TokenFile::prepare(folder, key).map_err(|error| {
                let message = format!("cannot write in {}: {error}", folder.display());
                let problem = Diagnostic::new("agent-token", message);
                log.fail(problem.hint("give --agent-tokens a writable folder"))
            })
        });
        let file = file.transpose()?;

        let find = |id| observe::find_created(reader, key, &new.name, id);
        let attempt = async |lost: bool| match lost && find(None).await?.is_some() {
            true => Ok(CreatedTenant::default()),
            false => writer.create_tenant(key, new).await,
        };
        let step = Step::BringUp(BringUp::Create(new.clone()));
        let created = log.count(step, writer.retry_after_read(attempt).await)?;
        if new.agent == Agent::Dedicated {
            log.warn(hand_over(file, created.agent_token));
        }
        let live = read_until(async || find(created.id).await, Option::is_some).await;
        let live = live.and_then(present);
        let live = live.map_err(|error| log.cannot("read the new tenant", &error))?;
        let begun = surveyor.history().begin(live.id, key).await;
        if live.external_id.is_none() {
            let message =
                "the API keeps no external_id, so the next run will not find it by its key";
            let hint = format!("write `id: {}` in its manifest", live.id);
            log.warn(Diagnostic::new("needs-id", message).hint(hint));
        }
        if created.is_new {
            // A variable with overrides is not whole until the update that follows.
            let declared = self.declared.spec.variables.present();
            let whole = declared.filter(|(_, variable)| variable.overrides.is_empty());
            let signer = surveyor.signer(self.declared, &live);
            let slots = whole.map(|(name, _)| Slot::Variable(name.clone()));
            let mut edits = signed(&signer, slots);
            edits.push(Edit::Template(new.template.filter(|_| !has_failed(&live))));
            surveyor.receipts().edit(live.id, edits);
        }
        begun.map_err(|problem| log.fail(*problem))?;
        Ok(live)
    }

    /// Later updates send `active` as they read it, so none may follow until reads show this one.
    async fn reactivate(&self, live: &LiveTenant) -> Result<LiveTenant, Error> {
        let reader = self.applier.surveyor.reader();
        self.applier.set_active(live, true).await?;
        let live = read_until(async || read_again(reader, live).await, |now| now.active).await?;
        let why = "the API accepted the request, and still shows the tenant as inactive";
        match live.active {
            true => Ok(live),
            false => Err(Fault::Inconsistent(why.to_owned()).into()),
        }
    }

    async fn install(&self, live: &LiveTenant, template: TemplateId) -> Result<LiveTenant, Error> {
        let Applier {
            surveyor, writer, ..
        } = self.applier;
        let read = async || read_again(surveyor.reader(), live).await;
        let attempt = async |lost: bool| {
            // It overwrites, so it is sent again only if the tenant is still as broken.
            if lost && !has_failed(&read_until(read, |now| !has_failed(now)).await?) {
                return Ok(());
            }
            writer
                .install_template(live, template, false)
                .await
                .map(drop)
        };
        writer.retry_after_read(attempt).await?;
        let live = read_until(read, |now| !has_failed(now)).await?;
        let built = Edit::Template((!has_failed(&live)).then_some(template));
        surveyor.receipts().edit(live.id, [built]);
        Ok(live)
    }
}

/// Saves the token of a new dedicated agent if it can, and returns the warning that says where it is.
fn hand_over(file: Option<TokenFile>, token: Option<Secret>) -> Diagnostic {
    let (message, hint) = match (file, token) {
        (Some(file), Some(token)) => match file.fill(&token) {
            Ok(path) => (
                format!("is in {}", path.display()),
                "install the agent with it, then delete the file",
            ),
            Err(error) => (format!("cannot be saved: {error}"), WHERE_THE_TOKEN_IS),
        },
        (Some(_), None) => ("did not come back".to_owned(), WHERE_THE_TOKEN_IS),
        (None, _) => (
            "is not kept without --agent-tokens".to_owned(),
            WHERE_THE_TOKEN_IS,
        ),
    };
    let message = format!("the token of its dedicated agent {message}");
    Diagnostic::new("agent-token", message).hint(hint)
}

/// A risk that was accepted in the plan that was shown is accepted in the one that follows it.
pub(crate) fn carry_consent(shown: &TenantPlan, next: &mut TenantPlan) {
    let accepted = shown.risks.iter().filter(|risk| risk.allowed);
    let accepted: HashSet<String> = accepted.map(Risk::token).collect();
    for risk in &mut next.risks {
        risk.allowed |= accepted.contains(&risk.token());
    }
}

/// Returns the tenant once it is no longer `provisioning`, whether it is whole or has failed.
pub(crate) async fn wait_until_built(
    reader: &Reader,
    cancel: &Cancel,
    live: LiveTenant,
) -> Result<LiveTenant, Error> {
    let is_over = |live: &LiveTenant| !matches!(live.status, TenantStatus::Provisioning { .. });
    if is_over(&live) {
        return Ok(live);
    }
    let ask = async || Ok(Some(read_again(reader, &live).await?).filter(is_over));
    let what = "for a template to be applied";
    let poller = Poller::new(reader, what, PROVISIONING_DEADLINE, cancel);
    let waited = poller.poll(ask).await;
    waited.map_err(|why| match why {
        GaveUp::Error(error) => error,
        GaveUp::Deadline => {
            let why = "the tenant is still provisioning after 10 minutes";
            Fault::Inconsistent(why.to_owned()).into()
        }
    })
}

/// A tenant that is still provisioning has not failed: it is getting the template that it was sent.
fn has_failed(live: &LiveTenant) -> bool {
    matches!(live.status, TenantStatus::BuildFailed(_))
}
