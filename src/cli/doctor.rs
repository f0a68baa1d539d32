//! `horus-sync doctor`.

use std::io::Write;
use std::path::PathBuf;

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat, TenantFlag};
use super::output::{self, Stopped, stderr};
use super::session::{Connection, Planning, Session};
use super::{prompt, signal};
use crate::doctor::{self, Findings, Scratch};
use crate::model::checks::{ADDRESS, CERTIFICATE, TOKEN};
use crate::model::{Diagnostic, LiveTenant, Login, TenantKey};
use crate::render;
use crate::survey::{LiveFleet, TenantPatterns};

/// Check the connection, and what horus-sync assumes of the API. Without --scratch it only reads
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync doctor
  horus-sync doctor --scratch teste --login doctor@suaempresa.com.br
  horus-sync doctor --format json

The report names no customer and no person, so you can send it to HorusBI.
The exit code is 1 if a failed check makes apply unsafe, or if the run could not finish.")]
pub struct Args {
    /// The folder of manifests. Only --scratch needs it, for settings.protect.users and the receipts
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Also test the assumptions by writing to this tenant, which must have no real people
    #[arg(long, value_name = "KEY", requires = "login")]
    scratch: Option<TenantKey>,
    /// An address of yours, which is added to the scratch tenant and removed again
    #[arg(long, value_name = "LOGIN", requires = "scratch", value_parser = login)]
    login: Option<Login>,
    /// Do not ask before writing
    #[arg(short, long)]
    yes: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
    #[command(flatten)]
    connection: Connection,
}

/// The account that a mistyped login makes can never be deleted.
fn login(text: &str) -> Result<Login, &'static str> {
    let login = Login::new(text);
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || "*,;<>".contains(c);
    match login.as_str().is_empty() || login.as_str().contains(is_odd) {
        true => Err("write one login, such as doctor@suaempresa.com.br"),
        false => Ok(login),
    }
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let manifests = Manifests {
        path: args.path.clone(),
        tenants: TenantFlag::default(),
    };
    let desired = manifests.load();
    let scratch = args.scratch.as_ref().zip(args.login.as_ref());
    // On the first day the folder is empty. A root file with a mistake may hide who is protected.
    let is_empty = args.path.exists() && desired.fatal.iter().all(|p| p.code == "no-manifests");
    if scratch.is_some() && !is_empty {
        return Err(Stopped::new(&desired, [], Vec::new()).into());
    }
    let how = Planning {
        will_write: scratch.is_some(),
        ..Planning::default()
    };
    let (mut found, mut warnings, mut has_written) = (Findings::default(), Vec::new(), false);
    match args.connection.open(manifests.folder(), desired, how) {
        Ok(session) => {
            let reader = session.api.reader();
            if let Some(tenants) = doctor::connect(&reader, &mut found).await {
                doctor::read_forms(&reader, &tenants, &mut found).await;
                if let Some((key, login)) = scratch {
                    let tried =
                        try_scratch(args, &session, tenants, (key, login), &mut found).await;
                    has_written = tried.is_ok();
                    found
                        .problems
                        .extend(tried.err().into_iter().flat_map(problems));
                }
            }
            warnings.clone_from(&session.warnings);
            session.close_into(&mut found.problems);
        }
        Err(error) => {
            for problem in problems(error) {
                let check = match problem.code {
                    "no-token" => Some(&TOKEN),
                    "usage" => Some(&ADDRESS),
                    "api-certificate" => Some(&CERTIFICATE),
                    _ => None,
                };
                if let Some(check) = check {
                    found.fails(check, format!("No request was sent: {}.", problem.message));
                }
                found.problems.push(problem);
            }
        }
    }
    let findings = found.list();
    output::print(|out| match args.format {
        PlainFormat::Text => render::doctor::text(out, &findings, has_written),
        PlainFormat::Json => render::doctor::json(out, &findings, &found.problems, &warnings),
    })?;
    let is_unsafe = findings.iter().any(|finding| finding.is_unsafe);
    Ok(output::finish(&found.problems, &warnings)?.max(Exit::unless(is_unsafe)))
}

fn problems(error: anyhow::Error) -> Vec<Diagnostic> {
    output::plan_of(error).problems
}

async fn try_scratch(
    args: &Args,
    session: &Session,
    tenants: Vec<LiveTenant>,
    (key, login): (&TenantKey, &Login),
    found: &mut Findings,
) -> anyhow::Result<()> {
    let (reader, desired) = (session.surveyor.reader(), session.surveyor.desired());
    let fleet = LiveFleet::new(desired, tenants, false, &TenantPatterns::default());
    let mut named = fleet.tenants.iter().filter(|(own, _)| own == key);
    let (Some((_, tenant)), None) = (named.next(), named.next()) else {
        let problem = Diagnostic::new(
            "no-tenant",
            "--scratch does not name exactly one live tenant",
        );
        return Err(problem.hint("`horus-sync status` lists the keys; a tenant that is only declared needs an apply first").into());
    };
    let inspect = async || Scratch::inspect(reader, tenant, login, &desired.protect).await;
    let mut scratch = inspect().await?;
    writeln!(stderr(), "In the scratch tenant, doctor will:")?;
    for write in scratch.writes() {
        writeln!(stderr(), "  - {write}")?;
    }
    writeln!(stderr())?;
    if !args.yes {
        prompt::require_terminal("doctor --scratch")?;
        let question = format!(
            "Write to tenant {key} ({}), with the login {login}?",
            tenant.name
        );
        if !prompt::ask(&question)? {
            return Err(super::apply::declined().into());
        }
        // Someone may have joined the tenant while the question was open.
        scratch = inspect().await?;
    }
    scratch
        .run(&session.api, signal::cancel_on_stop()?, found)
        .await;
    found.record(session.surveyor.receipts());
    found.problems.extend(
        session
            .surveyor
            .receipts()
            .save()
            .err()
            .map(|problem| *problem),
    );
    Ok(())
}
