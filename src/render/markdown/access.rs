//! Who sees more and who sees less. People who gain the same kind of thing share a bullet.

use itertools::Itertools;

use super::bullet::{Bullet, alike, and_more, examples};
use super::escape::{code, place, prose};
use super::tenants::{self, Progress};
use crate::access::{Difference, Rows, Verdict, some_of};
use crate::model::Place;
use crate::plan::{AccessChange, Cause, Plan, TenantPlan};
use crate::render::{Verb, words};

/// A list that gains this many values is another kind of thing than one store more.
const MANY_VALUES: usize = 10;

#[derive(Clone, Copy)]
struct Line<'a> {
    tenant: &'a TenantPlan,
    change: &'a AccessChange,
    progress: Progress,
}

/// The bullets of those who may see more, and of those who see less. The rarest come first.
pub fn bullets(plan: &Plan, verb: Verb) -> (Vec<Bullet>, Vec<Bullet>) {
    let lines = plan.tenants.iter().flat_map(|tenant| {
        let of_person = Progress::of(tenant, verb).by_person(tenant);
        tenant.access.iter().map(move |change| {
            let mut each = change.people.iter().map(|person| of_person(&person.login));
            let short = each.find(|progress| *progress != Progress::AsShown);
            Line {
                tenant,
                change,
                progress: short.unwrap_or(Progress::AsShown),
            }
        })
    });
    let mut kinds = alike(lines, |line| {
        (
            line.rank(),
            line.progress,
            line.change.from.is_some(),
            line.told(kind),
        )
    });
    kinds.sort_by_cached_key(|lines| (headcount(lines), lines.first().map(Line::rank)));
    let narrows = |line: &Line| line.change.comparison.verdict == Verdict::Narrower;
    let (less, more): (Vec<_>, Vec<_>) = kinds
        .into_iter()
        .partition(|lines| lines.iter().all(narrows));
    [more, less]
        .map(|kinds| kinds.iter().filter_map(|lines| bullet(lines)).collect())
        .into()
}

impl Line<'_> {
    /// Among kinds that are equally rare, a change for someone who is already there comes first.
    fn rank(&self) -> (bool, Verdict) {
        (self.change.is_routine(), self.change.comparison.verdict)
    }

    /// Each difference in words. Someone who is removed loses everything, which needs no list.
    fn told(&self, words: fn(&Difference) -> String) -> Vec<String> {
        let differences = self.change.comparison.differences.iter();
        differences
            .filter(|_| self.change.causes != [Cause::Removed])
            .map(words)
            .collect()
    }
}

/// A difference without the values and names that vary from store to store.
fn kind(difference: &Difference) -> String {
    let outline = |rows: &Rows| match rows {
        Rows::Where(filters) => {
            let each = filters
                .iter()
                .map(|f| format!("{} {} …", f.column, f.test.operator()));
            each.format(" and ").to_string()
        }
        Rows::NoAccess | Rows::None | Rows::All => words::rows(rows, false),
    };
    let values = |rows: &Rows| match rows {
        Rows::Where(filters) => filters.iter().map(|f| f.test.values().count()).sum(),
        Rows::NoAccess | Rows::None | Rows::All => 0,
    };
    match difference {
        Difference::Rows {
            table,
            before,
            after,
        } => {
            let many = match values(after) >= values(before) + MANY_VALUES {
                true => format!(", with {MANY_VALUES} or more new values"),
                false => String::new(),
            };
            format!("{table}: {} → {}{many}", outline(before), outline(after))
        }
        Difference::Unreadable { group: Some(_) } => "the grants of a group are not known".into(),
        Difference::Under(reading, only) => {
            format!("{} (if {})", kind(only), words::reading(*reading))
        }
        other => words::difference(other),
    }
}

fn headcount(lines: &[Line]) -> usize {
    lines.iter().map(|line| line.change.people.len()).sum()
}

fn logins(lines: &[Line]) -> String {
    let people = lines
        .iter()
        .flat_map(|line| &line.change.people)
        .collect_vec();
    code(&some_of(people.iter().map(|person| &person.login)))
}

/// The causes of lines that have the same ones, and where the first is written.
fn why(lines: &[Line]) -> String {
    let first = lines.first().map(|line| line.change);
    let at = first.and_then(|change| change.people.first()?.at.clone());
    // Each of a crowd has a row of their own.
    let at = at.map(|at| Place {
        row: at.row.filter(|_| headcount(lines) == 1),
        ..at
    });
    let causes = first.map(|change| words::causes(&change.causes));
    prose(&causes.unwrap_or_default()) + &place(at.as_ref())
}

fn bullet(lines: &[Line]) -> Option<Bullet> {
    let (first, count) = (lines.first()?, headcount(lines));
    let verdict = first.change.comparison.verdict;
    let caution = match verdict {
        Verdict::Wider | Verdict::Narrower => "",
        Verdict::Mixed => ", both gaining and losing",
        Verdict::Unknown => ", with an effect that cannot be worked out",
    };
    let is_uniform = lines
        .iter()
        .map(|line| line.told(words::difference))
        .all_equal();
    let differences = first.told(if is_uniform { words::difference } else { kind });
    let differences = match &differences[..] {
        [one] if count > 1 => format!(": {}\n", code(one)),
        all => all.iter().fold("\n".into(), |text: String, each| {
            text + "  - " + &code(each) + "\n"
        }),
    };
    let who = match count {
        1 => logins(lines),
        n => format!("**{n} people**"),
    };
    let (symbol, progress) = (words::symbol(verdict), first.progress.prefix());
    let within = |lines: &[Line]| tenants::some(lines.iter().map(|line| line.tenant));
    let day = lines.iter().map(|line| line.change.from).all_equal_value();
    let from = match day {
        Ok(None) => String::new(),
        Ok(Some(day)) => format!(", **from {day}**"),
        Err(_) => ", **from a later day**".into(),
    };
    let head = format!(
        "- {symbol} {progress}{who} in {}{from}{caution}{differences}",
        within(lines)
    );
    if count == 1 {
        let details = format!("  - Why: {}\n", why(lines));
        return Some(Bullet {
            head,
            details,
            count,
        });
    }

    let tenants = lines.iter().map(|line| &line.tenant.key).dedup().count();
    let variants = alike(lines.iter().copied(), |line| {
        (
            line.told(words::difference),
            &line.change.causes,
            line.change.from,
        )
    });
    let is_alone = variants.len() == 1;
    let (shown, rest) = examples(variants, tenants, |lines| headcount(lines));
    let details = shown.iter().filter_map(|lines| {
        let told = lines
            .first()?
            .told(words::difference)
            .into_iter()
            .zip(first.told(kind));
        let values = told.filter(|(exact, kind)| !is_uniform && exact != kind);
        let values: String = values
            .map(|(exact, _)| ", ".to_owned() + &code(&exact))
            .collect();
        let from = lines.first()?.change.from.filter(|_| day.is_err());
        let from = from.map(|day| format!(", from {day}")).unwrap_or_default();
        let place = match tenants > 1 && !is_alone {
            true => format!(" in {}", within(lines)),
            false => String::new(),
        };
        Some(format!(
            "  - Who: {}{place}{from}{values}. Why: {}\n",
            logins(lines),
            why(lines)
        ))
    });
    let details = details.collect::<String>() + &and_more(rest);
    Some(Bullet {
        head,
        details,
        count,
    })
}
