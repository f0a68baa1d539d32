//! Permission changes as pull requests: `diff`, the comment, saved plans and the pipelines.

mod agreement;
mod annotations;
mod base;
mod completions;
mod diff;
#[cfg(unix)]
mod forge;
mod guards;
mod lost_zeros;
mod markdown;
mod moves;
mod names;
#[cfg(unix)]
mod pipelines;
#[cfg(unix)]
mod runner;
mod saved;

use serde_json::json;

use crate::support::{Run, SETTINGS, World, diff, tenant};

const FILE: &str = "tenants/1234.yaml";

const STORE: &str = "\
variables:
  CNPJ_EMPRESA: 01234567000190
  API_KEY: { secret: API_KEY }
credentials:
  ERP: { hostname: 10.0.0.12, password: { secret: ERP } }
groups:
  Todos: { desks: [Comercial] }
  Loja 12: { tables: { Vendas: { filters: { LOJA: 12 } } } }
  Loja 02: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 02 }, hide_columns: [MARGEM] } } }
users:
  ana@x.com: { groups: [Todos], tables: { Vendas: { filters: { REPRESENTANTE: 10 } } } }
  bia@x.com: { groups: [Loja 02] }
  carla@x.com: { groups: [Todos, Loja 12] }
  davi@x.com: { desks: [Financeiro] }
";

/// Carla leaves her store's group and keeps the desk.
const UNFILTER: (&str, &str) = ("[Todos, Loja 12]", "[Todos]");

/// Tenant 1234 in its own file, committed and not yet live.
fn store() -> World {
    let mut world = World::new();
    world.set_env("HORUS_SECRET_API_KEY", "the-api-key");
    world.set_env("HORUS_SECRET_ERP", "the-erp-password");
    world.write(".gitignore", ".horus-sync/\n");
    world.write("horus.yaml", SETTINGS);
    declare(&world, "1234", STORE);
    world.commit();
    world
}

fn live_store() -> World {
    let world = store();
    world.apply(&[]);
    world.sandbox.clear_log();
    world
}

fn declare(world: &World, key: &str, body: &str) {
    let text = format!("tenants:\n{}", tenant(key, body));
    world.write(&format!("tenants/{key}.yaml"), text);
}

fn edit(world: &World, (old, new): (&str, &str)) {
    world.edit(FILE, old, new);
}

/// Takes someone out of every group, as a person at the console would.
fn ungroup_by_hand(world: &World, login: &str) {
    let body = json!({ "login": login, "groups": [] });
    world.by_hand("1234", "PUT", "/tenant/users", body);
}

/// The `allow:` block of a comment.
fn lines_to_paste(comment: &str) -> &str {
    let block = comment.split_once("```yaml\n").unwrap().1;
    block.split_once("\n```\n").unwrap().0
}

/// Adds the comment's lines to paste to the root file.
fn paste(world: &World, comment: &str) {
    world.write(
        "horus.yaml",
        format!("{SETTINGS}{}", lines_to_paste(comment)),
    );
}
