//! Closes the tables of a tenant whose filters could not follow its template.
//!
//! The API cannot pause a tenant's own schedules, and the next one fills the empty tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::checks::{Held, held, is_broken, owner};
use super::tenant::TenantUpgrade;
use crate::access::some_of;
use crate::api::Error;
use crate::apply::{Applier, ApplyOptions};
use crate::model::{
    Catalogue, DeclaredTenant, Desired, Diagnostic, Grant, Grants, Holder, Located, Name, State,
    TableId, Tables, TenantSpec, TenantStatus, Write,
};
use crate::observe::{ReadOptions, TenantRecords};
use crate::plan::{Step, TenantPlan, WriteResult};
use crate::survey::Seen;

/// What to write, and whom that does not reach.
#[derive(Default)]
struct Lockdown {
    /// Each write with its tables and holder, in words.
    writes: Vec<(Write, String)>,
    beyond_reach: Vec<Holder>,
}

impl TenantUpgrade<'_> {
    pub(super) async fn lock_down(&mut self, emptied: &[TableId]) {
        let key = &self.declared.key;
        let open = match self.try_to_shut(emptied).await {
            Ok(open) if open.is_empty() => None,
            Ok(open) => Some(format!("for {}", some_of(open.iter()))),
            Err(error) => Some(format!("({error})")),
        };
        if let Some(which) = open {
            let message =
                format!("tenant {key}: tables that lack their filter could not be shut {which}");
            let hint =
                "pause its schedules in HorusETL now, then fix the cause and run upgrade again";
            self.plan
                .problems
                .push(Diagnostic::new("not-shut", message).hint(hint));
        }
    }

    /// Returns whom it could not shut.
    async fn try_to_shut(&mut self, emptied: &[TableId]) -> Result<Vec<String>, Error> {
        let (upgrader, declared) = (self.tools.upgrader, self.declared);
        let surveyor = &upgrader.surveyor;
        let extras = ReadOptions {
            datamarts: true,
            ..ReadOptions::default()
        };
        let reading = TenantRecords::take(surveyor.reader(), &self.live, &extras).await?;
        let contents = reading.contents(&self.live, &surveyor.evidence(&self.live));
        let wanted = upgrader.declared_state(declared).0;
        let closure = closure(
            &declared.spec,
            &wanted,
            contents.state,
            &contents.catalogue,
            emptied,
        );

        // Against a manifest that declares nothing, the read-back checks these writes alone.
        let bare = DeclaredTenant {
            key: declared.key.clone(),
            spec: Located {
                value: TenantSpec::default(),
                at: declared.spec.at.clone(),
            },
            policies: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
        };
        let desired = Desired {
            tenants: BTreeMap::from([(bare.key.clone(), bare)]),
            ..Desired::default()
        };
        let applier = Applier::new(&upgrader.api, surveyor.of(desired), ApplyOptions::default());
        let mut plan = TenantPlan::new(declared.key.clone());
        plan.steps.waves[1] = closure
            .writes
            .iter()
            .map(|(write, _)| write.clone())
            .collect();
        let mut live = self.live.clone();
        live.status = TenantStatus::Ready;
        let seen = Seen {
            live: Some(live),
            reading: Some(reading),
        };
        applier.tenant(&mut plan, seen, &|_, _| {}).await;

        let mut open: Vec<_> = closure.beyond_reach.iter().map(Holder::to_string).collect();
        let outcome = plan.outcome.unwrap_or_default();
        let done: Vec<_> = outcome
            .steps(WriteResult::Done)
            .filter_map(Step::write)
            .collect();
        let is_sound = plan
            .problems
            .iter()
            .all(|problem| problem.code.starts_with("api-"));
        for (write, what) in closure.writes {
            match is_sound && done.contains(&&write) {
                true => self.report.shut.push(what),
                false => open.extend(write.rights().map(|(holder, _)| holder.to_string())),
            }
        }
        self.plan.problems.extend(plan.problems);
        Ok(open)
    }
}

/// Groups come first, so that a user is written only where no group shuts the table for them.
fn closure(
    spec: &TenantSpec,
    wanted: &State,
    mut live: State,
    catalogue: &Catalogue,
    emptied: &[TableId],
) -> Lockdown {
    let mut closure = Lockdown::default();
    let holders: Vec<Holder> = live.holders().map(|(holder, _)| holder).collect();
    for holder in holders {
        let declared = owner(spec, &holder);
        let has = held(&live, &holder);
        let wants = held(wanted, declared.as_ref().unwrap_or(&holder));
        let lacking = catalogue.tables.iter().filter(|(label, table)| {
            let has: Vec<_> = has.iter().filter(|held| held.table == *label).collect();
            let is_shut = |held: &&Held| !held.allowed || *held.grant == Grant::deny_all(table);
            let is_met = |want: &Held| {
                catalogue.tables.find(want.table) != Ok(label)
                    || !emptied.contains(&table.id)
                    || is_met(want, &has)
            };
            let has_broken = has
                .iter()
                .any(|held| is_broken(catalogue, label, held.grant));
            !has.iter().any(is_shut) && (has_broken || !wants.iter().all(is_met))
        });
        let lacking: Vec<&Name> = lacking.map(|(label, _)| label).collect();
        if lacking.is_empty() {
            continue;
        }
        // With no column to filter on, a grant would only open the table.
        let has_columns = |label: &&Name| {
            (catalogue.tables.get(label)).is_some_and(|t| t.columns.labels().next().is_some())
        };
        let can_shut = declared.is_some() && lacking.iter().all(has_columns);
        let rights = match &holder {
            Holder::Group(label) => live.groups.get_mut(label).map(|group| &mut group.rights),
            Holder::User(login) => live.users.get_mut(login).map(|user| &mut user.rights),
        };
        match rights.map(|rights| &mut rights.tables).filter(|_| can_shut) {
            Some(Grants::Known(tables)) => {
                *tables = with_shut(tables, &lacking, catalogue);
                let what = format!("{} for {holder}", itertools::join(lacking, " and "));
                closure
                    .writes
                    .push((Write::tables(holder, tables.clone()), what));
            }
            // Its members are looked at one by one.
            _ if holder.group().is_some() => {}
            _ => closure.beyond_reach.push(holder),
        }
    }
    closure
}

/// Whether the grants that they have restrict at least as `want` does.
fn is_met(want: &Held, has: &[&Held]) -> bool {
    let filters = || has.iter().flat_map(|held| held.grant.filters.iter());
    let is_hidden = |column: &Name| {
        (has.iter()).any(|held| held.grant.hide_columns.iter().any(|c| c.is_like(column)))
    };
    want.allowed
        && want.grant.hide_columns.iter().all(is_hidden)
        && want.grant.filters.iter().all(|wanted| {
            filters()
                .any(|filter| filter.column.is_like(&wanted.column) && filter.test == wanted.test)
        })
}

/// The API takes back no table or column that is gone.
fn with_shut(tables: &Tables, lacking: &[&Name], catalogue: &Catalogue) -> Tables {
    let grants = catalogue.tables.iter().filter_map(|(label, table)| {
        let grant = match tables.get(label) {
            Some(old) if !lacking.contains(&label) && !is_broken(catalogue, label, old) => {
                let mut grant = Grant::clone(old);
                grant
                    .hide_columns
                    .retain(|c| table.columns.get(c).is_some());
                grant
            }
            None if !lacking.contains(&label) => return None,
            _ => Grant::deny_all(table),
        };
        Some((label.clone(), Arc::new(grant)))
    });
    grants.collect()
}
