//! The vendor's product: one line, its three templates, and the functions that groups can hold.

use std::ops::RangeInclusive;

use super::state::Id;

pub const LINE_ID: Id = 12;
pub const LINE_NAME: &str = "Produto BI";
/// The client's default template, and the line's current one until that is moved.
pub const DEFAULT_TEMPLATE: Id = 540;

#[derive(Clone, Copy)]
pub struct Template {
    pub id: Id,
    pub version: u32,
}

pub const TEMPLATES: [Template; 3] = [
    Template {
        id: 512,
        version: 2,
    },
    Template {
        id: DEFAULT_TEMPLATE,
        version: 3,
    },
    Template {
        id: 560,
        version: 4,
    },
];

pub fn template(id: Id) -> Option<Template> {
    TEMPLATES.into_iter().find(|template| template.id == id)
}

/// The versions that hold a piece of content.
type Versions = RangeInclusive<u32>;
const ALL: Versions = 2..=4;

/// In another order than the apps' desks, so that an id taken for the wrong kind names the wrong desk.
pub const DATA_DESKS: [&str; 3] = ["DW RH", "DW Comercial", "DW Financeiro"];
pub const VARIABLES: [&str; 2] = ["API_KEY", "CNPJ_EMPRESA"];
/// Name and type.
pub const CONNECTION: (&str, &str) = ("ERP", "ExtractPostgreSQL");
/// Name, and whether it is active. Each runs every flow.
pub const SCHEDULES: [(&str, bool); 2] = [("Carga Diária", true), ("Carga Histórica", false)];

/// Desk, name and versions.
const APPS: [(&str, &str, Versions); 7] = [
    ("Comercial", "Funil de Vendas", ALL),
    ("Comercial", "Margens", ALL),
    ("Comercial", "Resumo", ALL),
    ("Comercial", "Painel Antigo", 2..=2),
    ("Financeiro", "Fluxo de Caixa", ALL),
    ("Financeiro", "Resumo", ALL),
    ("RH", "Folha de Pagamento", ALL),
];

pub struct TableSpec {
    pub desk: &'static str,
    pub name: &'static str,
    pub flow: &'static str,
    pub load_type: &'static str,
    pub rows: u64,
    /// Name, type and versions. A version holds the table if it holds any of its columns.
    columns: &'static [(&'static str, &'static str, Versions)],
}

const TABLES: &[TableSpec] = &[
    TableSpec {
        desk: "DW Comercial",
        name: "Vendas",
        flow: "Carga Vendas",
        load_type: "Incremental",
        rows: 18_240,
        columns: &[
            ("LOJA", "String", ALL),
            ("REPRESENTANTE", "String", ALL),
            ("REGIAO", "String", ALL),
            ("CANAL", "String", 2..=3),
            ("DATA", "Date", ALL),
            ("VALOR", "Number", ALL),
            ("MARGEM", "Number", ALL),
            ("DESCONTO", "Number", 4..=4),
        ],
    },
    TableSpec {
        desk: "DW Comercial",
        name: "Metas",
        flow: "Carga Metas",
        load_type: "Total",
        rows: 360,
        columns: &[
            ("LOJA", "String", ALL),
            ("REPRESENTANTE", "String", ALL),
            ("META", "Number", ALL),
        ],
    },
    TableSpec {
        desk: "DW RH",
        name: "Funcionarios",
        flow: "Carga Funcionarios",
        load_type: "Total",
        rows: 85,
        columns: &[
            ("LOJA", "String", ALL),
            ("NOME", "String", ALL),
            ("SALARIO", "Number", ALL),
        ],
    },
    TableSpec {
        desk: "DW Comercial",
        name: "Resumo",
        flow: "Carga Resumo Comercial",
        load_type: "Total",
        rows: 12,
        columns: &[("LOJA", "String", ALL), ("TOTAL", "Number", ALL)],
    },
    TableSpec {
        desk: "DW Financeiro",
        name: "Resumo",
        flow: "Carga Resumo Financeiro",
        load_type: "Temporal",
        rows: 24,
        columns: &[("LOJA", "String", ALL), ("SALDO", "Number", ALL)],
    },
    TableSpec {
        desk: "DW Comercial",
        name: "Estoque",
        flow: "Carga Estoque",
        load_type: "Total",
        rows: 950,
        columns: &[("LOJA", "String", 2..=2), ("QUANTIDADE", "Number", 2..=2)],
    },
    TableSpec {
        desk: "DW Comercial",
        name: "Devolucoes",
        flow: "Carga Devolucoes",
        load_type: "Total",
        rows: 410,
        columns: &[("LOJA", "String", 4..=4), ("VALOR", "Number", 4..=4)],
    },
];

impl Template {
    /// Each app's desk and name.
    pub fn apps(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let held = APPS
            .into_iter()
            .filter(move |(.., versions)| versions.contains(&self.version));
        held.map(|(desk, name, _)| (desk, name))
    }

    pub fn tables(self) -> impl Iterator<Item = &'static TableSpec> {
        TABLES
            .iter()
            .filter(move |table| self.columns(table).next().is_some())
    }

    /// Each column's name and type.
    pub fn columns(self, table: &TableSpec) -> impl Iterator<Item = (&'static str, &'static str)> {
        let held = table
            .columns
            .iter()
            .filter(move |(.., versions)| versions.contains(&self.version));
        held.map(|&(name, data_type, _)| (name, data_type))
    }
}

pub const SUITES: [&str; 4] = ["bi", "dw", "etl", "hec"];

/// Suite, alias and name, in the order of the API's listing.
pub const FUNCTIONS: [(&str, &str, &str); 8] = [
    ("bi", "bi_app", "Aplicações BI"),
    ("bi", "bi_dashboard", "Dashboards"),
    ("dw", "dw_datamart", "Datamarts"),
    ("dw", "dw_table", "Tabelas DW"),
    ("etl", "etl_flow", "Dataflows"),
    ("etl", "etl_schedule", "Agendamentos"),
    ("hec", "hec_group", "Grupos"),
    ("hec", "hec_user", "Usuários"),
];
