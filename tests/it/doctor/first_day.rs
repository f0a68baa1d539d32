//! The steps of `docs/first-real-run.md`, on a server that does not show grants in full.

use horus_sync::sandbox::{GrantForm, Snapshot};
use serde_json::json;

use super::{LOGIN, as_vendor, results};
use crate::support::{World, today};

const TENANT: &str = "tenants/2002.yaml";
const NELSON: &str = "nelson@boavista.example";
const PAULA: &str = "paula@boavista.example";

/// The example fleet and a scratch tenant, with an empty folder.
fn platform(form: GrantForm) -> World {
    let world = World::live_example("fleet");
    as_vendor(
        &world,
        "POST",
        json!({ "nome": "Teste", "external_id": "teste", "ativo": true }),
    );
    std::fs::remove_dir_all(world.path()).unwrap();
    std::fs::create_dir(world.path()).unwrap();
    world.sandbox.set_forms(form);
    world
}

/// Writes `tables` in the place of the first `ignore: [tables]` after `entry`.
#[track_caller]
fn declare_grants(world: &World, file: &str, entry: &str, tables: &str) {
    let text = world.read(file);
    let (head, rest) = text
        .split_once(entry)
        .unwrap_or_else(|| panic!("no {entry} in {text}"));
    let rest = rest.replacen("ignore: [tables]", &format!("tables: {tables}"), 1);
    world.write(file, format!("{head}{entry}{rest}"));
}

/// Tenant 2002 owns its grants, and the filters of its representative are forgotten.
fn take_over(world: &World) {
    let managed = "blueprints/managed.yaml";
    world.write(
        managed,
        world
            .read("blueprints/common.yaml")
            .replace("  common:", "  managed:"),
    );
    let store = "filters: { LOJA: '${each}' }";
    let tables =
        format!("{{ Vendas: {{ {store}, hide_columns: [MARGEM] }}, Metas: {{ {store} }} }}");
    declare_grants(world, managed, "\"Loja ${each}\":", &tables);
    world.edit(TENANT, "extends: [common]", "extends: [managed]");
    for file in [managed, TENANT] {
        world.write(
            file,
            world.read(file).replace("ignore: [tables]", "tables: {}"),
        );
    }
}

fn set_consent(world: &World, token: Option<&str>) {
    let root = world.read("horus.yaml");
    let settings = root.split("allow:\n").next().unwrap();
    let allow = token
        .map_or_default(|token| format!("allow:\n  {token}: {}\n", today().tomorrow().unwrap()));
    world.write("horus.yaml", format!("{settings}{allow}"));
}

fn people(tenant: &Snapshot) -> String {
    format!("{:#?} {:#?}", tenant.users, tenant.groups)
}

/// Steps 1 to 6. They end with the grants that the tenant had, and with Git in charge of them.
fn adopt(form: GrantForm) -> World {
    let world = platform(form);
    let before = people(&world.snapshot("2002"));
    world.sandbox.clear_log();
    assert_eq!(
        results(&world.run(&["doctor", "--format=json"]).code(0))["grants-readable"],
        "fails"
    );
    world.run(&["import", "."]).code(0).says("ignore: [tables]");
    world.run(&["init", "--ci", "github"]).code(0);
    world.assert_converged();
    std::fs::remove_file(world.path().join("tenants/teste.yaml")).unwrap();
    assert_eq!(world.writes(), [""; 0]);

    world
        .run(&["doctor", "--scratch", "teste", "--login", LOGIN, "--yes"])
        .code(0);
    world.commit();
    world.git(&["ls-files"]).never_says(".horus-sync");
    world.sandbox.clear_log();
    world.apply(&[]);
    assert_eq!(world.writes(), [""; 0]);

    take_over(&world);
    let access = world
        .run(&["access", "--tenant=2002", "--table=Vendas"])
        .code(0)
        .stdout;
    assert!(
        access
            .lines()
            .any(|line| line.contains(PAULA) && line.contains("ALL ROWS")),
        "{access}"
    );
    if form == GrantForm::Sql {
        world
            .run(&["plan"])
            .code(3)
            .says("(today in HorusBI: Vendas: REPRESENTANTE = '07')");
        assert_eq!(
            world.plan(&[]).risks(),
            [
                "blind-write:2002".to_owned(),
                format!("unfilter:2002:{PAULA}")
            ]
        );
        world
            .run(&["apply", "--yes", "--allow=blind-write:*"])
            .code(3);
        assert_eq!(world.writes(), [""; 0]);
    }
    let own = "{ filters: { REPRESENTANTE: 07 } }";
    let paula = format!("{PAULA}:\n        tables: {{ Vendas: {own}, Metas: {own} }}");
    let tenant = world.read(TENANT);
    match tenant.split_once(&format!("{PAULA}:")) {
        Some((head, rest)) => world.write(
            TENANT,
            format!(
                "{head}{paula}{}",
                rest.replacen("        tables: {}\n", "", 1)
            ),
        ),
        None => world.write(TENANT, format!("{tenant}    users:\n      {paula}\n")),
    }

    // The pull request asks for the one consent that the merge needs.
    let diff = || world.run(&["diff", "--base=HEAD", "--format=json"]);
    assert_eq!(diff().code(3).risks(), ["blind-write:2002"]);
    set_consent(&world, Some("blind-write:2002"));
    diff().code(0);
    world.commit();
    world.apply(&[]).never_says("Trial");
    assert_eq!(people(&world.snapshot("2002")), before);
    assert!(
        world
            .sandbox
            .writes()
            .iter()
            .all(|write| write.tenant.as_deref() == Some("2002"))
    );
    set_consent(&world, None);
    world.commit();
    world
}

#[test]
fn from_a_new_token_to_the_first_review() {
    for form in [GrantForm::Absent, GrantForm::Sql] {
        println!("{form:?}");
        let world = adopt(form);
        world.by_hand(
            "2002",
            "PUT",
            "/tenant/users",
            json!({ "login": NELSON, "groups": [] }),
        );
        world
            .run(&["apply", "--yes"])
            .code(3)
            .says("undo-edit:2002:");
        assert!(world.snapshot("2002").users[NELSON].groups.is_empty());
        world.run(&["pull", "--tenant=2002"]).code(0);
        world.run(&["diff", "--base=HEAD"]).code(0).says(NELSON);
        world.apply(&[]);

        let out = tempfile::tempdir().unwrap();
        let review = ["review", "--lang=en", "--out", out.path().to_str().unwrap()];
        world.run(&review).code(0);
        let page = |key| std::fs::read_to_string(out.path().join(format!("{key}.html"))).unwrap();
        assert!(page("2002").contains("Representante 07") && page("2001").contains("not known"));
    }
}

#[test]
fn a_filter_that_is_added_in_the_console_is_read_as_sql_and_written_by_hand() {
    let world = adopt(GrantForm::Sql);
    let sales = &world.snapshot("2002").tables["Vendas"];
    let filter = json!({ "column": { "column_id": sales.columns["REGIAO"] }, "operator": "=", "value": "Sul" });
    let tables = json!([{ "tableId": sales.id, "filters": [filter], "show_unlinked": false }]);
    let marta = "marta@boavista.example";
    world.by_hand(
        "2002",
        "PUT",
        "/tenant/users",
        json!({ "login": marta, "tables": tables }),
    );
    let edited = people(&world.snapshot("2002"));

    // A consent that is left over from the takeover does not remove the filter, or stop the tenant.
    for consent in [None, Some("blind-write:2002")] {
        set_consent(&world, consent);
        world.run(&["plan"]).code(3).says("REGIAO = 'Sul'");
        world.run(&["apply", "--yes", "--pass-held-edits"]).code(0);
        world.run(&["pull"]).code(0);
        assert_eq!(people(&world.snapshot("2002")), edited);
    }
    let entry = format!(
        "    users:\n      {marta}: {{ tables: {{ Vendas: {{ filters: {{ REGIAO: Sul }} }} }} }}\n"
    );
    world.edit(TENANT, "    users:\n", &entry);
    world.apply(&[]);
    assert_eq!(people(&world.snapshot("2002")), edited);
}
