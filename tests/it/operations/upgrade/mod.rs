//! `upgrade`. Version 4 adds the table Devolucoes, and rebuilds Vendas without CANAL.

mod fleet;
mod open_table;
mod renamed;
mod replies;
mod resume;
mod safety;
mod timing;

use horus_sync::sandbox::{Options, Snapshot};

use super::*;

const UPGRADE: [&str; 2] = ["upgrade", "--yes"];

const STORE: &str = "\
credentials: { ERP: { hostname: db } }
groups:
  Diretoria: { desks: [Comercial] }
  Loja:
    desks: [Comercial]
    tables:
      Vendas: { filters: { LOJA: 12 } }
      # Devolucoes: { filters: { LOJA: 12 } }
users: { ana@x.com: { groups: [Loja] }, dora@x.com: { groups: [Diretoria] } }";

/// Loaded tenants of version 3, whose manifests have just moved to version 4.
fn behind(keys: &[&str], body: &str) -> World {
    behind_with(Options::default(), keys, body)
}

fn behind_with(options: Options, keys: &[&str], body: &str) -> World {
    let world = World::with(options);
    world.declare_each(keys, body);
    world.apply(&["--load"]);
    world.sandbox.set_current_version(4).unwrap();
    world.declare_each(keys, &body.replace("# ", ""));
    world.sandbox.clear_log();
    world
}

/// As `1234 upgraded`.
fn upgrades(run: &Run) -> Vec<String> {
    let report = run.json();
    let all = report["upgrades"].as_array().unwrap().iter();
    all.map(|u| {
        ["tenant", "status"]
            .map(|key| u[key].as_str().unwrap())
            .join(" ")
    })
    .collect()
}

/// The filters of the group on the table, in words.
fn filters(tenant: &Snapshot, group: &str, table: &str) -> String {
    let grant = tenant.group(group).unwrap().rights.grants.get(table);
    itertools::join(grant.into_iter().flat_map(|grant| &grant.filters), " AND ")
}

#[track_caller]
fn assert_upgraded(world: &World, key: &str) {
    let tenant = world.snapshot(key);
    assert_eq!(
        (tenant.template, tenant.rows()),
        (Some(560), ALL_ROWS + 410)
    );
    assert_eq!(filters(&tenant, "Loja", "Devolucoes"), "LOJA = 12");
}

/// The tenants that were sent a template, in order.
fn templated(world: &World) -> Vec<String> {
    let writes = world.sandbox.writes().into_iter();
    let real = writes.filter(|r| r.path.ends_with("/apply") && r.body["dryRun"].is_null());
    real.flat_map(|request| request.tenant).collect()
}

fn is_shut(tenant: &Snapshot, group: &str, table: &str) -> bool {
    let filters = filters(tenant, group, table);
    filters.contains("IS NULL") && filters.contains("IS NOT NULL")
}
