//! Answers `why`, from the manifests or from the platform.

use itertools::Itertools;
use jiff::civil::Date;

use super::audit::{assume, viewer};
use super::{Surveyor, TenantPatterns};
use crate::access::{Explanation, Question, Reason, Ticket, Truth, explain};
use crate::model::{
    Catalogue, DeclaredTenant, Desired, Diagnostic, Filter, Holder, LoadStatus, Login, Misfit,
    Name, Names, TenantKey, TenantStatus, Test, Text, Trust, did_you_mean,
};
use crate::observe::{Observation, ReadOptions};
use crate::plan::offline;

type Problems = Vec<Diagnostic>;

/// A [`Ticket`] as it was typed. An empty value stands for NULL.
pub struct TypedTicket {
    pub login: Login,
    pub table: Name,
    pub row: Vec<(Name, Text)>,
}

impl TypedTicket {
    fn resolve(&self, key: &TenantKey, catalogue: &Catalogue) -> Result<Ticket, Problems> {
        let label = catalogue.tables.resolve("table", &self.table, key, 0);
        let label = label.map_err(|problem| vec![*problem])?;
        let table = catalogue.tables.get(label).cloned().unwrap_or_default();
        let cell = |(written, value): &(Name, Text)| {
            let owner = (format!("table {label} of "), key);
            let column = table.columns.resolve("column", written, owner, 0)?.clone();
            let kind = table.kind_of(&column);
            let test = match kind.read(value) {
                _ if value.is_empty() => Test::IsNull,
                Ok(value) => Test::Eq(value.into()),
                Err(misfit) => {
                    let kind = kind.as_str();
                    let message = match misfit {
                        Misfit::OtherType => format!("{value} is not a {kind}"),
                        Misfit::Ambiguous(one, other) => format!("write {one} or {other}"),
                    };
                    let message = format!("--row {column} needs one {kind}: {message}");
                    return Err(Box::new(Diagnostic::new("value-type", message)));
                }
            };
            Ok(Filter { column, test })
        };
        let row: Vec<_> = (self.row.iter().map(cell).try_collect()).map_err(|bad| vec![*bad])?;
        if let Some(column) = row.iter().map(|cell| &cell.column).duplicates().next() {
            let message = format!("--row gives column {column} twice");
            let hint = "a row has one value in each column: ask once for each row";
            return Err(vec![Diagnostic::new("usage", message).hint(hint)]);
        }
        let (login, table) = (self.login.clone(), label.clone());
        Ok(Ticket { login, table, row })
    }

    /// With no catalogue, a desk may show a table that no manifest names.
    fn suppose(&self, catalogue: &mut Catalogue) -> Result<Option<Diagnostic>, Problems> {
        let mut warning = None;
        if catalogue.assumed && catalogue.tables.alike(&self.table).next().is_none() {
            let message = format!("no table {} in the manifests", self.table);
            let close = did_you_mean(self.table.as_str(), catalogue.tables.labels());
            let miss = Diagnostic::new("unknown-name", message).maybe_hint(close);
            warning = Some(assume(miss).map_err(|typo| vec![typo])?);
        }
        let columns = self.row.iter().map(|(column, _)| Some(column.clone()));
        for column in columns.chain([None]) {
            let question = Question {
                user: None,
                table: Some(self.table.clone()),
                column,
            };
            offline::suppose(catalogue, &question, &Names::new());
        }
        Ok(warning)
    }
}

/// The one selected tenant.
pub fn only<T>(selected: Vec<T>) -> Result<T, Diagnostic> {
    selected.into_iter().exactly_one().map_err(|all| {
        let message = format!("why asks about one tenant, and {} are selected", all.len());
        Diagnostic::new("usage", message).hint("give --tenant one key")
    })
}

/// The answer, and a warning if it supposes that the table exists.
pub fn from_manifests(
    desired: &Desired,
    declared: &DeclaredTenant,
    typed: &TypedTicket,
    today: Date,
) -> Result<(Explanation, Option<Diagnostic>), Problems> {
    let (spec, login) = (&declared.spec, &typed.login);
    let settled = |sees, reason, at| Ok((Explanation::only(sees, reason, at), None));
    if !declared.problems.is_empty() {
        return Err(declared.problems.clone());
    } else if spec.deleted {
        return settled(Truth::No, Reason::NoTenant, Some(&spec.at));
    }
    let (state, mut catalogue, problems) = offline::state(declared, &desired.protect, today);
    if !problems.is_empty() {
        return Err(problems);
    }
    let warning = typed.suppose(&mut catalogue)?;
    let ticket = typed.resolve(&declared.key, &catalogue)?;
    if spec.active == Some(false) {
        return settled(Truth::No, Reason::Inactive, Some(&spec.at));
    } else if spec.users.deleted().contains(login) && !desired.protect.user(login) {
        return settled(Truth::No, Reason::DeletedUser, spec.users.place(login));
    }
    if let Some(admins) = spec.admins.as_ref().filter(|admins| admins.contains(login)) {
        return settled(Truth::Yes, Reason::Admin, Some(&admins.at));
    }
    let viewer = viewer(&catalogue, desired, today);
    if let Some(explanation) = explain(&state, viewer, Some(spec), &ticket) {
        return Ok((explanation, warning));
    }
    if spec.users.whole && desired.protect.users.is_some() && !desired.protect.user(login) {
        let hint = did_you_mean(login.as_str(), state.users.keys());
        return settled(Truth::No, Reason::NoUser { hint }, Some(&spec.at));
    }
    settled(Truth::Maybe, Reason::UnmanagedUser, Some(&spec.at))
}

/// It also works with no manifests, which only give the tenant's key and each reason's place.
pub async fn from_platform(
    surveyor: &Surveyor,
    patterns: &TenantPatterns,
    typed: &TypedTicket,
) -> Result<Explanation, Problems> {
    let (desired, today) = (surveyor.desired(), surveyor.options().today);
    let fleet = surveyor.live_fleet(patterns).await;
    let fleet = fleet.map_err(|problem| vec![*problem])?;
    if !fleet.problems.is_empty() {
        return Err(fleet.problems);
    }
    let there = (fleet.tenants.into_iter()).map(|(key, live)| (key, Some(live)));
    let missing = fleet.missing.iter().map(|t| (t.key.clone(), None));
    let (key, live) = only(there.chain(missing).collect()).map_err(|problem| vec![problem])?;
    let declared = desired.tenants.get(&key);
    let at = declared.map(|declared| &declared.spec.at);
    let settled = |sees, reason| Ok(Explanation::only(sees, reason, at));
    let live = match live {
        None => return settled(Truth::No, Reason::NoTenant),
        Some(live) if !live.active => return settled(Truth::No, Reason::Inactive),
        Some(live) if !live.status.is_built() => return settled(Truth::Maybe, Reason::NotBuilt),
        Some(live) => live,
    };
    let observed = surveyor.observe(&live, &ReadOptions::for_access()).await;
    let observed = observed.map_err(|error| vec![error.cannot(("read ", &key))])?;
    let (state, catalogue) = (&observed.contents.state, &observed.contents.catalogue);
    let ticket = typed.resolve(&key, catalogue)?;
    let viewer = viewer(catalogue, desired, today);
    let spec = declared.map(|declared| &declared.spec.value);
    let mut answer = explain(state, viewer, spec, &ticket).unwrap_or_else(|| {
        let hint = did_you_mean(typed.login.as_str(), state.users.keys());
        Explanation::only(Truth::No, Reason::NoUser { hint }, at)
    });
    add_receipts(&mut answer, &observed, &typed.login);
    if answer.sees != Truth::No {
        let load = load(&observed, &ticket.table);
        answer.reasons.splice(..0, load.map(|load| (load, None)));
    }
    let intended = declared.and_then(|d| from_manifests(desired, d, typed, today).ok());
    if answer.sees != Truth::Maybe && intended.is_some_and(|(it, _)| it.sees == !answer.sees) {
        let user = spec.and_then(|spec| spec.users.place(&typed.login));
        let drift = (Reason::Drift, user.or(at).cloned());
        answer.reasons.insert(0, drift);
    }
    Ok(answer)
}

/// A receipt stands for the grants that the API does not show, unless its write may never have arrived.
fn add_receipts(answer: &mut Explanation, observed: &Observation, login: &Login) {
    let (state, receipts) = (&observed.contents.state, &observed.contents.from_receipt);
    let Some(user) = state.users.get(login).filter(|user| !state.is_admin(user)) else {
        return;
    };
    let groups = user.groups.iter().cloned().map(Holder::Group);
    let holders = groups.chain([Holder::User(login.clone())]);
    let trusts = holders.filter_map(|holder| receipts.get(&holder));
    let confirmed = trusts.map(|trust| *trust != Trust::Unconfirmed);
    if let Some(is_confirmed) = confirmed.min() {
        (answer.reasons).push((Reason::FromReceipt { is_confirmed }, None));
        if !is_confirmed {
            answer.sees = Truth::Maybe;
        }
    }
}

/// Why a table that they may see could be empty or out of date.
fn load(observed: &Observation, label: &Name) -> Option<Reason> {
    let table = observed.contents.catalogue.tables.get(label)?;
    let mut records = observed.records.tables.iter();
    match &table.last_load {
        Some(last) if last.verdict() == LoadStatus::Failed => {
            Some(Reason::LoadFailed(last.clone()))
        }
        _ if matches!(observed.live.status, TenantStatus::LoadFailed(_)) => {
            Some(Reason::TenantLoadFailed)
        }
        _ => (records.any(|record| record.id == table.id && record.was_never_loaded()))
            .then_some(Reason::NeverLoaded),
    }
}
