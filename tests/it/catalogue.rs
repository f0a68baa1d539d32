//! `catalogue.yaml`: writing it, checking manifests with it offline, and serving it.

use std::collections::BTreeMap;

use horus_sync::manifest::{catalogue_text, load};
use horus_sync::model::{CatalogueFile, Product, TenantKey};
use serde_json::Value;

use crate::support::{Run, World, repository, tenant, today};

const FILE: &str = "catalogue.yaml";
const STORE: &str = "\
groups:
  Loja 12:
    desks: [Comercial]
    tables: { Vendas: { filters: { LOJA: 12 } } }
users:
  ana@x.com: { name: Ana, groups: [Loja 12] }";

fn catalogued() -> World {
    let world = World::having(STORE);
    world.run(&["catalogue"]).code(0);
    world
}

/// The one stored sample, beside a manifest of `tenants`.
fn sample(tenants: &str) -> World {
    let world = World::new();
    let path = repository()
        .join("tests/it/project/stored/catalogue-1")
        .join(FILE);
    world.write(FILE, std::fs::read(path).unwrap());
    world.write("horus.yaml", format!("tenants: {{ {tenants} }}"));
    world
}

/// Each problem of each tenant, with its line.
fn problems(run: &Run) -> Vec<String> {
    run.listed("problems", &["code", "message", "line"])
}

#[test]
fn alike_tenants_share_an_entry_and_a_second_run_changes_nothing() {
    let world = World::new();
    world.declare_each(["1", "2", "3"], "");
    world.edit("horus.yaml", "Produto BI", "Produto BI, version: 4");
    world.apply(&[]);
    world.sandbox.clear_log();
    world
        .run(&["catalogue"])
        .code(0)
        .says("3 tenants in 2 entries");
    assert_eq!(world.sandbox.log().len(), 1 + 3);
    assert!(world.writes().is_empty());
    let first = world.read(FILE);
    assert!(first.contains("- tenants: [2, 3]") && first.contains("DESCONTO: number"));
    for arguments in [&["catalogue"][..], &["catalogue", "--tenant", "2"]] {
        world.run(arguments).code(0).says("up to date");
        assert_eq!(world.read(FILE), first);
    }
    world.declare_each(["2"], "");
    world
        .run(&["catalogue"])
        .code(0)
        .says("1 tenant in 1 entry");
}

#[test]
fn the_stored_sample_is_read_whole_and_a_thousand_alike_tenants_are_one_entry() {
    let world = sample("");
    let file = load(world.path(), today()).catalogue.unwrap();
    let listed = file
        .listed
        .iter()
        .map(|(key, entry)| (key.clone(), &entry.product));
    let written = catalogue_text(&listed.collect());
    let stored = world
        .read(FILE)
        .replace("[1234, \"007\"]", "[\"007\", 1234]");
    let lines = |text: &str| {
        let mut lines = Vec::from_iter(
            text.lines()
                .filter(|line| !line.starts_with('#'))
                .map(String::from),
        );
        lines.sort();
        lines
    };
    assert_eq!(lines(&written), lines(&stored));

    let entry = file.entry(&"1234".into());
    assert_eq!(Product::of(&entry.catalogue), entry.product);
    let fleet: BTreeMap<TenantKey, _> = (0..1000)
        .map(|key| (key.to_string().into(), &entry.product))
        .collect();
    assert_eq!(catalogue_text(&fleet).matches("- tenants:").count(), 1);
}

#[test]
fn offline_checks_find_what_plan_finds() {
    let world = catalogued();
    world.commit();
    world.declare(
        "groups:
  G:
    desks: [Finaceiro]
    hide_apps: [Resumo, Comercial/Margens]
    tables:
      Venda: {}
      DW Comercial/Metas: { filters: { META: muito }, hide_columns: [MARGEM] }",
    );
    let live = problems(&world.plan(&[]).code(1));
    assert_eq!(live.len(), 5, "{live:#?}");
    for command in [&["validate"][..], &["diff", "--base", "HEAD"]] {
        let run = world
            .run(&[command, &["--format", "json"]].concat())
            .code(1);
        assert_eq!(problems(&run), live);
    }
    world
        .run(&["access"])
        .code(1)
        .says("did you mean Financeiro?")
        .says("muito is not one");
    std::fs::remove_file(world.path().join(FILE)).unwrap();
    world.run(&["validate"]).code(0);
}

#[test]
fn diff_and_access_name_what_a_desk_brings_as_the_platform_does() {
    let world = catalogued();
    world.commit();
    let people = |arguments: &[&str]| {
        let run = world.run(
            &[
                &["access", "--user", "ana@x.com", "--format", "csv"],
                arguments,
            ]
            .concat(),
        );
        run.code(0).stdout
    };
    assert_eq!(people(&[]), people(&["--live"]).replace(",never\n", ",\n"));
    world
        .run(&["access", "--column", "CPF"])
        .code(1)
        .says("no column CPF in catalogue.yaml");

    world.edit("horus.yaml", "[Comercial]", "[Comercial, RH]");
    let access = |run: Run| -> Value { run.json()["tenants"][0]["access"].clone() };
    let offline = access(world.run(&["diff", "--base", "HEAD", "--format", "json"]));
    assert!(
        offline.to_string().contains("Folha de Pagamento"),
        "{offline}"
    );
    assert_eq!(offline, access(world.plan(&[])));
}

#[test]
fn a_tenant_that_is_not_listed_is_checked_against_all_entries() {
    let grant =
        "{ groups: { G: { desks: [Vazia], tables: { Vendas: { filters: { LOJA: A1 } } } } } }";
    let validate = |key: &str| sample(&format!("{key}: {grant}")).run(&["validate"]);
    validate("nova").code(0);
    validate("matriz")
        .code(1)
        .says("no desk Vazia")
        .says("A1 is not one");
    let typo = sample(&format!("nova: {}", grant.replace("Vazia", "Vazio")));
    typo.run(&["validate"]).code(1).says("did you mean Vazia?");
}

#[test]
fn each_revision_is_read_with_its_own_catalogue() {
    let grants = "{ Vendas: { hide_columns: [FOTO], filters: { LOJA: 1 } } }";
    let world = sample(&format!(
        "1234: {{ users: {{ a@x.com: {{ tables: {grants} }} }} }}"
    ));
    world.commit();
    // The product loses a column, and gains a second table called Vendas.
    world.edit(FILE, "          FOTO: other\n", "");
    world.edit(
        FILE,
        "      DW Comercial:",
        "      DW Novo: { Vendas: { X: text } }\n      DW Comercial:",
    );
    world.edit(
        "horus.yaml",
        "Vendas: { hide_columns: [FOTO],",
        "DW Comercial/Vendas: {",
    );
    let run = world
        .run(&["diff", "--base", "HEAD", "--format", "json"])
        .code(0)
        .never_says("base-invalid");
    let fields = &run.json()["tenants"][0]["changes"][0]["fields"];
    assert_eq!(fields.as_array().unwrap().len(), 1, "{fields}");
    assert_eq!(fields[0]["field"], "hide_columns");
}

#[test]
fn a_damaged_file_gets_an_error_with_its_place_and_can_be_written_again() {
    let world = catalogued();
    let sound = world.read(FILE);
    let line_of = |text: &str| 1 + sound.lines().position(|line| line.contains(text)).unwrap();
    for (old, new, says) in [
        ("DATA: date", "DATA: data", "did you mean date?"),
        ("META: number", "META:", "META has no value"),
        ("MARGEM: number", "LOJA: text", "LOJA is written twice"),
        ("[1234]", "[1234, 1234]", "1234 is written twice"),
        ("desks:", "mesas:", "has no key mesas"),
        ("VALOR: number", "VALOR: : number", "not valid YAML"),
    ] {
        world.write(FILE, sound.replace(old, new));
        world
            .run(&["validate"])
            .code(1)
            .says(says)
            .says(&format!("{FILE}:{}:", line_of(old)));
    }
    world
        .run(&["catalogue", "--tenant", "1234"])
        .code(1)
        .says("is damaged");
    world.run(&["catalogue"]).code(0);
    assert_eq!(world.read(FILE), sound);

    world.edit(FILE, "format: 1", "format: 2");
    world.run(&["catalogue"]).code(1).says("upgrade horus-sync");
    world.write(FILE, "");
    world
        .run(&["validate"])
        .code(1)
        .says("catalogue.yaml is empty");
}

#[test]
fn a_manifest_of_that_name_is_still_a_manifest() {
    let world = World::having("");
    let manifest = format!("tenants:\n{}", tenant("5678", ""));
    world.write(FILE, &manifest);
    world.run(&["validate"]).code(0).says("2 tenants");
    for text in [manifest.clone(), format!("{manifest}  oops: [")] {
        world.write(FILE, &text);
        world.run(&["catalogue"]).code(1).says("is a manifest");
        assert_eq!(world.read(FILE), text);
    }
    world.write(FILE, "products: []");
    world.write(".horusignore", FILE);
    world.run(&["validate"]).code(0);
    world.run(&["catalogue"]).code(1).says(".horusignore");
}

#[test]
fn import_writes_the_same_catalogue() {
    let world = catalogued();
    world.run(&["import", ".imported"]).code(0);
    assert_eq!(world.read(".imported/catalogue.yaml"), world.read(FILE));
    world.run(&["validate", ".imported"]).code(0);
}

#[test]
fn a_change_to_it_is_a_guard() {
    let world = World::having(STORE);
    world.commit();
    let guards = || {
        let run = world.run(&["diff", "--base", "HEAD", "--format", "json"]);
        let guards = run.code(0).json()["guards"].as_array().unwrap().clone();
        let told = |g: &Value| {
            format!(
                "{} {}:{} {}",
                g["weaker"], g["file"], g["line"], g["message"]
            )
        };
        Vec::from_iter(guards.iter().map(|guard| told(guard).replace('"', "")))
    };
    world.run(&["catalogue"]).code(0);
    assert_eq!(
        guards(),
        ["false catalogue.yaml:3 `catalogue.yaml` is added"]
    );
    world.commit();
    world.edit(FILE, "format: 1", "format: 1 # A comment is no change.");
    assert!(guards().is_empty());

    world.edit(FILE, "SALARIO: number", "CARGO: text");
    assert_eq!(
        guards(),
        [
            "true catalogue.yaml:5 `catalogue.yaml` changes for tenant 1234. Removed: `column SALARIO (number) of Funcionarios`. Added: `column CARGO (text) of Funcionarios`"
        ]
    );
    let comment = world.run(&["diff", "--base", "HEAD", "--format", "markdown"]);
    comment.says("**Weaker**").never_says("✅");
    std::fs::remove_file(world.path().join(FILE)).unwrap();
    assert!(guards()[0].starts_with("true catalogue.yaml:3 `catalogue.yaml` is deleted"));
}

#[test]
fn the_sandbox_serves_the_product_and_follows_edits_of_the_file() {
    let group = "groups: { G: { desks: [Vazia], hide_apps: [Avulso], tables: { Vendas: { hide_columns: [FOTO] } },
  functions: { suites: [bi, dw], allow: { dw_cubo: [read] } } } }";
    let new = "name: N, template: { line: Varejo, version: 7 }, agent: dedicated, credentials: { Oracle: { hostname: h } }";
    let world = sample(&format!(
        "1234: {{ {new}, {group} }}, \"007\": {{ {group} }}, matriz: {{ id: 2048, users: {{ a@x.com: {{}} }} }}"
    ));
    let converges = || {
        world.run(&["apply", "--sandbox", "--yes"]).code(0);
        let plan = world.run(&["plan", "--sandbox", "--detailed-exitcode"]);
        plan.code(0).never_says("catalogue-stale");
        let products = |file: CatalogueFile| {
            Vec::from_iter(file.listed.values().map(|entry| entry.product.clone()))
        };
        let before = load(world.path(), today()).catalogue.map(products);
        world.run(&["catalogue", "--sandbox"]).code(0);
        assert_eq!(load(world.path(), today()).catalogue.map(products), before);
    };
    converges();
    world.edit(FILE, "    Vazia: []", "    Vazia: [Novo]");
    world.edit(FILE, "      Financeiro: [Resumo]\n", "");
    world.edit(FILE, "VALOR: number", "CUSTO: number");
    converges();
}

#[test]
fn plan_trusts_the_platform_and_warns_of_a_stale_file() {
    let world = catalogued();
    world.plan(&[]).code(0).never_says("catalogue-stale");
    world.sandbox.add_desk("1234", "Compras").unwrap();
    world.sandbox.drop_table("1234", "Metas").unwrap();
    world.edit("horus.yaml", "[Comercial]", "[Comercial, Compras]");
    world.run(&["validate"]).code(1).says("no desk Compras");
    world.apply(&[]).says("catalogue-stale").says(
        "tenant 1234 differs from catalogue.yaml: only HorusBI has desk Compras; only the file has table Metas on DW Comercial",
    );
    world.edit("horus.yaml", "Vendas:", "Metas:");
    world.plan(&[]).code(1).says("catalogue-stale");
    world.run(&["catalogue"]).code(0);
    world.plan(&[]).code(1).never_says("catalogue-stale");
}

#[test]
fn the_samples_list_the_sandboxs_product_need_no_consent_and_show_no_clerk_a_salary() {
    let init = World::new();
    init.run(&["init"]).code(0);
    let examples = ["retail", "fleet", "lifecycle"].map(World::example);
    for mut world in examples.into_iter().chain([init]) {
        for secret in ["AGENT_TOKEN", "API_KEY_1234", "ERP_1234"] {
            world.set_env(&format!("HORUS_SECRET_{secret}"), "a-value");
        }
        world.run(&["validate"]).code(0).says("0 warnings");
        world.apply(&[]);
        world.run(&["catalogue"]).code(0).says("up to date");
        let salaries = world.run(&["access", "--column", "SALARIO", "--format", "csv"]);
        for row in salaries.code(0).stdout.lines().skip(1) {
            assert!(row.contains("desk RH of group Diretoria"), "{row}");
        }
    }
}
