//! Edits of a tenant's own entry, in the style in which it is written.

use serde_json::json;

use super::{Console, edits, live, pull, run, shop};
use crate::support::World;

/// The tenant `t1`, whose other keys are `body`, indented by four spaces.
fn written(body: &str) -> World {
    let text = format!("tenants:\n  t1:\n    name: Cliente t1\n    extends: [base]\n{body}");
    live(&[("t1.yaml", text.as_bytes())])
}

#[test]
fn block_style_keeps_its_comments_and_quotes() {
    let world = written(
        "    users:
      # The owner.
      ana@x.com:
        name: 'Ana'  # as on her badge
        desks:
        - Comercial  # since May
        - RH

      # The accountant.
      bia@x.com:
        desks:  # asked for by Ana
          - RH
        hide_apps: Margens
      caio@x.com: {}  # a trainee
      davi@x.com:
        desks: [RH]
    # Nothing else.
",
    );
    let console = Console(&world, "t1");
    console.user(
        "ana@x.com",
        json!({ "name": "Ana D'Ávila", "desks": ["Comercial", "Financeiro"] }),
    );
    console.user(
        "bia@x.com",
        json!({ "desks": [], "hide_apps": ["Margens", "Funil de Vendas"] }),
    );
    console.user("caio@x.com", json!({ "desks": ["RH"] }));
    console.remove_user("davi@x.com");
    let tables = json!({ "Vendas": { "filters": [["LOJA", "=", "007"]] } });
    console.user(
        "eva@x.com",
        json!({ "desks": ["Comercial"], "tables": tables }),
    );
    insta::assert_snapshot!(pull(&world), @r#"
    t1.yaml
    -        name: 'Ana'  # as on her badge
    +        name: 'Ana D''Ávila'  # as on her badge
    -        - RH
    +        - Financeiro
    -        desks:  # asked for by Ana
    -          - RH
    -        hide_apps: Margens
    -      caio@x.com: {}  # a trainee
    -      davi@x.com:
    +        hide_apps: [Funil de Vendas, Margens]
    +      caio@x.com:  # a trainee
    +      eva@x.com:
    +        desks: [Comercial]
    +        tables:
    +          Vendas:
    +            filters: { LOJA: "007" }
    "#);
}

#[test]
fn flow_style_stays_flow_style() {
    let world = written(
        r#"    groups: { A: { desks: ["RH"] }, B: {}, C: {} }
    users: {
      ana@x.com: { groups: [A, B, C] },  # the owner
      bia@x.com: { desks: [RH] },
      caio@x.com: { tables: { Vendas: { filters: { VALOR: { between: [1, 5] }, LOJA: [01, 02] } } } }
    }
"#,
    );
    let console = Console(&world, "t1");
    console.group("A", json!({ "desks": ["RH", "Comercial"] }));
    console.delete_group("B");
    console.delete_group("C");
    console.remove_user("bia@x.com");
    let filters = json!([
        ["VALOR", "BETWEEN", ["5", "9"]],
        ["LOJA", "IN", ["01", "02", "03"]]
    ]);
    console.user(
        "caio@x.com",
        json!({ "tables": { "Vendas": { "filters": filters } } }),
    );
    console.user("eva@x.com", json!({ "groups": ["A"] }));
    insta::assert_snapshot!(pull(&world), @r#"
    t1.yaml
    -    groups: { A: { desks: ["RH"] }, B: {}, C: {} }
    +    groups: { A: { desks: ["RH", "Comercial"] } }
    -      ana@x.com: { groups: [A, B, C] },  # the owner
    -      bia@x.com: { desks: [RH] },
    -      caio@x.com: { tables: { Vendas: { filters: { VALOR: { between: [1, 5] }, LOJA: [01, 02] } } } }
    +      ana@x.com: { groups: [A] },  # the owner
    +      caio@x.com: { tables: { Vendas: { filters: { VALOR: { between: [5, 9] }, LOJA: [01, 02, 03] } } } },
    +      eva@x.com: { groups: [A] }
    "#);
}

const SHARED: &str = "    users:
      ana@x.com: &seller
        desks: &desks [Comercial]
        hide_apps: [Margens]
      bia@x.com: *seller
      caio@x.com:
        <<: *seller
        name: Caio
      davi@x.com: { desks: *desks }
";

#[test]
fn an_edit_never_goes_through_an_alias() {
    let world = written(SHARED);
    let console = Console(&world, "t1");
    console.user("bia@x.com", json!({ "desks": ["RH"] }));
    console.user("caio@x.com", json!({ "hide_apps": [] }));
    console.user("davi@x.com", json!({ "desks": ["Comercial", "RH"] }));
    insta::assert_snapshot!(pull(&world), @r"
    t1.yaml
    -      bia@x.com: *seller
    +      bia@x.com:
    +        <<: *seller
    +        desks: [RH]
    -        <<: *seller
    -      davi@x.com: { desks: *desks }
    +        desks: [Comercial]
    +      davi@x.com: { desks: [Comercial, RH] }
    ");
}

#[test]
fn an_anchor_that_changes_or_goes_moves_to_its_first_alias() {
    let world = written(SHARED);
    Console(&world, "t1").user("ana@x.com", json!({ "desks": ["Comercial", "RH"] }));
    insta::assert_snapshot!(pull(&world), @r"
    t1.yaml
    -      ana@x.com: &seller
    -        desks: &desks [Comercial]
    +      ana@x.com:
    +        desks: [Comercial, RH]
    -      bia@x.com: *seller
    +      bia@x.com: &seller { desks: [Comercial], hide_apps: [Margens] }
    -      davi@x.com: { desks: *desks }
    +      davi@x.com: { desks: &desks [Comercial] }
    ");

    let world = written(SHARED);
    Console(&world, "t1").remove_user("ana@x.com");
    Console(&world, "t1").remove_user("bia@x.com");
    insta::assert_snapshot!(pull(&world), @r"
    t1.yaml
    -      ana@x.com: &seller
    -        desks: &desks [Comercial]
    -        hide_apps: [Margens]
    -      bia@x.com: *seller
    -        <<: *seller
    +        <<: &seller { desks: [Comercial], hide_apps: [Margens] }
    -      davi@x.com: { desks: *desks }
    +      davi@x.com: { desks: &desks [Comercial] }
    ");
}

#[test]
fn line_ends_marks_and_indentation_are_the_files_own() {
    let text = |rest: &str| {
        let start = "\u{feff}tenants:\n    t1:\n        name: Cliente\u{200e} t1\n        extends: [base]\n        users:\n            ana@x.com: {}";
        format!("{start}{rest}").replace('\n', "\r\n")
    };
    let world = live(&[("t1.yaml", text("").as_bytes())]);
    Console(&world, "t1").user("bia@x.com", json!({ "desks": ["RH"] }));
    pull(&world);
    assert_eq!(
        world.read("t1.yaml"),
        text("\n            bia@x.com:\n                desks: [RH]")
    );
}

#[test]
fn any_name_reads_back_as_it_is() {
    let world = written("    groups: { A: {} }\n    users:\n      ana@x.com: { groups: [A] }\n");
    let console = Console(&world, "t1");
    let names = [
        "${x}",
        "a: b # c",
        "[1], {2}",
        "null",
        "007",
        "<<",
        "*a",
        "it's \"so\" \\",
    ];
    for name in names {
        console.group(name, json!({}));
    }
    console.user("ana@x.com", json!({ "groups": names }));
    insta::assert_snapshot!(pull(&world), @r#"
    t1.yaml
    -    groups: { A: {} }
    +    groups: { A: {}, "$${x}": {}, "*a": {}, "007": {}, "<<": {}, "[1], {2}": {}, "a: b # c": {}, "it's \"so\" \\": {}, "null": {} }
    -      ana@x.com: { groups: [A] }
    +      ana@x.com: { groups: ["$${x}", "*a", "007", "<<", "[1], {2}", "a: b # c", "it's \"so\" \\", "null"] }
    "#);
}

#[test]
fn a_renamed_group_is_renamed_wherever_it_is_named() {
    let world = written(
        "    groups:
      Vendas:
        desks: [Comercial]  # and nothing else
      Outros: {}
    users:
      ana@x.com: { groups: [vendas, Outros] }
    datamarts:
      Lojas:
        tables: [Vendas]
        owners: [ana@x.com]
        groups:
          Vendas: { Vendas: { export: true } }
",
    );
    Console(&world, "t1").group("Vendas", json!({ "name": "Comercial" }));
    insta::assert_snapshot!(pull(&world), @r"
    t1.yaml
    -      Vendas:
    +      Comercial:
    +        previously: [Vendas]
    -      ana@x.com: { groups: [vendas, Outros] }
    +      ana@x.com: { groups: [Comercial, Outros] }
    -          Vendas: { Vendas: { export: true } }
    +          Comercial: { Vendas: { export: true } }
    ");
}

#[test]
fn a_datamarts_tables_owners_and_grants_are_pulled() {
    let world = written(
        "    users: { ana@x.com: {}, bia@x.com: {}, caio@x.com: {} }
    datamarts:
      Lojas:
        tables: [Vendas]
        owners: [ana@x.com, caio@x.com]
        users:
          bia@x.com:
            Vendas: { filters: { LOJA: 01 } }
          caio@x.com: { Vendas: {} }
",
    );
    let (console, tenant) = (Console(&world, "t1"), world.snapshot("t1"));
    let id = tenant.datamart("Lojas").unwrap().id;
    let [sales, goals] = ["Vendas", "Metas"].map(|name| tenant.tables[name].id);
    let [ana, bia] = ["ana@x.com", "bia@x.com"].map(|login| tenant.users[login].id);
    let tables = json!([{ "tableId": sales }, { "tableId": goals }]);
    let datamart =
        json!({ "id": id, "nome": "Lojas", "dm_tables": tables, "owners": [{ "userId": bia }] });
    console.call("POST", "/tenant/datamart", datamart);
    for (user, table, store) in [(bia, sales, "02"), (ana, goals, "03")] {
        let filters = json!([{ "column": "LOJA", "operator": "=", "value": store }]);
        let grant = json!({ "userId": user, "tableId": table, "allowed": true, "allow_export": false, "filters": filters });
        console.call("POST", &format!("/tenant/datamart/{id}/user"), grant);
    }
    console.remove_user("caio@x.com");
    insta::assert_snapshot!(pull(&world), @r#"
    t1.yaml
    -    users: { ana@x.com: {}, bia@x.com: {}, caio@x.com: {} }
    +    users: { ana@x.com: {}, bia@x.com: {} }
    -        tables: [Vendas]
    -        owners: [ana@x.com, caio@x.com]
    +        tables: [Vendas, Metas]
    +        owners: [bia@x.com]
    -            Vendas: { filters: { LOJA: 01 } }
    -          caio@x.com: { Vendas: {} }
    +            Vendas: { filters: { LOJA: 02 } }
    +          ana@x.com:
    +            Metas:
    +              filters: { LOJA: "03" }
    "#);
}

#[test]
fn what_the_manifests_leave_to_the_console_is_not_pulled() {
    let world = written("    keep: [users]\n    users:\n      ana@x.com: { ignore: [desks] }\n");
    let console = Console(&world, "t1");
    console.user("ana@x.com", json!({ "desks": ["RH"] }));
    console.user("bia@x.com", json!({ "desks": ["RH"] }));
    console.group("Novo", json!({}));
    assert_eq!(pull(&world), "");
}

#[test]
fn what_no_manifest_can_say_is_named_and_the_rest_is_pulled() {
    let world = shop();
    let console = Console(&world, "t1");
    let tables = json!({ "Vendas": { "filters": [["CANAL", "=", "Web"]] } });
    console.user("bia@x.com", json!({ "desks": ["RH"], "tables": tables }));
    world.sandbox.drop_column("t1", "Vendas", "CANAL").unwrap();
    world.forget_history();
    console.remove_user("caio@x.com");
    let made = edits(&world, || {
        drop(
            run(&world, &[])
                .code(1)
                .says("cannot pull user bia@x.com of tenant t1"),
        )
    });
    assert_eq!(made, "people/t1.csv\n-Caio;caio@x.com;Gerente;02;203\n");
}

#[test]
fn an_edit_that_would_break_another_tenant_is_refused() {
    let tenant = |key| {
        format!(
            "  {key}:\n    name: {key}\n    extends: [base]\n    users: {{ ana@x.com: {{ name: Ana }} }}\n"
        )
    };
    let world = live(&[(
        "all.yaml",
        format!("tenants:\n{}{}", tenant("t1"), tenant("t2")).as_bytes(),
    )]);
    Console(&world, "t1").user("ana@x.com", json!({ "name": "Ana Lima" }));
    let refused = || {
        drop(
            run(&world, &["--tenant", "t1"])
                .code(1)
                .says("cannot edit tenant t1"),
        )
    };
    assert_eq!(edits(&world, refused), "");
    assert_eq!(pull(&world).matches("Ana Lima").count(), 2);
}

#[cfg(unix)]
#[test]
fn no_file_is_written_unless_all_can_be() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};
    let world = shop();
    let [link, real] = ["t1.yaml", "t1.real"].map(|file| world.path().join(file));
    fs::rename(&link, &real).unwrap();
    symlink(&real, &link).unwrap();
    Console(&world, "t1").remove_user("ana@x.com");
    Console(&world, "t1").user("bia@x.com", json!({ "desks": ["RH"] }));
    let permit = |mode| fs::set_permissions(&real, fs::Permissions::from_mode(mode)).unwrap();
    permit(0o444);
    assert_eq!(
        edits(&world, || drop(
            run(&world, &[]).code(1).says("it is read-only")
        )),
        ""
    );

    permit(0o640);
    pull(&world);
    assert!(link.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_renamed_store_does_not_lend_its_new_name_to_a_later_filter() {
    let world = super::shop();
    Console(&world, "t1").group("Loja 02", json!({ "name": "Loja 05" }));
    pull(&world);
    assert!(world.read("t1.yaml").contains("stores: [01]"));

    let metas = r#"hide_columns: [MARGEM] }, Metas: { filters: { LOJA: "${each}" } }"#;
    world.edit("horus.yaml", "hide_columns: [MARGEM] }", metas);
    let plan = world.run(&["plan"]).code(0);
    plan.says("LOJA = 01").never_says("LOJA = 05");
}
