//! `horus-sync access`.

use clap::ValueEnum;

use super::exit::Exit;
use super::flags::{Format, Manifests, today};
use super::output;
use super::session::Connection;
use crate::access::Question;
use crate::history::When;
use crate::model::{Name, Pattern};
use crate::render::audit as render;
use crate::survey::{audit, past};

/// Say who sees what, and through which group or grant
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync access --user ana.souza@lojaexemplo.com.br
  horus-sync access --live --column SALARIO --format csv > salario.csv
  horus-sync access --at 2027-03-03 --column MARGEM")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// Only this person. Can be a pattern such as 'ana@*'
    #[arg(long, value_name = "LOGIN")]
    user: Option<Pattern>,
    /// Only those who can see this table
    #[arg(long, value_name = "NAME")]
    table: Option<Name>,
    /// Only those who can see this column
    #[arg(long, value_name = "NAME")]
    column: Option<Name>,
    /// Read the platform instead of the manifests: admins, staff and unmanaged tenants included
    #[arg(long)]
    live: bool,
    /// Answer from the history, with no token: an RFC 3339 time, or the end of a UTC date
    #[arg(long, value_name = "WHEN", conflicts_with = "live")]
    at: Option<When>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = AuditFormat::Text)]
    pub format: AuditFormat,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum AuditFormat {
    Text,
    Json,
    Csv,
}

impl From<AuditFormat> for Format {
    fn from(format: AuditFormat) -> Self {
        match format {
            AuditFormat::Json => Self::Json,
            AuditFormat::Text | AuditFormat::Csv => Self::Text,
        }
    }
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let question = Question {
        user: args.user.clone(),
        table: args.table.clone(),
        column: args.column.clone(),
    };
    let desired = args.manifests.load();
    let patterns = args.manifests.tenants.patterns();
    let answer = match args.at {
        Some(when) => {
            let history = args.connection.history(args.manifests.existing_folder()?)?;
            past::access_at(&history, &desired, &patterns, &question, when)?
        }
        None if args.live => {
            let session = args.connection.open_for(&args.manifests, desired)?;
            let mut answer = audit::from_platform(&session.surveyor, &patterns, &question).await?;
            answer.warnings.splice(..0, session.warnings.clone());
            session.close()?;
            answer
        }
        None => {
            let selected = args.manifests.select(&desired)?;
            audit::from_manifests(&desired, &selected, &question, today())?
        }
    };
    let (problems, warnings) = (&answer.problems, &answer.warnings);
    output::print(|out| match args.format {
        AuditFormat::Text => render::text(out, &answer.tenants, question.is_about_data()),
        AuditFormat::Json => render::json(out, &answer.tenants, problems, warnings),
        AuditFormat::Csv => render::csv(out, &answer.tenants),
    })?;
    output::finish(problems, warnings)
}
