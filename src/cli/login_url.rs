//! `horus-sync login-url`.

use std::io::Write;

use clap::ValueEnum;
use serde::Serialize;

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat};
use super::output::{self, Stopped};
use super::session::Connection;
use crate::model::{Diagnostic, Login, TenantKey};
use crate::ops::{Landing, login_url};
use crate::plan::FORMAT;
use crate::render;
use crate::survey::Found;

/// Print a link that opens the dashboards as one person. Whoever has the link can sign in as them for an hour
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync login-url --tenant 1234 --user ana.souza@lojaexemplo.com.br
  horus-sync login-url --tenant 1234 --user ana.souza@lojaexemplo.com.br --route /app/report/1")]
#[command(mut_arg("patterns", |tenant| tenant.required(true).help("The person's tenant")))]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// The person to sign in as
    #[arg(long, value_name = "LOGIN")]
    user: Login,
    /// The main menu [default: as HorusBI's own link has it]
    #[arg(long, value_enum)]
    menu: Option<Visibility>,
    /// The icon that leads to the desks [default: as HorusBI's own link has it]
    #[arg(long, value_enum)]
    desks_icon: Option<Visibility>,
    /// Open this page, such as /app/report/1
    #[arg(long, value_name = "PATH", value_parser = route)]
    route: Option<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Visibility {
    Show,
    Hide,
}

/// A browser takes `//host` and `/\host` for another site.
fn route(text: &str) -> Result<String, &'static str> {
    let is_odd = |c: char| c.is_control() || c == '\\';
    match text.starts_with('/') && !text.starts_with("//") && !text.contains(is_odd) {
        true => Ok(text.to_owned()),
        false => Err("write a path inside HorusBI, such as /app/report/1"),
    }
}

#[derive(Serialize)]
struct LinkReport<'a> {
    format: u64,
    tenant: &'a TenantKey,
    user: &'a Login,
    url: &'a str,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let desired = args.manifests.load();
    let selection = args.manifests.selection(&desired)?;
    let session = args.connection.open_for(&args.manifests, desired)?;
    let surveyor = session.surveyor.clone();
    let found = surveyor.locate(&selection).await?;
    let [Found { declared, live }] = &found[..] else {
        let message = format!("a link is for one tenant, and {} are selected", found.len());
        let hint = "give --tenant one key, of a tenant that is not deleted";
        return Err(Diagnostic::new("usage", message).hint(hint).into());
    };
    let tenant = &declared.key;
    let live = match live {
        Ok(Some(live)) => live,
        Ok(None) => return Err(declared.absent().into()),
        Err(problems) => return Err(Stopped::new(surveyor.desired(), [], problems.clone()).into()),
    };
    let is_shown = |visibility| visibility == Visibility::Show;
    let landing = Landing {
        menu: args.menu.map(is_shown),
        desks_icon: args.desks_icon.map(is_shown),
        route: args.route.clone(),
    };
    let url = login_url(&session.api, tenant, live, &args.user, &landing).await?;
    session.close()?;
    let link = LinkReport {
        format: FORMAT,
        tenant,
        user: &args.user,
        url: url.expose(),
    };
    output::print(|out| match args.format {
        PlainFormat::Text => writeln!(out, "{}", link.url),
        PlainFormat::Json => render::json::document(out, &link),
    })?;
    Ok(Exit::Done)
}
