//! The most and the least that the model says someone sees, and the policies and answers that
//! rest on them.

use std::collections::BTreeSet;

use horus_sync::access::{Side, TableView, Ticket, Truth, Viewer, explain};
use horus_sync::model::{self, Login, Name, State, Test};
use horus_sync::plan::{Plan, offline};
use horus_sync::render;
use horus_sync::sandbox::snapshot::Filter;
use itertools::Itertools;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::cases::{Counter, check};
use super::manifest::{Edit, Manifest};
use super::simulate::{Bench, holdings, make_admin, plain_filter};
use super::strategies::*;
use crate::support::judge::{Outlook, Sight, TableSight};
use crate::support::today;

#[derive(Clone, Debug)]
struct Tenant {
    manifest: Manifest,
    /// Made an admin in the console.
    admin: Option<&'static str>,
}

fn any_tenant() -> impl Strategy<Value = Tenant> {
    let [usual, tangled] = [Density::Usual, Density::Tangled].map(|d| tenant(Operators::All, d));
    let desk_tables = select(vec![
        Value::Null,
        json!({ "Comercial": ["Vendas", "Metas"], "RH": ["Funcionarios"] }),
        json!({ "Comercial": ["Vendas"], "Financeiro": ["Funcionarios"], "RH": ["Funcionarios"] }),
    ]);
    let admin = option::weighted(0.15, select(USERS));
    (admin, desk_tables, prop_oneof![usual, tangled]).prop_map(|(admin, desk_tables, mut edits)| {
        edits.push(Edit::Set("/settings/desk_tables".into(), desk_tables));
        let manifest = Manifest::of(&edits);
        Tenant { manifest, admin }
    })
}

impl Tenant {
    fn live(&self, bench: &Bench) -> State {
        let mut state = bench.build(&self.manifest);
        self.admin.inspect(|login| make_admin(&mut state, login));
        state
    }

    /// Under both readings: today, and then on the day after each expiry.
    fn sights<'b>(&self, bench: &'b Bench, state: &State, login: &Login) -> Vec<Sight<'b>> {
        let (holdings, desk_tables) = (holdings(state, login), self.manifest.desk_tables());
        let days: BTreeSet<_> = holdings.days().collect();
        let outlooks = days
            .iter()
            .flat_map(|day| Outlook::both_readings(*day, &desk_tables));
        outlooks.map(|o| bench.judge.sight(&holdings, &o)).collect()
    }
}

#[test]
fn what_someone_sees_lies_between_the_two_bounds() {
    let bench = Bench::new();
    let [all, exact] = <[Counter; 2]>::default();
    check(60, any_tenant(), |tenant| {
        let (state, desired) = (tenant.live(&bench), bench.load(&tenant.manifest));
        let side = Side::new(&state);
        let mut viewer =
            Viewer::new(&bench.catalogue, today()).with_desk_tables(&desired.desk_tables);
        for (login, user) in &state.users {
            let view = viewer.view(&side, login, user);
            let sights = tenant.sights(&bench, &state, login);
            for table in ["Vendas", "Metas", "Funcionarios"] {
                let label = Name::new(table);
                let (most, least) = (
                    viewer.at_most(&view, &label),
                    viewer.at_least(&view, &label),
                );
                let rows = |bound: &Option<TableView>| {
                    let filters = bound
                        .as_ref()
                        .map(|b| b.filters.iter().copied().map(plain_filter));
                    filters.map_or_else(Default::default, |f| {
                        bench.judge.rows(table, &f.collect_vec())
                    })
                };
                let columns = bench.catalogue.tables.get(&label).unwrap().columns.labels();
                let columns = columns.collect_vec();
                // Each column, export and unlinked tables, as the names of those that show.
                let shown = |bound: &Option<TableView>| -> BTreeSet<&str> {
                    let Some(bound) = bound.as_ref().filter(|_| !rows(bound).is_empty()) else {
                        return BTreeSet::new();
                    };
                    let columns = columns.iter().filter(|c| !bound.hidden.contains(c));
                    let export = bound.export.then_some("export");
                    columns.map(|c| c.as_str()).chain(export).collect()
                };
                let nothing = TableSight::default();
                for sight in &sights[..2] {
                    let seen = sight.tables.get(table).unwrap_or(&nothing);
                    let export = seen.export.then_some("export");
                    let facts: BTreeSet<_> = seen.columns.iter().copied().chain(export).collect();
                    let is_below = seen.rows.within(&rows(&most)) && facts.is_subset(&shown(&most));
                    prop_assert!(is_below, "{login} sees more of {table} than {most:?}");
                    let is_above = rows(&least).within(&seen.rows)
                        && shown(&least).is_subset(&facts)
                        && (seen.is_in_an_app || rows(&least).is_empty());
                    prop_assert!(is_above, "{login} sees less of {table} than {least:?}");
                }
                all.add(1usize);
                exact.add(rows(&most) == rows(&least));
            }
        }
        Ok(())
    });
    println!("the bounds have the same rows for {exact} of {all} people and tables");
    assert!(exact.get() * 2 > all.get());
}

#[derive(Clone, Debug)]
enum Requirement {
    RowsWithin(&'static str, Value),
    SeesRows(&'static str, Value),
    SeesApp(&'static str),
    Hidden(&'static str),
    NoExport,
}

fn requirement() -> impl Strategy<Value = Requirement> {
    let rows = || {
        let on = |column, values| (Just(column), condition(Operators::All, false, values));
        prop_oneof![on("LOJA", CODES), on("VALOR", AMOUNTS)]
    };
    prop_oneof![
        3 => rows().prop_map(|(column, test)| Requirement::RowsWithin(column, test)),
        3 => rows().prop_map(|(column, test)| Requirement::SeesRows(column, test)),
        2 => select(APPS).prop_map(Requirement::SeesApp),
        1 => select(TABLES[0].1).prop_map(Requirement::Hidden),
        1 => Just(Requirement::NoExport),
    ]
}

/// A manifest's condition, such as `{ not_in: [01, 02] }`, as the API has it.
fn as_filter(column: &str, condition: &Value) -> Filter {
    let (name, operand) = condition.as_object().unwrap().iter().next().unwrap();
    let operator = match name.as_str() {
        "eq" => "=".into(),
        "ne" => "!=".into(),
        "gt" => ">".into(),
        "gte" => ">=".into(),
        "lt" => "<".into(),
        "lte" => "<=".into(),
        "is_null" if operand == false => "IS NOT NULL".into(),
        word => word.replace('_', " ").to_uppercase(),
    };
    let operands = operand
        .as_array()
        .map_or(std::slice::from_ref(operand), Vec::as_slice);
    Filter {
        column: column.into(),
        operator,
        values: operands
            .iter()
            .filter_map(|v| Some(v.as_str()?.into()))
            .collect(),
    }
}

impl Requirement {
    /// A policy that asks this of everyone, on the table `Vendas`.
    fn policy(&self) -> Value {
        let require = match self {
            Self::RowsWithin(column, test) => json!({ "rows_within": { *column: test } }),
            Self::SeesRows(column, test) => json!({ "sees_rows": { *column: test } }),
            Self::SeesApp(app) => return json!({ "name": "P", "require": { "sees_apps": [app] } }),
            Self::Hidden(column) => json!({ "hidden": [column] }),
            Self::NoExport => json!({ "export": false }),
        };
        json!({ "name": "P", "table": "Vendas", "require": require })
    }

    /// With no token and no catalogue nobody `knows_apps`, and that part is left to `plan`.
    fn is_met(&self, bench: &Bench, sight: &Sight, knows_apps: bool) -> bool {
        let nothing = TableSight::default();
        let seen = sight.tables.get("Vendas").unwrap_or(&nothing);
        let rows = |column, test| bench.judge.rows("Vendas", [&as_filter(column, test)]);
        match self {
            Self::RowsWithin(column, test) => seen.rows.within(&rows(column, test)),
            Self::SeesRows(column, test) => {
                (seen.is_in_an_app || !knows_apps) && rows(column, test).within(&seen.rows)
            }
            Self::SeesApp(app) => sight.apps.contains(app) || !knows_apps,
            Self::Hidden(column) => !seen.columns.contains(column),
            Self::NoExport => !seen.export,
        }
    }
}

/// The messages of the breaches, unless the policy itself is refused.
fn breaches(plan: &Plan) -> Option<String> {
    let report = serde_json::to_value(render::json::report(plan)).unwrap();
    let lists = [&report["problems"], &report["tenants"][0]["problems"]];
    let problems = lists.into_iter().filter_map(Value::as_array).flatten();
    let messages = problems.map(|p| p["message"].as_str().filter(|_| p["code"] == "policy"));
    messages.collect()
}

#[test]
fn no_policy_passes_where_the_judge_finds_a_breach() {
    let bench = Bench::new();
    let [broken, met, unproved] = <[Counter; 3]>::default();
    let cases = (any_tenant(), requirement(), any::<bool>());
    check(120, cases, |(tenant, requirement, has_catalogue)| {
        bench.keep_catalogue(has_catalogue);
        let (declared, live) = (bench.build(&tenant.manifest), tenant.live(&bench));
        let mut manifest = tenant.manifest.clone();
        manifest.0["policies"] = json!([requirement.policy()]);
        let desired = bench.load(&manifest);
        let offline = offline::validate(&desired, &desired.tenants.values().collect_vec(), today());
        let plan = bench.try_plan(&live, true, &desired);
        for (command, state, plan) in [("validate", &declared, offline), ("plan", &live, plan)] {
            let Some(breaches) = breaches(&plan) else {
                // With no catalogue, a table or column that no grant names is taken for a typo.
                prop_assert!(command == "validate" && !has_catalogue, "{plan:?}");
                continue;
            };
            for login in state.users.keys() {
                let sights = tenant.sights(&bench, state, login);
                let is_met = sights.iter().all(|sight| {
                    requirement.is_met(&bench, sight, command == "plan" || has_catalogue)
                });
                let is_named = breaches.contains(login.as_str());
                prop_assert!(is_met || is_named, "{command} passes {login}");
                if command == "plan" {
                    broken.add(!is_met);
                    met.add(is_met);
                    unproved.add(is_met && is_named);
                }
            }
        }
        Ok(())
    });
    println!("{broken} people break a policy; of {met} who do not, `plan` reports {unproved}");
    assert!(broken.get() > 0 && unproved.get() * 10 < met.get());
}

#[test]
fn a_yes_or_no_of_why_is_true_under_both_readings() {
    let bench = Bench::new();
    let [yes, no, unknown] = <[Counter; 3]>::default();
    // A column is left out of the question, or is NULL, or has a value.
    let cell = |values| option::weighted(0.7, option::weighted(0.9, select(values)));
    let cells = [cell(CODES), cell(CODES), cell(AMOUNTS)];
    let cases = (any_tenant(), select(&TABLES[..]), cells);
    check(60, cases, |(tenant, (table, columns), cells)| {
        let (state, desired) = (tenant.live(&bench), bench.load(&tenant.manifest));
        let row = columns.iter().zip(cells).filter_map(|(column, cell)| {
            Some(model::Filter {
                column: Name::new(column),
                test: cell?.map_or(Test::IsNull, |value| Test::Eq(value.into())),
            })
        });
        let row = row.collect_vec();
        let asked = bench
            .judge
            .rows(table, &row.iter().map(plain_filter).collect_vec());
        for login in state.users.keys() {
            let ticket = Ticket {
                login: login.clone(),
                table: Name::new(table),
                row: row.clone(),
            };
            let viewer = Viewer::new(&bench.catalogue, today());
            let viewer = viewer.with_desk_tables(&desired.desk_tables);
            let sees = explain(&state, viewer, None, &ticket).unwrap().sees;
            for sight in &tenant.sights(&bench, &state, login)[..2] {
                let seen = sight.tables.get(table).filter(|seen| seen.is_in_an_app);
                let seen = seen.map_or_default(|seen| seen.rows.and(&asked));
                let is_true = match sees {
                    Truth::Yes => !seen.is_empty() && (row.is_empty() || seen == asked),
                    Truth::No => seen.is_empty(),
                    Truth::Maybe => true,
                };
                prop_assert!(is_true, "{sees:?} is wrong for {login}");
            }
            yes.add(sees == Truth::Yes);
            no.add(sees == Truth::No);
            unknown.add(sees == Truth::Maybe);
        }
        Ok(())
    });
    println!("`why` says yes {yes} times, no {no} times and unknown {unknown} times");
    assert!(unknown.get() < yes.get().min(no.get()));
}
