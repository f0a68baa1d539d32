//! OpenTofu with terraform-provider-restapi 3.0, doing the same work: one `restapi_object` a user.

use std::fs;
use std::path::PathBuf;

use crate::measure::{self, Cost, median};
use crate::rig::{CONCURRENCY, Rig};
use crate::shape::{Edit, Shape};

/// Names a conda prefix that has `opentofu` and `terraform-provider-restapi`.
const PREFIX: &str = "TOFU_PREFIX";

const CONFIGURATION: &str = r#"
terraform {
  required_providers {
    restapi = { source = "registry.terraform.io/hashicorp/restapi", version = "~> 3.0" }
  }
}

variable "url" {}
variable "token" {}
variable "people" { type = number }
variable "desk" { type = number }
variable "table" { type = number }
variable "column" { type = number }
variable "first_code" { default = "0" }

provider "restapi" {
  uri                   = var.url
  bearer_token          = var.token
  create_returns_object = true
}

resource "restapi_object" "user" {
  count                     = var.people
  path                      = "/tenant/users"
  read_path                 = "/tenant/users?id={id}"
  update_path               = "/tenant/users"
  ignore_server_additions   = true
  data = jsonencode({
    login     = "pessoa${count.index}@cliente0.example"
    nome      = "Pessoa ${count.index}"
    groups    = []
    bi_desks  = [var.desk]
    apps_deny = []
    tables = [{
      tableId        = var.table
      filters        = [{ column = { column_id = var.column }, operator = "=", value = count.index == 0 ? var.first_code : tostring(count.index) }]
      hidden_columns = []
      allow_export   = false
      show_unlinked  = false
      expires_in     = null
    }]
  })
}
"#;

const ONE_TENANT: Shape = Shape::new(1, 1_000, 0);

/// Writes `shape` with its catalogue, as in a real repository.
fn declare(rig: &Rig, folder: &str, shape: Shape) {
    rig.declare(folder, shape);
    rig.run(&format!("catalogue {folder}"));
}

pub fn beside_the_peer() {
    let [at_ten, at_default] = [10, CONCURRENCY].map(|concurrency| {
        median(3, || {
            let rig = Rig::having(Shape::new(1, 0, 0));
            declare(&rig, "base", ONE_TENANT);
            rig.run(&format!("apply base --yes --concurrency {concurrency}"))
        })
    });
    let rig = Rig::having(ONE_TENANT);
    let mut edits = [Edit::OnePerson, Edit::None].into_iter().cycle();
    let mut change_one = || {
        declare(&rig, "base", ONE_TENANT.edited(edits.next().unwrap()));
        let cost = rig.run("apply base --yes");
        assert_eq!(cost.writes, 1);
        cost
    };
    let one = median(9, &mut change_one);
    // The history now holds the first apply and those changes.
    let plan = median(9, || rig.run("plan base --detailed-exitcode"));

    let theirs = Peer::new(ONE_TENANT.people).map(|mut peer| {
        let apply = median(3, || {
            peer = Peer::new(ONE_TENANT.people).unwrap();
            peer.run("apply -auto-approve")
        });
        let plan = median(3, || peer.run("plan -detailed-exitcode"));
        let mut codes = [1, 0].into_iter().cycle();
        let one = median(3, || {
            let code = codes.next().unwrap();
            peer.run(&format!("apply -auto-approve -var first_code={code}"))
        });
        // Both did the same work if the result is what the same manifest asks for.
        peer.rig.declare("head", ONE_TENANT.edited(Edit::OnePerson));
        peer.rig.run("plan head --detailed-exitcode --history none");
        [plan, apply, apply, one]
    });
    println!("| Work | horus-sync | OpenTofu | Faster |\n|---|---|---|---|");
    let ours = [
        ("Plan, nothing to do", plan),
        ("First apply, both at concurrency 10", at_ten),
        ("First apply, each at its defaults", at_default),
        ("Plan and apply of one changed user", one),
    ];
    for (index, (work, ours)) in ours.into_iter().enumerate() {
        match theirs.map(|all| all[index]) {
            Some(its) => println!(
                "| {work} | {ours} | {its} | {:.2}× |",
                its.seconds / ours.seconds
            ),
            None => println!("| {work} | {ours} | Not run: {PREFIX} is not set | |"),
        }
    }
}

struct Peer {
    rig: Rig,
    prefix: PathBuf,
}

impl Peer {
    /// With an empty tenant of its own, in which it is to make `people` users. `None` if it is
    /// not installed.
    fn new(people: usize) -> Option<Self> {
        let prefix = std::path::absolute(std::env::var_os(PREFIX)?).unwrap();
        let rig = Rig::having(Shape::new(1, 0, 0));
        let tenant = rig.sandbox.snapshot("t0").unwrap();
        let sales = &tenant.tables["Vendas"];
        let variables = serde_json::json!({
            "url": rig.sandbox.url(),
            "token": tenant.token,
            "people": people,
            "desk": tenant.desks["Comercial"],
            "table": sales.id,
            "column": sales.columns["REPRESENTANTE"],
        });
        let mirror = format!(
            "provider_installation {{\n  filesystem_mirror {{ path = {:?} }}\n}}\n",
            prefix.join("plugins")
        );
        for (file, text) in [
            ("main.tf", CONFIGURATION),
            ("terraform.tfvars.json", &variables.to_string()),
            ("tofurc", &mirror),
        ] {
            fs::write(rig.path(file), text).unwrap();
        }
        let peer = Self { rig, prefix };
        peer.run("init");
        Some(peer)
    }

    fn run(&self, arguments: &str) -> Cost {
        let mut command = measure::command(self.prefix.join("bin/tofu"));
        command
            .args(arguments.split(' '))
            .current_dir(self.rig.path(""))
            .env("HOME", self.rig.path(""))
            .env("TF_CLI_CONFIG_FILE", self.rig.path("tofurc"))
            .env("CHECKPOINT_DISABLE", "1");
        self.rig.counting(&mut command, &[0])
    }
}
