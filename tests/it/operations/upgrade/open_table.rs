//! A new table stays closed to those whom one of its columns filters elsewhere, until someone decides.

use horus_sync::sandbox::GrantForm;

use super::*;

/// The manifests have moved to version 4, and say nothing of its new table.
fn forgetful(form: GrantForm, keys: &[&str]) -> World {
    let options = Options {
        forms: form.into(),
        ..Options::default()
    };
    let world = behind_with(options, keys, STORE);
    world.declare_each(keys, STORE);
    world
}

#[test]
fn a_table_that_shows_only_after_the_template_is_closed_until_it_has_a_filter() {
    for form in [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent] {
        let world = forgetful(form, &["1", "2"]);
        let run = json(&world, &UPGRADE).code(3);
        assert_eq!(run.risks(), ["open-table:1:Devolucoes"]);
        assert_eq!(upgrades(&run), ["1 unfinished", "2 not_started"]);
        let writes = world.writes();
        assert_eq!(writes.last().unwrap(), "POST /tenant/templates/reload");
        let tenant = world.snapshot("1");
        assert_eq!(tenant.rows(), ALL_ROWS + 410);
        assert!(is_shut(&tenant, "Loja", "Devolucoes"));
        assert_eq!(filters(&tenant, "Loja", "Vendas"), "LOJA = 12");
        assert!(tenant.group("Diretoria").unwrap().rights.grants.is_empty());

        let why = "why --live --tenant 1 --user ana@x.com --table Devolucoes";
        let run = world.run(&Vec::from_iter(why.split(' ')));
        run.says("No:").says("has closed the table");

        for command in ["apply", "upgrade"] {
            let run = json(&world, &[command, "--yes", "--allow", "unfilter:*"]).code(3);
            assert_eq!(run.risks(), ["open-table:1:Devolucoes"]);
            assert_eq!(world.writes(), writes);
        }

        world.declare_each(["1", "2"], &STORE.replace("# ", ""));
        world.run(&UPGRADE).code(0);
        assert_upgraded(&world, "1");
        assert_upgraded(&world, "2");
        world.assert_converged();
    }
}

#[test]
fn consent_opens_it_and_another_tenant_is_held_before_its_template() {
    for command in ["apply", "upgrade"] {
        let world = forgetful(GrantForm::Structured, &["1", "2"]);
        world
            .run(&UPGRADE)
            .code(3)
            .says("Devolucoes for group Loja");
        let allow = ["--allow", "open-table:1:Devolucoes", "--tenant", "1"];
        (world.run(&[&[command, "--yes"], &allow[..]].concat())).code(0);
        assert_eq!(filters(&world.snapshot("1"), "Loja", "Devolucoes"), "");
        world.assert_converged();
        world.run(&["upgrade", "--yes", "--tenant", "1"]).code(0);

        let run = json(&world, &UPGRADE).code(3);
        assert_eq!(run.risks(), ["open-table:2:Devolucoes"]);
        assert_eq!(templated(&world), ["1"]);
        let allow = ["--allow", "open-table:*:Devolucoes"];
        world.run(&[&UPGRADE[..], &allow].concat()).code(0);
        world.assert_converged();
    }
}

#[test]
fn with_the_receipts_lost_the_closed_table_still_needs_consent() {
    let world = forgetful(GrantForm::Structured, &["1"]);
    world.run(&UPGRADE).code(3);
    std::fs::remove_file(world.path().join(".horus-sync/receipts.json")).unwrap();
    for command in ["apply", "upgrade"] {
        let run = json(&world, &[command, "--yes"]).code(3);
        assert_eq!(run.risks(), ["unfilter:1:ana@x.com"]);
    }
    assert!(is_shut(&world.snapshot("1"), "Loja", "Devolucoes"));
}

#[test]
fn a_filter_for_one_group_shows_that_another_was_forgotten() {
    let other = "  Filial: { desks: [Comercial], tables: { Metas: { filters: { LOJA: 3 } } } }";
    let body = STORE.replace(
        "users: {",
        &format!("{other}\nusers: {{ bia@x.com: {{ groups: [Filial] }},"),
    );
    let world = behind(&["1"], &body);
    let run = json(&world, &UPGRADE).code(3).says("to bia@x.com,");
    assert_eq!(run.risks(), ["open-table:1:Devolucoes"]);
    assert_eq!(world.writes(), [""; 0]);

    // No desk of theirs reads the table.
    world.edit(
        "horus.yaml",
        "tenants:",
        "  desk_tables: { Comercial: [Vendas], RH: [Devolucoes] }\ntenants:",
    );
    world.run(&UPGRADE).code(0);
    world.assert_converged();
}

#[test]
fn a_new_table_shows_as_a_gain_in_the_preview_and_in_the_review() {
    let world = behind(&["1"], STORE);
    world.run(&["catalogue"]).code(0);
    world.declare_each(["1"], STORE);
    world.commit();
    world.declare_each(["1"], &STORE.replace("# ", ""));
    let tables = "        Devolucoes: { LOJA: text }\n        Metas:";
    world.edit("catalogue.yaml", "        Metas:", tables);
    for command in [&["diff", "--base", "HEAD"][..], &["upgrade", "--dry-run"]] {
        (world.run(command).code(0))
            .says("Devolucoes: no access → LOJA = 12")
            .says("no access → ALL ROWS")
            .says("the tenant gets a new table")
            .never_says("▼")
            .never_says("catalogue-stale");
    }
}
