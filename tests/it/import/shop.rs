//! A tenant that is made by hand, through the API.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::World;

pub struct Shop<'a> {
    world: &'a World,
    key: String,
}

impl<'a> Shop<'a> {
    pub fn new(world: &'a World, key: &str) -> Self {
        Self::made(
            world,
            key,
            json!({ "nome": format!("Loja {key}"), "external_id": key }),
        )
    }

    pub fn made(world: &'a World, key: &str, mut body: Value) -> Self {
        (body["ativo"], body["token"]) = (json!(true), json!("agente"));
        let (status, reply) =
            world
                .sandbox
                .call(world.sandbox.client_token(), "POST", "/tenants", body);
        assert!(status < 300, "{reply}");
        Self {
            world,
            key: key.into(),
        }
    }

    pub fn send(&self, method: &str, path: &str, body: Value) -> Value {
        self.world.by_hand(&self.key, method, path, body)
    }

    pub fn group(&self, name: &str, tables: Value) -> Value {
        let desk = self.world.snapshot(&self.key).desks["Comercial"];
        self.send(
            "POST",
            "/tenant/groups",
            json!({ "nome": name, "bi_desks": [desk], "tables": tables }),
        )["id"]
            .take()
    }

    pub fn user(&self, login: &str, groups: &[Value], tables: Value) -> Value {
        let body = json!({ "login": login, "nome": login, "groups": groups, "tables": tables });
        self.send("POST", "/tenant/users", body)["id"].take()
    }

    pub fn vendas(&self, filters: &[(&str, &str, Value)]) -> Value {
        let table = &self.world.snapshot(&self.key).tables["Vendas"];
        let filter = |(column, operator, value): &(&str, &str, Value)| json!({ "column": { "column_id": table.columns[*column] }, "operator": operator, "value": value });
        json!([{ "tableId": table.id, "filters": filters.iter().map(filter).collect_vec() }])
    }

    pub fn store(&self, number: &str) -> Value {
        let group = self.group(
            &format!("Loja {number}"),
            self.vendas(&[("LOJA", "=", json!(number))]),
        );
        self.user(
            &format!("gerente{number}@{}.example", self.key),
            std::slice::from_ref(&group),
            json!([]),
        );
        group
    }
}
