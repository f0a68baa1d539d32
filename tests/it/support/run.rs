//! What one run of the binary printed, and assertions on it.

use std::fmt;
use std::process::Output;

use serde_json::Value;

pub struct Run {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        assert_eq!(self.status, Some(code), "{self}");
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in {self}"
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in {self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }

    /// Every tenant's `list` in a JSON report, each entry as the values of `keys` joined by spaces.
    #[track_caller]
    pub fn listed(&self, list: &str, keys: &[&str]) -> Vec<String> {
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let report = self.json();
        let tenants = report["tenants"].as_array().unwrap().iter();
        let entries = tenants.flat_map(|tenant| tenant[list].as_array().unwrap());
        entries
            .map(|entry| {
                keys.iter()
                    .map(|key| text(&entry[key]))
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .collect()
    }

    /// As `update user ana@x.com`.
    #[track_caller]
    pub fn changes(&self) -> Vec<String> {
        self.listed("changes", &["action", "kind", "name"])
    }

    /// As `1234 applied`.
    #[track_caller]
    pub fn statuses(&self) -> Vec<String> {
        let report = self.json();
        let tenants = report["tenants"].as_array().unwrap().iter();
        tenants
            .map(|t| {
                ["tenant", "status"]
                    .map(|key| t[key].as_str().unwrap())
                    .join(" ")
            })
            .collect()
    }

    #[track_caller]
    pub fn risks(&self) -> Vec<String> {
        self.listed("risks", &["token"])
    }
}

/// The exit code and both streams, for snapshots and failed assertions.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.status.map_or("signal".into(), |code| code.to_string());
        write!(
            f,
            "exit {status}\n--- stdout\n{}--- stderr\n{}",
            self.stdout, self.stderr
        )
    }
}
