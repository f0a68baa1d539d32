//! Runs one job of a pipeline that `init` wrote, in a fresh clone, as its host would.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::forge::{self, Forge};
use crate::support::yaml::as_json;
use crate::support::{Run, World, copy, send_signal};

/// Stands in for SSH. It serves the folder that the address names, and only to the deploy key.
const SSH: &str = r#"#!/bin/sh
[ "$1" = -i ] && [ "$(cat "$2")" = the-deploy-key ] || exit 255
for last; do :; done
exec sh -c "git ${last#git-}"
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Host {
    Github,
    Gitlab,
}

/// The step that is running, for a test to cancel its job.
#[derive(Default)]
pub struct Running {
    pid: AtomicU32,
    is_cancelled: AtomicBool,
}

impl Running {
    /// Signals the step's first process and no other, which is the least that a host does.
    pub fn cancel(&self, signal: &str) {
        self.is_cancelled.store(true, SeqCst);
        send_signal(self.pid.load(SeqCst), signal);
    }
}

pub struct Runner<'a> {
    host: Host,
    /// The hosted repository, and the platform.
    origin: &'a World,
    /// Has the programs that stand in for real ones in `bin`, the host's `cache`, and `artifact`.
    pub machine: World,
    pub forge: Forge,
    pub secrets: BTreeMap<&'static str, String>,
    pub running: Arc<Running>,
}

impl<'a> Runner<'a> {
    pub fn new(host: Host, origin: &'a World) -> Self {
        let secrets = [
            ("HORUS_CLIENT_TOKEN", origin.sandbox.client_token().into()),
            ("HISTORY_KEY", BASE64_STANDARD.encode("the-deploy-key")),
            ("SOPS_AGE_KEY", "the-age-key".into()),
            ("MERGE_REQUEST_TOKEN", forge::TOKEN.into()),
        ];
        let runner = Self {
            host,
            origin,
            machine: World::new(),
            forge: Forge::start(origin.path()),
            secrets: secrets.into(),
            running: Arc::default(),
        };
        runner.install("ssh", SSH);
        runner.install("apk", "#!/bin/sh\n");
        runner
    }

    pub fn install(&self, program: &str, script: &str) {
        let file = format!("bin/{program}");
        self.machine.write(&file, script);
        let executable = fs::Permissions::from_mode(0o755);
        fs::set_permissions(self.machine.path().join(file), executable).unwrap();
    }

    /// `review` is of the branch `change`, and the other jobs run on `main`.
    pub fn job(&self, job: &str) -> Run {
        self.running.is_cancelled.store(false, SeqCst);
        let steps = match self.host {
            Host::Github => self.github(job, None),
            Host::Gitlab => self.gitlab(job),
        };
        as_one(steps)
    }

    /// GitHub's `review` of the commits that a merge queue has put on `main`, as the branch `change`.
    pub fn merge_queue(&self) -> Run {
        as_one(self.github("review", Some(&self.commit("main"))))
    }

    fn github(&self, job: &str, queue_base: Option<&str>) -> Vec<Run> {
        let workflow = as_json(&self.origin.read(".github/workflows/horus-sync.yml"));
        let (clone, main) = (World::new(), self.commit("main"));
        let evaluate = |expression: &str| match expression.trim_matches(['$', '{', '}', ' ']) {
            "github.token" => forge::TOKEN,
            "github.event.pull_request.number" => "7",
            "github.event.merge_group.base_sha || 'HEAD^1'" => queue_base.unwrap_or("HEAD^1"),
            other => &self.secrets[other.strip_prefix("secrets.").unwrap()],
        };
        let mut runs = Vec::<Run>::new();
        for step in workflow["jobs"][job]["steps"].as_array().unwrap() {
            let (condition, with) = (step["if"].as_str().unwrap_or_default(), &step["with"]);
            let is_sound = runs.iter().all(|run| run.status == Some(0));
            let goes_on = is_sound || condition.contains("!cancelled()");
            let is_due =
                condition == "always()" || (goes_on && !self.running.is_cancelled.load(SeqCst));
            if !is_due || (queue_base.is_some() && condition.contains("event.pull_request")) {
                continue;
            }
            match step["uses"]
                .as_str()
                .and_then(|uses| uses.split('@').next())
            {
                Some("actions/checkout") => {
                    let branch = match (with["ref"].as_str(), queue_base) {
                        (Some(branch), _) => branch,
                        (None, Some(_)) => "change",
                        (None, None) => self.merge(),
                    };
                    self.check_out(&clone, branch, with["fetch-depth"].as_u64().unwrap_or(1));
                    // The clone keeps no credentials, so only SSH leads back to the repository.
                    let address = format!("https://127.0.0.1{}", self.origin.path().display());
                    clone.git(&["remote", "set-url", "origin", &address]);
                }
                Some("actions/cache/restore") => self.restore(&clone, &with["path"]),
                Some("actions/cache/save") => self.keep(&clone, &with["path"], "cache"),
                Some("actions/upload-artifact") => self.keep(&clone, &with["path"], "artifact"),
                Some(other) => panic!("no stand-in for {other}"),
                None => {
                    let own = step["env"].as_object().into_iter().flatten();
                    let own =
                        own.map(|(name, value)| (name.as_str(), evaluate(value.as_str().unwrap())));
                    let given = [
                        ("GITHUB_API_URL", self.forge.url.as_str()),
                        ("GITHUB_REPOSITORY", "acme/access"),
                        ("GITHUB_REPOSITORY_OWNER", "acme"),
                        ("GITHUB_REF_NAME", "main"),
                        ("GITHUB_SHA", &main),
                    ];
                    runs.push(self.shell(&clone, &[&step["run"]], own.chain(given)));
                }
            }
        }
        runs
    }

    fn gitlab(&self, job: &str) -> Vec<Run> {
        let pipeline = as_json(&self.origin.read(".gitlab-ci.yml"));
        let parent = |job: &&Value| pipeline.get(job["extends"].as_str()?);
        let layers = || std::iter::successors(Some(&pipeline[job]), parent);
        let key = |name: &str| {
            layers()
                .find_map(|job| job.get(name))
                .unwrap_or(&Value::Null)
        };
        let (clone, is_review) = (World::new(), job == "review");
        let depth = key("variables")["GIT_DEPTH"].as_str();
        let depth = depth.map_or(1, |depth| depth.parse().unwrap());
        self.check_out(&clone, if is_review { "change" } else { "main" }, depth);
        self.restore(&clone, &key("cache")["paths"][0]);

        let base = is_review.then(|| self.origin.git(&["merge-base", "main", "change"]).stdout);
        let (base, main) = (base.unwrap_or_default(), self.commit("main"));
        let given = [
            ("CI_API_V4_URL", self.forge.url.as_str()),
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_COMMIT_SHA", &main),
            ("CI_PROJECT_ID", "42"),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", base.trim()),
            ("CI_MERGE_REQUEST_IID", "7"),
            ("COMMENT_TOKEN", forge::TOKEN),
        ];
        let scoped = self
            .secrets
            .iter()
            .filter(|_| *key("environment") == "horusbi");
        let variables = scoped
            .map(|(name, value)| (*name, value.as_str()))
            .chain(given);
        let runs = [&["before_script", "script"][..], &["after_script"]].map(|names| {
            let lines = names.iter().filter_map(|name| key(name).as_array());
            self.shell(&clone, &Vec::from_iter(lines.flatten()), variables.clone())
        });
        self.keep(&clone, &key("cache")["paths"][0], "cache");
        self.keep(&clone, &key("artifacts")["paths"][0], "artifact");
        runs.into()
    }

    fn commit(&self, branch: &str) -> String {
        self.origin.git(&["rev-parse", branch]).stdout.trim().into()
    }

    /// The branch that GitHub makes of a pull request.
    fn merge(&self) -> &'static str {
        self.origin.git(&["checkout", "-B", "merge", "main"]);
        self.origin
            .git(&["merge", "--no-ff", "--no-edit", "change"]);
        self.origin.git(&["checkout", "change"]);
        "merge"
    }

    fn check_out(&self, clone: &World, branch: &str, depth: u64) {
        let address = format!("file://{}", self.origin.path().display());
        let depth = format!("--depth={}", if depth == 0 { 1_000 } else { depth });
        clone.git(&["clone", &depth, "--branch", branch, &address, "."]);
    }

    fn restore(&self, clone: &World, path: &Value) {
        let cache = self.machine.path().join("cache");
        if cache.exists() {
            copy(&cache, &clone.path().join(path.as_str().unwrap()));
        }
    }

    fn keep(&self, clone: &World, path: &Value, under: &str) {
        let folder = clone.path().join(path.as_str().unwrap());
        if folder.exists() {
            copy(&folder, &self.machine.path().join(under));
        }
    }

    /// A job has only the variables that its host gives it, and the sandbox's address.
    fn shell<'v>(
        &self,
        clone: &World,
        lines: &[&Value],
        variables: impl Iterator<Item = (&'v str, &'v str)>,
    ) -> Run {
        let lines: Vec<_> = lines.iter().map(|line| line.as_str().unwrap()).collect();
        self.machine.write("step.sh", lines.join("\n") + "\n");
        let (machine, path) = (self.machine.path(), std::env::var("PATH").unwrap());
        let mut shell = clone.program("sh");
        shell
            .arg("-e")
            .arg(machine.join("step.sh"))
            .env_remove("HORUS_CLIENT_TOKEN")
            .env_remove("HORUS_SECRET_AGENT_TOKEN")
            .env("PATH", format!("{}/bin:{path}", machine.display()))
            .env("HORUS_API_URL", self.origin.sandbox.url())
            .envs(variables)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let step = shell.spawn().unwrap();
        self.running.pid.store(step.id(), SeqCst);
        step.wait_with_output().unwrap().into()
    }
}

/// A job's log, and the code of its first step that fails.
fn as_one(steps: Vec<Run>) -> Run {
    let job = steps.into_iter().reduce(|job, step| Run {
        status: if job.status == Some(0) {
            step.status
        } else {
            job.status
        },
        stdout: job.stdout + &step.stdout,
        stderr: job.stderr + &step.stderr,
    });
    job.unwrap()
}
