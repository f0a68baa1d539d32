//! Guards and data sources: what a review shows and holds though nobody's access changes.

use std::fs;

use serde_json::Value;

use super::*;
use crate::support::today;

const POLICIES: &str = "\
policies:
  - name: Own store
    who: { groups: ['Loja *'] }
    table: Vendas
    require: { filter_on: [LOJA] }
";

fn guarded() -> World {
    let world = store();
    world.write("horus.yaml", format!("{SETTINGS}{POLICIES}"));
    world.commit();
    world
}

fn heading(world: &World) -> String {
    let comment = diff(world, "markdown").stdout;
    comment.lines().next().unwrap().to_owned()
}

/// Each as "weaker FILE:LINE message" or "changed FILE:LINE message".
fn guards(run: &Run) -> Vec<String> {
    let line = |guard: &Value| {
        let state = if guard["weaker"] == true {
            "weaker"
        } else {
            "changed"
        };
        let [file, message] = ["file", "message"].map(|key| guard[key].as_str().unwrap());
        format!("{state} {file}:{} {message}", guard["line"])
    };
    run.json()["guards"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn an_edit_of_the_root_file_shows_its_values_and_place() {
    let world = guarded();
    let cases = [
        (
            POLICIES,
            "",
            "weaker horus.yaml:5 policy \"Own store\" is deleted. It was `require.filter_on: LOJA; table: Vendas; who.groups: Loja *`",
        ),
        (
            "'Loja *'",
            "'Loja 1*'",
            "weaker horus.yaml:6 policy \"Own store\": `who.groups`: `Loja *` → `Loja 1*`",
        ),
        (
            "'Loja *'",
            "'Lo*'",
            "changed horus.yaml:6 policy \"Own store\": `who.groups`: `Loja *` → `Lo*`",
        ),
        (
            "'Loja *']",
            "'Loja *'], except_groups: [Todos]",
            "weaker horus.yaml:6 policy \"Own store\": `who.except_groups`: (not written) → `Todos`",
        ),
        (
            "filter_on: [LOJA]",
            "filter_on: [LOJA], export: false",
            "changed horus.yaml:8 policy \"Own store\": `require.export`: (not written) → `false`",
        ),
        (
            "Own store",
            "One store",
            "changed horus.yaml:5 policy \"Own store\": `name`: `Own store` → `One store`",
        ),
        (
            ".br']",
            ".br', '*@y.com']",
            "weaker horus.yaml:3 `settings.protect.users`: `*@suaempresa.com.br` → `*@suaempresa.com.br, *@y.com`",
        ),
    ];
    for (old, new, told) in cases {
        world.edit("horus.yaml", old, new);
        assert_eq!(guards(&diff(&world, "json").code(0)), [told]);
        let expected = match told.starts_with("weaker") {
            true => "## ⚠️ To review: 1 guard gets weaker",
            false => "## ✅ To review: 1 guard changes",
        };
        assert_eq!(heading(&world), expected);
        world.git(&["checkout", "."]);
    }
    world.write("tenants/.horusignore", "# drafts\nnew-*\n");
    assert_eq!(
        guards(&diff(&world, "json")),
        ["weaker tenants/.horusignore:1 `tenants/.horusignore`: (not written) → `new-*`"]
    );
}

#[test]
fn a_tenant_that_weakens_a_guard_is_held() {
    let world = guarded();
    let davi = "      davi@x.com: { desks: [Financeiro] }\n";
    let erp = "      ERP: { hostname: 10.0.0.12, password: { secret: ERP } }\n";
    let rename = [
        ("Loja 02: {", "Filial 02: { previously: [Loja 02],"),
        ("[Loja 02] }", "[Filial 02] }"),
    ];
    let cases: [(&[(&str, &str)], &str); 7] = [
        (
            &[("{ groups: [Loja 02] }", "{ ignore: [groups] }")],
            "`ignore` of user bia@x.com: (not written) → `groups`",
        ),
        (
            &[("    users:", "    keep: [users]\n    users:")],
            "`keep`: (not written) → `users`",
        ),
        (
            &[("    users:", "    id: 7\n    users:")],
            "`id`: (not written) → `7`",
        ),
        (
            &rename,
            "leaves policy \"Own store\" by its new name: `Loja 02` → `Filial 02`",
        ),
        (
            &[(erp, ""), ("    credentials:\n", "")],
            "credential ERP: dropped from the manifests",
        ),
        (
            &[(davi, ""), ("    users:", "    keep: [users]\n    users:")],
            "user davi@x.com: dropped",
        ),
        (
            &[(
                "    users:\n",
                "    users:\n      eva@x.com: { ignore: [desks] }\n",
            )],
            "`ignore` of user eva@x.com",
        ),
    ];
    for (edits, told) in cases {
        edits.iter().for_each(|pair| edit(&world, *pair));
        let run = diff(&world, "json").code(3);
        assert_eq!(run.risks(), ["unguard:1234"], "{told}");
        assert!(guards(&run).concat().contains(told), "{:?}", guards(&run));
        assert_eq!(run.json()["guards"][0]["tenant"], "1234");
        world.git(&["checkout", "."]);
    }

    edit(&world, (davi, ""));
    diff(&world, "json").code(0);
    world.edit("horus.yaml", ".br']", ".br', davi@x.com]");
    diff(&world, "text")
        .code(3)
        .says("user davi@x.com: dropped")
        .says("unguard:1234");
}

#[test]
fn plan_holds_it_with_a_base_and_consent_releases_it() {
    let world = live_store();
    edit(&world, ("{ groups: [Loja 02] }", "{ ignore: [groups] }"));
    assert_eq!(world.plan(&[]).code(0).json()["guards"], json!([]));
    assert_eq!(
        world.plan(&["--base", "HEAD"]).code(3).risks(),
        ["unguard:1234"]
    );
    paste(&world, &diff(&world, "markdown").stdout);
    let report = world.plan(&["--base", "HEAD"]).code(0).json();
    assert_eq!(
        report["tenants"][0]["risks"][0]["allowed_by"],
        "unguard:1234"
    );
    assert_eq!(
        heading(&world),
        "## ⚠️ To review: 2 guards get weaker; 1 risk accepted"
    );
}

#[test]
fn a_param_that_loosens_a_policy_is_held_and_daily_work_is_not() {
    let world = World::example("fleet");
    world.commit();
    world.edit("tenants/2002.yaml", "boavista.example", "'*'");
    let run = diff(&world, "json").code(3);
    assert_eq!(run.risks(), ["unguard:2002"]);
    assert!(
        guards(&run)
            .concat()
            .contains("through a param: `require.login`: `*@boavista.example` → `*@*`")
    );
    world.git(&["checkout", "."]);

    world.edit("tenants/2002.yaml", "[01, 02]", "[01, 02, 03]");
    world.edit("people/2002.csv", "Gerente,02", "Gerente,03");
    let shop = world.read("tenants/2002.yaml").replace("2002", "2004");
    world.write("tenants/2004.yaml", shop);
    fs::copy(
        world.path().join("people/2002.csv"),
        world.path().join("people/2004.csv"),
    )
    .unwrap();
    let run = diff(&world, "json").code(0);
    assert_eq!((run.risks(), guards(&run)), (vec![], vec![]));
}

#[test]
fn a_star_accepts_risks_only_in_the_change_that_adds_or_extends_it() {
    let world = store();
    let allow = |days: i32| {
        let until = today() + jiff::Span::new().days(days);
        world.write(
            "horus.yaml",
            format!("{SETTINGS}allow: {{ 'unfilter:*': {until} }}"),
        );
    };
    allow(5);
    diff(&world, "markdown")
        .says("## ⚠️ To review")
        .says("No change shown here needs it");
    edit(&world, UNFILTER);
    let run = diff(&world, "json").code(0).says("It accepts 1 risk here");
    assert_eq!(run.listed("risks", &["allowed_by"]), ["unfilter:*"]);
    diff(&world, "markdown").says("Allowed by `unfilter:*`");
    world.commit();

    edit(&world, ("filters: { LOJA: 02 }, ", ""));
    assert_eq!(
        diff(&world, "json").code(3).risks(),
        ["unfilter:1234:bia@x.com"]
    );
    allow(6);
    diff(&world, "json").code(0);
}

#[test]
fn another_tenants_host_or_secret_is_held() {
    let mut world = store();
    world.set_env("HORUS_SECRET_ERP_5678", "theirs");
    declare(
        &world,
        "5678",
        "credentials: { ERP: { hostname: 10.9.9.9, password: { secret: ERP_5678 } } }",
    );
    world.commit();
    world.apply(&[]);
    let cases = [
        ("10.0.0.12", "10.9.9.9", "`hostname: 10.0.0.12 → 10.9.9.9`"),
        (
            "secret: ERP }",
            "secret: ERP_5678 }",
            "`password: (secret ERP) → (secret ERP_5678)`",
        ),
        (
            "    variables:\n",
            "    variables:\n      X: { secret: ERP_5678 }\n",
            "which tenant 5678 has",
        ),
    ];
    for (old, new, told) in cases {
        edit(&world, (old, new));
        let comment = |command| world.run(&[command, "--base", "HEAD", "--format", "markdown"]);
        for run in [comment("diff"), comment("plan")] {
            run.code(3)
                .says("### Data sources")
                .says(told)
                .says("  data-source:1234:");
        }
        assert_eq!(
            world.plan(&[]).code(3).risks(),
            ["data-source:1234"],
            "{new}"
        );
        world.git(&["checkout", "."]);
    }
    edit(&world, ("10.0.0.12", "10.0.0.13"));
    world.apply(&["--allow", "data-source:1234"]);
}

#[test]
fn a_variable_is_a_data_source_and_one_that_becomes_a_secret_is_not_printed() {
    let world = store();
    edit(&world, ("01234567000190", "9"));
    let run = diff(&world, "markdown")
        .code(0)
        .says("`value: 01234567000190 → 9`");
    run.says("## ⚠️ To review: 1 tenant's data source changes\n");
    edit(
        &world,
        ("CNPJ_EMPRESA: 9", "CNPJ_EMPRESA: { secret: CNPJ }"),
    );
    diff(&world, "json").code(0).never_says("01234567000190");
}

#[test]
fn a_deleted_login_that_the_base_never_had_is_no_removal() {
    let world = store();
    edit(
        &world,
        (
            "    users:\n",
            "    users:\n      bya@x.com: { deleted: true }\n",
        ),
    );
    let run = diff(&world, "json")
        .code(0)
        .says("the base does not have bya@x.com");
    assert_eq!(
        (run.changes(), run.listed("access", &["user"])),
        (vec![], vec![])
    );
}

#[test]
fn what_the_base_leaves_to_the_console_never_passes_as_narrower() {
    let narrow = "tables: { Vendas: { filters: { LOJA: 1 } } }";
    let cases = [
        // With no desk in HorusBI, this grant opens the table.
        (
            "ignore: [desks]".to_owned(),
            format!("ignore: [desks], {narrow}"),
        ),
        (
            "desks: [Comercial], ignore: [hide_apps]".into(),
            "desks: [Comercial]".into(),
        ),
        (
            "desks: [Comercial], ignore: [hide_apps]".into(),
            "desks: [Comercial], hide_apps: [Margens]".into(),
        ),
        (
            "desks: [Comercial], groups: [Oculto]".into(),
            "desks: [Comercial]".into(),
        ),
    ];
    let world = World::new();
    for (before, after) in cases {
        let declare = |user| {
            world.declare(&format!("groups: {{ Oculto: {{ ignore: [hide_apps] }} }}\nusers: {{ a@x.com: {{ {user} }} }}"))
        };
        declare(&before);
        world.commit();
        declare(&after);
        assert_eq!(
            diff(&world, "json").listed("access", &["user", "verdict"]),
            ["a@x.com unknown"],
            "{after}"
        );
    }
}
