//! Runs generators: chooses their rows, counts the values that they will write, and writes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::FleetInputs;
use super::fill::Filler;
use super::layer::{Generator, Layer};
use super::params::{Param, Params};
use super::placeholder::Uses;
use super::role::NodeRole;
use super::rows::{Row, RowSet};
use super::unite::unite;
use crate::manifest::limits::{PROBLEMS, TENANT_VALUES};
use crate::manifest::node::{Entry, Node};
use crate::manifest::read::TreeReader;
use crate::model::{Diagnostic, did_you_mean_after, fold};

/// Looking at a row costs this much less than writing a value.
const LOOKS_PER_VALUE: u64 = 8;

/// For each layer and each of its generators, the rows that it takes.
#[derive(Default)]
pub struct TakenRows {
    taken: BTreeMap<(usize, usize), ChosenRows>,
    /// The rows of each param that generators go through.
    by_source: BTreeMap<String, Arc<RowSet>>,
    /// How many values they will write.
    pub cost: u64,
}

/// How many values `node` holds once its params are filled in.
pub fn cost(node: &Node, uses: &Uses, params: &Params) -> u64 {
    let uses = uses.params.iter();
    let filled = uses.map(|(name, count)| count.saturating_mul(params.weight(name)));
    filled.fold(node.weight.into(), u64::saturating_add)
}

/// The rows that meet one generator's `where`.
pub struct ChosenRows {
    set: Arc<RowSet>,
    positions: Vec<usize>,
    /// How many values they will write.
    pub cost: u64,
}

impl ChosenRows {
    pub fn new(
        generator: &Generator,
        set: Arc<RowSet>,
        params: &Params,
        reader: &mut TreeReader,
    ) -> Self {
        let mut filler = Filler::new(params, None, reader);
        let tests = generator.conditions.iter().map(|(column, values)| {
            let values = filler.fill(values);
            let values = values.items().iter().map(|value| fold(value.as_str()));
            Some((set.index(column)?, values.collect()))
        });
        let tests: Option<Vec<_>> = tests.collect();
        let (positions, looks) = tests.map_or_default(|tests| set.passing(&tests));
        let fixed = cost(&generator.sections, &generator.uses, params);
        let costs = positions.iter().map(|&at| {
            let (cells, extra) = (generator.uses.cells, set.rows[at].weight() - 1);
            cells.saturating_mul(extra).saturating_add(fixed)
        });
        Self {
            cost: costs.fold(looks as u64 / LOOKS_PER_VALUE, u64::saturating_add),
            set,
            positions,
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = (&RowSet, &Row)> {
        self.positions
            .iter()
            .map(|&at| (&*self.set, &self.set.rows[at]))
    }
}

impl TakenRows {
    pub fn new(
        layers: &[&Layer],
        params: &Params,
        fleet: &FleetInputs,
        reader: &mut TreeReader,
    ) -> Self {
        let mut by_source = BTreeMap::<&str, Vec<_>>::new();
        for (level, layer) in layers.iter().enumerate() {
            for (index, generator) in layer.generators.iter().enumerate() {
                let generators = by_source.entry(generator.source()).or_default();
                generators.push(((level, index), generator));
            }
        }
        for (name, param) in params.iter() {
            let is_used = by_source.contains_key(name) || fleet.policies.sources().contains(name);
            if let (Param::Sheet(sheet), false) = (param, is_used) {
                let hint = did_you_mean_after(reader.told(), name, by_source.keys());
                let hint = hint.unwrap_or_else(|| format!("add a generator with for_each: {name}"));
                let message = format!("no generator takes the rows of {name}");
                reader.reject(&sheet.path, "unused-row", message, hint);
            }
        }
        let mut taken_rows = Self::default();
        for (source, generators) in &by_source {
            let all = generators.iter().map(|(_, each)| *each).collect_vec();
            if let Some(rows) = rows(&all, params, fleet, reader) {
                taken_rows.take(&rows, generators, params, fleet, reader);
                taken_rows.by_source.insert((*source).to_owned(), rows);
            }
        }
        taken_rows
    }

    pub fn of(&self, source: &str) -> Option<&RowSet> {
        self.by_source.get(source).map(Arc::as_ref)
    }

    /// The rows for a policy's `for_each`. A file is read again only for columns that no generator uses.
    pub fn rows_for(
        &self,
        policy: &Generator,
        params: &Params,
        fleet: &FleetInputs,
        reader: &mut TreeReader,
    ) -> Option<Arc<RowSet>> {
        let has_all =
            |set: &&Arc<RowSet>| policy.uses.columns.keys().all(|c| set.columns.contains(c));
        let read = self.by_source.get(policy.source()).filter(has_all);
        read.cloned()
            .or_else(|| rows(&[policy], params, fleet, reader))
    }

    fn take(
        &mut self,
        rows: &Arc<RowSet>,
        generators: &[((usize, usize), &Generator)],
        params: &Params,
        fleet: &FleetInputs,
        reader: &mut TreeReader,
    ) {
        let looks = rows.rows.len() as u64 / LOOKS_PER_VALUE;
        self.cost = self.cost.saturating_add(looks);
        if self.cost > TENANT_VALUES || !fleet.budget.spend(looks) {
            return;
        }
        let mut wanted = vec![false; rows.rows.len()];
        let failures = reader.failures;
        for (position, generator) in generators {
            let chosen = ChosenRows::new(generator, rows.clone(), params, reader);
            self.cost = self.cost.saturating_add(chosen.cost);
            if self.cost > TENANT_VALUES {
                return;
            }
            chosen.positions.iter().for_each(|&at| wanted[at] = true);
            self.taken.insert(*position, chosen);
        }
        if let (Some((_, first)), true) = (generators.first(), reader.failures == failures) {
            let left = rows.rows.iter().zip(wanted).filter(|(_, wanted)| !wanted);
            let mut problem = None;
            for (row, _) in left.take(PROBLEMS + 1) {
                let problem = problem.get_or_insert_with(|| unused(first, generators));
                reader.report(problem.clone().at(&*row.at));
            }
        }
    }

    /// What the generators of the layer at `level` write, as one tree.
    pub fn generate(
        &self,
        level: usize,
        layer: &Layer,
        params: &Params,
        reader: &mut TreeReader,
    ) -> Node {
        let mut sections = BTreeMap::<&str, (&Entry, Vec<Entry>)>::new();
        for (index, generator) in layer.generators.iter().enumerate() {
            let Some(chosen) = self.taken.get(&(level, index)) else {
                continue;
            };
            for section @ (key, templates) in generator.sections.entries() {
                let (_, entries) = sections
                    .entry(key.as_str())
                    .or_insert((section, Vec::new()));
                for row in chosen.rows() {
                    let mut filler = Filler::new(params, Some(row), reader);
                    for template in templates.entries() {
                        entries.extend(filler.generated(template));
                    }
                }
            }
        }
        let united = sections.into_values().map(|((key, templates), entries)| {
            let role = NodeRole::Tenant.child(key.as_str());
            let entries = unite(entries.iter(), role, reader);
            (key.clone(), templates.with_entries(entries))
        });
        layer.written.with_entries(united.collect())
    }
}

/// The rows of the param that all of `generators` go through.
fn rows(
    generators: &[&Generator],
    params: &Params,
    fleet: &FleetInputs,
    reader: &mut TreeReader,
) -> Option<Arc<RowSet>> {
    let first = generators.first()?;
    let columns = generators.iter().flat_map(|each| each.uses.columns.clone());
    let columns: BTreeMap<_, _> = columns.collect();
    match params.get(first.source(), &first.for_each, reader)? {
        Param::Value(list) => Some(Arc::new(RowSet::of_list(list, &columns, reader))),
        Param::Sheet(_) if columns.is_empty() || columns.contains_key("") => {
            let site = columns.get("").unwrap_or(&first.for_each);
            let message = format!(
                "{} is a file, so a placeholder must name one of its columns",
                first.source()
            );
            reader.fail(site, "placeholder", message, "write ${each.column}")
        }
        Param::Sheet(sheet) => {
            let secret = generators.iter().any(|each| each.uses.secret_cell);
            let wanted = sheet.request(columns.keys(), secret);
            (fleet.sheets).rows(params.tenant(), sheet, wanted, &fleet.budget, reader)
        }
    }
}

fn unused<T>(first: &Generator, generators: &[(T, &Generator)]) -> Diagnostic {
    let conditions = generators.iter().flat_map(|(_, each)| &each.conditions);
    let columns = conditions.map(|(column, _)| column).unique().join(" and ");
    let message = format!("no generator takes this row of {}", first.source());
    let hint = format!(
        "check its {columns}; a generator with only for_each and where skips rows on purpose"
    );
    let problem = Diagnostic::new("unused-row", message).hint(hint);
    problem.also("the first generator is here", &first.for_each.at)
}
