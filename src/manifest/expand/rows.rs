//! What a generator goes through: the rows of a file or the items of a list.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Either;

use crate::manifest::limits::BYTES_PER_VALUE;
use crate::manifest::node::{Case, Content, Node};
use crate::manifest::read::TreeReader;
use crate::model::{Place, fold};

#[derive(Default)]
pub struct RowSet {
    /// The columns in use, folded and sorted. A plain item is one cell under the empty column.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,

    /// Some cell could be a password.
    pub secret: bool,
    /// The encoding of their file was guessed.
    pub guessed: bool,
}

#[derive(Clone)]
pub struct Row {
    pub at: Arc<Place>,
    /// One for each column in use: text, or a list where the column is split.
    pub cells: Arc<[Content]>,
    /// Where each of those columns stands in the file. The item of a list has none.
    pub positions: Arc<[usize]>,
}

impl Row {
    /// The place of a cell, by its index in `cells`. It is the row's, unless cells have names.
    pub fn place_of(&self, index: usize) -> Arc<Place> {
        match self.positions.get(index) {
            Some(position) if self.at.source.layout.names_cells() => self.at.cell(*position).into(),
            _ => self.at.clone(),
        }
    }

    /// The most values that one of its cells stands for.
    pub fn weight(&self) -> u64 {
        let weigh = |cell| {
            texts(cell)
                .map(|text| 1 + text.len() / BYTES_PER_VALUE)
                .sum::<usize>()
        };
        self.cells.iter().map(weigh).fold(1, usize::max) as u64
    }
}

/// The values in a cell. An empty cell has one, which is empty.
pub fn texts(cell: &Content) -> impl Iterator<Item = &str> {
    match cell {
        Content::Text(text) => Either::Left(std::iter::once(&**text)),
        Content::List(items) if !items.is_empty() => Either::Right(items.iter().map(Node::as_str)),
        Content::List(_) | Content::Map(_) | Content::Flaw(_) => Either::Left(std::iter::once("")),
    }
}

impl RowSet {
    /// Where a column is among the cells of a row.
    pub fn index(&self, column: &str) -> Option<usize> {
        let find = |column: &str| {
            self.columns
                .binary_search_by(|known| (**known).cmp(column))
                .ok()
        };
        find(column).or_else(|| find(&fold(column)))
    }

    pub fn cell<'a>(&self, row: &'a Row, column: &str) -> Option<&'a Content> {
        row.cells.get(self.index(column)?)
    }

    /// The items of a list param: values, or maps that stand for rows.
    pub fn of_list(list: &Node, columns: &BTreeMap<String, Node>, reader: &mut TreeReader) -> Self {
        let mut rows = Self {
            columns: columns.keys().cloned().collect(),
            ..Self::default()
        };
        for item in list.items().iter().filter(|item| !item.flawed) {
            let entries = reader.entries(Some(item).filter(|item| item.is_map()), Case::Ignored);
            let cell = |(column, used): (&String, &Node)| {
                let entry = entries
                    .iter()
                    .find(|(key, _)| Case::Ignored.key(key) == **column);
                let cell = entry
                    .map(|(_, cell)| cell)
                    .or(column.is_empty().then_some(item));
                let cell =
                    cell.filter(|cell| cell.items().iter().all(|part| part.text().is_some()));
                if cell.is_none() {
                    let message = match column.as_str() {
                        "" => "the item is not a value".to_owned(),
                        column => format!("the item has no value under {column}"),
                    };
                    let hint = format!("{} uses it", used.at);
                    reader.reject(item, "missing-column", message, hint);
                }
                rows.secret |= cell.is_some_and(|cell| cell.withheld);
                for part in cell.into_iter().flat_map(Node::items) {
                    rows.guessed |= part.guessed;
                    reader.check_cut(part, true);
                }
                cell.map(|cell| cell.value.clone())
            };
            if let Some(cells) = columns.iter().map(cell).collect() {
                let at = Arc::new(item.at.clone());
                let positions = Arc::default();
                rows.rows.push(Row {
                    at,
                    cells,
                    positions,
                });
            }
        }
        rows
    }
}
