//! The checks that update the tenant itself: its `config`, and its variables with their overrides.

use std::collections::BTreeMap;

use futures_util::try_join;

use super::Findings;
use super::writes::{Stop, Writes, refusal};
use crate::api::{Config, Error, Reader};
use crate::apply::read_again;
use crate::model::checks::{CONFIG_KEPT, OVERRIDES_KEPT, OVERRIDES_READABLE, SECRETS_PROTECTED};
use crate::model::{
    AgentId, HolderKind, LiveTenant, LiveVariable, Name, Outgoing, Secret, TenantUpdate,
    VariableWrite,
};

/// The key that is added to an empty `config`, and the two variables that are added.
const FLAG: &str = "horus_sync_doctor";
const PLAIN: &str = "HORUS_SYNC_DOCTOR";
const PROTECTED: &str = "HORUS_SYNC_DOCTOR_SECRET";

pub(super) const CANNOT_BE_SEEN: &str = "Reads do not show overrides, so nothing can tell.";

#[derive(Clone)]
pub(super) struct Settings {
    tenant: LiveTenant,
    /// One that reads do not show is never sent.
    config: Option<Config>,
    agent: Option<AgentId>,
}

impl Settings {
    pub async fn read(reader: &Reader, tenant: &LiveTenant) -> Result<Self, Error> {
        let (tenant, config, agent) = try_join!(
            read_again(reader, tenant),
            reader.config(tenant),
            reader.some_agent(tenant)
        )?;
        Ok(Self {
            tenant,
            config,
            agent,
        })
    }

    fn variable(&self, name: &str) -> Option<&LiveVariable> {
        self.tenant.variables.as_ref()?.get(name)
    }

    fn has_variables_of_ours(&self) -> bool {
        self.variable(PLAIN).or(self.variable(PROTECTED)).is_some()
    }

    pub fn has_marks(&self) -> bool {
        self.has_variables_of_ours() || self.own_config() != self.config
    }

    fn own_config(&self) -> Option<Config> {
        Some(self.config.clone()?.without(FLAG))
    }

    /// The tenant's own variables. `None` if one cannot be read, and so would be lost.
    fn own_variables(&self) -> Option<Vec<VariableWrite>> {
        let all = self.tenant.variables.as_ref()?.iter();
        let own = all.filter(|(name, _)| ![PLAIN, PROTECTED].contains(&name.as_str()));
        own.map(|(name, live)| VariableWrite::kept(name, live))
            .collect()
    }

    /// The variables and the agent to try overrides with, or why they are not tried.
    fn for_overrides(&self) -> Result<(Vec<VariableWrite>, AgentId), &'static str> {
        let mut all = self.tenant.variables.iter().flat_map(BTreeMap::values);
        if all.any(|variable| variable.is_bare) {
            return Err("Variables are read as an object, so sending them could lose overrides.");
        }
        let variables = self.own_variables();
        Ok((
            variables.ok_or(
                "The scratch tenant has a variable that cannot be read, and would be lost.",
            )?,
            self.agent.ok_or(
                "The scratch tenant has no credential, so the id of its agent is not known.",
            )?,
        ))
    }

    pub fn can_add_variables(&self) -> bool {
        self.for_overrides().is_ok()
    }
}

pub(super) fn needs_client_token(found: &mut Findings) {
    for check in [
        &CONFIG_KEPT,
        &OVERRIDES_KEPT,
        &OVERRIDES_READABLE,
        &SECRETS_PROTECTED,
    ] {
        found.untested(check, "This check needs HORUS_CLIENT_TOKEN.");
    }
}

/// Every update holds `ativo`, so that is read just before, as `apply` does.
async fn update(
    writes: &Writes<'_>,
    variables: Option<Vec<VariableWrite>>,
    config: Option<&Config>,
) -> Result<(), Error> {
    let update = TenantUpdate {
        variables,
        ..TenantUpdate::default()
    };
    let send = async |_| {
        let now = read_again(&writes.reader, writes.tenant).await?;
        writes
            .writer
            .update_tenant_with(&now, &update, config)
            .await
    };
    writes.writer.retry_after_read(send).await
}

/// The settings after every write so far.
async fn look(writes: &mut Writes<'_>) -> Result<Settings, Stop> {
    writes.look(HolderKind::Group).await?;
    Ok(Settings::read(&writes.reader, writes.tenant).await?)
}

pub(super) async fn try_all(writes: &mut Writes<'_>, found: &mut Findings) -> Result<(), Stop> {
    let old = Settings::read(&writes.reader, writes.tenant).await?;
    writes.old_settings = Some(old.clone());
    try_config(writes, &old, found).await?;
    let why = match old.for_overrides() {
        Ok((own, agent)) => {
            try_variables(writes, &own, agent, old.own_config().as_ref(), found).await?;
            "The API refused the variables."
        }
        Err(why) => why,
    };
    for check in [&OVERRIDES_KEPT, &OVERRIDES_READABLE, &SECRETS_PROTECTED] {
        found.untested(check, why);
    }
    Ok(())
}

async fn try_config(
    writes: &mut Writes<'_>,
    old: &Settings,
    found: &mut Findings,
) -> Result<(), Stop> {
    let Some(mut before) = old.config.clone() else {
        found.untested(&CONFIG_KEPT, "Reads do not show `config`.");
        return Ok(());
    };
    if before.is_empty() {
        let flagged = before.with_flag(FLAG);
        refusal(update(writes, None, Some(&flagged)).await)?;
        before = look(writes).await?.config.unwrap_or_default();
    }
    if before.is_empty() {
        found.untested(
            &CONFIG_KEPT,
            "The scratch tenant's `config` is empty, and took no flag.",
        );
        return Ok(());
    }
    update(writes, None, None).await?;
    let now = look(writes).await?;
    let (was, is) = (&old.tenant, &now.tenant);
    let is_kept = now.config == Some(before)
        && (&was.name, &was.domain, &was.variables) == (&is.name, &is.domain, &is.variables);
    let seen = "An update with only `id` and `ativo` changed the tenant's other settings.";
    found.judge(&CONFIG_KEPT, is_kept, seen);
    Ok(())
}

async fn try_variables(
    writes: &mut Writes<'_>,
    own: &[VariableWrite],
    agent: AgentId,
    config: Option<&Config>,
    found: &mut Findings,
) -> Result<(), Stop> {
    let mut send = async |value: &str, agent: Option<AgentId>| {
        let value = Outgoing::Kept(Secret::new(value));
        let added = [PLAIN, PROTECTED].map(|key| VariableWrite {
            key: Name::new(key),
            value: value.clone(),
            protected: key == PROTECTED,
            overrides: agent.iter().map(|id| (*id, value.clone())).collect(),
            had_overrides: false,
        });
        let variables = [own, &added].concat();
        if refusal(update(writes, Some(variables), config).await)?.is_some() {
            return Ok(None);
        }
        let shown = async |writes: &Writes| {
            let now = read_again(&writes.reader, writes.tenant).await?;
            let mut all = now.variables.unwrap_or_default();
            let pair = all.remove(PLAIN).zip(all.remove(PROTECTED));
            Ok(pair.filter(|(plain, _)| {
                plain.value.clone().map(Outgoing::Kept).as_ref() == Some(&value)
            }))
        };
        writes.wait_for(shown).await.map(Some)
    };
    let has_override = |variable: &LiveVariable| variable.overrides.contains_key(&agent);

    let Some((plain, protected)) = send("first-value", Some(agent)).await? else {
        return Ok(());
    };
    found.judge(
        &SECRETS_PROTECTED,
        protected.value.is_none(),
        "A read showed the value of a protected variable.",
    );
    let is_readable = has_override(&plain) && has_override(&protected);
    found.judge(
        &OVERRIDES_READABLE,
        is_readable,
        "An override was sent, and the read did not show it.",
    );
    if !has_override(&plain) {
        found.untested(&OVERRIDES_KEPT, CANNOT_BE_SEEN);
    } else if let Some((plain, _)) = send("second-value", None).await? {
        found.judge(
            &OVERRIDES_KEPT,
            has_override(&plain),
            "An override that was left out was lost.",
        );
    }
    Ok(())
}

/// Puts back the settings that this run found, without what any run has added to them.
pub(super) async fn restore(writes: &mut Writes<'_>) -> Result<(), Stop> {
    let Some(old) = writes.old_settings.take() else {
        return Ok(());
    };
    let is_touched = old.can_add_variables() || old.has_variables_of_ours();
    let variables = old.own_variables().filter(|_| is_touched);
    update(writes, variables, old.own_config().as_ref()).await?;
    // An older read may have no mark either, so it must first be known to be new.
    writes.look(HolderKind::Group).await?;
    let is_clean = async |writes: &Writes| {
        let now = Settings::read(&writes.reader, writes.tenant).await?;
        Ok((!now.has_marks()).then_some(()))
    };
    writes.wait_for(is_clean).await
}
