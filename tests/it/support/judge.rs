//! An independent judge of who sees what. It shares no code with the product's `access` module:
//! it runs the filters over concrete rows, NULLs included.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use horus_sync::sandbox::Snapshot;
use horus_sync::sandbox::snapshot::{DatamartGrant, Filter, Grant, Rights};
use itertools::Itertools;

const NUMERIC: [&str; 4] = ["VALOR", "MARGEM", "META", "SALARIO"];

/// Everything that reaches one person.
#[derive(Clone, Debug, Default)]
pub struct Holdings {
    pub rights: Vec<Rights>,
    pub in_datamarts: Vec<(String, DatamartGrant)>,
}

impl Holdings {
    /// Nothing, for someone who is not in the tenant.
    pub fn of(snapshot: &Snapshot, login: &str) -> Self {
        let Some(user) = snapshot.users.get(login) else {
            return Self::default();
        };
        let groups = snapshot
            .groups
            .iter()
            .filter(|group| group.members.contains(login));
        let in_datamarts = snapshot.datamarts.iter().flat_map(|datamart| {
            let of_groups = user
                .groups
                .iter()
                .filter_map(|name| datamart.groups.get(name));
            of_groups.chain(datamart.users.get(login)).flatten()
        });
        Self {
            rights: groups
                .map(|group| &group.rights)
                .chain([&user.rights])
                .cloned()
                .collect(),
            in_datamarts: in_datamarts
                .map(|(table, grant)| (table.clone(), grant.clone()))
                .collect(),
        }
    }

    /// Each grant in force, by table; `None` blocks.
    fn grants(&self) -> Vec<(&String, Option<Grant>)> {
        let today = super::today();
        let own = self.rights.iter().flat_map(|rights| &rights.grants);
        let own = own.map(|(table, grant)| (table, true, grant.clone()));
        let in_datamarts = self.in_datamarts.iter().map(|(table, held)| {
            let grant = Grant {
                filters: held.filters.clone(),
                hidden_columns: held.hidden_columns.clone(),
                export: held.export,
                show_unlinked: true,
                expires: held.expires,
            };
            (table, held.allowed, grant)
        });
        let in_force = own
            .chain(in_datamarts)
            .filter(|(.., g)| g.expires.is_none_or(|last| today <= last));
        in_force
            .map(|(table, allowed, grant)| (table, allowed.then_some(grant)))
            .collect()
    }
}

/// What one person sees.
#[derive(Debug, Default, PartialEq)]
pub struct Sight {
    /// Apps, columns, export and unlinked tables.
    facts: BTreeSet<String>,
    /// For each table, a bit for each row.
    rows: Vec<u64>,
}

impl Sight {
    pub fn within(&self, other: &Self) -> bool {
        self.facts.is_subset(&other.facts)
            && self.rows.iter().zip(&other.rows).all(|(a, b)| a & !b == 0)
    }
}

type Row = BTreeMap<String, Option<String>>;

pub struct Judge {
    /// Each app's desk.
    apps: BTreeMap<String, String>,
    tables: BTreeMap<String, (Vec<String>, Vec<Row>)>,
    passing: RefCell<HashMap<String, Rc<[u64]>>>,
}

impl Judge {
    /// Rows are every mix of the values in `filters`, their neighbours, another value and NULL.
    pub fn new<'f>(
        tenant: &Snapshot,
        filters: impl IntoIterator<Item = (&'f String, &'f Filter)>,
    ) -> Self {
        let mut values = BTreeMap::<&String, BTreeMap<&String, BTreeSet<Option<String>>>>::new();
        for (table, filter) in filters {
            let column = values
                .entry(table)
                .or_default()
                .entry(&filter.column)
                .or_default();
            column.extend([None, Some("987654".to_owned())]);
            for value in &filter.values {
                column.insert(Some(value.replace('%', "")));
                if !["=", "!=", "IN", "NOT IN"].contains(&filter.operator.as_str()) {
                    column.extend(neighbours(&filter.column, value).map(Some));
                }
            }
        }
        let tables = tenant.tables.iter().map(|(name, table)| {
            let columns = values.remove(name).unwrap_or_default().into_iter();
            let cells = columns.map(|(column, values)| {
                values
                    .into_iter()
                    .map(|v| (column.clone(), v))
                    .collect_vec()
            });
            let rows = cells
                .multi_cartesian_product()
                .map(Row::from_iter)
                .collect();
            (
                name.clone(),
                (table.columns.keys().cloned().collect(), rows),
            )
        });
        Self {
            apps: tenant
                .apps
                .iter()
                .map(|(name, app)| (name.clone(), app.desk.clone()))
                .collect(),
            tables: tables.collect(),
            passing: RefCell::default(),
        }
    }

    /// A judge for every filter that reaches anyone in these snapshots of one tenant.
    pub fn over(snapshots: &[&Snapshot]) -> Self {
        let people = snapshots
            .iter()
            .flat_map(|s| s.users.keys().map(|login| Holdings::of(s, login)));
        let people = people.collect_vec();
        let grants = people.iter().flat_map(Holdings::grants).collect_vec();
        let filters = grants
            .iter()
            .flat_map(|(table, grant)| grant.iter().flat_map(|g| &g.filters).map(|f| (*table, f)));
        Self::new(snapshots.last().unwrap(), filters)
    }

    pub fn sight(&self, holdings: &Holdings) -> Sight {
        let has = |desk| {
            holdings
                .rights
                .iter()
                .any(|rights| rights.desks.contains(desk))
        };
        let hides = |app| {
            holdings
                .rights
                .iter()
                .any(|rights| rights.hidden_apps.contains(app))
        };
        let apps = self
            .apps
            .iter()
            .filter(|(app, desk)| has(*desk) && !hides(*app));
        let mut sight = Sight {
            facts: apps.map(|(app, _)| format!("app {app}")).collect(),
            rows: Vec::new(),
        };
        let any_desk = holdings
            .rights
            .iter()
            .any(|rights| !rights.desks.is_empty());
        let all = holdings.grants();
        for (table, (columns, rows)) in &self.tables {
            let held = all
                .iter()
                .filter(|(on, _)| *on == table)
                .map(|(_, grant)| grant.as_ref());
            let grants = held
                .collect::<Option<Vec<&Grant>>>()
                .filter(|grants| any_desk || !grants.is_empty());
            let mut visible = bits(rows.iter().map(|_| grants.is_some()));
            for filter in grants.iter().flatten().flat_map(|grant| &grant.filters) {
                let passing = self.passing(table, filter, rows);
                visible
                    .iter_mut()
                    .zip(&*passing)
                    .for_each(|(word, passing)| *word &= passing);
            }
            if let Some(grants) = grants {
                let by_any = |on: &dyn Fn(&Grant) -> bool| grants.iter().any(|grant| on(grant));
                let shown = columns
                    .iter()
                    .filter(|c| grants.is_empty() || by_any(&|g| !g.hidden_columns.contains(*c)));
                let on_rows = shown
                    .map(String::as_str)
                    .chain(by_any(&|g| g.export).then_some("(export)"));
                let on_rows = on_rows.filter(|_| visible.iter().any(|word| *word != 0));
                let unlinked =
                    (grants.is_empty() || by_any(&|g| g.show_unlinked)).then_some("(unlinked)");
                sight.facts.extend(
                    on_rows
                        .chain(unlinked)
                        .map(|fact| format!("{table} {fact}")),
                );
            }
            sight.rows.extend(visible);
        }
        sight
    }

    fn passing(&self, table: &str, filter: &Filter, rows: &[Row]) -> Rc<[u64]> {
        // A column that no known filter tests has the same value in every row.
        let unvaried = Some("987654".to_owned());
        let run = || {
            bits(
                rows.iter()
                    .map(|row| passes(filter, row.get(&filter.column).unwrap_or(&unvaried))),
            )
            .into()
        };
        self.passing
            .borrow_mut()
            .entry(format!("{table} {filter}"))
            .or_insert_with(run)
            .clone()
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
    for (step, snapshot) in between.into_iter().enumerate() {
        for login in snapshot.users.keys() {
            let sight = |snapshot| judge.sight(&Holdings::of(snapshot, login));
            let limits = limits
                .entry(login)
                .or_insert_with(|| [sight(before), sight(after)]);
            let now = sight(snapshot);
            assert!(
                limits.iter().any(|limit| now.within(limit)),
                "{login} is over-exposed after write {}: {:#?}",
                step + 1,
                Holdings::of(snapshot, login)
            );
        }
    }
}

fn bits(flags: impl Iterator<Item = bool>) -> Vec<u64> {
    let words = flags.chunks(64);
    let word = |flags: itertools::Chunk<_>| flags.fold(0, |word, flag| word << 1 | u64::from(flag));
    words.into_iter().map(word).collect()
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
