//! Filters that the API shows only as SQL text, where a plan replaces them.
//!
//! The dialect is unknown, so the text is never parsed. It still says which tables are filtered
//! today, and a person can read it.

use std::collections::BTreeSet;

use itertools::{Itertools, chain};

use super::TenantPlan;
use super::change::{Action, Kind};
use super::input::Job;
use super::resolve::Resolved;
use crate::access::Side;
use crate::model::{
    Grants, Holder, Login, Name, Risk, RiskKind, RiskObject, State, TenantContents,
};

/// Shows the text beside each change that replaces it, and holds those who lose a filter by that.
pub(super) fn check(
    job: Job,
    contents: &TenantContents,
    resolved: &Resolved,
    plan: &mut TenantPlan,
) {
    if contents.sql_filters.is_empty() {
        return;
    }
    let (before, after) = (&*resolved.before, &resolved.after);
    let text_in = |state: &State, holder: &Holder| {
        let is_unread = state.rights(holder)?.tables == Grants::Unknown;
        let text = contents.sql_filters.get(&resolved.live_holder(holder));
        text.filter(|_| is_unread)
    };
    let mut is_any_replaced = false;
    for change in chain(&mut plan.changes, &mut plan.resends) {
        let holder = match change.kind {
            _ if change.action == Action::Delete => continue,
            Kind::Group => Holder::Group(change.name.clone()),
            Kind::User => Holder::User(Login::new(change.name.as_str())),
            Kind::Tenant | Kind::Variable | Kind::Credential | Kind::Datamart => continue,
        };
        if let (Some(text), None) = (text_in(before, &holder), text_in(after, &holder)) {
            change.replaced_sql.clone_from(text);
            is_any_replaced = true;
        }
    }
    if !is_any_replaced {
        return;
    }

    let filtered = |state: &State, login: &Login| -> BTreeSet<&Name> {
        let groups = state
            .users
            .get(login)
            .into_iter()
            .flat_map(|user| &user.groups);
        let holders = chain(
            [Holder::User(login.clone())],
            groups.cloned().map(Holder::Group),
        );
        let texts = holders.filter_map(|holder| text_in(state, &holder));
        texts.flat_map(|text| text.keys()).collect()
    };
    let is_unfilter = |risk: &&Risk| risk.kind == RiskKind::Unfilter;
    let held = plan
        .risks
        .iter()
        .filter(is_unfilter)
        .filter_map(|risk| risk.login().cloned());
    let held: BTreeSet<_> = held.collect();
    let (side, mut viewer) = (Side::new(after), job.viewer(&contents.catalogue));
    for (login, user) in &after.users {
        let mut lost = &filtered(before, login) - &filtered(after, login);
        if lost.is_empty() || held.contains(login) || side.is_admin(user) {
            continue;
        }
        let view = viewer.view(&side, login, user);
        lost.retain(|table| viewer.reaches_unfiltered(&view, table));
        if !lost.is_empty() {
            let reason = format!("loses the row filter on {}", lost.iter().format(", "));
            plan.risk(
                RiskKind::Unfilter,
                Some(RiskObject::User(login.clone())),
                reason,
            );
        }
    }
}
