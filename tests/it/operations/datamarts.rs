//! Datamarts, through plan, apply, access and import.

use horus_sync::sandbox::{Failure, Fault};

use super::*;
use crate::support::judge::assert_never_over_exposed;

const PEOPLE: &str = "\
groups: { Sul: { desks: [Comercial] } }
users: { ana@x.com: { groups: [Sul] }, bia@x.com: { desks: [Comercial] } }
";

const DATAMART: &str = "\
datamarts:
  Comercial:
    tables: [Vendas, Metas]
    owners: [bia@x.com]
    groups: { Sul: { Vendas: { filters: { REGIAO: Sul }, hide_columns: [MARGEM] } } }
    users: { bia@x.com: { Metas: { filters: { LOJA: [01, 02] }, expires: 2099-12-31 } } }";

fn whole() -> String {
    format!("{PEOPLE}{DATAMART}")
}

#[test]
fn one_is_created_with_its_people_and_nobody_sees_too_much_meanwhile() {
    let world = World::having("");
    let before = world.snapshot("1234");
    world.sandbox.set_history(true);
    world.declare(&whole());
    world.apply(&[]);
    let (after, history) = (world.snapshot("1234"), world.sandbox.history());
    assert_never_over_exposed(
        &before,
        history.iter().flat_map(|step| &step.tenant),
        &after,
    );

    let datamart = after.datamart("Comercial").unwrap();
    assert!(
        datamart.tables.iter().eq(["Metas", "Vendas"]) && datamart.owners.iter().eq(["bia@x.com"])
    );
    let (sales, goals) = (
        &datamart.groups["Sul"]["Vendas"],
        &datamart.users["bia@x.com"]["Metas"],
    );
    assert_eq!(sales.filters[0].to_string(), "REGIAO = Sul");
    assert!(sales.hidden_columns.iter().eq(["MARGEM"]));
    assert_eq!(goals.filters[0].to_string(), "LOJA IN 01, 02");
    assert_eq!(goals.expires.unwrap().to_string(), "2099-12-31");
}

#[test]
fn a_new_user_who_cannot_be_shut_gets_no_row_that_their_group_filters_out() {
    let group = "groups: { Sul: { tables: { Vendas: { filters: { REGIAO: Sul } } } } }";
    let world = World::having(group);
    let before = world.snapshot("1234");
    world.sandbox.set_history(true);
    world.declare(&format!(
        "{group}
users: {{ ana@x.com: {{ groups: [Sul], ignore: [tables] }} }}
datamarts:
  Comercial:
    tables: [Vendas]
    users: {{ ana@x.com: {{ Vendas: {{ filters: {{ LOJA: 12 }} }} }} }}"
    ));
    world.apply(&[]);
    let (after, history) = (world.snapshot("1234"), world.sandbox.history());
    let between = history.iter().flat_map(|step| &step.tenant);
    assert_never_over_exposed(&before, between, &after);
    let grant = &after.datamart("Comercial").unwrap().users["ana@x.com"]["Vendas"];
    assert!(grant.allowed && after.users["ana@x.com"].rights.grants.is_empty());
}

#[test]
fn a_grant_that_is_dropped_becomes_a_block_and_can_come_back() {
    let world = World::having(&whole());
    world.edit(
        "horus.yaml",
        "{ Sul: { Vendas: { filters: { REGIAO: Sul }, hide_columns: [MARGEM] } } }",
        "{}",
    );
    assert_eq!(
        world.plan(&[]).listed("access", &["user", "verdict"]),
        ["ana@x.com narrower"]
    );
    world.apply(&[]).says("Vendas: REGIAO = Sul → no access");
    let grant =
        || world.snapshot("1234").datamart("Comercial").unwrap().groups["Sul"]["Vendas"].clone();
    assert!(!grant().allowed);
    world.declare(&whole());
    world.apply(&[]);
    assert!(grant().allowed && grant().filters.len() == 1);
}

#[test]
fn grants_that_no_manifest_declares_count_in_the_access_report() {
    let world = World::having(&whole());
    world.declare(PEOPLE);
    world.assert_converged();
    assert!(sent(&world, "/tenant/datamart").is_empty());
    let audit = world
        .run(&["access", "--live", "--user", "ana@x.com"])
        .code(0);
    audit.says("REGIAO = Sul").says("datamart Comercial");

    world.edit("horus.yaml", "{ groups: [Sul] }", "{ desks: [Comercial] }");
    assert_eq!(world.plan(&[]).code(3).risks(), ["unfilter:1234:ana@x.com"]);
}

#[test]
fn access_reads_them_from_the_manifest_and_import_writes_them_back() {
    let world = World::having(&whole());
    let audit = world.run(&["access", "--user", "bia@x.com", "--table", "Metas"]);
    audit
        .code(0)
        .says("LOJA IN (01, 02)")
        .says("datamart Comercial");
    world.run(&["import", ".in"]).code(0);
    assert!(world.read(".in/tenants/1234.yaml").contains("REGIAO: Sul"));
    world.run(&["plan", ".in", "--detailed-exitcode"]).code(0);
}

#[test]
fn a_lost_answer_does_not_make_a_second_datamart() {
    let world = World::having(PEOPLE);
    world.declare(&whole());
    let lose = || Fault::after(Failure::Drop);
    world
        .sandbox
        .set_faults(move |r| (r.write_number == Some(1)).then(lose));
    world.apply(&[]);
    assert_eq!(world.writes()[0], "POST /tenant/datamart");
    assert_eq!(world.snapshot("1234").datamarts.len(), 1);
}

#[test]
fn an_owner_who_leaves_and_a_group_that_is_renamed_converge() {
    let world = World::having(&whole());
    let renamed = whole().replace("Sul: { desks", "Sudeste: { previously: [Sul], desks");
    let renamed = renamed
        .replace("groups: [Sul]", "groups: [Sudeste]")
        .replace("{ Sul: {", "{ Sudeste: {");
    let kept = renamed
        .lines()
        .filter(|line| !line.starts_with("    users"));
    let body = itertools::join(kept, "\n").replace("[bia@x.com]", "[ana@x.com]");
    world.declare(&body.replace(
        "bia@x.com: { desks: [Comercial] }",
        "bia@x.com: { deleted: true }",
    ));
    world.apply(&[]);
    let tenant = world.snapshot("1234");
    let datamart = tenant.datamart("Comercial").unwrap();
    assert!(
        datamart.owners.iter().eq(["ana@x.com"]) && datamart.groups["Sudeste"]["Vendas"].allowed
    );
}

#[test]
fn what_the_datamart_api_cannot_express_is_a_validation_error() {
    let world = World::new();
    for (old, new, words) in [
        (
            "REGIAO: Sul",
            "REGIAO: { like: S% }",
            "a datamart cannot filter with LIKE",
        ),
        (
            "REGIAO: Sul",
            "REGIAO: { not_in: [a, b] }",
            "cannot filter with NOT IN",
        ),
        (
            "REGIAO: Sul",
            "REGIAO: { is_null: true }",
            "cannot filter with IS NULL",
        ),
        (
            "hide_columns: [MARGEM]",
            "show_unlinked: false",
            "show_unlinked",
        ),
        ("[Vendas, Metas]", "[Metas]", "does not hold table Vendas"),
        ("[bia@x.com]", "[bya@x.com]", "did you mean bia@x.com"),
    ] {
        world.declare(&whole().replace(old, new));
        world.run(&["validate"]).code(1).says(words);
    }
}

#[test]
fn a_block_that_an_interrupted_apply_left_half_written_is_finished() {
    let world = World::having(
        "groups: { Sul: { tables: { Vendas: { filters: { REGIAO: Sul } } } } }
users: { ana@x.com: { groups: [Sul] } }",
    );
    world.declare(
        "groups: { Sul: { hide_apps: [Margens] } }
users: { ana@x.com: { desks: [Comercial] } }
datamarts: { Comercial: { tables: [Vendas], users: { ana@x.com: { Vendas: { allowed: false } } } } }",
    );
    let filters = || {
        let tenant = world.snapshot("1234");
        let block = &tenant.datamart("Comercial").unwrap().users["ana@x.com"]["Vendas"];
        assert!(!block.allowed);
        block.filters.len()
    };
    let refusal = || Fault::before(Failure::Status(400));
    (world.sandbox).set_faults(move |r| (r.to_string() == "PUT /tenant/users").then(refusal));
    let allow = ["--allow", "unfilter:*"];
    world.run(&["apply", "--yes", allow[0], allow[1]]).code(1);
    assert_eq!(filters(), 2, "the block in between shows no linked row");

    world.sandbox.clear_faults();
    world.apply(&allow);
    assert_eq!(filters(), 0);
}
