//! Finds the blueprints in a fleet, from the shapes of its groups and people alone.
//!
//! It only proposes blueprints. `fit` then finds each tenant's params, rows and exceptions.

mod alike;
mod family;
mod fixed;
mod role;
mod shape;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, chain};

use self::shape::Entry;
use self::values::{Names, word};
use crate::manifest::expand::{NodeRole, escape};
use crate::manifest::fit::Part;
use crate::manifest::fit::tree::{DATAMARTS, child, pairs};
use crate::manifest::write::Yaml;
use crate::model::TenantSpec;

/// What a fleet's only blueprint is called.
const COMMON: &str = "common";
const PEOPLE: &str = "people";

#[derive(Default)]
pub struct Patterns {
    pub blueprints: Vec<(String, Yaml)>,
    /// What each tenant extends.
    pub extends: Vec<Vec<String>>,
}

pub fn find(tenants: &[(&str, &TenantSpec)]) -> Patterns {
    let entries = shape::entries(tenants);
    let kinds = alike::tenants(&entries);
    let drafts = kinds.iter().filter_map(|members| {
        let entries = members.iter().flat_map(|&at| &entries[at]).collect_vec();
        let specs = members.iter().map(|&at| tenants[at].1).collect_vec();
        Some((members, blueprint(&entries, &specs)?))
    });
    let drafts = drafts.collect_vec();

    let mut patterns = Patterns {
        blueprints: Vec::new(),
        extends: vec![Vec::new(); tenants.len()],
    };
    let mut names = Names::default();
    let titles = drafts
        .iter()
        .flat_map(|(_, draft)| draft.titles.iter().unique());
    let titles = titles.counts();
    for (members, draft) in &drafts {
        let own_title = draft.titles.iter().find(|title| titles[title] == 1);
        let title = own_title.filter(|_| drafts.len() > 1);
        let title = title.map_or(COMMON, |title| title);
        let extras = draft
            .extras
            .iter()
            .map(|(title, members, tree)| (&**title, members, tree));
        for (title, members, tree) in chain([(title, *members, &draft.tree)], extras) {
            let name = names.take(title);
            for &member in members {
                patterns.extends[member].push(name.clone());
            }
            patterns.blueprints.push((name, tree.clone()));
        }
    }
    patterns
}

struct Blueprint {
    tree: Yaml,
    /// Words that it could be called by, the best first.
    titles: Vec<String>,
    /// Small blueprints for the groups that only some tenants have, each with those tenants.
    extras: Vec<(String, Vec<usize>, Yaml)>,
}

/// The blueprint of tenants that are alike, if it saves lines.
fn blueprint(entries: &[&Entry], specs: &[&TenantSpec]) -> Option<Blueprint> {
    let mut params = values::Params::default();
    let of = |part| {
        entries
            .iter()
            .copied()
            .filter(move |entry| entry.part == part)
    };
    let (families, others) =
        family::find(&of(Part::Groups).collect_vec(), specs.len(), &mut params);
    let rest = [Part::Variables, Part::Credentials, Part::Datamarts].map(of);
    let others = chain(others, rest.into_iter().flatten()).collect_vec();
    let fixed = fixed::find(&others, &families, specs, &mut params);
    let roles = role::find(
        &of(Part::Users).collect_vec(),
        &families,
        &fixed,
        &mut params,
    );

    let (common, optional): (Vec<_>, Vec<_>) = fixed.iter().partition(|one| one.only.is_none());
    let saved = families.iter().map(|family| family.saves);
    let saved = chain!(saved, common.iter().map(|one| one.saves), [roles.saves]);
    // The blueprint takes two lines of its own, and one in each tenant.
    if saved.sum::<usize>() <= 2 + specs.len() {
        return None;
    }

    let mut defaults = Vec::from_iter(roles.param().map(|file| (PEOPLE.to_owned(), file)));
    let mut generators = Vec::new();
    for name in families.iter().map(|family| &family.param).unique() {
        let same = families.iter().filter(|family| family.param == *name);
        let default = same.clone().find_map(|family| family.default.clone());
        defaults.extend(default.map(|list| (name.clone(), list)));
        let written = same.map(|family| (Part::Groups, &*family.key, &family.tree));
        let for_each = ("for_each".to_owned(), Yaml::Text(name.clone()));
        generators.push(Yaml::Map(chain([for_each], sections(written)).collect()));
    }
    generators.extend(roles.generators());
    let written =
        |all: &[&fixed::Fixed]| sections(all.iter().map(|one| (one.part, &*one.name, &one.tree)));
    let optional_key = |key: &str, value: Yaml| Some((key.to_owned(), value.filled()?));
    let domain = specs.iter().map(|spec| &spec.domain).all_equal_value();
    let domain = domain.ok().and_then(Option::as_ref);
    let keeps_variables = common.iter().any(|one| one.part == Part::Variables)
        && specs.iter().all(|spec| !spec.variables.whole);
    let tree = chain!(
        domain.map(|name| ("domain".to_owned(), Yaml::Text(escape(name.as_str())))),
        optional_key(
            "keep",
            Yaml::texts(keeps_variables.then_some(Part::Variables.key()))
        ),
        optional_key("params", Yaml::Map(defaults)),
        written(&common),
        optional_key("generate", Yaml::List(generators)),
    );

    let mut by_tenants = BTreeMap::<_, Vec<_>>::new();
    for one in optional {
        by_tenants.entry(&one.only).or_default().push(one);
    }
    let extras = by_tenants.into_iter().filter_map(|(only, groups)| {
        let title = word(&groups.first()?.name)?;
        Some((title, only.clone()?, Yaml::Map(written(&groups))))
    });
    let titles = families.iter().map(|family| family.param.clone());
    Some(Blueprint {
        tree: Yaml::Map(tree.collect()),
        titles: chain(titles, common.iter().filter_map(|one| word(&one.name))).collect(),
        extras: extras.collect(),
    })
}

/// Entries under the keys of their parts. A holder's grants in a datamart go under that datamart.
fn sections<'a>(entries: impl Iterator<Item = (Part, &'a str, &'a Yaml)>) -> Vec<(String, Yaml)> {
    let one = |key: &str, value| Yaml::Map(vec![(key.to_owned(), value)]);
    let mut parts = BTreeMap::<Part, Vec<(String, Yaml)>>::new();
    let mut grants = Vec::new();
    for (part, name, tree) in entries {
        let mut tree = compact(part.role(), tree);
        if let (Yaml::Map(fields), NodeRole::Holder) = (&mut tree, part.role()) {
            let held = fields.extract_if(.., |(key, _)| key == DATAMARTS);
            for (datamart, tables) in held.flat_map(|(_, all)| all.entries().to_vec()) {
                grants.push((datamart, one(part.key(), one(name, tables))));
            }
        }
        parts.entry(part).or_default().push((name.to_owned(), tree));
    }
    for (name, grant) in grants {
        let datamarts = parts.entry(Part::Datamarts).or_default();
        match datamarts.iter_mut().find(|(other, _)| *other == name) {
            Some((_, datamart)) => *datamart = merged(datamart, &grant),
            None => datamarts.push((name, grant)),
        }
    }
    let sections = parts.into_iter();
    sections
        .map(|(part, entries)| (part.key().to_owned(), Yaml::Map(entries)))
        .collect()
}

fn merged(a: &Yaml, b: &Yaml) -> Yaml {
    let each = pairs(Some(b), Some(a))
        .into_iter()
        .filter_map(|(key, b, a)| {
            let value = a.zip(b).map(|(a, b)| merged(a, b));
            Some((key.to_owned(), value.or_else(|| a.or(b).cloned())?))
        });
    Yaml::Map(each.collect())
}

/// The tree with each grant on one line.
fn compact(role: NodeRole, tree: &Yaml) -> Yaml {
    match tree {
        _ if role == NodeRole::Grant => tree.clone().inline(),
        Yaml::Map(entries) => {
            let each = entries.iter();
            Yaml::Map(
                each.map(|(key, value)| (key.clone(), compact(child(role, key), value)))
                    .collect(),
            )
        }
        _ => tree.clone(),
    }
}

/// Whether `some` are so many of `all` that the others are exceptions to them.
fn is_nearly_all(some: usize, all: usize) -> bool {
    some * 5 >= all * 4
}

/// Whether so few entries, which differ from a pattern that so many follow, are more likely to be
/// mistakes than a pattern of their own.
fn are_outliers(few: usize, many: usize, is_close: bool) -> bool {
    (few < 8 && few * 2 <= many) || (is_close && few * 10 < many)
}

fn tenants_of<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> BTreeSet<usize> {
    entries.into_iter().map(|entry| entry.tenant).collect()
}
