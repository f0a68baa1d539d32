//! Takes the values out of an entry. What is left is its shape, which entries of one pattern share.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::manifest::expand::{NodeRole, escape};
use crate::manifest::fit::Part;
use crate::manifest::fit::tree::{DATAMARTS, child};
use crate::manifest::write::Yaml;
use crate::model::TenantSpec;

/// A group, a person, a variable, a credential or a datamart of one tenant.
pub struct Entry<'a> {
    /// The tenant's position.
    pub tenant: usize,
    pub tenant_key: &'a str,
    pub part: Part,
    pub name: String,
    /// A person's own name and groups. They are no part of the shape.
    pub person: Option<Yaml>,
    pub groups: Option<Yaml>,
    /// The entry with every value empty.
    pub shape: Yaml,
    /// The same for entries of the same shape.
    pub shape_id: usize,
    pub values: Vec<Yaml>,
}

/// The entries of each tenant.
pub fn entries<'a>(tenants: &[(&'a str, &TenantSpec)]) -> Vec<Vec<Entry<'a>>> {
    // A tenant cannot take back a part of a datamart, so a part that any leaves unmanaged is not shared.
    let mut unmanaged = HashSet::default();
    for (name, spec) in tenants.iter().flat_map(|(_, spec)| &spec.datamarts) {
        let parts = [
            ("tables", spec.tables.is_none()),
            ("owners", spec.owners.is_none()),
            ("groups", spec.groups.is_none()),
            ("users", spec.users.is_none()),
        ];
        let parts = parts.into_iter().filter(|(_, is_unmanaged)| *is_unmanaged);
        unmanaged.extend(parts.map(|(part, _)| (escape(name.as_str()), part.to_owned())));
    }
    let is_shared =
        |datamart: &str, part: &str| !unmanaged.contains(&(datamart.into(), part.into()));
    let of_tenant = |(tenant, (tenant_key, spec)): (usize, &(&'a str, &TenantSpec))| {
        let names = Part::ALL
            .into_iter()
            .flat_map(|part| part.names(spec).into_iter().map(move |name| (part, name)));
        let entry = |(part, name): (Part, &str)| {
            let mut tree = part.whole_entry(spec, name)?;
            let name = escape(name);
            let (mut person, mut groups) = (None, None);
            if let Yaml::Map(fields) = &mut tree {
                fields.retain_mut(|(key, value)| match (part, &**key, &mut *value) {
                    (Part::Users, "name", _) => person.replace(value.clone()).is_some(),
                    (Part::Users, "groups", _) => groups.replace(value.clone()).is_some(),
                    (Part::Users | Part::Groups, DATAMARTS, Yaml::Map(held)) => {
                        held.retain(|(datamart, _)| is_shared(datamart, part.key()));
                        !held.is_empty()
                    }
                    (Part::Datamarts, key, holders) => {
                        // Each holder's entry has its grants.
                        if let Yaml::Map(holders) = holders {
                            holders.clear();
                        }
                        is_shared(&name, key)
                    }
                    _ => true,
                });
            }
            let mut values = Vec::new();
            let shape = with_values(part, &name, &tree, &mut |_, value| {
                values.push(value.clone());
                Yaml::Text(String::new())
            });
            Some(Entry {
                tenant,
                tenant_key,
                part,
                name,
                person,
                groups,
                shape,
                shape_id: 0,
                values,
            })
        };
        names.filter_map(entry).collect()
    };
    let mut all: Vec<Vec<Entry>> = tenants.par_iter().enumerate().map(of_tenant).collect();
    let mut ids = HashMap::<Yaml, usize>::default();
    for entry in all.iter_mut().flatten() {
        let next = ids.len();
        entry.shape_id = ids.get(&entry.shape).copied().unwrap_or_else(|| {
            ids.insert(entry.shape.clone(), next);
            next
        });
    }
    all
}

/// Gives the new value for the old one. The words say what it is, such as a column and an operator.
type Replace<'a> = &'a mut dyn FnMut(&[&str], &Yaml) -> Yaml;

/// The entry with each of its values replaced: those of filters, variables and credentials, dates
/// of expiry and a datamart's owners.
pub fn with_values(part: Part, name: &str, tree: &Yaml, replace: Replace) -> Yaml {
    match part {
        Part::Variables | Part::Credentials => operands(&[name], tree, replace),
        _ => rights(part.role(), name, tree, replace),
    }
}

fn rights(role: NodeRole, name: &str, tree: &Yaml, replace: Replace) -> Yaml {
    map_values(tree, |key, value| match (role, key) {
        (NodeRole::Filters, _) => operands(&[key], value, replace),
        (NodeRole::Grant, "expires") => replace(&[key], value),
        (NodeRole::Datamart, "owners") => replace(&[name, key], value),
        _ => rights(child(role, key), name, value, replace),
    })
}

fn operands(words: &[&str], tree: &Yaml, replace: Replace) -> Yaml {
    let with = |word| [words, &[word]].concat();
    match tree.bare() {
        Yaml::Bool(_) => tree.clone(),
        Yaml::Map(_) => map_values(tree, |key, value| match (key, value.items()) {
            ("between" | "not_between", [low, high]) => Yaml::List(vec![
                replace(&with("from"), low),
                replace(&with("to"), high),
            ]),
            ("all", tests) => Yaml::List(
                tests
                    .iter()
                    .map(|test| operands(words, test, replace))
                    .collect(),
            ),
            _ => operands(&[words, &[key]].concat(), value, replace),
        }),
        _ => replace(words, tree),
    }
}

fn map_values(tree: &Yaml, mut new: impl FnMut(&str, &Yaml) -> Yaml) -> Yaml {
    let each = tree.entries().iter();
    let each = each.map(|(key, value)| (key.clone(), new(key, value)));
    match tree {
        Yaml::Map(_) => Yaml::Map(each.collect()),
        Yaml::Inline(inner) if inner.is_map() => Yaml::Map(each.collect()).inline(),
        _ => tree.clone(),
    }
}
