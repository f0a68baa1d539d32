//! Slips in files that would otherwise remove someone, drop a filter or switch a guard off.

use crate::support::{SETTINGS, World, tenant};

const ENTRY: &str = "{ deleted: '${each.saiu}', tables: { Vendas: \
                     { filters: { LOJA: { ne: '${each.loja}' } }, expires: '${each.fim}' } } }";

fn from_sheet(entry: &str, sheet: impl AsRef<[u8]>) -> World {
    let world = World::new();
    world.declare(&format!(
        "params: {{ people: {{ csv: people.csv }} }}\n\
         generate: [{{ for_each: people, users: {{ '${{each.email}}': {entry} }} }}]"
    ));
    world.write("people.csv", sheet);
    world
}

#[test]
fn a_row_above_the_header_is_not_taken_for_a_title() {
    let header = "email;loja;fim;saiu\nzeca@x.com;1;;\n";
    let world = from_sheet(ENTRY, format!("ana@x.com;1;;\n{header}"));
    world
        .run(&["validate"])
        .code(1)
        .says("people.csv:1")
        .says("above the header");
    world.write(
        "people.csv",
        format!("Exportado por ana@x.com;;;\n{header}"),
    );
    world.run(&["validate"]).code(0);
}

#[test]
fn a_sheet_in_two_encodings_is_refused() {
    let sheet = b"email;loja;fim;saiu\na@x.com;S\xc3\xa3o Paulo;;\nb@x.com;Goi\xe2nia;;\n";
    from_sheet(ENTRY, sheet)
        .run(&["validate"])
        .code(1)
        .says("one encoding");
}

#[test]
fn an_endless_line_is_refused() {
    let world = from_sheet(ENTRY, ";".repeat(5 << 20));
    world.run(&["validate"]).code(1).says("a line of more than");
}

#[test]
fn one_rows_date_does_not_end_anothers_filter() {
    let sheet = "email;loja;fim;saiu\na@x.com;1;31/12/2999;\na@x.com;1;;\n";
    from_sheet(ENTRY, sheet)
        .run(&["validate"])
        .code(1)
        .says("generated twice");
}

#[test]
fn someone_who_left_needs_no_other_cell() {
    let world = from_sheet(ENTRY, "email;loja;fim;saiu\na@x.com;1;;\n");
    world.apply(&[]);
    world.write("people.csv", "email;loja;fim;saiu\na@x.com;;;sim\n");
    world.apply(&[]);
    assert!(!world.snapshot("1234").users.contains_key("a@x.com"));
}

#[test]
fn the_root_file_cannot_be_ignored_or_misnamed_out_of_force() {
    let world = World::new();
    let root = format!("{SETTINGS}policies: [{{ name: P, require: {{ no_desks: [RH] }} }}]");
    world.write(
        "a.yaml",
        format!(
            "tenants:\n{}",
            tenant("1234", "users: { a@x.com: { desks: [RH] } }")
        ),
    );
    world.write("horus.yml", &root);
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("only the root file");
    world.write("horus.yaml", &root);
    world.write(".horusignore", "horus.*");
    world
        .run(&["apply", "--yes"])
        .code(1)
        .says("a@x.com has own desk RH");
    world.edit("horus.yaml", "[RH]", "['R*']");
    world.run(&["validate"]).code(1).says("matches R*");
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn two_tenants_do_not_get_one_secret_by_accident() {
    let world = World::new();
    let tenants =
        ["a-b", "a_b"].map(|key| tenant(key, "variables: { K: { secret: 'K_${tenant}' } }"));
    world.write("horus.yaml", format!("tenants:\n{}", tenants.concat()));
    world
        .run(&["validate"])
        .code(1)
        .says("both read HORUS_SECRET_K_A_B");
}

#[test]
fn a_tenant_can_rename_or_let_go_of_what_it_inherits() {
    let world = World::new();
    world.write(
        "b.yaml",
        "blueprints: { b: { groups: { R: { desks: [RH] }, S: { desks: [RH] } } } }",
    );
    world.declare("extends: [b]");
    world.apply(&[]);
    world.declare("extends: [b]\ngroups: { R: { deleted: true }, R2: { previously: [R] }, S: { ignore: [desks] } }");
    assert_eq!(world.plan(&[]).code(0).changes(), ["update group R2"]);
    world.apply(&[]);
}

const STORE: &str =
    "groups: { G: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } } }";

#[test]
fn diff_does_not_vouch_for_people_whom_it_cannot_see() {
    let world = World::new();
    world.declare(STORE);
    world.commit();
    world.declare("groups: { G: { desks: [Comercial] } }");
    world
        .run(&["diff", "--base", "HEAD", "--format", "markdown"])
        .says("⚠️")
        .says("may also reach people")
        .never_says("nobody's access changes");
}

#[test]
fn drift_beside_an_edit_is_told() {
    let world = World::having(&STORE.replace("12", "05"));
    world.forget_history();
    world.declare(STORE);
    world.commit();
    world.edit("horus.yaml", "[Comercial]", "[Comercial, RH]");
    let plan = world.plan(&["--base", "HEAD"]).code(0);
    assert_eq!(
        plan.listed("warnings", &["message"]),
        ["group G was also edited in the console, and apply undoes that: Vendas filters"]
    );
}

#[test]
fn staff_do_not_make_a_mass_removal() {
    let world = World::having(
        "groups: { G: { desks: [RH] } }\nusers: { a@x.com: { groups: [G] }, s@v.com: { groups: [G] } }",
    );
    world.declare("groups: { G: {} }");
    assert_eq!(world.plan(&[]).risks(), ["mass-removal:1234"]);
    world.edit("horus.yaml", ".com.br'", ".com.br', '*@v.com'");
    world.apply(&[]);
}
