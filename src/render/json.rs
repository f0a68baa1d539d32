//! A plan as JSON, for scripts and for `apply --plan`. `docs/json.md` describes the format.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::rc::Rc;

use itertools::{Either, Itertools};
use jiff::civil::Date;
use serde::{Serialize, Serializer};

use super::diagnostics::other_places;
use super::words;
use crate::model::{Diagnostic, Holder, Login, Name, Place, TenantKey};
use crate::plan::{
    AccessChange, Action, Change, ConsoleEdit, FORMAT, Fate, Field, Fingerprints, GuardChange,
    Kind, Plan, PolicyReach, Summary, TenantPlan, ToldBy,
};

#[derive(Serialize)]
struct Report<'a> {
    format: u64,
    api: &'a str,
    summary: Summary,
    unmanaged: Option<usize>,
    problems: Vec<Note<'a>>,
    warnings: Vec<Note<'a>>,
    guards: Vec<GuardJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    policies: Vec<PolicyJson<'a>>,
    tenants: TenantsJson<'a>,
}

/// Written one at a time, so that a fleet's report is never in memory twice.
struct TenantsJson<'a>(&'a Plan);

impl Serialize for TenantsJson<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (tenants, address) = (&self.0.tenants, &self.0.address);
        to.collect_seq(tenants.iter().map(|tenant| Tenant::new(tenant, address)))
    }
}

#[derive(Serialize)]
struct Tenant<'a> {
    tenant: &'a TenantKey,
    name: Option<&'a Name>,
    status: &'static str,
    held_by_edits: bool,
    digest: String,
    changes: Vec<PlacedChange<'a>>,
    resends: Vec<PlacedChange<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    edits_told_by: Option<ToldBy>,
    console_edits: Vec<EditJson<'a>>,
    trials: Vec<HolderJson<'a>>,
    repairs: Vec<RepairJson<'a>>,
    access: Vec<Access<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Fingerprints>,
    risks: Vec<RiskJson>,
    problems: Vec<Note<'a>>,
    warnings: Vec<Note<'a>>,
    /// The writes that a stopped tenant gets all the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sent_anyway: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writes: Option<WritesJson>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "lowercase")]
enum HolderJson<'a> {
    Group(&'a Name),
    User(&'a Login),
}

impl<'a> From<&'a Holder> for HolderJson<'a> {
    fn from(holder: &'a Holder) -> Self {
        match holder {
            Holder::Group(name) => Self::Group(name),
            Holder::User(login) => Self::User(login),
        }
    }
}

#[derive(Serialize)]
struct RepairJson<'a> {
    repair: &'static str,
    message: &'static str,
    groups: Vec<&'a Name>,
    users: Vec<&'a Login>,
}

#[derive(Serialize)]
struct WritesJson {
    done: Vec<String>,
    failed: Vec<String>,
    not_tried: Vec<String>,
}

#[derive(Serialize)]
struct PlacedChange<'a> {
    #[serde(flatten)]
    change: &'a Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    #[serde(flatten)]
    at: Option<Position<'a>>,
}

#[derive(Serialize)]
struct EditJson<'a> {
    fate: Fate,
    action: Action,
    kind: Kind,
    name: &'a Name,
    fields: &'a [Field],
}

impl<'a> From<&'a ConsoleEdit> for EditJson<'a> {
    fn from(ConsoleEdit { change, fate, .. }: &'a ConsoleEdit) -> Self {
        Self {
            fate: *fate,
            action: change.action,
            kind: change.kind,
            name: &change.name,
            fields: &change.fields,
        }
    }
}

#[derive(Serialize)]
pub(super) struct Access<'a> {
    user: &'a Login,
    verdict: &'static str,
    differences: Rc<[String]>,
    cause: Rc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Date>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    held: bool,
    #[serde(flatten)]
    at: Option<Position<'a>>,
}

#[derive(Serialize)]
struct RiskJson {
    token: String,
    allowed: bool,
    allowed_by: Option<String>,
    message: String,
}

#[derive(Serialize)]
struct GuardJson<'a> {
    tenant: Option<&'a TenantKey>,
    message: String,
    weaker: bool,
    old: Option<&'a [String]>,
    new: Option<&'a [String]>,
    #[serde(flatten)]
    at: Position<'a>,
    at_base: bool,
}

impl<'a> From<&'a GuardChange> for GuardJson<'a> {
    fn from(change: &'a GuardChange) -> Self {
        Self {
            tenant: change.tenant.as_ref(),
            message: words::guard(change),
            weaker: change.weaker,
            old: change.old.as_deref(),
            new: change.new.as_deref(),
            at: Position::from(&change.at),
            at_base: change.at_base,
        }
    }
}

#[derive(Serialize)]
struct PolicyJson<'a> {
    name: &'a str,
    people: usize,
    tenants: usize,
}

impl<'a> From<&'a PolicyReach> for PolicyJson<'a> {
    fn from(reach: &'a PolicyReach) -> Self {
        Self {
            name: &reach.written.name,
            people: reach.people,
            tenants: reach.tenants,
        }
    }
}

/// A problem or a warning.
#[derive(Serialize)]
pub(super) struct Note<'a> {
    code: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a str>,
    #[serde(flatten)]
    at: Option<Position<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    also: Vec<Position<'a>>,
}

#[derive(Serialize)]
struct Position<'a> {
    file: &'a str,
    line: u32,
    column: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    cell: Option<String>,
}

impl<'a> From<&'a Place> for Position<'a> {
    fn from(place: &'a Place) -> Self {
        Self {
            file: &place.source.path,
            line: place.line,
            column: place.column.max(1),
            cell: place.cell_name(),
        }
    }
}

pub(super) fn notes<'a>(all: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<Note<'a>> {
    let note = |diagnostic: &'a Diagnostic| Note {
        code: diagnostic.code,
        message: diagnostic.message.to_string(),
        hint: diagnostic.hint.as_deref(),
        at: diagnostic.at.as_ref().map(Position::from),
        also: other_places(diagnostic).map(|(_, at)| at.into()).collect(),
    };
    all.into_iter().map(note).collect()
}

pub(super) fn access(lines: &[AccessChange]) -> Vec<Access<'_>> {
    let access = lines.iter().flat_map(|line| {
        let differences = line.comparison.differences.iter();
        let differences: Rc<[String]> = differences.map(words::difference).collect();
        let cause: Rc<str> = words::causes(&line.causes).into();
        line.people.iter().map(move |person| Access {
            user: &person.login,
            verdict: line.comparison.verdict.as_str(),
            differences: differences.clone(),
            cause: cause.clone(),
            from: line.from,
            held: line.held,
            at: person.at.as_ref().map(Position::from),
        })
    });
    access.collect()
}

impl<'a> Tenant<'a> {
    fn new(plan: &'a TenantPlan, address: &str) -> Self {
        let digests: Vec<String> = plan.changes.iter().map(Change::digest).collect();
        let placed = |change: &'a Change, digest| PlacedChange {
            change,
            digest,
            at: change.at.as_ref().map(Position::from),
        };
        let risks = plan.risks.iter().map(|risk| RiskJson {
            token: risk.token(),
            allowed: risk.allowed,
            allowed_by: risk.allowed_by.clone(),
            message: risk.message(),
        });
        let safeguards = &plan.steps.safeguards;
        let repairs = safeguards.repairs.iter().map(|(repair, holders)| {
            let (groups, users) = holders.iter().partition_map(|holder| match holder {
                Holder::Group(name) => Either::Left(name),
                Holder::User(login) => Either::Right(login),
            });
            RepairJson {
                repair: repair.as_str(),
                message: words::repair(*repair),
                groups,
                users,
            }
        });
        let digest = plan.digest(address, &digests);
        let changes = plan.changes.iter().zip(digests);
        Self {
            tenant: &plan.key,
            name: plan.name.as_ref(),
            status: plan.status().as_str(),
            held_by_edits: plan.is_held_by_edits(),
            digest,
            changes: changes.map(|(c, digest)| placed(c, Some(digest))).collect(),
            resends: plan.resends.iter().map(|c| placed(c, None)).collect(),
            edits_told_by: plan.told_by,
            console_edits: plan.console_edits.iter().map_into().collect(),
            trials: safeguards.tried().into_iter().map_into().collect(),
            repairs: repairs.collect(),
            access: access(&plan.access),
            after: plan.fingerprints(),
            risks: risks.collect(),
            problems: notes(plan.errors()),
            warnings: notes(&plan.warnings),
            sent_anyway: match plan.is_stopped() {
                true => plan
                    .planned_steps()
                    .iter()
                    .map(ToString::to_string)
                    .collect(),
                false => Vec::new(),
            },
            writes: plan.outcome.as_ref().map(|outcome| {
                let [done, failed, not_tried] = words::writes(outcome).map(|(_, list)| list);
                WritesJson {
                    done,
                    failed,
                    not_tried,
                }
            }),
        }
    }
}

pub fn plan(out: &mut impl Write, plan: &Plan) -> io::Result<()> {
    document(out, &report(plan))
}

/// A plan's report, with one more key.
pub fn plan_with(
    out: &mut impl Write,
    plan: &Plan,
    key: &str,
    list: &[impl Serialize],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Joined<A, B> {
        #[serde(flatten)]
        report: A,
        #[serde(flatten)]
        more: B,
    }
    let (report, more) = (report(plan), BTreeMap::from([(key, list)]));
    document(out, &Joined { report, more })
}

pub fn report(plan: &Plan) -> impl Serialize + '_ {
    Report {
        format: FORMAT,
        api: &plan.address,
        summary: plan.summary(),
        unmanaged: plan.unmanaged,
        problems: notes(&plan.problems),
        warnings: notes(&plan.warnings),
        guards: plan.review.guards.iter().map(GuardJson::from).collect(),
        policies: plan.policies.iter().map(PolicyJson::from).collect(),
        tenants: TenantsJson(plan),
    }
}

/// The result of a command that lists tenants and makes no plan.
pub fn listing(
    out: &mut impl Write,
    tenants: &[impl Serialize],
    problems: &[Diagnostic],
    warnings: &[Diagnostic],
) -> io::Result<()> {
    named_list(out, "tenants", tenants, problems, warnings)
}

/// A result that is one list, under the key `name`.
pub(super) fn named_list(
    out: &mut impl Write,
    name: &str,
    items: &[impl Serialize],
    problems: &[Diagnostic],
    warnings: &[Diagnostic],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Listing<'a, T> {
        format: u64,
        problems: Vec<Note<'a>>,
        warnings: Vec<Note<'a>>,
        #[serde(flatten)]
        list: BTreeMap<&'a str, &'a [T]>,
    }
    let listing = Listing {
        format: FORMAT,
        problems: notes(problems),
        warnings: notes(warnings),
        list: BTreeMap::from([(name, items)]),
    };
    document(out, &listing)
}

/// Any command's JSON result.
pub fn document(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
