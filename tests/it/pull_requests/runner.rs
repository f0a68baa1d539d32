//! Runs one job of a pipeline that `init` wrote, in a fresh clone, as its host would.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use super::forge::{self, Forge};
use crate::support::yaml::as_json;
use crate::support::{Run, World};

const CACHED: &str = ".horus-sync/receipts.enc";

pub struct Runner<'a> {
    /// The hosted repository, and the platform.
    pub origin: &'a World,
    pub forge: Forge,
    pub secrets: BTreeMap<&'static str, String>,
    pub cache: Option<Vec<u8>>,
}

impl Runner<'_> {
    /// On the merge of `change` into `main` for `review`, and on `main` for the others.
    pub fn github(&mut self, job: &str) -> Run {
        let workflow = as_json(&self.origin.read(".github/workflows/horus-sync.yml"));
        let clone = World::new();
        let mut runs = Vec::<Run>::new();
        for step in workflow["jobs"][job]["steps"].as_array().unwrap() {
            let condition = step["if"].as_str().unwrap_or_default();
            let regardless = condition.contains("always()") || condition.contains("!cancelled()");
            if !regardless && runs.iter().any(|run| run.status != Some(0)) {
                continue;
            }
            match step["uses"]
                .as_str()
                .and_then(|action| action.split('@').next())
            {
                Some("actions/checkout") => {
                    let branch = if job == "review" {
                        self.merge()
                    } else {
                        "main"
                    };
                    self.check_out(
                        &clone,
                        branch,
                        step["with"]["fetch-depth"].as_u64().unwrap_or(1),
                    );
                }
                Some("actions/cache/restore") => self.restore(&clone, &step["with"]["path"]),
                Some("actions/cache/save") => self.save(&clone, &step["with"]["path"]),
                Some(other) => panic!("no stand-in for {other}"),
                None => {
                    let own = step["env"].as_object().into_iter().flatten();
                    let own = own.map(|(name, value)| (name.as_str(), self.evaluate(value)));
                    let given = [
                        ("GITHUB_API_URL", self.forge.url.as_str()),
                        ("GITHUB_REPOSITORY", "acme/access"),
                    ];
                    runs.push(self.shell(&clone, &[step["run"].clone()], own.chain(given)));
                }
            }
        }
        as_one(runs)
    }

    fn evaluate(&self, expression: &Value) -> &str {
        match expression
            .as_str()
            .unwrap()
            .trim_matches(['$', '{', '}', ' '])
        {
            "github.token" => forge::TOKEN,
            "github.event.pull_request.number" => "7",
            other => &self.secrets[other.strip_prefix("secrets.").unwrap()],
        }
    }

    /// On `change` for `review`, and on `main` for the others.
    pub fn gitlab(&mut self, job: &str) -> Run {
        let pipeline = as_json(&self.origin.read(".gitlab-ci.yml"));
        let (is_review, job) = (job == "review", &pipeline[job]);
        let clone = World::new();
        let depth = job["variables"]["GIT_DEPTH"]
            .as_str()
            .map_or(1, |depth| depth.parse().unwrap());
        self.check_out(&clone, if is_review { "change" } else { "main" }, depth);
        let cache = &pipeline[job["extends"].as_str().unwrap()]["cache"]["paths"][0];
        if !cache.is_null() {
            self.restore(&clone, cache);
        }
        let base = match is_review {
            true => self.origin.git(&["merge-base", "main", "change"]).stdout,
            false => String::new(),
        };
        let given = [
            ("CI_API_V4_URL", self.forge.url.as_str()),
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", base.trim()),
            ("CI_MERGE_REQUEST_PROJECT_ID", "42"),
            ("CI_MERGE_REQUEST_IID", "7"),
            ("COMMENT_TOKEN", forge::TOKEN),
        ];
        let scoped = self
            .secrets
            .iter()
            .filter(|_| job["environment"]["name"] == "horusbi");
        let variables = scoped
            .map(|(name, value)| (*name, value.as_str()))
            .chain(given);
        let scripts = [&job["script"], &job["after_script"]]
            .into_iter()
            .filter_map(Value::as_array);
        let runs = scripts
            .map(|lines| self.shell(&clone, lines, variables.clone()))
            .collect();
        drop(variables);
        if !cache.is_null() && job["cache"]["policy"] != "pull" {
            self.save(&clone, cache);
        }
        as_one(runs)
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
        assert_eq!(path, CACHED);
        self.cache
            .iter()
            .for_each(|bytes| clone.write(CACHED, bytes));
    }

    fn save(&mut self, clone: &World, path: &Value) {
        assert_eq!(path, CACHED);
        self.cache = fs::read(clone.path().join(CACHED))
            .ok()
            .or(self.cache.take());
    }

    /// A job has only the variables that its host gives it, and the sandbox's address.
    fn shell<'v>(
        &self,
        clone: &World,
        lines: &[Value],
        variables: impl Iterator<Item = (&'v str, &'v str)>,
    ) -> Run {
        let lines: Vec<_> = lines.iter().map(|line| line.as_str().unwrap()).collect();
        let mut shell = clone.program("sh");
        shell.args(["-ec", &lines.join("\n")]);
        shell
            .env_remove("HORUS_CLIENT_TOKEN")
            .env_remove("HORUS_SECRET_AGENT_TOKEN");
        shell
            .env("HORUS_API_URL", self.origin.sandbox.url())
            .envs(variables);
        shell.output().unwrap().into()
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
