//! Blueprints, params and generators: from what a tenant says to all that it means.
//!
//! It takes two steps, so that the size of the whole fleet is known before any of it is built.

mod csv;
mod fill;
mod generate;
mod layer;
mod overlay;
mod params;
mod placeholder;
mod policies;
mod rows;
mod shape;
mod sheets;
mod unite;

use itertools::Itertools;

use self::fill::Filler;
use self::generate::Selection;
pub use self::layer::{Blueprints, Layer, ancestry};
use self::overlay::overlay;
use self::params::Params;
pub use self::policies::Policies;
use self::shape::Shape;
pub use self::sheets::Sheets;
use super::limits::{self, Budget, TENANT_VALUES};
use super::node::Node;
use super::read::Reader;
use crate::model::{DeclaredTenant, Diagnostic, TenantKey, TenantSpec, did_you_mean, fold};

/// What all tenants share.
pub struct Context<'a> {
    pub blueprints: &'a Blueprints,
    pub policies: &'a Policies,
    pub sheets: Sheets<'a>,
    pub budget: Budget,
}

/// A tenant whose params and rows are known, and whose entries are yet to be built.
pub struct Pending<'a> {
    own: Layer,
    inherited: Vec<&'a Layer>,
    params: Params,
    selection: Selection,
    /// With a blueprint missing, all that follows from it would be noise.
    quiet: bool,
    too_large: bool,
    reader: Reader,
}

impl<'a> Pending<'a> {
    pub fn new(own: Layer, context: &Context<'a>) -> Self {
        let mut reader = Reader::default();
        let ancestry = ancestry(&own, context.blueprints, &mut reader);
        let mut inherited = ancestry.layers;
        let problems = inherited
            .iter()
            .copied()
            .chain([&own])
            .flat_map(|layer| &layer.problems);
        problems.for_each(|problem| reader.report(problem.clone()));
        let weight = |layer: &&Layer| {
            layer
                .params
                .as_ref()
                .map_or(0, |node| u64::from(node.weight))
        };
        if ancestry.broken || !context.budget.spend(inherited.iter().map(weight).sum()) {
            inherited.clear();
        }
        let layers = inherited.iter().copied().chain([&own]).collect_vec();
        let written = layers.iter().filter_map(|layer| layer.params.clone());
        let written =
            written.reduce(|lower, upper| overlay(&lower, &upper, Shape::Params, &mut reader));
        let params = Params::new(&own.key, written.as_ref(), &mut reader);
        let selection = match ancestry.broken {
            true => Selection::default(),
            false => Selection::new(&layers, &params, context, &mut reader),
        };
        if reader.problems.is_empty() {
            warn_of_unused_params(&own, &layers, context.policies, &mut reader);
        }

        let costs = layers
            .iter()
            .map(|layer| generate::cost(&layer.written, &layer.uses, &params));
        let cost = costs
            .chain([context.policies.cost(&params)])
            .fold(selection.cost, u64::saturating_add);
        let too_large = cost > TENANT_VALUES;
        if too_large {
            let message = format!("the tenant expands to more than {TENANT_VALUES} values");
            reader.report(limits::exceeded(message).at(&own.key.at));
        } else {
            context.budget.spend(cost);
        }
        let quiet = ancestry.broken;
        Self {
            own,
            inherited,
            params,
            selection,
            quiet,
            too_large,
            reader,
        }
    }

    pub fn finish(mut self, context: &Context) -> DeclaredTenant {
        let key = TenantKey::new(self.own.key.as_str());
        let mut reader = std::mem::take(&mut self.reader);
        let mut spec = TenantSpec::default();
        let mut policies = Vec::new();
        if !self.too_large {
            let mut unheard = Reader::default();
            let heard = if self.quiet {
                &mut unheard
            } else {
                &mut reader
            };
            let tree = self.tree(true, heard);
            let generated_well = !self.quiet && heard.problems.is_empty();
            spec = heard.tenant(&tree);
            if !spec.deleted {
                policies = context.policies.of(&key, &self.params, heard);
            }
            if self.quiet {
                let mut alone = Reader::partial();
                alone.tenant(&self.own.written);
                alone
                    .problems
                    .into_iter()
                    .for_each(|problem| reader.report(problem));
            }
            if self.own.ambiguous || is_in_doubt(&tree, &spec) {
                spec.users.entries.clear();
            } else if !generated_well && spec.users.deleted().next().is_some() {
                // What rows say is in doubt; what someone wrote by hand still stands.
                let written = unheard_tenant(&self);
                let stands = |login: &_| {
                    written
                        .users
                        .entries
                        .get(login)
                        .is_some_and(|user| user.present().is_none())
                };
                spec.users
                    .entries
                    .retain(|login, user| user.present().is_some() || stands(login));
            }
        }
        DeclaredTenant {
            key,
            spec: self.own.key.locate(spec),
            policies,
            problems: reader.problems,
            warnings: reader.warnings,
        }
    }

    /// The layers as one tree. In each, written entries lie over generated ones.
    fn tree(&self, with_generated: bool, reader: &mut Reader) -> Node {
        let params = &self.params;
        let mut tree = self.own.written.with_entries(Vec::new());
        for (level, layer) in self
            .inherited
            .iter()
            .copied()
            .chain([&self.own])
            .enumerate()
        {
            if with_generated && !layer.generators.is_empty() {
                let generated = self.selection.generate(level, layer, params, reader);
                tree = overlay(&tree, &generated, Shape::Tenant, reader);
            }
            let written = Filler {
                params,
                row: None,
                reader,
            }
            .fill(&layer.written);
            tree = overlay(&tree, &written, Shape::Tenant, reader);
        }
        tree
    }
}

fn unheard_tenant(pending: &Pending) -> TenantSpec {
    let mut reader = Reader::default();
    let tree = pending.tree(false, &mut reader);
    reader.tenant(&tree)
}

/// Whether it is unsure which live tenant this is, or which `users` speaks for it.
fn is_in_doubt(tree: &Node, spec: &TenantSpec) -> bool {
    let is_id = |key: &Node| {
        let key = fold(key.as_str());
        key.ends_with("id") || key.starts_with("id")
    };
    let ids = tree.entries().iter().filter(|(key, _)| is_id(key)).count();
    ids != usize::from(spec.id.is_some()) || tree.all("users").count() > 1
}

/// A mistyped param leaves the blueprint's default in force.
fn warn_of_unused_params(own: &Layer, layers: &[&Layer], policies: &Policies, reader: &mut Reader) {
    let generators = || layers.iter().flat_map(|layer| &layer.generators);
    let uses = layers
        .iter()
        .map(|layer| &layer.uses)
        .chain(generators().map(|g| &g.uses))
        .chain(policies.uses());
    let used = uses.flat_map(|uses| uses.params.keys().map(String::as_str));
    let used: std::collections::BTreeSet<_> =
        used.chain(generators().map(|g| g.source())).collect();
    for (key, _) in own.params.iter().flat_map(Node::entries) {
        if !used.contains(key.as_str().trim()) {
            let hint = did_you_mean(key.as_str(), &used).unwrap_or_else(|| "remove it".into());
            let warning = Diagnostic::new(
                "unused-param",
                format!("nothing uses the param {}", key.quoted()),
            );
            reader.warn(warning.at(&key.at).hint(hint));
        }
    }
}
