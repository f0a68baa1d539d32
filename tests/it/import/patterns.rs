//! `import` finds what tenants share, and tells which of them differ.

use horus_sync::sandbox::Forms;
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::fleets::{
    OUT, chain, clinic, distributor, files, filtered, import, live, school, shown,
};

fn numbered(count: usize, make: fn(usize) -> Value) -> Vec<(usize, Value)> {
    (1..=count)
        .map(|number| (100 + number, make(number)))
        .collect()
}

fn remove(map: &mut Value, key: &str) {
    map.as_object_mut().unwrap().remove(key).unwrap();
}

#[test]
fn stores_become_a_list_and_people_become_rows() {
    let mut tenants = numbered(10, chain);
    for at in [1, 3] {
        remove(
            &mut tenants[at].1["groups"]["Loja 01"]["tables"]["Vendas"],
            "hide_columns",
        );
    }
    let odd = &mut tenants[1].1;
    remove(&mut odd["groups"]["Loja 02"]["tables"], "Metas");
    remove(&mut odd["users"]["rep1@c2.example"], "tables");
    odd["groups"]["Diretoria"]["desks"] = json!(["Comercial", "Financeiro", "RH"]);
    odd["groups"]["Auditoria"] = json!({ "desks": ["Financeiro"] });
    odd["users"]["rep2@c2.example"]["tables"]["Vendas"]["export"] = json!(true);
    odd["users"]["gerente01@c2.example"]["groups"] = json!(["Loja 01", "Diretoria"]);
    odd["users"]["gerente02@c2.example"]["groups"] = json!(["Loja 02", "Loja 03"]);
    remove(&mut tenants[4].1["groups"], "Regionais");
    remove(&mut tenants[4].1["users"], "regional@c5.example");
    let world = live(tenants);
    world
        .sandbox
        .add_to_admin_group("101", "dona@c1.example")
        .unwrap();

    let run = import(&world, &[]);
    assert_snapshot!(shown(&world, &run, &["101", "102", "105"]));

    let again = world.run(&["import", ".again"]).code(0);
    assert_eq!(again.stdout.replace(".again", OUT), run.stdout);
    let texts = |folder| Vec::from_iter(files(&world, folder).into_iter().map(|(_, text)| text));
    assert_eq!(texts(".again"), texts(OUT));
}

#[test]
fn two_templates_become_two_blueprints() {
    let mut tenants = numbered(5, chain);
    tenants.extend((6..=11).map(|number| (200 + number, distributor(number))));
    tenants.push((300, json!({ "groups": { "Único": { "desks": ["RH"] } } })));
    let world = live(tenants);
    let run = import(&world, &[]);
    assert_snapshot!(shown(&world, &run, &["206", "300"]));
}

#[test]
fn datamarts_values_and_groups_that_only_some_have_are_shared_too() {
    let mut tenants = numbered(8, clinic);
    for (_, tenant) in tenants.iter_mut().step_by(2) {
        let tables = json!({ "Metas": { "hide_columns": ["META"] } });
        tenant["groups"]["Conselho"] = json!({ "desks": ["Financeiro"], "tables": tables });
    }
    let world = live(tenants);
    let run = import(&world, &["--with-values"]);
    assert_snapshot!(shown(&world, &run, &["101", "102"]));
}

#[test]
fn names_can_hold_several_values_or_none_of_their_filters() {
    let world = live(numbered(6, school));
    let run = import(&world, &[]);
    assert_snapshot!(shown(&world, &run, &["102"]));
}

#[test]
fn one_tenant_and_tenants_with_nothing_in_common_come_out_plain() {
    let strangers = vec![(1, chain(1)), (2, distributor(2)), (3, clinic(3))];
    for tenants in [numbered(1, chain), strangers] {
        let world = live(tenants);
        import(&world, &[])
            .never_says("blueprint")
            .never_says("mistakes");
        for (path, text) in files(&world, OUT) {
            assert!(
                path.ends_with(".yaml") && !text.contains("extends"),
                "{path}: {text}"
            );
        }
    }
}

#[test]
fn what_a_cell_cannot_hold_is_written_in_yaml() {
    let names = [
        "=1+1", "@SUM(A1)", "Ana;=cmd", "-2", "#N/D", "NULL", "'007", "a\tb", "${x}",
    ];
    let mut tenants = numbered(names.len(), chain);
    for (number, name) in (1..).zip(names) {
        let users = &mut tenants[number - 1].1["users"];
        users[format!("dona@c{number}.example")]["name"] = json!(name);
        users[format!("rep1@c{number}.example")]["tables"]["Metas"] =
            filtered("REPRESENTANTE", name);
        users[format!("rep1@c{number}.example")]["tables"]["Vendas"] =
            filtered("REPRESENTANTE", name);
    }
    let users = &mut tenants[0].1["users"];
    users["+mais@c1.example"] = json!({ "name": "Mais", "groups": ["Diretoria"] });
    users["regional@c1.example"]["name"] = json!("Silva, \"Zé\"");
    let world = live(tenants);
    import(&world, &[]);

    for (number, name) in (1..).zip(names) {
        let rows = world.read(&format!("{OUT}/people/{}.csv", 100 + number));
        assert!(
            rows.contains(&format!("dona@c{number}.example,,Diretoria")),
            "{rows}"
        );
        assert!(!rows.contains(name) && !rows.contains("+mais"), "{rows}");
    }
    assert!(
        world
            .read(&format!("{OUT}/people/101.csv"))
            .contains(r#""Silva, ""Zé""""#)
    );
}

#[test]
fn a_key_that_is_no_file_name_gets_a_safe_one() {
    let keys = ["../con", "Ab_1", "ab-1", "Não: #1"];
    let world = live(keys.into_iter().zip((1..).map(chain)));
    import(&world, &[]);
    let sheets = files(&world, &format!("{OUT}/people"));
    assert_eq!(sheets.len(), 4);
    assert!(sheets.iter().any(|(path, _)| path.ends_with("/Ab_1.csv")));
}

#[test]
fn a_fleet_plans_clean_under_every_form_of_the_api_and_is_warned_once() {
    let world = live(numbered(4, chain));
    let mut without_grants = 0;
    for forms in Forms::each() {
        world.sandbox.set_forms(forms);
        let run = import(&world, &[]).says("4 tenants extend");
        let told = run.stderr.matches("does not show their grants").count();
        assert!(told <= 1, "{run}");
        let blueprint = world.read(&format!("{OUT}/blueprints/common.yaml"));
        assert!(blueprint.contains("Loja ${each}"), "{blueprint}");
        assert_eq!(
            told == 1,
            blueprint.contains("ignore: [tables]"),
            "{blueprint}"
        );
        without_grants += told;
        std::fs::remove_dir_all(world.path().join(OUT)).unwrap();
    }
    assert!(without_grants > 0);
}
