//! What a generator goes through: the rows of a file or the items of a list.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use itertools::{Either, Itertools};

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
    /// One for each column, built when a `where` first asks for it.
    indexes: OnceLock<Box<[OnceLock<ColumnIndex>]>>,
}

/// The numbers of the rows, by their folded value in one column.
type ColumnIndex = HashMap<String, Vec<usize>>;

/// A column's index among the cells, and the folded values that pass.
pub type CellTest = (usize, HashSet<String>);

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
    /// With no rows yet.
    pub fn new(columns: Vec<String>, secret: bool, guessed: bool) -> Self {
        Self {
            columns,
            secret,
            guessed,
            ..Self::default()
        }
    }

    /// The numbers of the rows that have this folded value in a column.
    pub fn having(&self, column: usize, value: &str) -> &[usize] {
        let indexes =
            (self.indexes).get_or_init(|| self.columns.iter().map(|_| OnceLock::new()).collect());
        let index = indexes[column].get_or_init(|| {
            let mut index = ColumnIndex::default();
            for (number, row) in self.rows.iter().enumerate() {
                for text in texts(&row.cells[column]) {
                    index.entry(fold(text)).or_default().push(number);
                }
            }
            index
        });
        index.get(value).map_or(&[], Vec::as_slice)
    }

    /// The numbers of the rows that pass all `tests`, in order, and how many rows were looked at.
    pub fn passing(&self, tests: &[CellTest]) -> (Vec<usize>, usize) {
        let lists = tests.iter().map(|(column, values)| {
            let lists = values.iter().map(|value| self.having(*column, value));
            lists.collect_vec()
        });
        let fewest = lists.min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>());
        let Some(mut numbers) = fewest.map(|lists| lists.concat()) else {
            return ((0..self.rows.len()).collect(), self.rows.len());
        };
        let looks = numbers.len();
        numbers.sort_unstable();
        numbers.dedup();
        if tests.len() > 1 {
            numbers.retain(|number| {
                tests.iter().all(|(column, values)| {
                    texts(&self.rows[*number].cells[*column])
                        .any(|text| values.contains(&fold(text)))
                })
            });
        }
        (numbers, looks)
    }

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
