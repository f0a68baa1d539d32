//! The history: what is recorded, how it is stored, and the questions that it answers.

mod access_at;
mod events;
mod files;
#[cfg(unix)]
mod unfinished;

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Run, World};

const STORE: &str = "\
groups:
  Diretoria: { desks: [Comercial] }
  Loja:
    desks: [Comercial]
    tables: { Vendas: { filters: { LOJA: 12 }, hide_columns: [MARGEM] } }
users:
  ana@x.com: { groups: [Loja] }
  bia@x.com: { groups: [Loja] }
  dora@x.com: { groups: [Diretoria] }";

fn now() -> String {
    jiff::Timestamp::now().to_string()
}

#[track_caller]
fn snapshot(world: &World) -> Run {
    world.run(&["snapshot"]).code(0)
}

#[track_caller]
fn events(world: &World, arguments: &[&str]) -> Vec<Value> {
    let run = world.run(&[&["history", "--format=json"], arguments].concat());
    run.code(0).json()["events"].as_array().unwrap().clone()
}

/// Each event as `console: update user ana@x.com => ana@x.com wider`.
#[track_caller]
fn told(world: &World, arguments: &[&str]) -> Vec<String> {
    let list = |list: &Value, keys: &[&str]| {
        let words = |entry: &Value| keys.iter().map(|k| entry[k].as_str().unwrap()).join(" ");
        list.as_array().unwrap().iter().map(words).join(", ")
    };
    let tell = |event: &Value| {
        let changes = list(&event["changes"], &["action", "kind", "name"]);
        let access = list(&event["access"], &["user", "verdict"]);
        let source = event["source"].as_str().unwrap();
        format!("{source}: {changes} => {access}").trim().to_owned()
    };
    events(world, arguments).iter().map(tell).collect()
}

/// The folder of the one address that has a history.
fn folder(world: &World) -> PathBuf {
    let entries = world.path().join(".horus-sync/history").read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).exactly_one().unwrap()
}

fn file(world: &World, key: &str) -> String {
    let path = folder(world).join(format!("{}.jsonl", world.snapshot(key).id));
    path.to_str().unwrap().to_owned()
}

fn move_to(world: &World, login: &str, group: &str) {
    let id = world.snapshot("1234").group(group).unwrap().id;
    let body = json!({ "login": login, "groups": [id] });
    world.by_hand("1234", "PUT", "/tenant/users", body);
}

fn remove(world: &World, login: &str) {
    let body = json!({ "login": login });
    world.by_hand("1234", "POST", "/tenant/users/delete", body);
}
