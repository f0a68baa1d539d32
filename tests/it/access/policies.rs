//! Policies, on the manifests and on the state that would result.

use horus_sync::sandbox::GrantForm;

use crate::support::{SETTINGS, World, tenant};

const OWN_SALES: &str = "{ name: Own sales, who: { groups: [Representantes] }, table: Vendas, \
                         require: { filter_on: [REPRESENTANTE], export: false } }";

const TEAM: &str = "\
params: { email_domain: x.com }
groups:
  Representantes: { desks: [Comercial] }
  Diretoria: { desks: [Financeiro], tables: { Vendas: { export: true, hide_columns: [CANAL] } } }
users:
  ana@x.com:
    groups: [Representantes]
    tables: { Vendas: { filters: { REPRESENTANTE: 10 }, hide_columns: [MARGEM] } }
";

fn declare(world: &World, policy: &str, body: &str) {
    let tenant = tenant("1234", body);
    world.write(
        "horus.yaml",
        format!("{SETTINGS}policies:\n  - {policy}\ntenants:\n{tenant}"),
    );
}

#[test]
fn a_breach_names_the_person_and_the_path() {
    let world = World::having(TEAM);
    declare(&world, OWN_SALES, TEAM);
    world.assert_converged();
    let bia = "  bia@x.com: { groups: [Representantes, Diretoria] }";
    declare(&world, OWN_SALES, &format!("{TEAM}{bia}"));
    let until = crate::support::today() + jiff::Span::new().days(90);
    let run = world.run(&["validate"]).to_string();
    insta::assert_snapshot!(run.replace(&until.to_string(), "DATE"));
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("bia@x.com sees Vendas");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn each_requirement_and_selector_is_checked() {
    let team = format!("{TEAM}  bia@y.com: {{ groups: [Diretoria] }}");
    let world = World::having(&team);
    let no_desk = "require: { no_desks: [Financeiro] }";
    for (policy, broken) in [
        ("require: { login: ['*@${email_domain}'] }", true),
        ("require: { login: ['*@x.com', '*@y.com'] }", false),
        ("table: Vendas, require: { hidden: [MARGEM] }", true),
        ("table: Vendas, require: { export: false }", true),
        (no_desk, true),
        (
            &format!("who: {{ except_groups: [Dir*] }}, {no_desk}"),
            false,
        ),
        (&format!("who: {{ users: [ana@*] }}, {no_desk}"), false),
        (&format!("who: {{ tenants: ['12*'] }}, {no_desk}"), true),
    ] {
        declare(&world, &format!("{{ name: P, {policy} }}"), &team);
        for command in ["validate", "plan"] {
            let run = world
                .run(&[command, "--format", "json"])
                .code(broken.into());
            let breaches = run.listed("problems", &["code", "message"]);
            assert_eq!(breaches.len(), usize::from(broken), "{policy}: {run}");
            assert!(
                breaches
                    .iter()
                    .all(|b| b.starts_with("policy policy \"P\": bia@y.com"))
            );
        }
    }
}

#[test]
fn plan_holds_kept_users_to_them_but_not_declared_admins() {
    let world = World::new();
    world.declare(&format!(
        "{TEAM}  bia@x.com: {{ groups: [Representantes] }}"
    ));
    world.apply(&["--allow", "unfilter:1234:bia@x.com"]);
    declare(&world, OWN_SALES, &format!("keep: [users]\n{TEAM}"));
    world.run(&["validate"]).code(0);
    world.run(&["plan"]).code(1).says("bia@x.com sees Vendas");
    world
        .sandbox
        .add_to_admin_group("1234", "bia@x.com")
        .unwrap();
    declare(
        &world,
        OWN_SALES,
        &format!("keep: [users]\nadmins: [bia@x.com]\n{TEAM}"),
    );
    world.assert_converged();
}

#[test]
fn in_plan_what_is_unknown_fails() {
    let world = World::having(&format!(
        "{TEAM}  bia@x.com: {{ groups: [Representantes], tables: {{ Vendas: {{ filters: {{ REPRESENTANTE: 2 }} }} }} }}"
    ));
    declare(&world, OWN_SALES, &format!("keep: [users]\n{TEAM}"));
    world.assert_converged();
    world.sandbox.set_forms(GrantForm::Absent);
    world
        .run(&["plan", "--receipts", "none.json"])
        .code(1)
        .says("bia@x.com may see Vendas");
}

#[test]
fn a_typo_cannot_switch_a_policy_off() {
    let world = World::having(TEAM);
    for (right, typo) in [
        ("Representantes", "Representante"),
        ("Vendas", "Venda"),
        ("REPRESENTANTE", "REPRESENTANT"),
        ("groups: [Representantes]", "users: [ana@y.com]"),
        ("groups: [Representantes]", "tenants: ['4321']"),
    ] {
        declare(&world, &OWN_SALES.replace(right, typo), TEAM);
        for command in ["validate", "plan"] {
            let report = world.run(&[command, "--format", "json"]).code(1).json();
            assert_eq!(report["problems"][0]["line"], 5, "{typo}: {report}");
        }
    }
}
