//! OpenTofu with terraform-provider-restapi 3.0, doing the same work: one `restapi_object` a user.

use std::fs;
use std::path::PathBuf;

use crate::measure::{self, Cost};
use crate::rig::Rig;
use crate::shape::Shape;

/// Names a conda prefix that has `opentofu` and `terraform-provider-restapi`.
pub const PREFIX: &str = "TOFU_PREFIX";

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

pub struct Peer {
    pub rig: Rig,
    prefix: PathBuf,
}

impl Peer {
    /// With an empty tenant of its own, in which it is to make `people` users. `None` if it is
    /// not installed.
    pub fn new(people: usize) -> Option<Self> {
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

    pub fn run(&self, arguments: &str) -> Cost {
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
