//! What a customer's manager decided about each person in an access review.

use std::collections::BTreeMap;

use jiff::civil::Date;

use super::{Diagnostic, Login, Place, TenantKey, Text, did_you_mean};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Keep,
    Remove,
}

/// One row of a decisions file.
#[derive(Clone, Debug)]
pub struct Decision {
    pub tenant: TenantKey,
    pub login: Login,
    /// `None` where the manager has not decided.
    pub choice: Option<Choice>,
    pub note: Text,
    pub reviewer: Text,
    pub date: Option<Date>,
    pub at: Place,
}

/// The latest decision to keep or to remove each person, from the files under `reviews/`.
pub type Decisions = BTreeMap<TenantKey, BTreeMap<Login, Decision>>;

impl Decision {
    pub fn is_removal(&self) -> bool {
        self.choice == Some(Choice::Remove)
    }

    pub fn unknown_login<'a>(&self, known: impl IntoIterator<Item = &'a Login>) -> Diagnostic {
        let message = (&self.tenant, format!(" has no user {}", self.login));
        Diagnostic::new("no-such-user", message)
            .at(&self.at)
            .hint("correct the login, or delete the row")
            .maybe_hint(did_you_mean(self.login.as_str(), known))
    }

    pub fn unknown_tenant<'a>(&self, known: impl IntoIterator<Item = &'a TenantKey>) -> Diagnostic {
        Diagnostic::new("no-tenant", (&self.tenant, " is not in the manifests"))
            .at(&self.at)
            .hint("correct the key, or add the tenant with import")
            .maybe_hint(did_you_mean(self.tenant.as_str(), known))
    }
}
