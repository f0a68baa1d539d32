//! `horus-sync access`.

use horus_sync::sandbox::{Failure, Fault};

use crate::support::{Run, World};

fn people(run: &Run) -> Vec<String> {
    run.listed("users", &["user"])
}

fn ask(world: &World, arguments: &[&str]) -> Run {
    world.run(&[&["access", "--format", "json"], arguments].concat())
}

#[test]
fn one_person_from_the_manifests_and_from_the_platform() {
    let world = World::live_example("retail");
    let carla = ["access", "--user", "Carla@lojaexemplo.com.br"];
    let offline = world.run(&carla);
    assert_eq!(world.sandbox.counts(), (0, 0));
    let live = world.run(&[&carla[..], &["--live"]].concat());
    assert_eq!(world.writes(), [""; 0]);
    insta::assert_snapshot!(format!("{offline}\n{live}"));
}

#[test]
fn a_column_lists_only_those_who_see_it_in_every_tenant() {
    let run = ask(
        &World::example("retail"),
        &["--table", "Vendas", "--column", "margem"],
    );
    assert_eq!(
        people(&run.code(0)),
        [
            "ana.souza@lojaexemplo.com.br",
            "bruno@lojaexemplo.com.br",
            "elisa@lojaexemplo.com.br",
            "fabio@mercadomodelo.com.br",
            "gabriela@mercadomodelo.com.br",
            "helena@auditoria.example",
        ]
    );
}

#[test]
fn live_includes_admins_staff_and_unmanaged_tenants() {
    let world = World::live_example("retail");
    std::fs::remove_file(world.path().join("tenants/5678.yaml")).unwrap();
    world.edit(
        "horus.yaml",
        "Comercial: [Vendas, Metas]",
        "Comercial: [Vendas, Metas, Funcionarios]",
    );
    let run = ask(
        &world,
        &["--live", "--column", "SALARIO", "--tenant", "5678"],
    )
    .code(0);
    assert_eq!(run.json()["tenants"][0]["managed"], false);
    // Helena has a grant on Vendas and no desk.
    assert_eq!(
        run.listed("users", &["user", "admin", "certain"]),
        [
            "consultor@suaempresa.com.br false false",
            "fabio@mercadomodelo.com.br false true",
            "gabriela@mercadomodelo.com.br false true",
            "suporte@suaempresa.com.br true true",
        ]
    );
}

#[test]
fn a_tenant_that_cannot_be_read_is_an_error_in_every_format() {
    let world = World::live_example("retail");
    world.sandbox.set_faults(|request| {
        let is_hit = request.tenant.as_deref() == Some("5678") && request.path == "/tenant/groups";
        is_hit.then(|| Fault::before(Failure::Status(403)))
    });
    for format in ["text", "json", "csv"] {
        world
            .run(&["access", "--live", "--format", format])
            .code(1)
            .says("tenant 5678, so it is missing")
            .says("carla@lojaexemplo.com.br");
    }
}

#[test]
fn a_mistyped_name_is_an_error_and_not_nobody() {
    let world = World::live_example("retail");
    ask(&world, &["--table", "Venda"]).code(1).says("Vendas");
    ask(&world, &["--live", "--column", "SALARO"])
        .code(1)
        .says("SALARIO");
}

#[test]
fn no_csv_cell_becomes_a_formula() {
    let world = World::new();
    world.declare(
        "users:
  +1@x.com: { name: '=HYPERLINK(\"x\")', tables: { Vendas: { filters: { LOJA: 'a;=1+1' } } } }
  b@x.com: { name: \"x;@SUM(1)\" }",
    );
    let run = world.run(&["access", "--format", "csv"]).code(0);
    let mut reader = csv::Reader::from_reader(run.stdout.as_bytes());
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][3]), (2, "'=HYPERLINK(\"x\")"));
    let cells = rows.iter().flatten().flat_map(|cell| cell.split(';'));
    let formulas = cells.filter(|cell| cell.starts_with(['=', '+', '-', '@']));
    assert_eq!(formulas.collect::<Vec<_>>(), [""; 0]);
}
