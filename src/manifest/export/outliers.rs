//! Counts the ways in which groups and people differ from the pattern that they follow.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;

use super::adopt::Adopted;
use crate::manifest::expand::NodeRole;
use crate::manifest::fit::template::with_stars;
use crate::manifest::fit::tree::{DATAMARTS, HARMLESS, pairs, same, texts};
use crate::manifest::fit::{Comparison, Part};
use crate::manifest::write::Yaml;
use crate::model::{Deviation, Feature, Outlier, Population};

/// Rarest first. `has_blueprints` says that the folder had some already.
pub fn find(adopted: &[Adopted], has_blueprints: bool) -> Vec<Outlier> {
    let (fitted, plain): (Vec<_>, Vec<_>) = adopted.iter().partition(|one| !one.extends.is_empty());
    let mut sizes = HashMap::<_, usize>::default();
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    for one in &fitted {
        let (key, blueprint) = (&one.newcomer.naming.key, one.extends.first());
        let groups = one
            .comparisons
            .iter()
            .filter(|group| group.entry.0 == Part::Groups);
        let families =
            groups.filter_map(|group| Some((&*group.entry.1, group.pattern.as_deref()?)));
        let families: Families = families.filter(|(_, pattern)| *pattern != "*").collect();
        for comparison in &one.comparisons {
            let Comparison {
                entry: (part, name),
                pattern,
                ..
            } = comparison;
            for pattern in [None].into_iter().chain(pattern.as_deref().map(Some)) {
                *sizes.entry((blueprint, *part, pattern)).or_default() += 1;
            }
            let is_named = comparison.is_generated || pattern.is_none();
            for deviation in deviations(comparison, &families) {
                let case = (key.clone(), is_named.then(|| name.as_str().into()));
                cases
                    .entry(((blueprint, *part, pattern.as_deref()), deviation))
                    .or_default()
                    .push(case);
            }
        }
    }
    let outliers = cases
        .into_iter()
        .map(|((of @ (_, part, pattern), deviation), cases)| {
            let pattern = pattern.map(str::to_owned);
            let among = match part {
                Part::Groups => Population::Groups(pattern),
                Part::Users => Population::People(pattern),
                Part::Variables => Population::Variables(pattern),
                Part::Credentials => Population::Credentials(pattern),
                Part::Datamarts => Population::Datamarts(pattern),
            };
            let total = sizes[&of];
            Outlier {
                among,
                total,
                deviation,
                cases,
            }
        });
    let plain = plain.iter().filter(|one| one.newcomer.contents.is_some());
    let plain = Outlier {
        among: Population::Tenants,
        total: adopted.len(),
        deviation: Deviation::FitsNothing,
        cases: plain
            .map(|one| (one.newcomer.naming.key.clone(), None))
            .collect(),
    };
    let is_odd = !plain.cases.is_empty() && (has_blueprints || !fitted.is_empty());
    let rarity = |a: &Outlier, b: &Outlier| -> Ordering {
        (a.cases.len(), b.total).cmp(&(b.cases.len(), a.total))
    };
    outliers
        .chain(is_odd.then_some(plain))
        .sorted_by(rarity)
        .collect()
}

/// The pattern of each of a tenant's groups, so that `Loja 01` and `Loja 02` count as one oddity.
type Families<'a> = HashMap<&'a str, &'a str>;

fn deviations(comparison: &Comparison, families: &Families) -> BTreeSet<Deviation> {
    let (part, mut found) = (comparison.entry.0, Found::default());
    match (&comparison.pattern, &comparison.difference) {
        (None, _) if matches!(part, Part::Groups | Part::Users) => {
            found.push(Deviation::FitsNothing)
        }
        (_, None) => {}
        (_, Some((_, None))) => found.push(Deviation::IsMissing),
        (_, Some((usual, Some(actual)))) => match part {
            Part::Groups | Part::Users => found.holder(usual, actual, families),
            Part::Variables | Part::Credentials => {
                found.push(Deviation::Changes(Feature::Key("value".into())))
            }
            // Its holders are compared as groups and people.
            Part::Datamarts => {
                for key in ["tables", "owners"]
                    .into_iter()
                    .filter(|key| usual.get(key).is_some())
                {
                    found.value(usual.get(key), actual.get(key), Feature::Key(key.into()));
                }
            }
        },
    }
    found.0
}

#[derive(Default)]
struct Found(BTreeSet<Deviation>);

impl Found {
    fn push(&mut self, deviation: Deviation) {
        self.0.insert(deviation);
    }

    fn holder(&mut self, usual: &Yaml, actual: &Yaml, families: &Families) {
        for (key, usual, actual) in pairs(Some(usual), Some(actual)) {
            match key {
                "groups" => self.list(usual, actual, |name| {
                    Feature::Group(
                        families
                            .get(&*name)
                            .map_or(name, |pattern| pattern.to_string()),
                    )
                }),
                "desks" => self.list(usual, actual, Feature::Desk),
                "hide_apps" => self.list(usual, actual, Feature::HiddenApp),
                "tables" => self.tables(usual, actual, ""),
                DATAMARTS => {
                    for (datamart, usual, actual) in pairs(usual, actual) {
                        self.tables(usual, actual, &format!("{datamart}/"));
                    }
                }
                _ if key == "name" || HARMLESS.contains(&key) => {}
                _ => self.value(usual, actual, Feature::Key(key.into())),
            }
        }
    }

    fn tables(&mut self, usual: Option<&Yaml>, actual: Option<&Yaml>, datamart: &str) {
        for (table, usual, actual) in pairs(usual, actual) {
            let table = || format!("{datamart}{table}");
            // A grant that only one side has is told by what it holds, such as its filter.
            let is_empty =
                |grant: Option<&Yaml>| grant.is_none_or(|grant| grant.entries().is_empty());
            if is_empty(usual) && is_empty(actual) {
                self.value(usual, actual, Feature::Grant(table()));
            }
            for (key, usual, actual) in pairs(usual, actual) {
                match NodeRole::Grant.child(key) {
                    NodeRole::Filters => {
                        for (column, usual, actual) in pairs(usual, actual) {
                            self.value(usual, actual, Feature::Filter(table(), column.into()));
                        }
                    }
                    NodeRole::List => {
                        self.list(usual, actual, |name| Feature::HiddenColumn(table(), name))
                    }
                    _ if key == "export" => self.value(usual, actual, Feature::Export(table())),
                    _ => self.value(usual, actual, Feature::GrantKey(table(), key.into())),
                }
            }
        }
    }

    fn list(
        &mut self,
        usual: Option<&Yaml>,
        actual: Option<&Yaml>,
        feature: impl Fn(String) -> Feature,
    ) {
        let [usual, actual] = [usual, actual].map(|list| BTreeSet::from_iter(texts(list)));
        let lacking = usual.difference(&actual).map(|name| with_stars(name));
        self.0
            .extend(lacking.map(|name| Deviation::Lacks(feature(name))));
        let added = actual.difference(&usual);
        self.0
            .extend(added.map(|name| Deviation::Adds(feature(name.to_string()))));
    }

    fn value(&mut self, usual: Option<&Yaml>, actual: Option<&Yaml>, feature: Feature) {
        match (usual, actual) {
            _ if same(usual, actual) => {}
            (None, _) => self.push(Deviation::Adds(feature)),
            (_, None) => self.push(Deviation::Lacks(feature)),
            _ => self.push(Deviation::Changes(feature)),
        }
    }
}
