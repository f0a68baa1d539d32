//! `horus-sync sandbox`: serves the stand-in for HorusBI to other clients.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;

use super::flags::today;
use crate::manifest;
use crate::model::{
    CATALOGUE_FILE, CatalogueEntry, ColumnKind, Desired, Product, TemplateRef, TenantSpec, digest,
    fold,
};
use crate::sandbox::product::{
    ExistingTenant, TableSpec, Template, TemplateContent, TenantSetup, UserProduct,
};
use crate::sandbox::{FaultRule, Forms, GrantForm, Omissions, Options, Quirk, Sandbox};

/// Serve the stand-in for HorusBI on loopback, printing its address and token
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  horus-sync sandbox --port 8080 --latency 50 --grants sql")]
pub struct Args {
    /// Serve the product in the catalogue of these manifests [default: this folder, if it has a catalogue]
    path: Option<PathBuf>,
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
        product: product_at(args.path.as_deref())?,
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

fn product_at(path: Option<&Path>) -> anyhow::Result<Option<UserProduct>> {
    if path.is_none() && !Path::new(CATALOGUE_FILE).exists() {
        return Ok(None);
    }
    let desired = manifest::load(path.unwrap_or(Path::new(".")), today());
    let product = product(&desired);
    if product.is_none() {
        // The sample would be taken for the user's product.
        if let Some(problem) = desired.problems.iter().chain(&desired.fatal).next() {
            return Err(problem.clone().into());
        } else if let Some(path) = path {
            bail!("there is no {CATALOGUE_FILE} in {}", path.display());
        }
    }
    Ok(product)
}

/// The catalogue in the sandbox's terms. What it does not list comes from the manifests: every
/// template, connection and function that they name exists.
pub fn product(desired: &Desired) -> Option<UserProduct> {
    let file = desired.catalogue.as_ref()?;
    let mut contents = HashMap::new();
    let mut setup = |entry: &Arc<CatalogueEntry>| {
        let shared = contents.entry(Arc::as_ptr(entry));
        TenantSetup {
            content: Arc::clone(shared.or_insert_with(|| content(&entry.product).into())),
            ..TenantSetup::default()
        }
    };
    let listed = file.listed.iter();
    let mut product = UserProduct {
        tenants: listed
            .map(|(key, entry)| (key.to_string(), setup(entry)))
            .collect(),
        other: setup(&file.together),
        ..UserProduct::default()
    };
    for (key, tenant) in &desired.tenants {
        let spec = &tenant.spec.value;
        let is_creatable = spec.name.is_some() && spec.template.is_some() && spec.agent.is_some();
        let exists = spec.id.is_some() || (!is_creatable && file.listed.contains_key(key));
        let is_sound = tenant.problems.is_empty() && !spec.deleted;
        let setup = TenantSetup {
            connections: spec.credentials.keys().map(ToString::to_string).collect(),
            existing: (exists && is_sound).then(|| ExistingTenant {
                id: spec.id.as_ref().map(|id| id.0),
                name: spec
                    .name
                    .as_ref()
                    .map_or(key.as_str(), |name| name.as_str())
                    .into(),
                active: spec.active != Some(false),
            }),
            ..setup(file.entry(key))
        };
        product.tenants.insert(key.to_string(), setup);
        let template = spec.template.as_deref().and_then(template);
        product
            .templates
            .extend(template.filter(|new| !product.templates.contains(new)));
        product.functions.extend(functions(spec));
    }
    Some(product)
}

fn content(product: &Product) -> TemplateContent {
    let data_type = |kind: &ColumnKind| match kind {
        ColumnKind::Text => "String",
        ColumnKind::Number => "Number",
        ColumnKind::Date => "Date",
        ColumnKind::Unknown => "Other",
    };
    let mut content = TemplateContent::default();
    for (desk, apps) in &product.apps {
        let apps = apps.keys().map(ToString::to_string);
        content.desks.insert(desk.to_string(), apps.collect());
    }
    for (desk, tables) in &product.tables {
        content.tables.extend(tables.iter().map(|(name, columns)| {
            let columns = columns.iter();
            TableSpec {
                desk: desk.to_string(),
                name: name.to_string(),
                columns: columns
                    .map(|(name, kind)| (name.to_string(), data_type(kind)))
                    .collect(),
            }
        }));
    }
    content
}

fn template(named: &TemplateRef) -> Option<Template> {
    let (id, line, version) = match named {
        TemplateRef::Default => return None,
        TemplateRef::Id(id) => (id.0, format!("Template {id}"), 1),
        TemplateRef::Line { line, version } => {
            // Receipts remember a template by its id, so the id must be the same in every run.
            let version = version.unwrap_or(1);
            let [a, b, c, ..] = digest([fold(line.as_str()), version.to_string()]);
            (
                u32::from_be_bytes([1, a, b, c]).into(),
                line.to_string(),
                version,
            )
        }
    };
    let line = line.into();
    Some(Template { id, line, version })
}

/// Each alias with a suite of its group: the one that it starts with, or else the first.
fn functions(spec: &TenantSpec) -> impl Iterator<Item = (String, String)> {
    let all = spec
        .groups
        .present()
        .flat_map(|(_, group)| &group.functions);
    all.flat_map(|functions| {
        let allowed = functions.allow.iter().map(|(alias, _)| alias);
        allowed.chain(&functions.block).filter_map(|alias| {
            let mut suites = functions.suites.iter();
            let own = suites.find(|suite| alias.as_str().starts_with(suite.as_str()));
            Some((
                fold(alias.as_str()),
                own.or(functions.suites.first())?.to_string(),
            ))
        })
    })
}
