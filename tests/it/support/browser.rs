//! Headless Chromium, driven through `chromedriver` on loopback. The benchmark uses this file too.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use url::Url;

pub struct Browser {
    driver: Child,
    runtime: Runtime,
    client: reqwest::Client,
    /// The address of the session, or of all sessions until there is one.
    session: String,
    pub downloads: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn()
            .expect("chromedriver is not installed");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let port = lines.find_map(|line| {
            let line = line.ok()?;
            let (_, port) = line.split_once("successfully on port ")?;
            port.trim_end_matches('.').parse::<u16>().ok()
        });
        #[expect(
            deprecated,
            reason = "the client needs a provider, though it sends only plain HTTP"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut browser = Self {
            session: format!("http://127.0.0.1:{}/session", port.unwrap()),
            driver,
            runtime: Runtime::new().unwrap(),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            downloads: TempDir::new().unwrap(),
        };
        let mut flags = vec![
            "--headless",
            "--window-size=1280,900",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ];
        // Chromium refuses to start as root with its own sandbox.
        flags.extend(is_root(browser.downloads.path()).then_some("--no-sandbox"));
        let prefs = json!({ "download.default_directory": browser.downloads.path() });
        let wanted = json!({
            "goog:chromeOptions": { "args": flags, "prefs": prefs },
            "goog:loggingPrefs": { "browser": "ALL" },
        });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// Sends a WebDriver command, which must succeed.
    #[track_caller]
    pub fn post(&self, command: &str, body: Value) -> Value {
        let mut reply = self.send(Method::POST, command, body).unwrap();
        assert!(reply["value"]["error"].is_null(), "{command}: {reply}");
        reply["value"].take()
    }

    fn send(&self, method: Method, command: &str, body: Value) -> reqwest::Result<Value> {
        let request = (self.client).request(method, format!("{}{command}", self.session));
        let reply = async { request.json(&body).send().await?.json().await };
        self.runtime.block_on(reply)
    }

    pub fn open(&self, file: &Path) {
        let url = Url::from_file_path(file).unwrap();
        self.post("/url", json!({ "url": url.as_str() }));
    }

    /// The value that the body of an async function returns.
    #[track_caller]
    pub fn evaluate(&self, body: &str) -> Value {
        let script = format!("return (async () => {{ {body} }})()");
        self.post("/execute/sync", json!({ "script": script, "args": [] }))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.send(Method::DELETE, "", json!({}));
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

/// `own` is a file that this process made.
#[cfg(unix)]
fn is_root(own: &Path) -> bool {
    std::os::unix::fs::MetadataExt::uid(&own.metadata().unwrap()) == 0
}

#[cfg(not(unix))]
fn is_root(_: &Path) -> bool {
    false
}
