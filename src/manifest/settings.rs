//! The guards of a folder as they are written, key by key, for a review to compare.
//!
//! No key is named here, so a new one cannot change without a reviewer seeing it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::document::Document;
use super::expand::Blueprints;
use super::files::{Folder, IGNORE_FILE, ROOT_FILE};
use super::node::Node;
use crate::model::{Name, Place, SecretRef, Setting};

/// The root file's `settings` and `policies`.
pub fn of_root(root: &Document) -> Vec<Setting> {
    let mut all = Vec::new();
    if let Some(settings) = &root.settings {
        flatten(&["settings"], &settings.at, settings, &mut all);
    }
    for policy in root.policies.iter().flat_map(Node::items) {
        let name = policy.get("name").map_or("", Node::as_str).trim();
        flatten(&["policies", name], &policy.at, policy, &mut all);
    }
    all
}

fn flatten(path: &[&str], at: &Place, node: &Node, all: &mut Vec<Setting>) {
    // `sees_rows: {}` is the one empty map that says something: every row.
    if node.is_map() && node.entries().is_empty() && path.ends_with(&["sees_rows"]) {
        flatten(path, at, &node.with_items(Vec::new()), all);
    } else if node.is_map() {
        for (key, value) in node.entries() {
            let path = [path, &[key.as_str().trim()]].concat();
            flatten(&path, &key.at, value, all);
        }
    } else if node.items().iter().all(|item| item.text().is_some()) {
        let values = node.items().iter().map(|item| item.as_str().to_owned());
        all.push(Setting {
            path: path.iter().map(|key| (*key).to_owned()).collect(),
            values: values.collect(),
            at: at.clone(),
        });
    } else if node.is_list() {
        for (number, item) in (1..).zip(node.items()) {
            let number = number.to_string();
            flatten(&[path, &[&number]].concat(), &item.at, item, all);
        }
    }
}

/// The patterns of each `.horusignore`, under its path in the folder.
pub fn of_ignore_files(folder: &Folder) -> Vec<Setting> {
    let read = |file: PathBuf| {
        // A link out of the folder must not put another file's lines in a report.
        let text = folder
            .read(&file)
            .map_or_else(|_| "(unreadable)".into(), |file| file.text);
        let patterns = text.lines().map(str::trim_end);
        let patterns = patterns.filter(|line| !line.is_empty() && !line.starts_with('#'));
        Setting {
            path: vec![file.display().to_string()],
            values: patterns.map(String::from).collect(),
            at: Place::start_of(folder.label(&file)),
        }
    };
    let Ok((top, _)) = folder.locate(Path::new("")) else {
        return Vec::new();
    };
    let mut walk = WalkBuilder::new(&top);
    walk.standard_filters(false).hidden(true);
    walk.add_custom_ignore_filename(IGNORE_FILE);
    walk.filter_entry(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
    let folders = walk.build().flatten();
    let files = folders.map(|entry| entry.path().join(IGNORE_FILE));
    let files = files.filter(|file| file.exists() && folder.root_file() == ROOT_FILE);
    let files = files.filter_map(|file| Some(file.strip_prefix(&top).ok()?.to_owned()));
    files.map(read).collect()
}

/// The variables of the secrets whose names stand whole in a blueprint, or in its params.
pub fn shared_secrets(blueprints: &Blueprints) -> BTreeSet<String> {
    fn collect(node: &Node, is_name: bool, all: &mut BTreeSet<String>) {
        if is_name
            && !node.dynamic
            && let Some(name) = node.text()
        {
            all.insert(SecretRef(Name::new(name)).env_var());
        }
        for (key, value) in node.entries() {
            collect(value, is_name || key.as_str() == "secret", all);
        }
    }
    let mut all = BTreeSet::new();
    for blueprint in blueprints.values() {
        collect(&blueprint.written, false, &mut all);
        if let Some(params) = &blueprint.params {
            collect(params, true, &mut all);
        }
        for generator in &blueprint.generators {
            collect(&generator.sections, false, &mut all);
        }
    }
    all
}
