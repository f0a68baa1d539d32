//! Edits made in the HorusBI console, between two applies.

mod held;
mod identity;
#[cfg(unix)]
mod interrupted;
mod kept;
mod knowledge;

use horus_sync::sandbox::{Forms, GrantForm, snapshot};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Run, World, apply};

const STORES: &str = "\
groups:
  Loja 12: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 12 } } } }
  Loja 15: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 15 } } } }
  Pessoal: { desks: [RH] }
users:
  ana@x.com: { groups: [Loja 12] }
  bia@x.com: { groups: [Loja 12, Pessoal] }
  caio@x.com: { groups: [Loja 15] }
  davi@x.com: { groups: [Loja 15] }
";

const FORMS: [GrantForm; 3] = [GrantForm::Structured, GrantForm::Sql, GrantForm::Absent];

/// A world in which [`STORES`] is applied, with these further keys.
fn stores(form: GrantForm, more: &str) -> World {
    let world = World::new();
    world.sandbox.set_forms(Forms::from(form));
    world.declare(&format!("{STORES}{more}"));
    world.apply(&[]);
    world.sandbox.clear_log();
    world
}

fn undoing() -> World {
    stores(GrantForm::Structured, "")
}

fn keeping() -> World {
    stores(GrantForm::Structured, "console_edits: keep")
}

/// What a customer's admin does.
struct Console<'w>(&'w World);

impl Console<'_> {
    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.0.by_hand("1234", method, path, body)
    }

    fn id_in(list: &Value, name: &str) -> Value {
        let mut all = list.as_array().unwrap().iter();
        all.find(|each| each["nome"] == name).unwrap()["id"].clone()
    }

    fn group(&self, name: &str) -> Value {
        Self::id_in(
            &self.call("GET", "/tenant/groups", Value::Null)["data"],
            name,
        )
    }

    fn remove(&self, login: &str) {
        self.call("POST", "/tenant/users/delete", json!({ "login": login }));
    }

    fn add(&self, login: &str, groups: &[&str]) {
        self.call("POST", "/tenant/users", json!({ "login": login }));
        self.move_to(login, groups);
    }

    fn move_to(&self, login: &str, groups: &[&str]) {
        let groups = groups.iter().map(|name| self.group(name)).collect_vec();
        self.call(
            "PUT",
            "/tenant/users",
            json!({ "login": login, "groups": groups }),
        );
    }

    fn add_group(&self, name: &str) {
        self.call("POST", "/tenant/groups", json!({ "nome": name }));
    }

    fn rename(&self, old: &str, new: &str) {
        self.call(
            "PUT",
            "/tenant/groups",
            json!({ "id": self.group(old), "nome": new }),
        );
    }

    fn delete_group(&self, name: &str) {
        self.call(
            "POST",
            "/tenant/groups/delete",
            json!({ "id": self.group(name) }),
        );
    }

    /// Makes the tenant what the manifest would with `old` replaced by `new`. It is another copy of
    /// the program that does it, with a history and receipts of its own.
    fn edit(&self, old: &str, new: &str) {
        let folder = tempfile::tempdir().unwrap();
        let text = self.0.read("horus.yaml");
        assert!(text.contains(old), "no {old} in {text}");
        std::fs::write(folder.path().join("horus.yaml"), text.replacen(old, new, 1)).unwrap();
        let risks = ["unfilter", "blind-write", "mass-removal"].map(|r| format!("--allow={r}:*"));
        let mut arguments = vec!["apply", "--yes", folder.path().to_str().unwrap()];
        arguments.extend(risks.iter().map(String::as_str));
        self.0.run(&arguments).code(0);
        self.0.sandbox.clear_log();
    }
}

/// `None` if the person is not in the tenant.
fn groups_of(world: &World, login: &str) -> Option<String> {
    let tenant = world.snapshot("1234");
    Some(tenant.users.get(login)?.groups.iter().sorted().join(", "))
}

fn rights_of(world: &World, group: &str) -> snapshot::Rights {
    world.snapshot("1234").group(group).unwrap().rights.clone()
}

/// As `held delete user ana@x.com`.
fn edits(run: &Run) -> Vec<String> {
    run.listed("console_edits", &["fate", "action", "kind", "name"])
}

/// Another apply sends nothing, and is held by these risks alone.
#[track_caller]
fn assert_only_held(world: &World, risks: &[&str]) {
    world.sandbox.clear_log();
    let run = apply(world, &[]).code(3);
    assert_eq!(run.risks(), risks);
    assert_eq!(run.json()["tenants"][0]["held_by_edits"], true);
    assert!(
        run.listed("changes", &["held"])
            .iter()
            .all(|held| held == "true"),
        "{run}"
    );
    assert_eq!(world.writes(), [""; 0]);
}
