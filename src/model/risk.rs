//! Risks that hold a tenant, and the consent that accepts them.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use jiff::civil::Date;

use super::{Login, Name, Pattern, TenantKey, did_you_mean};

/// How many days ahead an `allow:` entry may end, so that consent cannot linger.
pub const CONSENT_MAX_DAYS: i32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RiskKind {
    DeleteTenant,
    DeactivateTenant,
    Overwrite,
    DeleteGroup,
    DeleteSecret,
    MassRemoval,
    Unfilter,
    BlindWrite,
    DataSource,
    Unguard,
    OpenTable,
    LostZeros,
    UndoEdit,
}

impl RiskKind {
    const ALL: [Self; 13] = [
        Self::DeleteTenant,
        Self::DeactivateTenant,
        Self::Overwrite,
        Self::DeleteGroup,
        Self::DeleteSecret,
        Self::MassRemoval,
        Self::Unfilter,
        Self::BlindWrite,
        Self::DataSource,
        Self::Unguard,
        Self::OpenTable,
        Self::LostZeros,
        Self::UndoEdit,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::DeleteTenant => "delete-tenant",
            Self::DeactivateTenant => "deactivate-tenant",
            Self::Overwrite => "overwrite",
            Self::DeleteGroup => "delete-group",
            Self::DeleteSecret => "delete-secret",
            Self::MassRemoval => "mass-removal",
            Self::Unfilter => "unfilter",
            Self::BlindWrite => "blind-write",
            Self::DataSource => "data-source",
            Self::Unguard => "unguard",
            Self::OpenTable => "open-table",
            Self::LostZeros => "lost-zeros",
            Self::UndoEdit => "undo-edit",
        }
    }

    /// Whether consent to it may hold a `*`.
    pub fn takes_star(self) -> bool {
        !matches!(
            self,
            Self::DeleteTenant | Self::DeactivateTenant | Self::UndoEdit
        )
    }
}

impl fmt::Display for RiskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Clone, Debug)]
pub struct Risk {
    pub kind: RiskKind,
    pub tenant: TenantKey,
    /// `None` where the risk is about the whole tenant.
    pub object: Option<RiskObject>,
    /// What happens. For a person it leaves out the login, so that many people can share it.
    pub reason: String,
    pub allowed: bool,
    /// The entry of `allow:`, or the `--allow`, that accepts it.
    pub allowed_by: Option<String>,
    /// It comes from undoing console edits, so it holds those and not the rest of the tenant.
    pub holds_only_edits: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RiskObject {
    User(Login),
    Group(Name),
    Variable(Name),
    Table(Name),
    Datamart(Name),
}

impl Risk {
    pub fn token(&self) -> String {
        format!("{}:{}", self.kind, self.subject())
    }

    /// What follows the kind in the token.
    pub fn subject(&self) -> String {
        use RiskObject::{Datamart, Group, Table, User, Variable};
        match &self.object {
            None => self.tenant.to_string(),
            Some(User(login)) => format!("{}:{login}", self.tenant),
            Some(Group(name) | Variable(name) | Table(name) | Datamart(name)) => {
                format!("{}:{name}", self.tenant)
            }
        }
    }

    /// Accepts it for this run.
    pub fn consent(&self) -> Consent {
        Consent {
            kind: self.kind,
            subject: Pattern::stars_only(&self.subject()),
            until: None,
        }
    }

    pub fn login(&self) -> Option<&Login> {
        match &self.object {
            Some(RiskObject::User(login)) => Some(login),
            _ => None,
        }
    }

    pub fn message(&self) -> String {
        let about = |login| format!("{login} {}", self.reason);
        self.login().map_or_else(|| self.reason.clone(), about)
    }
}

/// One `--allow` or one entry of `allow:`.
#[derive(Clone, Debug, PartialEq)]
pub struct Consent {
    pub kind: RiskKind,
    /// What follows the kind in a token.
    pub subject: Pattern,
    /// The last day that it holds; `None` is for this run.
    pub until: Option<Date>,
}

impl Consent {
    /// Equal for two spellings of one token.
    pub fn key(&self) -> (RiskKind, &str) {
        (self.kind, self.subject.folded())
    }
}

impl fmt::Display for Consent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.subject)
    }
}

impl FromStr for Consent {
    type Err = String;

    fn from_str(token: &str) -> Result<Self, String> {
        let (written, subject) = token.trim().split_once(':').unwrap_or((token, ""));
        let named = |kind: &RiskKind| kind.as_str().eq_ignore_ascii_case(written.trim());
        let Some(kind) = RiskKind::ALL.into_iter().find(named) else {
            let hint = did_you_mean(written, RiskKind::ALL.map(RiskKind::as_str))
                .unwrap_or_else(|| format!("the risks are {}", RiskKind::ALL.iter().join(", ")));
            return Err(format!("no risk is called {written}; {hint}"));
        };
        if subject.trim().is_empty() {
            return Err(format!("{kind} needs a tenant, as in {kind}:1234"));
        }
        if !kind.takes_star() && subject.contains('*') {
            let each = match kind {
                RiskKind::UndoEdit => "tenant, and each person or group",
                _ => "tenant",
            };
            return Err(format!("{kind} takes no *: name each {each}"));
        }
        Ok(Self {
            kind,
            subject: Pattern::stars_only(subject),
            until: None,
        })
    }
}
