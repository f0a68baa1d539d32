//! Row filters and expiry dates, which direct grants and datamart grants spell almost alike.

use jiff::Timestamp;
use jiff::civil::{Date, time};
use jiff::tz::offset;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::scalar;
use crate::model::{Test, Text};

/// Reads a grant's `filters`. One that cannot be understood still restricts, so it is kept as
/// [`Test::Other`] and never dropped.
pub fn read<C>(filters: &Value, column: impl Fn(&Value) -> C) -> Vec<(C, Test)> {
    let filters = match filters {
        Value::Null => &[],
        Value::Array(filters) => filters.as_slice(),
        other => std::slice::from_ref(other),
    };
    let one = |filter: &Value| {
        let test = test(filter).unwrap_or_else(|| Test::Other(filter.to_string().into()));
        let named = filter.get("column").or(filter.get("column_id"));
        (column(named.unwrap_or(&Value::Null)), test)
    };
    filters.iter().map(one).collect()
}

fn test(filter: &Value) -> Option<Test> {
    let text = |value: &Value| scalar(value).map(Text::from);
    let one = || text(&filter["value"]);
    let list = || -> Option<Vec<Text>> { filter["value"].as_array()?.iter().map(text).collect() };
    let pair = || <[Text; 2]>::try_from(list()?).ok();
    let operator = filter["operator"].as_str()?.trim().to_ascii_uppercase();
    Some(match operator.as_str() {
        "=" => Test::Eq(one()?),
        "!=" | "<>" => Test::Ne(one()?),
        ">" => Test::Gt(one()?),
        ">=" => Test::Gte(one()?),
        "<" => Test::Lt(one()?),
        "<=" => Test::Lte(one()?),
        "LIKE" => Test::Like(one()?),
        "NOT LIKE" => Test::NotLike(one()?),
        "IN" => Test::In(list().filter(|values| !values.is_empty())?.into()),
        "NOT IN" => Test::NotIn(list().filter(|values| !values.is_empty())?.into()),
        "BETWEEN" => pair().map(|[low, high]| Test::Between(low, high))?,
        "NOT BETWEEN" => pair().map(|[low, high]| Test::NotBetween(low, high))?,
        "IS NULL" => Test::IsNull,
        "IS NOT NULL" => Test::IsNotNull,
        _ => return None,
    })
}

#[derive(Serialize)]
pub struct FilterBody<C> {
    column: C,
    operator: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<OperandBody>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum OperandBody {
    One(Text),
    List(Vec<Text>),
}

impl<C> FilterBody<C> {
    pub fn new(column: C, test: &Test) -> Self {
        let mut values = test.values().cloned();
        let value = match test {
            Test::In(_) | Test::NotIn(_) | Test::Between(..) | Test::NotBetween(..) => {
                Some(OperandBody::List(values.collect()))
            }
            _ => values.next().map(OperandBody::One),
        };
        Self {
            column,
            operator: test.operator(),
            value,
        }
    }
}

/// The last second of `day` in Brasília, written in UTC.
pub fn end_of_day(day: Date) -> String {
    match day.tomorrow() {
        Ok(next) => format!("{next}T02:59:59Z"),
        Err(_) => format!("{day}T23:59:59Z"),
    }
}

/// A date, or the day of a timestamp. The last second of a day in Brasília is the next day in UTC.
pub fn expiry<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Date>, D::Error> {
    let day = |text: String| {
        let in_brasilia = text
            .parse::<Timestamp>()
            .map(|at| offset(-3).to_datetime(at));
        match in_brasilia {
            Ok(local) if local.time() >= time(23, 59, 59, 0) => Some(local.date()),
            _ => text.get(..10)?.parse().ok(),
        }
    };
    let text = Option::<String>::deserialize(field)?.filter(|text| !text.is_empty());
    let parsed = text.map(|text| day(text).ok_or_else(|| D::Error::custom("not a date")));
    parsed.transpose()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_operator_reads_back_as_it_is_written() {
        let (a, b) = (|| Text::from("01"), || Text::from("1.10"));
        let ones = [Test::Eq, Test::Ne, Test::Gt, Test::Gte, Test::Lt, Test::Lte];
        let mut tests = Vec::from(ones.map(|test| test(a())));
        tests.extend([
            Test::Like(a()),
            Test::NotLike(a()),
            Test::IsNull,
            Test::IsNotNull,
        ]);
        tests.extend([Test::In, Test::NotIn].map(|test| test(vec![a(), b()].into())));
        tests.extend([Test::Between, Test::NotBetween].map(|test| test(b(), a())));
        for test in tests {
            let wire = json!([FilterBody::new("C", &test)]);
            assert_eq!(read(&wire, |_| ()), [((), test)]);
        }
    }

    #[test]
    fn a_filter_that_cannot_be_read_is_kept() {
        for wire in [
            json!([{ "operator": "REGEX", "value": "a" }]),
            json!([{ "operator": "=", "value": null }]),
            json!([{ "operator": "BETWEEN", "value": [1] }]),
            json!([7]),
            json!("LOJA = 12"),
        ] {
            assert!(
                matches!(read(&wire, |_| ())[..], [((), Test::Other(_))]),
                "{wire}"
            );
        }
    }
}
