//! A stand-in for the comment APIs of GitHub and GitLab, on loopback.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::routing::{get, patch, put};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub const TOKEN: &str = "the-comment-token";

/// Whose the token is. GitHub has this name; GitLab is asked.
const BOT: &str = "github-actions[bot]";

/// Each comment's author and body. Its position is its id.
type Comments = Arc<Mutex<Vec<(&'static str, String)>>>;

/// It has request 7 of one repository: `acme/access`, or project 42.
pub struct Forge {
    pub url: String,
    comments: Comments,
    _server: Runtime,
}

impl Forge {
    pub fn start() -> Self {
        let comments = Comments::default();
        let check_token = async |request: Request, next: Next| match request.headers()["authorization"]
            == format!("Bearer {TOKEN}")
        {
            true => Ok(next.run(request).await),
            false => Err(StatusCode::UNAUTHORIZED),
        };
        let routes = Router::new()
            .route("/repos/acme/access/issues/7/comments", get(list).post(add))
            .route("/repos/acme/access/issues/comments/{id}", patch(edit))
            .route("/projects/42/merge_requests/7/notes", get(list).post(add))
            .route("/projects/42/merge_requests/7/notes/{id}", put(edit))
            .route("/user", get(async || Json(json!({ "username": BOT }))))
            .layer(from_fn(check_token))
            .with_state(comments.clone());
        let server = Runtime::new().unwrap();
        let listener = server
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        server.spawn(axum::serve(listener, routes).into_future());
        Self {
            url,
            comments,
            _server: server,
        }
    }

    pub fn someone_says(&self, body: &str) {
        self.comments.lock().unwrap().push(("someone", body.into()));
    }

    /// The pipeline's comment, of which there must be exactly one.
    #[track_caller]
    pub fn report(&self) -> String {
        let comments = self.comments.lock().unwrap();
        let own: Vec<_> = comments
            .iter()
            .filter(|(author, _)| *author == BOT)
            .collect();
        assert_eq!(own.len(), 1, "{own:?}");
        own[0].1.clone()
    }
}

async fn list(
    State(all): State<Comments>,
    Query(query): Query<HashMap<String, usize>>,
    request: Request,
) -> Json<Value> {
    let (size, all) = (query["per_page"], all.lock().unwrap());
    let page = all
        .iter()
        .enumerate()
        .skip((query["page"] - 1) * size)
        .take(size);
    let on_github = request.uri().path().starts_with("/repos");
    let comments = page.map(|(id, (author, body))| match on_github {
        true => json!({ "id": id, "body": body, "user": { "login": author } }),
        false => json!({ "id": id, "body": body, "author": { "username": author } }),
    });
    Json(comments.collect())
}

async fn add(State(all): State<Comments>, Json(sent): Json<Value>) {
    all.lock()
        .unwrap()
        .push((BOT, sent["body"].as_str().unwrap().into()));
}

async fn edit(State(all): State<Comments>, Path(id): Path<usize>, Json(sent): Json<Value>) {
    all.lock().unwrap()[id].1 = sent["body"].as_str().unwrap().into();
}
