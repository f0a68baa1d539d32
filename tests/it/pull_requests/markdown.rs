//! `--format markdown`: a comment that a manager can read, whatever the plan.

use horus_sync::sandbox::{Failure, Fault};
use itertools::Itertools;

use super::*;
use crate::support::today;

const LIMIT: usize = 65_536;

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts
        .iter()
        .fold(text, |rest, part| match rest.split_once(part) {
            Some((_, after)) => after,
            None => panic!("no {part:?} in its place in:\n{text}"),
        });
}

#[test]
fn the_verdict_comes_first_then_risks_widenings_and_folded_details() {
    let world = live_store();
    edit(&world, UNFILTER);
    edit(
        &world,
        ("ana@x.com: {", "ana@x.com: { hide_apps: [Margens],"),
    );
    edit(
        &world,
        (
            "    users:\n",
            "    users:\n      abel@x.com: { groups: [Loja 02] }\n",
        ),
    );
    let comment = diff(&world, "markdown").code(3).stdout;
    let in_a_week = today() + jiff::Span::new().days(7);
    let commit = world.git(&["rev-parse", "HEAD"]).stdout;
    let timeless = comment.replace(&in_a_week.to_string(), "DATE");
    insta::assert_snapshot!(timeless.replace(commit.trim(), "COMMIT"));

    let live = world.run(&["plan", "--format", "markdown"]).code(3).stdout;
    assert_eq!(live.lines().next(), comment.lines().next());
    paste(&world, &comment);
    diff(&world, "markdown")
        .code(0)
        .says("✔️ **Accepted**")
        .never_says("To accept");
    world
        .apply(&["--format", "markdown"])
        .says("## ✅ Applied: 2 people see more, 1 person sees less; 1 risk accepted; 1 warning\n");
    world.commit();
    diff(&world, "markdown").says("## ✅ No changes\n");
}

#[test]
fn every_section_has_its_place() {
    let world = store();
    edit(&world, UNFILTER);
    edit(&world, ("01234567000190", "9"));
    edit(&world, ("{ desks: [Financeiro] }", "{}"));
    world.edit("horus.yaml", ".br']", ".br', '*@y.com']");
    declare(&world, "5678", "usres: {}");
    let parts = [
        "## ❌ Failed",
        "Commit: ",
        "### Errors",
        "### Risks",
        "### Guards",
        "### Data sources",
        "### Who sees more",
        "### Who sees less\n\n<details>",
        "### Changes\n\n<details>",
    ];
    assert_in_order(&diff(&world, "markdown").code(1).stdout, &parts);
}

/// `tenants` customers of one blueprint, each with `people` in a filtered group.
fn fleet(tenants: usize, people: usize) -> World {
    let world = World::new();
    let users = (0..people)
        .map(|n| format!("'p{n}@${{tenant}}.com': {{ groups: [Loja] }}"))
        .join(", ");
    let group = "Loja: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 1 } } } }";
    world.write("horus.yaml", SETTINGS);
    world.write(
        "blueprint.yaml",
        format!("blueprints: {{ b: {{ groups: {{ {group} }}, users: {{ {users} }} }} }}"),
    );
    let entries = (0..tenants)
        .map(|n| tenant(&format!("t{n:03}"), "extends: [b]"))
        .join("");
    world.write("tenants.yaml", format!("tenants:\n{entries}"));
    world.commit();
    world
}

#[test]
fn the_same_change_in_many_tenants_is_told_once() {
    let world = fleet(168, 1);
    world.edit(
        "tenants.yaml",
        "[b]\n",
        "[b]\n    groups: { Loja: { tables: { Vendas: { filters: { LOJA: 3 } } } } }\n",
    );
    // This one has a change of its own, and none to the group.
    world.edit(
        "tenants.yaml",
        "Cliente t001\n",
        "Outro\n    groups: { Loja: { tables: { Vendas: { filters: { LOJA: 1 } } } } }\n",
    );
    world.edit("blueprint.yaml", "LOJA: 1", "LOJA: [1, 2]");
    let run = diff(&world, "markdown").code(0);
    let comment = run
        .says("the same in 166 tenants; 1 differs (<code>t000</code>)")
        .says("**166 people**")
        .stdout;
    assert_eq!(comment.matches("! group Loja").count(), 2);
    assert!(comment.len() < 2_000, "{comment}");
}

#[test]
fn details_are_cut_before_anything_else_and_counted() {
    let world = fleet(1, 1);
    let users = (0..3_000)
        .map(|n| format!("novo{n}@x.com: {{ groups: [Loja] }}"))
        .join(", ");
    world.edit("blueprint.yaml", "users: {", &format!("users: {{ {users},"));
    world.edit(
        "blueprint.yaml",
        "': { groups: [Loja]",
        "': { desks: [Comercial]",
    );
    let comment = diff(&world, "markdown").code(3).stdout;
    assert!(comment.len() < LIMIT);
    let left_out = 3_001 - comment.matches("+ user ").count();
    let note =
        format!("```\n\n</details>\n\n**Left out, to fit in one comment:** {left_out} changes. ");
    assert_in_order(
        &comment,
        &[
            "unfilter:t000:p0@t000.com",
            "**3000 people**",
            "```diff",
            &note,
        ],
    );
}

/// 170 customers of one blueprint, each with two stores whose codes no other has.
fn stores() -> World {
    let world = World::new();
    world.write("horus.yaml", SETTINGS);
    world.write(
        "blueprint.yaml",
        "\
blueprints:
  b:
    generate:
      - for_each: stores
        groups:
          Loja ${each}:
            desks: [Comercial]
            tables: { Vendas: { filters: { LOJA: '${each}' }, hide_columns: [MARGEM] } }
        users:
          g${each}@x.com: { groups: ['Loja ${each}'] }
",
    );
    let body = |n| format!("extends: [b]\nparams: {{ stores: [{n}1, {n}2] }}");
    let entries = (100..270)
        .map(|n| tenant(&format!("t{n}"), &body(n)))
        .join("");
    world.write("tenants.yaml", format!("tenants:\n{entries}"));
    world.commit();
    world
}

#[test]
fn a_fleet_wide_edit_is_short_and_the_one_off_comes_first() {
    let world = stores();
    let director = "Cliente t269\n    users: { fora@y.com: { desks: [RH] } }\n";
    world.edit("tenants.yaml", "Cliente t269\n", director);
    let blueprint = world.read("blueprint.yaml");
    let edits = [
        (
            ", hide_columns: [MARGEM]",
            "",
            "`Vendas: MARGEM hidden → shown`",
        ),
        (
            "'${each}' }",
            "['${each}', 0] }",
            "`Vendas: LOJA = … → LOJA IN …`",
        ),
        (
            "filters: { LOJA: '${each}' }, ",
            "",
            "`Vendas: LOJA = … → ALL ROWS`",
        ),
    ];
    for (old, new, told) in edits {
        world.write("blueprint.yaml", blueprint.replace(old, new));
        let comment = diff(&world, "markdown").stdout;
        assert!(comment.len() < 4_000, "{comment}");
        let parts = [
            "### Who sees more",
            "`fora@y.com`",
            "**340 people** in 170 tenants",
            told,
        ];
        assert_in_order(&comment, &parts);
    }
    paste(&world, &diff(&world, "markdown").code(3).stdout);
    diff(&world, "markdown")
        .code(0)
        .says("Allowed by `unfilter:*`");

    let policy = "{ name: Own store, for_each: stores, who: { groups: 'Loja ${each}' }, \
                  table: Vendas, require: { rows_within: { LOJA: '${each}' } } }";
    world.write("horus.yaml", format!("{SETTINGS}policies: [{policy}]"));
    let expiring = blueprint.replace("[MARGEM]", "[MARGEM], expires: 2099-01-01");
    world.write("blueprint.yaml", expiring);
    let comment = diff(&world, "markdown").code(1).says("`fora@y.com`").stdout;
    assert!(comment.len() < 4_000, "{comment}");
}

#[test]
fn a_one_off_is_never_left_out_while_a_repeated_line_remains() {
    let world = World::new();
    world.declare("users: {}");
    world.commit();
    let user = |login: String, n| format!("{login}@x.com: {{ desks: [{}{n}] }}", "D".repeat(300));
    let pairs = (0..300).flat_map(|n| [user(format!("a{n}"), n), user(format!("b{n}"), n)]);
    let users = pairs.chain([user("zeca".into(), 999)]).join(", ");
    world.declare(&format!("users: {{ {users} }}"));
    let comment = diff(&world, "markdown").stdout;
    assert!(comment.len() < LIMIT);
    assert_in_order(
        &comment,
        &[
            "- ▲ `zeca@x.com`",
            "Why: is added",
            "**2 people**",
            "people who may see more",
        ],
    );
    assert!(
        !comment.contains("Who: "),
        "the commonest lines lose their details first"
    );
}

#[test]
fn a_gain_on_a_later_day_is_told_with_that_day() {
    let world = store();
    edit(
        &world,
        (
            "hide_columns: [MARGEM]",
            "hide_columns: [MARGEM], expires: 2099-01-31",
        ),
    );
    let run = diff(&world, "markdown").code(3);
    run.says("- ▲ `bia@x.com` in `Cliente 1234`, **from 2099-02-01**\n");
}

#[test]
fn long_names_and_a_flood_of_errors_leave_room_for_the_risks() {
    let world = store();
    edit(&world, UNFILTER);
    for n in 0..300 {
        let key = "` é".repeat(330);
        declare(&world, &format!("t{n}"), &format!("\"{n}{key}\": 1"));
    }
    let comment = diff(&world, "markdown").code(1).stdout;
    assert!(comment.len() < LIMIT);
    assert_in_order(
        &comment,
        &[
            "## ❌ Failed",
            "### Errors",
            "  unfilter:1234:carla@x.com",
            "Left out",
        ],
    );
}

#[test]
fn apply_does_not_pass_off_what_was_planned_as_done() {
    let world = live_store();
    edit(&world, UNFILTER);
    edit(&world, ("{ desks: [Financeiro] }", "{ deleted: true }"));
    diff(&world, "markdown").says("is stopped, but apply still removes `davi@x.com`");
    declare(&world, "good", "users: { eva@x.com: { desks: [RH] } }");
    declare(&world, "bad", "users: { ivo@x.com: { desks: [RH] } }");
    world.sandbox.set_faults(|request| {
        (request.body["login"] == "ivo@x.com").then(|| Fault::before(Failure::Status(400)))
    });
    let run = world
        .run(&["apply", "--yes", "--format", "markdown"])
        .code(1);
    assert_in_order(
        &run.stdout,
        &[
            "## ❌ Failed: 1 tenant applied",
            "<b>Not applied:</b> `carla@x.com`",
            "<b>Perhaps not applied:</b> `ivo@x.com`",
            "- ▲ `eva@x.com`",
            "### Not finished",
            "`Cliente 1234`: held\n  - 1 done: `remove user davi@x.com`",
            "`Cliente bad`: failed\n  - 1 done:",
            "  - 1 failed: `create user ivo@x.com`",
            "- ▼ `davi@x.com`",
        ],
    );
    world.sandbox.clear_faults();
    world.apply(&["--allow", "unfilter:*"]);
}

#[test]
fn a_run_that_cannot_start_still_gives_a_comment() {
    let run = store()
        .run(&["diff", "--base", "nope", "--format", "markdown"])
        .code(1);
    assert_in_order(
        &run.stdout,
        &[
            "## ❌ Failed\n",
            "<!-- horus-sync -->",
            "the base nope is neither",
        ],
    );
}
