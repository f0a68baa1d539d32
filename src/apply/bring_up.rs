//! Creates, reactivates, waits for or repairs a tenant, then plans it with the names it now has.

use std::collections::HashSet;
use std::time::Duration;

use super::agent_token::TokenFile;
use super::secrets::check_tenant;
use super::tenant::Run;
use crate::api::{Cancel, CreatedTenant, Error, Fault, Reader};
use crate::apply::Stop;
use crate::model::{
    Agent, Diagnostic, LiveTenant, NewTenant, Risk, Secret, Slot, TemplateId, TenantStatus,
    TenantUpdate,
};
use crate::observe;
use crate::ops::poll::{GaveUp, Poller};
use crate::plan::{BringUp, Step, Steps, TenantPlan};
use crate::receipts::Edit;
use crate::survey::Seen;
use crate::survey::Subject;

/// Enough to create a tenant, wait for it, repair it and wait again.
const ROUNDS: usize = 4;
const PROVISIONING_DEADLINE: Duration = Duration::from_secs(600);
const WHERE_THE_TOKEN_IS: &str = "find it in HorusETL › Agentes";

impl Run<'_> {
    /// Returns the steps to send once the tenant is up: the plan's own, if it was up already.
    pub(super) async fn bring_up(&mut self, seen: &mut Seen) -> Result<Steps, Stop> {
        let mut steps = self.plan.steps.clone();
        for _ in 0..ROUNDS {
            for step in &steps.bring_up {
                let live = match (step, seen.live.take()) {
                    (BringUp::Create(new), _) => self.create(step, new).await?,
                    (_, None) => return Err(Stop),
                    (_, Some(live)) => {
                        let result = self.advance(step, &live).await;
                        self.count(Step::BringUp(step.clone()), result)?
                    }
                };
                seen.live = Some(live);
            }
            // A tenant that could be read while inactive was planned with its real names.
            if steps.bring_up.is_empty() || !self.plan.preview {
                return Ok(steps);
            }
            self.brought_up = true;
            let mut subject = Subject::new(self.declared, seen.live.take());
            subject.only_declared = true;
            let plan;
            (plan, *seen) = self.applier.surveyor.tenant(subject).await;
            steps = self.adopt(plan);
            if self.plan.is_stopped() || steps.bring_up.is_empty() {
                return Ok(steps);
            }
        }
        let problem = Diagnostic::new("not-built", "its template is still not in place");
        Err(self
            .log
            .fail(problem.hint("see `horus-sync status`, then apply again")))
    }

    /// Takes the steps of the plan that follows a bring-up, and whatever stops them.
    fn adopt(&mut self, mut next: TenantPlan) -> Steps {
        check_tenant(&mut next, self.reader.secrets());
        carry_consent(self.plan, &mut next);
        if !next.is_stopped() {
            let (left, steps) = (self.log.not_tried().count(), next.planned_steps());
            self.counter.replace(left, steps.len());
            self.log.expect(steps);
        }
        let warnings = &mut self.plan.warnings;
        next.warnings
            .retain(|new| warnings.iter().all(|old| old.message != new.message));
        warnings.extend(next.warnings);
        self.plan.problems.extend(next.problems);
        let unaccepted = next.risks.into_iter().filter(|risk| !risk.allowed);
        self.plan.risks.extend(unaccepted);
        next.steps
    }

    async fn create(&mut self, step: &BringUp, new: &NewTenant) -> Result<LiveTenant, Stop> {
        let (key, reader, writer) = (&self.declared.key, self.reader, self.writer);
        let folder = self.applier.options.agent_tokens.as_ref();
        let folder = folder.filter(|_| new.agent == Agent::Dedicated);
        let file = folder.map(|folder| {
            TokenFile::prepare(folder, key).map_err(|error| {
                let message = format!("cannot write in {}: {error}", folder.display());
                let problem = Diagnostic::new("agent-token", message);
                self.log
                    .fail(problem.hint("give --agent-tokens a writable folder"))
            })
        });
        let file = file.transpose()?;

        let find = |id| observe::find_created(reader, key, &new.name, id);
        let attempt = async |lost: bool| match lost && find(None).await?.is_some() {
            true => Ok(CreatedTenant::default()),
            false => writer.create_tenant(key, new).await,
        };
        let created = self.count(
            Step::BringUp(step.clone()),
            writer.retry_after_read(attempt).await,
        )?;
        if new.agent == Agent::Dedicated {
            self.hand_over(file, created.agent_token);
        }
        let live = find(created.id).await.and_then(present);
        let live = live.map_err(|error| self.log.cannot("read the new tenant", &error))?;
        if live.external_id.is_none() {
            let message =
                "the API keeps no external_id, so the next run will not find it by its key";
            let hint = format!("write `id: {}` in its manifest", live.id);
            self.log
                .warn(Diagnostic::new("needs-id", message).hint(hint));
        }
        if created.is_new {
            // A variable with overrides is not whole until the update that follows.
            let declared = self.declared.spec.variables.present();
            let whole = declared.filter(|(_, variable)| variable.overrides.is_empty());
            self.sign(&live, whole.map(|(name, _)| Slot::Variable(name.clone())));
            let built = new.template.filter(|_| !has_failed(&live));
            self.note(&live, [Edit::Template(built)]);
        }
        Ok(live)
    }

    fn hand_over(&mut self, file: Option<TokenFile>, token: Option<Secret>) {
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
        self.log
            .warn(Diagnostic::new("agent-token", message).hint(hint));
    }

    /// Returns the tenant as it is after `step`.
    async fn advance(&self, step: &BringUp, live: &LiveTenant) -> Result<LiveTenant, Error> {
        match step {
            BringUp::Create(_) | BringUp::Await => {
                wait_until_built(self.reader, &self.applier.options.cancel, live.clone()).await
            }
            BringUp::Repair(template) => self.install(live, *template).await,
            BringUp::Reactivate => {
                let update = TenantUpdate {
                    active: Some(true),
                    ..TenantUpdate::default()
                };
                self.put(live, &update).await?;
                self.read_again(live).await
            }
        }
    }

    async fn install(&self, live: &LiveTenant, template: TemplateId) -> Result<LiveTenant, Error> {
        let attempt = async |lost: bool| {
            // It overwrites, so it is sent again only if the tenant is still as broken.
            if lost && !has_failed(&self.read_again(live).await?) {
                return Ok(());
            }
            let installed = self.writer.install_template(live, template, false);
            installed.await.map(drop)
        };
        self.writer.retry_after_read(attempt).await?;
        let live = self.read_again(live).await?;
        self.note(
            &live,
            [Edit::Template((!has_failed(&live)).then_some(template))],
        );
        Ok(live)
    }

    pub(super) async fn read_again(&self, live: &LiveTenant) -> Result<LiveTenant, Error> {
        read_again(self.reader, live).await
    }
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
    let waited = Poller::new(
        reader,
        "for a template to be applied",
        PROVISIONING_DEADLINE,
        cancel,
    )
    .poll(ask)
    .await;
    waited.map_err(|why| match why {
        GaveUp::Error(error) => error,
        GaveUp::Deadline => {
            let why = "the tenant is still provisioning after 10 minutes";
            Fault::Inconsistent(why.to_owned()).into()
        }
    })
}

pub(crate) async fn read_again(reader: &Reader, live: &LiveTenant) -> Result<LiveTenant, Error> {
    present(observe::read_again(reader, live).await?)
}

/// One that is still provisioning is getting the template that it was sent.
fn has_failed(live: &LiveTenant) -> bool {
    matches!(live.status, TenantStatus::BuildFailed(_))
}

fn present(live: Option<LiveTenant>) -> Result<LiveTenant, Error> {
    live.ok_or_else(|| Fault::Inconsistent("the API does not list the tenant".to_owned()).into())
}
