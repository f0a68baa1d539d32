//! What the manifests own, row by row, and what omission never removes.

use serde_json::json;

use crate::support::{World, tenant};

const FULL: &str = "\
variables: { CNPJ_EMPRESA: 0123, EXTRA: x }
groups:
  Loja 12: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
  Vazio: {}
users:
  ana@x.com: { name: Ana, groups: [Loja 12] }
  bia@x.com: { name: Bia, groups: [Loja 12], tables: { Metas: { filters: { LOJA: 12 } } } }
";
const GROUPS: &str = "\
groups:
  Loja 12: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
";
const ANA: &str = "users:\n  ana@x.com: { groups: [Loja 12] }\n";

#[test]
fn a_tenant_in_no_file_is_untouched_and_counted() {
    let world = World::having(FULL);
    let before = world.snapshot("1234");
    world.write("horus.yaml", format!("tenants:\n{}", tenant("5678", "")));
    world.apply(&[]).says("1 unmanaged");
    assert_eq!(world.snapshot("1234"), before);
}

#[test]
fn whatever_is_left_out_stays() {
    let world = World::having(&format!("domain: bi.x.com\n{FULL}"));
    world.write("horus.yaml", "tenants:\n  \"1234\": {}\n");
    world.apply(&[]);
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn a_kind_that_is_written_is_the_whole_truth() {
    let world = World::having(FULL);
    world.declare(&format!(
        "variables: {{ CNPJ_EMPRESA: 0123 }}\n{GROUPS}{ANA}"
    ));
    let allow = ["--allow", "delete-group:1234:Vazio"];
    assert_eq!(
        world.plan(&allow).code(0).changes(),
        [
            "delete variable EXTRA",
            "delete group Vazio",
            "delete user bia@x.com"
        ]
    );
    world.apply(&allow);
    let tenant = world.snapshot("1234");
    assert_eq!(tenant.users["ana@x.com"].name, "Ana");
    // The template's still-empty variable, the staff and the built-in groups stay.
    assert_eq!(
        Vec::from_iter(tenant.variables.keys()),
        ["API_KEY", "CNPJ_EMPRESA"]
    );
    assert_eq!(
        Vec::from_iter(tenant.users.keys()),
        [
            "ana@x.com",
            "consultor@suaempresa.com.br",
            "suporte@suaempresa.com.br"
        ]
    );
    assert_eq!(tenant.groups.len(), 3);
}

#[test]
fn keep_spares_the_undeclared_but_not_the_deleted() {
    let world = World::having(FULL);
    let keep = "keep: [users, groups, variables]\n";
    world.declare(&format!("{keep}variables: {{}}\ngroups: {{}}\nusers: {{}}"));
    world.assert_converged();
    world.declare(&format!(
        "{keep}variables: {{ EXTRA: {{ deleted: true }} }}\n\
         groups: {{ Vazio: {{ deleted: true }}, Nunca: {{ deleted: true }} }}\n\
         users: {{ BIA@x.com: {{ deleted: true }}, nunca@x.com: {{ deleted: true }} }}"
    ));
    world.apply(&["--allow", "delete-group:*"]);
    let tenant = world.snapshot("1234");
    assert!(tenant.users.contains_key("ana@x.com") && !tenant.users.contains_key("bia@x.com"));
    assert!(tenant.group("Loja 12").is_some() && tenant.group("Vazio").is_none());
    assert_eq!(tenant.variables["CNPJ_EMPRESA"].value, "0123");
    assert!(!tenant.variables.contains_key("EXTRA"));
}

#[test]
fn users_may_name_live_groups_that_no_manifest_declares() {
    let world = World::having(FULL);
    world.declare("keep: [users]\nusers:\n  caio@x.com: { groups: [loja 12] }");
    world.apply(&[]);
    let tenant = world.snapshot("1234");
    assert_eq!(
        Vec::from_iter(&tenant.users["caio@x.com"].groups),
        ["Loja 12"]
    );
}

#[test]
fn a_declared_user_is_owned_whole() {
    let world = World::having(FULL);
    world.declare("keep: [users]\nusers:\n  bia@x.com: {}");
    world.apply(&[]);
    let bia = &world.snapshot("1234").users["bia@x.com"];
    assert_eq!((bia.groups.len(), &bia.rights), (0, &Default::default()));
}

#[test]
fn ignored_fields_are_left_as_they_are() {
    let world = World::having(FULL);
    world.declare("keep: [users]\nusers:\n  bia@x.com: { ignore: [groups, tables], desks: [RH] }");
    world.apply(&[]);
    let bia = &world.snapshot("1234").users["bia@x.com"];
    assert_eq!(Vec::from_iter(&bia.groups), ["Loja 12"]);
    assert_eq!(Vec::from_iter(bia.rights.grants.keys()), ["Metas"]);
    assert_eq!(Vec::from_iter(&bia.rights.desks), ["RH"]);
}

#[test]
fn nobody_is_removed_by_omission_until_staff_are_protected() {
    let world = World::having(FULL);
    world.write("horus.yaml", format!("tenants:\n{}", tenant("1234", ANA)));
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("settings.protect.users")
        .says("your own staff");
    assert_eq!(world.writes(), [""; 0]);

    let root = "settings: { protect: { users: [] } }\ntenants:\n";
    world.write("horus.yaml", format!("{root}{}", tenant("1234", ANA)));
    world
        .apply(&[])
        .says("keeps consultor@suaempresa.com.br, suporte@suaempresa.com.br");
    assert_eq!(world.writes(), ["POST /tenant/users/delete"]);
}

#[test]
fn an_admin_goes_only_with_deleted() {
    let world = World::having(FULL);
    world
        .sandbox
        .add_to_admin_group("1234", "bia@x.com")
        .unwrap();
    world.declare(ANA);
    world.apply(&[]).says("keeps bia@x.com");
    world.declare(&format!("{ANA}  bia@x.com: {{ deleted: true }}"));
    world.apply(&[]);
    assert!(!world.snapshot("1234").users.contains_key("bia@x.com"));
}

#[test]
fn membership_of_protected_groups_survives_a_write() {
    let world = World::having(FULL);
    world.by_hand(
        "1234",
        "POST",
        "/tenant/groups",
        json!({ "nome": "Suporte" }),
    );
    let tenant = world.snapshot("1234");
    let ids = ["Loja 12", "Suporte"].map(|name| tenant.group(name).unwrap().id);
    let body = json!({ "login": "ana@x.com", "groups": ids });
    world.by_hand("1234", "PUT", "/tenant/users", body);
    world
        .sandbox
        .add_to_admin_group("1234", "ana@x.com")
        .unwrap();
    world
        .sandbox
        .add_to_provider_group("1234", "ana@x.com")
        .unwrap();
    let before = world.snapshot("1234").users["ana@x.com"].groups.clone();
    assert_eq!(before.len(), 4);

    world.edit(
        "horus.yaml",
        "  protect:\n",
        "  protect:\n    groups: [Sup*]\n",
    );
    world.assert_converged();
    world.edit(
        "horus.yaml",
        "name: Ana,",
        "name: Ana, hide_apps: [Margens],",
    );
    world.apply(&[]);
    assert_eq!(world.writes(), ["PUT /tenant/users"]);
    assert_eq!(world.snapshot("1234").users["ana@x.com"].groups, before);
}

#[test]
fn what_is_protected_cannot_be_declared() {
    let world = World::having(FULL);
    for body in [
        "keep: [users]\nusers: { suporte@suaempresa.com.br: { deleted: true } }",
        "keep: [groups]\ngroups: { Administradores: { desks: [RH] } }",
    ] {
        world.declare(body);
        world.run(&["apply", "--yes"]).code(1).says("is protected");
    }
    assert_eq!(world.writes(), [""; 0]);
}
