//! `horus-sync why`.

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat, today};
use super::output::{self, Stopped};
use super::session::Connection;
use crate::model::{Desired, Login, Name, Text, tidy};
use crate::render::why as render;
use crate::survey::why::{self, TypedTicket};

/// Say whether one person sees a table or a row, and why or why not
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync why --tenant 1234 --user carla@lojaexemplo.com.br --table Vendas
  horus-sync why --tenant 1234 --user carla@lojaexemplo.com.br --table Vendas --row LOJA=12 --live")]
#[command(mut_arg("patterns", |tenant| tenant.required(true).help("The person's tenant")))]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// The person
    #[arg(long, value_name = "LOGIN")]
    user: Login,
    /// The table
    #[arg(long, value_name = "NAME")]
    table: Name,
    /// One value of the row to ask about; repeatable. An empty value is NULL
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = cell)]
    row: Vec<(Name, Text)>,
    /// Read the platform instead of the manifests: admins, edits by hand and failed loads included
    #[arg(long)]
    live: bool,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
    #[command(flatten)]
    connection: Connection,
}

fn cell(text: &str) -> Result<(Name, Text), &'static str> {
    let parts = text.split_once('=');
    let parts = parts.filter(|(column, _)| !column.trim().is_empty());
    let (column, value) = parts.ok_or("write a column and its value, such as LOJA=12")?;
    Ok((column.into(), tidy(value).into()))
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let typed = TypedTicket {
        login: args.user.clone(),
        table: args.table.clone(),
        row: args.row.clone(),
    };
    let desired = args.manifests.load();
    let stopped = |problems| Stopped::new(&Desired::default(), [], problems);
    let (answer, warnings) = match args.live {
        true => {
            let patterns = args.manifests.tenants.patterns();
            let session = args.connection.open_for(&args.manifests, desired)?;
            let answer = why::from_platform(&session.surveyor, &patterns, &typed).await;
            let warnings = session.warnings.clone();
            session.close()?;
            (answer.map_err(stopped)?, warnings)
        }
        false => {
            let declared = why::only(args.manifests.select(&desired)?)?;
            let answer = why::from_manifests(&desired, declared, &typed, today());
            let (answer, warning) = answer.map_err(stopped)?;
            let warnings = desired.problems.iter().cloned().chain(warning);
            (answer, warnings.collect())
        }
    };
    output::tell_lists(&[], &warnings)?;
    let has_row = !args.row.is_empty();
    output::print(|out| match args.format {
        PlainFormat::Text => render::text(out, &answer, (&args.user, &args.table), has_row),
        PlainFormat::Json => render::json(out, &answer),
    })?;
    Ok(Exit::Done)
}
