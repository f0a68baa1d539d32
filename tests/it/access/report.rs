//! The access report that leads a plan.

use crate::support::World;
use crate::support::judge::assert_never_over_exposed;

const STORES: &str = "\
groups:
  Loja 02: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 02 }, export: true } } }
  Loja 12: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
";

fn verdicts(world: &World) -> Vec<String> {
    world.plan(&[]).listed("access", &["user", "verdict"])
}

#[test]
fn each_kind_of_edit_gets_its_verdict() {
    let ana = |grant| format!("users: {{ ana@x.com: {{ tables: {{ Vendas: {grant} }} }} }}");
    let world = World::having(&ana("{ filters: { LOJA: [01, 02], VALOR: { lt: 100 } } }"));
    for (grant, verdict) in [
        ("{ filters: { LOJA: 01, VALOR: { lt: 100 } } }", "narrower"),
        (
            "{ filters: { LOJA: [01, 02], VALOR: { lt: 20 } } }",
            "narrower",
        ),
        (
            "{ filters: { LOJA: [01, 02], VALOR: { lte: 100 } } }",
            "wider",
        ),
        (
            "{ filters: { LOJA: { ne: 03 }, VALOR: { lt: 100 } } }",
            "wider",
        ),
        (
            "{ filters: { LOJA: [02, 03], VALOR: { lt: 100 } } }",
            "mixed",
        ),
        (
            "{ filters: { LOJA: { like: '0%' }, VALOR: { lt: 100 } } }",
            "unknown",
        ),
        (
            "{ filters: { LOJA: 01, VALOR: { lt: 100 } }, export: true }",
            "mixed",
        ),
        (
            "{ filters: { LOJA: [01, 02], VALOR: { lt: 100 } }, hide_columns: MARGEM }",
            "narrower",
        ),
        ("{ expires: 2020-01-01 }", "narrower"),
    ] {
        world.declare(&ana(grant));
        assert_eq!(
            verdicts(&world),
            [format!("ana@x.com {verdict}")],
            "{grant}"
        );
    }
}

#[test]
fn widenings_come_first_and_the_same_change_shares_a_line() {
    let world = World::having(&format!(
        "{STORES}users:
  ana@x.com: {{ groups: [Loja 02] }}
  bia@x.com: {{ groups: [Loja 02] }}
  caio@x.com: {{ groups: [Loja 12] }}
  davi@x.com: {{ groups: [Loja 12] }}
  zeca@x.com: {{ groups: [Loja 12], desks: [Comercial] }}"
    ));
    world.edit("horus.yaml", ", export: true", "");
    world.edit("horus.yaml", "groups: [Loja 12], desks", "desks");
    world.edit(
        "horus.yaml",
        "caio@x.com: { groups: [Loja 12]",
        "caio@x.com: { groups: [Loja 02]",
    );
    insta::assert_snapshot!(world.run(&["plan", "--allow", "unfilter:*"]));
}

#[test]
fn members_whom_no_manifest_declares_are_covered() {
    let world = World::having(&format!(
        "{STORES}users: {{ ana@x.com: {{ groups: [Loja 12] }} }}"
    ));
    world.declare(&STORES.replace("{ filters: { LOJA: 12 } }", "{}"));
    let plan = world.plan(&[]).code(3);
    assert_eq!(plan.risks(), ["unfilter:1234:ana@x.com"]);
    assert_eq!(
        plan.listed("access", &["user", "verdict", "file", "line"]),
        ["ana@x.com wider horus.yaml 11"]
    );
}

#[test]
fn a_change_that_alters_nobodys_access_lists_nobody() {
    let world = World::having(&format!(
        "{STORES}users: {{ ana@x.com: {{ groups: [Loja 12] }} }}"
    ));
    world.edit(
        "horus.yaml",
        "[Loja 12] }",
        "[Loja 12], desks: [Comercial] }",
    );
    assert_eq!(world.plan(&[]).changes(), ["update user ana@x.com"]);
    assert_eq!(verdicts(&world), [""; 0]);
}

#[test]
fn losing_the_table_or_trading_one_filter_for_another_needs_no_consent() {
    let world = World::having(&format!(
        "{STORES}users: {{ ana@x.com: {{ groups: [Loja 12] }} }}"
    ));
    for ana in [
        "{}",
        "{ desks: [Comercial], tables: { Vendas: { filters: { REGIAO: Sul } } } }",
    ] {
        world.declare(&format!("{STORES}users: {{ ana@x.com: {ana} }}"));
        assert_eq!(world.plan(&[]).code(0).risks(), [""; 0]);
    }
}

/// Ana leaves as the group opens up, and Bia joins it as she drops her own filter: the group can
/// be written neither before them nor after them.
#[test]
fn the_plan_shows_a_split_write_and_it_exposes_nobody() {
    let manifest = |group, ana, bia| {
        format!("groups: {{ G: {group} }}\nusers: {{ ana@x.com: {ana}, bia@x.com: {bia} }}")
    };
    let store = |n| {
        format!("{{ desks: [Comercial], tables: {{ Vendas: {{ filters: {{ LOJA: {n} }} }} }} }}")
    };
    let member = "{ groups: [G] }";
    let world = World::having(&manifest(store("01"), member, "{}"));
    world.declare(&manifest(store("02"), "{}", member));
    world.run(&["plan"]).code(0).says("split write");
    let before = world.snapshot("1234");
    world.sandbox.set_history(true);
    world.apply(&[]);
    assert_eq!(world.writes().len(), 4);
    let history = world.sandbox.history();
    let between = history.iter().filter_map(|step| step.tenant.as_ref());
    assert_never_over_exposed(&before, between, &world.snapshot("1234"));
}

#[test]
fn a_name_cannot_redraw_the_terminal() {
    let world = World::having("groups: {}");
    let body = serde_json::json!({ "nome": "G\u{1b}[2J\r\u{202e}" });
    world.by_hand("1234", "POST", "/tenant/groups", body);
    let mut plan = world.command(&["plan"]);
    let plan = crate::support::Run::from(plan.env("CLICOLOR_FORCE", "1").output().unwrap());
    plan.says("G\\u001b[2J\\u000d\\u202e")
        .never_says("\u{1b}[2J");
}
