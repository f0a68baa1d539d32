//! A layer is a blueprint or a tenant's own entry. Each is parsed once, however many tenants use it.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;

use super::params;
use super::placeholder::Uses;
use crate::manifest::limits::NESTING;
use crate::manifest::node::{Case, Entry, Node};
use crate::manifest::read::{TreeReader, read_tenant};
use crate::manifest::schema::{self, FixedMap};
use crate::model::{Diagnostic, Name, fold};

#[derive(Clone)]
pub struct Layer {
    /// The blueprint's name or the tenant's key.
    pub key: Node,
    pub extends: Vec<Node>,
    pub params: Option<Node>,
    pub generators: Vec<Generator>,
    /// Every key other than `extends`, `params` and `generate`.
    pub written: Node,
    pub uses: Uses,
    pub problems: Vec<Diagnostic>,
    /// It is defined twice, so nothing that it says can be trusted.
    pub ambiguous: bool,
}

#[derive(Clone)]
pub struct Generator {
    pub for_each: Node,
    /// A folded column, and the value or values that take a row.
    pub conditions: Vec<(String, Node)>,
    /// The sections that it writes for each row.
    pub sections: Node,
    pub uses: Uses,
}

const OWN_KEYS: [&str; 3] = ["extends", "params", "generate"];

impl Layer {
    /// A blueprint is also checked by itself, because a higher layer could hide a mistake in it.
    pub fn new(key: &Node, node: &Node, is_blueprint: bool) -> Self {
        let mut reader = TreeReader::partial();
        reader.report_flaws(key, node);
        let given = reader.fields::<schema::Tenant>(node);
        let written = node.without(&OWN_KEYS);
        if is_blueprint {
            read_tenant(&mut reader, &written);
            params::read(given.params, &mut reader);
        }
        let extends = reader.each(given.extends, |reader, name| fixed_name(name, reader));
        let generators = reader.each(given.generate, |reader, node| Generator::new(node, reader));
        Self {
            key: key.clone(),
            extends,
            params: given.params.cloned(),
            generators,
            uses: Uses::of(&written, false, &mut reader),
            written,
            problems: reader.problems,
            ambiguous: false,
        }
    }
}

/// A name that is needed before there are params to fill in.
fn fixed_name(node: &Node, reader: &mut TreeReader) -> Option<Node> {
    if node.dynamic && node.text().is_some() {
        let hint = "write the name itself, without ${ and }";
        return reader.fail(node, "placeholder", "a placeholder cannot stand here", hint);
    }
    reader.filled(node).map(|_| node.clone())
}

impl Generator {
    fn new(node: &Node, reader: &mut TreeReader) -> Option<Self> {
        let given = reader.fields::<schema::Generator>(node);
        let (for_each, conditions) = (given.for_each, given.r#where);
        let is_known = |(key, _): &&Entry| schema::Generator::KEYS.contains(&key.as_str());
        let known = node.entries().iter().filter(is_known).cloned().collect();
        let sections = node.with_entries(known).without(&["for_each", "where"]);
        if node.is_map() && conditions.is_none() && sections.entries().is_empty() {
            let hint = "add users or groups; or where, to skip rows on purpose";
            reader.reject(node, "missing-key", "the generator writes nothing", hint);
        }
        if let Some((key, _)) = node.entries().iter().find(|(key, _)| key.dynamic) {
            fixed_name(key, reader);
        }
        read_tenant(reader, &sections);
        if for_each.is_none() && node.is_map() {
            let hint = "name a param that is a list or a file";
            reader.reject(node, "missing-key", "the generator has no for_each", hint);
        }
        Self::over(for_each, conditions, sections, reader)
    }

    /// One that fills in `sections` for each row of `for_each` that meets the `conditions`.
    pub fn over(
        for_each: Option<&Node>,
        conditions: Option<&Node>,
        sections: Node,
        reader: &mut TreeReader,
    ) -> Option<Self> {
        let mut uses = Uses::of(&sections, true, reader);
        let mut tests = Vec::new();
        for (column, values) in reader.entries(conditions, Case::Ignored) {
            reader.each(values, TreeReader::text);
            for param in Uses::of(values, false, reader).params.into_keys() {
                uses.params.entry(param).or_default();
            }
            let name = fold(column.as_str());
            uses.columns
                .entry(name.clone())
                .or_insert_with(|| column.clone());
            tests.push((name, values.clone()));
        }
        if let Some(node) = for_each.filter(|node| node.text().is_none()) {
            let hint = "put the list or the file under params, and write its name here";
            let message = "for_each takes the name of a param";
            return reader.fail(node, "wrong-type", message, hint);
        }
        Some(Self {
            for_each: fixed_name(for_each?, reader)?,
            conditions: tests,
            sections,
            uses,
        })
    }

    pub fn source(&self) -> &str {
        self.for_each.as_str().trim()
    }
}

pub type Blueprints = BTreeMap<Name, Layer>;

const NEARBY: usize = 25;

/// The blueprints under `layer`, lowest first and each once.
pub fn ancestry<'a>(
    layer: &Layer,
    blueprints: &'a Blueprints,
    reader: &mut TreeReader,
) -> Ancestry<'a> {
    let mut ancestry = Ancestry::default();
    ancestry.visit(layer, blueprints, &mut Vec::new(), reader);
    ancestry
}

#[derive(Default)]
pub struct Ancestry<'a> {
    pub layers: Vec<&'a Layer>,
    /// A blueprint is missing or ambiguous, so some params and generators are unknown.
    pub broken: bool,
    /// The names of `layers`.
    visited: HashSet<&'a Name>,
}

impl<'a> Ancestry<'a> {
    fn visit(
        &mut self,
        layer: &Layer,
        all: &'a Blueprints,
        path: &mut Vec<&'a Name>,
        reader: &mut TreeReader,
    ) {
        for name in &layer.extends {
            let wanted = Name::new(name.as_str());
            match all.get_key_value(&wanted) {
                None => {
                    // Each tenant may have this mistake, so the hint looks only at nearby names.
                    let before = all.range(..wanted.clone()).rev().take(NEARBY);
                    let nearby = before.chain(all.range(wanted..).take(NEARBY));
                    let known = nearby.map(|(name, _)| name.as_str()).sorted().collect_vec();
                    let what = "no readable manifest has the blueprint";
                    reader.unknown(name, "unknown-blueprint", what, &known);
                    self.broken = true;
                }
                Some((key, _)) if self.visited.contains(key) => {}
                Some((key, _)) if path.contains(&key) || path.len() >= NESTING => {
                    let message = format!(
                        "blueprint {} extends itself, or is more than {NESTING} levels deep",
                        name.quoted()
                    );
                    reader.reject(name, "blueprint-cycle", message, "take it out of extends");
                    self.broken = true;
                }
                Some((key, parent)) => {
                    path.push(key);
                    self.visit(parent, all, path, reader);
                    path.pop();
                    self.broken |= parent.ambiguous;
                    self.layers.push(parent);
                    self.visited.insert(key);
                }
            }
        }
    }
}
