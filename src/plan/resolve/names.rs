//! Turns written names into a catalogue's labels, and so specs into rights.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::model::{
    Catalogue, ColumnKind, Diagnostic, Filter, Functions, FunctionsSpec, Grant, GrantSpec, Grants,
    Index, Located, Name, Names, Rights, RightsSpec, Spot, Tables, Test,
};
use crate::plan::TenantPlan;
use crate::plan::input::Job;

pub(super) struct Resolver<'a, 'p> {
    pub job: Job<'a>,
    pub catalogue: &'a Catalogue,
    pub plan: &'p mut TenantPlan,
    /// A generator repeats one mistake for every row; it is told once.
    told: HashSet<(Name, Spot)>,
    /// Each test of a number or date, as it is sent. Many people may share one long list.
    typed: HashMap<(ColumnKind, Test), Test>,
    /// Pairs of labels: the tables that a tenant has under both an old and a new name.
    leftovers: Vec<[Name; 2]>,
}

impl<'a, 'p> Resolver<'a, 'p> {
    pub fn new(job: Job<'a>, catalogue: &'a Catalogue, plan: &'p mut TenantPlan) -> Self {
        Self {
            job,
            catalogue,
            plan,
            told: HashSet::default(),
            typed: HashMap::default(),
            leftovers: Vec::new(),
        }
    }

    /// A template removes no table, so a renamed one stays beside its successor. It does overwrite
    /// columns, so two that stand side by side were never one.
    pub fn check_renames(&mut self) {
        let (declared, key) = (self.job.declared, &self.job.declared.key);
        let entry = self.job.catalogue_entry();
        // Such names come from several versions of the template, and need not stand side by side.
        let is_gathered =
            self.catalogue.assumed || entry.is_some_and(|entry| !entry.tenants.contains(key));
        for clash in declared.renames.clashes(self.catalogue) {
            let (old, new, at) = (clash.old, clash.new, &clash.written.at);
            if clash.table.is_none() {
                (self.leftovers).extend([[old.clone(), new.clone()], [new.clone(), old.clone()]]);
            }
            if is_gathered {
                continue;
            } else if let Some(table) = clash.table {
                let words = format!(" has both {old} and {new}");
                let message = (format!("table {table} of "), key, words);
                let hint = "one column cannot be the other: remove this entry, and edit the filters instead";
                self.problem(Diagnostic::new("renamed-clash", message).at(at).hint(hint));
            } else {
                let words = format!(" still has table {old} beside {new}, so grants go to both");
                let warning = self.job.diagnostic("renamed-leftover", words).at(at);
                self.warn(warning.hint("`horus-sync upgrade --mirror` removes the old one"));
            }
        }
    }

    /// Whether this is the first complaint about `written`.
    pub fn is_first(&mut self, written: &Located<Name>) -> bool {
        self.told.insert((written.value.clone(), written.at.spot()))
    }

    pub fn problem(&mut self, problem: Diagnostic) {
        self.plan.problems.push(problem);
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.plan.warnings.push(warning);
    }

    pub fn find<T>(
        &mut self,
        kind: &str,
        index: &Index<T>,
        written: &Located<Name>,
    ) -> Option<Name> {
        self.find_in(kind, index, written, None)
    }

    fn find_in<T>(
        &mut self,
        kind: &str,
        index: &Index<T>,
        written: &Located<Name>,
        table: Option<&Name>,
    ) -> Option<Name> {
        let found = index.find(written).ok().cloned();
        if found.is_none() && self.is_first(written) {
            let owner = match table {
                Some(table) => (format!("table {table} of "), self.job.owner()).into(),
                None => self.job.owner(),
            };
            let mut problem = *index
                .resolve(kind, written, owner, self.plan.problems.len())
                .err()?;
            let is_catalogued = ["desk", "app", "table", "column"].contains(&kind);
            if is_catalogued && let Some(entry) = self.job.catalogue_entry() {
                let label = "if this is out of date, run `horus-sync catalogue`";
                problem = problem.also(label, &entry.at);
            }
            self.problem(problem.at(&written.at));
        }
        found
    }

    pub fn find_all<T>(&mut self, kind: &str, index: &Index<T>, all: &[Located<Name>]) -> Names {
        all.iter()
            .filter_map(|name| self.find(kind, index, name))
            .collect()
    }

    /// Lists under `ignore` stay as they are live, and are empty for a new holder.
    pub fn rights(&mut self, spec: &RightsSpec, live: Option<&Rights>) -> Rights {
        let RightsSpec {
            desks,
            hide_apps,
            tables,
        } = spec;
        let (catalogue, nothing) = (self.catalogue, Rights::default());
        let live = live.unwrap_or(&nothing);
        Rights {
            desks: match desks {
                Some(desks) => self.find_all("desk", &catalogue.desks, desks),
                None => live.desks.clone(),
            },
            hide_apps: match hide_apps {
                Some(apps) => self.find_all("app", &catalogue.apps, apps),
                None => live.hide_apps.clone(),
            },
            tables: match tables {
                Some(tables) => Grants::Known(self.tables(tables, live.tables.known())),
                None => live.tables.clone(),
            },
        }
    }

    fn tables(&mut self, specs: &[GrantSpec], live: Option<&Tables>) -> Tables {
        let mut tables = Tables::new();
        for spec in specs.iter().chain(&self.copies_for_leftovers(specs)) {
            let Some((label, grant)) = self.grant(spec) else {
                continue;
            };
            let live = live.and_then(|live| live.get(&label));
            // Sharing the live grant makes "unchanged" a pointer comparison from here on.
            let table = self.catalogue.tables.get(&label);
            let same = live.filter(|live| table.is_some_and(|t| t.same_grant(live, &grant)));
            let grant = same.cloned().unwrap_or_else(|| Arc::new(grant));
            if tables.insert(label.clone(), grant).is_some() {
                self.granted_twice(&label, spec);
            }
        }
        tables
    }

    /// A renamed table that is left behind still has its rows, so it must keep its filters.
    fn copies_for_leftovers(&self, specs: &[GrantSpec]) -> Vec<GrantSpec> {
        if self.leftovers.is_empty() {
            return Vec::new();
        }
        let tables = &self.catalogue.tables;
        let labelled =
            (specs.iter().rev()).filter_map(|spec| Some((tables.find(&spec.table).ok()?, spec)));
        let by_label: HashMap<_, _> = labelled.collect();
        let on = |label| by_label.get(label).copied();
        let lacking = self.leftovers.iter().filter(|[_, to]| on(to).is_none());
        let copies = lacking.filter_map(|[from, to]| {
            let mut copy = on(from)?.clone();
            copy.table.value = to.clone();
            Some(copy)
        });
        copies.unique_by(|copy| copy.table.value.clone()).collect()
    }

    pub fn granted_twice(&mut self, table: &Name, spec: &GrantSpec) {
        if self.is_first(&spec.table) {
            let message = format!("table {table} is granted twice, under two spellings");
            let problem = Diagnostic::new("duplicate", message).at(&spec.table.at);
            self.problem(problem.hint("spell it one way everywhere, blueprints included"));
        }
    }

    pub fn grant(&mut self, spec: &GrantSpec) -> Option<(Name, Grant)> {
        let GrantSpec {
            table,
            filters,
            hide_columns,
            export,
            show_unlinked,
            expires,
        } = spec;
        let tables = &self.catalogue.tables;
        let label = self.find("table", tables, table)?;
        let found = tables.get(&label)?;
        let filters = filters.iter().filter_map(|(written, test)| {
            let column = self.find_in("column", &found.columns, written, Some(&label))?;
            let test = self.typed(found.kind_of(&column), written, test);
            Some(Filter { column, test })
        });
        let filters = filters.collect();
        let hidden = |written| self.find_in("column", &found.columns, written, Some(&label));
        let grant = Grant {
            filters,
            hide_columns: hide_columns.iter().filter_map(hidden).collect(),
            export: *export,
            show_unlinked: *show_unlinked,
            expires: *expires,
        };
        Some((label, grant))
    }

    /// The test as it is sent. One with a value that does not fit is reported, and left as written.
    fn typed(&mut self, kind: ColumnKind, column: &Located<Name>, test: &Test) -> Test {
        if !kind.is_typed() {
            return test.clone();
        }
        let read = self.typed.entry((kind, test.clone())).or_insert_with(|| {
            kind.read_test(test, column).unwrap_or_else(|problem| {
                self.plan.problems.push(*problem);
                test.clone()
            })
        });
        read.clone()
    }

    pub fn functions(&mut self, spec: &FunctionsSpec) -> Functions {
        let FunctionsSpec {
            suites,
            allow,
            block,
        } = spec;
        let allow = allow.iter().filter(|(_, rights)| !rights.is_empty());
        let allow = allow.filter_map(|(alias, rights)| {
            Some((self.alias(alias, suites)?, rights.iter().copied().collect()))
        });
        Functions {
            suites: suites.iter().cloned().collect(),
            allow: allow.collect(),
            block: block
                .iter()
                .filter_map(|alias| self.alias(alias, suites))
                .collect(),
        }
    }

    /// The API ignores an unknown alias without a word. One that no listing can vouch for yet is
    /// sent as written, and the read-back catches it.
    fn alias(&mut self, written: &Located<Name>, suites: &[Name]) -> Option<Name> {
        let (functions, listed_suites) = (&self.catalogue.functions, &self.catalogue.listed_suites);
        let all_listed = suites.iter().all(|suite| listed_suites.contains(suite));
        if functions.find(written).is_err() && (!all_listed || listed_suites.is_empty()) {
            return Some(written.value.clone());
        }
        let alias = self.find("function", functions, written)?;
        let suite = functions.get(&alias)?;
        if !suites.contains(suite) && self.is_first(written) {
            let message =
                format!("function {alias} is in suite {suite}, which the group does not have");
            let problem = Diagnostic::new("suite-missing", message).at(&written.at);
            self.problem(problem.hint(format!("add {suite} to `suites`")));
        }
        Some(alias)
    }
}
