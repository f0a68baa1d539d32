//! Who sees more and who sees less. People who gain the same kind of thing share a bullet.

use itertools::{Either, Itertools, chain};

use super::bullet::{Alike, Bullet, alike, examples};
use super::escape::{code, place, prose};
use super::tenants::{InTenant, gather, mark_held, mark_removals};
use crate::access::{Difference, Rows, Verdict, some_of};
use crate::model::Place;
use crate::plan::{AccessChange, Cause, Plan};
use crate::render::{Verb, words};

/// A list that gains this many values is another kind of thing than one store more.
const MANY_VALUES: usize = 10;

type Lines<'l> = Alike<&'l InTenant<'l, AccessChange>>;

/// The bullets of those who may see more, and of those who see less. The rarest come first.
pub fn bullets(plan: &Plan, verb: Verb) -> (Vec<Bullet>, Vec<Bullet>) {
    let mut lines = gather(plan, verb, |tenant| &tenant.access);
    mark_removals(&mut lines, |line, removed| {
        line.people.iter().all(|p| removed.contains(&p.login))
    });
    mark_held(&mut lines, |line| line.held);
    // Among kinds that are equally rare, a change for someone who is already there comes first.
    let rank = |line: &AccessChange| (line.is_routine(), line.comparison.verdict);
    let mut kinds = alike(&lines, |InTenant { item, progress, .. }| {
        (rank(item), progress, item.from.is_some(), told(item, kind))
    });
    kinds.sort_by_cached_key(|lines| (headcount(lines), rank(lines.first.item)));
    kinds
        .iter()
        .partition_map(|lines| match lines.first.item.comparison.verdict {
            Verdict::Narrower => Either::Right(bullet(lines)),
            _ => Either::Left(bullet(lines)),
        })
}

/// Each difference in words. Someone who is removed loses everything, which needs no list.
fn told(line: &AccessChange, words: fn(&Difference) -> String) -> Vec<String> {
    let differences = line.comparison.differences.iter();
    let differences = differences.filter(|_| line.causes != [Cause::Removed]);
    differences.map(words).collect()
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

fn headcount(lines: &Lines) -> usize {
    lines.all.iter().map(|line| line.item.people.len()).sum()
}

fn logins(lines: &Lines) -> String {
    let people = lines.all.iter().flat_map(|line| &line.item.people);
    code(&some_of(people.map(|p| &p.login).collect_vec().iter()))
}

/// The causes of lines that have the same ones, and where the first is written.
fn why(lines: &Lines) -> String {
    let first = lines.first.item;
    let at = first.people.first().and_then(|person| person.at.clone());
    // Each of a crowd has a row of their own.
    let at = at.map(|at| Place {
        row: at.row.filter(|_| headcount(lines) == 1),
        ..at
    });
    prose(&words::causes(&first.causes)) + &place(at.as_ref())
}

fn bullet(lines: &Lines) -> Bullet {
    let (first, count) = (lines.first.item, headcount(lines));
    let verdict = first.comparison.verdict;
    let caution = match verdict {
        Verdict::Wider | Verdict::Narrower => "",
        Verdict::Mixed => ", both gaining and losing",
        Verdict::Unknown => ", with an effect that cannot be worked out",
    };
    let variants = alike(lines.all.iter().copied(), |InTenant { item, .. }| {
        (told(item, words::difference), &item.causes, item.from)
    });
    let exact = |same: &Lines| told(same.first.item, words::difference);
    let shared = variants.iter().map(exact).all_equal_value();
    let shared = shared.unwrap_or_else(|_| told(first, kind));
    let differences = match &shared[..] {
        [one] if count > 1 => format!(": {}", code(one)),
        all => all.iter().map(|d| format!("\n  - {}", code(d))).join(""),
    };
    let day = lines
        .all
        .iter()
        .map(|line| line.item.from)
        .all_equal_value();
    let from = match day {
        Ok(None) => String::new(),
        Ok(Some(day)) => format!(", **from {day}**"),
        Err(_) => ", **from a later day**".into(),
    };
    let (symbol, progress) = (words::symbol(verdict), lines.first.progress.prefix());
    let rest = format!("in {}{from}{caution}{differences}", lines.within());
    let head = |who| format!("- {symbol} {progress}{who} {rest}\n");
    if count == 1 {
        return Bullet::new(
            format!("{}  - Why: {}\n", head(logins(lines)), why(lines)),
            1,
        );
    }

    let tenants = lines.tenants().len();
    let names_tenants = tenants > 1 && variants.len() > 1;
    let details = examples(variants, tenants, headcount, |same| {
        let within = names_tenants.then(|| format!(" in {}", same.within()));
        let from = same.first.item.from.filter(|_| day.is_err());
        let from = from.map(|day| format!(", from {day}"));
        let values = exact(same).into_iter().filter(|d| !shared.contains(d));
        let values = values.map(|exact| format!(", {}", code(&exact)));
        let facts = chain!(within, from, values).join("");
        format!("  - Who: {}{facts}. Why: {}\n", logins(same), why(same))
    });
    Bullet::new(head(format!("**{count} people**")), count).above(details)
}
