//! Edits that a spreadsheet's row or a param can say.

use encoding_rs::WINDOWS_1252;
use serde_json::{Value, json};

use super::{Console, PEOPLE, TENANT, live, pull, shop};
use crate::support::World;

fn stores(stores: &[&str]) -> Value {
    json!({ "Vendas": { "filters": [["LOJA", "IN", stores]] } })
}

fn with_people(bytes: &[u8]) -> World {
    live(&[("t1.yaml", TENANT.as_bytes()), ("people/t1.csv", bytes)])
}

fn people(world: &World) -> Vec<u8> {
    std::fs::read(world.path().join("people/t1.csv")).unwrap()
}

#[test]
fn people_who_come_move_and_go_are_rows() {
    let world = shop();
    let console = Console(&world, "t1");
    console.remove_user("ana@x.com");
    console.user("bia@x.com", json!({ "groups": ["Loja 02"] }));
    console.user("eva@x.com", json!({ "name": "Eva", "groups": ["Loja 01"] }));
    insta::assert_snapshot!(pull(&world), @r"
    people/t1.csv
    -Ana;ana@x.com;Diretor;;201
    -Bia;bia@x.com;Gerente;01;202
    +Bia;bia@x.com;Gerente;02;202
    +Eva;eva@x.com;Gerente;01;
    ");
}

#[test]
fn a_second_store_is_a_second_row_under_the_first() {
    let world = with_people(format!("{PEOPLE}Eva;eva@x.com;Diretor;;205\n").as_bytes());
    let console = Console(&world, "t1");
    console.user("davi@x.com", json!({ "tables": stores(&["01", "02"]) }));
    assert!(pull(&world).ends_with("\n+Davi;davi@x.com;Regional;02;\n"));
    assert!(
        world
            .read("people/t1.csv")
            .ends_with(";02;\nEva;eva@x.com;Diretor;;205\n")
    );
    world.apply(&[]);
    console.user("davi@x.com", json!({ "tables": stores(&["02"]) }));
    assert_eq!(
        pull(&world),
        "people/t1.csv\n-Davi;davi@x.com;Regional;01;204\n"
    );
}

#[test]
fn a_new_store_is_an_item_of_the_param() {
    let world = shop();
    let console = Console(&world, "t1");
    let grant = json!({ "filters": [["LOJA", "=", "03"]], "hide_columns": ["MARGEM"] });
    console.group(
        "Loja 03",
        json!({ "desks": ["Comercial"], "tables": { "Vendas": grant } }),
    );
    console.user("caio@x.com", json!({ "groups": ["Loja 03"] }));
    console.delete_group("Loja 02");
    insta::assert_snapshot!(pull(&world), @r"
    people/t1.csv
    -Caio;caio@x.com;Gerente;02;203
    +Caio;caio@x.com;Gerente;03;203
    t1.yaml
    -      stores: [01, 02]
    +      stores: [01, 03]
    ");
}

#[test]
fn what_no_row_can_say_is_an_exception_until_it_is_undone() {
    let world = shop();
    let console = Console(&world, "t1");
    console.user("bia@x.com", json!({ "desks": ["RH"] }));
    console.group(
        "Loja 01",
        json!({ "tables": { "Vendas": { "filters": [["LOJA", "=", "01"]] } } }),
    );
    insta::assert_snapshot!(pull(&world), @r"
    t1.yaml
    +    groups:
    +      Loja 01:
    +        tables:
    +          Vendas: { hide_columns: [] }
    +    users:
    +      bia@x.com:
    +        desks: [RH]
    ");

    world.apply(&[]);
    console.user("bia@x.com", json!({ "desks": [] }));
    let grant = json!({ "filters": [["LOJA", "=", "01"]], "hide_columns": ["MARGEM"] });
    console.group("Loja 01", json!({ "tables": { "Vendas": grant } }));
    pull(&world);
    assert_eq!(world.read("t1.yaml"), TENANT);
}

#[test]
fn a_file_keeps_its_encoding_title_quotes_and_line_ends() {
    let text = |rows: &str| {
        format!(
            "sep=,\r\nRelação de pessoas\r\n\r\nObs,Nome,EMAIL,Perfil,Loja\r\n\"duas\r\nlinhas\",João,joao@x.com,Diretor,\r\n{rows}"
        )
    };
    let old = text("até março, \"Conceição\",bia@x.com,gerente,=\"01\"");
    let new = text(
        "até março, \"Conceição\",bia@x.com,gerente,=\"02\"\r\n, \"Inês \"\"Né\"\", a nova\",ines@x.com,Gerente,=\"01\"",
    );
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| WINDOWS_1252.encode(text).0.into_owned(),
        |text| format!("\u{feff}{text}").into_bytes(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    for encode in encodings {
        let world = with_people(&encode(&old));
        let console = Console(&world, "t1");
        console.user("bia@x.com", json!({ "groups": ["Loja 02"] }));
        console.user(
            "ines@x.com",
            json!({ "name": "Inês \"Né\", a nova", "groups": ["Loja 01"] }),
        );
        let made = pull(&world);
        assert_eq!(people(&world), encode(&new), "{made}");
    }
}

#[test]
fn a_new_row_follows_the_header_above_it() {
    let world = with_people(
        format!("{PEOPLE}email;nome;ramal;loja;perfil\neva@x.com;Eva;205;;Diretor\n\n").as_bytes(),
    );
    Console(&world, "t1").user("gil@x.com", json!({ "name": "Gil", "groups": ["Loja 01"] }));
    assert_eq!(pull(&world), "people/t1.csv\n+gil@x.com;Gil;;01;Gerente\n");
}

#[test]
fn a_name_that_the_file_cannot_hold_goes_into_the_manifest() {
    let old = PEOPLE.replace("Ana", "Conceição");
    let world = with_people(&WINDOWS_1252.encode(&old).0);
    let console = Console(&world, "t1");
    for (login, name) in [
        ("eva@x.com", "=1+1"),
        ("gil@x.com", "Łukasz"),
        ("ivo@x.com", "João"),
    ] {
        console.user(login, json!({ "name": name, "groups": ["Diretoria"] }));
    }
    pull(&world);
    let rows = WINDOWS_1252.decode(&people(&world)).0.into_owned();
    assert!(
        rows.ends_with("João;ivo@x.com;Diretor;;\n") && !rows.contains(['=', '&', '?']),
        "{rows}"
    );
    let manifest = world.read("t1.yaml");
    assert!(
        manifest.contains("\"=1+1\"") && manifest.contains("Łukasz"),
        "{manifest}"
    );
}

fn two_tenants(param: &str, rows: &str) -> World {
    let tenant = |key| {
        format!(
            "  {key}:\n    name: Cliente {key}\n    extends: [shop]\n    params:\n      stores: [01, 02]\n      people: {param}\n"
        )
    };
    let tenants = format!("tenants:\n{}{}", tenant("t1"), tenant("t2"));
    live(&[
        ("all.yaml", tenants.as_bytes()),
        ("all.csv", rows.as_bytes()),
    ])
}

#[test]
fn in_a_file_for_the_fleet_a_row_goes_among_its_tenants_own() {
    let rows = "cliente\tnome\tE-mail\tperfil\tloja\nt1\tAna\tana@x.com\tDiretor\t\nt2\tBia\tbia@x.com\tGerente\t1\n";
    let param = r#"{ csv: all.csv, where: { cliente: "${tenant}" }, columns: { email: E-mail }, pad: { loja: 2 } }"#;
    let world = two_tenants(param, rows);
    Console(&world, "t1").user("eva@x.com", json!({ "name": "Eva", "groups": ["Loja 02"] }));
    Console(&world, "t2").user("bia@x.com", json!({ "groups": ["Diretoria"] }));
    insta::assert_snapshot!(pull(&world), @r"
    all.csv
    -t2	Bia	bia@x.com	Gerente	1
    +t1	Eva	eva@x.com	Gerente	02
    +t2	Bia	bia@x.com	Diretor	1
    ");
}

#[test]
fn a_row_that_two_tenants_use_is_not_edited_for_one() {
    let world = two_tenants("{ csv: all.csv }", PEOPLE);
    Console(&world, "t2").remove_user("bia@x.com");
    insta::assert_snapshot!(pull(&world), @r"
    all.yaml
    +    users:
    +      bia@x.com: { deleted: true }
    ");
}

#[test]
fn a_json_file_is_never_edited() {
    let tenant = format!("{TENANT}      people: {{ json: erp.json }}\n");
    let person = |name: &str| json!({ "nome": name, "email": format!("{name}@x.com"), "perfil": "Gerente", "loja": "01" });
    let people = json!([person("ana"), person("bia")]).to_string();
    let world = live(&[
        ("t1.yaml", tenant.as_bytes()),
        ("erp.json", people.as_bytes()),
    ]);
    let console = Console(&world, "t1");
    console.remove_user("ana@x.com");
    console.user("bia@x.com", json!({ "groups": ["Loja 02"] }));
    insta::assert_snapshot!(pull(&world), @r"
    t1.yaml
    +    users:
    +      ana@x.com: { deleted: true }
    +      bia@x.com:
    +        groups: [Loja 02]
    ");
}

#[test]
fn the_last_row_may_go() {
    let world = with_people(b"nome;email;perfil;loja\nAna;ana@x.com;Diretor;\n");
    Console(&world, "t1").remove_user("ana@x.com");
    insta::assert_snapshot!(pull(&world), @r"
    people/t1.csv
    -Ana;ana@x.com;Diretor;
    t1.yaml
    +      people: []
    ");
}

#[test]
fn a_list_of_maps_is_edited_like_a_file() {
    let tenant = format!(
        "{TENANT}      people:
        - nome: Ana   # the owner
          email: ana@x.com
          perfil: Gerente
          loja: 01
        - {{ nome: Bia, email: bia@x.com, perfil: Gerente, loja: 02 }}
"
    );
    let world = live(&[("t1.yaml", tenant.as_bytes())]);
    let console = Console(&world, "t1");
    console.user("ana@x.com", json!({ "groups": ["Loja 02"] }));
    console.user("eva@x.com", json!({ "name": "Eva", "groups": ["Loja 01"] }));
    insta::assert_snapshot!(pull(&world), @r#"
    t1.yaml
    -          loja: 01
    +          loja: 02
    +        - { email: eva@x.com, nome: Eva, perfil: Gerente, loja: "01" }
    "#);
}
