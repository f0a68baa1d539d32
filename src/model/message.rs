//! The words of a diagnostic, with the tenant that they name kept as data.

use std::fmt;

use itertools::Itertools;

use super::TenantKey;

/// "a, b and 9 more", with `shown` items by name.
pub fn first_of(shown: usize, all: impl ExactSizeIterator<Item: fmt::Display>) -> String {
    let more = all.len().saturating_sub(shown);
    let first = all.take(shown).join(", ");
    match more {
        0 => first,
        _ => format!("{first} and {more} more"),
    }
}

/// A sentence that may name the tenant that it is about. A report compares the words around the
/// tenant, so that one mistake in a blueprint is told once for the whole fleet.
///
/// It is made from text, or from a tuple of parts in which a key stands for "tenant KEY":
/// `(key, " is inactive")`, or `("cannot read ", key, format!(": {cause}"))`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Message {
    before: String,
    /// The tenant and the words after it, boxed to keep a `Result` with a diagnostic small.
    rest: Option<Box<(TenantKey, String)>>,
}

impl Message {
    pub fn tenant(&self) -> Option<&TenantKey> {
        self.rest.as_deref().map(|(key, _)| key)
    }

    /// What stays the same when the same thing is said of another tenant.
    pub fn wording(&self) -> [&str; 2] {
        [
            &self.before,
            self.rest.as_deref().map_or("", |(_, after)| after),
        ]
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rest.as_deref() {
            Some((key, after)) => write!(f, "{}tenant {key}{after}", self.before),
            None => f.write_str(&self.before),
        }
    }
}

impl From<String> for Message {
    fn from(before: String) -> Self {
        Self { before, rest: None }
    }
}

impl From<&str> for Message {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl From<fmt::Arguments<'_>> for Message {
    fn from(words: fmt::Arguments) -> Self {
        words.to_string().into()
    }
}

impl From<&TenantKey> for Message {
    fn from(key: &TenantKey) -> Self {
        Self {
            before: String::new(),
            rest: Some(Box::new((key.clone(), String::new()))),
        }
    }
}

/// Only the first tenant stays data. A later one is plain words.
impl<A: Into<Self>, B: Into<Self>> From<(A, B)> for Message {
    fn from((start, end): (A, B)) -> Self {
        let (mut start, mut end): (Self, Self) = (start.into(), end.into());
        if let Some((_, after)) = start.rest.as_deref_mut() {
            *after += &end.to_string();
            return start;
        }
        end.before.insert_str(0, &start.before);
        end
    }
}

impl<A: Into<Self>, B: Into<Self>, C: Into<Self>> From<(A, B, C)> for Message {
    fn from((start, middle, end): (A, B, C)) -> Self {
        ((start, middle), end).into()
    }
}
