//! Turns the removals of an access review into wanted specs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::chain;

use super::Wanted;
use super::removal::remove_users;
use crate::model::{Decision, DeclaredTenant, Desired, Diagnostic, State, TenantKey};
use crate::observe::ReadOptions;
use crate::survey::{Found, OnProgress, Selection, Surveyor};

/// Reads each tenant that the decisions name, and checks every row against it.
pub async fn decided(
    surveyor: &Surveyor,
    decisions: &[Decision],
    progress: OnProgress<'_>,
) -> Result<Wanted, Box<Diagnostic>> {
    let (desired, mut wanted) = (surveyor.desired(), Wanted::default());
    let mut by_tenant = BTreeMap::<&TenantKey, Vec<_>>::new();
    for decision in decisions {
        by_tenant
            .entry(&decision.tenant)
            .or_default()
            .push(decision);
    }
    let unknown = by_tenant.extract_if(.., |key, _| !desired.tenants.contains_key(*key));
    let rows = unknown.filter_map(|(_, rows)| rows.first().copied());
    wanted.problems = rows
        .map(|row| row.unknown_tenant(desired.tenants.keys()))
        .collect();

    let keys = by_tenant.keys().map(|key| (*key).clone()).collect();
    let found = surveyor.locate(&Selection::Only(keys)).await?;
    let read = async |Found { declared, live }| {
        let state = async {
            let live = live?.ok_or_else(|| vec![declared.absent()])?;
            let read = surveyor.observe(&live, &ReadOptions::default()).await;
            read.map_err(|error| vec![error.cannot(("read ", &declared.key))])
        };
        (declared, state.await.map(|read| read.contents.state))
    };
    for (declared, state) in surveyor.each(found, progress, read).await {
        let rows = by_tenant.get(&declared.key).map_or(&[][..], Vec::as_slice);
        match state {
            Ok(live) => take(desired, declared, &live, rows, &mut wanted),
            Err(problems) => wanted.problems.extend(problems),
        }
    }
    Ok(wanted)
}

fn take(
    desired: &Desired,
    declared: &DeclaredTenant,
    live: &State,
    rows: &[&Decision],
    wanted: &mut Wanted,
) {
    let (written, earlier) = (
        &declared.spec.users.entries,
        desired.decisions.get(&declared.key),
    );
    let mut removed = BTreeSet::new();
    for row @ Decision { login, .. } in rows.iter().copied() {
        let is_here = live.users.contains_key(login) || written.contains_key(login);
        if !is_here && !earlier.is_some_and(|rows| rows.contains_key(login)) {
            // Suggestions are slow to find, and a file for another tenant has no right login at all.
            let known =
                chain(live.users.keys(), written.keys()).filter(|_| wanted.problems.len() < 20);
            let problem = row.unknown_login(known.filter(|login| !desired.protect.user(login)));
            wanted.problems.push(problem);
        } else if row.is_removal() && desired.protect.user(login) {
            let message = format!("user {login} is protected, so no manifest may remove them");
            let hint = "list them under settings.offboard, or narrow settings.protect.users; then delete this row";
            wanted
                .problems
                .push(Diagnostic::new("protected", message).at(&row.at).hint(hint));
        } else if row.is_removal() {
            removed.insert(login);
        }
    }
    let mut spec = declared.spec.value.clone();
    remove_users(
        &mut spec,
        &removed,
        live,
        &desired.protect,
        &declared.spec.at,
    );
    if spec != *declared.spec {
        wanted.tenants.insert(declared.key.clone(), spec);
    }
}
