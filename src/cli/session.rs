//! Connects a command to the API, or to the built-in sandbox: address, token, secrets and receipts.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::flags::{Manifests, today};
use crate::api::{self, Address, Api, DEFAULT_ADDRESS, Token};
use crate::history::History;
use crate::manifest;
use crate::model::{Commit, Consent, Desired, Diagnostic, Secret, Secrets};
use crate::receipts::{Receipts, RunLock};
use crate::sandbox::{self, Sandbox};
use crate::survey::{SurveyOptions, Surveyor};

/// The folder beside the manifests in which the program keeps its own files.
pub const OWN_FOLDER: &str = ".horus-sync";

/// Stands for the sandbox's address, whose port differs in every run.
const SANDBOX_ADDRESS: &str = "sandbox";

const LOCK_WAIT: Duration = Duration::from_mins(15);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The API's address, /v1 included
    #[arg(long, value_name = "URL", env = "HORUS_API_URL", hide_env_values = true, default_value = DEFAULT_ADDRESS)]
    api_url: String,
    /// Use the built-in simulated HorusBI, and ignore the address and the token
    #[arg(long)]
    pub sandbox: bool,
    /// How many requests to send at the same time
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=1024))]
    concurrency: u16,
    /// Time allowed for each request; creating a tenant or applying a template gets 10 minutes
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    /// How long to go on trying while the API is down or asks for fewer requests
    #[arg(long, value_name = "SECONDS", env = "HORUS_RETRY_FOR", hide_env_values = true, default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    retry_for: u64,
    /// The file that records what was sent and cannot be read back [default: .horus-sync/receipts.json beside the manifests]
    #[arg(long, value_name = "FILE")]
    receipts: Option<PathBuf>,
    /// Where the history is kept [default: the folder `history` beside the receipts]
    #[arg(long, value_name = "DIR")]
    history: Option<PathBuf>,
}

/// The settings that only the commands that make a plan have.
#[derive(Default)]
pub struct Planning {
    pub consents: Vec<Consent>,
    pub resend: bool,
    /// The run first waits for any other that writes with the same receipts.
    pub will_write: bool,
    pub base: Option<Arc<Desired>>,
    pub keeps_states: bool,
}

pub struct Session {
    pub api: Api,
    pub surveyor: Surveyor,
    /// What went wrong with the receipts, for the command's report.
    pub warnings: Vec<Diagnostic>,
    sandbox: Option<Sandbox>,
    lock: Option<RunLock>,
}

impl Connection {
    /// The address as receipts and digests know it.
    pub fn address(&self) -> Result<String, Diagnostic> {
        match self.sandbox {
            true => Ok(SANDBOX_ADDRESS.into()),
            false => parse_address(&self.api_url).map(|address| address.to_string()),
        }
    }

    fn receipts_file(&self, folder: &Path) -> PathBuf {
        let name = match self.sandbox {
            true => "sandbox-receipts.json",
            false => "receipts.json",
        };
        let usual = || folder.join(OWN_FOLDER).join(name);
        self.receipts.clone().unwrap_or_else(usual)
    }

    /// The history, for a command that only reads it. That takes no token.
    pub fn history(&self, folder: &Path) -> Result<History, Diagnostic> {
        self.history_of(folder, None)
    }

    fn history_of(&self, folder: &Path, commit: Option<Commit>) -> Result<History, Diagnostic> {
        let usual = || self.receipts_file(folder).with_file_name("history");
        let top = self.history.clone().unwrap_or_else(usual);
        Ok(History::open(&top, &self.address()?, commit))
    }

    /// Opens a session for a command that makes no plan.
    pub fn open_for(&self, manifests: &Manifests, desired: Desired) -> anyhow::Result<Session> {
        self.open(manifests.folder(), desired, Planning::default())
    }

    /// `folder` holds the manifests. Opening a session makes no request.
    pub fn open(&self, folder: &Path, desired: Desired, how: Planning) -> anyhow::Result<Session> {
        let own = folder.join(OWN_FOLDER);
        let address = self.address()?;
        let token = (!self.sandbox).then(token).transpose()?;
        let receipts = self.receipts_file(folder);
        let commit = how.will_write.then(|| manifest::commit_of(folder));
        let history = self.history_of(folder, commit.flatten())?;
        // No handler for Ctrl-C is set yet, so it ends the wait at once.
        let announce = || super::progress::waiting(&"for another apply or upgrade", LOCK_WAIT);
        let lock = match how.will_write {
            true => RunLock::take(&receipts, LOCK_WAIT, announce)?,
            false => None,
        };
        let (url, token, sandbox) = match token {
            Some(token) => (parse_address(&self.api_url)?, token, None),
            None => {
                let sandbox = start_sandbox(&own, &desired)?;
                let token = Token::Client(Secret::new(sandbox.client_token()));
                (parse_address(sandbox.url())?, token, Some(sandbox))
            }
        };
        let (receipts, warning) = Receipts::open(&receipts, &address);
        let api = Api::new(api::Options {
            address: url,
            token,
            concurrency: self.concurrency.into(),
            timeout: Duration::from_secs(self.timeout),
            retry_for: Duration::from_secs(self.retry_for),
            on_wait: super::progress::waiting,
            cancel: super::signal::INTERRUPTED.clone(),
            secrets: Secrets::new(environment(), self.sandbox),
        });
        let api = api.map_err(|error| error.cannot("set up the connection"))?;
        let options = SurveyOptions {
            address,
            consents: how.consents,
            today: today(),
            resend: how.resend,
            will_write: how.will_write,
            base: how.base,
            keeps_states: how.keeps_states,
        };
        Ok(Session {
            surveyor: Surveyor::new(api.reader(), receipts, history, desired.into(), options),
            api,
            warnings: warning.into_iter().collect(),
            sandbox,
            lock,
        })
    }
}

impl Session {
    /// Lets another run write. With the built-in sandbox, the other must still wait for its state.
    pub fn unlock(&mut self) {
        self.lock.take_if(|_| self.sandbox.is_none());
    }

    /// Saves which tenants were read, and the sandbox's state if that is what the session talks to.
    pub fn close(self) -> anyhow::Result<()> {
        self.sandbox.map(Sandbox::stop).transpose()?;
        let history = self.surveyor.history();
        if history.has_unsaved_reads() {
            history.save_reads()?;
        }
        Ok(())
    }

    /// The same, for a command whose report must be printed in any case.
    pub fn close_into(self, problems: &mut Vec<Diagnostic>) {
        let failure = self.close().err().map(super::output::plan_of);
        problems.extend(failure.into_iter().flat_map(|plan| plan.problems));
    }
}

fn parse_address(text: &str) -> Result<Address, Diagnostic> {
    let problem =
        |message| Diagnostic::new("usage", message).hint("check --api-url or HORUS_API_URL");
    text.parse().map_err(problem)
}

fn environment() -> impl Iterator<Item = (String, String)> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text)
}

fn token() -> Result<Token, Diagnostic> {
    let read = |name| {
        let value = std::env::var(name).ok()?;
        Some(Secret::new(value.trim())).filter(|token| !token.expose().is_empty())
    };
    let client = read("HORUS_CLIENT_TOKEN").map(Token::Client);
    client.or_else(|| read("HORUS_TENANT_TOKEN").map(Token::Tenant)).ok_or_else(|| {
        Diagnostic::new("no-token", "there is no API token").hint(
            "set HORUS_CLIENT_TOKEN (or HORUS_TENANT_TOKEN, for one tenant), or try it with --sandbox",
        )
    })
}

fn start_sandbox(folder: &Path, desired: &Desired) -> anyhow::Result<Sandbox> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(Sandbox::start(sandbox::Options {
        state_file: Some(folder.join("sandbox.json")),
        on_wait: Some(super::progress::waiting),
        product: super::sandbox::product(desired),
        log: false,
        sample_logins: true,
        ..sandbox::Options::default()
    })?)
}
