//! Expands a tenant's entry with its blueprints, params and generators.
//!
//! It takes two steps, so that the size of the whole fleet is known before any of it is built.

mod cell;
pub mod csv;
mod fill;
mod generate;
mod header;
mod json;
mod layer;
mod overlay;
mod params;
mod placeholder;
mod policies;
mod role;
mod rows;
mod sheets;
mod table;
mod unite;
mod workbook;

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;

use self::fill::Filler;
use self::generate::TakenRows;
pub use self::layer::{Blueprints, Generator, Layer, ancestry};
use self::overlay::overlay_all;
pub use self::params::{FileKind, Param, Params, SheetRef};
pub use self::placeholder::{Piece, escape, pieces};
pub use self::policies::Policies;
use self::policies::TenantPolicies;
pub use self::role::NodeRole;
pub use self::rows::RowSet;
pub use self::sheets::Sheets;
use self::sheets::StrayRows;
use super::limits::{self, SizeBudget, TENANT_VALUES};
use super::node::Node;
use super::read::{TreeReader, read_tenant};
use crate::model::{
    CatalogueFile, DeclaredTenant, DeskTables, Diagnostic, Renames, TenantKey, TenantSpec,
    did_you_mean_after, fold,
};

/// What all tenants share.
pub struct FleetInputs<'a> {
    pub blueprints: &'a Blueprints,
    pub policies: &'a Policies,
    pub desk_tables: DeskTables,
    pub renames: Arc<Renames>,
    pub catalogue: Option<&'a CatalogueFile>,
    pub sheets: Sheets<'a>,
    pub budget: SizeBudget,
    pub today: Date,
}

/// A tenant whose params and rows are known, and whose entries are yet to be built.
pub struct UnbuiltTenant<'a> {
    own: Layer,
    inherited: Vec<&'a Layer>,
    params: Params,
    taken_rows: TakenRows,
    policies: TenantPolicies<'a>,
    state: Readiness,
    reader: TreeReader,
}

enum Readiness {
    Whole,
    /// A blueprint is missing, and the problems that follow from that would be noise.
    Orphaned,
    TooLarge,
}

impl<'a> UnbuiltTenant<'a> {
    pub fn new(own: Layer, fleet: &FleetInputs<'a>) -> Self {
        let mut reader = TreeReader::on(fleet.today);
        let ancestry = ancestry(&own, fleet.blueprints, &mut reader);
        let mut inherited = ancestry.layers;
        for layer in inherited.iter().copied().chain([&own]) {
            reader.report_all(layer.problems.iter().cloned());
        }
        let params = inherited.iter().flat_map(|layer| &layer.params);
        let weight = params.map(|node| u64::from(node.weight)).sum();
        if ancestry.broken || !fleet.budget.spend(weight) {
            inherited.clear();
        }
        let layers = inherited.iter().copied().chain([&own]).collect_vec();
        let written = layers.iter().filter_map(|layer| layer.params.as_ref());
        let written = overlay_all(&written.collect_vec(), NodeRole::Params, &mut reader);
        let params = Params::new(&own.key, written.as_ref(), &mut reader);
        let taken_rows = match ancestry.broken {
            true => TakenRows::default(),
            false => TakenRows::new(&layers, &params, fleet, &mut reader),
        };
        if reader.problems.is_empty() {
            warn_of_unused_params(&own, &layers, fleet.policies, &mut reader);
        }
        let policies = TenantPolicies::new(own.key.as_str(), &params, &taken_rows, fleet);

        let cost_of = |layer: &&Layer| generate::cost(&layer.written, &layer.uses, &params);
        let costs = layers.iter().map(cost_of).chain([policies.cost]);
        let cost = costs.fold(taken_rows.cost, u64::saturating_add);
        let state = if cost > TENANT_VALUES {
            let message = format!("the tenant expands to more than {TENANT_VALUES} values");
            reader.report(limits::exceeded(message).at(&own.key.at));
            Readiness::TooLarge
        } else {
            fleet.budget.spend(cost);
            if ancestry.broken {
                Readiness::Orphaned
            } else {
                Readiness::Whole
            }
        };
        Self {
            own,
            inherited,
            params,
            taken_rows,
            policies,
            state,
            reader,
        }
    }

    /// Stops the tenant for rows of a shared file that may be meant for it.
    pub fn check_stray_rows(&mut self, strays: &StrayRows) {
        let problems = strays.problems.get(self.params.tenant());
        self.reader
            .report_all(problems.into_iter().flatten().cloned());
    }

    /// Its blueprints, lowest first, and then its own entry.
    pub fn layers(&self) -> Vec<&Layer> {
        self.inherited.iter().copied().chain([&self.own]).collect()
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    /// The rows of a param that generators go through.
    pub fn rows(&self, param: &str) -> Option<&RowSet> {
        self.taken_rows.of(param)
    }

    /// The spec that its layers give, right or wrong, and every problem and warning about it.
    pub fn expand(&self, fleet: &FleetInputs) -> (TenantSpec, Vec<Diagnostic>) {
        let mut reader = TreeReader::on(fleet.today);
        let tree = self.tree(!matches!(self.state, Readiness::TooLarge), &mut reader);
        let spec = read_tenant(&mut reader, &tree);
        let mut told = self.reader.problems.clone();
        told.extend(reader.problems.into_iter().chain(reader.warnings));
        (spec, told)
    }

    pub fn finish(mut self, fleet: &FleetInputs) -> DeclaredTenant {
        let key = TenantKey::new(self.own.key.as_str());
        let mut reader = std::mem::take(&mut self.reader);
        let (spec, policies) = match self.state {
            Readiness::TooLarge => Default::default(),
            Readiness::Orphaned => {
                let mut alone = TreeReader::partial();
                read_tenant(&mut alone, &self.own.written);
                reader.report_all(alone.problems);
                (self.spec(&mut TreeReader::on(fleet.today)), Vec::new())
            }
            Readiness::Whole => match self.spec(&mut reader) {
                spec if spec.deleted => (spec, Vec::new()),
                spec => {
                    let policies = self.policies.finish(&key, &self.params, &spec, &mut reader);
                    (spec, policies)
                }
            },
        };
        DeclaredTenant {
            catalogue: fleet.catalogue.map(|file| file.entry(&key).clone()),
            key,
            spec: self.own.key.locate(spec),
            policies,
            desk_tables: fleet.desk_tables.clone(),
            renames: fleet.renames.clone(),
            past_until: reader.past_until,
            problems: reader.problems,
            warnings: reader.warnings,
        }
    }

    /// The tenant's spec. Removals go ahead despite problems, so those in doubt are taken out.
    fn spec(&self, reader: &mut TreeReader) -> TenantSpec {
        let tree = self.tree(true, reader);
        let expanded_well = reader.problems.is_empty();
        let mut spec = read_tenant(reader, &tree);
        let mut places = reader.problems.iter().flat_map(|problem| &problem.at);
        let rows_are_sound = expanded_well && places.all(|at| at.row.is_none());
        if self.own.ambiguous || is_in_doubt(&tree, &spec) {
            spec.users.entries.clear();
        } else if !rows_are_sound && spec.users.deleted().next().is_some() {
            // The rows have a mistake, so only the removals that were written by hand are kept.
            let mut unheard = TreeReader::on(reader.today);
            let written = self.tree(false, &mut unheard);
            let written = read_tenant(&mut unheard, &written);
            let stands: BTreeSet<_> = written.users.deleted().collect();
            let users = &mut spec.users.entries;
            users.retain(|login, user| user.present().is_some() || stands.contains(login));
        }
        spec
    }

    /// The layers as one tree. In each, written entries lie over generated ones.
    fn tree(&self, with_generated: bool, reader: &mut TreeReader) -> Node {
        let params = &self.params;
        let mut trees = Vec::new();
        let layers = self.inherited.iter().copied().chain([&self.own]);
        for (level, layer) in layers.enumerate() {
            if with_generated && !layer.generators.is_empty() {
                trees.push(self.taken_rows.generate(level, layer, params, reader));
            }
            trees.push(Filler::new(params, None, reader).fill(&layer.written));
        }
        let tree = overlay_all(&trees.iter().collect_vec(), NodeRole::Tenant, reader);
        tree.unwrap_or_else(|| self.own.written.clone())
    }
}

/// Whether the tenant has an `id` that is misspelt or unreadable, or has `users` twice.
fn is_in_doubt(tree: &Node, spec: &TenantSpec) -> bool {
    let is_id = |key: &Node| {
        let key = fold(key.as_str());
        key.ends_with("id") || key.starts_with("id")
    };
    let ids = tree.entries().iter().filter(|(key, _)| is_id(key)).count();
    ids != usize::from(spec.id.is_some()) || tree.all("users").count() > 1
}

/// An unused param is often a typo, which would leave the blueprint's default in force.
fn warn_of_unused_params(
    own: &Layer,
    layers: &[&Layer],
    policies: &Policies,
    reader: &mut TreeReader,
) {
    let generators = || layers.iter().flat_map(|layer| &layer.generators);
    let uses = layers.iter().map(|layer| &layer.uses);
    let uses = uses.chain(generators().map(|g| &g.uses));
    let filled = uses.flat_map(|uses| uses.params.keys().map(String::as_str));
    let sources = generators().map(|g| g.source());
    let used: BTreeSet<_> = filled.chain(sources).chain(policies.params()).collect();
    for (key, _) in own.params.iter().flat_map(Node::entries) {
        if !used.contains(key.as_str().trim()) {
            let hint = did_you_mean_after(reader.told(), key.as_str(), &used)
                .unwrap_or_else(|| "remove it".into());
            let message = format!("nothing uses the param {}", key.quoted());
            reader.warn(key.problem("unused-param", message).hint(hint));
        }
    }
}
