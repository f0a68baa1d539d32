//! An independent judge of who sees what. It shares no code with the product's `access` module:
//! it runs the filters over concrete rows, NULLs included.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use horus_sync::sandbox::Snapshot;
use horus_sync::sandbox::snapshot::{Filter, FunctionRights, Grant, GroupKind, Rights};
use itertools::Itertools;
use jiff::civil::Date;

const NUMERIC: [&str; 4] = ["VALOR", "MARGEM", "META", "SALARIO"];
/// A value that no filter names.
const OTHER: &str = "987654";

/// Everything that reaches one person.
#[derive(Clone, Debug, Default)]
pub struct Holdings {
    /// Their own, then those of each of `groups`.
    pub rights: Vec<Rights>,
    pub groups: Vec<String>,
    pub in_datamarts: Vec<InDatamart>,
    pub is_admin: bool,
    pub suites: BTreeSet<String>,
    /// Each group's rights, by alias.
    pub functions: Vec<(String, FunctionRights)>,
    /// Each with its tables, which an owner can grant.
    pub owned_datamarts: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Clone, Debug)]
pub struct InDatamart {
    pub datamart: String,
    pub table: String,
    /// Held by the person, and not by a group of theirs.
    pub is_own: bool,
    pub allowed: bool,
    pub grant: Grant,
}

impl Holdings {
    /// Nothing, for someone who is not in the tenant.
    pub fn of(snapshot: &Snapshot, login: &str) -> Self {
        let mut holdings = Self::default();
        let Some(user) = snapshot.users.get(login) else {
            return holdings;
        };
        holdings.rights.push(user.rights.clone());
        for group in snapshot.groups.iter().filter(|g| g.members.contains(login)) {
            holdings.rights.push(group.rights.clone());
            holdings.groups.push(group.name.clone());
            holdings.is_admin |= group.kind == GroupKind::Admin;
            holdings.suites.extend(group.suites.clone());
            holdings.functions.extend(group.functions.clone());
        }
        for datamart in &snapshot.datamarts {
            if datamart.owners.contains(login) {
                holdings
                    .owned_datamarts
                    .insert(datamart.name.clone(), datamart.tables.clone());
            }
            let of_groups = user.groups.iter().map(|g| (false, datamart.groups.get(g)));
            for (is_own, grants) in of_groups.chain([(true, datamart.users.get(login))]) {
                for (table, held) in grants.into_iter().flatten() {
                    holdings.in_datamarts.push(InDatamart {
                        datamart: datamart.id.to_string(),
                        table: table.clone(),
                        is_own,
                        allowed: held.allowed,
                        grant: Grant {
                            filters: held.filters.clone(),
                            hidden_columns: held.hidden_columns.clone(),
                            export: held.export,
                            show_unlinked: true,
                            expires: held.expires,
                        },
                    });
                }
            }
        }
        holdings
    }

    /// Every grant, in force or not, with its table.
    fn grants(&self) -> impl Iterator<Item = (&String, &Grant)> {
        let in_datamarts = self.in_datamarts.iter().map(|h| (&h.table, &h.grant));
        let outside = self.rights.iter().flat_map(|rights| &rights.grants);
        outside.chain(in_datamarts)
    }

    /// Today, and each later day on which a grant is gone.
    pub fn days(&self) -> impl Iterator<Item = Date> {
        let today = super::today();
        let last_days = self.grants().filter_map(|(_, grant)| grant.expires);
        let later = last_days.filter(move |last| today <= *last);
        later.map(|last| last.tomorrow().unwrap()).chain([today])
    }

    /// The grants that count on a table, each with whether it allows the table or blocks it.
    fn grants_on(&self, table: &str, outlook: &Outlook) -> Vec<(&Grant, bool)> {
        let in_force = |grant: &Grant| grant.expires.is_none_or(|last| outlook.day <= last);
        let in_datamarts = self.in_datamarts.iter();
        let in_datamarts = in_datamarts.filter(|h| h.table == table && in_force(&h.grant));
        let is_replaced = |held: &InDatamart| {
            let mut all = in_datamarts.clone();
            outlook.reading == Reading::OwnReplaces
                && !held.is_own
                && all.any(|other| other.is_own && other.datamart == held.datamart)
        };
        let counted = in_datamarts.clone().filter(|held| !is_replaced(held));
        let outside = self.rights.iter().filter_map(|r| r.grants.get(table));
        let outside = outside.filter(|g| in_force(g)).map(|grant| (grant, true));
        outside
            .chain(counted.map(|held| (&held.grant, held.allowed)))
            .collect()
    }

    fn powers(&self) -> BTreeSet<String> {
        let is_blocked = |alias| {
            self.functions
                .iter()
                .any(|f| f.0 == alias && f.1.is_blocked)
        };
        let usable = self.functions.iter().filter(|f| !is_blocked(f.0.as_str()));
        let rights = usable.flat_map(|(alias, may)| {
            let rights = [may.read, may.create, may.update, may.delete, may.publish];
            let held = rights.into_iter().positions(|is_held| is_held);
            held.map(move |right| format!("right {right} on {alias}"))
        });
        let suites = self.suites.iter().map(|suite| format!("suite {suite}"));
        let owned = self.owned_datamarts.iter().flat_map(|(name, tables)| {
            tables
                .iter()
                .map(move |table| format!("owner of {table} in {name}"))
        });
        rights.chain(suites).chain(owned).collect()
    }
}

/// What a user's own datamart grant does to those of their groups. The vendor's pages say both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Anded,
    OwnReplaces,
}

/// The tables that each desk's apps read, for the desks of which that is known.
pub type DeskTables = BTreeMap<String, BTreeSet<String>>;

/// One way in which things may be, on one day.
#[derive(Clone, Copy, Debug)]
pub struct Outlook<'a> {
    pub reading: Reading,
    pub day: Date,
    pub desk_tables: &'a DeskTables,
}

impl<'a> Outlook<'a> {
    pub fn both_readings(day: Date, desk_tables: &'a DeskTables) -> [Self; 2] {
        [Reading::Anded, Reading::OwnReplaces].map(|reading| Self {
            reading,
            day,
            desk_tables,
        })
    }

    /// Both readings, where any desk opens every table.
    pub fn today() -> [Self; 2] {
        static UNKNOWN: DeskTables = DeskTables::new();
        Self::both_readings(super::today(), &UNKNOWN)
    }

    fn opens(&self, desk: &str, table: &str) -> bool {
        let is_listed = self.desk_tables.values().any(|all| all.contains(table));
        !is_listed || self.desk_tables.get(desk).is_none_or(|t| t.contains(table))
    }
}

/// A bit for each row of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows(Vec<u64>);

impl Rows {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn within(&self, other: &Self) -> bool {
        self == other || *self == self.and(other)
    }

    pub fn and(&self, other: &Self) -> Self {
        let mut words = self
            .0
            .iter()
            .zip(&other.0)
            .map(|(a, b)| a & b)
            .collect_vec();
        while words.pop_if(|word| *word == 0).is_some() {}
        Self(words)
    }

    fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(a, b)| *a |= b);
    }

    fn insert(&mut self, row: usize) {
        self.0.resize(self.0.len().max(row / 64 + 1), 0);
        self.0[row / 64] |= 1 << (row % 64);
    }
}

/// What one person sees, and may do.
#[derive(Debug, Default, PartialEq)]
pub struct Sight<'j> {
    pub apps: BTreeSet<&'j str>,
    /// The tables that a desk of theirs opens, or on which they hold a grant or a block.
    pub tables: BTreeMap<&'j str, TableSight<'j>>,
    pub powers: BTreeSet<String>,
    is_admin: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct TableSight<'j> {
    pub rows: Rows,
    /// Stands for the rows of tables linked to this one. A block's filters still limit those.
    linked: Rows,
    pub columns: BTreeSet<&'j str>,
    pub export: bool,
    pub unlinked: bool,
    /// They see no row, or a column is filtered to listed values.
    pub is_limited: bool,
    /// An app that they see reads the table. Without one, a grant may show them nothing.
    pub is_in_an_app: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Gain<'j> {
    Admin,
    App(&'j str),
    Rows(&'j str),
    LinkedRows(&'j str),
    Column(&'j str, &'j str),
    Export(&'j str),
    Unlinked(&'j str),
    Power(String),
}

impl<'j> Sight<'j> {
    pub fn gains_over(&self, old: &Self) -> Vec<Gain<'j>> {
        if old.is_admin {
            return Vec::new();
        }
        let apps = self.apps.difference(&old.apps).copied().map(Gain::App);
        let powers = self.powers.difference(&old.powers).cloned();
        let mut gains = apps.chain(powers.map(Gain::Power)).collect_vec();
        gains.extend(self.is_admin.then_some(Gain::Admin));
        let out_of_reach = TableSight::default();
        for (&table, new) in &self.tables {
            let old = old.tables.get(table).unwrap_or(&out_of_reach);
            let columns = new.columns.difference(&old.columns);
            gains.extend(columns.map(|column| Gain::Column(table, column)));
            let others = [
                (!new.rows.within(&old.rows), Gain::Rows(table)),
                (!new.linked.within(&old.linked), Gain::LinkedRows(table)),
                (new.export && !old.export, Gain::Export(table)),
                (new.unlinked && !old.unlinked, Gain::Unlinked(table)),
            ];
            gains.extend(
                others
                    .into_iter()
                    .filter_map(|(is, gain)| is.then_some(gain)),
            );
        }
        gains
    }

    /// Whether it shows nothing that `other` does not. Powers show nothing by themselves.
    pub fn within(&self, other: &Self) -> bool {
        let gains = self.gains_over(other);
        gains.iter().all(|gain| matches!(gain, Gain::Power(_)))
    }
}

/// A table whose rows are every mix of some values of some columns.
struct Table {
    columns: Vec<String>,
    all: Rows,
    /// By column, each value with the rows that have it.
    cells: BTreeMap<String, Vec<(Option<String>, Rows)>>,
    passing: RefCell<HashMap<String, Rc<Rows>>>,
}

impl Table {
    fn new(columns: Vec<String>, values: BTreeMap<&String, BTreeSet<Option<String>>>) -> Self {
        let count: usize = values.values().map(BTreeSet::len).product();
        let mut all = Rows::default();
        (0..count).for_each(|row| all.insert(row));
        // A row's number, written with one digit for each column, says which values it has.
        let mut place = 1;
        let cells = values.into_iter().map(|(column, values)| {
            let mut cells = values
                .into_iter()
                .map(|v| (v, Rows::default()))
                .collect_vec();
            let base = cells.len();
            (0..count).for_each(|row| cells[row / place % base].1.insert(row));
            place *= base;
            (column.clone(), cells)
        });
        Self {
            columns,
            all,
            cells: cells.collect(),
            passing: RefCell::default(),
        }
    }

    fn passing<'f>(&self, filters: impl IntoIterator<Item = &'f Filter>) -> Rows {
        let mut known = self.passing.borrow_mut();
        filters.into_iter().fold(self.all.clone(), |rows, filter| {
            let passing = known.entry(filter.to_string()).or_insert_with(|| {
                // A column that no known filter tests has the same value in every row.
                let unvaried = vec![(Some(OTHER.to_owned()), self.all.clone())];
                let cells = self.cells.get(&filter.column).unwrap_or(&unvaried);
                let mut passing = Rows::default();
                for (_, rows) in cells.iter().filter(|(cell, _)| passes(filter, cell)) {
                    passing.add(rows);
                }
                passing.into()
            });
            rows.and(passing)
        })
    }
}

pub struct Judge {
    /// Each app's desk.
    apps: BTreeMap<String, String>,
    tables: BTreeMap<String, Table>,
}

impl Judge {
    /// Rows are every mix of the values in `filters`, their neighbours, another value and NULL.
    pub fn new<'f>(
        tenant: &Snapshot,
        filters: impl IntoIterator<Item = (&'f String, &'f Filter)>,
    ) -> Self {
        let mut values = BTreeMap::<&String, BTreeMap<&String, BTreeSet<Option<String>>>>::new();
        for (table, filter) in filters {
            let columns = values.entry(table).or_default();
            let column = columns.entry(&filter.column).or_default();
            column.extend([None, Some(OTHER.to_owned())]);
            for value in &filter.values {
                column.insert(Some(value.replace('%', "")));
                if !["=", "!=", "IN", "NOT IN"].contains(&filter.operator.as_str()) {
                    column.extend(neighbours(&filter.column, value).map(Some));
                }
            }
        }
        let tables = tenant.tables.iter().map(|(name, table)| {
            let columns = table.columns.keys().cloned().collect();
            let values = values.remove(name).unwrap_or_default();
            (name.clone(), Table::new(columns, values))
        });
        let apps = tenant.apps.iter();
        Self {
            apps: apps
                .map(|(name, app)| (name.clone(), app.desk.clone()))
                .collect(),
            tables: tables.collect(),
        }
    }

    /// A judge for every filter that reaches anyone in these snapshots of one tenant.
    pub fn over(snapshots: &[&Snapshot]) -> Self {
        let people = snapshots
            .iter()
            .flat_map(|s| s.users.keys().map(|login| Holdings::of(s, login)));
        let people = people.collect_vec();
        let grants = people.iter().flat_map(Holdings::grants);
        let filters = grants.flat_map(|(table, g)| g.filters.iter().map(move |f| (table, f)));
        Self::new(snapshots.last().unwrap(), filters)
    }

    pub fn rows<'f>(&self, table: &str, filters: impl IntoIterator<Item = &'f Filter>) -> Rows {
        self.tables[table].passing(filters)
    }

    pub fn sight(&self, holdings: &Holdings, outlook: &Outlook) -> Sight<'_> {
        let Holdings {
            rights, is_admin, ..
        } = holdings;
        let desks = rights.iter().flat_map(|r| &r.desks).collect_vec();
        let hides = |app| rights.iter().any(|r| r.hidden_apps.contains(app));
        let apps = self.apps.iter();
        let apps = apps.filter(|(app, desk)| *is_admin || (desks.contains(desk) && !hides(*app)));
        let apps = apps.collect_vec();
        let tables = self.tables.iter().filter_map(|(name, table)| {
            let is_opened = *is_admin || desks.iter().any(|desk| outlook.opens(desk, name));
            let grants = match is_admin {
                true => Vec::new(),
                false => holdings.grants_on(name, outlook),
            };
            if !is_opened && grants.is_empty() {
                return None;
            }
            let filters = grants.iter().flat_map(|(grant, _)| &grant.filters);
            let passing = table.passing(filters.clone());
            let is_allowed = grants.iter().all(|(_, allowed)| *allowed);
            let has_rows = is_allowed && !passing.is_empty();
            let by_any = |is_on: &dyn Fn(&Grant) -> bool| grants.iter().any(|(g, _)| is_on(g));
            let columns = table.columns.iter().filter(|column| {
                has_rows && (grants.is_empty() || by_any(&|g| !g.hidden_columns.contains(*column)))
            });
            let only_if = |is_so: bool| {
                if is_so {
                    passing.clone()
                } else {
                    Rows::default()
                }
            };
            let mut operators = filters.map(|filter| filter.operator.as_str());
            let sight = TableSight {
                rows: only_if(is_allowed),
                linked: only_if(is_opened),
                columns: columns.map(String::as_str).collect(),
                export: has_rows && (*is_admin || by_any(&|g| g.export)),
                unlinked: is_allowed && (grants.is_empty() || by_any(&|g| g.show_unlinked)),
                is_limited: !has_rows || operators.any(|o| o == "=" || o == "IN"),
                is_in_an_app: *is_admin || apps.iter().any(|(_, desk)| outlook.opens(desk, name)),
            };
            Some((name.as_str(), sight))
        });
        Sight {
            tables: tables.collect(),
            apps: apps.iter().map(|(app, _)| app.as_str()).collect(),
            powers: holdings.powers(),
            is_admin: *is_admin,
        }
    }
}

/// The most that one person may see at any moment: under each reading, one of several sights.
pub struct Limits<'j> {
    judge: &'j Judge,
    by_reading: [(Outlook<'static>, Vec<Sight<'j>>); 2],
}

impl<'j> Limits<'j> {
    pub fn new(judge: &'j Judge, limits: &[Holdings]) -> Self {
        let by_reading = Outlook::today().map(|outlook| {
            let sights = limits.iter().map(|limit| judge.sight(limit, &outlook));
            (outlook, sights.collect())
        });
        Self { judge, by_reading }
    }

    /// What these holdings show past each limit, if they are within none.
    pub fn excess(&self, holdings: &Holdings) -> Option<String> {
        self.by_reading.iter().find_map(|(outlook, limits)| {
            let sight = self.judge.sight(holdings, outlook);
            (!limits.iter().any(|limit| sight.within(limit))).then(|| {
                let gains = limits.iter().map(|limit| sight.gains_over(limit));
                format!("{:?}: {:?}", outlook.reading, gains.format(" or "))
            })
        })
    }
}

/// Asserts promise three: in each snapshot, everyone is within their before or within their after.
#[track_caller]
pub fn assert_never_over_exposed<'s>(
    before: &Snapshot,
    between: impl IntoIterator<Item = &'s Snapshot>,
    after: &Snapshot,
) {
    let judge = Judge::over(&[before, after]);
    let mut limits = HashMap::new();
    for (step, snapshot) in (1..).zip(between) {
        for login in snapshot.users.keys() {
            let ends = || [before, after].map(|end| Holdings::of(end, login));
            let limits = limits
                .entry(login)
                .or_insert_with(|| Limits::new(&judge, &ends()));
            let holdings = Holdings::of(snapshot, login);
            if let Some(excess) = limits.excess(&holdings) {
                panic!("{login} is over-exposed after write {step}: {excess}\n{holdings:?}");
            }
        }
    }
}

fn neighbours(column: &str, value: &str) -> [String; 2] {
    match value.parse::<f64>() {
        Ok(number) if NUMERIC.contains(&column) => {
            [number - 0.5, number + 0.5].map(|n| n.to_string())
        }
        _ => ["0".to_owned(), value.replace('%', "") + "0"],
    }
}

fn passes(filter: &Filter, cell: &Option<String>) -> bool {
    let Some(cell) = cell else {
        return filter.operator == "IS NULL";
    };
    let order = |value: &String| match NUMERIC.contains(&filter.column.as_str()) {
        true => cell
            .parse::<f64>()
            .unwrap()
            .total_cmp(&value.parse().unwrap()),
        false => cell.cmp(value),
    };
    let nth = |index: usize| order(&filter.values[index]);
    let (negated, operator) = match filter.operator.strip_prefix("NOT ") {
        Some(operator) => (true, operator),
        None => (false, filter.operator.as_str()),
    };
    let holds = match operator {
        "=" | "IN" => filter.values.iter().map(order).any(Ordering::is_eq),
        "!=" => nth(0).is_ne(),
        ">" => nth(0).is_gt(),
        ">=" => nth(0).is_ge(),
        "<" => nth(0).is_lt(),
        "<=" => nth(0).is_le(),
        "BETWEEN" => nth(0).is_ge() && nth(1).is_le(),
        "LIKE" => cell.starts_with(
            filter.values[0]
                .strip_suffix('%')
                .expect("only prefixes are judged"),
        ),
        "IS NULL" => false,
        "IS NOT NULL" => true,
        other => panic!("no operator {other}"),
    };
    holds != negated
}
