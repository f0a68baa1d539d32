//! How a sandbox is set up, and which reading of the vendor's pages it follows.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use super::product::UserProduct;

/// The settings of a [`Sandbox`](super::Sandbox).
#[derive(Debug, Clone)]
pub struct Options {
    /// The loopback port; 0 takes a free one.
    pub port: u16,
    /// Where the state is kept between runs. Without it the state lives in memory only.
    pub state_file: Option<PathBuf>,
    /// How long to wait for another sandbox to let go of the state file.
    pub lock_wait: Duration,
    /// Is told what such a wait is for, and its limit, when it begins.
    pub on_wait: fn(&dyn Display, Duration),
    /// The least time from a request's arrival to its answer.
    pub latency: Duration,
    /// How long a write takes to show in reads.
    pub read_lag: Duration,
    /// Requests a second, beyond which the answer is 429.
    pub rate_limit: Option<u32>,
    /// Users per tenant, the vendor's staff aside.
    pub seats: Option<usize>,
    /// The vendor's main domain, which overrides every tenant's own.
    pub main_domain: Option<String>,
    /// The name of the admin group in new tenants.
    pub admin_group: String,
    /// How long after the sandbox starts the schedules' daily trigger is due.
    pub schedules_due: Duration,
    pub omissions: Omissions,
    /// What to serve in place of the sample product.
    pub product: Option<UserProduct>,
    pub client_token: String,
    /// Starts every tenant and agent token, so that a test can search for leaks.
    pub token_prefix: String,
    /// How long a load takes from being queued to its end.
    pub load_time: Duration,
    /// How long a new tenant stays `provisioning`.
    pub provisioning_time: Duration,
    /// Decides the order of lists.
    pub seed: u64,
    /// Whether to keep every request for [`Handle::log`](super::Handle::log).
    pub log: bool,
    /// Whether to keep a snapshot after every write for [`Handle::history`](super::Handle::history).
    pub history: bool,
    pub forms: Forms,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            port: 0,
            state_file: None,
            lock_wait: Duration::from_secs(10),
            on_wait: |_, _| (),
            latency: Duration::ZERO,
            read_lag: Duration::ZERO,
            rate_limit: None,
            seats: None,
            main_domain: None,
            admin_group: "Administradores".into(),
            schedules_due: Duration::from_hours(12),
            omissions: Omissions::default(),
            product: None,
            client_token: "sandbox-client-token".into(),
            token_prefix: "sandbox-".into(),
            load_time: Duration::from_millis(100),
            provisioning_time: Duration::ZERO,
            seed: 0,
            log: true,
            history: false,
            forms: Forms::default(),
        }
    }
}

/// What exists and works, but is left out of a list. Each is known by its name.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Omissions {
    /// Leave this group out of the list of groups; repeatable
    #[arg(long = "omit-group", value_name = "NAME")]
    pub groups: Vec<String>,
    /// Leave this group out of its members' `groups`; repeatable
    #[arg(long = "omit-membership", value_name = "NAME")]
    pub memberships: Vec<String>,
    /// Leave this table out of the lists of tables, though not out of a `reloadPlan`; repeatable
    #[arg(long = "omit-table", value_name = "NAME")]
    pub tables: Vec<String>,
}

/// One reading of the points on which the vendor's pages are silent or disagree.
/// The default follows the newest guides.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Forms {
    pub grants: GrantForm,
    pub quirks: BTreeSet<Quirk>,
}

impl Forms {
    /// These forms and one more quirk.
    #[must_use]
    pub fn with(mut self, quirk: Quirk) -> Self {
        self.quirks.insert(quirk);
        self
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// The default, and every form that differs from it in one switch.
    pub fn each() -> impl Iterator<Item = Self> {
        let grants = GrantForm::value_variants().iter().map(|&form| form.into());
        grants.chain(Quirk::value_variants().iter().map(|&quirk| quirk.into()))
    }
}

impl From<GrantForm> for Forms {
    fn from(grants: GrantForm) -> Self {
        Self {
            grants,
            ..Self::default()
        }
    }
}

impl From<Quirk> for Forms {
    fn from(quirk: Quirk) -> Self {
        Self::default().with(quirk)
    }
}

/// How the lists of users and groups show table grants.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum GrantForm {
    /// In `tables`, as they were written
    #[default]
    Structured,
    /// In `tables`, with extra keys and `expires_in` as a timestamp
    Verbose,
    /// In `table_restrictions`, with the filters as SQL text
    Sql,
    /// In `table_restrictions`, which lists only the grants that have a filter
    SqlFiltered,
    /// Not at all
    Absent,
}

/// A way in which the real API may differ from the newest guides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Quirk {
    /// Errors are HTTP 200 with no code, and the seat quota is HTTP 500 with only `error`
    LegacyErrors,
    /// Creating a user or a group returns no id
    NoIds,
    /// Creating a group stores its name alone and answers 500
    HalfCreatedGroups,
    /// Creating a tenant stops part-way through the template and answers 500
    HalfCreatedTenants,
    /// Variables are read as an object, with null for a protected value
    VariablesAsObject,
    /// Filters in the query string are ignored
    IgnoredFilters,
    /// The list of tenants comes whole, whatever page is asked for
    IgnoredPaging,
    /// Writes succeed but ignore `tables`
    DroppedTables,
    /// The token of an inactive tenant is refused
    InactiveTokenRefused,
    /// Replies carry fields that no page describes
    ExtraFields,
    /// Ready tenants and running loads have a status that no page describes
    UnknownStatuses,
    /// Errors repeat the request's body and Authorization header
    EchoingErrors,
    /// Every ETL agent is offline
    OfflineAgent,
    /// Logins that differ only in case are different accounts
    CaseSensitiveLogins,
    /// Datamart grants show their columns by id, as the console stores them
    DatamartColumnIds,
    /// A filter's value on a Number column is read as a JSON number, in its shortest form
    TypedNumbers,
    /// A new datamart with no owner is refused
    OwnerRequired,
    /// A `Temporal` flow is refused unless it is given a period
    PeriodRequired,
}
