//! `horus-sync review`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;
use jiff::Timestamp;

use super::exit::Exit;
use super::flags::{Manifests, PlainFormat};
use super::output::{self, Stopped};
use super::progress::bar;
use super::session::Connection;
use crate::access::access_review::{AccessReview, Criteria, Summary};
use crate::access::some_of;
use crate::history::When;
use crate::model::{Desired, Diagnostic, LiveTenant, TenantKey};
use crate::render::access_review::{
    Edition, Entry, INDEX_FILE, Language, file_names, index_page, report, tenant_page,
};
use crate::survey::{TenantPatterns, access_review};

/// Write a page for each customer's manager, who decides on each person's access
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync review --out pages
  horus-sync review --out pages --tenant 1234 --idle 60 --since 2027-01-01")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// The folder for index.html and each tenant's page
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The language of the pages
    #[arg(long, value_enum, ignore_case = true, default_value_t = Language::Portuguese)]
    lang: Language,
    /// Report people who have not signed in for this many days
    #[arg(long, value_name = "DAYS", default_value_t = 90)]
    idle: u16,
    /// Also find who sees more than at this time in the history: a UTC date, or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    since: Option<When>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = PlainFormat::Text)]
    pub format: PlainFormat,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let desired = args.manifests.load();
    check_staff_is_known(&desired)?;
    let session = args.connection.open_for(&args.manifests, desired)?;
    let surveyor = &session.surveyor;
    let edition = Edition {
        lang: args.lang,
        criteria: Criteria {
            now: Timestamp::now(),
            idle_days: args.idle,
            since: args.since.map(When::start),
        },
        is_sample: args.connection.sandbox,
    };

    // A page's name depends on the whole fleet, so that `--tenant` cannot overwrite another's page.
    let fleet = surveyor.live_fleet(&TenantPatterns::default()).await?;
    let patterns = args.manifests.tenants.patterns();
    let unmatched = patterns.unmatched(fleet.tenants.iter().map(|(key, _)| key));
    if !unmatched.is_empty() {
        return Err(Stopped::new(surveyor.desired(), [], unmatched).into());
    }
    let strays = stray_decisions(&fleet.tenants, surveyor.desired());
    let files = file_names(&fleet.tenants);
    let selected = fleet.tenants.into_iter().zip(files);
    let selected = selected.filter(|((key, _), _)| patterns.takes(key));
    fs::create_dir_all(&args.out)
        .with_context(|| format!("cannot create the folder {}", args.out.display()))?;

    let review = async |((key, live), file): ((TenantKey, LiveTenant), String)| {
        let path = args.out.join(&file);
        let finish = move |review: &AccessReview| {
            save(&path, tenant_page(review, edition))?;
            Ok(review.summary())
        };
        let summary = access_review::review(surveyor, &key, &live, edition.criteria, finish).await;
        Entry {
            summary: summary.map_err(|problem| *problem),
            name: live.name,
            key,
            file,
        }
    };
    let entries = (surveyor.each(selected, &bar("Reading", "tenants"), review)).await;
    let index = save(&args.out.join(INDEX_FILE), index_page(&entries, edition));

    let unread = entries.iter().filter_map(|one| one.summary.as_ref().err());
    let mut problems = unread.cloned().chain(index.err().map(|p| *p)).collect_vec();
    let absent = fleet.missing.iter().filter(|one| patterns.takes(&one.key));
    let mut warnings = [&session.warnings[..], &surveyor.desired().warnings, &strays].concat();
    warnings.extend(absent.map(|declared| declared.absent()));
    warnings.extend(gaps(&entries, surveyor.desired()));
    session.close_into(&mut problems);
    output::print(|out| match args.format {
        PlainFormat::Text => report::text(out, &entries, &args.out),
        PlainFormat::Json => report::json(out, &entries, &problems, &warnings),
    })?;
    output::finish(&problems, &warnings)
}

/// The pages go to customers, and only the root file can tell the vendor's own people from theirs.
fn check_staff_is_known(desired: &Desired) -> anyhow::Result<()> {
    if !desired.fatal.is_empty() {
        return Err(Stopped::new(desired, [], Vec::new()).into());
    } else if desired.protect.users.is_some() {
        return Ok(());
    }
    let message = "settings.protect.users is not written, so the pages would name your own staff";
    let hint =
        "list them in horus.yaml, as in `users: [\"*@yourcompany.com\"]`, or write `users: []`";
    Err(Diagnostic::new("protect-unset", message).hint(hint).into())
}

/// Decisions under a mistyped key would otherwise be on no page, and nobody would know.
fn stray_decisions(live: &[(TenantKey, LiveTenant)], desired: &Desired) -> Vec<Diagnostic> {
    let live = live.iter().map(|(key, _)| key);
    let known: BTreeSet<_> = live.chain(desired.tenants.keys()).collect();
    let strays = desired
        .decisions
        .iter()
        .filter(|(key, _)| !known.contains(key));
    let first_rows = strays.filter_map(|(_, rows)| rows.values().next());
    first_rows
        .map(|row| row.unknown_tenant(known.iter().copied()))
        .collect()
}

/// What is there is replaced and not written to, since it may be a link that leads out of the folder.
fn save(path: &Path, page: askama::Result<String>) -> Result<(), Box<Diagnostic>> {
    let write = || {
        let page = page.map_err(io::Error::other)?;
        if path.symlink_metadata().is_ok() {
            fs::remove_file(path)?;
        }
        File::create_new(path)?.write_all(page.as_bytes())
    };
    write().map_err(|error| {
        let message = format!("cannot write {}: {error}", path.display());
        Diagnostic::new("page-unsaved", message).into()
    })
}

/// A warning for each thing that some pages could not tell.
fn gaps(entries: &[Entry], desired: &Desired) -> Vec<Diagnostic> {
    let gap = |has_gap: &dyn Fn(&Summary) -> bool, what: &str, hint: &str| {
        let keys = entries
            .iter()
            .filter(|entry| entry.summary.as_ref().is_ok_and(has_gap));
        let keys = keys.map(|entry| &entry.key).collect_vec();
        let message = format!("in tenant {}, {what}", some_of(keys.iter()));
        (!keys.is_empty()).then(|| Diagnostic::new("review-incomplete", message).hint(hint))
    };
    let has_mistakes = |summary: &Summary| match desired.tenants.get(&summary.key) {
        Some(declared) => !declared.problems.is_empty(),
        None => !desired.problems.is_empty(),
    };
    let all = [
        gap(
            &|summary| !summary.uncertain.is_empty(),
            "the API does not show all that some people see",
            "the pages mark those people as not confirmed",
        ),
        gap(
            &|summary| summary.idle_seats.is_none(),
            "the API does not show everyone's last login",
            "the pages say that some idle seats may be missing",
        ),
        gap(
            &|summary| summary.lacks_history,
            "the history does not go back to --since",
            "give a later time; horus-sync history shows when it starts",
        ),
        gap(
            &has_mistakes,
            "the manifests have errors, so a last day (`until`) may be missing from the page",
            "horus-sync validate lists them",
        ),
    ];
    all.into_iter().flatten().collect()
}
