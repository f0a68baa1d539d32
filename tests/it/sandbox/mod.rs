//! Holds the sandbox to the vendor's pages. None of this goes through the product's client.

mod datamarts;
mod forms;
mod http;
mod loads;
mod mishaps;
mod people;
mod state_file;
mod templates;
mod tenants;

use horus_sync::sandbox::{Options, Sandbox, Snapshot};
use serde_json::{Value, json};

const ANA: &str = "ana@loja.example";

/// A sandbox with one tenant, `1234`.
struct Shop {
    sandbox: Sandbox,
    /// The tenant as it was created, for its token and ids.
    first: Snapshot,
}

impl Shop {
    fn new() -> Self {
        Self::with(Options::default())
    }

    fn with(options: Options) -> Self {
        let sandbox = Sandbox::start(options).unwrap();
        ok(sandbox.call(
            sandbox.client_token(),
            "POST",
            "/tenants",
            new_tenant("1234"),
        ));
        let first = sandbox.snapshot("1234").unwrap();
        Self { sandbox, first }
    }

    /// Sends `"METHOD /path"` with the token that the path needs.
    fn send(&self, request: &str, body: Value) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let token = if path.starts_with("/tenants") {
            self.sandbox.client_token()
        } else {
            &self.first.token
        };
        self.sandbox.call(token, method, path, body)
    }

    #[track_caller]
    fn ok(&self, request: &str, body: Value) -> Value {
        ok(self.send(request, body))
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null)["data"].take()
    }

    /// Checks the status and the code, such as `404 USER_NOT_FOUND`, and that nothing changed.
    #[track_caller]
    fn refuses(&self, request: &str, body: Value, expected: &str) {
        let before = self.now();
        let (status, reply) = self.send(request, body.clone());
        assert_eq!(
            format!("{status} {}", reply["code"].as_str().unwrap_or("-")),
            expected,
            "{request} {body}"
        );
        assert_eq!(self.now(), before, "{request} {body}");
    }

    fn now(&self) -> Snapshot {
        self.sandbox.snapshot("1234").unwrap()
    }

    fn ana(&self) -> Value {
        find(&self.get("/tenant/users"), "login", ANA)
    }

    fn add_group(&self, name: &str) -> Value {
        self.ok("POST /tenant/groups", json!({ "nome": name }))["id"].take()
    }

    fn vendas(&self) -> u64 {
        self.first.tables["Vendas"].id
    }

    fn filter(&self, column: &str, operator: &str, value: Value) -> Value {
        let column = json!({ "column_id": self.first.tables["Vendas"].columns[column] });
        match value {
            Value::Null => json!({ "column": column, "operator": operator }),
            value => json!({ "column": column, "operator": operator, "value": value }),
        }
    }

    /// A `tables` list that grants store 12 of Vendas.
    fn store_12(&self) -> Value {
        json!([{ "tableId": self.vendas(), "filters": [self.filter("LOJA", "=", json!("12"))] }])
    }

    fn set_credential(&self, fields: Value) {
        let id = &self.get("/tenant/credentials")[0]["id"];
        self.ok(
            &format!("PUT /tenant/credentials/{id}"),
            json!({ "fields": fields }),
        );
    }

    fn run_daily(&self) -> Value {
        let daily = find(&self.get("/tenant/etl-schedules"), "nome", "Carga Diária");
        self.ok(
            "POST /tenant/etl-schedules/run",
            json!({ "scheduleId": daily["id"] }),
        )
    }

    fn load(&self) {
        self.set_credential(json!({ "hostname": "db" }));
        self.run_daily();
        self.sandbox.finish_loads("1234").unwrap();
    }
}

fn new_tenant(key: &str) -> Value {
    json!({ "nome": format!("Loja {key}"), "external_id": key, "ativo": true, "token": "agente" })
}

/// `base` with the fields of `more` laid over it.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    base
}

#[track_caller]
fn ok((status, reply): (u16, Value)) -> Value {
    assert!(
        status == 200 && (reply["status"] == "success" || reply["success"] == true),
        "{status} {reply}"
    );
    reply
}

#[track_caller]
fn find(list: &Value, field: &str, value: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item[field] == value)
        .unwrap()
        .clone()
}

/// One field of every item.
fn pluck(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

fn len(list: &Value) -> usize {
    list.as_array().unwrap().len()
}
