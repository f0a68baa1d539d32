//! `horus-sync sandbox`: serves the stand-in for HorusBI to other clients.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flags::today;
use crate::manifest;
use crate::model::{
    CATALOGUE_FILE, CatalogueEntry, ColumnKind, Desired, Diagnostic, Product, TemplateRef,
    TenantSpec, digest, fold,
};
use crate::sandbox::product::{
    ExistingTenant, TableSpec, Template, TemplateContent, TenantSetup, UserProduct,
};
use crate::sandbox::{FaultRule, Options, Sandbox};

/// Run a simulated HorusBI on this machine, and print its address and token
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  horus-sync sandbox --port 8080 --latency 50 --grants sql")]
pub struct Args {
    /// Serve the product in the catalogue of these manifests [default: this folder, if it has a catalogue]
    path: Option<PathBuf>,
    #[command(flatten)]
    options: Box<Options>,
    #[command(flatten)]
    faults: FaultRule,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let sandbox = Sandbox::start(Options {
        product: product_at(args.path.as_deref())?,
        on_wait: Some(super::progress::waiting),
        log: false,
        ..*args.options
    })?;
    if args.faults.failure.is_some() {
        sandbox.set_faults(args.faults.hook());
    }
    // Whoever reads the address may send the signal at once, so the handlers come before it.
    let stop = super::signal::stop()?;
    let mut stdout = io::stdout();
    let (url, token) = (sandbox.url(), sandbox.client_token());
    writeln!(stdout, "export HORUS_API_URL={url}")?;
    writeln!(stdout, "export HORUS_CLIENT_TOKEN={token}")?;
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
            let message = format!("there is no {CATALOGUE_FILE} in {}", path.display());
            let hint = "write it with `horus-sync catalogue`, or give no path to serve the sample";
            return Err(Diagnostic::new("no-catalogue", message).hint(hint).into());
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
        let name = spec.name.as_ref().map_or(key.as_str(), |n| n.as_str());
        let is_sound = tenant.problems.is_empty() && !spec.deleted;
        let setup = TenantSetup {
            connections: spec.credentials.keys().map(ToString::to_string).collect(),
            existing: (exists && is_sound).then(|| ExistingTenant {
                id: spec.id.as_ref().map(|id| id.0),
                name: name.into(),
                active: spec.active != Some(false),
            }),
            ..setup(file.entry(key))
        };
        product.tenants.insert(key.to_string(), setup);
        let template = spec.template.as_deref().and_then(template);
        let new = template.filter(|new| !product.templates.contains(new));
        product.templates.extend(new);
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
            let id = u32::from_be_bytes([1, a, b, c]);
            (id.into(), line.to_string(), version)
        }
    };
    let line = line.into();
    Some(Template { id, line, version })
}

/// Each alias with a suite of its group: the one that it starts with, or else the first.
fn functions(spec: &TenantSpec) -> impl Iterator<Item = (String, String)> {
    let groups = spec.groups.present();
    let all = groups.flat_map(|(_, group)| &group.functions);
    all.flat_map(|functions| {
        let allowed = functions.allow.iter().map(|(alias, _)| alias);
        allowed.chain(&functions.block).filter_map(|alias| {
            let mut suites = functions.suites.iter();
            let own = suites.find(|suite| alias.as_str().starts_with(suite.as_str()));
            let suite = own.or(functions.suites.first())?;
            Some((fold(alias.as_str()), suite.to_string()))
        })
    })
}
