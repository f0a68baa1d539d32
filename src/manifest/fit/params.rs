//! The values of the params that are not rows, such as a tenant's company code.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::kind::{Template, written_in};
use super::template::{Values, Votes, fill, fill_key, has_placeholder, split};
use crate::manifest::expand::{Layer, Param, Params, Piece};
use crate::manifest::node::Node;
use crate::manifest::write::Yaml;
use crate::model::TenantSpec;

pub fn values(params: &Params) -> Values<'_> {
    let each = params.iter().filter_map(|(name, param)| match param {
        Param::Value(node) => {
            let texts = node.items().iter().map(Node::as_str);
            Some((Piece::Param(name), texts.collect()))
        }
        Param::Sheet(_) => None,
    });
    each.collect()
}

/// The params that must get another value. `current` is `None` for a new tenant, which also gets
/// the params that its blueprints leave open.
pub fn choose(
    layers: &[&Layer],
    known: &Values,
    current: Option<&TenantSpec>,
    wanted: &TenantSpec,
) -> BTreeMap<String, Yaml> {
    let generators = || layers.iter().flat_map(|layer| &layer.generators);
    let in_generators = generators().flat_map(|each| each.uses.params.keys());
    let in_generators: BTreeSet<_> = in_generators.map(String::as_str).collect();
    let used = layers.iter().flat_map(|layer| layer.uses.params.keys());
    let used = used
        .map(String::as_str)
        .chain(in_generators.iter().copied());
    let is_known = |name| known.contains_key(&Piece::Param(name));
    let is_rows = |name| generators().any(|each| each.source() == name);
    // A new value for a param that generators use would change many entries at once.
    let is_open = |name| !is_known(name) || !in_generators.contains(name);
    let open = used.filter(|name| *name != "tenant" && !is_rows(*name) && is_open(*name));
    let open: BTreeSet<_> = open.collect();
    if open.is_empty() {
        return BTreeMap::new();
    }

    let mut settled = known.clone();
    settled.retain(|piece, _| !matches!(piece, Piece::Param(name) if open.contains(name)));
    let generated =
        generators().filter(|each| each.uses.params.keys().any(|p| open.contains(&**p)));
    let sections = layers.iter().map(|layer| &layer.written);
    let sections = sections.chain(generated.map(|each| &each.sections));
    let templates = sections.flat_map(written_in).map(|template| Template {
        key: fill_key(&template.key, &settled),
        tree: fill(&template.tree, &settled),
        ..template
    });
    let templates = templates.collect_vec();
    let [before, after] = [current, Some(wanted)].map(|spec| entries(&templates, spec));
    let [before, mut after] = [&before, &after].map(|entries| votes(entries));
    if current.is_some() {
        // Where only some uses of a param change, those are exceptions.
        after.0.retain(|piece, all| {
            all.iter().all_equal()
                && before
                    .0
                    .get(piece)
                    .is_some_and(|old| old.len() == all.len() && old != all)
        });
    }
    let after = after.count(known);
    let is_written = |name: &str| {
        layers
            .iter()
            .any(|layer| layer.uses.params.contains_key(name))
    };
    let value = |name: &&str| {
        let piece = Piece::Param(name);
        let value = match after.get(&piece) {
            Some(values) if known.get(&piece) == Some(values) => return None,
            Some(values) if values.len() == 1 => Yaml::Text(values[0].into()),
            Some(values) => Yaml::texts(values),
            // What uses it is dropped or overridden, but is filled in first. A generator with no
            // row needs no value, and must not find a wrong one when it gets a row.
            None if !known.contains_key(&piece) && is_written(name) => Yaml::Text("unused".into()),
            None => return None,
        };
        Some((name.to_string(), value))
    };
    open.iter().filter_map(value).collect()
}

type Entry<'a> = (&'a Template, &'a str, Yaml);

/// The entries that each template could have given.
fn entries<'a>(templates: &'a [Template], spec: Option<&'a TenantSpec>) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for (template, spec) in templates.iter().cartesian_product(spec) {
        let (part, key) = (template.part, &template.key);
        let mut names = match has_placeholder(key) {
            true => part.names(spec),
            false => vec![&**key],
        };
        names.retain(|name| split(key, name).is_some());
        let entry = |name| Some((template, name, part.entry(spec, name)?));
        entries.extend(names.into_iter().filter_map(entry));
    }
    entries
}

fn votes<'a>(entries: &'a [Entry]) -> Votes<'a> {
    let mut votes = Votes::default();
    for (template, name, tree) in entries {
        if template.may_give(template.part, tree) {
            votes.add(split(&template.key, name).unwrap_or_default());
            votes.gather(&template.tree, tree);
        }
    }
    votes
}
