//! Manifests of any size: store groups with a filter, and people with a group and their own filter.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use itertools::{Itertools, chain};

#[derive(Clone, Copy)]
pub struct Shape {
    pub tenants: usize,
    /// In each tenant, as are the rest.
    pub people: usize,
    pub groups: usize,
    /// Values in each group's filter.
    pub list: usize,
    pub in_csv: bool,
    /// With a catalogue, a policy for each store and a policy for each person.
    pub with_policies: bool,
    pub edit: Edit,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Edit {
    None,
    /// The first person's filter, in the first tenant.
    OnePerson,
    /// Every group's filter, which reaches every person.
    Groups,
    /// That, and every person's own filter and group.
    Everything,
    /// That, with a filled credential and the template's next version.
    NextVersion,
}

const ROOT: &str = "\
settings: { protect: { users: ['*@suaempresa.com.br'] } }
blueprints:
  customer:
    template: { line: Produto BI }
    agent: { secret: AGENT_TOKEN }
  next:
    template: { line: Produto BI, version: 4 }
    credentials: { ERP: { hostname: db, database: erp } }
  sheet:
    params: { people: { csv: 'tenants/${tenant}.csv' } }
    generate:
      - for_each: people
        users:
          ${each.email}:
            name: ${each.nome}
            groups: ['Loja ${each.loja}']
            tables: { Vendas: { filters: { REPRESENTANTE: '${each.codigo}' } } }
";

/// Continues [`ROOT`].
const POLICIES: &str = "  checked:
    params: { stores: [STORES], people: { csv: 'tenants/${tenant}.csv' } }
policies:
  - name: Store staff see only their own store
    for_each: stores
    who: { groups: ['Loja ${each}'] }
    table: Vendas
    require: { rows_within: { LOJA: '${each}' }, sees_apps: [Funil de Vendas] }
  - name: People see their own sales, and only those
    for_each: people
    who: { users: ['${each.email}'] }
    table: Vendas
    require:
      rows_within: { REPRESENTANTE: '${each.codigo}' }
      sees_rows: { REPRESENTANTE: '${each.codigo}', LOJA: '${each.loja}' }
";

const CATALOGUE: &str = "\
format: 1
entries:
  - tenants: [TENANTS]
    desks: { Comercial: [Funil de Vendas, Margens], RH: [Folha de Pagamento] }
    tables:
      DW Comercial:
        Vendas: { DATA: date, LOJA: text, MARGEM: number, REPRESENTANTE: text, VALOR: number }
        Metas: { LOJA: text, VALOR: number }
      DW RH:
        Funcionarios: { LOJA: text, NOME: text, SALARIO: number }
";

pub fn login(tenant: usize, person: usize) -> String {
    format!("pessoa{person}@cliente{tenant}.example")
}

impl Shape {
    pub const fn new(tenants: usize, people: usize, groups: usize) -> Self {
        Self {
            tenants,
            people,
            groups,
            list: 1,
            in_csv: false,
            with_policies: false,
            edit: Edit::None,
        }
    }

    pub fn edited(self, edit: Edit) -> Self {
        Self { edit, ..self }
    }

    /// The tenants' keys count from `t0`.
    pub fn write(&self, folder: &Path) {
        let tenants = folder.join("tenants");
        fs::remove_dir_all(&tenants).ok();
        fs::remove_file(folder.join("catalogue.yaml")).ok();
        fs::create_dir_all(&tenants).unwrap();
        let (mut root, mut checked) = (ROOT.to_owned(), "");
        if self.with_policies {
            root += &POLICIES.replace("STORES", &(0..self.groups).join(", "));
            checked = ", checked";
            let keys = (0..self.tenants).map(|key| format!("t{key}")).join(", ");
            let catalogue = CATALOGUE.replace("TENANTS", &keys);
            fs::write(folder.join("catalogue.yaml"), catalogue).unwrap();
        }
        fs::write(folder.join("horus.yaml"), root).unwrap();
        for tenant in 0..self.tenants {
            if self.in_csv || self.with_policies {
                fs::write(tenants.join(format!("t{tenant}.csv")), self.csv(tenant)).unwrap();
            }
            let (extends, users) = if self.in_csv {
                ("customer, sheet", String::new())
            } else if self.edit == Edit::NextVersion {
                ("customer, next", self.users(tenant))
            } else {
                ("customer", self.users(tenant))
            };
            let groups = (0..self.groups).map(|group| self.group(group)).join("");
            let groups = section("groups", &groups);
            let manifest = format!(
                "tenants:\n  t{tenant}:\n    name: Cliente {tenant}\n    extends: [{extends}{checked}]\n{groups}{users}"
            );
            fs::write(tenants.join(format!("t{tenant}.yaml")), manifest).unwrap();
        }
    }

    /// With everyone in one file, whose `kind` is `csv`, `xlsx` or `json`.
    pub fn write_shared(self, folder: &Path, kind: &str) {
        Self {
            in_csv: true,
            people: 0,
            ..self
        }
        .write(folder);
        let param = format!("{kind}: all.{kind}, where: {{ cliente: '${{tenant}}' }}");
        let root = ROOT.replace("csv: 'tenants/${tenant}.csv'", &param);
        fs::write(folder.join("horus.yaml"), root).unwrap();
        let header = ["cliente", "email", "nome", "loja", "codigo"].map(String::from);
        let everyone = (0..self.tenants).cartesian_product(0..self.people);
        let rows = everyone.map(|(tenant, person)| {
            let (group, code) = self.person(tenant, person);
            let (key, name) = (format!("t{tenant}"), format!("Pessoa {person}"));
            [
                key,
                login(tenant, person),
                name,
                group.unwrap().to_string(),
                code.to_string(),
            ]
        });
        let bytes = match kind {
            "csv" => chain([header], rows)
                .map(|row| row.join(";"))
                .join("\r\n")
                .into_bytes(),
            "json" => {
                let objects = rows.map(|row| BTreeMap::from_iter(header.iter().zip(row)));
                serde_json::to_vec_pretty(&objects.collect_vec()).unwrap()
            }
            _ => {
                let mut workbook = rust_xlsxwriter::Workbook::new();
                let sheet = workbook.add_worksheet();
                sheet.write_row_matrix(0, 0, chain([header], rows)).unwrap();
                workbook.save_to_buffer().unwrap()
            }
        };
        fs::write(folder.join(format!("all.{kind}")), bytes).unwrap();
    }

    fn group(&self, group: usize) -> String {
        let first = group + usize::from(self.edit >= Edit::Groups);
        let stores = (first..first + self.list).join(", ");
        format!(
            "      Loja {group}:\n        desks: [Comercial]\n        tables:\n          Vendas:\n            filters: {{ LOJA: [{stores}] }}\n"
        )
    }

    /// Their group, if there are any, and their filter's value.
    fn person(&self, tenant: usize, person: usize) -> (Option<usize>, usize) {
        let all = self.edit >= Edit::Everything;
        let one = self.edit == Edit::OnePerson && tenant + person == 0;
        let group = (person + usize::from(all)).checked_rem(self.groups);
        (group, person + usize::from(all || one))
    }

    fn users(&self, tenant: usize) -> String {
        let mut users = (0..self.people).map(|person| {
            let (group, code) = self.person(tenant, person);
            let reach = group.map_or("desks: [Comercial]".into(), |g| format!("groups: [Loja {g}]"));
            format!(
                "      {}:\n        name: Pessoa {person}\n        {reach}\n        tables:\n          Vendas:\n            filters: {{ REPRESENTANTE: {code} }}\n",
                login(tenant, person)
            )
        });
        section("users", &users.join(""))
    }

    fn csv(&self, tenant: usize) -> String {
        let mut rows = (0..self.people).map(|person| {
            let (group, code) = self.person(tenant, person);
            let (login, group) = (login(tenant, person), group.unwrap());
            format!("{login};Pessoa {person};{group};{code}\r\n")
        });
        format!("email;nome;loja;codigo\r\n{}", rows.join(""))
    }
}

fn section(key: &str, entries: &str) -> String {
    let empty = if entries.is_empty() { " {}" } else { "" };
    format!("    {key}:{empty}\n{entries}")
}
