//! What the platform holds: tenants as they are listed, and what is read inside one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use super::{
    AgentId, AppId, Catalogue, CredentialId, DatamartId, DeskId, Diagnostic, GroupId, Holder,
    Login, Name, Secret, State, TableId, TemplateId, TenantId, TenantKey, UserId,
};

/// One tenant, as `GET /tenants` and `GET /tenant` give it.
#[derive(Clone, Debug)]
pub struct LiveTenant {
    pub id: TenantId,
    pub external_id: Option<TenantKey>,
    pub name: Name,
    pub domain: Option<Name>,
    pub active: bool,
    pub token: Secret,
    pub status: TenantStatus,
    /// `None` where the reply has no such field: unknown, not empty.
    pub variables: Option<BTreeMap<Name, LiveVariable>>,
    pub desks: Vec<(DeskId, Name)>,
    pub apps: Vec<(AppId, Name, Option<DeskId>)>,
    /// The name of each table's data desk.
    pub table_desks: BTreeMap<TableId, Name>,
    pub gap: Option<Gap>,
}

/// A domain that was sent, and the one that the tenant had after that.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct OverriddenDomain {
    pub sent: Name,
    pub shown: Option<Name>,
}

/// What the listing did not tell of a tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Its desks and apps, which take a request of their own.
    Desks,
    /// Its entry cannot be read. If `is_identified`, its id and `external_id` are right and every
    /// other field is a placeholder. Otherwise those two are placeholders as well.
    Unreadable { why: String, is_identified: bool },
}

impl LiveTenant {
    /// One that is active and ready, and of which nothing else is known.
    pub fn bare(id: TenantId, external_id: Option<TenantKey>, name: Name) -> Self {
        Self {
            id,
            external_id,
            name,
            domain: None,
            active: true,
            token: Secret::new(""),
            status: TenantStatus::Ready,
            variables: None,
            desks: Vec::new(),
            apps: Vec::new(),
            table_desks: BTreeMap::new(),
            gap: None,
        }
    }

    /// Whether its id or its `external_id` cannot be read, so that it may be any tenant.
    pub fn is_unidentified(&self) -> bool {
        matches!(self.gap, Some(Gap::Unreadable { is_identified, .. }) if !is_identified)
    }

    /// The warning for a `domain` that was sent and did not take effect.
    pub fn domain_overridden(&self) -> Diagnostic {
        let winner = self.domain.as_ref().map_or("the default", Name::as_str);
        let message =
            format!("its domain is {winner}: the vendor's main domain wins over `domain`");
        let hint = "write that domain in the manifest, or leave `domain` out";
        Diagnostic::new("domain-overridden", message).hint(hint)
    }

    /// What it is called between giving up its name to another tenant and getting its new one.
    pub fn interim_name(&self) -> Name {
        format!("{} (id {})", self.name, self.id).into()
    }

    /// What `--tenant` calls it where no manifest gives it a key.
    pub fn key(&self) -> TenantKey {
        let by_id = || format!("id-{}", self.id).into();
        self.external_id.clone().unwrap_or_else(by_id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TenantStatus {
    Ready,
    Provisioning {
        step: Option<String>,
    },
    /// The template stopped part-way.
    BuildFailed(Failure),
    /// The template is in place, and the last load failed. A failure that names no step also counts
    /// as this, unless its code is `INTERRUPTED`.
    LoadFailed(Failure),
    AwaitingCredentials(Vec<Name>),
    Loading {
        execution: Option<String>,
    },
    /// A value that this program does not know. It counts as a whole tenant.
    Other(String),
}

impl TenantStatus {
    /// Whether the template is in place, so that there are names to resolve against.
    pub fn is_built(&self) -> bool {
        !matches!(self, Self::Provisioning { .. } | Self::BuildFailed(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Failure {
    pub step: Option<String>,
    pub code: Option<String>,
    pub message: Option<String>,
    pub execution: Option<String>,
}

/// Live values are secrets: customers keep API keys in unprotected variables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LiveVariable {
    /// `None` is protected.
    pub value: Option<Secret>,
    pub overrides: BTreeMap<AgentId, Option<Secret>>,
    /// The API may not show overrides, so the variable may have some that are not listed.
    pub overrides_hidden: bool,
    /// It came as a name and a value, a form that has no place for overrides.
    pub is_bare: bool,
}

impl LiveVariable {
    pub fn is_empty(&self) -> bool {
        self.value.as_ref().is_some_and(|v| v.expose().is_empty())
    }
}

#[derive(Clone, Debug, Default)]
pub struct LiveCredential {
    pub id: CredentialId,
    pub filled: bool,
    /// `None` is masked, in whole or in part. `password` is never among them.
    pub fields: BTreeMap<Name, Option<Secret>>,
    /// The fields that the server holds as another JSON type than a string.
    pub not_text: BTreeSet<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    pub id: TemplateId,
    pub name: Name,
    pub line: Option<Name>,
    pub version: Option<u64>,
    pub current: bool,
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        if let Some(version) = self.version {
            write!(f, " version {version}")?;
        }
        write!(f, " (id {})", self.id)
    }
}

/// What is read with a tenant's own token.
#[derive(Clone, Debug, Default)]
pub struct TenantContents {
    pub catalogue: Catalogue,
    pub state: State,
    pub ids: Ids,
    /// Empty unless they were asked for.
    pub credentials: super::Index<LiveCredential>,
    /// Whether `state.datamarts` was read.
    pub has_datamarts: bool,
    pub grant_formats: super::GrantFormats,
    /// Holders whose grants in `state` come from a receipt, because the API does not show them.
    pub from_receipt: BTreeMap<Holder, Trust>,
    /// Where grants are unknown and the API shows filters as SQL: that text, by table.
    pub sql_filters: BTreeMap<Holder, BTreeMap<Name, super::Text>>,
    pub twins: Twins,
}

/// Live objects that share a name with another. Each is in the state under a label of its own,
/// such as `Vendas (id 7)`. These maps give the shared name for each such label.
#[derive(Clone, Debug, Default)]
pub struct Twins {
    /// The oldest user keeps the login as their label, and is not in this map.
    pub logins: BTreeMap<Login, Login>,
    pub datamarts: BTreeMap<Name, Name>,
}

/// How far a receipt can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Confirmed, and under a day old.
    Fresh,
    /// Older, or `--resend` was given: the grants are sent again unless they are replaced.
    Stale,
    /// The run that wrote it did not learn the outcome: the grants are sent again first.
    Unconfirmed,
}

/// The ids behind the labels of a [`State`].
#[derive(Clone, Debug, Default)]
pub struct Ids {
    pub groups: BTreeMap<Name, GroupId>,
    pub users: BTreeMap<Login, Account>,
    pub datamarts: BTreeMap<Name, DatamartId>,
}

#[derive(Clone, Debug, Default)]
pub struct Account {
    pub id: Option<UserId>,
    /// The login as the API spells it, where that is not lower case.
    pub spelling: Option<String>,
    pub last_login: LastLogin,
}

/// When someone last signed in to one tenant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LastLogin {
    #[default]
    Unknown,
    Never,
    At(Timestamp),
}

/// Something that cannot be read back, by its name in the manifests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    Variable(Name),
    Credential(Name),
}

/// What the receipt of a slot says of it.
#[derive(Clone, Debug, Default)]
pub struct Sent {
    /// It is under a day old, and matches the secrets at hand.
    pub is_fresh: bool,
    /// However old it is, nothing says that the values differ, and `--resend` was not given.
    pub may_be_current: bool,
    /// It was made for the literal values that are declared now, however old it is.
    pub same_literals: bool,
    /// The agents that were sent an override which the API does not show.
    pub overrides: BTreeSet<AgentId>,
    /// The live value is the one that was sent as protected, and the API shows it all the same.
    pub is_exposed: bool,
    /// The fields of a credential that were sent from a secret of another name.
    pub renamed_secrets: BTreeSet<Name>,
}

pub type SentSlots = BTreeMap<Slot, Sent>;

/// How well the history knows what a tenant held at some time.
#[derive(Clone, Copy, Debug)]
pub struct Confirmed {
    /// The last read of its people and groups up to that time.
    pub at: jiff::Timestamp,
    /// The same for its datamarts, which not every run reads.
    pub datamarts: Option<jiff::Timestamp>,
    /// The next read, if it found a console edit. The edit may be older than the time asked about.
    pub next_edit: Option<jiff::Timestamp>,
}
