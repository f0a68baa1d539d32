//! The answer of `access`: who sees what and why, as text, JSON or CSV.

use std::io::{Result, Write};

use itertools::{Itertools, chain};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::history::time;
use super::text::{BOLD, DIM, ListRow, heading, table};
use super::words::{self, clean, count};
use crate::access::{Path, PersonAccess, TableAccess, TenantAudit, Truth};
use crate::model::{Confirmed, Diagnostic, LastLogin, Login, Name, TenantKey, is_formula};

fn sees(table: &TableAccess) -> String {
    let hidden =
        (!table.hidden.is_empty()).then(|| format!("hides {}", table.hidden.iter().format(", ")));
    let export = table.export.then(|| "export".to_owned());
    chain!([words::rows(&table.rows, false)], hidden, export).join("; ")
}

/// With `about_data`, only the tables; otherwise all that each person has.
pub fn text(out: &mut impl Write, tenants: &[TenantAudit], about_data: bool) -> Result<()> {
    let found = || tenants.iter().filter(|tenant| !tenant.people.is_empty());
    for tenant in found() {
        let unmanaged = if tenant.managed { "" } else { " (unmanaged)" };
        let key = format!("{}{unmanaged}", tenant.key);
        heading(out, key, tenant.name.as_ref())?;
        if let Some(confirmed) = tenant.confirmed {
            writeln!(out, "  {DIM}{}{DIM:#}\n", confirmation(confirmed))?;
        }
        let row = |person| row(person, about_data);
        table(out, &tenant.people.iter().map(row).collect_vec())?;
        writeln!(out)?;
    }
    let people = found().map(|tenant| tenant.people.len()).sum();
    let (people, found) = (count(people, "person", "people"), found().count());
    let searched = count(tenants.len(), "tenant", "tenants");
    writeln!(out, "{BOLD}{people}{BOLD:#} in {found} of {searched}.")?;
    let confirmed = tenants.iter().filter_map(|tenant| tenant.confirmed);
    if let Some(oldest) = confirmed.map(|confirmed| confirmed.at).min() {
        let oldest = time(oldest);
        writeln!(
            out,
            "{DIM}From the history. Every tenant was last confirmed at {oldest} or later.{DIM:#}"
        )?;
    }
    if tenants.iter().any(|tenant| tenant.offline) {
        writeln!(
            out,
            "{DIM}From the manifests. --live adds admins, staff and whoever else they leave out.{DIM:#}"
        )?;
    }
    Ok(())
}

/// Empty where it is not known.
fn last_login(person: &PersonAccess) -> String {
    match person.last_login {
        LastLogin::Unknown => String::new(),
        LastLogin::Never => "never".into(),
        LastLogin::At(time) => format!("{time:.0}"),
    }
}

fn confirmation(confirmed: Confirmed) -> String {
    let datamarts = confirmed.datamarts.filter(|at| *at < confirmed.at);
    let datamarts = datamarts.map_or_default(|at| format!(", and its datamarts at {}", time(at)));
    let edit = confirmed.next_edit.map_or_default(|at| {
        format!(
            "\n  The next read, at {}, found a console edit that may be older than this answer.",
            time(at)
        )
    });
    format!("Last confirmed at {}{datamarts}.{edit}", time(confirmed.at))
}

fn row(person: &PersonAccess, about_data: bool) -> ListRow {
    let mut lines = Vec::new();
    if !about_data {
        let lists = [
            ("groups", person.groups.iter().join(", ")),
            ("desks", person.desk_names().iter().join(", ")),
            ("apps", person.apps.iter().join(", ")),
            ("hidden apps", person.hidden_apps.iter().join(", ")),
            ("last login", last_login(person)),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        lines.extend(lists.map(|(title, list)| format!("{title}: {list}")));
    }
    // Desks explain only the tables on which they hold no grant. Any desk opens the unlisted ones.
    let is_grant = |path: &&Path| !matches!(path, Path::Desk { .. });
    let mut open = Vec::new();
    for table in &person.tables {
        let mut through = table.paths.iter().filter(is_grant).join(", ");
        if through.is_empty() && !table.is_listed {
            open.push(table.table.as_str());
            continue;
        } else if through.is_empty() {
            through = table.paths.iter().join(", ");
        }
        lines.push(format!("{}: {} ← {through}", table.table, sees(table)));
    }
    if !about_data && person.has_unnamed_tables && !person.desks.is_empty() {
        open = vec![words::other_tables(person.has_listed_tables)];
    }
    if !open.is_empty() {
        let (tables, desks) = (open.join(", "), person.desks.iter().format(", "));
        lines.push(format!("{tables}: ALL ROWS ← {desks}"));
    }
    if person.tables.is_empty() && person.desks.is_empty() {
        lines.push("sees nothing: no desk, and so no dashboard".into());
    } else if person.has_dashboard == Truth::No {
        lines.push(match person.desks.is_empty() {
            true => "no dashboard: they have no desk".into(),
            false => "no dashboard: their desks show them no app".into(),
        });
    }
    for grant in &person.expired {
        let (table, path, day) = (&grant.table, &grant.path, grant.last_day);
        lines.push(format!("{table}: {path} expired after {day}"));
    }
    let note = match (person.is_known, person.from_receipt) {
        (true, false) => None,
        (false, false) => Some("some of their grants are not known: this is the most they can see"),
        (true, true) => Some("not certain: grants are from receipts, as they were last sent"),
        (false, true) => Some("not certain: some grants are not known, and some are from receipts"),
    };
    ListRow {
        head: person.login.to_string(),
        style: BOLD,
        lines,
        note: note.map(Into::into),
    }
}

#[derive(Serialize)]
struct TenantJson<'a> {
    tenant: &'a TenantKey,
    name: Option<&'a Name>,
    managed: bool,
    #[serde(flatten)]
    confirmed: Option<ConfirmedJson>,
    users: Vec<PersonJson<'a>>,
}

#[derive(Serialize)]
struct ConfirmedJson {
    confirmed: String,
    datamarts_confirmed: Option<String>,
    next_edit: Option<String>,
}

#[derive(Serialize)]
struct PersonJson<'a> {
    user: &'a Login,
    name: Option<&'a Name>,
    admin: bool,
    certain: bool,
    from_receipt: bool,
    /// Null for never, and left out where it is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_login: Option<Option<Timestamp>>,
    groups: &'a [Name],
    desks: Vec<&'a Name>,
    has_dashboard: Option<bool>,
    apps: &'a [Name],
    hidden_apps: &'a [Name],
    tables: Vec<TableJson<'a>>,
    expired: Vec<ExpiredJson<'a>>,
}

#[derive(Serialize)]
struct ExpiredJson<'a> {
    table: &'a Name,
    through: String,
    expires: Date,
}

#[derive(Serialize)]
struct TableJson<'a> {
    table: &'a Name,
    rows: String,
    hidden_columns: &'a [Name],
    export: bool,
    show_unlinked: bool,
    through: Vec<String>,
}

impl<'a> From<&'a PersonAccess> for PersonJson<'a> {
    fn from(person: &'a PersonAccess) -> Self {
        let tables = person.tables.iter().map(|table| TableJson {
            table: &table.table,
            rows: words::rows(&table.rows, true),
            hidden_columns: &table.hidden,
            export: table.export,
            show_unlinked: table.unlinked,
            through: table.paths.iter().map(ToString::to_string).collect(),
        });
        let expired = person.expired.iter().map(|grant| ExpiredJson {
            table: &grant.table,
            through: grant.path.to_string(),
            expires: grant.last_day,
        });
        Self {
            user: &person.login,
            name: person.name.as_ref(),
            admin: person.admin,
            certain: person.is_certain(),
            from_receipt: person.from_receipt,
            last_login: match person.last_login {
                LastLogin::Unknown => None,
                LastLogin::Never => Some(None),
                LastLogin::At(time) => Some(Some(time)),
            },
            groups: &person.groups,
            desks: person.desk_names(),
            has_dashboard: person.has_dashboard.known(),
            apps: &person.apps,
            hidden_apps: &person.hidden_apps,
            tables: tables.collect(),
            expired: expired.collect(),
        }
    }
}

pub fn json(
    out: &mut impl Write,
    tenants: &[TenantAudit],
    problems: &[Diagnostic],
    warnings: &[Diagnostic],
) -> Result<()> {
    let tenants = tenants.iter().map(|tenant| TenantJson {
        tenant: &tenant.key,
        name: tenant.name.as_ref(),
        managed: tenant.managed,
        confirmed: tenant.confirmed.map(|confirmed| ConfirmedJson {
            confirmed: time(confirmed.at),
            datamarts_confirmed: confirmed.datamarts.map(time),
            next_edit: confirmed.next_edit.map(time),
        }),
        users: tenant.people.iter().map(PersonJson::from).collect(),
    });
    super::json::listing(out, &tenants.collect_vec(), problems, warnings)
}

const HEADER: &str = "tenant,tenant_name,user,name,admin,certain,table,rows,hidden_columns,export,through,from_receipt,last_login";

/// A row for each person and table, and one for a person who sees no table.
pub fn csv(out: &mut impl Write, tenants: &[TenantAudit]) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let is_past = tenants.iter().any(|tenant| tenant.confirmed.is_some());
    writer.write_record(HEADER.split(',').chain(is_past.then_some("confirmed")))?;
    let text = |name: &Option<Name>| name.iter().join("");
    for tenant in tenants {
        let confirmed = tenant.confirmed.map(|confirmed| time(confirmed.at));
        for person in &tenant.people {
            let who = [
                tenant.key.to_string(),
                text(&tenant.name),
                person.login.to_string(),
                text(&person.name),
                person.admin.to_string(),
                person.is_certain().to_string(),
            ];
            let tables = person.tables.iter().map(|table| {
                [
                    table.table.to_string(),
                    words::rows(&table.rows, true),
                    table.hidden.iter().join(", "),
                    table.export.to_string(),
                    table.paths.iter().join(", "),
                ]
            });
            let more = [person.from_receipt.to_string(), last_login(person)];
            for what in tables.pad_using(1, |_| Default::default()) {
                let row = who.iter().chain(&what).chain(&more);
                writer.write_record(row.chain(&confirmed).map(|text| cell(text)))?;
            }
        }
    }
    writer.flush()
}

/// An apostrophe keeps a spreadsheet from running a cell. A spreadsheet set to Brazil splits on
/// semicolons, so what follows one is guarded too.
pub(super) fn cell(text: &str) -> String {
    let guard = |part: &str| format!("{}{part}", words::only_if(is_formula(part), "'"));
    clean(text).split(';').map(guard).join(";")
}
