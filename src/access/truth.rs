//! Three-valued logic, so that "cannot tell" never turns into a yes or a no.

use std::ops::Not;

/// Ordered so that `min` is AND and `max` is OR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Truth {
    No,
    Maybe,
    Yes,
}

impl Truth {
    pub fn any(truths: impl IntoIterator<Item = Self>) -> Self {
        let mut best = Self::No;
        for truth in truths {
            best = best.max(truth);
            if best == Self::Yes {
                break;
            }
        }
        best
    }

    /// `None` is "cannot tell".
    pub fn known(self) -> Option<bool> {
        (self != Self::Maybe).then_some(self == Self::Yes)
    }

    pub fn all(truths: impl IntoIterator<Item = Self>) -> Self {
        !Self::any(truths.into_iter().map(Self::not))
    }
}

impl From<bool> for Truth {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}
