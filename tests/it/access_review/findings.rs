//! Who gets which finding, and what is said where it cannot be known.

use clap::ValueEnum;
use horus_sync::sandbox::GrantForm;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::{SHOP, assert_page_says, having, review, signed_in, words};
use crate::support::{World, today};

fn in_days(days: i64) -> jiff::civil::Date {
    today() + days.days()
}

fn in_brazil(days: i64) -> String {
    in_days(days).strftime("%d/%m/%Y").to_string()
}

#[test]
fn a_seat_is_idle_from_the_day_given() {
    let world = World::having(SHOP);
    signed_in(&world, "ana@x.com", 89);
    signed_in(&world, "bia@x.com", 90);
    let run = review(&world, &[]).code(0);
    assert_eq!(having(&run, "idle"), ["bia"]);
    assert_eq!(having(&run, "never-signed-in"), ["dora"]);
    let tenant = &run.json()["tenants"][0];
    let figures = ["seats", "idle_seats", "staff"].map(|key| &tenant[key]);
    assert_eq!(figures, [3, 2, 2]);
    assert_page_says(&world, &[&format!("{} há 90 dias", in_brazil(-90))]);
    // The list of tenants, then users, groups, tables and datamarts.
    assert_eq!(world.sandbox.counts(), (5, 0));
    let run = review(&world, &["--idle", "30"]);
    assert_eq!(having(&run, "idle"), ["ana", "bia"]);
}

#[test]
fn a_last_login_that_is_missing_or_unreadable_is_not_never() {
    let world = World::having(SHOP);
    world.sandbox.set_rewrite(|request, reply| {
        let users = reply["data"].as_array_mut().into_iter().flatten();
        for user in users.filter(|_| request.path == "/tenant/users") {
            match user["login"].as_str().unwrap() {
                "ana@x.com" => drop(user.as_object_mut().unwrap().remove("ultimo_login")),
                "bia@x.com" => user["ultimo_login"] = json!("ontem"),
                "dora@x.com" => user["ultimo_login"] = json!("2020-03-04 10:00:00"),
                _ => {}
            }
        }
    });
    let run = review(&world, &[]).code(0).says("everyone's last login");
    assert_eq!(having(&run, "never-signed-in"), [""; 0]);
    assert_eq!(having(&run, "idle"), ["dora"]);
    assert_eq!(run.json()["tenants"][0]["idle_seats"], Value::Null);
    assert_page_says(
        &world,
        &["Não informado", "04/03/2020", "? licenças sem uso"],
    );

    let access = |format| world.run(&["access", "--live", "--format", format]).code(0);
    let users = &access("json").json()["tenants"][0]["users"];
    let logins = [0, 2, 3].map(|index| users[index].get("last_login"));
    let dora = json!("2020-03-04T10:00:00Z");
    assert_eq!(logins, [None, Some(&Value::Null), Some(&dora)]);
    access("text").says("last login: 2020-03-04T10:00:00Z");
    access("csv").says(",last_login\n").says(",never\n");
}

#[test]
fn all_rows_counts_only_where_someone_else_is_filtered() {
    let world = World::having(SHOP);
    assert_eq!(having(&review(&world, &[]), "all-rows"), ["dora"]);
    assert_page_says(&world, &["Vê todas as linhas Em Vendas."]);
    world
        .sandbox
        .add_to_admin_group("1234", "ana@x.com")
        .unwrap();
    let run = review(&world, &[]);
    assert_eq!(having(&run, "admin"), ["ana"]);
    assert_eq!(having(&run, "all-rows"), ["ana", "dora"]);
    world
        .sandbox
        .add_to_admin_group("1234", "bia@x.com")
        .unwrap();
    assert_eq!(having(&review(&world, &[]), "all-rows"), [""; 0]);
}

#[test]
fn no_access_is_no_app_or_no_row() {
    let world = World::having(&format!(
        "{SHOP}
  both@x.com: {{ groups: [Loja 02, Loja 12] }}
  deskless@x.com: {{}}
  hidden@x.com: {{ desks: [RH], hide_apps: [Folha de Pagamento] }}"
    ));
    let run = review(&world, &[]).code(0);
    assert_eq!(having(&run, "no-access"), ["both", "deskless", "hidden"]);
    let phrases = ["Vendas: nenhuma linha", "Não tem nenhuma Aplicação."];
    assert_page_says(&world, &phrases);
}

#[test]
fn expiring_is_access_that_ends_or_widens_within_thirty_days() {
    let (soon, late) = (in_days(30), in_days(31));
    let filter =
        |day| format!("tables: {{ Vendas: {{ filters: {{ LOJA: 1 }}, expires: {day} }} }}");
    let (ends_soon, ends_late) = (filter(soon), filter(late));
    let world = World::having(&format!(
        "users:
  ends@x.com: {{ {ends_soon} }}
  later@x.com: {{ desks: [Comercial], {ends_late}, until: {late} }}
  leaves@x.com: {{ desks: [Comercial], {ends_soon}, until: {soon} }}
  same@x.com: {{ desks: [Comercial], tables: {{ Vendas: {{ expires: {soon} }} }} }}
  widens@x.com: {{ desks: [Comercial], {ends_soon} }}"
    ));
    let run = review(&world, &[]).code(0);
    assert_eq!(having(&run, "expiring"), ["ends", "leaves", "widens"]);
    let day = in_brazil(30);
    assert_page_says(
        &world,
        &[
            &format!("Depois de {day}, perde acesso em Vendas."),
            &format!("Prazo próximo Tem acesso até {day}."),
            &format!(
                "Depois de {day}, passa a ver mais: Vendas, todas as linhas (antes, somente a loja 1)."
            ),
        ],
    );
    world.edit(
        "horus.yaml",
        &format!("until: {late}"),
        &format!("until: {}", in_days(-1)),
    );
    assert!(having(&review(&world, &[]), "expiring").contains(&"later".into()));
    assert_page_says(&world, &["A remoção já foi pedida e ainda não foi feita."]);
}

#[test]
fn changed_is_seeing_more_than_the_history_had() {
    let world = World::having(SHOP);
    let since = Timestamp::now().to_string();
    world.edit("horus.yaml", "hide_columns: [MARGEM], ", "");
    world.edit("horus.yaml", "LOJA: 02 }", "LOJA: 02, CANAL: Site }");
    world.edit(
        "horus.yaml",
        "      dora@",
        "      new@x.com: { groups: [Loja 02] }\n      dora@",
    );
    world.apply(&[]);
    assert_eq!(having(&review(&world, &[]), "changed"), [""; 0]);
    let run = review(&world, &["--since", &since]).code(0);
    assert_eq!(having(&run, "changed"), ["ana", "new"]);
    assert_page_says(
        &world,
        &["Agora: coluna Margem em Vendas.", "Não tinha acesso antes."],
    );

    // Every desk opens a new table, though nobody's rights changed.
    let columns = [("LOJA", "String")];
    (world.sandbox.add_table("1234", "Notas", &columns)).unwrap();
    let run = review(&world, &["--since", &since]).code(0);
    assert_eq!(having(&run, "changed"), ["ana", "bia", "dora", "new"]);

    // The history knows that the tenant was created later.
    let run = review(&world, &["--since", "2020-01-01"]).code(0);
    assert_eq!(
        having(&run.never_says("does not go back"), "changed").len(),
        4
    );
    std::fs::remove_dir_all(world.path().join(".horus-sync/history")).unwrap();
    let run = review(&world, &["--since", "2020-01-01"]).code(0);
    assert_eq!(having(&run.says("does not go back"), "changed"), [""; 0]);
    assert_page_says(&world, &["Não há registro dos acessos em 01/01/2020."]);
}

#[test]
fn grants_that_are_not_shown_are_never_told_as_certain() {
    for form in GrantForm::value_variants() {
        let world = World::new();
        world.sandbox.set_forms(*form);
        world.declare(SHOP);
        world.apply(&[]);
        let uncertain = || review(&world, &[]).code(0).json()["tenants"][0]["uncertain"].take();
        let is_shown = matches!(form, GrantForm::Structured | GrantForm::Verbose);
        let has_ana = uncertain()
            .as_array()
            .unwrap()
            .contains(&json!("ana@x.com"));
        assert_eq!(has_ana, !is_shown, "{form:?}");
        let text = words(&world, "1234.html");
        assert!(text.contains("Vendas: somente a loja 12"), "{form:?}");
        assert_eq!(text.contains("Acesso não confirmado"), !is_shown);
        let is_sql = matches!(form, GrantForm::Sql | GrantForm::SqlFiltered);
        assert_eq!(text.contains("não informa quem pode exportar"), is_sql);
        if is_shown {
            continue;
        }
        std::fs::remove_file(world.path().join(".horus-sync/receipts.json")).unwrap();
        assert_eq!(uncertain(), json!(["ana@x.com", "bia@x.com", "dora@x.com"]));
        assert_page_says(&world, &["Vendas: não se sabe", "não informa os filtros"]);
        let text = words(&world, "1234.html");
        assert!(!text.contains("somente a loja") && !text.contains("Nada chamou"));
        assert!(words(&world, "index.html").contains("Acesso não confirmado: 3"));
    }
}
