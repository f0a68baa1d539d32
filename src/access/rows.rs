//! Whether some row passes one list of filters and fails another.
//!
//! Filters are ANDed and each tests one column, so the question splits by column. There, a few
//! witnesses stand for every possible value: NULL, each constant, a value just above each bound,
//! and one below them all.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use jiff::civil::DateTime;
use rust_decimal::Decimal;
use smallvec::SmallVec;

use super::truth::Truth;
use super::view::has;
use crate::model::{ColumnKind, Filter, Name, Table, Test, Text, Values};

/// Lists longer than this are indexed, and answers about them remembered.
const LONG: usize = 16;

type Tests<'a> = SmallVec<&'a Test, 4>;

/// A constant, as the column's type reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'a> {
    Number(Decimal),
    Time(DateTime),
    /// Digits and capitals, which every collation sorts alike.
    Plain(&'a str),
    /// Equal to itself, with no known place among the others.
    Unordered(&'a str),
}

impl<'a> Key<'a> {
    fn new(text: &'a str, kind: ColumnKind) -> Self {
        let plain = |byte: u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
        let ordered = match kind {
            ColumnKind::Number => Decimal::from_str_exact(text).ok().map(Self::Number),
            ColumnKind::Date => text.parse().ok().map(Self::Time),
            ColumnKind::Text => text.bytes().all(plain).then_some(Self::Plain(text)),
            ColumnKind::Unknown => None,
        };
        ordered.unwrap_or(Self::Unordered(text))
    }

    fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => Some(a.cmp(&b)),
            (Self::Time(a), Self::Time(b)) => Some(a.cmp(&b)),
            (Self::Plain(a), Self::Plain(b)) => Some(a.cmp(b)),
            _ => (self == other).then_some(Ordering::Equal),
        }
    }
}

#[derive(Clone, Copy)]
enum Witness<'a> {
    Null,
    Lowest,
    At(Key<'a>),
    JustAbove(Key<'a>),
}

impl Witness<'_> {
    fn order(self, bound: Key<'_>) -> Option<Ordering> {
        match self {
            Self::Null => None,
            Self::Lowest => (!matches!(bound, Key::Unordered(_))).then_some(Ordering::Less),
            Self::At(key) => key.order(bound),
            Self::JustAbove(key) => Some(key.order(bound)?.then(Ordering::Greater)),
        }
    }
}

fn is_range(test: &Test) -> bool {
    use Test::{Between, Gt, Gte, Lt, Lte, NotBetween};
    matches!(
        test,
        Gt(_) | Gte(_) | Lt(_) | Lte(_) | Between(..) | NotBetween(..)
    )
}

fn size(test: &Test) -> usize {
    test.values().size_hint().0
}

/// Whether this test, alone, surely lets some value through.
fn passes_something(test: &Test) -> bool {
    match test {
        Test::Between(..) | Test::Other(_) => false,
        Test::NotLike(pattern) => pattern.chars().any(|c| c != '%'),
        _ => size(test) > 0 || !matches!(test, Test::In(_)),
    }
}

/// Tests that all hold. Someone in many groups may have many that each exclude a few values, and
/// those count as one set.
struct AllOf<'a> {
    tests: Tests<'a>,
    excluded: Option<HashSet<Key<'a>>>,
}

impl<'a> AllOf<'a> {
    fn new(tests: &Tests<'a>, kind: ColumnKind) -> Self {
        let (mut tests, mut excluded) = (tests.clone(), None::<HashSet<_>>);
        if tests.len() > 2 {
            tests.retain(|test| {
                let is_merged = matches!(test, Test::Ne(_) | Test::NotIn(_)) && size(test) <= LONG;
                if is_merged {
                    let keys = test.values().map(|value| Key::new(value, kind));
                    excluded.get_or_insert_default().extend(keys);
                }
                !is_merged
            });
        }
        Self { tests, excluded }
    }

    fn excludes(&self, witness: Witness<'a>) -> bool {
        self.excluded
            .as_ref()
            .is_some_and(|excluded| match witness {
                Witness::Null => true,
                Witness::At(key) => excluded.contains(&key),
                Witness::Lowest | Witness::JustAbove(_) => false,
            })
    }
}

/// Answers questions about filters that are sorted.
#[derive(Default)]
pub struct RowSolver<'a> {
    lists: HashMap<(&'a Values, ColumnKind), HashSet<Key<'a>>>,
    answers: HashMap<(Tests<'a>, Option<Tests<'a>>, ColumnKind), Truth>,
}

impl<'a> RowSolver<'a> {
    /// Whether any row passes `filters`.
    pub fn any_row(&mut self, filters: &[&'a Filter], table: &Table) -> Truth {
        Truth::all(by_column(filters).map(|filters| match filters {
            [only] if passes_something(&only.test) => Truth::Yes,
            _ => self.column(filters.iter().copied(), None, filters, table),
        }))
    }

    /// Whether, of the rows that pass `inside`, some fail `outside`. Assumes that there are any.
    pub fn escapes(
        &mut self,
        inside: &[&'a Filter],
        outside: &[&'a Filter],
        table: &Table,
    ) -> Truth {
        Truth::any(by_column(outside).map(|filters| {
            let held = on_column(inside, &filters[0].column);
            let new = filters.iter().filter(|filter| !has(held, filter));
            let new: Tests = new.map(|filter| &filter.test).collect();
            if new.is_empty() {
                return Truth::No;
            }
            self.column(held.iter().copied(), Some(new), filters, table)
        }))
    }

    /// Whether a value of the column that `on` filters passes all of `pass` and not all of `fail`.
    fn column(
        &mut self,
        pass: impl Iterator<Item = &'a Filter>,
        fail: Option<Tests<'a>>,
        on: &[&'a Filter],
        table: &Table,
    ) -> Truth {
        // Nobody knows what a filter on a column that is gone lets through.
        let Some(column) = on.first().and_then(|f| table.columns.get(&f.column)) else {
            return Truth::Maybe;
        };
        let pass: Tests = pass.map(|filter| &filter.test).collect();
        let (pass, fail, kind) = (&pass, fail.as_ref(), column.kind);
        let mut tests = pass.iter().chain(fail.into_iter().flatten());
        if tests.all(|test| size(test) <= LONG) {
            return self.decide(pass, fail, kind);
        }
        let question = (pass.clone(), fail.cloned(), kind);
        if let Some(&answer) = self.answers.get(&question) {
            return answer;
        }
        let answer = self.decide(pass, fail, kind);
        self.answers.insert(question, answer);
        answer
    }

    /// With no type, an answer stands only if every type that the values fit agrees on it: `9` and
    /// `09` are two texts, but one number.
    fn decide(&mut self, pass: &Tests<'a>, fail: Option<&Tests<'a>>, kind: ColumnKind) -> Truth {
        if kind != ColumnKind::Unknown {
            return self.search(pass, fail, kind);
        }
        let tests = || pass.iter().chain(fail.into_iter().flatten());
        let values = || tests().flat_map(|test| test.values());
        let has_range = tests().any(|test| is_range(test));
        let is_date = |value: &Text| value.contains('-') && value.parse::<DateTime>().is_ok();
        let are_dates = values().all(is_date);
        let kinds: &[_] = if are_dates && has_range {
            // Only dates are given ranges of dates.
            &[ColumnKind::Date]
        } else if are_dates {
            &[ColumnKind::Date, ColumnKind::Text]
        } else if has_range || values().all(|value| Decimal::from_str_exact(value).is_ok()) {
            &[ColumnKind::Number, ColumnKind::Text]
        } else {
            &[ColumnKind::Text]
        };
        let answers = kinds.iter().map(|kind| self.search(pass, fail, *kind));
        let agreed = answers.reduce(|a, b| if a == b { a } else { Truth::Maybe });
        agreed.unwrap_or(Truth::Maybe)
    }

    fn search(&mut self, pass: &Tests<'a>, fail: Option<&Tests<'a>>, kind: ColumnKind) -> Truth {
        let to_pass = AllOf::new(pass, kind);
        let to_fail = fail.map(|fail| AllOf::new(fail, kind));
        let mut fits = |witness| {
            let mut all = |all: &AllOf<'a>| match all.excludes(witness) {
                true => Truth::No,
                false => Truth::all(
                    all.tests
                        .iter()
                        .map(|test| self.passes(test, witness, kind)),
                ),
            };
            match all(&to_pass) {
                Truth::No => Truth::No,
                passes => to_fail
                    .as_ref()
                    .map_or(passes, |fail| passes.min(!all(fail))),
            }
        };
        let keys = |test: &'a Test| test.values().map(move |value| Key::new(value, kind));
        let listed = |test: &&&Test| matches!(test, Test::Eq(_) | Test::In(_));
        if let Some(list) = pass.iter().filter(listed).min_by_key(|test| size(test)) {
            return Truth::any(keys(list).map(|key| fits(Witness::At(key))));
        }
        let tests = || pass.iter().chain(fail.into_iter().flatten()).copied();
        let bounds = tests().filter(|test| is_range(test)).flat_map(keys);
        let witnesses = [Witness::Null, Witness::Lowest]
            .into_iter()
            .chain(bounds.map(Witness::JustAbove))
            .chain(tests().flat_map(keys).map(Witness::At));
        Truth::any(witnesses.map(fits))
    }

    fn passes(&mut self, test: &'a Test, witness: Witness<'a>, kind: ColumnKind) -> Truth {
        let is = |bound: &str, wanted: fn(Ordering) -> bool| {
            let order = witness.order(Key::new(bound, kind));
            order.map_or(Truth::Maybe, |order| wanted(order).into())
        };
        let between = |low, high| is(low, Ordering::is_ge).min(is(high, Ordering::is_le));
        match (test, witness) {
            (Test::Other(_), _) => Truth::Maybe,
            (_, Witness::Null) => matches!(test, Test::IsNull).into(),
            (Test::IsNull, _) => Truth::No,
            (Test::IsNotNull, _) => Truth::Yes,
            (Test::Eq(_) | Test::In(_), _) => self.lists(test, witness, kind).into(),
            (Test::Ne(_) | Test::NotIn(_), _) => (!self.lists(test, witness, kind)).into(),
            (Test::Gt(bound), _) => is(bound, Ordering::is_gt),
            (Test::Gte(bound), _) => is(bound, Ordering::is_ge),
            (Test::Lt(bound), _) => is(bound, Ordering::is_lt),
            (Test::Lte(bound), _) => is(bound, Ordering::is_le),
            (Test::Between(low, high), _) => between(low, high),
            (Test::NotBetween(low, high), _) => !between(low, high),
            // Whether LIKE heeds case and accents depends on the warehouse.
            (Test::Like(_) | Test::NotLike(_), _) => Truth::Maybe,
        }
    }

    /// Whether the witness is among the test's values.
    fn lists(&mut self, test: &'a Test, witness: Witness<'a>, kind: ColumnKind) -> bool {
        let Witness::At(key) = witness else {
            return false;
        };
        let mut keys = test.values().map(|value| Key::new(value, kind));
        match test {
            Test::In(values) | Test::NotIn(values) if size(test) > LONG => {
                let index = self.lists.entry((values, kind));
                index.or_insert_with(|| keys.collect()).contains(&key)
            }
            _ => keys.any(|listed| listed == key),
        }
    }
}

fn by_column<'s, 'a>(filters: &'s [&'a Filter]) -> impl Iterator<Item = &'s [&'a Filter]> {
    filters.chunk_by(|a, b| a.column == b.column)
}

/// Those of the sorted `filters` that test `column`.
pub(super) fn on_column<'s, 'a>(filters: &'s [&'a Filter], column: &Name) -> &'s [&'a Filter] {
    let rest = &filters[filters.partition_point(|filter| filter.column < *column)..];
    &rest[..rest.partition_point(|filter| filter.column == *column)]
}
