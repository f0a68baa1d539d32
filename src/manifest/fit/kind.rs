//! The kinds of row that a param's generators tell apart, and which of them come closest to an entry.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::source::Source;
use super::template::{
    Values, Votes, fill, fill_key, has_placeholder, is_one_placeholder, is_unfilled, of_node,
    split, text_of,
};
use super::tree::{DATAMARTS, Part, distance, overlap, texts, unite, with_datamarts};
use crate::manifest::expand::{Generator, Piece};
use crate::manifest::node::Node;
use crate::manifest::write::Yaml;
use crate::model::fold;

/// Several columns under `where` multiply, so only this many of their combinations are tried.
const MOST_KINDS: usize = 512;

/// The rows that have the same cells in the columns that some `where` tests.
pub struct Kind {
    /// Those cells. `None` is any value that no `where` lists.
    pub cells: BTreeMap<String, Option<String>>,
    /// The columns that the generators of such a row use.
    pub columns: BTreeSet<String>,
    /// The entries that it writes under a name from the row. The row belongs to the first: the
    /// person, if there is one. There is none where rows are skipped on purpose.
    pub entries: Vec<Template>,
}

pub struct Template {
    pub part: Part,
    pub key: String,
    pub tree: Yaml,
}

pub fn kinds(generators: &[&Generator], params: &Values) -> Vec<Kind> {
    let mut listed = BTreeMap::<&str, Vec<String>>::new();
    let mut tests = Vec::new();
    for generator in generators {
        let test = generator.conditions.iter().map(|(column, values)| {
            let values = fill(&of_node(values), params);
            let all = listed.entry(column).or_default();
            all.extend(texts(Some(&values)).map(str::to_owned));
            (column, BTreeSet::from_iter(texts(Some(&values)).map(fold)))
        });
        tests.push(test.collect_vec());
    }
    let sections = generators.iter().map(|each| of_node(&each.sections));
    let sections = sections.collect_vec();
    let choices = listed.iter().map(|(column, values)| {
        let values = values.iter().unique_by(|value| fold(value)).cloned();
        let values = values.map(Some).chain([None]);
        values
            .map(|value| (column.to_string(), value))
            .collect_vec()
    });
    let kind = |cells: Vec<(String, Option<String>)>| {
        let cells = BTreeMap::from_iter(cells);
        let passes = |(column, values): &(&String, BTreeSet<String>)| {
            let cell: Option<&String> = cells.get(*column).and_then(Option::as_ref);
            cell.is_some_and(|cell| values.contains(&fold(cell)))
        };
        let taking = tests.iter().positions(|test| test.iter().all(passes));
        let taking = taking.collect_vec();
        let columns = taking
            .iter()
            .flat_map(|&at| generators[at].uses.columns.keys());
        let mut values = params.clone();
        for (column, cell) in &cells {
            values.extend(
                cell.as_deref()
                    .map(|cell| (Piece::Each(column), vec![cell])),
            );
        }
        let filled = taking.iter().map(|&at| fill(&sections[at], &values));
        let entries = templates(&filled.collect_vec());
        (!taking.is_empty()).then(|| Kind {
            cells,
            columns: columns.cloned().collect(),
            entries,
        })
    };
    let combinations = choices.multi_cartesian_product().take(MOST_KINDS);
    combinations.filter_map(kind).collect()
}

fn templates(generators: &[Yaml]) -> Vec<Template> {
    let entries = |part: Part| {
        let sections = generators.iter().filter_map(move |all| all.get(part.key()));
        sections.flat_map(Yaml::entries)
    };
    let mut templates = Vec::new();
    for part in [Part::Users, Part::Groups]
        .into_iter()
        .chain(Part::ALL)
        .unique()
    {
        let keys = entries(part).map(|(key, _)| key).unique();
        for key in keys.filter(|key| has_placeholder(key)) {
            let written = entries(part).filter(|(other, _)| other == key);
            let in_datamarts = entries(Part::Datamarts).filter_map(|(name, datamart)| {
                let grants = datamart.get(part.key())?.get(key)?;
                Some((name.clone(), grants.clone()))
            });
            let in_datamarts = with_datamarts(Yaml::Map(Vec::new()), in_datamarts.collect());
            let trees = written.map(|(_, tree)| tree.clone());
            let trees = trees.chain(
                in_datamarts
                    .get(DATAMARTS)
                    .is_some()
                    .then_some(in_datamarts),
            );
            let tree = trees.reduce(|a, b| unite(part.role(), &a, &b).unwrap_or(a));
            let key = key.clone();
            templates.extend(tree.map(|tree| Template { part, key, tree }));
        }
    }
    templates
}

/// The templates of what a layer writes outside its generators, or of what one generator writes.
pub fn written_in(sections: &Node) -> impl Iterator<Item = Template> {
    Part::ALL.into_iter().flat_map(move |part| {
        let entries = sections.all(part.key()).flat_map(|map| map.entries());
        let dynamic = entries.filter(|(key, value)| key.dynamic || value.dynamic);
        dynamic.map(move |(key, value)| Template {
            part,
            key: text_of(key),
            tree: of_node(value),
        })
    })
}

impl Template {
    /// The values that come closest to giving this entry, if its name can be given at all.
    pub fn values<'a>(
        &'a self,
        name: &'a str,
        tree: &'a Yaml,
        before: &Values,
    ) -> Option<Values<'a>> {
        let in_key = split(&self.key, name)?;
        let mut votes = Votes::default();
        votes.gather(&self.tree, tree);
        let mut values = votes.count(before);
        values.extend(
            in_key
                .into_iter()
                .map(|(piece, value)| (piece, vec![value])),
        );
        Some(values)
    }

    pub fn name(&self, values: &Values) -> String {
        fill_key(&self.key, values)
    }

    /// A quick test that spares most of the work: someone in none of its groups is not of this kind.
    pub fn may_give(&self, part: Part, tree: &Yaml) -> bool {
        let mut groups = texts(self.tree.get("groups")).peekable();
        let is_held = |group| texts(tree.get("groups")).any(|held| split(group, held).is_some());
        self.part == part && (groups.peek().is_none() || groups.any(is_held))
    }

    fn takes_any_group(&self) -> bool {
        texts(self.tree.get("groups")).any(is_one_placeholder)
    }
}

/// The rows of one kind for one entry.
#[derive(Clone)]
pub struct Rows {
    pub kind: usize,
    /// By column. A column that is missing keeps the cell that it has, or is empty.
    pub cells: BTreeMap<String, Vec<String>>,
}

/// Rows of one or more kinds, and what they give together.
pub struct Proposal {
    pub rows: Vec<Rows>,
    pub tree: Yaml,
    pub distance: usize,
}

/// The search for the rows of one entry.
pub struct Search<'a> {
    pub part: Part,
    pub name: &'a str,
    pub wanted: &'a Yaml,
    /// The kinds to try with their positions. In a tie, the first wins.
    pub kinds: Vec<(usize, &'a Template)>,
    /// What the entry's rows give now, and each column's first cell that is not empty.
    pub before: Option<(&'a Yaml, Values<'a>)>,
    pub source: &'a Source<'a>,
}

impl<'a> Search<'a> {
    /// The one kind that is most like the entry, even if it needs a value that the entry lacks.
    pub fn nearest(&self) -> Option<Proposal> {
        let is_alike = |one: &Proposal| overlap(self.part.role(), &one.tree, self.wanted);
        let among = |any_group| {
            let each = self.each(self.wanted, any_group).filter(is_alike);
            closest(each)
        };
        among(false).or_else(|| among(true))
    }

    /// The fewest rows that come closest. A person can have rows of several kinds, which unite.
    pub fn best(&self) -> Option<Proposal> {
        let whole = |any_group| {
            let each = self.each(self.wanted, any_group);
            closest(each.filter(|one| !is_unfilled(&one.tree)))
        };
        let mut best = whole(false);
        if best.as_ref().is_some_and(|best| best.distance == 0) {
            return best;
        }
        for any_group in [false, true] {
            while let Some(better) = best.as_ref().and_then(|best| self.extend(best, any_group)) {
                best = Some(better);
            }
        }
        let count = |rows: &Rows| {
            let columns = rows
                .cells
                .iter()
                .filter(|(column, _)| !self.source.holds_lists(column));
            columns.map(|(_, values)| values.len()).max().unwrap_or(1)
        };
        let both = best.into_iter().chain(whole(true));
        both.min_by_key(|one| (one.distance, one.rows.iter().map(count).sum::<usize>()))
    }

    fn extend(&self, so_far: &Proposal, any_group: bool) -> Option<Proposal> {
        let given = BTreeSet::from_iter(texts(so_far.tree.get("groups")));
        let rest = self.wanted.entries().iter().map(|(key, value)| {
            let value = match key.as_str() {
                "groups" => Yaml::texts(texts(Some(value)).filter(|name| !given.contains(name))),
                _ => value.clone(),
            };
            (key.clone(), value)
        });
        let rest = Yaml::Map(rest.collect());
        let united = self.each(&rest, any_group).filter_map(|mut more| {
            more.tree = unite(self.part.role(), &so_far.tree, &more.tree)?;
            more.distance = distance(self.part.role(), Some(&more.tree), Some(self.wanted));
            (more.distance < so_far.distance && !is_unfilled(&more.tree)).then_some(more)
        });
        let mut better = closest(united)?;
        better.rows.splice(..0, so_far.rows.iter().cloned());
        Some(better)
    }

    fn each<'b>(&'b self, wanted: &'b Yaml, any_group: bool) -> impl Iterator<Item = Proposal> {
        let kinds = self.kinds.iter().filter(move |(_, template)| {
            template.may_give(self.part, wanted) && template.takes_any_group() == any_group
        });
        kinds.filter_map(move |&(kind, template)| self.propose(kind, template, wanted))
    }

    fn propose(&self, kind: usize, template: &Template, wanted: &Yaml) -> Option<Proposal> {
        let none = Values::new();
        let (given, cells) = match &self.before {
            Some((tree, cells)) => (template.values(self.name, tree, &none)?, cells),
            None => (Values::new(), &none),
        };
        let mut values = template.values(self.name, wanted, &given)?;
        values.retain(|piece, all| {
            let Piece::Each(column) = piece else {
                return false;
            };
            let is_kept = given.get(piece) == Some(all);
            all.retain(|value| is_kept || self.source.can_hold(column, value));
            !all.is_empty()
        });
        // A cell that already gives its value keeps its spelling, as a date or a login may have.
        let is_new = |piece: &Piece, all: &Vec<&str>| {
            let is_empty = cells.get(piece).is_none_or(|cell| cell[..] == [""]);
            all.len() > 1 || is_empty || given.get(piece) != Some(all)
        };
        let new = values.iter().filter_map(|(piece, all)| match piece {
            Piece::Each(column) if is_new(piece, all) => Some((
                column.to_string(),
                all.iter().map(|v| v.to_string()).collect(),
            )),
            _ => None,
        });
        let rows = vec![Rows {
            kind,
            cells: new.collect(),
        }];
        for (piece, cell) in cells.iter().filter(|(_, cell)| cell[..] != [""]) {
            values.entry(*piece).or_insert_with(|| cell.clone());
        }
        if has_placeholder(&template.name(&values)) {
            return None;
        }
        let mut tree = fill(&template.tree, &values);
        if let Yaml::Map(fields) = tree.bare_mut() {
            // An empty cell leaves the name out.
            fields.retain(|(key, value)| key != "name" || !is_unfilled(value));
        }
        Some(Proposal {
            rows,
            distance: distance(self.part.role(), Some(&tree), Some(self.wanted)),
            tree,
        })
    }
}

/// The first of the closest. It looks no further once one is exact.
fn closest(proposals: impl Iterator<Item = Proposal>) -> Option<Proposal> {
    let until_exact = proposals.take_while_inclusive(|one| one.distance > 0);
    until_exact.min_by_key(|one| one.distance)
}
