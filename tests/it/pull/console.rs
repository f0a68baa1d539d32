//! What a customer's admin does in HorusBI's console, by name.

use serde_json::{Map, Value, json};

use crate::support::World;

pub struct Console<'a>(pub &'a World, pub &'a str);

impl Console<'_> {
    /// Adds or edits a person. [`Self::by_id`] says which keys `fields` may have.
    pub fn user(&self, login: &str, fields: Value) {
        let is_new = !self.0.snapshot(self.1).users.contains_key(login);
        let mut body = self.by_id(fields);
        body["login"] = json!(login);
        self.call(if is_new { "POST" } else { "PUT" }, "/tenant/users", body);
    }

    pub fn group(&self, name: &str, fields: Value) {
        let mut body = self.by_id(fields);
        match self.0.snapshot(self.1).group(name) {
            Some(group) => {
                body["id"] = json!(group.id);
                self.call("PUT", "/tenant/groups", body);
            }
            None => {
                body["nome"] = json!(name);
                self.call("POST", "/tenant/groups", body);
            }
        }
    }

    pub fn remove_user(&self, login: &str) {
        self.call("POST", "/tenant/users/delete", json!({ "login": login }));
    }

    pub fn delete_group(&self, name: &str) {
        let id = self.0.snapshot(self.1).group(name).unwrap().id;
        self.call("POST", "/tenant/groups/delete", json!({ "id": id }));
    }

    pub fn call(&self, method: &str, path: &str, body: Value) {
        self.0.by_hand(self.1, method, path, body);
    }

    /// `fields` has `name`, `groups`, `desks`, `hide_apps` and `tables`, much as a manifest does.
    /// A filter is written as `[column, operator, value]`.
    fn by_id(&self, fields: Value) -> Value {
        let tenant = self.0.snapshot(self.1);
        let ids = |names: &Value, id: &dyn Fn(&str) -> u64| -> Value {
            let names = names.as_array().into_iter().flatten();
            names.map(|name| id(name.as_str().unwrap())).collect()
        };
        let grant = |(table, grant): (&String, &Value)| {
            let table = &tenant.tables[table];
            let filters = grant["filters"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|filter| {
                    let column = json!({ "column_id": table.columns[filter[0].as_str().unwrap()] });
                    json!({ "column": column, "operator": filter[1], "value": filter[2] })
                });
            let filters: Vec<_> = filters.collect();
            json!({
                "tableId": table.id,
                "show_unlinked": grant["show_unlinked"].as_bool().unwrap_or(filters.is_empty()),
                "filters": filters,
                "hidden_columns": ids(&grant["hide_columns"], &|name| table.columns[name]),
                "allow_export": grant["export"] == true,
                "expires_in": grant["expires"],
            })
        };
        let mut body = Map::new();
        for (key, value) in fields.as_object().unwrap() {
            let (key, value) = match key.as_str() {
                "name" => ("nome", value.clone()),
                "groups" => ("groups", ids(value, &|name| tenant.group(name).unwrap().id)),
                "desks" => ("bi_desks", ids(value, &|name| tenant.desks[name])),
                "hide_apps" => ("apps_deny", ids(value, &|name| tenant.apps[name].id)),
                "tables" => (
                    "tables",
                    value.as_object().unwrap().iter().map(grant).collect(),
                ),
                other => panic!("no field {other}"),
            };
            body.insert(key.into(), value);
        }
        body.into()
    }
}
