//! A plan as one pull request comment: the verdict, risks, who sees more, then folded details.

mod budget;
mod escape;

use std::hash::Hash;

use foldhash::HashMap;
use itertools::Itertools;

use self::budget::Budget;
use self::escape::{code, html_code, prose, shorten};
use super::diagnostics::{self, Severity, Told};
use super::words::{self, count};
use super::{Context, Verb};
use crate::access::{Verdict, some_of};
use crate::plan::{AccessChange, Action, Cause, Change, Plan, Risk, Status, TenantPlan};

/// How a pipeline finds its comment again, to edit it in place.
const MARKER: &str = "<!-- horus-sync -->";

/// Errors that come before even the risks: enough to say why the report may be wrong.
const FIRST_ERRORS: usize = 5;

pub fn plan(plan: &Plan, context: Context) -> String {
    let mut budget = Budget::new();
    let verdict = verdict(plan, context.verb);
    budget.take(verdict.len());
    let told = diagnostics::of_plan(plan);
    let (errors, warnings): (Vec<_>, Vec<_>) =
        told.iter().partition(|t| t.severity == Severity::Error);
    let (first, rest) = errors.split_at(errors.len().min(FIRST_ERRORS));
    let noun = ("error", "errors");
    let first_errors = budget.section(
        ("### Errors\n\n", "\n"),
        noun,
        first.iter().map(|t| note(t)),
    );
    let risks = risks(plan, context, &mut budget);
    let title = folded(&count(rest.len(), "more error", "more errors"));
    let more_errors = budget.section((&title, END), noun, rest.iter().map(|t| note(t)));

    let lines = plan
        .tenants
        .iter()
        .flat_map(|t| t.access.iter().map(move |line| (t, line)));
    let mut lines = alike(lines, |(_, line)| (&line.comparison, &line.causes));
    lines.sort_by_key(|group| group.first().map(|(_, line)| line.comparison.verdict));
    let narrows = |group: &&Vec<(_, &AccessChange)>| {
        group
            .iter()
            .all(|(_, l)| l.comparison.verdict == Verdict::Narrower)
    };
    let (less, more): (Vec<_>, Vec<_>) = lines.iter().partition(narrows);
    let noun = ("line on who sees more", "lines on who sees more");
    let more = budget.section(
        ("### Who sees more\n\n", "\n"),
        noun,
        more.iter().map(|g| access(g)),
    );
    let noun = ("warning", "warnings");
    let warnings = budget.section(
        ("### Warnings\n\n", "\n"),
        noun,
        warnings.iter().map(|t| note(t)),
    );
    let noun = ("line on who sees less", "lines on who sees less");
    let less = budget.section(
        (&folded("Who sees less"), END),
        noun,
        less.iter().map(|g| access(g)),
    );
    let details = details(plan, &mut budget);
    let closing = budget.closing_note();
    [
        verdict,
        first_errors,
        more_errors,
        risks,
        more,
        warnings,
        less,
        details,
        closing,
    ]
    .concat()
}

const END: &str = "\n</details>\n\n";

fn folded(summary: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n")
}

/// Groups the items that have the same key, in order of first appearance.
fn alike<T, K: Hash + Eq>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups = Vec::<Vec<T>>::new();
    let mut indexes = HashMap::default();
    for item in items {
        let index = *indexes.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

fn verdict(plan: &Plan, verb: Verb) -> String {
    let held: usize = plan
        .tenants
        .iter()
        .map(|tenant| tenant.held_by().count())
        .sum();
    let mut lines = plan.tenants.iter().flat_map(|tenant| &tenant.access);
    let widens = lines.any(|line| line.comparison.verdict != Verdict::Narrower);
    let applied = verb == Verb::Apply && plan.count(Status::Applied) > 0;
    let (icon, state) = if plan.has_problems() {
        ("❌", Some("failed".to_owned()))
    } else if held > 0 {
        (
            "⛔",
            Some(format!("held by {}", count(held, "risk", "risks"))),
        )
    } else {
        (
            if widens { "⚠️" } else { "✅" },
            applied.then(|| "applied".to_owned()),
        )
    };
    let effect = words::effect(plan).or_else(|| {
        let nothing = if plan.summary().changes() == 0 {
            "no changes"
        } else {
            "nobody's access changes"
        };
        (!plan.has_problems()).then(|| nothing.to_owned())
    });
    let (command, totals) = match verb {
        Verb::Diff => ("diff", words::totals(plan)),
        Verb::Plan => ("plan", words::totals(plan)),
        Verb::Apply => ("apply", super::text::writes(plan)),
    };
    let (headline, statuses) = (
        state.into_iter().chain(effect).join("; "),
        words::statuses(plan),
    );
    format!(
        "## {icon} horus-sync {command}: {headline}\n\nIn all: {totals}. Tenants: {statuses}.\n\n{MARKER}\n\n"
    )
}

fn note(told: &Told) -> String {
    let diagnostic = told.diagnostic;
    let places = diagnostic
        .at
        .iter()
        .flat_map(|at| [Some(at), at.row.as_deref()])
        .flatten();
    let place: String = places
        .map(|at| format!(" ({})", code(&at.to_string())))
        .collect();
    let hint: String = diagnostic
        .hint
        .iter()
        .map(|hint| format!(" — {}", prose(hint)))
        .collect();
    let icon = if told.severity == Severity::Error {
        "❌"
    } else {
        "⚠️"
    };
    format!("- {icon} {}{place}{hint}\n", prose(&told.message()))
}

fn tenants<'a>(tenants: impl Iterator<Item = &'a TenantPlan>) -> String {
    match &tenants.collect_vec()[..] {
        [one] => format!("tenant {}", code(one.key.as_str())),
        many => format!(
            "{} tenants ({})",
            many.len(),
            code(&some_of(many.iter().map(|t| &t.key)))
        ),
    }
}

fn risks(plan: &Plan, context: Context, budget: &mut Budget) -> String {
    const OPEN: &str = "### Risks\n\n";
    const PASTE: [&str; 2] = [
        "\nTo accept, add to `horus.yaml`:\n\n```yaml\nallow:\n",
        "```\n",
    ];
    let all = plan
        .tenants
        .iter()
        .flat_map(|t| t.risks.iter().map(move |risk| (t, risk)));
    let mut groups = alike(all, |(_, risk): &(_, &Risk)| (risk.allowed, &risk.message));
    groups.sort_by_key(|group| group.first().map(|(_, risk)| (risk.allowed, risk.kind)));
    let (mut bullets, mut paste) = (String::new(), String::new());
    budget.take(OPEN.len() + PASTE.concat().len());
    for group in &groups {
        let mut shown = 0;
        if let Some((_, risk)) = group.first().filter(|_| !budget.is_spent()) {
            let state = if risk.allowed {
                "✔️ Accepted"
            } else {
                "⛔ Held"
            };
            let whose = tenants(group.iter().map(|(tenant, _)| *tenant));
            let bullet = format!("- {state}, {whose}: {}.\n", prose(&risk.message));
            if budget.take(bullet.len()) {
                bullets += &bullet;
                let held = group.iter().filter(|(_, risk)| !risk.allowed);
                let lines = held.map(|(_, risk)| words::consent_line(risk, context.today) + "\n");
                let lines = lines
                    .take_while(|line| budget.take(line.len()))
                    .collect_vec();
                shown = if risk.allowed {
                    group.len()
                } else {
                    lines.len()
                };
                paste += &lines.concat();
            }
        }
        budget.leave_out(group.len() - shown, ("risk", "risks"));
    }
    match (bullets.is_empty(), paste.is_empty()) {
        (true, _) => String::new(),
        (false, true) => [OPEN, &bullets, "\n"].concat(),
        (false, false) => [OPEN, &bullets, PASTE[0], &paste, PASTE[1], "\n"].concat(),
    }
}

fn access(group: &[(&TenantPlan, &AccessChange)]) -> String {
    let Some((_, line)) = group.first() else {
        return String::new();
    };
    let people = group
        .iter()
        .flat_map(|(_, line)| &line.people)
        .collect_vec();
    let logins = code(&some_of(people.iter().map(|person| &person.login)));
    let who = match people.len() {
        1 => logins,
        n => format!("{} ({logins})", prose(&words::crowd(n, &line.causes))),
    };
    let place = people.first().and_then(|person| person.at.as_ref());
    let place: String = place
        .iter()
        .map(|at| format!(" ({})", code(&at.to_string())))
        .collect();
    let differences = line
        .comparison
        .differences
        .iter()
        .filter(|_| line.causes != [Cause::Removed]);
    let differences: String = differences
        .map(|d| format!("  - {}\n", code(&words::difference(d))))
        .collect();
    let verdict = line.comparison.verdict;
    let (symbol, word) = (words::symbol(verdict), verdict.as_str());
    let whose = tenants(group.iter().map(|(tenant, _)| *tenant));
    let why = prose(&words::causes(&line.causes));
    format!("- {symbol} **{word}:** {who}, in {whose}: {why}{place}\n{differences}")
}

/// Lines of a `diff` block. Each starts with a sign, so none can close the block.
fn change(change: &Change) -> String {
    let sign = match change.action {
        Action::Create => '+',
        Action::Update => '!',
        Action::Delete => '-',
        Action::Resend => '#',
    };
    let resend = if change.action == Action::Resend {
        "resend "
    } else {
        ""
    };
    let head = format!(
        "{sign} {resend}{} {}\n",
        change.kind.as_str(),
        shorten(change.name.as_str())
    );
    let details = words::details(change).into_iter();
    details.fold(head, |text, line| {
        format!("{text}{sign}     {}\n", shorten(&line))
    })
}

/// Each change is told once, under the set of tenants that have it.
fn details(plan: &Plan, budget: &mut Budget) -> String {
    const NOUN: budget::Noun = ("change", "changes");
    let summary = plan.summary();
    if budget.is_spent() {
        budget.leave_out(summary.changes() + summary.resend, NOUN);
        return String::new();
    }
    let all = plan.tenants.iter().flat_map(|tenant| {
        let changes = tenant.changes.iter().chain(&tenant.resends);
        changes.map(move |each| (tenant, change(each)))
    });
    let all = all.collect_vec();
    let same_text = alike(all.iter(), |(_, text)| text);
    let keys = |group: &&Vec<&(&TenantPlan, String)>| {
        group.iter().map(|(t, _)| t.key.clone()).collect_vec()
    };
    let mut blocks = alike(same_text.iter(), keys);
    blocks.sort_by_key(|block| std::cmp::Reverse(block.first().map(|group| group.len())));
    let changed = all.iter().map(|(tenant, _)| &tenant.key).dedup().count();
    let sections = blocks.iter().filter_map(|block| {
        let owners = block
            .first()?
            .iter()
            .map(|(tenant, _)| *tenant)
            .collect_vec();
        let changes = count(block.len(), "change", "changes");
        let title = match &owners[..] {
            [one] => {
                let name: String = one.name.iter().map(|name| format!(" · {name}")).collect();
                format!(
                    "{changes} in tenant {}",
                    html_code(&format!("{}{name}", one.key))
                )
            }
            many => {
                let others = changed.saturating_sub(many.len());
                let differ = format!("; {}", count(others, "differs", "differ"));
                let keys = html_code(&some_of(many.iter().map(|tenant| &tenant.key)));
                format!(
                    "{changes}, the same in {} tenants{} ({keys})",
                    many.len(),
                    if others > 0 { &differ } else { "" }
                )
            }
        };
        let texts = block.iter().map(|group| {
            group
                .first()
                .map(|(_, text)| text.clone())
                .unwrap_or_default()
        });
        Some(budget.section(
            (&(folded(&title) + "```diff\n"), &["```\n", END].concat()),
            NOUN,
            texts,
        ))
    });
    sections.collect()
}
