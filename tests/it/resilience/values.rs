//! Values that must cross the wire unchanged: long numbers, expiry dates and columns named by id.

use horus_sync::sandbox::{Forms, Quirk};

use super::scenario::{applied, bodies};

const MART: &str = "\
users: { ana@x.com: {} }
datamarts:
  Vitrine:
    tables: [Vendas]
    owners: [ana@x.com]
    users:
      ana@x.com:
        Vendas: { filters: { LOJA: 12 }, hide_columns: [MARGEM], expires: 2099-12-31 }
";

#[test]
fn a_live_number_keeps_every_digit() {
    let grant = "{ Vendas: { filters: { VALOR: 123456789012345678901.25 } } }";
    let body = format!("users: {{ ana@x.com: {{ tables: {grant} }} }}");
    let world = applied(Quirk::TypedNumbers, &body);
    world.edit("horus.yaml", "901.25", "901.26");
    world
        .run(&["plan"])
        .code(0)
        .says("123456789012345678901.25");
}

#[test]
fn a_datamart_grant_lasts_to_the_end_of_its_day_in_brasilia() {
    let world = applied(Forms::default(), MART);
    let id = world.snapshot("1234").datamart("Vitrine").unwrap().id;
    let sent = bodies(&world, &format!("POST /tenant/datamart/{id}/user"));
    assert_eq!(sent[0]["expires_in"], "2100-01-01T02:59:59Z");
}

#[test]
fn a_datamart_grant_may_name_its_columns_by_id() {
    let world = applied(Quirk::DatamartColumnIds, MART);
    let access = world.run(&["access", "--live", "--user", "ana@x.com"]);
    access.code(0).says("LOJA = 12").says("MARGEM");
}
