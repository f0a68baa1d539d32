//! Row filters: the fourteen operators, and when two lists of filters mean the same.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Name, Table, Text, digest};

/// The values of `IN` or `NOT IN`, sorted and distinct. A list of thousands reaches many people,
/// so it is shared, and compared by a digest that is computed once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<Text>", into = "Vec<Text>")]
pub struct Values(Arc<([u8; 32], Vec<Text>)>);

impl Values {
    pub fn as_slice(&self) -> &[Text] {
        &self.0.1
    }

    fn digest(&self) -> &[u8; 32] {
        &self.0.0
    }
}

impl FromIterator<Text> for Values {
    fn from_iter<I: IntoIterator<Item = Text>>(values: I) -> Self {
        let values: Vec<Text> = values.into_iter().sorted().dedup().collect();
        let digest = digest(&values);
        Self(Arc::new((digest, values)))
    }
}

impl From<Vec<Text>> for Values {
    fn from(values: Vec<Text>) -> Self {
        values.into_iter().collect()
    }
}

impl From<Values> for Vec<Text> {
    fn from(values: Values) -> Self {
        values.as_slice().to_vec()
    }
}

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for Values {}

impl PartialOrd for Values {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Values {
    fn cmp(&self, other: &Self) -> Ordering {
        self.digest().cmp(other.digest())
    }
}

impl Hash for Values {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest().hash(state);
    }
}

/// What a filter asks of one column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Eq(Text),
    Ne(Text),
    Gt(Text),
    Gte(Text),
    Lt(Text),
    Lte(Text),
    Like(Text),
    NotLike(Text),
    In(Values),
    NotIn(Values),
    Between(Text, Text),
    NotBetween(Text, Text),
    IsNull,
    IsNotNull,
    /// A live filter that this program cannot read, as text. It is never written.
    Other(Text),
}

impl Test {
    /// The operator as the API and SQL spell it.
    pub fn operator(&self) -> &'static str {
        match self {
            Self::Eq(_) => "=",
            Self::Ne(_) => "!=",
            Self::Gt(_) => ">",
            Self::Gte(_) => ">=",
            Self::Lt(_) => "<",
            Self::Lte(_) => "<=",
            Self::Like(_) => "LIKE",
            Self::NotLike(_) => "NOT LIKE",
            Self::In(_) => "IN",
            Self::NotIn(_) => "NOT IN",
            Self::Between(..) => "BETWEEN",
            Self::NotBetween(..) => "NOT BETWEEN",
            Self::IsNull => "IS NULL",
            Self::IsNotNull => "IS NOT NULL",
            Self::Other(_) => "?",
        }
    }

    /// The operands, in order.
    pub fn values(&self) -> impl Iterator<Item = &Text> {
        let (list, last): (&[Text], _) = match self {
            Self::Eq(value)
            | Self::Ne(value)
            | Self::Gt(value)
            | Self::Gte(value)
            | Self::Lt(value)
            | Self::Lte(value)
            | Self::Like(value)
            | Self::NotLike(value)
            | Self::Other(value) => (&[], Some(value)),
            Self::In(values) | Self::NotIn(values) => (values.as_slice(), None),
            Self::Between(low, high) | Self::NotBetween(low, high) => {
                (std::slice::from_ref(low), Some(high))
            }
            Self::IsNull | Self::IsNotNull => (&[], None),
        };
        list.iter().chain(last)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Filter {
    pub column: Name,
    pub test: Test,
}

impl Filter {
    /// Whether it lets only listed values through.
    pub fn lists_values(&self) -> bool {
        matches!(self.test, Test::Eq(_) | Test::In(_))
    }

    /// A live filter may be unreadable, or be on a column that is gone.
    pub fn can_be_sent(&self, table: &Table) -> bool {
        !matches!(self.test, Test::Other(_)) && table.columns.get(&self.column).is_some()
    }

    /// Two filters that no row passes, on a column of any type.
    pub fn contradiction(column: &Name) -> [Self; 2] {
        [Test::IsNull, Test::IsNotNull].map(|test| Self {
            column: column.clone(),
            test,
        })
    }
}

/// `LOJA IN (01, 02)`. A precision, as in `{:.8}`, limits how many values of a list are shown.
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.column, self.test.operator())?;
        let operands = self.test.values().map(|value| operand(value));
        match &self.test {
            Test::IsNull | Test::IsNotNull => Ok(()),
            Test::In(values) | Test::NotIn(values) => {
                let most = f.precision().unwrap_or(usize::MAX);
                write!(f, " ({}", operands.take(most).format(", "))?;
                match values.as_slice().len().saturating_sub(most) {
                    0 => f.write_str(")"),
                    more => write!(f, ", … {more} more)"),
                }
            }
            _ => write!(f, " {}", operands.format(" AND ")),
        }
    }
}

/// A value, quoted where it could be read as more than one.
fn operand(value: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_alphanumeric() || "-_./%@:+".contains(c);
    match !value.is_empty() && value.chars().all(plain) {
        true => value.into(),
        false => format!("'{}'", value.replace('\'', "''")).into(),
    }
}

/// Filters that are ANDed, sorted by column. Two lists are equal when they mean the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Filter>")]
pub struct Filters(Box<[Filter]>);

impl Filters {
    pub fn iter(&self) -> std::slice::Iter<'_, Filter> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Spelling aside: `= 12` is `IN (12)`, and `BETWEEN` is its two bounds. Values stay text.
    fn meaning(&self) -> BTreeMap<&Name, Meaning<'_>> {
        let mut columns = BTreeMap::<_, Meaning>::new();
        for Filter { column, test } in self.iter() {
            let meaning = columns.entry(column).or_default();
            match test {
                Test::Eq(_) | Test::In(_) => {
                    let so_far = meaning.only.take();
                    let stays = |value: &&Text| so_far.as_ref().is_none_or(|s| s.contains(value));
                    meaning.only = Some(test.values().filter(stays).collect());
                }
                Test::Ne(_) | Test::NotIn(_) => meaning.except.extend(test.values()),
                Test::Between(low, high) => {
                    let bounds = [Test::Gte(low.clone()), Test::Lte(high.clone())];
                    meaning.rest.extend(bounds);
                }
                other => meaning.rest.extend([other.clone()]),
            }
        }
        columns
    }
}

#[derive(Default, PartialEq)]
struct Meaning<'a> {
    only: Option<BTreeSet<&'a Text>>,
    except: BTreeSet<&'a Text>,
    rest: BTreeSet<Test>,
}

impl PartialEq for Filters {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.meaning() == other.meaning()
    }
}

impl Eq for Filters {}

impl FromIterator<Filter> for Filters {
    fn from_iter<I: IntoIterator<Item = Filter>>(filters: I) -> Self {
        Self(filters.into_iter().sorted().dedup().collect())
    }
}

impl From<Vec<Filter>> for Filters {
    fn from(filters: Vec<Filter>) -> Self {
        filters.into_iter().collect()
    }
}
