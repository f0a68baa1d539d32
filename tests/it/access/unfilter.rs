//! Losing a limit is held whatever shape the edit has, and ordinary edits are not.

use crate::support::World;

const LIVE: &str = "\
groups:
  Loja 12: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
  Loja 13: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 13 } } } }
  Diretoria: { desks: [Comercial] }
  Vazio: { desks: [Comercial] }
  Reps: { desks: [Comercial] }
users:
  ana@x.com: { groups: [Loja 12] }
  dona@x.com: { groups: [Diretoria] }
  rep@x.com: { groups: [Reps], tables: { Vendas: { filters: { REPRESENTANTE: 1 } } } }
";

fn live() -> World {
    let world = World::having(LIVE);
    world.commit();
    world
}

/// Both `plan` and `diff` hold exactly these people, with a line that is not narrower for each.
#[track_caller]
fn assert_holds(world: &World, body: &str, logins: &[&str]) {
    world.declare(body);
    let tokens: Vec<_> = logins
        .iter()
        .map(|login| format!("unfilter:1234:{login}"))
        .collect();
    for command in [&["plan"][..], &["diff", "--base", "HEAD"]] {
        let run = world.run(&[command, &["--format", "json"]].concat());
        assert_eq!(run.risks(), tokens, "{run}");
        let lines = run.listed("access", &["user", "verdict"]);
        for login in logins {
            let gains = |line: &String| line.starts_with(login) && !line.ends_with("narrower");
            assert!(lines.iter().any(gains), "{run}");
        }
    }
}

#[test]
fn a_filter_that_stops_listing_values_is_held() {
    let world = live();
    for filter in [
        "LOJA: { ne: zz }",
        "LOJA: { like: '%' }",
        "LOJA: { is_null: false }",
        "DATA: { gte: 2020-01-01 }",
    ] {
        assert_holds(&world, &LIVE.replace("LOJA: 12", filter), &["ana@x.com"]);
    }
    assert_holds(&world, &LIVE.replace("LOJA: 12", "LOJA: [12, 14]"), &[]);
}

#[test]
fn filters_that_may_have_left_no_row_count_as_a_limit() {
    let ana = |test| {
        let filters = format!("{{ LOJA: {{ all: [{{ lt: 02 }}, {test}] }} }}");
        format!("users: {{ ana@x.com: {{ tables: {{ Vendas: {{ filters: {filters} }} }} }} }}")
    };
    let world = World::having(&ana("{ not_like: '0%' }"));
    world.commit();
    assert_holds(&world, &ana("{ gt: 00 }"), &["ana@x.com"]);
}

#[test]
fn a_newcomer_with_no_limit_is_held_unless_an_ordinary_director() {
    let world = live();
    for (bia, is_held) in [
        ("{ desks: [Comercial] }", true),
        ("{ groups: [Reps] }", true),
        ("{ groups: [Vazio] }", true),
        ("{ groups: [Diretoria], desks: [RH] }", true),
        ("{ groups: [Diretoria] }", false),
        ("{ groups: [Loja 13] }", false),
        ("{}", false),
    ] {
        let held = if is_held { &["bia@x.com"][..] } else { &[] };
        assert_holds(&world, &format!("{LIVE}  bia@x.com: {bia}"), held);
    }
}

#[test]
fn an_unlimited_newcomer_comes_first_and_says_so() {
    let world = live();
    world.declare(&format!(
        "{LIVE}  bia@x.com: {{ groups: [Loja 13] }}\n  zeca@x.com: {{ groups: [Diretoria] }}"
    ));
    let plan = world.plan(&[]).code(0);
    assert_eq!(
        plan.listed("access", &["user"]),
        ["zeca@x.com", "bia@x.com"]
    );
    let differences = plan.listed("access", &["differences"]);
    assert!(differences[0].contains("NOT LIMITED") && !differences[1].contains("NOT LIMITED"));
}

#[test]
fn onboarding_is_held_only_for_someone_whose_group_is_limited() {
    let world = World::new();
    world.declare(LIVE);
    assert_eq!(world.plan(&[]).code(0).risks(), [""; 0]);
    world.declare(&format!("{LIVE}  bia@x.com: {{ groups: [Reps] }}"));
    assert_eq!(world.plan(&[]).code(3).risks(), ["unfilter:1234:bia@x.com"]);
}

#[test]
fn an_onboarding_that_stops_half_way_needs_no_consent_to_finish() {
    use horus_sync::sandbox::{Failure, Fault};
    let world = World::having("");
    world.declare(LIVE);
    world.sandbox.set_faults(|request| {
        let is_director = request.is_write() && request.body.to_string().contains("dona@x.com");
        is_director.then(|| Fault::before(Failure::Status(400)))
    });
    world.run(&["apply", "--yes"]).code(1);
    let users = world.snapshot("1234").users;
    assert!(users.contains_key("ana@x.com") && !users.contains_key("dona@x.com"));
    world.sandbox.set_faults(|_| None);

    // What was begun does not cover a filter that was loosened since.
    world.declare(&LIVE.replace("LOJA: 12", "LOJA: { ne: zz }"));
    world.plan(&[]).code(3);
    world.declare(LIVE);
    world.apply(&[]);
}

#[test]
fn an_expiry_is_a_line_of_its_own_and_is_held_where_it_opens_rows() {
    let world = live();
    let expiring = LIVE.replace("LOJA: 12 }", "LOJA: 12 }, expires: 2098-12-31");
    assert_holds(&world, &expiring, &["ana@x.com"]);
    let lines = world
        .plan(&[])
        .listed("access", &["user", "verdict", "from"]);
    assert_eq!(lines, ["ana@x.com wider 2099-01-01"]);
    world
        .run(&["plan"])
        .says("from 2099-01-01")
        .says("LOJA = 12 → ALL ROWS");

    let temp = "tables: { Vendas: { filters: { LOJA: 12 }, expires: 2098-12-31 }, Metas: { filters: { LOJA: 12 } } }";
    assert_holds(
        &world,
        &format!("{LIVE}  bia@x.com: {{ desks: [Comercial], {temp} }}"),
        &["bia@x.com"],
    );
    world.run(&["plan"]).says("Access: 1 person sees more.");
    assert_holds(&world, &format!("{LIVE}  bia@x.com: {{ {temp} }}"), &[]);

    // An expiry that is already live is nothing that a later change is asked about.
    world.declare(&expiring);
    world.apply(&["--allow", "unfilter:*"]);
    world.commit();
    assert_holds(&world, &expiring.replace("LOJA: 12", "LOJA: 14"), &[]);
}

#[test]
fn hidden_columns_that_expire_are_a_gain_from_that_day() {
    let body = |expiry| {
        format!(
            "users: {{ ana@x.com: {{ desks: [RH], tables: {{ Funcionarios: {{ hide_columns: [SALARIO]{expiry} }} }} }} }}"
        )
    };
    let world = World::having(&body(""));
    world.declare(&body(", expires: 2098-12-31"));
    let plan = world.plan(&[]).code(0).says("SALARIO hidden → shown");
    assert_eq!(
        plan.listed("access", &["verdict", "from"]),
        ["wider 2099-01-01"]
    );
}

#[test]
fn a_function_right_or_owning_a_datamart_is_a_gain() {
    let body = |allow, owners| {
        format!(
            "groups: {{ G: {{ functions: {{ suites: [hec], allow: {{ {allow} }} }} }} }}
users: {{ ana@x.com: {{ groups: [G] }}, bia@x.com: {{}}, caio@x.com: {{}} }}
datamarts: {{ D: {{ tables: [Vendas], owners: [{owners}] }} }}"
        )
    };
    let world = World::having(&body("", "caio@x.com"));
    world.commit();
    world.declare(&body("hec_user: [read, create]", "bia@x.com"));
    for command in [&["plan"][..], &["diff", "--base", "HEAD"]] {
        let run = world
            .run(&[command, &["--format", "json"]].concat())
            .code(0);
        let comment = world.run(&[command, &["--format", "markdown"]].concat());
        comment.says("## ⚠️ To review: 2 people see more");
        assert_eq!(
            run.listed("access", &["user", "verdict", "differences"]),
            [
                r#"ana@x.com wider ["gains rights: read in hec_user, create in hec_user"]"#,
                r#"bia@x.com wider ["gains rights: owner of datamart D"]"#,
                r#"caio@x.com narrower ["loses rights: owner of datamart D"]"#,
            ]
        );
    }
}

#[test]
fn an_owner_gains_when_their_datamart_gains_a_table() {
    let body = |tables, owners| {
        format!(
            "users: {{ ana@x.com: {{}} }}\ndatamarts: {{ D: {{ tables: [{tables}]{owners} }} }}"
        )
    };
    let world = World::having(&body("Vendas", ", owners: [ana@x.com]"));
    let gain = "`gains rights: granting Funcionarios as owner of datamart D`";
    for (owners, offline) in [
        (", owners: [ana@x.com]", gain),
        ("", "no manifest declares its owners"),
    ] {
        world.declare(&body("Vendas", owners));
        world.commit();
        world.declare(&body("Vendas, Funcionarios", owners));
        for (command, told) in [("plan", gain), ("diff", offline)] {
            let run = world.run(&[command, "--base", "HEAD", "--format", "markdown"]);
            run.code(0).says("## ⚠️ To review").says(told);
        }
    }
}

#[test]
fn two_changes_that_open_rows_only_together_are_held_in_either_order() {
    let with_group = |grant| {
        let group =
            format!("groups:\n  Nova: {{ desks: [Comercial], tables: {{ Vendas: {grant} }} }}\n");
        LIVE.replace("groups:\n", &group)
    };
    let (filtered, open) = (with_group("{ filters: { LOJA: 14 } }"), with_group("{}"));
    let bia = "  bia@x.com: { groups: [Nova] }";
    for first in [open.clone(), format!("{filtered}{bia}")] {
        let world = World::having(&filtered);
        world.commit();
        assert_holds(&world, &first, &[]);
        world.apply(&[]);
        world.commit();
        assert_holds(&world, &format!("{open}{bia}"), &["bia@x.com"]);
    }
}

#[test]
fn diff_is_never_silent_or_narrower_where_the_truth_may_be_wider() {
    let world = World::new();
    let groups = "groups:
  A: { tables: { Vendas: { filters: { VALOR: 9 } } } }
  B: { tables: { Vendas: { filters: { VALOR: 09 } } } }
  Mesas: { ignore: [desks] }
  Outras: { ignore: [desks] }
  Apps: { ignore: [hide_apps] }
users:
  ana@x.com: ";
    for (before, after) in [
        ("{}", "{ groups: [A, B] }"),
        ("{ groups: [Mesas] }", "{ groups: [Outras] }"),
        ("{ groups: [Apps], desks: [RH] }", "{ desks: [RH] }"),
    ] {
        world.declare(&format!("{groups}{before}"));
        world.commit();
        world.declare(&format!("{groups}{after}"));
        let diff = world
            .run(&["diff", "--base", "HEAD", "--format", "json"])
            .never_says("no-rows");
        assert_eq!(diff.listed("access", &["verdict"]), ["unknown"], "{after}");
    }
}

#[test]
fn deleting_a_group_lists_what_goes_with_it_declared_or_not() {
    let world = World::having(
        "groups: { G: { functions: { suites: [hec], allow: { hec_user: [read] } } } }
datamarts: { D: { tables: [Vendas], groups: { G: { Vendas: { filters: { LOJA: 12 } } } } } }",
    );
    world.commit();
    world.declare("groups: {}");
    for command in [&["plan"][..], &["diff", "--base", "HEAD"]] {
        let run = world.run(command).says("functions.allow.hec_user: read");
        run.says("Vendas: grant in datamart D: LOJA = 12");
    }
    world.plan(&[]).code(3).says("functions.allow.hec_user");
}
