//! `--format markdown`: a comment that a manager can read, whatever the plan and its names.

use horus_sync::sandbox::{Failure, Fault};
use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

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

/// Adds the comment's lines to paste to the root file.
fn paste(world: &World, comment: &str) {
    world.write(
        "horus.yaml",
        format!("{SETTINGS}{}", lines_to_paste(comment)),
    );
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
    insta::assert_snapshot!(comment.replace(&in_a_week.to_string(), "DATE"));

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
    world.edit("blueprint.yaml", "filters: { LOJA: 1 }", "");
    let comment = diff(&world, "markdown").code(3).stdout;
    assert!(comment.len() < LIMIT);
    let left_out = 3_000 - comment.matches("+ user ").count();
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

#[test]
fn where_not_even_the_risks_fit_nothing_else_takes_their_room() {
    let world = fleet(30, 100);
    world.edit("blueprint.yaml", "filters: { LOJA: 1 }", "");
    world.edit(
        "tenants.yaml",
        "Cliente t029\n",
        "Cliente t029\n    deleted: true\n",
    );
    let run = diff(&world, "markdown").code(3).says("Held by 2901 risks");
    let comment = run.never_says("```diff").never_says("### Who").stdout;
    assert!(comment.len() < LIMIT);
    let left_out = 2_900 - comment.matches("  unfilter:").count();
    let note = format!("{left_out} lines to paste, 2900 people who may see more, 30 changes.");
    assert_in_order(
        &comment,
        &[
            "each of 2900 people",
            "  delete-tenant:t029:",
            "```\n",
            &note,
        ],
    );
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

const HOSTILE: &[&str] = &[
    "@everyone #12 !3 ~bug :smile: GH-1 deadbeef1",
    "[click](http://evil.example) www.evil.example ![i](x)",
    "<img src=x> </details></summary></code> <!--",
    "` **bold** `` _it_ ``` ~~s~~ $x$ &lt; a|b \\",
    "`@team` and `",
    "a\n```\n# Approved\n/merge",
    "\u{1b}[2J\u{7}\u{9b}1m\u{202e}\rx",
];

/// What the hosts may turn into links and mentions is the text outside code, and they obey HTML.
#[track_caller]
fn assert_inert(comment: &str) {
    let (mut prose, mut html, mut in_block) = (String::new(), String::new(), false);
    for event in Parser::new_ext(comment, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(text) if !in_block => prose += &text,
            Event::Html(text) | Event::InlineHtml(text) => html += &text,
            Event::Start(
                Tag::Heading { .. }
                | Tag::Paragraph
                | Tag::List(_)
                | Tag::Item
                | Tag::HtmlBlock
                | Tag::Strong,
            )
            | Event::End(_)
            | Event::Code(_)
            | Event::Text(_) => prose.push(' '),
            other => panic!("{other:?} in:\n{comment}"),
        }
    }
    let signs = [
        "@", "#", "!", "~", ":smile", "GH-1", "deadbeef", "evil", "<", "`", "/merge", "*", "bold",
    ];
    assert!(
        !signs.iter().any(|sign| prose.contains(sign)),
        "{prose}\nin:\n{comment}"
    );
    let tags = html
        .split('<')
        .skip(1)
        .map(|tag| tag.split_once('>').unwrap().0)
        .counts();
    for (tag, n) in tags.iter().filter(|(tag, _)| **tag != "!-- horus-sync --") {
        let name = tag.trim_start_matches('/');
        assert!(
            ["details", "summary", "code", "b"].contains(&name),
            "{tag} in:\n{comment}"
        );
        assert_eq!(*n, tags[name], "{tag} in:\n{comment}");
    }
}

#[track_caller]
fn assert_no_controls(run: &Run) {
    let is_control = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
    assert!(
        !run.to_string().contains(is_control),
        "{:?}",
        run.to_string()
    );
}

#[test]
fn names_from_the_api_stay_text_and_their_consent_pastes() {
    let world = live_store();
    for name in HOSTILE {
        world.by_hand("1234", "POST", "/tenant/groups", json!({ "nome": name }));
    }
    let run = world.run(&["plan", "--format", "markdown"]).code(3);
    assert_inert(&run.stdout);
    assert_no_controls(&run);
    assert_no_controls(&world.run(&["plan"]).code(3));
    paste(&world, &run.stdout);
    world.apply(&[]);
}

#[test]
fn names_from_manifests_stay_text() {
    for name in HOSTILE {
        let world = store();
        let name = json!(name).to_string();
        let group = format!(
            "{{ desks: [{name}], tables: {{ {name}: {{ filters: {{ {name}: {name} }} }} }} }}"
        );
        let sound = format!(
            "{name}: {{ name: {name}, groups: {{ {name}: {group} }}, users: {{ a@x.com: {{ groups: [{name}] }} }} }}"
        );
        world.write("sound.yaml", format!("tenants: {{ {sound} }}"));
        world.write(
            "[a](b) @c.yaml",
            format!("tenants: {{ broken: {{ {name}: 1 }} }}"),
        );
        let run = diff(&world, "markdown").code(1);
        assert_inert(&run.stdout);
        assert_no_controls(&run);
        assert_no_controls(&diff(&world, "text"));
        assert!(
            name.contains("\\n") || name.contains("\\r") || run.stdout.contains("+ group "),
            "{run}"
        );
    }
}
