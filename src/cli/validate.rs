//! `horus-sync validate`.

use std::io::Write;

use itertools::Itertools;

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat, today};
use super::output;
use crate::manifest;
use crate::model::{DeclaredTenant, Diagnostic};
use crate::plan::offline;
use crate::render::diagnostics::{self, GroupedDiagnostic, Severity};
use crate::render::{self, count};

/// Check the manifests and report all their problems. This needs no token
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  horus-sync validate\n  horus-sync validate examples/fleet --tenant 1234 --show"
)]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// Print one tenant's manifest with its blueprints, params and generators expanded
    #[arg(long, conflicts_with = "format")]
    show: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let desired = args.manifests.load();
    let selected = args.manifests.select(&desired)?;
    let plan = offline::validate(&desired, &selected, today());
    let told = diagnostics::of_plan(&plan);
    output::tell(&told)?;
    if args.show {
        let declared = the_one(&selected)?;
        if declared.problems.is_empty() {
            output::print(|out| out.write_all(manifest::show(declared).as_bytes()))?;
        }
    } else if args.format == PlainFormat::Json {
        output::print(|out| render::json::plan(out, &plan))?;
    } else {
        let is_error = |told: &&GroupedDiagnostic| told.severity == Severity::Error;
        let errors = told.iter().filter(is_error).count();
        let warnings = count(told.len() - errors, "warning", "warnings");
        let verdict = match errors {
            0 => format!("Valid: {}; {warnings}.", contents(&selected)),
            n => format!("Not valid: {}, {warnings}.", count(n, "error", "errors")),
        };
        output::print(|out| {
            // A tenant with a mistake is not checked, so its people are not counted.
            for policy in plan.policies.iter().filter(|p| p.people > 0 || errors == 0) {
                let people = count(policy.people, "person", "people");
                let tenants = count(policy.tenants, "tenant", "tenants");
                let name = render::clean(&policy.written.name);
                writeln!(out, "Policy \"{name}\" covers {people} in {tenants}.")?;
            }
            writeln!(out, "{verdict}")
        })?;
    }
    Ok(Exit::unless(plan.has_problems()).leaving((desired, plan)))
}

fn the_one<'a>(selected: &[&'a DeclaredTenant]) -> Result<&'a DeclaredTenant, Diagnostic> {
    selected.iter().copied().exactly_one().map_err(|all| {
        let message = format!("--show prints one tenant, and {} are selected", all.len());
        Diagnostic::new("usage", message).hint("choose one with --tenant KEY")
    })
}

fn contents(selected: &[&DeclaredTenant]) -> String {
    let specs = || selected.iter().map(|declared| &declared.spec);
    let groups = specs().map(|spec| spec.groups.present().count()).sum();
    let users = specs().map(|spec| spec.users.present().count()).sum();
    let counts = [
        count(selected.len(), "tenant", "tenants"),
        count(groups, "group", "groups"),
        count(users, "user", "users"),
    ];
    counts.join(", ")
}
