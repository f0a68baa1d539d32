//! The changes, folded, as `diff` blocks. Each is told once, under the tenants that have it.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::budget::{Budget, Noun, folded};
use super::bullet::{alike, examples};
use super::escape::{html_code, shorten};
use super::tenants::{Progress, label};
use crate::access::some_of;
use crate::model::Login;
use crate::plan::{Action, Change, Kind, Plan, TenantPlan};
use crate::render::{Verb, count, words};

const CHANGES: Noun = ("change", "changes");

/// Past this many variants of one kind of change across a fleet, examples stand for them all.
const MANY_VARIANTS: usize = 6;

/// One change, and the tenants in which it reads the same.
struct Shared<'a> {
    change: &'a Change,
    /// Its place in the order of the plan.
    position: usize,
    text: String,
    progress: Progress,
    tenants: Vec<&'a TenantPlan>,
}

impl<'a> Shared<'a> {
    fn object(&self) -> (Kind, &'a str) {
        (self.change.kind, self.change.name.as_str())
    }
}

fn tenant_count(variants: &[Shared]) -> usize {
    let tenants = variants.iter().flat_map(|variant| &variant.tenants);
    tenants.map(|tenant| &tenant.key).unique().count()
}

pub fn section(plan: &Plan, verb: Verb, budget: &mut Budget) -> String {
    const HEADING: &str = "### Changes\n\n";
    if budget.is_spent() {
        budget.leave_out(plan.summary().changes(), CHANGES);
        return String::new();
    }
    let all = plan.tenants.iter().flat_map(|tenant| {
        let progress = Progress::of(tenant, verb);
        let of_person = progress.by_person(tenant);
        tenant.changes.iter().map(move |change| {
            let progress = match (change.action, change.kind) {
                (Action::Delete, Kind::User) => of_person(&Login::new(change.name.as_str())),
                _ => progress,
            };
            (tenant, change, progress)
        })
    });
    let shared = alike(all, |(_, change, progress)| (lines(change), *progress));
    let shared = shared.iter().enumerate().filter_map(|(position, group)| {
        let (_, change, progress) = group.first()?;
        Some(Shared {
            change,
            position,
            text: lines(change),
            progress: *progress,
            tenants: group.iter().map(|(tenant, ..)| *tenant).collect(),
        })
    });
    let kinds = alike(shared, |shared| {
        let Change {
            action,
            kind,
            fields,
            ..
        } = shared.change;
        let fields = fields.iter().map(|field| (&field.field, &field.table));
        (*action, *kind, fields.collect_vec(), shared.progress)
    });
    let (common, shared): (Vec<_>, Vec<_>) = kinds
        .into_iter()
        .partition(|variants| variants.len() > MANY_VARIANTS && tenant_count(variants) > 2);
    let shared = shared
        .into_iter()
        .flatten()
        .sorted_by_key(|shared| shared.position)
        .collect_vec();
    let mut versions = HashMap::<_, Vec<&Shared>>::default();
    for change in &shared {
        versions.entry(change.object()).or_default().push(change);
    }
    let mut blocks = alike(shared.iter(), |change| {
        let keys = change.tenants.iter().map(|tenant| &tenant.key);
        (keys.collect_vec(), change.progress)
    });
    blocks.sort_by_key(|block| Reverse(block.first().map(|change| change.tenants.len())));

    let mut text = String::new();
    for block in &blocks {
        let title = title(block, &versions);
        budget.take(title.len());
        let shown = budget.fit(block, CHANGES, |c| c.tenants.len(), |c| c.text.clone());
        text += &diff_block(&title, &shown);
    }
    for variants in common {
        let tenants = tenant_count(&variants);
        let progress = variants.first().map_or("", |first| first.progress.prefix());
        let total: usize = variants.iter().map(|variant| variant.tenants.len()).sum();
        let (shown, _) = examples(variants, tenants, |variant| variant.tenants.len());
        let what = shown.first().map_or_default(|first| {
            format!(
                "{} {}",
                first.change.action.as_str(),
                first.change.kind.as_str()
            )
        });
        let title = format!(
            "{progress}{total} changes of one kind ({what}) in {tenants} tenants, such as these"
        );
        let example = |variant: &Shared| {
            let keys = some_of(variant.tenants.iter().map(|tenant| &tenant.key));
            format!("# in {}\n{}", shorten(&keys), variant.text)
        };
        let block = diff_block(&title, &shown.iter().map(example).collect_vec());
        match budget.take(block.len()) {
            true => text += &block,
            false => budget.leave_out(total, CHANGES),
        }
    }
    match text.is_empty() {
        true => text,
        false => [HEADING, &text].concat(),
    }
}

/// `versions` has every way in which an object changes somewhere.
fn title(block: &[&Shared], versions: &HashMap<(Kind, &str), Vec<&Shared>>) -> String {
    let tenants = block.first().map_or(&[][..], |change| &change.tenants);
    let progress = block.first().map_or("", |change| change.progress.prefix());
    let changes = count(block.len(), "change", "changes");
    if let [one] = tenants {
        return format!("{progress}{changes} in {}", html_code(&label(one)));
    }
    let otherwise = block.iter().flat_map(|change| {
        let all = versions.get(&change.object()).into_iter().flatten();
        all.filter(|other| other.text != change.text)
    });
    let differing = otherwise.flat_map(|other| &other.tenants);
    let differing = differing.map(|t| &t.key).sorted().dedup().collect_vec();
    let keys = html_code(&some_of(tenants.iter().map(|tenant| &tenant.key)));
    let same = format!(
        "{progress}{changes} in {keys}: the same in {} tenants",
        tenants.len()
    );
    match differing.len() {
        0 => same,
        n => {
            let keys = html_code(&some_of(differing.iter()));
            format!("{same}; {} ({keys})", count(n, "differs", "differ"))
        }
    }
}

/// They come with every plan, so they stay out of the changes' way.
pub fn resends(plan: &Plan, verb: Verb, budget: &mut Budget) -> String {
    let tenants = plan.tenants.iter().filter(|t| !t.resends.is_empty());
    let tenants = tenants.filter(|tenant| Progress::of(tenant, verb) == Progress::AsShown);
    let line = |tenant: &&TenantPlan| {
        let each = tenant.resends.iter();
        let objects = each
            .map(|c| format!("{} {}", c.kind.as_str(), c.name))
            .join(", ");
        format!(
            "# {}\n",
            shorten(&format!("tenant {}: {objects}", tenant.key))
        )
    };
    let noun = ("resend", "resends");
    let shown = budget.fit(&tenants.collect_vec(), noun, |t| t.resends.len(), line);
    diff_block("Sent again, since they cannot be read back", &shown)
}

fn diff_block(title: &str, lines: &[String]) -> String {
    match lines {
        [] => String::new(),
        _ => folded(title, &format!("```diff\n{}```\n", lines.concat())),
    }
}

/// Each line starts with a sign, so none can close the block.
fn lines(change: &Change) -> String {
    let sign = match change.action {
        Action::Create => '+',
        Action::Update | Action::Resend => '!',
        Action::Delete => '-',
    };
    let head = format!(
        "{sign} {} {}\n",
        change.kind.as_str(),
        shorten(change.name.as_str())
    );
    let details = words::details(change).into_iter();
    details.fold(head, |text, line| {
        text + &format!("{sign}     {}\n", shorten(&line))
    })
}
