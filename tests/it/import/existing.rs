//! `import` into a folder that has manifests adds the tenants that they lack.

use insta::assert_snapshot;
use serde_json::json;

use super::fleets::{OUT, chain, clinic, files, import, live, make_live};
use crate::support::World;

#[test]
fn new_tenants_are_fitted_to_the_blueprints_and_nothing_else_is_touched() {
    let world = live((1..=5).map(|number| (number, chain(number))));
    import(&world, &[]);
    let before = files(&world, OUT);
    import(&world, &[]).says("no tenant to add");

    let mut odd = chain(6);
    odd["groups"]["Loja 01"]["tables"]["Vendas"]["hide_columns"] = json!([]);
    make_live(&world, [(6, odd), (7, clinic(7))]);
    world
        .run(&["import", OUT, "--tenant", "1"])
        .code(0)
        .says("no tenant to add");
    assert_eq!(world.sandbox.log().len(), 1);
    let run = import(&world, &[]).never_says("import-staff");

    let (old, new): (Vec<_>, Vec<_>) = files(&world, OUT)
        .into_iter()
        .partition(|file| before.contains(file));
    assert_eq!(old, before);
    let new: String = new
        .iter()
        .map(|(path, text)| format!("--- {path}\n{text}"))
        .collect();
    assert_snapshot!(run.stdout + &new);
}

#[test]
fn a_blueprint_that_a_person_wrote_gets_its_params_and_columns() {
    let mut world = World::live_example("fleet");
    let mut tenant = chain(1);
    tenant["groups"]["Diretoria"]["desks"] = json!(["Comercial", "Financeiro", "RH"]);
    tenant["variables"] =
        json!({ "CNPJ_EMPRESA": "01234567000190", "API_KEY": "marker", "OUTRA": "unasked" });
    tenant["credentials"] =
        json!({ "ERP": { "hostname": "10.0.0.9", "database": "erp", "username": "leitura" } });
    make_live(&world, [("9", tenant)]);

    let run = world
        .run(&["import", "."])
        .code(0)
        .says("HORUS_SECRET_API_KEY_9");
    let (entry, rows) = (world.read("tenants/9.yaml"), world.read("people/9.csv"));
    assert!(
        !entry.contains("marker") && !entry.contains("unasked"),
        "{entry}"
    );
    assert_snapshot!(format!("{run}{entry}{rows}"));

    world.edit(
        "tenants/9.yaml",
        "params:\n",
        "params:\n      email_domain: c1.example\n",
    );
    world.set_env("HORUS_SECRET_API_KEY_9", "marker");
    world.set_env("HORUS_SECRET_ERP_9", "password");
    let changes = world.plan(&[]).changes();
    let is_a_secret = |change: &String| change.ends_with("API_KEY") || change.ends_with("ERP");
    assert!(changes.iter().all(is_a_secret), "{changes:?}");
}

#[test]
fn a_blueprint_is_not_used_if_that_would_remove_something_that_was_left_out() {
    let mut tenant = chain(1);
    tenant["variables"] = json!({ "PLANO": "postgres://me:marker@db/erp" });
    let world = live([(1, tenant)]);
    let blueprint = "blueprints:\n  base:\n    variables: { PLANO: simples }\n    groups:\n      \
                     Diretoria: { desks: [Comercial, Financeiro] }\n      Regionais: { desks: [Comercial] }\n      \
                     Representantes: { desks: [Comercial], hide_apps: [Margens] }\n";
    world.write(
        &format!("{OUT}/horus.yaml"),
        format!("{}{blueprint}", crate::support::SETTINGS),
    );
    import(&world, &[]).says("1 of 1 tenant follows no pattern");
    let entry = world.read(&format!("{OUT}/tenants/1.yaml"));
    assert!(
        !entry.contains("extends") && !entry.contains("PLANO"),
        "{entry}"
    );
}

#[test]
fn the_root_file_says_who_is_left_out() {
    let world = live([(1, chain(1))]);
    let root = "settings:\n  protect:\n    users: ['*@suaempresa.com.br', 'rep*']\n    groups: [Diretoria]\n";
    world.write(&format!("{OUT}/horus.yaml"), root);
    import(&world, &[]);
    let entry = world.read(&format!("{OUT}/tenants/1.yaml"));
    assert!(
        entry.contains("dona@") && !entry.contains("rep1@") && !entry.contains("Diretoria"),
        "{entry}"
    );
}
