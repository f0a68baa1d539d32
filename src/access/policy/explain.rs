//! Puts a person's shortfalls into the rest of a sentence about them.

use itertools::Itertools;

use super::judge::{Excess, Judge, PersonOnDay, Shortfall, is_named};
use super::rule::{Rule, TableRule};
use crate::access::{Path, Truth};
use crate::model::{Filter, Name, Rights};

pub fn explain<'a>(
    judge: &Judge<'a>,
    rule: &Rule<'a>,
    case: &PersonOnDay<'a, '_>,
    shortfalls: &[Shortfall<'a>],
) -> String {
    let is_one_clause = |a: &Shortfall, b: &Shortfall| matches!((a, b), (Shortfall::Excess(a, _), Shortfall::Excess(b, _)) if a == b);
    let require = &rule.policy.require;
    let clauses = shortfalls.chunk_by(is_one_clause).filter_map(|alike| {
        Some(match *alike.first()? {
            Shortfall::Login => {
                let globs = require.login.iter().map(|glob| glob.as_str());
                format!("does not match {}", globs.format(" or "))
            }
            Shortfall::Desk(label) => {
                let is_it = |path: &Path| matches!(path, Path::Desk { desk, .. } if desk == label);
                match case.side.desk_paths(case.user).find(is_it) {
                    Some(path) => format!("has {path}"),
                    None => format!("has desk {label}, through {}", Path::Admin),
                }
            }
            Shortfall::UnreadableDesks(group) => {
                let desk = &require.no_desks.first()?.value;
                format!("may have desk {desk} through {group}, which cannot be read")
            }
            Shortfall::Excess(label, _) => too_much(judge, rule.on(label)?, case, alike)?,
            Shortfall::MissingRows(label) => too_little(judge, rule.on(label)?, case),
            Shortfall::MissingApp(app) => missing_app(judge, app, case),
            Shortfall::NotInTenant(kind, name) => {
                format!("must see {kind} {name}, which the tenant does not have")
            }
        })
    });
    clauses.collect_vec().join("; ")
}

fn too_much<'a>(
    judge: &Judge<'a>,
    rule: &TableRule,
    case: &PersonOnDay<'a, '_>,
    shortfalls: &[Shortfall],
) -> Option<String> {
    let most = judge.most(&case.view, rule.label)?;
    let columns = &rule.table.columns;
    let filters_on = |name: &Name| {
        let on = most.filters.iter().copied();
        on.filter(|f| is_named(columns, name, &f.column))
            .collect_vec()
    };
    let unfiltered = |name: &Name| match columns.has(name) {
        true => format!("no filter on {name}"),
        false => format!("no filter on {name} (the table has no such column)"),
    };
    let faults = shortfalls.iter().filter_map(|shortfall| {
        let Shortfall::Excess(_, excess) = *shortfall else {
            return None;
        };
        Some(match excess {
            Excess::Unfiltered(name) => match &filters_on(name)[..] {
                [] => unfiltered(name),
                loose => format!("only {} (too loose for filter_on)", all_of(loose)),
            },
            Excess::RowsOutside => {
                let named = rule.rows_within.iter().map(|f| &f.column).dedup();
                let mut held = named.map(|name| match &filters_on(name)[..] {
                    [] => unfiltered(name),
                    filters => all_of(filters),
                });
                let allowed = all_of(&rule.rows_within.iter().collect_vec());
                format!("{} (not within {allowed})", held.join(" and "))
            }
            Excess::Shown(name) => format!("{name} shown"),
            Excess::Export => "export on".to_owned(),
        })
    });
    let is_sure = case.view.admin || (case.view.is_certain() && !case.view.is_disputed());
    Some(format!(
        "{} {} with {}, through {}",
        if is_sure { "sees" } else { "may see" },
        rule.label,
        faults.format(" and "),
        paths(judge, case, rule.label),
    ))
}

fn too_little<'a>(judge: &Judge<'a>, rule: &TableRule, case: &PersonOnDay<'a, '_>) -> String {
    let (label, view) = (rule.label, &case.view);
    let needed = match &rule.sees_rows.iter().flat_map(|f| f.iter()).collect_vec()[..] {
        [] => format!("all rows of {label}"),
        filters => format!("the rows of {label} with {}", all_of(filters)),
    };
    let through = || paths(judge, case, label);
    let instead = match judge.viewer.at_least(view, label) {
        Some(least) => {
            let is_empty = least.any_row == Truth::No;
            let words = if is_empty {
                "no row passes"
            } else {
                "is limited to"
            };
            format!("{words} {}, through {}", all_of(&least.filters), through())
        }
        None if !view.is_certain() => format!("whether they do is unknown, with {}", through()),
        None if view.granted_on(label).is_some_and(|held| held.blocked) => {
            format!("a datamart blocks it, with {}", through())
        }
        None => "has no desk with an app that shows it".to_owned(),
    };
    format!("must see {needed}, but {instead}")
}

fn missing_app<'a>(judge: &Judge<'a>, app: &Name, case: &PersonOnDay<'a, '_>) -> String {
    let apps = &judge.viewer.catalogue.apps;
    let desk = apps.get(app).and_then(|app| app.desk.as_ref());
    let hides = |(_, rights): &(_, &Rights)| rights.hide_apps.contains(app);
    let why = match (case.side.rights_of(case.user).find(hides), desk) {
        (Some((Some(group), _)), _) => format!("group {group} hides it"),
        (Some((None, _)), _) => "their own hide_apps hides it".to_owned(),
        _ if judge.viewer.sees_app(&case.view, app) == Truth::Maybe => {
            "whether they do is unknown".to_owned()
        }
        (None, Some(desk)) => format!("does not have its desk, {desk}"),
        (None, None) => "has no desk".to_owned(),
    };
    format!("must see app {app}, but {why}")
}

fn all_of(filters: &[&Filter]) -> String {
    format!("{:.8}", filters.iter().format(" AND "))
}

fn paths(judge: &Judge, case: &PersonOnDay, table: &Name) -> String {
    if case.view.admin {
        return Path::Admin.to_string();
    }
    let paths = (judge.viewer).paths(case.side, case.login, case.user, table, case.day);
    paths.iter().join(", ")
}
