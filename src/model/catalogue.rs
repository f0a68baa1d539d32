//! What a tenant has to name (desks, apps, tables, columns), and how a written name finds one.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::{
    AppId, ColumnId, DeskId, Diagnostic, Filter, Filters, Grant, Message, Name, Names, Pattern,
    TableId, did_you_mean_after, fold,
};

#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    pub desks: Index<DeskId>,
    pub apps: Index<App>,
    pub tables: Index<Table>,
    /// Function aliases and their suites, for the suites in `listed_suites`.
    pub functions: Index<Name>,
    pub listed_suites: Names,
    /// Made up from the names in the manifests: there are no ids, and the tenant may have more.
    pub assumed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct App {
    pub id: AppId,
    /// The label of its desk. Unknown counts as every desk.
    pub desk: Option<Name>,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub id: TableId,
    pub columns: Index<Column>,
    pub last_load: Option<LastLoad>,
}

impl Table {
    pub fn kind_of(&self, column: &Name) -> ColumnKind {
        let column = self.columns.get(column);
        column.map(|column| column.kind).unwrap_or_default()
    }

    /// The filters with each value in its [canonical](ColumnKind::canonical) spelling.
    pub fn canonical(&self, filters: &Filters) -> Filters {
        let respelled = filters.iter().map(|Filter { column, test }| {
            let Ok(test) = self.kind_of(column).respelled(test, |kind, value| {
                Ok::<_, Infallible>(kind.canonical(value))
            });
            let column = column.clone();
            Filter { column, test }
        });
        respelled.collect()
    }

    /// Whether two grants on this table differ only in how they spell numbers and dates.
    pub fn same_grant(&self, one: &Grant, other: &Grant) -> bool {
        let canonical = |grant: &Grant| Grant {
            filters: self.canonical(&grant.filters),
            ..grant.clone()
        };
        let is_typed = |filter: &Filter| self.kind_of(&filter.column).is_typed();
        one == other || (one.filters.iter().any(is_typed) && canonical(one) == canonical(other))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LastLoad {
    pub at: String,
    pub status: Option<String>,
    pub rows: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Column {
    pub id: ColumnId,
    pub kind: ColumnKind,
    /// Calculated, not stored.
    pub expression: bool,
}

/// What HorusBI's screens call each column, such as `Data da Venda` for `data_venda`.
pub type ColumnTitles = HashMap<(TableId, ColumnId), Name>;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum ColumnKind {
    Text,
    Number,
    Date,
    #[default]
    Unknown,
}

impl ColumnKind {
    pub const ALL: [Self; 4] = [Self::Text, Self::Number, Self::Date, Self::Unknown];

    /// Whether one value has several spellings, as numbers and dates do.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Number | Self::Date)
    }

    /// As `catalogue.yaml` spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Number => "number",
            Self::Date => "date",
            Self::Unknown => "other",
        }
    }
}

/// A thing to put in an [`Index`], with what tells it from others of the same name.
pub struct IndexEntry<T> {
    pub name: Name,
    /// The desk that tells it from others of its name.
    pub desk: Option<Name>,
    /// Tells it from others where the desk does not.
    pub id: u64,
    pub item: T,
}

/// Things by label. A label is the name if that is unique, else `Desk/Name`, else `Name (id 7)`.
/// Clones share their contents until one of them changes.
#[derive(Clone, Debug)]
pub struct Index<T> {
    items: Arc<BTreeMap<Name, T>>,
    labels: Arc<LabelTable>,
}

#[derive(Clone, Debug, Default)]
struct LabelTable {
    /// By folded spelling: each way to write a thing, with the thing's label.
    spellings: HashMap<String, SmallVec<(Name, Name), 1>>,
    /// By label, the desk that a thing is on.
    desks: HashMap<Name, Name>,
    /// By label, the labels of the same thing under its old and new names.
    versions: HashMap<Name, Names>,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self {
            items: Arc::default(),
            labels: Arc::default(),
        }
    }
}

impl<T: Clone> FromIterator<IndexEntry<T>> for Index<T> {
    fn from_iter<I: IntoIterator<Item = IndexEntry<T>>>(entries: I) -> Self {
        let qualify = |entry: IndexEntry<T>| {
            let desk = entry.desk.as_ref();
            let qualified = desk.map(|desk| Name::from(format!("{desk}/{}", entry.name)));
            (qualified, entry)
        };
        let entries: Vec<_> = entries.into_iter().map(qualify).collect();
        let uses = entries
            .iter()
            .flat_map(|(qualified, entry)| qualified.iter().chain([&entry.name]))
            .cloned()
            .counts();
        let mut index = Self::default();
        for (qualified, entry) in entries {
            let spellings = [Some(entry.name.clone()), qualified];
            let unique = |name: &&Name| uses.get(*name) == Some(&1);
            let label = spellings.iter().flatten().find(unique).cloned();
            let label = label.unwrap_or_else(|| format!("{} (id {})", entry.name, entry.id).into());
            Arc::make_mut(&mut index.labels)
                .desks
                .extend(entry.desk.map(|desk| (label.clone(), desk)));
            index.insert(label, spellings.into_iter().flatten(), entry.item);
        }
        index
    }
}

impl<T: Clone> FromIterator<(Name, T)> for Index<T> {
    fn from_iter<I: IntoIterator<Item = (Name, T)>>(labelled: I) -> Self {
        let mut index = Self::default();
        for (label, item) in labelled {
            index.insert(label, [], item);
        }
        index
    }
}

impl<T> Index<T> {
    /// Adds a thing that is found by its label and by each of `spellings`.
    pub fn insert(&mut self, label: Name, spellings: impl IntoIterator<Item = Name>, item: T)
    where
        T: Clone,
    {
        for spelling in spellings.into_iter().chain([label.clone()]) {
            self.alias(&label, &spelling);
        }
        Arc::make_mut(&mut self.items).insert(label, item);
    }

    /// Adds a thing under `name`, unless that name finds one already.
    pub fn ensure(&mut self, name: &Name)
    where
        T: Clone + Default,
    {
        if self.find(name).is_err() {
            self.insert(name.clone(), [], T::default());
        }
    }

    /// Adds one more way to write `label`.
    pub fn alias(&mut self, label: &Name, spelling: &Name) {
        let spellings = &mut Arc::make_mut(&mut self.labels).spellings;
        let known = spellings.entry(fold(spelling.as_str())).or_default();
        let pair = (spelling.clone(), label.clone());
        if !known.contains(&pair) {
            known.push(pair);
        }
    }

    /// Says that whatever is asked of `label` is asked of `other` too.
    pub fn add_version(&mut self, label: &Name, other: &Name) {
        let versions = &mut Arc::make_mut(&mut self.labels).versions;
        versions
            .entry(label.clone())
            .or_default()
            .insert(other.clone());
    }

    /// The label, and those of the same thing under its other names.
    pub fn versions<'a>(&'a self, label: &'a Name) -> impl Iterator<Item = &'a Name> {
        let others = self.labels.versions.get(label).into_iter().flatten();
        [label].into_iter().chain(others)
    }

    pub fn get(&self, label: &Name) -> Option<&T> {
        self.items.get(label)
    }

    pub fn get_mut(&mut self, label: &Name) -> Option<&mut T>
    where
        T: Clone,
    {
        Arc::make_mut(&mut self.items).get_mut(label)
    }

    pub fn desk_of(&self, label: &Name) -> Option<&Name> {
        self.labels.desks.get(label)
    }

    /// Where a name that was unique in `earlier` has become ambiguous, lets it mean what it meant there.
    pub fn settle_as_in(&mut self, earlier: &Self) {
        for name in earlier.labels() {
            if let Err(Miss::Several(_)) = self.find(name)
                && let Some(desk) = earlier.desk_of(name)
                && let Ok(label) = self.find(&format!("{desk}/{name}").into()).cloned()
            {
                let meaning = SmallVec::from([(name.clone(), label)]);
                Arc::make_mut(&mut self.labels)
                    .spellings
                    .insert(fold(name.as_str()), meaning);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &T)> + Clone {
        self.items.iter()
    }

    pub fn labels(&self) -> impl Iterator<Item = &Name> + Clone {
        self.items.keys()
    }

    /// The label of everything that can be written so, in any case.
    pub fn alike<'a>(&'a self, written: &Name) -> impl Iterator<Item = &'a Name> + use<'a, T> {
        let alike = self.labels.spellings.get(&fold(written.as_str()));
        alike.into_iter().flatten().map(|(_, label)| label).dedup()
    }

    /// Whether anything can be written so, in any case.
    pub fn has(&self, written: &Name) -> bool {
        self.alike(written).next().is_some()
    }

    /// The label of everything that `pattern` matches by any spelling, in no order and maybe twice.
    pub fn matching(&self, pattern: &Pattern) -> impl Iterator<Item = &Name> {
        let all = &self.labels.spellings;
        let named = all.get(pattern.folded());
        let others = all.iter().take_while(|_| pattern.is_glob());
        let others =
            others.filter_map(|(text, alike)| pattern.matches_folded(text).then_some(alike));
        named
            .into_iter()
            .chain(others)
            .flatten()
            .flat_map(|(_, label)| self.versions(label))
    }

    /// The label of the one thing spelled exactly so, else of the one that differs only in case.
    pub fn find(&self, written: &Name) -> Result<&Name, Miss> {
        if let Some((label, _)) = self.items.get_key_value(written) {
            return Ok(label);
        }
        let alike = self.labels.spellings.get(&fold(written.as_str()));
        let alike = alike.map_or(&[][..], |alike| alike);
        let exact = alike.iter().any(|(spelling, _)| spelling == written);
        let found = alike.iter().filter(|(s, _)| !exact || s == written);
        match found.map(|(_, label)| label).dedup().at_most_one() {
            Ok(Some(label)) => Ok(label),
            Ok(None) => Err(Miss::Nothing),
            Err(several) => Err(Miss::Several(several.cloned().sorted().collect())),
        }
    }

    /// As [`find`](Self::find), with a miss put in words: "no `kind` X in `owner`". `told` is
    /// how many mistakes came before this one.
    pub fn resolve(
        &self,
        kind: &str,
        written: &Name,
        owner: impl Into<Message>,
        told: usize,
    ) -> Result<&Name, Box<Diagnostic>> {
        let problem = match self.find(written) {
            Ok(label) => return Ok(label),
            Err(Miss::Nothing) => {
                let message = (format!("no {kind} {written} in "), owner);
                Diagnostic::new("unknown-name", message).maybe_hint(self.suggest(written, told))
            }
            Err(Miss::Several(labels)) => ambiguous(kind, written, owner, labels.iter()),
        };
        Err(problem.into())
    }

    fn suggest(&self, written: &Name, told: usize) -> Option<String> {
        did_you_mean_after(told, written.as_str(), self.labels()).or_else(|| {
            let few = (1..=12).contains(&self.items.len());
            few.then(|| format!("it has {}", self.labels().format(", ")))
        })
    }
}

/// The problem of a name that could mean any of `labels`.
pub fn ambiguous<'a>(
    kind: &str,
    written: &Name,
    owner: impl Into<Message>,
    labels: impl Iterator<Item = &'a Name>,
) -> Diagnostic {
    let choice = format!(" could be {}", labels.format(" or "));
    let message = (format!("{kind} {written} in "), owner, choice);
    Diagnostic::new("ambiguous-name", message)
        .hint("write the one you mean as shown, or rename one in HorusBI")
}

#[derive(Debug, PartialEq, Eq)]
pub enum Miss {
    Nothing,
    Several(Vec<Name>),
}

/// The label of an id that a live user or group holds and the catalogue lacks.
pub fn dangling(id: impl Display) -> Name {
    format!("(gone, id {id})").into()
}

pub fn is_dangling(label: &Name) -> bool {
    label.as_str().starts_with("(gone, id ")
}
