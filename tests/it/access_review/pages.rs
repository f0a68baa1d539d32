//! What the pages say, what they must not hold, and where they are written.

use std::fs;

use horus_sync::sandbox::{Failure, Fault};
use itertools::Itertools;
use serde_json::json;

use super::{SHOP, assert_page_says, review, words};
use crate::support::World;

#[test]
fn a_page_tells_each_persons_access_in_both_languages() {
    let world = World::having(SHOP);
    review(&world, &[]).code(0);
    assert_page_says(
        &world,
        &[
            "3 pessoas com acesso",
            "Ana Araújo ana@x.com Grupo: Loja 12 Vendas: somente a loja 12; não vê a coluna Margem; pode exportar",
            "Mesa: Comercial Aplicações: Funil de Vendas, Margens, Resumo (Comercial)",
            "Loja 02 1 pessoa somente a loja 02 todas as linhas",
        ],
    );
    review(&world, &["--lang", "en"]).code(0);
    let ana = "Vendas: only Loja 12; cannot see the column Margem; can export";
    assert_page_says(&world, &["3 people with access", ana]);
}

#[test]
fn every_filter_is_told_in_words_with_its_columns_label() {
    let cases = [
        ("LOJA: [10, 2, 1]", "somente as lojas 1, 2 e 10"),
        (
            "REGIAO: [Sul, 'Sul, Leste']",
            "somente as regiões Sul e “Sul, Leste”",
        ),
        ("REPRESENTANTE: 007", "somente o representante 007"),
        (
            "LOJA: 1, CANAL: Site",
            "somente o canal Site, nas linhas em que Loja é 1",
        ),
        (
            "LOJA: { not_in: [1, 2] }",
            "somente as linhas em que Loja não é 1 nem 2",
        ),
        ("CANAL: { ne: Site }", "em que Canal não é Site"),
        ("VALOR: [5, 7]", "em que Valor é 5 ou 7"),
        (
            "VALOR: { gt: 10.50, lte: 99 }",
            "em que Valor é maior que 10,5 e Valor é no máximo 99",
        ),
        (
            "DATA: { gte: 2026-03-04 }",
            "em que Data é a partir de 04/03/2026",
        ),
        (
            "DATA: { lt: 2026-03-04 }",
            "em que Data é anterior a 04/03/2026",
        ),
        (
            "DATA: { between: [2026-01-02, 2026-12-31] }",
            "Data vai de 02/01/2026 a 31/12/2026",
        ),
        (
            "VALOR: { not_between: [1, 2] }",
            "Valor está fora da faixa de 1 a 2",
        ),
        ("CANAL: { like: 'Lo%' }", "Canal começa com “Lo”"),
        ("CANAL: { not_like: '%ja%' }", "Canal não contém “ja”"),
        ("CANAL: { like: 'L_j%' }", "Canal segue o padrão “L_j%”"),
        ("CANAL: { is_null: true }", "Canal está em branco"),
    ];
    let user = |(n, (filters, _))| {
        format!("\n  u{n}@x.com: {{ tables: {{ Vendas: {{ filters: {{ {filters} }} }} }} }}")
    };
    let (users, long) = (
        cases.iter().copied().enumerate().map(user).join(""),
        (101..=130).join(", "),
    );
    let world = World::having(&format!(
        "groups:
  Rede: {{ tables: {{ Metas: {{ filters: {{ LOJA: [{long}] }} }} }} }}
users:{users}
  all@x.com: {{ groups: [Rede] }}
  two@x.com: {{ groups: [Rede], tables: {{ Metas: {{ filters: {{ LOJA: [1, 105, 106] }} }} }} }}"
    ));
    review(&world, &[]).code(0);
    assert_page_says(&world, &cases.map(|(_, words)| words));
    assert_page_says(
        &world,
        &[
            "Metas: somente as lojas 105 e 106 ",
            "somente as lojas 101, 102, 103, 104, 105 e outros 25 valores (lista 1,",
            &format!("Lista 1: {long} Como ler"),
        ],
    );
}

#[test]
fn the_grid_says_when_a_groups_members_have_filters_of_their_own() {
    let world = World::live_example("retail");
    review(&world, &[]).code(0);
    let group = "Representantes 1 pessoa sem filtro no grupo; todos os membros têm outro filtro";
    assert_page_says(&world, &[group]);
}

#[test]
fn a_filter_on_a_column_that_is_gone_is_a_doubt() {
    let world = World::having(SHOP);
    world.sandbox.drop_column("1234", "Vendas", "LOJA").unwrap();
    let run = review(&world, &[]).code(0);
    assert_eq!(
        run.json()["tenants"][0]["uncertain"],
        json!(["ana@x.com", "bia@x.com"])
    );
    assert_page_says(&world, &["uma coluna que não existe mais"]);
    assert!(!words(&world, "1234.html").contains("gone"));
}

#[test]
fn a_page_holds_no_staff_no_other_tenant_and_no_address() {
    let world = World::live_example("retail");
    // An offboarded member of staff is no longer protected, and is still not the customer's to see.
    let offboard = "settings:\n  offboard: [suporte@suaempresa.com.br]\n";
    world.edit("horus.yaml", "settings:\n", offboard);
    world.edit("horus.yaml", "*@suaempresa", "suporte@suaempresa");
    let decisions = "tenant,login,decision\n1234,suporte@suaempresa.com.br,remove\n";
    world.write("reviews/old.csv", decisions);
    review(&world, &[]).code(0).never_says("suaempresa");
    assert_page_says(&world, &["2 contas do fornecedor"]);
    let page = world.read("out/1234.html");
    let token = world.snapshot("1234").token;
    let hidden = [
        "suaempresa",
        "Suporte",
        "Consultor",
        "Equipe do",
        "Administradores",
        &token,
    ];
    let other = [
        "cliente 5678",
        "5678.html",
        "Mercado",
        "fabio",
        "Regional Sul",
        "index.html",
    ];
    for text in [&hidden[..], &other, &["http:", "https:", "src=", "url("]].concat() {
        assert!(!page.contains(text), "{text}");
    }
}

#[test]
fn no_page_is_written_until_the_staff_can_be_told_apart() {
    let world = World::having(SHOP);
    world.edit("horus.yaml", crate::support::SETTINGS, "");
    review(&world, &[]).code(1).says("protect-unset");
    assert!(!world.path().join("out").exists());
}

#[test]
fn names_values_and_notes_stay_text() {
    let world = World::having(
        "groups: { '<i>G': { tables: { Vendas: { filters: { LOJA: '<i>\"1' } } } } }
users: { a@x.com: { name: '</script><i>A', groups: ['<i>G'] } }",
    );
    let name = json!({ "login": "\"><i>@x.com", "nome": "B\u{202e}" });
    world.by_hand("1234", "POST", "/tenant/users", name);
    world.edit("horus.yaml", "Cliente 1234", "<i>Cliente");
    world.edit(
        "horus.yaml",
        "    users: {",
        "    keep: [users]\n    users: {",
    );
    world.apply(&[]);
    let header = "tenant,login,decision,note,reviewer";
    world.write(
        "reviews/a.csv",
        format!("{header}\n1234,a@x.com,remove,<i>,<i>\n"),
    );
    review(&world, &[]).code(0);
    for file in ["out/1234.html", "out/index.html"] {
        let page = world.read(file);
        assert!(page.contains("&#60;i&#62;Cliente"), "{file}");
        assert!(
            !page.contains("<i>") && !page.contains('\u{202e}'),
            "{file}"
        );
        assert_eq!(page.matches("</script>").count(), 1);
    }
}

#[test]
fn no_key_leads_out_of_the_folder_or_onto_another_page() {
    let world = World::new();
    world.declare("");
    let keys = [
        "../up",
        "a/b",
        "a_b",
        "INDEX",
        "nul",
        "Ab",
        "aB",
        "são#1",
        &"x".repeat(255),
    ];
    for (n, key) in keys.iter().enumerate() {
        let tenant = json!({ "nome": format!("Cliente {n}"), "external_id": key, "ativo": true });
        let token = world.sandbox.client_token();
        let (status, reply) = world.sandbox.call(token, "POST", "/tenants", tenant);
        assert!(status < 300, "{reply}");
    }
    let report = review(&world, &[])
        .code(0)
        .says("1234 does not exist")
        .json();
    let index = world.read("out/index.html");
    let tenants = report["tenants"].as_array().unwrap();
    for tenant in tenants {
        let [file, name] = ["page", "name"].map(|key| tenant[key].as_str().unwrap());
        assert!(words(&world, file).contains(name));
        let link = file.replace('~', "%7E").replace('ã', "%C3%A3");
        assert!(
            index.contains(&format!("href=\"{link}\">{name}<")),
            "{link}"
        );
    }
    let files = fs::read_dir(world.path().join("out")).unwrap();
    let files = files.map(|file| file.unwrap().file_name().to_ascii_lowercase());
    assert_eq!(files.unique().count(), keys.len() + 1);
    assert!(world.path().join("out/a_b.html").exists());

    let one = review(&world, &["--tenant", "a/b"]).code(0).json();
    assert!(tenants.contains(&one["tenants"][0]));
    review(&world, &["--tenant", "zz"])
        .code(1)
        .says("unmatched-tenant");
}

#[cfg(unix)]
#[test]
fn a_link_in_the_folder_is_replaced_and_not_followed() {
    let world = World::having(SHOP);
    world.write("precious.txt", "mine");
    fs::create_dir(world.path().join("out")).unwrap();
    std::os::unix::fs::symlink("../precious.txt", world.path().join("out/1234.html")).unwrap();
    review(&world, &[]).code(0);
    assert_eq!(world.read("precious.txt"), "mine");
    assert_page_says(&world, &["Ana Araújo"]);
}

#[test]
fn a_tenant_that_cannot_be_read_is_shown_as_such() {
    let world = World::live_example("retail");
    world.sandbox.set_faults(|request| {
        let is_hit = request.tenant.as_deref() == Some("5678") && request.path == "/tenant/groups";
        is_hit.then(|| Fault::before(Failure::Status(403)))
    });
    let run = review(&world, &[]).code(1).says("cannot read tenant 5678");
    assert_eq!(run.json()["tenants"].as_array().unwrap().len(), 1);
    let index = words(&world, "index.html");
    assert!(index.contains("Não foi possível ler") && index.contains("1 tenant não lido"));
    assert!(!world.read("out/index.html").contains("5678.html"));
    let text = world.run(&["review", "--out", "out"]).code(1);
    insta::assert_snapshot!(text.stdout.replace('\\', "/"));
}

#[test]
fn the_built_in_sandbox_has_last_logins_and_its_pages_say_that_they_are_made_up() {
    let world = World::example("fleet");
    world.run(&["apply", "--sandbox", "--yes"]).code(0);
    world
        .run(&["plan", "--sandbox", "--detailed-exitcode"])
        .code(0);
    let run = review(&world, &["--sandbox", "--tenant", "2001"]).code(0);
    assert_eq!(super::having(&run, "idle"), ["sergio@aurora.example"]);
    assert!(words(&world, "2001.html").contains("os últimos acessos são fictícios"));
}
