//! The rows of one param: which entry each belongs to, and how they change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::cell::fits_a_cell;
use super::kind::{Kind, Rows, Search, Template, kinds};
use super::template::{Values, is_one_placeholder, of_node};
use super::tree::{EntryName, Part};
use super::{CanWrite, Cells, SheetEdit};
use crate::manifest::damage::plain_login;
use crate::manifest::expand::{Generator, Piece, RowSet, SheetRef, escape, pieces};
use crate::manifest::node::{Case, Content, Node};
use crate::manifest::write::Yaml;
use crate::model::{self, Diagnostic, Layout, Place, fold, tidy};

/// By column. A cell holds one value, or a list.
type Record = BTreeMap<String, Vec<String>>;

type Changes<'a> = (
    BTreeSet<usize>,
    BTreeMap<usize, (usize, &'a Record)>,
    Vec<(usize, &'a Record)>,
);

pub enum Storage {
    /// A list in a manifest.
    List,
    /// A CSV file, and what messages call it.
    Csv(Box<SheetRef>, String),
    ReadOnly,
}

pub struct Source<'a> {
    pub name: String,
    pub storage: Storage,
    can_write: CanWrite<'a>,
    columns: BTreeSet<String>,
    /// The columns in which a cell can be a list.
    list_columns: BTreeSet<String>,
    kinds: Vec<Kind>,
    rows: Vec<Row>,
    by_entry: HashMap<EntryName, Vec<usize>>,
    /// The new rows of each entry that gets any change.
    plans: Vec<(EntryName, Vec<NewRow>)>,
    /// The place of every new row. Its line is the position of the plan.
    origin: Arc<model::Source>,
}

struct Row {
    node: Node,
    record: Record,
    kind: Option<usize>,
}

struct NewRow {
    /// The position of the row that it takes the place of.
    replaces: Option<usize>,
    /// All its cells or, if it replaces a row, those that differ.
    record: Record,
}

impl<'a> Source<'a> {
    /// `list` is the param, if it is a list. `set` has its rows.
    pub fn new(
        generators: &[&Generator],
        params: &Values,
        (list, set): (Option<&Node>, &RowSet),
        storage: Storage,
        can_write: CanWrite<'a>,
    ) -> Self {
        let columns = generators.iter().flat_map(|each| each.uses.columns.keys());
        let columns: BTreeSet<_> = columns.cloned().collect();
        let holds_lists = |column: &&String| match &storage {
            Storage::Csv(sheet, _) => sheet.split.contains_key(&sheet.heading(column)),
            _ => !column.is_empty() && generators.iter().all(|g| is_whole(&g.sections, column)),
        };
        let origin = model::Source {
            path: String::new(),
            shown: String::new(),
            layout: match storage {
                Storage::List => Layout::Yaml,
                _ => Layout::Csv,
            },
        };
        let mut source = Self {
            name: generators.first().map_or_default(|g| g.source().to_owned()),
            list_columns: columns.iter().filter(holds_lists).cloned().collect(),
            columns,
            storage,
            can_write,
            kinds: kinds(generators, params),
            rows: Vec::new(),
            by_entry: HashMap::default(),
            plans: Vec::new(),
            origin: origin.into(),
        };
        let items = list
            .map(Node::items)
            .filter(|items| items.len() == set.rows.len());
        for (at, row) in set.rows.iter().enumerate() {
            let cell = |column: &String| {
                let cell = set.cell(row, column)?.clone();
                Some((column.clone(), Node::new(cell, Place::clone(&row.at))))
            };
            let cells = source.columns.iter().filter_map(cell).collect_vec();
            let record = cells.iter().map(|(column, cell)| {
                let values = cell.items().iter().map(|item| escape(item.as_str()));
                (
                    column.clone(),
                    values.pad_using(1, |_| String::new()).collect(),
                )
            });
            let record = record.collect();
            let node = match items {
                Some(items) => items[at].clone(),
                None => item(cells, &row.at),
            };
            source.add_row(node, record);
        }
        source
    }

    fn add_row(&mut self, node: Node, record: Record) {
        let agrees = |kind: &&Kind| {
            let mut listed = kind
                .cells
                .iter()
                .filter_map(|(column, cell)| Some((column, cell.as_ref()?)));
            listed.all(|(column, cell)| {
                let mut values = record.get(column).into_iter().flatten();
                values.any(|value| value == cell || fold(value) == fold(cell))
            })
        };
        // The kinds that list a value come before those that take any.
        let kind = self.kinds.iter().position(|kind| agrees(&kind));
        // A row that is skipped still names someone, who may come back.
        let mut templates = (kind
            .map(|at| &self.kinds[at])
            .into_iter()
            .chain(&self.kinds))
        .filter_map(|kind| kind.entries.first());
        if let Some(template) = templates.next() {
            let owner = entry_name(template, &record);
            self.by_entry
                .entry(owner)
                .or_default()
                .push(self.rows.len());
        }
        self.rows.push(Row { node, record, kind });
    }

    pub fn writes(&self, part: Part) -> bool {
        let mut owners = self.kinds.iter().filter_map(|kind| kind.entries.first());
        owners.any(|template| template.part == part)
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn has(&self, entry: &EntryName) -> bool {
        self.by_entry.contains_key(entry)
    }

    pub fn kind(&self, position: usize) -> &Kind {
        &self.kinds[position]
    }

    pub fn kind_of(&self, entry: &EntryName) -> Option<usize> {
        self.rows_of(entry).find_map(|(_, row)| row.kind)
    }

    fn rows_of(&self, entry: &EntryName) -> impl Iterator<Item = (usize, &Row)> {
        let positions = self.by_entry.get(entry).into_iter().flatten();
        positions.map(|&at| (at, &self.rows[at]))
    }

    /// Everything that the entry's rows write, itself included.
    pub fn written_with(&self, entry: &EntryName) -> impl Iterator<Item = EntryName> {
        self.rows_of(entry).flat_map(|(_, row)| {
            let templates = row.kind.iter().flat_map(|&at| &self.kinds[at].entries);
            templates.map(|template| entry_name(template, &row.record))
        })
    }

    /// Each column's first cell that is not empty, among the entry's rows.
    fn first_cells(&self, entry: &EntryName) -> BTreeMap<&str, &Vec<String>> {
        let cells = self.rows_of(entry).flat_map(|(_, row)| &row.record);
        let mut first = BTreeMap::new();
        for (column, cell) in cells.filter(|(_, cell)| cell[..] != [""]) {
            first.entry(&**column).or_insert(cell);
        }
        first
    }

    /// `before` is what the entry's rows give now.
    pub fn search<'b>(
        &'b self,
        entry @ (part, _): &EntryName,
        name: &'b str,
        before: Option<&'b Yaml>,
        wanted: &'b Yaml,
    ) -> Search<'b> {
        let owners = self.kinds.iter().enumerate();
        let owners = owners.filter_map(|(at, kind)| Some((at, kind.entries.first()?)));
        let mut kinds = owners
            .filter(|(_, owner)| owner.part == *part)
            .collect_vec();
        // The role of the very group `Loja Virtual` comes before that of any `Loja ${each.loja}`.
        let groups = wanted.get("groups");
        kinds.sort_by_key(|(_, owner)| owner.tree.get("groups") != groups);
        if let Some(old) = self.kind_of(entry) {
            let cells = |at: usize| self.kinds[at].cells.values();
            kinds.sort_by_key(|(at, _)| cells(*at).zip(cells(old)).filter(|(a, b)| a != b).count());
        }
        let cells = self.first_cells(entry).into_iter().map(|(column, cell)| {
            (
                Piece::Each(column),
                cell.iter().map(String::as_str).collect(),
            )
        });
        Search {
            part: *part,
            name,
            wanted,
            kinds,
            before: before.map(|tree| (tree, cells.collect())),
            source: self,
        }
    }

    pub fn holds_lists(&self, column: &str) -> bool {
        self.list_columns.contains(column)
    }

    pub fn can_hold(&self, column: &str, value: &str) -> bool {
        !value.contains("${")
            && match &self.storage {
                Storage::Csv(sheet, file) => {
                    fits_a_cell(value, sheet, column) && (self.can_write)(file, value)
                }
                Storage::List | Storage::ReadOnly => true,
            }
    }

    /// Gives the entry these rows in place of those that it has.
    pub fn plan(&mut self, entry: &EntryName, proposed: &[Rows]) {
        let records = proposed
            .iter()
            .flat_map(|rows| self.records(rows))
            .collect_vec();
        let (replaced, first) = (self.replaced(entry, &records), self.first_cells(entry));
        let rows = records
            .into_iter()
            .zip(replaced)
            .map(|((kind, record), replaces)| {
                let old = replaces.map(|at| &self.rows[at]);
                let record = self.cells_to_write(&self.kinds[kind], record, old, &first);
                NewRow { replaces, record }
            });
        let rows = rows.collect();
        self.plans.push((entry.clone(), rows));
    }

    /// One row with its kind, or one for each value where a cell cannot hold them all.
    fn records(&self, Rows { kind, cells }: &Rows) -> impl Iterator<Item = (usize, Record)> {
        let spread = cells.iter().filter(|(column, _)| !self.holds_lists(column));
        let count = spread.map(|(_, all)| all.len()).max().unwrap_or(1);
        (0..count).map(move |row| {
            let cell = |(column, all): (&String, &Vec<String>)| {
                let values = match self.holds_lists(column) {
                    true => all.clone(),
                    false => Vec::from_iter(all.get(row).or(all.last()).cloned()),
                };
                (column.clone(), values)
            };
            (*kind, cells.iter().map(cell).collect())
        })
    }

    /// The row that each record takes the place of. One that has a cell of its own, such as a store,
    /// is found by it, and the others are reused in order.
    fn replaced(&self, entry: &EntryName, records: &[(usize, Record)]) -> Vec<Option<usize>> {
        if !self.has(entry) {
            return vec![None; records.len()];
        }
        let rows = || self.rows_of(entry);
        let mut spare: BTreeSet<_> = rows().map(|(at, _)| at).collect();
        let cells =
            rows().flat_map(|(at, row)| row.record.iter().map(move |cell| ((row.kind, cell), at)));
        let by_cell = cells.into_group_map();
        let find = |(kind, record): &(usize, Record)| {
            let mut alike = record
                .iter()
                .filter_map(|cell| by_cell.get(&(Some(*kind), cell)));
            alike.find_map(|rows| (rows.len() == 1 && spare.remove(&rows[0])).then(|| rows[0]))
        };
        let mut found = records.iter().map(find).collect_vec();
        for (slot, (kind, _)) in found
            .iter_mut()
            .zip(records)
            .filter(|(slot, _)| slot.is_none())
        {
            let of_kind = spare.iter().find(|at| self.rows[**at].kind == Some(*kind));
            let next = of_kind.or(spare.first()).copied();
            *slot = next.and_then(|at| spare.take(&at));
        }
        found
    }

    /// Every cell of a new row, or those that change in `old`. Where `record` says nothing on a
    /// column that is in use, the cell comes from the entry's other rows.
    fn cells_to_write(
        &self,
        kind: &Kind,
        mut record: Record,
        old: Option<&Row>,
        first: &BTreeMap<&str, &Vec<String>>,
    ) -> Record {
        let old_kind = old.and_then(|row| row.kind).map(|at| &self.kinds[at]);
        for (column, cell) in &kind.cells {
            let is_right = old_kind.is_some_and(|old| old.cells.get(column) == Some(cell));
            if !is_right && (cell.is_some() || !record.contains_key(column)) {
                record.insert(column.clone(), vec![cell.clone().unwrap_or_default()]);
            }
        }
        for column in &self.columns {
            let held = old.and_then(|row| row.record.get(column));
            let other = first
                .get(&**column)
                .filter(|_| kind.columns.contains(column));
            match (record.get(column), held, other) {
                (Some(new), Some(held), _) if is_same_set(new, held) => _ = record.remove(column),
                (None, _, Some(other)) if held.is_none_or(|held| held[..] == [""]) => {
                    record.insert(column.clone(), other.to_vec());
                }
                (None, None, None) => _ = record.insert(column.clone(), vec![String::new()]),
                _ => {}
            }
        }
        record
    }

    /// Gives up the plans whose rows these are about, and returns whether there were any.
    pub fn withdraw<'b>(&mut self, problems: impl Iterator<Item = &'b Diagnostic>) -> bool {
        let places = problems.filter_map(|problem| problem.at.as_ref());
        let rows = places.map(|at| at.row.as_deref().unwrap_or(at));
        let rows = rows.filter(|at| Arc::ptr_eq(&at.source, &self.origin));
        let failed: HashSet<_> = rows.map(|at| at.line as usize).collect();
        let mut positions = 0..;
        (self.plans).retain(|_| positions.next().is_some_and(|at| !failed.contains(&at)));
        !failed.is_empty()
    }

    pub fn withdraw_all(&mut self) {
        self.plans.clear();
    }

    pub fn is_changed(&self) -> bool {
        !self.plans.is_empty()
    }

    /// The rows that go, those that change and those that are added, each with its plan's position.
    fn changes(&self) -> Changes<'_> {
        let (mut removed, mut changed, mut added) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
        for (plan, (entry, rows)) in self.plans.iter().enumerate() {
            removed.extend(self.rows_of(entry).map(|(at, _)| at));
            for NewRow { replaces, record } in rows {
                match replaces {
                    Some(at) if removed.remove(at) && record.is_empty() => {}
                    Some(at) => _ = changed.insert(*at, (plan, record)),
                    None => added.push((plan, record)),
                }
            }
        }
        (removed, changed, added)
    }

    /// The param as a list of its rows, once they are changed.
    pub fn as_list(&self) -> Node {
        let place = |plan: usize| Place {
            source: self.origin.clone(),
            line: u32::try_from(plan).unwrap_or(u32::MAX),
            column: 1,
            row: None,
        };
        let order = self.ordered_columns();
        let new = |old: Option<&Node>, (plan, record): (usize, &Record)| {
            let at = place(plan);
            let text = |text: &String| Node::new(Content::Text(text.as_str().into()), at.clone());
            let cell = |column: &String, cell: &Vec<String>| match &cell[..] {
                [one] if !(self.holds_lists(column) && one.is_empty()) => text(one),
                all => {
                    let items = all.iter().filter(|item| !item.is_empty()).map(text);
                    Node::new(Content::List(items.collect()), at.clone())
                }
            };
            let kept = old.into_iter().flat_map(Node::entries).map(|(key, value)| {
                let new = record.get_key_value(&*Case::Ignored.key(key));
                (
                    key.as_str().to_owned(),
                    new.map_or_else(|| value.clone(), |(c, new)| cell(c, new)),
                )
            });
            let added = order
                .iter()
                .filter_map(|column| record.get_key_value(column));
            let added = added.filter(|_| old.is_none_or(|old| !old.is_map()));
            let added = added.map(|(column, new)| (column.clone(), cell(column, new)));
            item(kept.chain(added).collect(), &at)
        };
        let (removed, changed, added) = self.changes();
        let rows = self.rows.iter().enumerate();
        let rows = rows.filter(|(at, _)| !removed.contains(at));
        let rows = rows.map(|(at, row)| match changed.get(&at) {
            Some(change) => new(Some(&row.node), *change),
            None => row.node.clone(),
        });
        let rows = rows.chain(added.into_iter().map(|row| new(None, row)));
        Node::new(Content::List(rows.collect()), place(usize::MAX))
    }

    /// What the tenant must write as the param itself, if anything.
    pub fn param(&self) -> Option<Yaml> {
        match &self.storage {
            _ if !self.is_changed() => None,
            Storage::List => Some(of_node(&self.as_list())),
            _ => {
                let (removed, _, added) = self.changes();
                let is_emptied = removed.len() == self.rows.len() && added.is_empty();
                is_emptied.then_some(Yaml::List(Vec::new()))
            }
        }
    }

    /// Who a row is comes first, then its kind, then the rest.
    fn ordered_columns(&self) -> Vec<String> {
        let owners = || self.kinds.iter().filter_map(|kind| kind.entries.first());
        let keys = owners().map(|owner| &*owner.key);
        let names = owners().filter_map(|owner| owner.tree.get("name")?.as_str());
        let first = keys
            .chain(names)
            .flat_map(pieces)
            .filter_map(|piece| match piece {
                Piece::Each(column) => Some(column),
                _ => None,
            });
        let tested = self.kinds.iter().flat_map(|kind| kind.cells.keys());
        let all = first.chain(tested.chain(&self.columns).map(String::as_str));
        all.unique().map(str::to_owned).collect()
    }

    pub fn sheet_edit(&self) -> Option<SheetEdit> {
        let Storage::Csv(sheet, _) = &self.storage else {
            return None;
        };
        let cells = |record: &Record| -> Cells {
            let cell = |(column, values): (&String, &Vec<String>)| {
                let separator = sheet.split.get(&sheet.heading(column));
                (
                    column.clone(),
                    values.join(separator.map_or("", |text| text)),
                )
            };
            record.iter().map(cell).collect()
        };
        let place = |at: usize| self.rows[at].node.at.clone();
        let under = |plan: usize| {
            let own = self
                .by_entry
                .get(&self.plans[plan].0)
                .and_then(|rows| rows.last());
            own.copied().or(self.rows.len().checked_sub(1)).map(place)
        };
        let (removed, changed, added) = self.changes();
        let is_empty = removed.is_empty() && changed.is_empty() && added.is_empty();
        (!is_empty).then(|| SheetEdit {
            sheet: (**sheet).clone(),
            columns: self.ordered_columns(),
            add_under: added.iter().filter_map(|(plan, _)| under(*plan)).collect(),
            add: added.into_iter().map(|(_, record)| cells(record)).collect(),
            change: (changed.into_iter())
                .map(|(at, (_, record))| (place(at), cells(record)))
                .collect(),
            remove: removed.into_iter().map(place).collect(),
        })
    }
}

fn is_same_set(a: &[String], b: &[String]) -> bool {
    a == b || BTreeSet::from_iter(a) == BTreeSet::from_iter(b)
}

fn entry_name(template: &Template, record: &Record) -> EntryName {
    let cells = record.iter();
    let cells =
        cells.map(|(column, cell)| (Piece::Each(column), cell.iter().map(|v| &**v).collect()));
    let name = template.name(&cells.collect()).replace("$${", "${");
    let name = match template.part {
        Part::Users => plain_login(&name),
        _ => tidy(&name),
    };
    (template.part, name.into_owned())
}

/// An item of a list: the one cell that has no column, or a map of cells.
fn item(cells: Vec<(String, Node)>, at: &Place) -> Node {
    if let [(column, cell)] = &cells[..]
        && column.is_empty()
    {
        return cell.clone();
    }
    let cells = cells.into_iter();
    let entries = cells.map(|(column, cell)| (cell.with_text(&column), cell));
    Node::new(Content::Map(entries.collect()), at.clone())
}

/// Whether the column is only ever a whole value, and never a key or a part of a text.
fn is_whole(node: &Node, column: &str) -> bool {
    let uses = |node: &Node| {
        let mut all = pieces(node.as_str());
        node.dynamic && all.any(|piece| matches!(piece, Piece::Each(used) if fold(used) == column))
    };
    match &node.value {
        Content::List(items) => items.iter().all(|item| is_whole(item, column)),
        Content::Map(entries) => {
            (entries.iter()).all(|(key, value)| !uses(key) && is_whole(value, column))
        }
        _ => !uses(node) || is_one_placeholder(node.as_str()),
    }
}
