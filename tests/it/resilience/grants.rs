//! A server that treats users otherwise than groups, or keeps a listed group to itself.

use horus_sync::sandbox::{Failure, Fault, Forms, GrantForm, Quirk};
use serde_json::{Value, json};

use super::filters::ever_exposed;
use super::scenario::{applied, apply, bodies, count, world};
use crate::support::World;

pub const BOTH: &str = "\
groups:
  Loja: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 1 } } } }
users:
  ana@x.com: { groups: [Loja] }
  bia@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 2 } } } }
  caio@x.com: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 3 } } } }";

/// Edits the list in each answer to a `GET` of a path that ends in one of `paths`.
pub fn edit_lists(
    world: &World,
    paths: &'static [&str],
    edit: impl Fn(&mut Vec<Value>) + Send + Sync + 'static,
) {
    world.sandbox.set_rewrite(move |request, reply| {
        if request.method == "GET" && paths.contains(&request.path.as_str()) {
            edit(reply["data"].as_array_mut().unwrap());
        }
    });
}

fn drop_tables_of_users(world: &World, form: GrantForm) {
    let sandbox = world.sandbox.handle();
    world.sandbox.set_faults(move |request| {
        if request.is_write() {
            sandbox.set_forms(match request.path == "/tenant/users" {
                true => Forms::from(form).with(Quirk::DroppedTables),
                false => form.into(),
            });
        }
        None
    });
}

fn hide_grants(user: &mut Value) {
    let user = user.as_object_mut().unwrap();
    user.retain(|key, _| !key.starts_with("table"));
}

#[test]
fn a_groups_filter_is_no_proof_for_users() {
    for form in [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent] {
        println!("{form:?}");
        let world = world(form);
        world.sandbox.set_history(true);
        edit_lists(&world, &["/tenant/users"], |users| {
            users.iter_mut().for_each(hide_grants)
        });
        drop_tables_of_users(&world, form);
        world.declare(BOTH);
        // The second run finds the group's filter, and its receipt.
        for _ in 0..2 {
            apply(&world, &[]).code(1).says("filters-dropped");
            assert_eq!(ever_exposed(&world), [""; 0]);
        }
        world.sandbox.clear_faults();
        world.sandbox.set_forms(form);
        world.apply(&[]);
    }
}

#[test]
fn the_first_user_of_a_tenant_is_tried_since_users_may_not_show_tables() {
    let world = World::new();
    world.sandbox.set_history(true);
    edit_lists(&world, &["/tenant/users"], |users| {
        users.retain(|user| user["login"].as_str().unwrap().ends_with("@x.com"));
        users.iter_mut().for_each(hide_grants);
    });
    drop_tables_of_users(&world, GrantForm::Structured);
    world.declare(BOTH);
    apply(&world, &[]).code(1).says("filters-dropped");
    assert_eq!(ever_exposed(&world), [""; 0]);
    world.sandbox.clear_faults();
    world.sandbox.set_forms(Forms::default());
    world.apply(&[]);
}

#[test]
fn where_reads_show_tables_the_users_go_together_after_a_filtered_group() {
    let world = applied(Forms::default(), "");
    world.declare(BOTH);
    apply(&world, &[]).code(0);
    let log = world.sandbox.log().into_iter().map(|r| r.to_string());
    let log: Vec<_> = log.skip_while(|r| r != "POST /tenant/users").collect();
    assert_eq!(log[..3], ["POST /tenant/users"; 3]);
    assert_eq!(log[3..], ["GET /tenant/users"]);
    world.assert_converged();
}

#[test]
fn live_access_tells_grants_that_come_from_receipts() {
    for (form, recalled) in [(GrantForm::Absent, true), (GrantForm::Structured, false)] {
        let world = applied(form, BOTH);
        let ask = |format| {
            let question = [
                "access",
                "--live",
                "--user",
                "ana@x.com",
                "--format",
                format,
            ];
            world.run(&question).code(0)
        };
        let said = ask("json").listed("users", &["certain", "from_receipt"]);
        assert_eq!(said, [format!("{} {recalled}", !recalled)]);
        assert_eq!(
            ask("json").listed("users", &["desks"]),
            [r#"["Comercial"]"#]
        );
        let text = ask("text");
        assert_eq!(
            text.stdout
                .contains("not certain: grants are from receipts"),
            recalled
        );
        assert_eq!(text.stderr.contains("taken from receipts"), recalled);
        let csv = ask("csv");
        let row = csv.stdout.lines().nth(1).unwrap();
        assert_eq!(row.split(',').nth(5).unwrap(), (!recalled).to_string());
        assert!(row.ends_with(&format!(",{recalled},never")), "{row}");
    }
}

#[test]
fn a_listed_group_of_the_provider_is_not_sent_and_an_ordinary_protected_one_is_kept() {
    let world =
        World::having("groups: { Auditoria: {} }\nusers: { ana@x.com: { groups: [Auditoria] } }");
    world
        .sandbox
        .add_to_provider_group("1234", "ana@x.com")
        .unwrap();
    let id = world
        .snapshot("1234")
        .group("Equipe do Fornecedor")
        .unwrap()
        .id;
    edit_lists(&world, &["/tenant/groups"], move |groups| {
        groups.push(
            json!({ "id": id, "nome": "Suporte", "bi_desks": [], "apps_deny": [], "tables": [] }),
        );
    });
    world.declare(
        "groups: { Loja: {}, Suporte: {} }\nusers: { ana@x.com: { groups: [Loja, Suporte] } }",
    );
    world.edit(
        "horus.yaml",
        "  protect:\n",
        "  protect:\n    groups: [Auditoria]\n",
    );
    apply(&world, &[])
        .code(1)
        .says("list it in settings.protect.groups");

    world.edit("horus.yaml", "[Auditoria]", "[Auditoria, Suporte]");
    world.edit("horus.yaml", ", Suporte: {}", "");
    world.edit("horus.yaml", "[Loja, Suporte]", "[Loja]");
    world.apply(&[]);
    let groups = &world.snapshot("1234").users["ana@x.com"].groups;
    assert!(
        groups
            .iter()
            .eq(["Auditoria", "Equipe do Fornecedor", "Loja"]),
        "{groups:?}"
    );
}

#[test]
fn a_datamart_whose_owners_are_all_new_is_never_sent_without_one() {
    for own_grant in [
        "",
        ", users: { ana@x.com: { Vendas: { filters: { LOJA: 2 } } } }",
    ] {
        let world = World::having("");
        let before = world.snapshot("1234");
        world.sandbox.set_history(true);
        let refuse = || Fault::before(Failure::Status(400));
        world
            .sandbox
            .set_faults(move |r| (r.body["owners"] == json!([])).then(refuse));
        world.declare(&format!(
            "groups: {{ Sul: {{ desks: [Comercial] }} }}
users: {{ ana@x.com: {{ groups: [Sul] }}, bia@x.com: {{}} }}
datamarts:
  D: {{ tables: [Vendas], owners: [ana@x.com, bia@x.com],
    groups: {{ Sul: {{ Vendas: {{ filters: {{ LOJA: [1, 2] }} }} }} }}{own_grant} }}"
        ));
        apply(&world, &[]).code(0);
        assert_eq!(bodies(&world, "POST /tenant/users")[0]["groups"], json!([]));
        assert_eq!(count(&world, "PUT /tenant/users"), 1);
        super::scenario::assert_no_exposure(&world, Some(before));
        assert_eq!(
            world.snapshot("1234").datamart("D").unwrap().owners.len(),
            2
        );
        world.assert_converged();
    }
}

#[test]
fn a_resend_does_not_cost_a_group_its_trial() {
    let world = applied(
        GrantForm::Absent,
        "groups: { Loja: {} }\nusers: { ana@x.com: { groups: [Loja] } }",
    );
    world
        .sandbox
        .set_forms(Forms::from(GrantForm::Absent).with(Quirk::DroppedTables));
    world.sandbox.set_history(true);
    world.declare(BOTH);
    apply(&world, &[]).code(1).says("filters-dropped");
    assert_eq!(ever_exposed(&world), [""; 0]);
    world.sandbox.set_forms(GrantForm::Absent);
    world.apply(&[]);
}

#[test]
fn a_trial_does_not_unhide_the_app_that_its_grant_is_to_limit() {
    let ana = |rest| format!("users: {{ ana@x.com: {{ desks: [Comercial], {rest} }} }}");
    let world = applied(GrantForm::Sql, &ana("hide_apps: [Margens]"));
    let dropping = Forms::from(GrantForm::Sql).with(Quirk::DroppedTables);
    world.sandbox.set_forms(dropping);
    world.sandbox.set_history(true);
    world.declare(&ana("tables: { Vendas: { filters: { LOJA: 1 } } }"));
    apply(&world, &[]).code(1).says("filters-dropped");
    let history = world.sandbox.history();
    let states = history.iter().flat_map(|step| &step.tenant);
    let hidden = states.map(|state| state.users["ana@x.com"].rights.hidden_apps.len());
    assert_eq!(hidden.min(), Some(1));
    world.sandbox.set_forms(GrantForm::Sql);
    world.apply(&[]);
}

#[test]
fn someone_who_is_only_declared_is_not_suggested_in_their_own_place() {
    let world = World::having("");
    world.declare(BOTH);
    let run = world.run(&["access", "--live", "--user", "ana@x.com"]);
    run.code(0)
        .says("no-such-user")
        .never_says("did you mean ana@");
}
