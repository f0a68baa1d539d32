//! Answers `access`, from the manifests or from the platform.

use std::collections::BTreeSet;

use jiff::civil::Date;
use rayon::prelude::*;

use super::{NO_PROGRESS, Surveyor, TenantPatterns};
use crate::access::{Question, TenantAudit, Viewer, audit, audit_live, some_of};
use crate::model::{
    CATALOGUE_FILE, Catalogue, DeclaredTenant, Desired, Diagnostic, Name, SortedSet,
    TenantContents, TenantKey, did_you_mean,
};
use crate::observe::ReadOptions;
use crate::plan::offline;

#[derive(Default)]
pub struct Audit {
    pub tenants: Vec<TenantAudit>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Audit {
    /// Adds a warning if `--user` matches nobody.
    fn noting_nobody(mut self, desired: &Desired, question: &Question) -> Self {
        if let Some(user) = &question.user
            && !question.is_about_data()
            && self.tenants.iter().all(|tenant| tenant.people.is_empty())
        {
            let logins = (desired.tenants.values())
                .flat_map(|tenant| tenant.spec.users.entries.keys())
                .filter(|login| !question.asks_about(login));
            let message = format!("no tenant has a user that matches {user}");
            let hint = did_you_mean(user.as_str(), logins);
            let warning = Diagnostic::new("no-such-user", message).maybe_hint(hint);
            self.warnings.push(warning);
        }
        self
    }
}

/// Every table and column that was seen, so that a typo is an error and not "nobody sees it".
#[derive(Default)]
struct KnownNames {
    /// The tables that fit the question.
    asked: SortedSet<Name>,
    names: BTreeSet<Name>,
}

impl KnownNames {
    fn look(&mut self, catalogue: &Catalogue, question: &Question) {
        let asked = question.tables(catalogue).into_iter();
        self.asked.extend(asked.map(|(label, _)| label.clone()));
        for (label, table) in catalogue.tables.iter().filter(|_| self.asked.is_empty()) {
            let names = table.columns.labels().chain([label]);
            self.names.extend(names.cloned());
        }
    }

    fn miss(&self, question: &Question, scope: &str) -> Option<Diagnostic> {
        let Question { table, column, .. } = question;
        let what = match (table, column) {
            (Some(table), Some(column)) => format!("table {table} with column {column}"),
            (Some(table), None) => format!("table {table}"),
            (None, column) => format!("column {}", column.as_ref()?),
        };
        let is_unknown = |name: &&Name| !self.names.iter().any(|known| known.is_like(name));
        let mut unknown = table.iter().chain(column).filter(is_unknown);
        let hint = unknown.find_map(|name| did_you_mean(name.as_str(), &self.names));
        let miss = Diagnostic::new("unknown-name", format!("no {what} in {scope}"));
        self.asked.is_empty().then(|| miss.maybe_hint(hint))
    }
}

/// A name that no manifest has is taken to exist, with a warning. One that is close to a known name
/// is more likely a typo, and is an error.
pub(super) fn assume(miss: Diagnostic) -> Result<Diagnostic, Diagnostic> {
    match miss.hint.clone() {
        Some(close) => Err(miss.hint(format!("{close} If not, ask with --live"))),
        None => Ok(miss.hint("this answer assumes that it exists; use --live to check")),
    }
}

pub(super) fn viewer<'a>(catalogue: &'a Catalogue, desired: &Desired, today: Date) -> Viewer<'a> {
    Viewer::new(catalogue, today).with_desk_tables(&desired.desk_tables)
}

pub fn from_manifests(
    desired: &Desired,
    selected: &[&DeclaredTenant],
    question: &Question,
    today: Date,
) -> Result<Audit, Diagnostic> {
    let mut answer = Audit::default();
    let own = selected.iter().flat_map(|declared| &declared.problems);
    answer.problems = desired.problems.iter().chain(own).cloned().collect();
    let states: Vec<_> = (selected.par_iter())
        .filter(|declared| declared.problems.is_empty() && !declared.spec.deleted)
        .map(|declared| (declared, offline::state(declared, &desired.protect, today)))
        .collect();
    let mut known = KnownNames::default();
    for (_, (_, catalogue, _)) in &states {
        known.look(catalogue, question);
    }
    if desired.catalogue.is_some() && !states.is_empty() {
        known.miss(question, CATALOGUE_FILE).map_or(Ok(()), Err)?;
    } else if let Some(miss) = known.miss(question, "the manifests") {
        answer.warnings.push(assume(miss)?);
    }
    let audits = states
        .into_par_iter()
        .map(|(declared, (state, mut catalogue, problems))| {
            offline::suppose(&mut catalogue, question, &known.asked);
            let audit = TenantAudit {
                key: declared.key.clone(),
                name: declared.spec.name.as_deref().cloned(),
                managed: true,
                people: audit(&state, viewer(&catalogue, desired, today), question),
                offline: true,
                confirmed: None,
            };
            (audit, problems)
        });
    let problems: Vec<Vec<Diagnostic>>;
    (answer.tenants, problems) = audits.unzip();
    answer.problems.extend(problems.concat());
    Ok(answer.noting_nobody(desired, question))
}

/// It also works with no manifests, which only give the tenants their keys.
pub async fn from_platform(
    surveyor: &Surveyor,
    patterns: &TenantPatterns,
    question: &Question,
) -> Result<Audit, Box<Diagnostic>> {
    let (desired, day) = (surveyor.desired(), surveyor.options().today);
    let fleet = surveyor.live_fleet(patterns).await?;
    let mut problems = fleet.problems;
    if problems.is_empty() {
        // A tenant that is only declared is no match here.
        problems = patterns.unmatched(fleet.tenants.iter().map(|(key, _)| key));
    }
    let auditor = Auditor {
        desired,
        question,
        day,
    };
    let options = ReadOptions::for_access();
    let read = async |(key, live)| {
        let what = ("read ", &key, ", so it is missing from this answer");
        let observed = surveyor.observe(&live, &options).await;
        let contents = observed.map_err(|error| error.cannot(what))?.contents;
        Ok(auditor.tenant(key, live.name, contents))
    };
    let mut tenants = Vec::new();
    for read in surveyor.each(fleet.tenants, NO_PROGRESS, read).await {
        match read {
            Ok(tenant) => tenants.push(tenant),
            Err(problem) => problems.push(problem),
        }
    }
    Ok(auditor.answer(tenants, problems))
}

/// Answers a question from tenants as they were read, now or in the past.
pub(super) struct Auditor<'a> {
    pub desired: &'a Desired,
    pub question: &'a Question,
    pub day: Date,
}

pub(super) struct TenantAnswer {
    pub audit: TenantAudit,
    catalogue: Catalogue,
    uses_receipts: bool,
}

impl Auditor<'_> {
    pub fn tenant(&self, key: TenantKey, name: Name, contents: TenantContents) -> TenantAnswer {
        let viewer = viewer(&contents.catalogue, self.desired, self.day);
        let mut people = audit_live(&contents, viewer, self.question);
        for person in &mut people {
            person.is_known &= contents.has_datamarts || person.admin;
        }
        TenantAnswer {
            audit: TenantAudit {
                managed: self.desired.tenants.contains_key(&key),
                key,
                name: Some(name),
                people,
                offline: false,
                confirmed: None,
            },
            catalogue: contents.catalogue,
            uses_receipts: !contents.from_receipt.is_empty(),
        }
    }

    pub fn answer(&self, tenants: Vec<TenantAnswer>, problems: Vec<Diagnostic>) -> Audit {
        let mut answer = Audit {
            problems,
            ..Audit::default()
        };
        let (mut known, mut recalled) = (KnownNames::default(), Vec::new());
        for tenant in tenants {
            known.look(&tenant.catalogue, self.question);
            recalled.extend(tenant.uses_receipts.then(|| tenant.audit.key.clone()));
            answer.tenants.push(tenant.audit);
        }
        if !recalled.is_empty() {
            let tenants = some_of(recalled.iter());
            let message = format!(
                "in tenant {tenants}, grants that the API does not show are taken from receipts"
            );
            let hint =
                "an edit by hand may be missing from this answer; `apply --resend` undoes any";
            let warning = Diagnostic::new("from-receipts", message).hint(hint);
            answer.warnings.push(warning);
        }
        let unknown_name = known.miss(self.question, "any tenant that was read");
        answer.problems.extend(unknown_name);
        answer.noting_nobody(self.desired, self.question)
    }
}
