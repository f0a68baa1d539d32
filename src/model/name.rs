//! Names, logins and values: the three kinds of text, each with its own idea of "the same".

use std::borrow::{Borrow, Cow};
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// A filter's, variable's or credential's value, exactly as typed.
pub type Text = Arc<str>;

macro_rules! text_type {
    ($(#[$doc:meta])* $type:ident, $normalise:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(from = "String")]
        pub struct $type(Arc<str>);

        impl $type {
            pub fn new(text: &str) -> Self {
                Self(Arc::from(&*$normalise(text)))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $type {
            fn from(text: &str) -> Self {
                Self::new(text)
            }
        }

        impl From<String> for $type {
            fn from(text: String) -> Self {
                Self::new(&text)
            }
        }

        impl AsRef<str> for $type {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $type {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }
    };
}

text_type!(
    /// The name of a desk, app, table, column, group or the like: trimmed, accents composed.
    Name,
    tidy
);
text_type!(
    /// A person's login, in lower case, since logins match without regard to case.
    Login,
    fold
);
text_type!(
    /// A tenant's key in the manifests: its `external_id`, or a local name beside `id:`.
    #[derive(Default)]
    TenantKey,
    tidy
);

impl Name {
    /// Equal but for letter case.
    pub fn is_like(&self, other: &Self) -> bool {
        self == other || fold(&self.0) == fold(&other.0)
    }
}

/// The entry under `name`, or else under another spelling of it.
pub fn like<'a, T>(entries: &'a BTreeMap<Name, T>, name: &Name) -> Option<&'a T> {
    let spelled = || entries.iter().find(|(key, _)| key.is_like(name));
    entries.get(name).or_else(|| Some(spelled()?.1))
}

/// As [`like`], for many names.
pub fn finder<'a, T>(entries: &'a BTreeMap<Name, T>) -> impl Fn(&Name) -> Option<&'a T> {
    let spellings = LazyCell::new(|| {
        let last_first = entries.iter().rev();
        HashMap::from_iter(last_first.map(|(name, entry)| (fold(name.as_str()), entry)))
    });
    move |name| (entries.get(name)).or_else(|| spellings.get(&fold(name.as_str())).copied())
}

/// The form in which two spellings of one name are equal: trimmed, accents composed.
pub fn tidy(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    // No character below U+0300 composes, and in UTF-8 those are the bytes below 0xCC.
    if text.bytes().all(|byte| byte < 0xCC) {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfc().collect())
    }
}

/// The form in which two names that differ only in case are equal.
pub fn fold(text: &str) -> String {
    tidy(text).to_lowercase()
}

/// "did you mean A or B?", if some of `candidates` are close to `wanted`.
pub fn did_you_mean<S: AsRef<str>>(
    wanted: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    did_you_mean_after(0, wanted, candidates)
}

/// As [`did_you_mean`], after `told` other mistakes. Searching a long list is slow, so only the
/// first mistakes get that.
pub fn did_you_mean_after<S: AsRef<str>>(
    told: usize,
    wanted: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    const FIRST: usize = 10;
    const LONG: usize = 50;
    let most = if told < FIRST { usize::MAX } else { LONG };
    let candidates: Vec<_> = candidates.into_iter().take(most).collect();
    if candidates.len() == most {
        return None;
    }
    let folded: Vec<String> = candidates.iter().map(|c| fold(c.as_ref())).collect();
    let pool: Vec<&str> = folded.iter().map(String::as_str).collect();
    let close = similar::get_close_matches(fold(wanted).as_str(), &pool, 3, 0.6);
    let spelled = close
        .iter()
        .filter_map(|hit| candidates.get(pool.iter().position(|name| name == hit)?))
        .map(AsRef::as_ref)
        .unique()
        .join(" or ");
    (!spelled.is_empty()).then(|| format!("did you mean {spelled}?"))
}

/// Whether a spreadsheet would run a cell that holds this text.
pub fn is_formula(cell: &str) -> bool {
    let start = cell.trim_start_matches([' ', '"']);
    start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}
