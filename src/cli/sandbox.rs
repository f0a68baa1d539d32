//! `horus-sync sandbox`: serves the stand-in for HorusBI to other clients.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::sandbox::{FaultRule, Forms, GrantForm, Omissions, Options, Quirk, Sandbox};

/// Serve the stand-in for HorusBI on loopback, printing its address and token
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  horus-sync sandbox --port 8080 --latency 50 --grants sql")]
pub struct Args {
    /// Listen on this port of 127.0.0.1 [default: any free port]
    #[arg(long)]
    port: Option<u16>,
    /// Keep the state in this file between runs [default: in memory only]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Answer each request this many milliseconds after it arrives
    #[arg(long, value_name = "MS", default_value_t = 0)]
    latency: u64,
    /// Show each write in reads only after this many milliseconds
    #[arg(long, value_name = "MS", default_value_t = 0)]
    read_lag: u64,
    /// Answer 429 beyond this many requests a second
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rate_limit: Option<u32>,
    /// Let each tenant have this many users, the vendor's staff aside
    #[arg(long, value_name = "N")]
    seats: Option<usize>,
    /// Give every tenant this domain, whatever is asked for
    #[arg(long, value_name = "DOMAIN")]
    main_domain: Option<String>,
    /// Call the admin group of new tenants by this name
    #[arg(long, value_name = "NAME", default_value_t = Options::default().admin_group)]
    admin_group: String,
    /// Show the schedules' daily trigger as due this many minutes after the start
    #[arg(long, value_name = "MINUTES", default_value_t = 720)]
    schedules_due: u16,
    /// How the lists of users and groups show table grants
    #[arg(long, value_name = "FORM", value_enum, default_value_t)]
    grants: GrantForm,
    /// Differ from the vendor's newest guides in this way; repeatable
    #[arg(long = "quirk", value_name = "NAME", value_enum)]
    quirks: Vec<Quirk>,
    #[command(flatten)]
    omissions: Omissions,
    #[command(flatten)]
    faults: FaultRule,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let sandbox = Sandbox::start(Options {
        port: args.port.unwrap_or(0),
        state_file: args.state,
        latency: Duration::from_millis(args.latency),
        read_lag: Duration::from_millis(args.read_lag),
        main_domain: args.main_domain,
        admin_group: args.admin_group,
        schedules_due: Duration::from_mins(args.schedules_due.into()),
        omissions: args.omissions,
        rate_limit: args.rate_limit,
        seats: args.seats,
        on_wait: super::progress::waiting,
        log: false,
        forms: Forms {
            grants: args.grants,
            quirks: args.quirks.into_iter().collect(),
        },
        ..Options::default()
    })?;
    if args.faults.failure.is_some() {
        sandbox.set_faults(args.faults.hook());
    }
    // Whoever reads the address may send the signal at once, so the handlers come before it.
    let stop = super::signal::stop()?;
    let mut stdout = io::stdout();
    writeln!(stdout, "export HORUS_API_URL={}", sandbox.url())?;
    writeln!(
        stdout,
        "export HORUS_CLIENT_TOKEN={}",
        sandbox.client_token()
    )?;
    stdout.flush()?;
    stop.await;
    Ok(sandbox.stop()?)
}
