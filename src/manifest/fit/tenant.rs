//! The steps of fitting one tenant: params, then rows, then exceptions.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::entry::Entry;
use super::exception::exception;
use super::kind::{Proposal, Search};
use super::source::{Source, Storage};
use super::template::with_stars;
use super::tree::{EntryName, Part, differing, distance, lines, same};
use super::{CanWrite, Comparison, Fit, NewTenant, params};
use crate::manifest::expand::{
    FileKind, FleetInputs, Layer, Param, Piece, RowSet, UnbuiltTenant, escape,
};
use crate::manifest::node::{Case, Content, Node};
use crate::manifest::write::{Yaml, deleted};
use crate::model::TenantSpec;

/// An expansion lists only so many problems. If rows still fail after this many, none is changed.
const MOST_EXPANSIONS: usize = 6;

pub struct Fitting<'a> {
    fleet: &'a FleetInputs<'a>,
    own: &'a Layer,
    /// The params that the tenant's entry must get.
    params: BTreeMap<String, Yaml>,
    /// The params that stand in for files while the tenant is expanded.
    stand_ins: BTreeMap<String, Node>,
    sources: Vec<Source<'a>>,
    /// Whether the manifests have the tenant already. A new one gets a list of its outliers.
    is_managed: bool,
    fit: Fit,
}

impl<'a> Fitting<'a> {
    fn new(fleet: &'a FleetInputs<'a>, own: &'a Layer) -> Self {
        Self {
            fleet,
            own,
            params: BTreeMap::new(),
            stand_ins: BTreeMap::new(),
            sources: Vec::new(),
            is_managed: false,
            fit: Fit::default(),
        }
    }

    pub fn refit(
        fleet: &'a FleetInputs<'a>,
        own: &'a Layer,
        current: &TenantSpec,
        wanted: &TenantSpec,
        can_write: CanWrite<'a>,
    ) -> Fit {
        let mut fitting = Self::new(fleet, own);
        fitting.is_managed = true;
        let unbuilt = fitting.unbuilt();
        let (old, _) = unbuilt.expand(fleet);
        let known = params::values(unbuilt.params());
        fitting.params = params::choose(&unbuilt.layers(), &known, Some(current), wanted);
        fitting.find_sources(&unbuilt, can_write);
        let mut touched = differing(current, wanted);
        for entry in &touched {
            fitting.choose_rows(entry, &old, current, wanted);
        }
        let new = fitting.settle();
        if let Some(new) = &new {
            touched.extend(differing(&old, new));
        }
        fitting.finish(new.as_ref().unwrap_or(&old), current, wanted, &touched)
    }

    pub fn fit_new(
        fleet: &'a FleetInputs<'a>,
        own: &'a Layer,
        tenant: &NewTenant,
        wanted: &mut TenantSpec,
        adapt: impl FnOnce(&TenantSpec, &mut TenantSpec),
    ) -> Fit {
        let mut fitting = Self::new(fleet, own);
        let unbuilt = fitting.unbuilt();
        let known = params::values(unbuilt.params());
        fitting.params = params::choose(&unbuilt.layers(), &known, None, wanted);
        fitting.name_files(&unbuilt, tenant);
        fitting.find_sources(&fitting.unbuilt(), &|_, _| true);
        for source in &mut fitting.sources {
            // The rows of a file that exists are used, and left as they are.
            if matches!(source.storage, Storage::Csv(..)) && !source.is_empty() {
                source.storage = Storage::ReadOnly;
            } else if source.is_empty() {
                fitting
                    .stand_ins
                    .insert(source.name.clone(), source.as_list());
            }
        }
        let (old, _) = fitting.unbuilt().expand(fleet);
        let mut entries = Vec::from_iter(differing(&old, wanted));
        // Store 8 is listed before store 15.
        let digits = |name: &str| name.bytes().filter(u8::is_ascii_digit).count();
        entries.sort_by_key(|(part, name)| (*part, (*part == Part::Groups).then(|| digits(name))));
        for entry in &entries {
            fitting.choose_rows(entry, &old, &old, wanted);
        }
        let base = fitting.settle().unwrap_or(old);
        for source in fitting.sources.iter().filter(|source| source.is_empty()) {
            let is_default = known.get(&Piece::Param(&source.name)) == Some(&Vec::new());
            if !source.is_changed() && !is_default {
                fitting
                    .params
                    .insert(source.name.clone(), Yaml::List(Vec::new()));
            }
        }
        adapt(&base, wanted);
        fitting.compare(&base, wanted);
        fitting.finish(&base, &base, wanted, &differing(&base, wanted))
    }

    /// The tenant with its new params and rows, and without what its own entry writes.
    fn unbuilt(&self) -> UnbuiltTenant<'a> {
        let mut own = self.own.clone();
        own.written = own.written.with_entries(Vec::new());
        let mut new = BTreeMap::new();
        new.extend(
            self.params
                .iter()
                .map(|(name, value)| (name, node_of(value, &own.key))),
        );
        new.extend(
            self.stand_ins
                .iter()
                .map(|(name, list)| (name, list.clone())),
        );
        let changed = self.sources.iter().filter(|source| source.is_changed());
        new.extend(changed.map(|source| (&source.name, source.as_list())));
        let old = own.params.iter().flat_map(Node::entries);
        let old = old.filter(|(key, _)| !new.contains_key(&Case::Matters.key(key).into_owned()));
        let old = old.cloned().collect_vec();
        let new = new
            .into_iter()
            .map(|(name, value)| (own.key.with_text(name), value));
        own.params = Some(own.key.with_entries(old.into_iter().chain(new).collect()));
        UnbuiltTenant::new(own, self.fleet)
    }

    /// Gives a new tenant a file for its people, where the blueprints name none that it can use.
    fn name_files(&mut self, unbuilt: &UnbuiltTenant, tenant: &NewTenant) {
        let layers = unbuilt.layers();
        for generator in layers.iter().flat_map(|layer| &layer.generators) {
            let name = generator.source();
            let needs_file = match unbuilt.params().find(name) {
                Some(Param::Value(list)) if !list.items().is_empty() => false,
                None | Some(Param::Value(_)) => generator.sections.get(Part::Users.key()).is_some(),
                Some(Param::Sheet(sheet)) => {
                    !tenant.key_is_a_file_name
                        && sheet.kind == FileKind::Csv
                        && sheet.conditions.is_empty()
                }
            };
            if needs_file && !generator.uses.columns.contains_key("") {
                let file = Yaml::Text((tenant.own_file)(name));
                let param = Yaml::fields([("csv", Some(file))]).inline();
                self.params.insert(name.to_owned(), param);
            }
        }
    }

    fn find_sources(&mut self, unbuilt: &UnbuiltTenant, can_write: CanWrite<'a>) {
        let (layers, none) = (unbuilt.layers(), RowSet::default());
        let known = params::values(unbuilt.params());
        let generators = || layers.iter().flat_map(|layer| &layer.generators);
        for name in generators().map(|each| each.source()).unique() {
            let rows = unbuilt.rows(name).unwrap_or(&none);
            let (list, storage) = match unbuilt.params().find(name) {
                None => (None, Storage::List),
                Some(Param::Value(list)) => (Some(list), Storage::List),
                Some(Param::Sheet(sheet)) => {
                    let file = rows.rows.first().map(|row| row.at.source.path.clone());
                    // A file that is not there yet can be made only if it is the tenant's own.
                    let is_own = sheet.conditions.is_empty()
                        && (self.params.contains_key(name)
                            || sheet.path.as_str().contains(self.own.key.as_str()));
                    let file = file.or(is_own.then(String::new));
                    let file =
                        file.filter(|file| sheet.kind == FileKind::Csv && can_write(file, ""));
                    let csv = |file| Storage::Csv(sheet.clone(), file);
                    (None, file.map_or(Storage::ReadOnly, csv))
                }
            };
            let users = generators()
                .filter(|each| each.source() == name)
                .collect_vec();
            (self.sources).push(Source::new(
                &users,
                &known,
                (list, rows),
                storage,
                can_write,
            ));
        }
    }

    /// `old` is what the rows give now.
    fn choose_rows(
        &mut self,
        entry @ (part, name): &EntryName,
        old: &TenantSpec,
        current: &TenantSpec,
        wanted: &TenantSpec,
    ) {
        let tree = part.whole_entry(wanted, name);
        if let Some(source) = self.sources.iter_mut().find(|source| source.has(entry)) {
            if !matches!(source.storage, Storage::ReadOnly) {
                change_rows(source, entry, old, wanted, tree);
            }
        } else if let (Some(tree), None) = (tree, part.entry(current, name)) {
            // An entry that is written by hand stays so.
            self.add_rows(entry, &tree);
        }
    }

    fn add_rows(&mut self, entry @ (part, name): &EntryName, tree: &Yaml) {
        let name = escape(name);
        let sources = self.sources.iter().enumerate();
        let sources = sources.filter(|(_, source)| source.writes(*part));
        let closest = |find: fn(&Search) -> Option<Proposal>| {
            let each = sources.clone().filter_map(|(at, source)| {
                Some((at, find(&source.search(entry, &name, None, tree))?))
            });
            each.min_by_key(|(_, proposal)| proposal.distance)
        };
        let best = closest(|search| search.best());
        let is_typical =
            (best.as_ref()).is_some_and(|(_, one)| one.distance == 0 && one.rows.len() == 1);
        let nearest = (!is_typical)
            .then(|| closest(|search| search.nearest()))
            .flatten();
        if let Some((at, one)) = nearest.as_ref().or(best.as_ref().filter(|_| is_typical)) {
            self.fit.comparisons.push(Comparison {
                entry: entry.clone(),
                pattern: one
                    .rows
                    .first()
                    .map(|rows| pattern(&self.sources[*at], rows.kind)),
                is_generated: true,
                difference: (one.distance > 0).then(|| (one.tree.clone(), Some(tree.clone()))),
            });
        }
        let is_strict = self.is_managed && *part == Part::Groups;
        let best = best.filter(|(_, best)| !(is_strict && has_foreign_filter(&best.tree, tree)));
        if let Some((at, best)) = best.filter(|(_, best)| saves_lines(*part, best, tree)) {
            let source = &mut self.sources[at];
            let is_open = match source.storage {
                // `[]` stands where there is no file of people, and `users` reads better than a list.
                Storage::List => *part != Part::Users || !source.is_empty(),
                Storage::Csv(..) => true,
                Storage::ReadOnly => false,
            };
            if is_open {
                source.plan(entry, &best.rows);
            }
        }
    }

    /// What the tenant inherits with its new params and rows, if it has any. A row that the
    /// expansion refuses is given up, and its entry gets an exception.
    fn settle(&mut self) -> Option<TenantSpec> {
        for _ in 0..MOST_EXPANSIONS {
            if self.params.is_empty() && !self.sources.iter().any(Source::is_changed) {
                return None;
            }
            let (spec, problems) = self.unbuilt().expand(self.fleet);
            let mut is_sound = true;
            for source in &mut self.sources {
                is_sound &= !source.withdraw(problems.iter());
            }
            if is_sound {
                return Some(spec);
            }
        }
        self.sources.iter_mut().for_each(Source::withdraw_all);
        Some(self.unbuilt().expand(self.fleet).0)
    }

    /// Compares the entries that no search for rows has compared.
    fn compare(&mut self, base: &TenantSpec, wanted: &TenantSpec) {
        let compared = self
            .fit
            .comparisons
            .iter()
            .map(|one| (one.entry.0, &*one.entry.1));
        let compared: foldhash::HashSet<_> = compared.collect();
        let mut more = Vec::new();
        for part in Part::ALL {
            let names = part
                .names(base)
                .into_iter()
                .merge(part.names(wanted))
                .dedup();
            for name in names.filter(|name| !compared.contains(&(part, name))) {
                let [usual, actual] = [base, wanted].map(|spec| part.whole_entry(spec, name));
                let entry = (part, name.to_owned());
                let generated = self
                    .sources
                    .iter()
                    .find_map(|source| Some(pattern(source, source.kind_of(&entry)?)));
                let differs = distance(part.role(), usual.as_ref(), actual.as_ref()) > 0;
                more.push(Comparison {
                    is_generated: generated.is_some(),
                    pattern: usual
                        .as_ref()
                        .map(|_| generated.unwrap_or_else(|| name.to_owned())),
                    difference: usual
                        .filter(|_| differs || actual.is_none())
                        .map(|usual| (usual, actual)),
                    entry,
                });
            }
        }
        self.fit.comparisons.extend(more);
    }

    fn finish(
        mut self,
        base: &TenantSpec,
        current: &TenantSpec,
        wanted: &TenantSpec,
        touched: &BTreeSet<EntryName>,
    ) -> Fit {
        for source in &self.sources {
            let param = source.param().map(|value| (source.name.clone(), value));
            self.params.extend(param);
            self.fit.sheets.extend(source.sheet_edit());
        }
        let entry = Entry {
            own: self.own,
            base,
            current,
            wanted,
        };
        entry.edit(self.params, touched, &mut self.fit);
        self.fit
    }
}

/// An entry's rows change only if that brings them closer. Otherwise it gets an exception.
fn change_rows(
    source: &mut Source,
    entry @ (part, name): &EntryName,
    old: &TenantSpec,
    wanted: &TenantSpec,
    tree: Option<Yaml>,
) {
    let Some(tree) = tree else {
        // The item of a list can write several groups, and stays as long as any of them does.
        let is_wanted = |(part, name): EntryName| part.whole_entry(wanted, &name).is_some();
        let stays = match part {
            Part::Users => part.whole_entry(old, name).is_none(),
            _ => source.written_with(entry).any(is_wanted),
        };
        if !stays {
            source.plan(entry, &[]);
        }
        return;
    };
    let before = part.whole_entry(old, name);
    let can_stay = before.is_some() && can_reach(*part, before.as_ref(), &tree);
    let before = before.unwrap_or_else(deleted);
    let score = |given: &Yaml| {
        let is_misnamed = !same(given.get("name"), tree.get("name"));
        (distance(part.role(), Some(given), Some(&tree)), is_misnamed)
    };
    let is_better = |best: &Proposal| match can_stay {
        true => score(&best.tree) < score(&before) && saves_lines(*part, best, &tree),
        false => saves_lines(*part, best, &tree),
    };
    let escaped = escape(name);
    let best = source.search(entry, &escaped, Some(&before), &tree).best();
    match best.filter(is_better) {
        Some(best) => source.plan(entry, &best.rows),
        None if !can_stay => source.plan(entry, &[]),
        None => {}
    }
}

fn can_reach(part: Part, base: Option<&Yaml>, wanted: &Yaml) -> bool {
    exception(part, base, Some(wanted)).is_ok()
}

/// Whether these rows and their exception are better than the entry written in full.
fn saves_lines(part: Part, rows: &Proposal, wanted: &Yaml) -> bool {
    let role = part.role();
    match exception(part, Some(&rows.tree), Some(wanted)) {
        Err(_) => false,
        Ok(_) if rows.distance == 0 => true,
        // A role that gives mostly what the person does not have would mislead.
        Ok(_) if part == Part::Users && rows.distance >= distance(role, None, Some(wanted)) => {
            false
        }
        Ok(rest) => rest.is_none_or(|rest| lines(role, &rest) <= lines(role, wanted)),
    }
}

/// Whether a row filters a column by values of which the group has none, as `Centro` would for store
/// 03, renamed `Loja Centro`. An exception corrects today's filters, but not one that the blueprint
/// gets later.
fn has_foreign_filter(given: &Yaml, wanted: &Yaml) -> bool {
    let mut tables = given.get("tables").map_or_default(Yaml::entries).iter();
    tables.any(|(table, grant)| {
        let own = |column: &str| {
            wanted
                .get("tables")?
                .get(table)?
                .get("filters")?
                .get(column)
        };
        let mut filters = grant.get("filters").map_or_default(Yaml::entries).iter();
        filters.any(|(column, condition)| {
            own(column).is_some_and(|own| {
                let mut pairs = own.items().iter().cartesian_product(condition.items());
                !pairs.any(|(a, b)| same(Some(a), Some(b)))
            })
        })
    })
}

/// What to call the entries that a kind of row writes.
fn pattern(source: &Source, kind: usize) -> String {
    let kind = source.kind(kind);
    match kind.entries.first() {
        Some(template) if template.part != Part::Users => with_stars(&template.key),
        _ => kind.cells.values().flatten().join(", "),
    }
}

/// A param as if the tenant's entry had it written.
fn node_of(value: &Yaml, place: &Node) -> Node {
    let content = match value.bare() {
        Yaml::List(items) => Content::List(items.iter().map(|item| node_of(item, place)).collect()),
        Yaml::Map(entries) => {
            let entry =
                |(key, value): &(String, Yaml)| (place.with_text(key), node_of(value, place));
            Content::Map(entries.iter().map(entry).collect())
        }
        text => Content::Text(
            text.as_str()
                .unwrap_or_default()
                .replace("$${", "${")
                .into(),
        ),
    };
    Node::new(content, place.at.clone())
}
