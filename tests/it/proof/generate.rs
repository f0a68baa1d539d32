//! Seeded random tenants, and random edits of them, as manifests.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::SETTINGS;

const DESKS: [&str; 3] = ["Comercial", "Financeiro", "RH"];
const APPS: [&str; 3] = ["Margens", "Fluxo de Caixa", "Comercial/Resumo"];
const TABLES: [(&str, [&str; 3]); 2] = [
    ("Vendas", ["LOJA", "REPRESENTANTE", "VALOR"]),
    ("Metas", ["LOJA", "REPRESENTANTE", "META"]),
];
const GROUPS: [&str; 5] = ["G0", "G1", "G2", "G3", "G4"];
const USERS: [&str; 6] = [
    "u0@x.com", "u1@x.com", "u2@x.com", "u3@x.com", "u4@x.com", "u5@x.com",
];

/// Accepts what a random edit may risk. A run that has its receipts never needs `blind-write`.
pub const EVERY_RISK: [&str; 3] = [
    "--allow=unfilter:*",
    "--allow=delete-group:*",
    "--allow=mass-removal:*",
];

const CODES: [&str; 3] = ["01", "02", "12"];
const AMOUNTS: [&str; 3] = ["5", "20", "100"];
const PREFIXES: [&str; 2] = ["0%", "1%"];

/// Every table, column and value that a filter can have.
pub fn constants() -> impl Iterator<Item = (&'static str, &'static str, Vec<&'static str>)> {
    TABLES.into_iter().flat_map(|(table, [a, b, number])| {
        let codes = [&CODES[..], &PREFIXES].concat();
        [
            (table, a, codes.clone()),
            (table, b, codes),
            (table, number, AMOUNTS.to_vec()),
        ]
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operators {
    /// `=`, `!=`, `IN` and `NOT IN`.
    Sets,
    All,
}

#[derive(Clone, Default)]
pub struct Tenant {
    groups: BTreeMap<String, Value>,
    users: BTreeMap<String, Value>,
    /// By holder and table, the grants of the one datamart.
    datamart: Option<BTreeMap<(String, String), Value>>,
    keeps_users: bool,
}

impl Tenant {
    /// JSON is YAML.
    pub fn manifest(&self) -> String {
        let mut tenant = json!({
            "name": "Cliente 1234",
            "template": { "line": "Produto BI" },
            "agent": { "secret": "AGENT_TOKEN" },
            "groups": self.groups,
            "users": self.users,
        });
        if self.keeps_users {
            tenant["keep"] = json!(["users"]);
        }
        if let Some(grants) = &self.datamart {
            let mut datamart = json!({ "tables": ["Vendas", "Metas"], "groups": {}, "users": {} });
            for ((holder, table), grant) in
                grants.iter().filter(|((holder, _), _)| self.has(holder))
            {
                let kind = if holder.contains('@') {
                    "users"
                } else {
                    "groups"
                };
                datamart[kind][holder][table] = grant.clone();
            }
            tenant["datamarts"] = json!({ "Comercial": datamart });
        }
        format!("{SETTINGS}tenants:\n  \"1234\": {tenant}\n")
    }

    fn has(&self, holder: &str) -> bool {
        let entry = self.groups.get(holder).or(self.users.get(holder));
        entry.is_some_and(|entry| entry.get("deleted").is_none())
    }

    fn replace_membership(&mut self, old: &str, new: Option<&str>) {
        let lists = self
            .users
            .values_mut()
            .filter_map(|user| user.get_mut("groups")?.as_array_mut());
        for list in lists.filter(|list| list.contains(&json!(old))) {
            list.retain(|name| name != old);
            list.extend(new.map(Value::from));
        }
    }
}

pub struct Generator {
    rng: Rng,
    operators: Operators,
    is_tangled: bool,
}

impl Generator {
    pub fn new(seed: u64, operators: Operators) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            operators,
            is_tangled: false,
        }
    }

    /// Makes common what otherwise seldom meets: datamart grants, new people and `ignore`.
    pub fn tangled(self, is_tangled: bool) -> Self {
        Self { is_tangled, ..self }
    }

    /// A tenant, and another that is a few edits away or, now and then, unrelated.
    pub fn pair(&mut self) -> (Tenant, Tenant) {
        let before = self.tenant();
        let mut after = match self.chance(self.usually(20, 60)) {
            true => self.tenant(),
            false => self.edited(&before, 6),
        };
        self.let_go(&mut after);
        (before, after)
    }

    pub fn tenant(&mut self) -> Tenant {
        let mut tenant = Tenant::default();
        for name in self.some(&GROUPS, 75) {
            tenant.groups.insert(name.into(), self.rights(60));
        }
        for login in self.some(&USERS, self.usually(80, 60)) {
            let user = self.user(&tenant);
            tenant.users.insert(login.into(), user);
        }
        if self.chance(self.usually(35, 100)) {
            tenant.datamart = Some(BTreeMap::new());
            (0..self.usually(3, 8)).for_each(|_| self.edit_datamart(&mut tenant));
        }
        tenant
    }

    pub fn edited(&mut self, tenant: &Tenant, most: usize) -> Tenant {
        let mut tenant = tenant.clone();
        for _ in 0..self.rng.usize(1..=most) {
            self.edit(&mut tenant);
        }
        tenant
    }

    fn edit(&mut self, tenant: &mut Tenant) {
        let (group, login) = (self.pick(&GROUPS), self.pick(&USERS));
        let part = self.pick(&["desks", "hide_apps", "tables", "tables"]);
        match self.rng.u8(..12) {
            0..=2 if tenant.has(group) => {
                tenant.groups.get_mut(group).unwrap()[part] = self.rights(60)[part].take()
            }
            0..=2 if !tenant.has(&format!("{group} novo")) => {
                tenant.groups.insert(group.into(), self.rights(60));
            }
            3..=7 => {
                let mut fresh = self.user(tenant);
                let part = if self.chance(60) { "groups" } else { part };
                match tenant
                    .users
                    .get_mut(login)
                    .filter(|user| user.get("deleted").is_none())
                {
                    Some(user) => user[part] = fresh[part].take(),
                    None => {
                        tenant.users.insert(login.into(), fresh);
                    }
                }
            }
            8 if self.chance(50) => drop(tenant.users.remove(login)),
            8 => drop(
                tenant
                    .users
                    .insert(login.into(), json!({ "deleted": true })),
            ),
            9 => {
                let renamed = format!("{group} novo");
                let rename = self.chance(40);
                if let Some(mut entry) = tenant.groups.remove(group) {
                    entry["previously"] = json!([group]);
                    tenant.replace_membership(group, rename.then_some(&renamed));
                    tenant.groups.extend(rename.then_some((renamed, entry)));
                }
            }
            _ => self.edit_datamart(tenant),
        }
    }

    fn edit_datamart(&mut self, tenant: &mut Tenant) {
        let holder = if self.chance(50) {
            self.pick(&GROUPS)
        } else {
            self.pick(&USERS)
        };
        let (table, columns) = self.pick(&TABLES);
        let key = (holder.to_owned(), table.to_owned());
        match (&mut tenant.datamart, self.rng.u8(..8)) {
            (None, _) => {}
            (Some(grants), 0) => drop(grants.pop_first()),
            (Some(grants), 1) => drop(grants.insert(key, json!({ "allowed": false }))),
            (Some(grants), _) => drop(grants.insert(key, self.grant(&columns, true))),
        }
    }

    /// Leaves some people and some fields to whatever is live.
    fn let_go(&mut self, tenant: &mut Tenant) {
        tenant.keeps_users = self.chance(30);
        if tenant.keeps_users {
            tenant.users.retain(|_, _| self.chance(65));
        }
        for entry in tenant.users.values_mut().chain(tenant.groups.values_mut()) {
            let part = self.pick(&["groups", "tables", "desks"]);
            if self.chance(self.usually(15, 60))
                && entry.as_object_mut().unwrap().remove(part).is_some()
            {
                entry["ignore"] = json!([part]);
            }
        }
    }

    fn user(&mut self, tenant: &Tenant) -> Value {
        let mut user = self.rights(25);
        let groups: Vec<&String> = tenant.groups.keys().collect();
        user["groups"] = json!(self.some(&groups, 35));
        user
    }

    fn rights(&mut self, percent: u8) -> Value {
        let tables = self.some(&TABLES, percent).into_iter();
        let tables: Map<_, _> = tables
            .map(|(table, columns)| (table.into(), self.grant(&columns, false)))
            .collect();
        json!({
            "desks": self.some(&DESKS, percent / 2),
            "hide_apps": self.some(&APPS, 10),
            "tables": tables,
        })
    }

    fn grant(&mut self, columns: &[&'static str; 3], in_datamart: bool) -> Value {
        let filters = self.some(columns, 30).into_iter();
        let filters: Map<_, _> = filters
            .map(|c| (c.into(), self.condition(c == columns[2], in_datamart)))
            .collect();
        let mut grant =
            json!({ "hide_columns": self.some(columns, 15), "export": self.chance(30) });
        if !filters.is_empty() {
            grant["filters"] = filters.into();
        }
        if !in_datamart && self.chance(30) {
            grant["show_unlinked"] = json!(self.chance(50));
        }
        if self.chance(8) {
            grant["expires"] = json!(self.pick(&["2020-01-01", "2999-01-01"]));
        }
        grant
    }

    fn condition(&mut self, numeric: bool, in_datamart: bool) -> Value {
        // The first seven are those of the datamart API.
        const ALL: [&str; 14] = [
            "eq",
            "ne",
            "in",
            "gt",
            "gte",
            "lt",
            "lte",
            "not_in",
            "between",
            "not_between",
            "is_null",
            "is_not_null",
            "like",
            "not_like",
        ];
        let operator = match (self.operators, in_datamart) {
            (Operators::Sets, true) => self.pick(&ALL[..3]),
            (Operators::Sets, false) => self.pick(&["eq", "ne", "in", "not_in"]),
            (Operators::All, true) => self.pick(&ALL[..7]),
            (Operators::All, false) => self.pick(&ALL[..if numeric { 12 } else { 14 }]),
        };
        let values = if numeric { AMOUNTS } else { CODES };
        let low = self.rng.usize(..2);
        match operator {
            "in" | "not_in" | "between" | "not_between" => {
                json!({ operator: [values[low], values[self.rng.usize(low + 1..3)]] })
            }
            "is_null" | "is_not_null" => json!({ "is_null": operator == "is_null" }),
            "like" | "not_like" => json!({ operator: self.pick(&PREFIXES) }),
            _ => json!({ operator: self.pick(&values) }),
        }
    }

    fn usually(&self, usual: u8, tangled: u8) -> u8 {
        if self.is_tangled { tangled } else { usual }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn some<T: Copy>(&mut self, items: &[T], percent: u8) -> Vec<T> {
        items
            .iter()
            .copied()
            .filter(|_| self.chance(percent))
            .collect()
    }
}
