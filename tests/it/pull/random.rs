//! Random manifests in random styles, random console edits, and `pull`.
//!
//! `PROOF_SEED` and `PROOF_CASES` choose other cases, as they do for the proofs.

use std::collections::{BTreeMap, BTreeSet};

use encoding_rs::WINDOWS_1252;
use fastrand::Rng;
use horus_sync::sandbox::snapshot::{GroupKind, Snapshot};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::style::Style;
use super::{Console, files, live, pull};
use crate::proof::cases::setting;

const TENANTS: usize = 6;
const DESKS: [&str; 3] = ["Comercial", "Financeiro", "RH"];
const APPS: [&str; 2] = ["Margens", "Funil de Vendas"];
const STORES: [&str; 4] = ["01", "02", "03", "12"];
const TEXTS: [&str; 12] = [
    "Sul",
    "São João",
    "a: b",
    "x #1",
    "it's",
    "007",
    "${x}",
    "=1+1",
    "Łódź",
    "true",
    "a; b, c",
    "[\"z\"]",
];

fn pick<'a>(rng: &mut Rng, from: &[&'a str]) -> &'a str {
    from[rng.usize(..from.len())]
}

fn some<T: Clone>(rng: &mut Rng, from: &[T]) -> Vec<T> {
    from.iter().filter(|_| rng.u8(..3) == 0).cloned().collect()
}

/// Some of the fields that [`Console`] takes. Few values are possible, so many repeat.
fn fields(rng: &mut Rng, groups: &[String]) -> Value {
    let mut tables = Map::new();
    for table in some(rng, &["Vendas", "Metas"]) {
        let filters = match rng.u8(..5) {
            0 => json!([]),
            1 => json!([["LOJA", "IN", ["01", pick(rng, &STORES[1..])]]]),
            2 => json!([
                ["REPRESENTANTE", "!=", pick(rng, &TEXTS)],
                ["LOJA", "=", "01"]
            ]),
            _ => json!([["LOJA", "=", pick(rng, &STORES)]]),
        };
        let hidden = some(rng, &["REPRESENTANTE"]);
        tables.insert(
            table.into(),
            json!({ "filters": filters, "hide_columns": hidden, "export": rng.u8(..4) == 0 }),
        );
    }
    let all = [
        ("groups", json!(some(rng, groups))),
        ("desks", json!(some(rng, &DESKS))),
        ("hide_apps", json!(some(rng, &APPS))),
        ("tables", tables.into()),
    ];
    let all = all.into_iter().skip(usize::from(groups.is_empty()));
    all.filter(|_| rng.bool()).collect()
}

/// The same fields as a manifest writes them.
fn declared(mut fields: Value) -> Value {
    let grants = fields.get_mut("tables").and_then(Value::as_object_mut);
    for grant in grants.into_iter().flat_map(Map::values_mut) {
        let filters = grant["filters"].as_array().unwrap().iter().map(|filter| {
            let test = if filter[1] == "!=" {
                json!({ "ne": filter[2] })
            } else {
                filter[2].clone()
            };
            (filter[0].as_str().unwrap().to_owned(), test)
        });
        grant["filters"] = filters.collect::<Map<_, _>>().into();
    }
    fields
}

/// A tenant's two files, and the text in them of each person and group.
struct Tenant {
    key: String,
    files: [(String, Vec<u8>); 2],
    texts: Vec<(String, Vec<u8>)>,
}

fn tenant(rng: &mut Rng, key: String) -> Tenant {
    let mut names = vec!["Diretoria".to_owned(), "Loja 01".to_owned()];
    names.extend(some(rng, &TEXTS).into_iter().map(String::from));
    let groups = names
        .iter()
        .enumerate()
        .filter(|(at, _)| *at > 1 || rng.u8(..3) == 0)
        .collect_vec();
    let groups: Map<_, _> = groups
        .into_iter()
        .map(|(_, name)| (name.clone(), declared(fields(rng, &[]))))
        .collect();
    let login = |number: usize| format!("p{number}@{key}.example");
    // The first of these has a row too, so their entry is an exception.
    let users = (4..rng.usize(4..10)).map(|number| (login(number), declared(fields(rng, &names))));
    let users: Map<_, _> = users.collect();
    let mut entry =
        json!({ "name": key, "extends": ["shop"], "params": { "stores": ["01", "02"] } });
    for (section, entries) in [("groups", groups), ("users", users)] {
        if !entries.is_empty() || rng.bool() {
            entry[section] = entries.into();
        }
    }
    let (yaml, texts) = Style::new(rng.fork()).document(&json!({ "tenants": { &key: entry } }));
    let mut texts = texts
        .into_iter()
        .map(|(name, text)| (name, text.into_bytes()))
        .collect_vec();

    let (separator, end) = (pick(rng, &[";", ",", "\t"]), pick(rng, &["\n", "\r\n"]));
    let (quote, is_ansi) = (pick(rng, &["", "\""]), rng.bool());
    let line = |cells: [&str; 5]| {
        let text = cells
            .map(|cell| format!("{quote}{cell}{quote}"))
            .join(separator)
            + end;
        if is_ansi {
            WINDOWS_1252.encode(&text).0.into_owned()
        } else {
            text.into_bytes()
        }
    };
    let mut csv = pick(rng, &["", "Equipe\n\n"])
        .replace('\n', end)
        .into_bytes();
    csv.extend(line(["Observação", "Email", "Nome", "Perfil", "Loja"]));
    for number in 0..5 {
        let role = pick(rng, &["Diretor", "Gerente", "regional"]);
        let stores = if role == "regional" {
            rng.usize(1..3)
        } else {
            1
        };
        for store in &STORES[..stores] {
            let row = line(["não", &login(number), "João", role, store]);
            csv.extend(&row);
            texts.push((login(number), row));
        }
    }
    let files = [
        (format!("{key}.yaml"), yaml.into_bytes()),
        (format!("people/{key}.csv"), csv),
    ];
    Tenant { key, files, texts }
}

fn edit(rng: &mut Rng, console: &Console, tenant: &Snapshot) {
    let groups = tenant
        .groups
        .iter()
        .filter(|group| group.kind == GroupKind::Ordinary);
    let groups = groups.map(|group| group.name.clone()).collect_vec();
    let logins = tenant
        .users
        .keys()
        .filter(|login| login.ends_with(".example"))
        .collect_vec();
    let new_login = format!("n{}@{}.example", rng.u32(..), console.1);
    let new_group = format!("{} {}", pick(rng, &TEXTS), rng.u32(..));
    match (rng.u8(..12), rng.choice(logins), rng.choice(&groups)) {
        (0, Some(login), _) => console.remove_user(login),
        (1, Some(login), _) => console.user(login, json!({ "name": pick(rng, &TEXTS) })),
        (2..=4, Some(login), _) => console.user(login, fields(rng, &groups)),
        (5, Some(login), Some(group)) => console.user(login, json!({ "groups": [group] })),
        (6, _, Some(group)) => console.group(group, fields(rng, &[])),
        (7, _, Some(group)) => console.delete_group(group),
        (8, _, Some(group)) => console.group(group, json!({ "name": new_group })),
        (9, ..) => console.group(&new_group, fields(rng, &[])),
        (10, _, Some(group)) => console.user(
            &new_login,
            json!({ "name": pick(rng, &TEXTS), "groups": [group] }),
        ),
        _ => console.user(&new_login, fields(rng, &groups)),
    }
}

/// The people and groups that are the same in both.
fn untouched(before: &Snapshot, after: &Snapshot) -> BTreeSet<String> {
    let users = before
        .users
        .iter()
        .filter(|(login, user)| after.users.get(*login) == Some(user));
    let groups = before.groups.iter().filter(|old| {
        after
            .group(&old.name)
            .is_some_and(|new| new.rights == old.rights)
    });
    users
        .map(|(login, _)| login)
        .chain(groups.map(|group| &group.name))
        .cloned()
        .collect()
}

#[test]
fn after_a_pull_the_plan_is_empty_and_the_rest_is_as_it_was() {
    let (first, mut kept) = (setting::<u64>("PROOF_SEED").unwrap_or(0), 0);
    for seed in first..first + setting("PROOF_CASES").unwrap_or(6) {
        println!("PROOF_SEED={seed}");
        let rng = &mut Rng::with_seed(seed);
        let tenants = (0..TENANTS)
            .map(|number| tenant(rng, format!("t{number}")))
            .collect_vec();
        let written = tenants.iter().flat_map(|tenant| &tenant.files);
        let world = live(
            &written
                .map(|(file, bytes)| (&**file, &bytes[..]))
                .collect_vec(),
        );
        let original = files(&world);
        let before: BTreeMap<_, _> = tenants
            .iter()
            .map(|t| (&t.key, world.snapshot(&t.key)))
            .collect();
        for round in 0..2 {
            if seed % 3 == 0 {
                world.forget_history();
            }
            for Tenant { key, .. } in &tenants[1..] {
                for _ in 0..rng.usize(1..5) {
                    edit(rng, &Console(&world, key), &world.snapshot(key));
                }
            }
            let made = pull(&world);
            println!("{made}");
            let now = files(&world);
            for file in ["horus.yaml", "t0.yaml", "people/t0.csv"].map(std::path::Path::new) {
                assert_eq!(now[file], original[file]);
            }
            for Tenant { key, files, texts } in tenants.iter().filter(|_| round == 0) {
                let both = files
                    .iter()
                    .flat_map(|(file, _)| &now[std::path::Path::new(file)]);
                let both = both.copied().collect_vec();
                let same = untouched(&before[key], &world.snapshot(key));
                for (name, text) in texts.iter().filter(|(name, _)| same.contains(name)) {
                    let is_there = both.windows(text.len()).any(|window| window == text);
                    assert!(
                        is_there,
                        "{name} in {key}: {}",
                        String::from_utf8_lossy(text)
                    );
                    kept += 1;
                }
            }
            world.apply(&[]);
        }
    }
    assert!(kept > 0);
}
