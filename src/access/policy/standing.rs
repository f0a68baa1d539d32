//! Tells a breach that is live already, and that the plan makes no worse, from a new one.

use foldhash::HashSet;
use itertools::Itertools;

use super::judge::{Excess, Judge, PersonOnDay, Shortfall};
use super::rule::{Rule, TableRule};
use crate::access::view::has;
use crate::access::{Truth, Viewer};
use crate::model::{Filter, Filters, Test};

/// Whether each shortfall of `after` is one of `before`, and shows them no more than it did.
pub fn is_no_worse<'a>(
    judge: &mut Judge<'a>,
    rule: &'a Rule<'a>,
    before: &PersonOnDay<'a, '_>,
    after: &PersonOnDay<'a, '_>,
) -> bool {
    let new = judge.shortfalls(rule, after);
    // Where other grants are unreadable than before, nothing shows that the rows are alike.
    let is_comparable = before.view.admin || before.view.unknown == after.view.unknown;
    let old: HashSet<_> = judge.shortfalls(rule, before).into_iter().collect();
    new.into_iter().all(|shortfall| {
        old.contains(&shortfall)
            && match shortfall {
                Shortfall::Excess(..) | Shortfall::MissingRows(_) if !is_comparable => false,
                Shortfall::Excess(label, excess) => {
                    let was = judge.most(&before.view, label);
                    let is = judge.most(&after.view, label);
                    (rule.on(label).zip(was.zip(is))).is_some_and(|(table, (was, is))| {
                        let hides_as_much = was.hidden.iter().all(|column| has(&is.hidden, column));
                        (hides_as_much || matches!(excess, Excess::Shown(_)))
                            && (was.export || !is.export)
                            && gains_no_row(&judge.viewer, table, excess, &was.filters, &is.filters)
                    })
                }
                Shortfall::MissingRows(label) => {
                    let was = judge.viewer.at_least(&before.view, label);
                    let is = judge.viewer.at_least(&after.view, label);
                    match (rule.on(label), was, is) {
                        (_, None, _) => true,
                        (Some(table), Some(was), Some(is)) => {
                            let needed = table.sees_rows.iter().flat_map(Filters::iter);
                            let had = was.filters.iter().copied().chain(needed);
                            is_within(&judge.viewer, table, had, &is.filters)
                        }
                        (_, Some(was), _) => was.any_row == Truth::No,
                    }
                }
                Shortfall::Login
                | Shortfall::Desk(_)
                | Shortfall::UnreadableDesks(_)
                | Shortfall::MissingApp(_)
                | Shortfall::NotInTenant(..) => true,
            }
    })
}

/// Whether they gain no row of the table, other than those that `rows_within` allows.
fn gains_no_row(
    viewer: &Viewer,
    table: &TableRule,
    excess: Excess,
    was: &[&Filter],
    is: &[&Filter],
) -> bool {
    let is_within =
        |more: Option<&Filter>| is_within(viewer, table, is.iter().copied().chain(more), was);
    // A row is outside if it fails one of the conditions, or has no value in that column.
    let gains_none_outside = |Filter { column, test }: &Filter| {
        let blank = (*test != Test::IsNull).then_some(Test::IsNull);
        let mut outside = [opposite(test)].into_iter().chain(blank);
        outside.all(|test| {
            let column = column.clone();
            is_within(Some(&Filter { column, test }))
        })
    };
    is_within(None)
        || (excess == Excess::RowsOutside && table.rows_within.iter().all(gains_none_outside))
}

fn is_within<'f>(
    viewer: &Viewer,
    table: &TableRule,
    inner: impl Iterator<Item = &'f Filter>,
    outer: &[&'f Filter],
) -> bool {
    // A viewer remembers the filters that it has seen, so it cannot outlive these.
    let mut viewer = Viewer::new(viewer.catalogue, viewer.today);
    viewer.rows_within(table.label, &inner.sorted().collect_vec(), outer) == Truth::Yes
}

fn opposite(test: &Test) -> Test {
    match test.clone() {
        Test::Eq(value) => Test::Ne(value),
        Test::Ne(value) => Test::Eq(value),
        Test::Gt(bound) => Test::Lte(bound),
        Test::Gte(bound) => Test::Lt(bound),
        Test::Lt(bound) => Test::Gte(bound),
        Test::Lte(bound) => Test::Gt(bound),
        Test::Like(pattern) => Test::NotLike(pattern),
        Test::NotLike(pattern) => Test::Like(pattern),
        Test::In(values) => Test::NotIn(values),
        Test::NotIn(values) => Test::In(values),
        Test::Between(low, high) => Test::NotBetween(low, high),
        Test::NotBetween(low, high) => Test::Between(low, high),
        Test::IsNull => Test::IsNotNull,
        Test::IsNotNull => Test::IsNull,
        unreadable @ Test::Other(_) => unreadable,
    }
}
