//! The top level of one manifest file.

use std::path::Path;

use rayon::prelude::*;

use super::expand::Layer;
use super::files::{self, Folder, ROOT_FILE};
use super::node::{Case, Entry, Node};
use super::read::TreeReader;
use super::schema::{FixedMap, Manifest};
use crate::model::Diagnostic;

/// The newest `format` that this program reads, and the one that it writes.
pub const FORMAT: u64 = 1;

pub const ROOT_ONLY: &str = "root-only";

#[derive(Default)]
pub struct Document {
    pub is_root: bool,
    /// The file is empty, or has only comments.
    pub is_blank: bool,
    pub settings: Option<Node>,
    pub policies: Option<Node>,
    pub allow: Option<Node>,
    pub blueprints: Vec<Layer>,
    pub tenants: Vec<Layer>,
    /// The problems that do not belong to one tenant or blueprint.
    pub problems: Vec<Diagnostic>,
}

impl Document {
    pub fn read(folder: &Folder, file: &Path) -> Self {
        let mut document = Self {
            is_root: file == folder.root_file(),
            ..Self::default()
        };
        let mut reader = TreeReader::default();
        let text = folder.read(file);
        match text.and_then(|text| files::parse(&text, folder.label(file))) {
            Ok(Some(top)) => document.take(&top, &mut reader),
            Ok(None) => document.is_blank = true,
            Err(problem) => reader.report(*problem),
        }
        document.problems = reader.problems;
        document
    }

    fn take(&mut self, top: &Node, reader: &mut TreeReader) {
        if let Some(problem) = reader.newer_format(top, "the manifest", FORMAT) {
            return reader.report(problem);
        }
        if top.is_flaw() {
            reader.report_flaws(top, top);
        }
        let given = reader.fields::<Manifest>(top);
        let known = |(key, _): &(Node, Node)| Manifest::KEYS.contains(&key.as_str());
        if !self.is_root && top.is_map() && !top.entries().iter().any(known) {
            reader.problems.truncate(1);
            for problem in &mut reader.problems {
                let hint = problem.hint.take().unwrap_or_default();
                let other = format!(
                    "if this file is not a manifest, list it in {}",
                    files::IGNORE_FILE
                );
                problem.hint = Some(format!("{hint} ({other})"));
            }
        }
        for (key, node) in top.entries() {
            match key.as_str() {
                "tenants" if node.is_map() => self.tenants.extend(layers(node, false, reader)),
                "blueprints" if node.is_map() => self.blueprints.extend(layers(node, true, reader)),
                "settings" | "policies" | "allow" if !self.is_root => {
                    let message = format!("only the root file may hold {}", key.as_str());
                    let hint = format!("move it to {ROOT_FILE}, at the top of the folder");
                    reader.reject(key, ROOT_ONLY, message, hint);
                }
                "tenants" | "blueprints" => {
                    reader.report_flaws(key, node);
                    reader.entries(node, Case::Matters);
                }
                _ => reader.report_flaws(key, node),
            }
        }
        [self.settings, self.policies, self.allow] =
            [given.settings, given.policies, given.allow].map(|node| node.cloned());
    }
}

/// A name that is defined twice is kept twice: the fleet reports it, within a file or across two.
fn layers(map: &Node, are_blueprints: bool, reader: &mut TreeReader) -> Vec<Layer> {
    let is_named = |(key, _): &&Entry| !key.as_str().trim().is_empty();
    for (key, _) in map.entries().iter().filter(|entry| !is_named(entry)) {
        reader.reject(key, "empty-value", "a name is empty", "write the name");
    }
    let named = map.entries().par_iter().filter(is_named);
    named
        .map(|(key, node)| Layer::new(key, node, are_blueprints))
        .collect()
}
