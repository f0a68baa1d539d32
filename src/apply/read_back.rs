//! Reads again what was written to, and plans again: whatever is still a change did not stick.

use std::mem::take;

use itertools::Itertools;

use super::tenant::{Run, Site};
use crate::access::some_of;
use crate::api::Error;
use crate::apply::Stop;
use crate::model::{Diagnostic, LiveTenant, Name, TenantStatus, fold};
use crate::observe::{ReadOptions, TenantRecords};
use crate::plan::{Action, Change, FieldName, Kind, Stage};
use crate::survey::Subject;

impl Run<'_> {
    pub(super) async fn read_back(&mut self, site: &mut Site) -> Result<(), Stop> {
        if self.declared.spec.deleted {
            return Ok(());
        }
        if let Err(error) = self.refresh(site).await {
            return Err(self.log.cannot("read back what was written", &error));
        }
        self.witness(&site.live);
        let mut subject = Subject::new(self.declared, Some(site.live.clone()));
        subject.only_declared = self.brought_up;
        if Stage::needs_contents(self.declared, Some(&site.live)) {
            subject.reading = Some(take(&mut site.reading));
        }
        let (again, _) = self.applier.surveyor.tenant(subject).await;

        // Only this read can tell that a secret is not protected.
        let warnings = &mut self.plan.warnings;
        for new in again.warnings {
            if new.code == "unprotected-secret" && warnings.iter().all(|w| w.message != new.message)
            {
                warnings.push(new);
            }
        }

        let mut left = Vec::new();
        for mut change in again.changes {
            if (change.kind, change.action) == (Kind::Tenant, Action::Update) {
                if change
                    .fields
                    .iter()
                    .any(|field| field.field == FieldName::Domain)
                {
                    self.domain_lost(&site.live);
                }
                // Deactivation comes after this, and has a read-back of its own.
                change
                    .fields
                    .retain(|f| !matches!(f.field, FieldName::Domain | FieldName::Active));
                left.extend((!change.fields.is_empty()).then_some(change));
            } else {
                left.push(change);
            }
        }
        if self.plan.preview {
            self.still_empty(&site.live);
        }
        if !again.problems.is_empty() {
            self.plan.problems.extend(again.problems);
            return Err(Stop);
        }
        if left.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the API accepted every write, yet these still differ: {}",
            some_of(left.iter().map(describe).collect_vec().iter())
        );
        let hint = "run plan to see how; if they stay after another apply, tell HorusBI support";
        Err(self
            .log
            .fail(Diagnostic::new("read-back", message).hint(hint)))
    }

    /// Reads all that is stale, together.
    async fn refresh(&self, site: &mut Site) -> Result<(), Error> {
        let (reader, live, stale) = (self.reader, &site.live, take(&mut site.stale));
        let functions = ReadOptions::of(&self.declared.spec).functions;
        let (tenant, users, groups, rights, credentials, datamarts) = futures_util::try_join!(
            only_if(stale.tenant, self.read_again(live)),
            only_if(stale.users, reader.users(live)),
            only_if(stale.groups && !stale.functions, reader.groups(live)),
            only_if(
                stale.functions,
                TenantRecords::groups(reader, live, &functions)
            ),
            only_if(stale.credentials, reader.credentials(live)),
            only_if(stale.datamarts, TenantRecords::datamarts(reader, live)),
        )?;
        let reading = &mut site.reading;
        let (listed, functions) = rights.unzip();
        replace(&mut site.live, tenant);
        replace(&mut reading.users, users);
        replace(&mut reading.groups, groups.or(listed));
        replace(&mut reading.functions, functions);
        replace(&mut reading.credentials, credentials);
        replace(&mut reading.datamarts, datamarts.map(Some));
        Ok(())
    }

    fn domain_lost(&mut self, live: &LiveTenant) {
        let winner = live
            .domain
            .as_ref()
            .map_or("the default", |name| name.as_str());
        let message =
            format!("its domain is {winner}: the vendor's main domain wins over `domain`");
        let hint = "write that domain in the manifest, or leave `domain` out";
        self.log
            .warn(Diagnostic::new("domain-overridden", message).hint(hint));
    }

    /// What a tenant that has just come up needs before it can load.
    fn still_empty(&mut self, live: &LiveTenant) {
        let spec = &self.declared.spec;
        let mut empty = Vec::new();
        if let TenantStatus::AwaitingCredentials(names) = &live.status {
            let filled = spec
                .credentials
                .keys()
                .map(|n| fold(n.as_str()))
                .collect_vec();
            let unfilled = names.iter().filter(|n| !filled.contains(&fold(n.as_str())));
            empty.extend(unfilled.map(|name| format!("credential {name}")));
        }
        let undeclared = |name: &&Name| !spec.variables.entries.contains_key(*name);
        let variables = live.empty_variables().filter(undeclared);
        empty.extend(variables.map(|name| format!("variable {name}")));
        if !empty.is_empty() {
            let message = format!("still empty: {}", empty.join(", "));
            let hint = "declare them in the manifest, or fill them in HorusETL, before a load";
            self.log
                .warn(Diagnostic::new("still-empty", message).hint(hint));
        }
    }
}

pub(super) async fn only_if<T>(
    wanted: bool,
    read: impl Future<Output = Result<T, Error>>,
) -> Result<Option<T>, Error> {
    match wanted {
        true => read.await.map(Some),
        false => Ok(None),
    }
}

fn replace<T>(old: &mut T, new: Option<T>) {
    if let Some(new) = new {
        *old = new;
    }
}

fn describe(change: &Change) -> String {
    let (kind, name) = (change.kind.as_str(), &change.name);
    let mut fields = change.fields.iter().map(|field| &field.field).dedup();
    match change.action {
        Action::Create => format!("{kind} {name} (missing)"),
        Action::Delete => format!("{kind} {name} (still there)"),
        Action::Update | Action::Resend => format!("{kind} {name} ({})", fields.join(", ")),
    }
}
