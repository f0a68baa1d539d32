//! How a sandbox is set up, and which reading of the vendor's pages it follows.

use std::fmt::Display;
use std::num::ParseIntError;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};

use super::product::UserProduct;

// The settings of a sandbox. Those that are not skipped are the flags of the `sandbox` command, and
// their comments are its help.
#[derive(Debug, Clone, Parser)]
pub struct Options {
    /// Listen on this port of 127.0.0.1 [default: any free port]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    /// Keep the state in this file between runs [default: in memory only]
    #[arg(long = "state", value_name = "FILE")]
    pub state_file: Option<PathBuf>,
    /// Answer each request this many milliseconds after it arrives
    #[arg(long, value_name = "MS", default_value = "0", value_parser = millis)]
    pub latency: Duration,
    /// Show each write in reads only after this many milliseconds
    #[arg(long, value_name = "MS", default_value = "0", value_parser = millis)]
    pub read_lag: Duration,
    /// Answer 429 beyond this many requests a second
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub rate_limit: Option<u32>,
    /// Let each tenant have this many users, the vendor's staff aside
    #[arg(long, value_name = "N")]
    pub seats: Option<usize>,
    /// Give every tenant this domain, whatever is asked for
    #[arg(long, value_name = "DOMAIN")]
    pub main_domain: Option<String>,
    /// Call the admin group of new tenants by this name
    #[arg(long, value_name = "NAME", default_value = "Administradores")]
    pub admin_group: String,
    /// Show the schedules' daily trigger as due this many minutes after the start
    #[arg(long, value_name = "MINUTES", default_value = "720", value_parser = minutes)]
    pub schedules_due: Duration,
    /// Make up a last login for most people who have none, to try `review`
    #[arg(long)]
    pub sample_logins: bool,
    /// Date each answer this many minutes ahead of this machine's clock
    #[arg(long, value_name = "MINUTES", default_value = "0", value_parser = minutes)]
    pub clock_ahead: Duration,
    /// Break something that horus-sync assumes, for doctor to find; repeatable
    #[arg(long = "flaw", value_name = "NAME", value_enum)]
    pub flaws: Vec<Flaw>,
    #[command(flatten)]
    pub forms: Forms,
    #[command(flatten)]
    pub omissions: Omissions,
    /// What to serve in place of the sample product.
    #[arg(skip)]
    pub product: Option<UserProduct>,
    /// How long to wait for another sandbox to let go of the state file.
    #[arg(skip = Duration::from_secs(10))]
    pub lock_wait: Duration,
    /// Is told what such a wait is for, and its limit, when it begins.
    #[arg(skip)]
    pub on_wait: Option<fn(&dyn Display, Duration)>,
    #[arg(skip = "sandbox-client-token")]
    pub client_token: String,
    /// Starts every tenant and agent token, so that a test can search for leaks.
    #[arg(skip = "sandbox-")]
    pub token_prefix: String,
    /// How long a load takes from being queued to its end.
    #[arg(skip = Duration::from_millis(100))]
    pub load_time: Duration,
    /// How long a new tenant stays `provisioning`.
    #[arg(skip)]
    pub provisioning_time: Duration,
    /// Decides the order of lists.
    #[arg(skip)]
    pub seed: u64,
    /// Whether to keep every request for [`Handle::log`](super::Handle::log).
    #[arg(skip = true)]
    pub log: bool,
    /// Whether to keep a snapshot after every write for [`Handle::history`](super::Handle::history).
    #[arg(skip)]
    pub history: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self::parse_from(["sandbox"])
    }
}

fn millis(text: &str) -> Result<Duration, ParseIntError> {
    text.parse().map(Duration::from_millis)
}

fn minutes(text: &str) -> Result<Duration, ParseIntError> {
    Ok(Duration::from_mins(text.parse::<u16>()?.into()))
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
#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args)]
pub struct Forms {
    /// How the lists of users and groups show table grants
    #[arg(long, value_name = "FORM", value_enum, default_value_t)]
    pub grants: GrantForm,
    /// Differ from the vendor's newest guides in this way; repeatable
    #[arg(long = "quirk", value_name = "NAME", value_enum)]
    pub quirks: Vec<Quirk>,
}

impl Forms {
    /// These forms and one more quirk.
    #[must_use]
    pub fn with(mut self, quirk: Quirk) -> Self {
        self.quirks.push(quirk);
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
    /// A variable that is sent without `agent_overrides` keeps them
    KeptOverrides,
    /// Variables are read as a list, without their `agent_overrides`
    HiddenOverrides,
}

/// A way in which the real API may break what the client assumes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Flaw {
    /// A write that is refused for its `tables` stores its other lists
    PartialWrites,
    /// A grant on a table that does not exist is left out, and the write succeeds
    UncheckedTables,
    /// `IS NULL` and `IS NOT NULL` are refused without a value
    NullNeedsValue,
    /// The SQL text of a grant differs in every read
    UnstableSql,
    /// A user who is linked again keeps their old desks and groups beside those that are sent
    MergedOldRights,
    /// An update of a tenant that leaves out `config` empties it
    DroppedConfig,
    /// `is_secret` is ignored
    UnprotectedSecrets,
}
