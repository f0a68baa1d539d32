//! A stand-in for the APIs of GitHub and GitLab, on loopback: comments and pull requests.

use std::collections::HashMap;
use std::path::{Path as FilePath, PathBuf};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, Uri};
use axum::middleware::{Next, from_fn};
use axum::routing::{get, patch, put};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub const TOKEN: &str = "the-comment-token";

/// Whose the token is. GitHub has this name; GitLab is asked.
const BOT: &str = "github-actions[bot]";

/// The request that the nightly job keeps open.
#[derive(Clone, Debug)]
pub struct Standing {
    pub text: String,
    /// The commit that its branch had when it was opened, which gets no check.
    pub opened_at: String,
}

#[derive(Default)]
struct Hosted {
    repository: PathBuf,
    /// Each comment's author and body. Its position is its id.
    comments: Vec<(&'static str, String)>,
    /// The commit that merged request 7.
    merged: Option<String>,
    standing: Option<Standing>,
}

impl Hosted {
    fn pull_branch(&self) -> Option<String> {
        let file = self.repository.join(".git/refs/heads/horus-pull");
        std::fs::read_to_string(file).ok()
    }

    /// A request is closed when its branch is deleted.
    fn standing(&mut self) -> Option<&mut Standing> {
        if self.pull_branch().is_none() {
            self.standing = None;
        }
        self.standing.as_mut()
    }
}

type Shared = Arc<Mutex<Hosted>>;

/// It hosts one repository, `acme/access` or project 42. Request 7 is a person's, and 8 the job's.
pub struct Forge {
    pub url: String,
    hosted: Shared,
    _server: Runtime,
}

impl Forge {
    pub fn start(repository: &FilePath) -> Self {
        let hosted = Shared::default();
        hosted.lock().unwrap().repository = repository.to_owned();
        let check_token = async |request: Request, next: Next| {
            let is_known = request.headers()["authorization"] == format!("Bearer {TOKEN}");
            match is_known {
                true => Ok(next.run(request).await),
                false => Err(StatusCode::UNAUTHORIZED),
            }
        };
        let github = Router::new()
            .route("/issues/7/comments", get(comments).post(add_comment))
            .route("/issues/comments/{id}", patch(edit_comment))
            .route("/commits/{commit}/pulls", get(merged_by))
            .route("/pulls", get(open_requests).post(open_request))
            .route("/pulls/8", patch(edit_request));
        let gitlab = Router::new()
            .route("/merge_requests/7/notes", get(comments).post(add_comment))
            .route("/merge_requests/7/notes/{id}", put(edit_comment))
            .route(
                "/repository/commits/{commit}/merge_requests",
                get(merged_by),
            )
            .route("/merge_requests", get(open_requests).post(open_request))
            .route("/merge_requests/8", put(edit_request));
        let routes = Router::new()
            .nest("/repos/acme/access", github)
            .nest("/projects/42", gitlab)
            .route("/user", get(async || Json(json!({ "username": BOT }))))
            .layer(from_fn(check_token))
            .with_state(hosted.clone());
        let server = Runtime::new().unwrap();
        let listener = server
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        server.spawn(axum::serve(listener, routes).into_future());
        Self {
            url,
            hosted,
            _server: server,
        }
    }

    pub fn someone_says(&self, body: &str) {
        let comments = &mut self.hosted.lock().unwrap().comments;
        comments.push(("someone", body.into()));
    }

    pub fn merge(&self, commit: &str) {
        self.hosted.lock().unwrap().merged = Some(commit.trim().into());
    }

    /// What the pipeline has said on request 7.
    pub fn reports(&self) -> Vec<String> {
        let all = self.hosted.lock().unwrap().comments.clone().into_iter();
        let own = all.filter(|(author, _)| *author == BOT);
        own.map(|(_, body)| body).collect()
    }

    pub fn standing(&self) -> Option<Standing> {
        self.hosted.lock().unwrap().standing().cloned()
    }
}

/// The word that the host uses, in a route under either of the two projects.
fn word(uri: &Uri, github: &'static str, gitlab: &'static str) -> &'static str {
    match uri.path().contains("merge_requests") {
        true => gitlab,
        false => github,
    }
}

async fn comments(
    State(hosted): State<Shared>,
    Query(query): Query<HashMap<String, usize>>,
    uri: Uri,
) -> Json<Value> {
    let (size, hosted) = (query["per_page"], hosted.lock().unwrap());
    let all = hosted.comments.iter().enumerate();
    let page = all.skip((query["page"] - 1) * size).take(size);
    let (who, name) = (
        word(&uri, "user", "author"),
        word(&uri, "login", "username"),
    );
    let comment = |(id, (author, body)): (_, &(_, _))| json!({ "id": id, "body": body, who: { name: author } });
    Json(page.map(comment).collect())
}

fn text(sent: &Value, key: &str) -> String {
    sent[key].as_str().unwrap().to_owned()
}

async fn add_comment(State(hosted): State<Shared>, Json(sent): Json<Value>) {
    let comments = &mut hosted.lock().unwrap().comments;
    comments.push((BOT, text(&sent, "body")));
}

async fn edit_comment(
    State(hosted): State<Shared>,
    Path(id): Path<usize>,
    Json(sent): Json<Value>,
) {
    hosted.lock().unwrap().comments[id].1 = text(&sent, "body");
}

async fn merged_by(
    State(hosted): State<Shared>,
    Path(commit): Path<String>,
    uri: Uri,
) -> Json<Value> {
    let is_merge = hosted.lock().unwrap().merged == Some(commit);
    let request = json!({ word(&uri, "number", "iid"): 7, "merged_at": "2027-01-04T12:00:00Z" });
    Json(is_merge.then_some(request).into_iter().collect())
}

async fn open_requests(State(hosted): State<Shared>, uri: Uri) -> Json<Value> {
    let (github, gitlab) = (
        "state=open&head=acme:horus-pull",
        "state=opened&source_branch=horus-pull",
    );
    assert_eq!(uri.query(), Some(word(&uri, github, gitlab)));
    let is_open = hosted.lock().unwrap().standing().is_some();
    let request = json!({ word(&uri, "number", "iid"): 8 });
    Json(is_open.then_some(request).into_iter().collect())
}

async fn open_request(State(hosted): State<Shared>, uri: Uri, Json(sent): Json<Value>) {
    let mut hosted = hosted.lock().unwrap();
    assert_eq!(sent[word(&uri, "head", "source_branch")], "horus-pull");
    assert_eq!(sent[word(&uri, "base", "target_branch")], "main");
    assert!(hosted.standing().is_none() && sent["title"].is_string());
    hosted.standing = Some(Standing {
        text: text(&sent, word(&uri, "body", "description")),
        opened_at: hosted.pull_branch().unwrap(),
    });
}

async fn edit_request(State(hosted): State<Shared>, uri: Uri, Json(sent): Json<Value>) {
    let text = text(&sent, word(&uri, "body", "description"));
    hosted.lock().unwrap().standing().unwrap().text = text;
}
