//! The changes, folded, as `diff` blocks. Each is told once, under the tenants that have it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use itertools::Itertools;

use super::budget::{Budget, Noun, folded, headed};
use super::bullet::{Alike, Bullet, alike, examples};
use super::escape::{html_code, shorten};
use super::tenants::{Completion, InTenant, gather, keys, label, mark_held, mark_removals};
use crate::model::{Login, Name};
use crate::plan::{Action, Change, Kind, Plan, TenantPlan};
use crate::render::{Verb, count, words};

const CHANGES: Noun = ("change", "changes");

/// Past this many variants of one kind of change across a fleet, examples stand for them all.
const MANY_VARIANTS: usize = 6;

/// One change, and the tenants in which it reads the same.
type SharedChange<'s> = Alike<&'s InTenant<'s, Change>>;

/// What kind of change it is, whatever its object is called and whatever its values are.
pub fn outline<'a>(each: &InTenant<'a, Change>) -> impl Hash + Eq + use<'a> {
    let change = each.item;
    let fields = change.fields.iter().map(|f| (&f.field, &f.table));
    let fields = fields.collect_vec();
    (change.action, change.kind, fields, each.progress)
}

fn object<'s>(shared: &SharedChange<'s>) -> (Kind, &'s Name) {
    (shared.first.item.kind, &shared.first.item.name)
}

/// The tenants that have any of these changes, in order.
fn tenants<'s>(all: impl IntoIterator<Item = &'s SharedChange<'s>>) -> Vec<&'s TenantPlan> {
    let tenants = all.into_iter().flat_map(SharedChange::tenants);
    let tenants = tenants.sorted_by_key(|tenant| &tenant.key);
    tenants.dedup_by(|a, b| a.key == b.key).collect()
}

pub fn section(plan: &Plan, verb: Verb, budget: &mut Budget) -> String {
    if budget.is_spent() {
        budget.leave_out(plan.summary().changes(), CHANGES);
        return String::new();
    }
    let mut all = gather(plan, verb, |tenant| &tenant.changes);
    mark_removals(&mut all, |change, removed| {
        (change.action, change.kind) == (Action::Delete, Kind::User)
            && removed.contains(&Login::new(change.name.as_str()))
    });
    mark_held(&mut all, |change| change.held);
    let shared = alike(&all, |each| (lines(each.item), each.progress));
    let mut common = alike(&shared, |shared| outline(shared.first));
    common.retain(|kind| kind.count() > MANY_VARIANTS && tenants(kind.all.clone()).len() > 2);
    let is_common: HashSet<_> = common.iter().map(|k| outline(k.first.first)).collect();
    let rare = shared.iter();
    let rare = rare.filter(|shared| !is_common.contains(&outline(shared.first)));
    let versions = rare.clone().into_group_map_by(|shared| object(shared));
    let mut blocks = alike(rare, |shared| {
        let keys = shared.all.iter().map(|each| &each.tenant.key);
        (keys.collect_vec(), shared.first.progress)
    });
    blocks.sort_by_key(|block| Reverse(block.first.count()));

    let mut text = String::new();
    for block in &blocks {
        let title = title(block, &versions);
        budget.take(title.len());
        let bullet = |shared: &&SharedChange| Bullet::new(lines(shared.first.item), shared.count());
        text += &diff_block(&title, &budget.fit(block.all.iter().map(bullet), CHANGES));
    }
    let crowds = budget.fit(common.into_iter().map(crowd), CHANGES);
    headed("Changes", text + &crowds.concat())
}

/// A few examples of one kind of change that many tenants have, each with values of its own.
fn crowd(Alike { first, all }: Alike<&SharedChange>) -> Bullet {
    let InTenant { item, progress, .. } = first.first;
    let what = format!("{} {}", item.action.as_str(), item.kind.as_str());
    let total = all.iter().map(|shared| shared.count()).sum();
    let tenants = tenants(all.clone()).len();
    let title = format!(
        "{}{total} changes of one kind ({what}) in {tenants} tenants, such as these",
        progress.prefix()
    );
    let example = |shared: &&SharedChange| {
        let keys = shorten(&keys(&shared.tenants()));
        format!("# in {keys}\n{}", lines(shared.first.item))
    };
    let shown = examples(all, tenants, |shared| shared.count(), example);
    let shown = shown.into_iter().map(|example| example.head).collect_vec();
    Bullet::new(diff_block(&title, &shown), total)
}

/// `versions` has every way in which an object changes somewhere.
fn title(
    block: &Alike<&SharedChange>,
    versions: &HashMap<(Kind, &Name), Vec<&SharedChange>>,
) -> String {
    let progress = block.first.first.progress.prefix();
    let start = format!("{progress}{}", count(block.count(), "change", "changes"));
    let same = block.first.tenants();
    if let [one] = same[..] {
        return format!("{start} in {}", html_code(&label(one)));
    }
    let otherwise = block.all.iter().flat_map(|shared| {
        let all = versions.get(&object(shared)).into_iter().flatten().copied();
        let text = lines(shared.first.item);
        all.filter(move |other| lines(other.first.item) != text)
    });
    let named = |tenants: &[&TenantPlan]| html_code(&keys(tenants));
    let (keys, n) = (named(&same), same.len());
    let title = format!("{start} in {keys}: the same in {n} tenants");
    let differing = tenants(otherwise);
    match differing.len() {
        0 => title,
        n => format!(
            "{title}; {} ({})",
            count(n, "differs", "differ"),
            named(&differing)
        ),
    }
}

/// They come with every plan, so they stay out of the changes' way.
pub fn resends(plan: &Plan, verb: Verb, budget: &mut Budget) -> String {
    let tenants = plan.tenants.iter().filter(|t| !t.resends.is_empty());
    let tenants = tenants.filter(|tenant| Completion::of(tenant, verb) == Completion::AsShown);
    let lines = tenants.map(|tenant| {
        let each = tenant.resends.iter();
        let mut objects = each.map(|c| format!("{} {}", c.kind.as_str(), c.name));
        let line = shorten(&format!("tenant {}: {}", tenant.key, objects.join(", ")));
        Bullet::new(format!("# {line}\n"), tenant.resends.len())
    });
    let shown = budget.fit(lines, ("resend", "resends"));
    diff_block(words::RESENDS, &shown)
}

/// What the console did, in the tenants that keep their edits.
pub fn kept_edits(plan: &Plan, budget: &mut Budget) -> String {
    let edits = plan.tenants.iter().flat_map(|tenant| {
        let key = shorten(tenant.key.as_str());
        let edits = tenant.kept_edits();
        edits.map(move |edit| Bullet::new(format!("# in {key}\n{}", lines(edit)), 1))
    });
    let shown = budget.fit(edits, ("console edit", "console edits"));
    diff_block(words::KEPT_EDITS, &shown)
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
    let (kind, name) = (change.kind.as_str(), shorten(change.name.as_str()));
    let mut text = format!("{sign} {kind} {name}\n");
    for line in words::details(change) {
        text += &format!("{sign}     {}\n", shorten(&line));
    }
    text
}
