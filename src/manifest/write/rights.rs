//! Groups, users, datamarts and their grants as YAML.

use std::fmt::Display;

use itertools::Itertools;

use super::{Yaml, flagged, list, map, secret, text};
use crate::model::{
    DatamartGrantSpec, DatamartSpec, FunctionsSpec, GrantSpec, GroupSpec, Located, RightsSpec,
    Test, UserSpec,
};

pub fn group(spec: &GroupSpec) -> Yaml {
    let GroupSpec {
        previously,
        rights,
        functions,
    } = spec;
    let [desks, hide_apps, tables, ignore] = lists(rights, false);
    Yaml::fields([
        ("previously", names(previously).filled()),
        desks,
        hide_apps,
        tables,
        ("functions", functions.as_ref().map(function_rights)),
        ignore,
    ])
}

pub fn user(spec: &UserSpec) -> Yaml {
    let UserSpec {
        name,
        password,
        until,
        groups,
        rights,
    } = spec;
    let [desks, hide_apps, tables, ignore] = lists(rights, groups.is_none());
    Yaml::fields([
        ("name", name.as_ref().map(text)),
        ("password", password.as_ref().map(secret)),
        ("until", until.as_ref().map(text)),
        ("groups", filled_names(groups)),
        desks,
        hide_apps,
        tables,
        ignore,
    ])
}

fn names<T: Display>(names: &[Located<T>]) -> Yaml {
    list(names.iter().map(|name| &name.value))
}

fn filled_names<T: Display>(list: &Option<Vec<Located<T>>>) -> Option<Yaml> {
    names(list.as_deref()?).filled()
}

fn lists(rights: &RightsSpec, ignore_groups: bool) -> [(&'static str, Option<Yaml>); 4] {
    let RightsSpec {
        desks,
        hide_apps,
        tables,
    } = rights;
    let grants = tables.iter().flatten().map(|spec| {
        let unusual = spec.show_unlinked != spec.filters.is_empty();
        let flag = unusual.then_some(Yaml::Bool(spec.show_unlinked));
        grant(spec, ("show_unlinked", flag))
    });
    let ignored = [
        ("groups", ignore_groups),
        ("desks", desks.is_none()),
        ("hide_apps", hide_apps.is_none()),
        ("tables", tables.is_none()),
    ];
    [
        ("desks", filled_names(desks)),
        ("hide_apps", filled_names(hide_apps)),
        ("tables", map(grants).filled()),
        ("ignore", flagged(ignored)),
    ]
}

/// The table, and its grant with the one key that only this kind of grant has.
fn grant(spec: &GrantSpec, own: (&str, Option<Yaml>)) -> (String, Yaml) {
    let GrantSpec {
        table,
        filters,
        hide_columns,
        export,
        show_unlinked: _,
        expires,
    } = spec;
    let columns = filters.chunk_by(|a, b| a.0 == b.0).filter_map(|tests| {
        let (column, _) = tests.first()?;
        let tests = tests.iter().map(|(_, test)| test).collect_vec();
        Some((&column.value, condition(&tests)))
    });
    let grant = Yaml::fields([
        ("filters", map(columns).inline().filled()),
        ("hide_columns", names(hide_columns).filled()),
        ("export", export.then_some(Yaml::Bool(true))),
        own,
        ("expires", expires.map(text)),
    ]);
    (table.to_string(), grant)
}

fn condition(tests: &[&Test]) -> Yaml {
    let operators = tests.iter().map(|test| operator(test)).collect_vec();
    match tests {
        [Test::Eq(value)] => text(value),
        [Test::In(values)] => list(values.as_slice()),
        _ if operators.iter().map(|(key, _)| key).all_unique() => map(operators).inline(),
        _ => {
            let each = operators.into_iter().map(|one| map([one]));
            map([("all", Yaml::List(each.collect()))]).inline()
        }
    }
}

fn operator(test: &Test) -> (&'static str, Yaml) {
    match test {
        Test::Eq(value) => ("eq", text(value)),
        Test::Ne(value) => ("ne", text(value)),
        Test::Gt(value) => ("gt", text(value)),
        Test::Gte(value) => ("gte", text(value)),
        Test::Lt(value) => ("lt", text(value)),
        Test::Lte(value) => ("lte", text(value)),
        Test::Like(value) => ("like", text(value)),
        Test::NotLike(value) => ("not_like", text(value)),
        Test::In(values) => ("in", list(values.as_slice())),
        Test::NotIn(values) => ("not_in", list(values.as_slice())),
        Test::Between(low, high) => ("between", list([low, high])),
        Test::NotBetween(low, high) => ("not_between", list([low, high])),
        Test::IsNull => ("is_null", Yaml::Bool(true)),
        Test::IsNotNull => ("is_null", Yaml::Bool(false)),
        // No spec holds such a test. If one did, a file that fails to load is safer than a lost filter.
        Test::Other(sql) => ("unreadable", text(sql)),
    }
}

fn function_rights(spec: &FunctionsSpec) -> Yaml {
    let FunctionsSpec {
        suites,
        allow,
        block,
    } = spec;
    let allow = allow
        .iter()
        .map(|(function, rights)| (&function.value, list(rights)));
    Yaml::fields([
        ("suites", list(suites).filled()),
        ("allow", map(allow).filled()),
        ("block", names(block).filled()),
    ])
}

pub fn datamart(spec: &DatamartSpec) -> Yaml {
    let DatamartSpec {
        tables,
        owners,
        groups,
        users,
    } = spec;
    Yaml::fields([
        ("tables", tables.as_deref().map(names)),
        ("owners", owners.as_deref().map(names)),
        ("groups", groups.as_deref().map(holders)),
        ("users", users.as_deref().map(holders)),
    ])
}

fn holders<K: Display>(holders: &[(Located<K>, Vec<DatamartGrantSpec>)]) -> Yaml {
    let each = holders.iter();
    map(each.map(|(holder, grants)| (&holder.value, datamart_grants(grants))))
}

pub fn datamart_grants(grants: &[DatamartGrantSpec]) -> Yaml {
    map(grants.iter().map(|spec| {
        let flag = (!spec.allowed).then_some(Yaml::Bool(false));
        grant(&spec.grant, ("allowed", flag))
    }))
}
