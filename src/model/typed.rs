//! Filter values as their column's type reads them. `09` and `9.0` are one number, and two texts.

use std::borrow::Cow;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use rust_decimal::Decimal;

use super::{ColumnKind, Diagnostic, Located, Name, Test, Text};

/// Why a written value cannot filter its column.
#[derive(Debug, PartialEq, Eq)]
pub enum Misfit {
    OtherType,
    /// Both meanings, each spelled beyond doubt. The Brazilian one is first.
    Ambiguous(String, String),
}

impl ColumnKind {
    /// The test as it is sent, or what is wrong with one of its values.
    pub fn read_test(self, test: &Test, column: &Located<Name>) -> Result<Test, Box<Diagnostic>> {
        let (name, kind) = (&column.value, self.as_str());
        self.respelled(test, Self::read).map_err(|(value, misfit)| {
            let problem = match misfit {
                Misfit::OtherType => {
                    let message = format!("column {name} holds {kind}s, and {value} is not one");
                    let example = if self == Self::Date {
                        "2030-12-31"
                    } else {
                        "1234.5"
                    };
                    Diagnostic::new("value-type", message)
                        .hint(format!("write a {kind} such as {example}"))
                }
                Misfit::Ambiguous(one, other) => {
                    let message = format!("{value} could be two {kind}s in column {name}");
                    Diagnostic::new("ambiguous-value", message)
                        .hint(format!("write {one} or {other}"))
                }
            };
            problem.at(&column.at).into()
        })
    }

    /// What to send for a written value: the value as typed if a database reads it so, else its
    /// one meaning, such as `1234.50` for `1.234,50`.
    pub fn read(self, text: &str) -> Result<Cow<'_, str>, Misfit> {
        let meanings = match self {
            Self::Text | Self::Unknown => return Ok(text.into()),
            Self::Date if iso_time(text).is_some() => return Ok(text.into()),
            Self::Date => dates(text).iter().map(Date::to_string).collect_vec(),
            Self::Number => {
                let meanings = [number(text, ',', '.'), number(text, '.', ',')];
                meanings.into_iter().flatten().dedup().collect()
            }
        };
        let beyond_doubt = |meaning: &String| match meaning.contains('.') {
            true => format!("{meaning}0"),
            false => meaning.clone(),
        };
        match &meanings[..] {
            [only] if only == text => Ok(text.into()),
            [only] => Ok(only.clone().into()),
            [one, other] => Err(Misfit::Ambiguous(beyond_doubt(one), beyond_doubt(other))),
            _ => Err(Misfit::OtherType),
        }
    }

    /// One spelling for all the values that a database takes for equal. No digit is lost.
    pub fn canonical(self, text: &str) -> Cow<'_, str> {
        let canonical = match self {
            Self::Text | Self::Unknown => None,
            Self::Number if text.contains(['e', 'E']) => Decimal::from_scientific(text)
                .ok()
                .map(|number| number.normalize().to_string()),
            Self::Number => without_padding(text),
            Self::Date => iso_time(text).map(|at| match at.time() == Time::midnight() {
                true => at.date().to_string(),
                false => at.to_string(),
            }),
        };
        canonical.map_or(text.into(), Cow::Owned)
    }

    /// The test with each of its values put through `respell`. A `like` pattern is always text.
    pub fn respelled<E>(
        self,
        test: &Test,
        respell: impl Fn(Self, &str) -> Result<Cow<'_, str>, E>,
    ) -> Result<Test, (Text, E)> {
        let one = |value: &Text| match respell(self, value) {
            Ok(Cow::Borrowed(_)) => Ok(value.clone()),
            Ok(Cow::Owned(respelled)) => Ok(respelled.into()),
            Err(error) => Err((value.clone(), error)),
        };
        Ok(match test {
            _ if !self.is_typed() => test.clone(),
            Test::Eq(value) => Test::Eq(one(value)?),
            Test::Ne(value) => Test::Ne(one(value)?),
            Test::Gt(value) => Test::Gt(one(value)?),
            Test::Gte(value) => Test::Gte(one(value)?),
            Test::Lt(value) => Test::Lt(one(value)?),
            Test::Lte(value) => Test::Lte(one(value)?),
            Test::In(_) => Test::In(test.values().map(one).try_collect()?),
            Test::NotIn(_) => Test::NotIn(test.values().map(one).try_collect()?),
            Test::Between(low, high) => Test::Between(one(low)?, one(high)?),
            Test::NotBetween(low, high) => Test::NotBetween(one(low)?, one(high)?),
            Test::Like(_) | Test::NotLike(_) | Test::IsNull | Test::IsNotNull | Test::Other(_) => {
                test.clone()
            }
        })
    }
}

/// The day in UTC, as every date in manifests and reports is.
pub fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

/// Every day that `text` could mean, the Brazilian one first.
pub fn dates(text: &str) -> Vec<Date> {
    let text = text.trim();
    // Spreadsheets and databases add midnight to a plain date.
    let (day, time) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let midnight = time.chars().all(|c| "0:.Z ".contains(c));
    let parts = day.split(['-', '/', '.']).collect_tuple();
    let Some((a, b, c)) = parts.filter(|_| midnight) else {
        return Vec::new();
    };
    let date = |year: &str, month: &str, day: &str| {
        let year = year.parse().ok().filter(|_| year.len() == 4)?;
        Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
    };
    let dates = [date(a, b, c), date(c, b, a), date(c, a, b)];
    dates.into_iter().flatten().dedup().collect()
}

/// `2027-01-31`, with or without a time. A time with an offset counts in UTC.
fn iso_time(text: &str) -> Option<DateTime> {
    let text = Some(text).filter(|text| text.get(4..5) == Some("-"))?;
    match text.parse::<jiff::Timestamp>() {
        Ok(instant) => Some(Offset::UTC.to_datetime(instant)),
        Err(_) => text.parse().ok(),
    }
}

fn digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn split_sign(text: &str) -> (&str, &str) {
    text.split_at(usize::from(text.starts_with(['-', '+'])))
}

/// `text` as a plain number, if it is one that is written with this decimal mark and this mark
/// between thousands.
fn number(text: &str, decimal_mark: char, group_mark: char) -> Option<String> {
    let (sign, rest) = split_sign(text.trim());
    let (rest, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
    let (whole, fraction) = rest.split_once(decimal_mark).unwrap_or((rest, ""));
    let groups = whole.split(group_mark).collect_vec();
    let (first, others) = groups.split_first()?;
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && others.iter().all(|group| group.len() == 3);
    let whole = groups.concat();
    let is_number = (others.is_empty() || is_grouped)
        && digits(&whole)
        && digits(fraction)
        && whole.len() + fraction.len() > 0
        && (exponent.is_empty() || exponent[1..].parse::<i16>().is_ok());
    let point = if fraction.is_empty() { "" } else { "." };
    is_number.then(|| [sign, &whole, point, fraction, exponent].concat())
}

fn without_padding(text: &str) -> Option<String> {
    let (sign, rest) = split_sign(text);
    let (whole, fraction) = rest.split_once('.').unwrap_or((rest, ""));
    if !digits(whole) || !digits(fraction) || whole.len() + fraction.len() == 0 {
        return None;
    }
    let sign = sign.trim_start_matches('+');
    let whole = whole.trim_start_matches('0');
    Some(match (whole, fraction.trim_end_matches('0')) {
        ("", "") => "0".into(),
        ("", fraction) => format!("{sign}0.{fraction}"),
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole}.{fraction}"),
    })
}
