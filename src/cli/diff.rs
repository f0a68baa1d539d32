//! `horus-sync diff`.

use itertools::Itertools;

use super::exit::Exit;
use super::flags::{Consents, Format, Manifests, today};
use super::output;
use crate::plan::{Plan, offline};
use crate::render::Verb;

/// Show who will see what between two revisions of the manifests, with no token or network
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  horus-sync diff --base origin/main --format markdown > comment.md"
)]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// The Git revision, or the folder, to compare with
    #[arg(long, value_name = "REV")]
    base: String,
    /// Exit with 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    consents: Consents,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let (compared, commit) = rayon::join(|| compare(args), || args.manifests.commit(args.format));
    let report = if compared.is_ok() {
        output::report
    } else {
        output::report_failure
    };
    let mut plan = compared.unwrap_or_else(output::plan_of);
    plan.review.commit = commit;
    report(&plan, args.format, Verb::Diff)?;
    Ok(Exit::of(&plan, args.detailed_exitcode).leaving(plan))
}

fn compare(args: &Args) -> anyhow::Result<Plan> {
    let manifests = &args.manifests;
    let (head, base) = rayon::join(|| manifests.load(), || manifests.load_base(&args.base));
    let base = base?;
    let keys = head.tenants.keys().merge(base.tenants.keys()).dedup();
    let keys = manifests.select_keys(&head, keys)?;
    let plan = offline::diff(&base, &head, &keys, &args.consents.with(&head), today());
    // The process is about to end, which frees a fleet's data faster than dropping it does.
    std::mem::forget((head, base));
    Ok(plan)
}
