//! Fleets of several trades, written flat, as if each tenant had been made by hand.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Run, SETTINGS, World};

/// The folder that is imported into. It is hidden from the manifests that make the fleet.
pub const OUT: &str = ".out";

/// A world in which these tenants are live. Each is a key and its groups, users and the like.
pub fn live(tenants: impl IntoIterator<Item = (impl ToString, Value)>) -> World {
    let world = World::new();
    make_live(&world, tenants);
    world
}

pub fn make_live(world: &World, tenants: impl IntoIterator<Item = (impl ToString, Value)>) {
    let tenants = tenants.into_iter().map(|(key, mut tenant)| {
        let key = key.to_string();
        tenant["name"] = json!(format!("Cliente {key}"));
        tenant["template"] = json!({ "line": "Produto BI" });
        tenant["agent"] = json!({ "secret": "AGENT_TOKEN" });
        (key, tenant)
    });
    let tenants = Value::from_iter(tenants).to_string().replace("${", "$${");
    world.write(
        ".made/horus.yaml",
        format!("{SETTINGS}tenants: {tenants}\n"),
    );
    let risks = ["--allow", "unfilter:*", "--allow", "data-source:*"];
    world
        .run(&[&["apply", ".made", "--yes"], &risks[..]].concat())
        .code(0);
    world.sandbox.clear_log();
}

/// Imports into [`OUT`], and finds nothing to do there and nothing wrong with the files.
#[track_caller]
pub fn import(world: &World, arguments: &[&str]) -> Run {
    let run = world.run(&[&["import", OUT], arguments].concat()).code(0);
    let plan = world.run(&["plan", OUT, "--detailed-exitcode"]).code(0);
    plan.never_says("unused-").never_says("still-deleted");
    assert_eq!(world.writes(), [""; 0]);
    run
}

/// The files under a folder of the world, each with its text.
pub fn files(world: &World, folder: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(world.path().join(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let read = |name: String| {
        let path = format!("{folder}/{name}");
        match world.path().join(&path).is_dir() {
            true => files(world, &path),
            false => vec![(path.clone(), world.read(&path))],
        }
    };
    names
        .filter(|name| !name.starts_with('.'))
        .sorted()
        .flat_map(read)
        .collect()
}

/// What the command printed, the blueprints, and the files of these tenants.
pub fn shown(world: &World, run: &Run, tenants: &[&str]) -> String {
    let is_shown = |path: &str| {
        path.contains("/blueprints/")
            || tenants.iter().any(|key| path.contains(&format!("/{key}.")))
    };
    let files = files(world, OUT)
        .into_iter()
        .filter(|(path, _)| is_shown(path));
    let files = files.map(|(path, text)| format!("--- {path}\n{text}"));
    format!("{}{}", run.stdout, files.format(""))
}

pub fn filtered(column: &str, value: impl Into<Value>) -> Value {
    json!({ "filters": { column: value.into() } })
}

fn add(tenant: &mut Value, number: usize, who: &str, mut person: Value) {
    person["name"] = json!(format!("{} {number}", who.to_uppercase()));
    tenant["users"][format!("{who}@c{number}.example")] = person;
}

/// A chain of stores, with directors, store staff, a regional manager and representatives.
pub fn chain(number: usize) -> Value {
    let mut tenant = json!({ "groups": {
        "Diretoria": { "desks": ["Comercial", "Financeiro"] },
        "Regionais": { "desks": ["Comercial"] },
        "Representantes": { "desks": ["Comercial"], "hide_apps": ["Margens"] },
    }});
    let own = |column, value: Value| json!({ "Vendas": filtered(column, value.clone()), "Metas": filtered(column, value) });
    let stores = (0..2 + number % 3)
        .map(|at| format!("{:02}", 1 + at + number % 2))
        .collect_vec();
    for store in &stores {
        let name = format!("Loja {store}");
        let mut group = json!({ "desks": ["Comercial"], "tables": own("LOJA", json!(store)) });
        group["tables"]["Vendas"]["hide_columns"] = json!(["MARGEM"]);
        tenant["groups"][&name] = group;
        add(
            &mut tenant,
            number,
            &format!("gerente{store}"),
            json!({ "groups": [name] }),
        );
    }
    add(
        &mut tenant,
        number,
        "dona",
        json!({ "groups": ["Diretoria"] }),
    );
    let regional = json!({ "groups": ["Regionais"], "tables": own("LOJA", json!(stores[..2])) });
    add(&mut tenant, number, "regional", regional);
    for at in 1..=2 {
        let tables = own("REPRESENTANTE", json!(format!("{:03}", number + at * 40)));
        add(
            &mut tenant,
            number,
            &format!("rep{at}"),
            json!({ "groups": ["Representantes"], "tables": tables }),
        );
    }
    tenant
}

/// A distributor. Its regions are spelled otherwise in the filter, and its people have several groups.
pub fn distributor(number: usize) -> Value {
    let mut tenant = json!({ "groups": {
        "Todos": { "desks": ["Comercial"] },
        "Controladoria": { "desks": ["Financeiro"], "tables": { "Vendas": filtered("VALOR", json!({ "gte": 100 * number })) } },
    }});
    for region in ["Sul", "Norte", "São Paulo", "Centro-Oeste"]
        .iter()
        .cycle()
        .skip(number)
        .take(2)
    {
        let name = format!("Equipe {region} (vendas)");
        tenant["groups"][&name] =
            json!({ "tables": { "Vendas": filtered("REGIAO", region.to_uppercase()) } });
        add(
            &mut tenant,
            number,
            &format!("vendas{}", region.len()),
            json!({ "groups": ["Todos", name] }),
        );
    }
    for channel in ["Web", "Balcão", "Atacado"]
        .iter()
        .cycle()
        .skip(number)
        .take(2)
    {
        tenant["groups"][channel] =
            json!({ "desks": ["Comercial"], "tables": { "Vendas": filtered("CANAL", *channel) } });
        add(
            &mut tenant,
            number,
            &format!("canal{}", channel.len()),
            json!({ "groups": [channel] }),
        );
    }
    add(
        &mut tenant,
        number,
        "contas",
        json!({ "groups": ["Controladoria"] }),
    );
    let login = format!("externo@c{number}.example");
    add(
        &mut tenant,
        number,
        "externo",
        json!({ "desks": ["Comercial"], "tables": { "Vendas": filtered("REPRESENTANTE", login) } }),
    );
    tenant
}

/// A clinic with two groups for each unit, grants in a datamart, a variable and a credential.
pub fn clinic(number: usize) -> Value {
    let mut tenant = json!({
        "variables": { "CNPJ_EMPRESA": format!("0123456700{number:04}"), "FUSO": "America/Sao_Paulo" },
        "credentials": { "ERP": { "hostname": format!("10.0.0.{number}"), "database": "erp" } },
        "datamarts": { "Pessoal": { "tables": ["Funcionarios"] } },
    });
    for unit in (1..=2).map(|at| (at * 7 + number).to_string()) {
        let (desk, staff) = (format!("Recepção U{unit}"), format!("U{unit} - RH"));
        tenant["groups"][&desk] =
            json!({ "desks": ["Comercial"], "tables": { "Vendas": filtered("LOJA", &*unit) } });
        tenant["groups"][&staff] = json!({ "desks": ["RH"] });
        tenant["datamarts"]["Pessoal"]["groups"][&staff] =
            json!({ "Funcionarios": filtered("LOJA", &*unit) });
        add(
            &mut tenant,
            number,
            &format!("balcao{unit}"),
            json!({ "groups": [desk] }),
        );
        add(
            &mut tenant,
            number,
            &format!("rh{unit}"),
            json!({ "groups": [staff] }),
        );
    }
    tenant
}

/// A school. Its company's code is in several filters, and its units' names lack their codes' zeros.
pub fn school(number: usize) -> Value {
    let company = format!("E{}", number * 3);
    let mut tenant = json!({ "domain": "bi.escolas.example", "groups": {
        "Direção": { "desks": ["RH"], "tables": { "Vendas": filtered("CANAL", &*company) } },
        "Unidade Virtual": { "desks": ["Financeiro"] },
    }});
    for (unit, shift) in [(number, "Manhã"), (number + 8, "Noite")] {
        let (name, class) = (format!("Unidade {unit}"), format!("Turma {unit} - {shift}"));
        let grant = |filters| json!({ "desks": ["Comercial"], "tables": { "Vendas": { "filters": filters } } });
        tenant["groups"][&name] = grant(json!({ "LOJA": format!("{unit:03}"), "CANAL": company }));
        tenant["groups"][&class] = grant(json!({ "LOJA": unit, "REGIAO": shift }));
        add(
            &mut tenant,
            number,
            &format!("secretaria{unit}"),
            json!({ "groups": [name] }),
        );
        let mut own = filtered("DATA", json!({ "gte": format!("20{unit:02}-01-01") }));
        own["expires"] = json!(format!("2099-01-{unit:02}"));
        add(
            &mut tenant,
            number,
            &format!("prof{unit}"),
            json!({ "groups": [class], "tables": { "Vendas": own } }),
        );
    }
    add(
        &mut tenant,
        number,
        "online",
        json!({ "groups": ["Unidade Virtual"] }),
    );
    tenant
}
