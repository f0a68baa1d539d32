//! A manifest as a list of edits. Any edit can be left out and the manifest stays valid, which is
//! how a failing case shrinks.

use std::fmt;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::support::judge::DeskTables;

pub const TENANT: &str = "1234";

/// A path is keys joined by `/`. It starts in the tenant, or at the top of the file after a `/`.
#[derive(Clone, Debug)]
pub enum Edit {
    /// `null` removes the key.
    Set(String, Value),
    /// Puts an item in a list.
    Add(String, &'static str),
    /// Puts an item in a list, or takes it out if it is there.
    Toggle(String, &'static str),
    RenameGroup(&'static str),
    /// Forgets the edits so far.
    Restart,
}

/// The root file, which holds the one tenant.
#[derive(Clone, PartialEq)]
pub struct Manifest(pub Value);

impl Manifest {
    pub fn of<'e>(edits: impl IntoIterator<Item = &'e Edit>) -> Self {
        let mut manifest = Self::empty();
        edits.into_iter().for_each(|edit| manifest.edit(edit));
        manifest.drop_loose_ends();
        manifest
    }

    fn empty() -> Self {
        Self(json!({
            "settings": { "protect": { "users": ["*@suaempresa.com.br"] } },
            "tenants": { TENANT: {
                "name": "Cliente 1234",
                "template": { "line": "Produto BI" },
                "agent": { "secret": "AGENT_TOKEN" },
                "groups": {},
                "users": {},
            } },
        }))
    }

    /// JSON is YAML.
    pub fn text(&self) -> String {
        self.0.to_string()
    }

    pub fn tenant(&self) -> &Value {
        &self.0["tenants"][TENANT]
    }

    pub fn desk_tables(&self) -> DeskTables {
        serde_json::from_value(self.0["settings"]["desk_tables"].clone()).unwrap_or_default()
    }

    fn edit(&mut self, edit: &Edit) {
        match edit {
            Edit::Set(path, Value::Null) => drop(self.remove(path)),
            Edit::Set(path, value) => *self.at(path) = value.clone(),
            Edit::Add(path, item) | Edit::Toggle(path, item) => {
                let list = self.at(path);
                let mut items = list.as_array().cloned().unwrap_or_default();
                let was_there = items.extract_if(.., |other| other == item).count() > 0;
                if !(was_there && matches!(edit, Edit::Toggle(..))) {
                    items.push(json!(item));
                }
                *list = items.into();
            }
            Edit::RenameGroup(old) => {
                let Some(mut group) = self.remove(&format!("groups/{old}")) else {
                    return;
                };
                let new = format!("{old} novo");
                group["previously"] = json!([old]);
                self.at("groups")[&new] = group;
                let lists = entries(self.at("users")).filter_map(|user| user.get_mut("groups"));
                let names = lists.filter_map(Value::as_array_mut).flatten();
                names
                    .filter(|name| *name == old)
                    .for_each(|name| *name = json!(new));
            }
            Edit::Restart => *self = Self::empty(),
        }
    }

    fn at(&mut self, path: &str) -> &mut Value {
        let path = from_top(path);
        let keys = path.split('/').skip(1);
        keys.fold(&mut self.0, |node, key| match key.parse::<usize>() {
            Ok(index) if node.get(index).is_some() => &mut node[index],
            _ => map(node).entry(key).or_insert(Value::Null),
        })
    }

    fn remove(&mut self, path: &str) -> Option<Value> {
        let path = from_top(path);
        let (parent, key) = path.rsplit_once('/')?;
        self.0.pointer_mut(parent)?.as_object_mut()?.remove(key)
    }

    /// Takes out what names a missing group or user, and what is both written and ignored.
    fn drop_loose_ends(&mut self) {
        let tenant = self.at(&format!("/tenants/{TENANT}"));
        let former = entries(&mut tenant["groups"]).filter_map(|group| group.get("previously"));
        for name in former.map(|names| names[0].clone()).collect_vec() {
            map(&mut tenant["groups"]).remove(name.as_str().unwrap());
        }
        let present = ["groups", "users"].map(|kind| {
            let all = tenant[kind].as_object().unwrap().iter();
            let present = all.filter(|(_, entry)| entry["deleted"] != true);
            present.map(|(name, _)| name.clone()).collect_vec()
        });
        let from_blueprint = ["Loja 01", "Loja 02", "Loja 12"].map(String::from);
        let present = [&present.concat(), &from_blueprint[..]].concat();
        let keep_present = |list: Option<&mut Value>| {
            if let Some(Value::Array(names)) = list {
                names.retain(|name| present.iter().any(|other| name == other));
            }
        };
        for kind in ["groups", "users"] {
            for entry in entries(&mut tenant[kind]) {
                keep_present(entry.get_mut("groups"));
                let ignored = entry["ignore"].as_array().cloned().unwrap_or_default();
                map(entry).retain(|key, value| !value.is_null() && !ignored.contains(&json!(key)));
            }
        }
        for datamart in tenant.get_mut("datamarts").into_iter().flat_map(entries) {
            if datamart["deleted"] == true {
                *datamart = json!({ "deleted": true });
                continue;
            }
            keep_present(datamart.get_mut("owners"));
            map(datamart)
                .entry("tables")
                .or_insert(json!(["Vendas", "Metas"]));
            for kind in ["groups", "users"] {
                map(&mut datamart[kind]).retain(|holder, _| present.contains(holder));
            }
        }
    }
}

fn from_top(path: &str) -> String {
    match path.starts_with('/') {
        true => path.to_owned(),
        false => format!("/tenants/{TENANT}/{path}"),
    }
}

fn map(node: &mut Value) -> &mut Map<String, Value> {
    if !node.is_object() {
        *node = json!({});
    }
    node.as_object_mut().unwrap()
}

fn entries(node: &mut Value) -> impl Iterator<Item = &mut Value> {
    map(node).values_mut()
}

/// As YAML that can be pasted into a file, with a line for each group or user.
impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn write(f: &mut fmt::Formatter<'_>, node: &Value, depth: usize) -> fmt::Result {
            let is_long = depth == 0 || node.to_string().len() > 100;
            match node.as_object().filter(|_| is_long) {
                Some(keys) => keys.iter().try_for_each(|(key, value)| {
                    write!(f, "\n{}{}:", "  ".repeat(depth), json!(key))?;
                    write(f, value, depth + 1)
                }),
                None => write!(f, " {node}"),
            }
        }
        write(f, &self.0, 0)
    }
}

/// Two revisions of a manifest.
#[derive(Clone, Debug)]
pub struct Change {
    pub old: Manifest,
    pub new: Manifest,
    /// Someone who is made an admin in the console, between the two.
    pub admin: Option<&'static str>,
}
