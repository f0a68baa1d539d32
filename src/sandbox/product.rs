//! The vendor's product: the built-in sample with its three versions, or the user's own.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::state::Id;

pub const LINE_ID: Id = 12;
/// The client's default template, and the sample line's current one until that is moved.
pub const DEFAULT_TEMPLATE: Id = 540;

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub id: Id,
    pub line: Cow<'static, str>,
    pub version: u64,
}

pub const TEMPLATES: [Template; 3] = [sample(512, 2), sample(DEFAULT_TEMPLATE, 3), sample(560, 4)];

const fn sample(id: Id, version: u64) -> Template {
    let line = Cow::Borrowed("Produto BI");
    Template { id, line, version }
}

/// A product to serve in place of the sample.
#[derive(Clone, Debug, Default)]
pub struct UserProduct {
    /// By external id.
    pub tenants: BTreeMap<String, TenantSetup>,
    /// What any other tenant gets.
    pub other: TenantSetup,
    /// Listed beside the sample's.
    pub templates: Vec<Template>,
    /// The suite of each function, by alias, beside the sample's.
    pub functions: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct TenantSetup {
    pub content: Arc<TemplateContent>,
    pub connections: Vec<String>,
    /// Set for a tenant that is there from the start.
    pub existing: Option<ExistingTenant>,
}

#[derive(Clone, Debug)]
pub struct ExistingTenant {
    pub id: Option<Id>,
    pub name: String,
    pub active: bool,
}

#[derive(Debug, Default)]
pub struct TemplateContent {
    /// Each desk, with its apps.
    pub desks: BTreeMap<String, BTreeSet<String>>,
    pub tables: Vec<TableSpec>,
}

#[derive(Debug)]
pub struct TableSpec {
    pub desk: String,
    pub name: String,
    /// Each column's name and type.
    pub columns: Vec<(String, &'static str)>,
}

impl TemplateContent {
    /// Whether it is one of the sample's versions, in any order.
    pub fn is_sample(&self) -> bool {
        fn tables(content: &TemplateContent) -> BTreeSet<impl Ord> {
            let tables = content.tables.iter();
            tables
                .map(|t| (&t.desk, &t.name, BTreeSet::from_iter(&t.columns)))
                .collect()
        }
        let is_same = |sample: &Self| sample.desks == self.desks && tables(sample) == tables(self);
        TEMPLATES
            .iter()
            .any(|version| is_same(&version.sample_content()))
    }
}

impl TableSpec {
    /// The name and load type of the flow that fills it, and the rows that a load brings.
    pub fn flow(&self) -> (String, &'static str, u64) {
        let is_this = |table: &&SampleTable| table.desk == self.desk && table.name == self.name;
        match TABLES.iter().find(is_this).map(|table| table.flow) {
            Some((name, load_type, rows)) => (name.into(), load_type, rows),
            None => (format!("Carga {}", self.name), "Total", 100),
        }
    }
}

/// The versions that hold a piece of content.
type Versions = RangeInclusive<u64>;
const ALL: Versions = 2..=4;

/// In another order than the apps' desks, so that an id taken for the wrong kind names the wrong desk.
pub const DATA_DESKS: [&str; 3] = ["DW RH", "DW Comercial", "DW Financeiro"];
pub const VARIABLES: [&str; 2] = ["API_KEY", "CNPJ_EMPRESA"];
pub const CONNECTION: &str = "ERP";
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

struct SampleTable {
    desk: &'static str,
    name: &'static str,
    /// As [`TableSpec::flow`] gives it.
    flow: (&'static str, &'static str, u64),
    /// Name, type and versions. A version holds the table if it holds any of its columns.
    columns: &'static [(&'static str, &'static str, Versions)],
}

const TABLES: &[SampleTable] = &[
    SampleTable {
        desk: "DW Comercial",
        name: "Vendas",
        flow: ("Carga Vendas", "Incremental", 18_240),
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
    SampleTable {
        desk: "DW Comercial",
        name: "Metas",
        flow: ("Carga Metas", "Total", 360),
        columns: &[
            ("LOJA", "String", ALL),
            ("REPRESENTANTE", "String", ALL),
            ("META", "Number", ALL),
        ],
    },
    SampleTable {
        desk: "DW RH",
        name: "Funcionarios",
        flow: ("Carga Funcionarios", "Total", 85),
        columns: &[
            ("LOJA", "String", ALL),
            ("NOME", "String", ALL),
            ("SALARIO", "Number", ALL),
        ],
    },
    SampleTable {
        desk: "DW Comercial",
        name: "Resumo",
        flow: ("Carga Resumo Comercial", "Total", 12),
        columns: &[("LOJA", "String", ALL), ("TOTAL", "Number", ALL)],
    },
    SampleTable {
        desk: "DW Financeiro",
        name: "Resumo",
        flow: ("Carga Resumo Financeiro", "Temporal", 24),
        columns: &[("LOJA", "String", ALL), ("SALDO", "Number", ALL)],
    },
    SampleTable {
        desk: "DW Comercial",
        name: "Estoque",
        flow: ("Carga Estoque", "Total", 950),
        columns: &[("LOJA", "String", 2..=2), ("QUANTIDADE", "Number", 2..=2)],
    },
    SampleTable {
        desk: "DW Comercial",
        name: "Devolucoes",
        flow: ("Carga Devolucoes", "Total", 410),
        columns: &[("LOJA", "String", 4..=4), ("VALOR", "Number", 4..=4)],
    },
];

impl Template {
    pub fn is_in_line_of(&self, other: &Self) -> bool {
        self.line.to_lowercase() == other.line.to_lowercase()
    }

    pub fn sample_content(&self) -> TemplateContent {
        let mut content = TemplateContent::default();
        let is_held = |versions: &Versions| versions.contains(&self.version);
        for (desk, app, _) in APPS.into_iter().filter(|app| is_held(&app.2)) {
            content
                .desks
                .entry(desk.into())
                .or_default()
                .insert(app.into());
        }
        for table in TABLES {
            let columns = table.columns.iter().filter(|column| is_held(&column.2));
            content.tables.push(TableSpec {
                desk: table.desk.into(),
                name: table.name.into(),
                columns: columns
                    .map(|&(name, kind, _)| (name.into(), kind))
                    .collect(),
            });
        }
        content.tables.retain(|table| !table.columns.is_empty());
        content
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
