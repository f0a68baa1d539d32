//! A sandbox, a folder of manifests, and the release binary between them.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use horus_sync::sandbox::product::UserProduct;
use horus_sync::sandbox::{Options, Sandbox};
use tempfile::TempDir;

use crate::measure::{self, Cost};
use crate::shape::Shape;

pub const LATENCY: Duration = Duration::from_millis(50);

/// The binary's default.
pub const CONCURRENCY: usize = 16;

pub struct Rig {
    pub sandbox: Sandbox,
    folder: TempDir,
    has_one_history: bool,
}

impl Rig {
    /// With no latency, for setting up.
    pub fn new() -> Self {
        Self::serving(None)
    }

    /// With `product` in place of the sample.
    pub fn serving(product: Option<UserProduct>) -> Self {
        let options = Options {
            log: false,
            product,
            ..Options::default()
        };
        Self {
            sandbox: Sandbox::start(options).unwrap(),
            folder: TempDir::new().unwrap(),
            has_one_history: false,
        }
    }

    /// With `shape` live and in the folder `base`, and [`LATENCY`] from here on.
    pub fn having(shape: Shape) -> Self {
        Self::new().holding(shape)
    }

    pub fn holding(self, shape: Shape) -> Self {
        self.declare("base", shape);
        self.run("apply base --yes");
        self.sandbox.set_latency(LATENCY);
        self
    }

    /// Its folders stand for revisions of one repository, so they share receipts and a history.
    pub fn with_one_history(mut self) -> Self {
        self.has_one_history = true;
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn declare(&self, folder: &str, shape: Shape) {
        shape.write(&self.path(folder));
    }

    /// `arguments` are split at spaces.
    pub fn run(&self, arguments: &str) -> Cost {
        self.run_to(arguments, &[0])
    }

    /// As [`Self::run`], for a command that ends with one of these exit `codes`.
    pub fn run_to(&self, arguments: &str, codes: &[i32]) -> Cost {
        let mut command = measure::command(env!("CARGO_BIN_EXE_horus-sync"));
        command
            .args(arguments.split(' '))
            .current_dir(self.folder.path())
            .env("HORUS_API_URL", self.sandbox.url())
            .env("HORUS_CLIENT_TOKEN", self.sandbox.client_token())
            .env("HORUS_SECRET_AGENT_TOKEN", "the-agent-token");
        if self.has_one_history
            && !arguments.starts_with("validate")
            && !arguments.starts_with("diff")
        {
            command.args(["--receipts", "state/receipts.json"]);
        }
        self.counting(&mut command, codes)
    }

    pub fn counting(&self, command: &mut Command, codes: &[i32]) -> Cost {
        self.sandbox.clear_log();
        let cost = measure::run(command, codes);
        let (requests, writes) = self.sandbox.counts();
        Cost {
            requests,
            writes,
            ..cost
        }
    }
}

/// The least time in which so many requests can be answered.
pub fn floor(requests: usize, concurrency: usize) -> f64 {
    requests as f64 * LATENCY.as_secs_f64() / concurrency as f64
}
