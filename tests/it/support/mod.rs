//! Runs the real binary in a scratch folder, against a sandbox that the test can inspect.

pub mod browser;
pub mod judge;
mod run;
pub mod yaml;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use horus_sync::sandbox::{Options, Sandbox, Snapshot};
use serde_json::Value;
use tempfile::TempDir;

pub use self::run::Run;

/// A root file's usual start: the sandbox's staff are protected.
pub const SETTINGS: &str = "settings:\n  protect:\n    users: ['*@suaempresa.com.br']\n";

/// A folder of manifests, the environment that a pipeline would give, and the platform.
pub struct World {
    pub sandbox: Sandbox,
    folder: TempDir,
    environment: Vec<(String, Option<String>)>,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    pub fn new() -> Self {
        Self::with(Options::default())
    }

    pub fn with(options: Options) -> Self {
        let sandbox = Sandbox::start(options).unwrap();
        let environment = [
            ("HORUS_API_URL", sandbox.url().to_string()),
            // A request that always fails would otherwise be tried for two minutes.
            ("HORUS_RETRY_FOR", "5".to_owned()),
            ("HORUS_CLIENT_TOKEN", sandbox.client_token().to_string()),
            ("HORUS_SECRET_AGENT_TOKEN", "the-agent-token".to_owned()),
        ];
        Self {
            sandbox,
            folder: TempDir::new().unwrap(),
            environment: environment
                .map(|(name, value)| (name.to_owned(), Some(value)))
                .into(),
        }
    }

    /// A world in which tenant `1234` is as [`Self::declare`] says, and the log is empty.
    #[track_caller]
    pub fn having(body: &str) -> Self {
        let world = Self::new();
        world.declare(body);
        world.apply(&[]);
        world.sandbox.clear_log();
        world
    }

    /// A world whose folder is a copy of `examples/NAME`, with every secret that it names set.
    pub fn example(name: &str) -> Self {
        let mut world = Self::new();
        copy(&repository().join("examples").join(name), world.path());
        let today = today();
        for declared in horus_sync::manifest::load(world.path(), today)
            .tenants
            .values()
        {
            for secret in declared.spec.secrets() {
                world.set_env(&secret.env_var(), &format!("value-of-{secret}"));
            }
        }
        world
    }

    /// The example, applied, with an empty log.
    pub fn live_example(name: &str) -> Self {
        let world = Self::example(name);
        world.apply(&[]);
        world.sandbox.clear_log();
        world
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.environment
            .push((name.to_owned(), Some(value.to_owned())));
    }

    pub fn unset_env(&mut self, name: &str) {
        self.environment.push((name.to_owned(), None));
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        let path = self.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path().join(file)).unwrap()
    }

    /// Replaces the first `old`, which must be there.
    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "no {old:?} in {file}:\n{text}");
        self.write(file, text.replacen(old, new, 1));
    }

    /// Writes `horus.yaml` with the one tenant `1234`, whose other keys are `body`, unindented.
    pub fn declare(&self, body: &str) {
        self.declare_each(["1234"], body);
    }

    pub fn declare_each(&self, keys: impl IntoIterator<Item = impl AsRef<str>>, body: &str) {
        let tenants: String = keys
            .into_iter()
            .map(|key| tenant(key.as_ref(), body))
            .collect();
        self.write("horus.yaml", format!("{SETTINGS}tenants:\n{tenants}"));
    }

    /// The binary, with nothing of the test's own environment but what it needs to find Git.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_horus-sync"));
        command.args(arguments);
        command
    }

    /// A test that runs any program but Git is marked `#[ignore]`, and `.ci/run` runs it.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path())
            .stdin(Stdio::null())
            .env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> Run {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        Run::from(
            self.program("git")
                .args(identity)
                .args(arguments)
                .output()
                .unwrap(),
        )
        .code(0)
    }

    /// Commits everything, starting a repository if there is none.
    pub fn commit(&self) {
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=A change"]);
    }

    /// `plan --format json` with these arguments, whatever its exit code.
    pub fn plan(&self, arguments: &[&str]) -> Run {
        self.run(&[&["plan", "--format", "json"], arguments].concat())
    }

    /// `apply --yes`, which must succeed and leave an empty plan. The sandbox's log then holds
    /// that plan's reads too.
    #[track_caller]
    pub fn apply(&self, arguments: &[&str]) -> Run {
        let run = self.run(&[&["apply", "--yes"], arguments].concat()).code(0);
        self.assert_converged();
        run
    }

    #[track_caller]
    pub fn assert_converged(&self) {
        self.run(&["plan", "--detailed-exitcode"]).code(0);
    }

    #[track_caller]
    pub fn snapshot(&self, key: &str) -> Snapshot {
        self.sandbox
            .snapshot(key)
            .expect("no such tenant in the sandbox")
    }

    /// A call with the tenant's own token, as someone editing by hand would make.
    #[track_caller]
    pub fn by_hand(&self, key: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self
            .sandbox
            .call(&self.snapshot(key).token, method, path, body);
        assert!(
            (200..300).contains(&status),
            "{method} {path}: {status} {reply}"
        );
        reply
    }

    /// Leaves the tenants with no history, as they are before their first apply.
    pub fn forget_history(&self) {
        fs::remove_dir_all(self.path().join(".horus-sync/history")).unwrap();
    }

    /// The writes since the log was cleared, as `PUT /tenant/users`.
    pub fn writes(&self) -> Vec<String> {
        self.sandbox
            .writes()
            .iter()
            .map(ToString::to_string)
            .collect()
    }
}

/// One entry of `tenants:` that can be created, whose other keys are `body`, unindented.
pub fn tenant(key: &str, body: &str) -> String {
    let head = format!(
        "name: Cliente {key}\ntemplate: {{ line: Produto BI }}\nagent: {{ secret: AGENT_TOKEN }}"
    );
    let lines = head.lines().chain(body.lines());
    lines.fold(format!("  \"{key}\":\n"), |text, line| {
        format!("{text}    {line}\n")
    })
}

/// An apply that prints JSON. Unlike [`World::apply`], it may end in any way.
pub fn apply(world: &World, arguments: &[&str]) -> Run {
    world.run(&[&["apply", "--yes", "--format", "json"], arguments].concat())
}

/// Compares the manifests with the last commit.
pub fn diff(world: &World, format: &str) -> Run {
    world.run(&["diff", "--base", "HEAD", "--format", format])
}

/// Sends a signal, such as `TERM`, to a child of this test.
#[cfg(unix)]
pub fn send_signal(pid: u32, name: &str) {
    let signal: nix::sys::signal::Signal = format!("SIG{name}").parse().unwrap();
    let pid = nix::unistd::Pid::from_raw(pid.try_into().unwrap());
    nix::sys::signal::kill(pid, signal).unwrap();
}

pub fn today() -> jiff::civil::Date {
    jiff::tz::TimeZone::UTC
        .to_datetime(jiff::Timestamp::now())
        .date()
}

pub fn repository() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

/// Holds a generated file of the repository to `contents`. `UPDATE=1` rewrites it.
#[track_caller]
pub fn assert_is_current(file: &str, contents: &str) {
    let path = repository().join(file);
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, contents).unwrap();
    }
    let is_current = fs::read_to_string(path).is_ok_and(|stored| stored == contents);
    assert!(
        is_current,
        "{file} is stale: run `UPDATE=1 cargo test is_current`"
    );
}

pub fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.file_name() == ".horus-sync" {
            continue;
        } else if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}
