//! Random edits of every key that a manifest has. A test holds the list to the schema.

use std::collections::BTreeSet;

use jiff::ToSpan;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use serde_json::{Value, json};

use super::cases::runner;
use super::manifest::{Edit, Manifest};
use super::simulate::Bench;
use super::strategies::*;
use crate::support::{World, today};

/// The spreadsheets that a manifest may name.
const SHEETS: [(&str, &str); 3] = [
    (
        "c.json",
        r#"{"data": [{"login": "g3@x.com", "perfil": "Gerente", "loja": 2, "cliente": "a"}]}"#,
    ),
    (
        "a.csv",
        "email,perfil,loja\ng1@x.com,Gerente,01\ng2@x.com,Gerente,02\n",
    ),
    (
        "b.csv",
        "email,perfil,loja\ng1@x.com,Gerente,01|12\ng3@x.com,Gerente,02\n",
    ),
];

/// Writes [`SHEETS`] into `folder`, and the second of them as a workbook too.
pub fn write_sheets(world: &World, folder: &str) {
    for (file, text) in SHEETS {
        world.write(&format!("{folder}/{file}"), text);
    }
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Ativos").unwrap();
    let rows = SHEETS[1].1.lines().map(|line| line.split(','));
    sheet.write_row_matrix(0, 0, rows).unwrap();
    world.write(
        &format!("{folder}/d.xlsx"),
        workbook.save_to_buffer().unwrap(),
    );
}

/// Each path with the values that an edit may give it, where `null` removes it.
///
/// `USER`, `GROUP` and `HOLDER` stand for any one of those, `GRANT` for any grant outside a
/// datamart, and `IN_DATAMART` for any grant in one.
fn choices() -> Value {
    let day = |days: i32| (today() + days.days()).to_string();
    let expiries = json!([day(-1), day(0), day(10), day(40), null]);
    let columns = json!([["LOJA"], ["LOJA", "REPRESENTANTE"], null]);
    let dropped = json!({ "deleted": true });
    let root = json!({
        "/format": [1, null],
        "/settings/protect/users": [["*@suaempresa.com.br", "u5@*"], [], null],
        "/settings/protect/groups": [["G4"], null],
        "/settings/offboard": [["u0@x.com"], ["u1@x.com", "g1@x.com"], null],
        "/settings/desk_tables": [
            { "Comercial": ["Vendas", "Metas"], "RH": ["Funcionarios"] },
            { "Comercial": ["Vendas"], "Financeiro": ["Metas"], "RH": ["Funcionarios"] },
            null,
        ],
        "/settings/renamed": [
            { "tables": { "Objetivos": "Metas" } },
            { "tables": { "Vendas": "Metas", "Metas": "Vendas" } },
            { "columns": { "Vendas": { "LOJA": "DIA" } } },
            null,
        ],
        "/allow": [{ "unfilter:1234:u0@x.com": day(5) }, { "unfilter:*": day(5) }, null],
        "/policies": [null],
        "/policies/0/name": ["Renamed"],
        "/policies/0/who": [
            { "groups": ["Loja 0*"], "except_groups": ["G0"] },
            { "users": ["g*"], "except_users": ["g1@*"] },
            { "groups": ["Loja *"], "tenants": ["12*"] },
            { "groups": ["Loja *"], "except_tenants": ["12*"] },
        ],
        "/policies/0/table": ["Metas", ["Vendas", "Metas"]],
        "/policies/0/require": [
            { "filter_on": ["LOJA"], "export": false },
            { "hidden": ["MARGEM"], "login": ["*@x.com"], "no_desks": ["RH"] },
            { "rows_within": { "LOJA": ["01", "02", "12"] }, "sees_apps": ["Funil de Vendas"] },
        ],
        "/policies/0/waive": [{ "1234:g1@x.com": day(90) }, null],
        "/policies/0": [{
            "name": "Own store",
            "for_each": "people",
            "where": { "perfil": "Gerente" },
            "who": { "users": ["${each.email}"] },
            "table": "Vendas",
            "require": { "sees_rows": { "LOJA": "${each.loja}" } },
        }],
    });
    let blueprint = json!({
        "extends": [["retail"], null],
        "params/stores": [["01", "02"], ["01", "02", "12", "13"], null],
        "params/people": [
            { "csv": "b.csv", "split": { "loja": "|" }, "encoding": "windows-1252" },
            {
                "json": "c.json", "at": "data", "columns": { "email": "login" },
                "pad": { "loja": 2 }, "where": { "cliente": "a" },
            },
            { "xlsx": "d.xlsx", "sheet": "Ativos" },
            [{ "email": "g1@x.com", "perfil": "Gerente", "loja": "12" }],
            [],
            null,
        ],
        "/blueprints/retail/generate/0/groups/Loja ${each}/desks": [["Comercial", "RH"], null],
        "/blueprints/retail/generate/1/where/perfil": [["Gerente", "Caixa"]],
        "/blueprints/retail/generate/1/users/${each.email}/desks": [["Financeiro"], null],
        "generate": [
            [{ "for_each": "stores", "variables": { "LOJA_${each}": "${each}" } }],
            [{ "for_each": "stores", "credentials": { "ERP": { "username": "leitura" } } }],
            [{ "for_each": "stores", "datamarts": { "Loja ${each}": {
                "tables": ["Metas"],
                "groups": { "Loja ${each}": { "Metas": { "export": true } } },
            } } }],
            null,
        ],
    });
    let tenant = json!({
        "id": [1, null],
        "name": ["Outro nome"],
        "domain": ["bi.example.com", null],
        "active": [true, false, null],
        "deleted": [true, null],
        "template": [{ "line": "Produto BI", "version": 3 }, { "id": 540 }, "default"],
        "agent": [{ "secret": "OTHER" }, "dedicated"],
        "keep": [["users"], ["groups", "variables"], null],
        "console_edits": ["keep", "undo", null],
        "admins": [["u0@x.com"], [], null],
        "variables/CNPJ_EMPRESA": [
            "2",
            { "secret": "OTHER" },
            { "value": "1", "overrides": { "1": "2" } },
            dropped,
            null,
        ],
        "credentials/ERP/hostname": ["other"],
        "credentials/ERP/database": ["other"],
        "credentials/ERP/port": ["5433", null],
        "credentials/ERP/username": ["other"],
        "credentials/ERP/password": [{ "secret": "OTHER" }],
        "credentials/ERP": [dropped, null],
    });
    let access = json!({
        "USER/name": ["Ana", null],
        "USER/until": expiries,
        "USER/password": [{ "secret": "OTHER" }],
        "USER/groups": [["Loja 01"], ["Loja 01", "Loja 02"], ["Loja 12", "G0"]],
        "USER/ignore": [["groups"], ["hide_apps"], null],
        "HOLDER/ignore": [["desks"], ["tables"], null],
        "HOLDER/deleted": [true, null],
        "GROUP/functions": [
            { "suites": ["bi"], "allow": { "bi_app": ["read"] } },
            { "suites": ["bi", "hec"], "allow": { "hec_user": ["read", "create", "update"] } },
            { "suites": ["bi"], "block": ["bi_app"] },
            { "suites": [] },
            null,
        ],
        "GRANT/filters/LOJA": ["01", ["01", "02"], { "ne": "zz" }, { "like": "%" }, dropped, null],
        "GRANT/filters/REPRESENTANTE": [{ "all": [{ "ne": "01" }, { "ne": "02" }] }, null],
        "GRANT/filters/DATA": [DATES[0], { "gte": DATES[1] }],
        "GRANT/hide_columns": columns,
        "GRANT/export": [true, null],
        "GRANT/show_unlinked": [true, false, null],
        "GRANT/expires": expiries,
        "GRANT": [dropped, {}],
        "datamarts/Comercial/tables": [["Vendas", "Metas", "Funcionarios"], null],
        "datamarts/Comercial/owners": [["u0@x.com"], ["u1@x.com", "u2@x.com"], null],
        "datamarts/Comercial/HOLDER": [dropped],
        "datamarts/Herdado": [dropped, { "tables": ["Metas", "Vendas"] }],
        "datamarts": [null],
        "IN_DATAMART/filters/LOJA": ["01", ["01", "02"], { "ne": "zz" }, null],
        "IN_DATAMART/hide_columns": columns,
        "IN_DATAMART/export": [true, null],
        "IN_DATAMART/expires": expiries,
        "IN_DATAMART/allowed": [false, null],
        "IN_DATAMART": [dropped],
    });
    json!({ "guards": root, "blueprint": blueprint, "tenant": tenant, "access": access })
}

/// A customer with stores, a spreadsheet of managers, a data source, a policy, and a column that
/// the manifests call by its next name.
pub fn customer() -> Vec<Edit> {
    let store = json!({
        "desks": ["Comercial"],
        "tables": { "Vendas": { "filters": { "LOJA": "${each}" }, "hide_columns": ["MARGEM"] } },
    });
    let retail = json!({
        "datamarts": { "Herdado": { "tables": ["Metas"], "owners": ["dona@x.com"], "groups": {}, "users": {} } },
        "users": { "dona@x.com": {} },
        "params": { "stores": CODES, "people": { "csv": "a.csv" } },
        "generate": [
            { "for_each": "stores", "groups": { "Loja ${each}": store } },
            {
                "for_each": "people",
                "where": { "perfil": "Gerente" },
                "users": { "${each.email}": {
                    "desks": ["Comercial"],
                    "tables": { "Vendas": { "filters": { "LOJA": "${each.loja}" } } },
                } },
            },
        ],
    });
    let policy = json!({
        "name": "No export",
        "who": { "users": ["g*"] },
        "table": "Vendas",
        "require": { "export": false },
    });
    let source = json!({ "hostname": "db", "database": "erp", "password": { "secret": "ERP" } });
    let keys = [
        ("/blueprints/retail", retail),
        ("/policies", json!([policy])),
        ("/settings/renamed/columns/Vendas/DATA", json!("DIA")),
        ("extends", json!(["retail"])),
        ("credentials/ERP", source),
        ("variables/CNPJ_EMPRESA", json!("1")),
        ("users/u0@x.com/groups", json!(["Loja 01"])),
    ];
    keys.map(|(path, value)| Edit::Set(path.into(), value))
        .into()
}

fn grant() -> BoxedStrategy<String> {
    let own = (holder(), select(&TABLES[..]));
    prop_oneof![
        4 => own.prop_map(|(holder, (table, _))| format!("{holder}/tables/{table}")),
        1 => Just("groups/Loja 01/tables/Vendas".to_owned()),
        1 => Just("/blueprints/retail/generate/0/groups/Loja ${each}/tables/Vendas".to_owned()),
    ]
    .boxed()
}

/// An edit of one of the paths in this part of [`choices`].
fn edit_of(part: &str) -> BoxedStrategy<Edit> {
    let paths = choices()[part].as_object().unwrap().clone();
    let choice = (select(Vec::from_iter(paths)), any::<Index>());
    (choice, [user(), group(), holder(), grant()])
        .prop_map(|(((path, values), index), [user, group, holder, grant])| {
            let path = path
                .replace("IN_DATAMART", "datamarts/Comercial/HOLDER/Vendas")
                .replace("USER", &user)
                .replace("GROUP", &group)
                .replace("HOLDER", &holder)
                .replace("GRANT", &grant);
            Edit::Set(path, index.get(values.as_array().unwrap()).clone())
        })
        .boxed()
}

/// Any operator on a column of any type, a number with a leading zero included.
fn filter() -> BoxedStrategy<Edit> {
    let columns = [("LOJA", CODES), ("VALOR", PADDED_AMOUNTS), ("DIA", DATES)];
    let filters = columns.map(|(column, values)| {
        (grant(), condition(Operators::All, false, values)).prop_map(move |(grant, condition)| {
            let grant = grant.replace("Metas", "Vendas");
            Edit::Set(format!("{grant}/filters/{column}"), condition)
        })
    });
    proptest::strategy::Union::new(filters).boxed()
}

pub fn any_edit() -> BoxedStrategy<Edit> {
    prop_oneof![
        3 => edit(Operators::All),
        3 => filter(),
        7 => edit_of("access"),
        1 => edit_of("blueprint"),
        2 => edit_of("tenant"),
        2 => edit_of("guards"),
    ]
    .boxed()
}

/// Adds each key, as `Grant.export`, whose value differs between the two documents.
fn touched(
    schema: &Value,
    (name, node): (&str, &Value),
    sides: [&Value; 2],
    keys: &mut BTreeSet<String>,
) {
    if sides[0] == sides[1] {
        return;
    }
    if let Some(target) = node["$ref"].as_str() {
        let name = target.rsplit('/').next().unwrap();
        return touched(schema, (name, &schema["definitions"][name]), sides, keys);
    }
    let options = ["anyOf", "allOf", "oneOf"].iter();
    for option in options.filter_map(|key| node[key].as_array()).flatten() {
        touched(schema, (name, option), sides, keys);
    }
    let written = sides.iter().filter_map(|side| side.as_object()).flatten();
    for (key, _) in written.filter(|(key, _)| sides[0][key] != sides[1][key]) {
        let known = node["properties"].get(key);
        keys.extend(known.map(|_| format!("{name}.{key}")));
        let inner = known.unwrap_or(&node["additionalProperties"]);
        touched(schema, (name, inner), sides.map(|side| &side[key]), keys);
    }
    let lengths = sides.iter().filter_map(|side| Some(side.as_array()?.len()));
    for index in 0..lengths.max().unwrap_or(0) {
        touched(
            schema,
            (name, &node["items"]),
            sides.map(|side| &side[index]),
            keys,
        );
    }
}

#[test]
fn each_key_of_the_schema_is_touched_by_a_valid_edit() {
    let schema: Value = serde_json::from_str(&horus_sync::manifest::schema()).unwrap();
    let types = schema["definitions"].as_object().unwrap().iter();
    let types = types.map(|(name, node)| (name.as_str(), node));
    let keys = types.chain([("File", &schema)]).flat_map(|(name, node)| {
        let keys = node["properties"].as_object().into_iter().flatten();
        keys.map(move |(key, _)| format!("{name}.{key}"))
    });
    let mut untouched: BTreeSet<String> = keys.collect();

    let (bench, mut runner, edits) = (Bench::new(), runner(1), any_edit());
    let holders = ["groups/G0", "groups/G1", "users/u1@x.com"];
    let start = [
        customer(),
        holders.map(|path| Edit::Set(path.into(), json!({}))).into(),
    ]
    .concat();
    let old = Manifest::of(&start);
    for _ in 0..20_000 {
        let edit = edits.new_tree(&mut runner).unwrap().current();
        let new = Manifest::of(start.iter().chain([&edit]));
        let mut keys = BTreeSet::new();
        touched(&schema, ("File", &schema), [&old.0, &new.0], &mut keys);
        if !keys.is_disjoint(&untouched) && bench.is_readable(&new) {
            untouched.retain(|key| !keys.contains(key));
        }
        if untouched.is_empty() {
            return;
        }
    }
    panic!("add edits of these keys to `choices`: {untouched:?}");
}
