//! Groups and datamarts are followed by their ids.

use super::*;

const DATAMART: &str = "\
datamarts:
  Comercial:
    tables: [Vendas]
    owners: [bia@x.com]
    groups: { Loja 12: { Vendas: { filters: { LOJA: 12 } } } }
    users: { caio@x.com: { Vendas: { filters: { LOJA: 15 } } } }
";

#[test]
fn a_rename_is_one_edit() {
    let world = undoing();
    let id = Console(&world).group("Loja 12");
    Console(&world).rename("Loja 12", "Filial 12");
    let run = apply(&world, &[]).code(0);
    assert_eq!(edits(&run), ["undone update group Loja 12"]);
    assert_eq!(world.writes(), ["PUT /tenant/groups"]);
    assert_eq!(Console(&world).group("Loja 12"), id);
    world.assert_converged();
}

#[test]
fn two_groups_get_back_the_names_that_they_swapped() {
    let world = undoing();
    let (console, id) = (Console(&world), Console(&world).group("Loja 12"));
    for (old, new) in [("Loja 12", "x"), ("Loja 15", "Loja 12"), ("x", "Loja 15")] {
        console.rename(old, new);
    }
    world.apply(&[]);
    assert_eq!(world.writes(), ["PUT /tenant/groups"; 2]);
    assert_eq!(console.group("Loja 12"), id);
}

#[test]
fn a_group_that_keeps_its_new_name_still_gets_its_changes() {
    let world = keeping();
    Console(&world).rename("Loja 12", "Filial 12");
    // Another group then takes the old name.
    Console(&world).add_group("Loja 12");
    world.apply(&[]);
    world.edit("horus.yaml", "LOJA: 12", "LOJA: 13");
    world.edit(
        "horus.yaml",
        "caio@x.com: { groups: [Loja 15]",
        "caio@x.com: { groups: [Loja 12]",
    );
    world.apply(&[]);
    let filters = &rights_of(&world, "Filial 12").grants["Vendas"].filters;
    assert_eq!(filters[0].values, ["13"]);
    assert!(rights_of(&world, "Loja 12").grants.is_empty());
    assert_eq!(groups_of(&world, "caio@x.com").unwrap(), "Filial 12");
}

#[test]
fn a_group_that_was_deleted_and_made_again_is_the_same_group() {
    let world = undoing();
    Console(&world).delete_group("Pessoal");
    apply(&world, &[]).code(3);
    Console(&world).add_group("Pessoal");
    assert_only_held(
        &world,
        &["undo-edit:1234:Pessoal", "undo-edit:1234:bia@x.com"],
    );
}

fn rename_datamart(world: &World, name: &str) {
    let console = Console(world);
    let mut datamart = console.call("GET", "/tenant/datamart", Value::Null)["data"][0].take();
    datamart["nome"] = json!(name);
    console.call("POST", "/tenant/datamart", datamart);
}

#[test]
fn a_renamed_datamart_is_not_created_again() {
    for (mode, name) in [("undo", "Comercial"), ("keep", "Vendas 2027")] {
        let world = stores(
            GrantForm::Structured,
            &format!("{DATAMART}console_edits: {mode}"),
        );
        rename_datamart(&world, "Vendas 2027");
        world.edit("horus.yaml", "users: { caio@x.com", "users: { davi@x.com");
        world.apply(&[]);
        let datamarts = world.snapshot("1234").datamarts;
        assert_eq!(
            datamarts.iter().map(|each| &each.name).collect_vec(),
            [name]
        );
        world.apply(&[]);
    }
}

#[test]
fn a_block_in_a_datamart_is_not_lifted() {
    let world = stores(GrantForm::Structured, DATAMART);
    let grant = "caio@x.com: { Vendas: { ";
    Console(&world).edit(grant, &format!("{grant}allowed: false, "));
    assert_only_held(&world, &["undo-edit:1234:Comercial"]);
    world.apply(&["--allow", "undo-edit:1234:Comercial"]);
}

#[test]
fn a_grant_added_to_a_datamart_is_undone_or_kept() {
    for (mode, writes) in [("undo", 1), ("keep", 0)] {
        let world = stores(
            GrantForm::Structured,
            &format!("{DATAMART}console_edits: {mode}"),
        );
        Console(&world).edit(
            "users: { caio",
            "users: { bia@x.com: { Vendas: { export: true } }, caio",
        );
        let consents = ["--allow=undo-edit:1234:Comercial"];
        assert_eq!(edits(&apply(&world, &consents).code(0)).len(), 1);
        assert_eq!(world.writes().len(), writes);
        world.assert_converged();
    }
}

#[test]
fn a_removed_person_and_their_place_in_a_datamart_are_one_edit() {
    let world = stores(GrantForm::Structured, DATAMART);
    Console(&world).remove("caio@x.com");
    assert_only_held(&world, &["undo-edit:1234:caio@x.com"]);
    assert_eq!(edits(&world.plan(&[])), ["held delete user caio@x.com"]);
    world.apply(&["--allow", "undo-edit:1234:caio@x.com"]);
}

#[test]
fn what_leaves_the_product_is_no_edit() {
    let world = undoing();
    world.sandbox.drop_desk("1234", "RH").unwrap();
    world.sandbox.drop_column("1234", "Vendas", "LOJA").unwrap();
    let text = world.read("horus.yaml").replace("LOJA", "REPRESENTANTE");
    world.write("horus.yaml", text.replace("[RH]", "[Financeiro]"));
    assert_eq!(
        edits(&apply(&world, &["--allow=unfilter:*"]).code(0)),
        [""; 0]
    );
    world.assert_converged();
}

#[test]
fn an_edit_of_a_filter_is_seen_after_its_column_has_left() {
    let world = undoing();
    Console(&world).edit("LOJA: 12", "LOJA: 12, REPRESENTANTE: 7");
    world.sandbox.drop_column("1234", "Vendas", "LOJA").unwrap();
    let text = world.read("horus.yaml");
    world.write("horus.yaml", text.replace("LOJA", "REPRESENTANTE"));
    let run = world.plan(&["--allow=unfilter:*"]).code(3);
    assert_eq!(edits(&run), ["held update group Loja 12"]);
}
