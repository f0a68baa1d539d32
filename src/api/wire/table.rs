//! Tables and their columns.

use serde::Deserialize;
use serde_json::Value;

use super::{number, present, scalar};
use crate::api::TableRecord;
use crate::model::{self, ColumnId, ColumnKind, LastLoad, Name, TableId};

#[derive(Deserialize)]
pub struct Table {
    id: TableId,
    nome: Option<Name>,
    #[serde(deserialize_with = "super::null_as_empty")]
    columns: Vec<Column>,
    /// `None` is absent, and null is a table that was never loaded.
    #[serde(default, deserialize_with = "present")]
    ultima_carga: Option<Value>,
    #[serde(default)]
    status_ultima_carga: Value,
    #[serde(default)]
    linhas_ultima_carga: Value,
}

#[derive(Deserialize)]
struct Column {
    id: ColumnId,
    column_name: Name,
    #[serde(default)]
    label: Value,
    data_type: Option<String>,
    column_type: Option<String>,
}

impl From<Table> for TableRecord {
    fn from(table: Table) -> Self {
        let loaded_at = table.ultima_carga.as_ref().and_then(scalar);
        let last_load = loaded_at.map(|at| LastLoad {
            at,
            status: scalar(&table.status_ultima_carga),
            rows: number(&table.linhas_ultima_carga),
        });
        Self {
            id: table.id,
            name: super::name_or_id(table.nome, table.id),
            column_titles: table.columns.iter().filter_map(Column::title).collect(),
            columns: table.columns.into_iter().map(Column::read).collect(),
            last_load,
            shows_loads: table.ultima_carga.is_some(),
        }
    }
}

impl Column {
    fn title(&self) -> Option<(ColumnId, Name)> {
        let title = self.label.as_str().filter(|text| !text.trim().is_empty());
        Some((self.id, title?.into()))
    }

    fn read(self) -> (Name, model::Column) {
        let data_type = self.data_type.unwrap_or_default().to_ascii_lowercase();
        let column = model::Column {
            id: self.id,
            kind: match data_type.as_str() {
                "string" | "text" => ColumnKind::Text,
                "number" | "numeric" | "integer" | "decimal" => ColumnKind::Number,
                "date" => ColumnKind::Date,
                _ => ColumnKind::Unknown,
            },
            expression: self.column_type.as_deref() == Some("expression"),
        };
        (self.column_name, column)
    }
}
