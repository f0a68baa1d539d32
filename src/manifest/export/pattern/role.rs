//! Roles: the people who are in the same kinds of group, and whose own rights have one shape.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::{Itertools, chain};

use super::family::{Family, values_in};
use super::fixed::Fixed;
use super::shape::{Entry, with_values};
use super::values::{Cell, Column, Names, Params};
use super::{PEOPLE, are_outliers, sections, tenants_of};
use crate::manifest::expand::{NodeRole, Piece};
use crate::manifest::fit::template::spelled;
use crate::manifest::fit::tree::{distance, lines, texts};
use crate::manifest::fit::{Part, is_plain_cell};
use crate::manifest::write::Yaml;
use crate::model::fold;

const MOST_ROLES: usize = 60;
/// The columns that every file of people has.
const LOGIN: &str = "login";
const NAME: &str = "name";
const ROLE: &str = "role";
/// The column for a group that the blueprint does not have.
const GROUP: &str = "group";
const SEPARATOR: &str = "|";

/// A group, as far as a role goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Group<'a> {
    Fixed(&'a str),
    /// Any group of the family at this position.
    Family(usize),
    /// One that the blueprint does not have.
    Other,
}

struct Candidate<'a, 'e> {
    groups: Vec<Group<'a>>,
    /// The shape of their own rights, if they have any.
    shape: Option<&'e Entry<'e>>,
    people: Vec<&'e Entry<'e>>,
}

#[derive(Default)]
pub struct Roles {
    /// Each role's name, and what it writes for a person.
    all: Vec<(String, Yaml)>,
    /// The columns whose cells can hold several values.
    split: BTreeSet<String>,
    pub saves: usize,
}

impl Roles {
    pub fn param(&self) -> Option<Yaml> {
        let split = self
            .split
            .iter()
            .map(|name| (name.clone(), Yaml::Text(SEPARATOR.into())));
        let file = Yaml::Text(format!("../{PEOPLE}/${{tenant}}.csv"));
        let param = [
            ("csv", Some(file)),
            ("split", Yaml::Map(split.collect()).filled()),
        ];
        (!self.all.is_empty()).then(|| Yaml::fields(param).inline())
    }

    pub fn generators(&self) -> impl Iterator<Item = Yaml> {
        self.all.iter().map(|(name, tree)| {
            let test = Yaml::fields([(ROLE, Some(Yaml::Text(name.clone())))]);
            let start = [
                ("for_each", Yaml::Text(PEOPLE.into())),
                ("where", test.inline()),
            ];
            let login = spelled(Piece::Each(LOGIN));
            let written = sections([(Part::Users, &*login, tree)].into_iter());
            Yaml::Map(chain(start.map(|(key, value)| (key.to_owned(), value)), written).collect())
        })
    }
}

pub fn find<'e>(
    people: &[&'e Entry<'e>],
    families: &[Family],
    fixed: &[Fixed],
    params: &mut Params<'e>,
) -> Roles {
    let fixed = fixed.iter().filter(|one| one.part == Part::Groups);
    let mut known: HashMap<&str, _> = fixed
        .map(|one| (&*one.name, Group::Fixed(&one.name)))
        .collect();
    for name in people
        .iter()
        .flat_map(|person| texts(person.groups.as_ref()))
    {
        known.entry(name).or_insert_with(|| {
            let having = families
                .iter()
                .enumerate()
                .filter(|(_, family)| family.has(name));
            let best = having.min_by_key(|(_, family)| {
                Reverse(family.key_in_a_row().len() - family.columns.concat().len())
            });
            best.map_or(Group::Other, |(at, _)| Group::Family(at))
        });
    }
    let mut roles = Roles::default();
    let mut taken = BTreeSet::new();
    for candidate in choose(people, &known) {
        let name = title(&candidate, families, &mut taken);
        let size = candidate.size();
        let tree = template(
            &name,
            &candidate,
            &known,
            families,
            params,
            &mut roles.split,
        );
        roles.saves += (candidate.people.len() * size).saturating_sub(size + 4);
        roles.all.extend(tree.map(|tree| (name, tree)));
    }
    roles
}

impl Candidate<'_, '_> {
    /// The lines that one of its people would take.
    fn size(&self) -> usize {
        let has_name = self.people.iter().any(|person| person.person.is_some());
        let own = self
            .shape
            .map_or(1, |person| lines(NodeRole::Holder, &person.shape));
        own + usize::from(has_name) + usize::from(!self.groups.is_empty())
    }

    fn saves_lines(&self) -> bool {
        self.people.len() * self.size() > self.size() + 4
            && tenants_of(self.people.iter().copied()).len() > 1
    }

    fn shape_id(&self) -> Option<usize> {
        self.shape.map(|person| person.shape_id)
    }

    fn has_groups_of(&self, other: &Self) -> bool {
        other.groups.iter().all(|group| self.groups.contains(group))
    }

    /// Whether its people look like people of `role` with a mistake.
    fn is_variant_of(&self, role: &Self) -> bool {
        let [own, usual] = [self, role].map(|one| one.shape.map(|person| &person.shape));
        let is_close = match role.groups.is_empty() {
            true => {
                distance(NodeRole::Holder, own, usual) * 2 < distance(NodeRole::Holder, None, usual)
            }
            false => self.has_groups_of(role),
        };
        is_close && are_outliers(self.people.len(), role.people.len(), true)
    }
}

/// The roles, the most common first. Someone who has none may still be written with several rows,
/// or with a row and an exception.
fn choose<'a, 'e>(
    people: &[&'e Entry<'e>],
    known: &HashMap<&str, Group<'a>>,
) -> Vec<Candidate<'a, 'e>> {
    let groups_of = |person: &Entry| {
        let groups = texts(person.groups.as_ref()).map(|name| known[name]);
        groups.sorted().dedup().collect_vec()
    };
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for person in people {
        let has_rights = !person.shape.entries().is_empty();
        let key = (groups_of(person), has_rights.then_some(person.shape_id));
        alike.entry(key).or_default().push(*person);
    }
    let candidates = alike
        .into_iter()
        .map(|((groups, shape), people)| Candidate {
            groups,
            shape: shape.and(people.first().copied()),
            people,
        });
    let (mut roles, mut left) = (Vec::<Candidate>::new(), BTreeMap::<_, Vec<_>>::new());
    for candidate in candidates.sorted_by_key(|one| Reverse(one.people.len())) {
        let shape = candidate.shape_id();
        let within = roles.iter().filter(|role| candidate.has_groups_of(role));
        let parts = within
            .clone()
            .filter(|role| role.shape.is_none() || role.shape_id() == shape);
        let is_union = (candidate.groups.iter())
            .all(|group| parts.clone().any(|role| role.groups.contains(group)))
            && parts.clone().any(|role| role.shape_id() == shape);
        let is_role = !is_union
            && roles.len() < MOST_ROLES
            && (shape.is_some() || !candidate.groups.contains(&Group::Other))
            && candidate.saves_lines()
            && !roles.iter().any(|role| candidate.is_variant_of(role));
        if is_role {
            roles.push(candidate);
            continue;
        }
        let is_given = |group: &&Group| within.clone().any(|role| role.groups.contains(group));
        for group in candidate.groups.iter().filter(|group| !is_given(group)) {
            left.entry(*group).or_default().extend(&candidate.people);
        }
    }
    // A group that many have beside their role becomes a role too, for a second row.
    for (group, mut people) in left {
        people.sort_by_key(|person: &&Entry| person.tenant);
        let (groups, shape) = (vec![group], None);
        let is_new = !roles
            .iter()
            .any(|role| role.groups == groups && role.shape.is_none());
        let candidate = Candidate {
            groups,
            shape,
            people,
        };
        // People whose groups have nothing in common are no pattern by themselves.
        let has_company = group != Group::Other || !roles.is_empty();
        if is_new
            && has_company
            && roles.len() < MOST_ROLES
            && candidate.people.len() > 3
            && candidate.saves_lines()
        {
            roles.push(candidate);
        }
    }
    roles
}

/// A role is called after its groups and, if that is not enough, after its filter or its desk.
fn title(role: &Candidate, families: &[Family], taken: &mut BTreeSet<String>) -> String {
    let groups = role.groups.iter().map(|group| match group {
        Group::Fixed(name) => name,
        Group::Family(at) => &*families[*at].title,
        Group::Other => "other",
    });
    let groups = groups.collect_vec().join(" + ");
    let mut details = Vec::new();
    if let Some(person) = role.shape {
        with_values(Part::Users, "", &person.shape, &mut |words, value| {
            details.extend(words.first().map(|column| column.to_string()));
            value.clone()
        });
        details.extend(texts(person.shape.get("desks")).map(str::to_owned));
    }
    let first = match (&*groups, details.first()) {
        ("", Some(detail)) => detail.clone(),
        ("", None) => "no group".into(),
        _ => groups,
    };
    let first = Some(first).filter(|name| is_plain_cell(name) && !name.contains('$'));
    let first = first.unwrap_or_else(|| ROLE.into());
    let detailed = details.iter().filter(|detail| !first.contains(&**detail));
    let detailed = detailed.map(|detail| format!("{first} {detail}"));
    let numbered = (2..).map(|number| format!("{first} {number}"));
    let mut names = chain!([first.clone()], detailed, numbered);
    let is_free =
        |name: &String| is_plain_cell(name) && !name.contains('$') && taken.insert(fold(name));
    names.find(is_free).unwrap_or_default()
}

fn template<'e>(
    title: &str,
    role: &Candidate<'_, 'e>,
    known: &HashMap<&str, Group>,
    families: &[Family],
    params: &mut Params<'e>,
    split: &mut BTreeSet<String>,
) -> Option<Yaml> {
    let column = |name: &str, cell: &dyn Fn(&'e Entry) -> Cell<'e>| Column {
        name: name.into(),
        cells: role.people.iter().map(|person| cell(person)).collect(),
    };
    let mut columns = vec![
        column(LOGIN, &|person| vec![&person.name]),
        column(NAME, &|person| texts(person.person.as_ref()).collect()),
    ];
    let mut groups = Vec::new();
    for group in &role.groups {
        groups.push(match group {
            Group::Fixed(name) => name.to_string(),
            Group::Other => spelled(Piece::Each(GROUP)),
            Group::Family(at) => {
                let family = &families[*at];
                for (position, name) in family.columns.iter().enumerate() {
                    columns.push(column(name, &|person| {
                        let held =
                            texts(person.groups.as_ref()).filter(|name| known[name] == *group);
                        let value = |name| values_in(&family.key, name)?.get(position).copied();
                        held.filter_map(value).sorted().collect()
                    }));
                }
                family.key_in_a_row()
            }
        });
    }
    let mut names = Names::without([ROLE, GROUP]);
    columns
        .iter()
        .for_each(|column| _ = names.take(&column.name));
    let name = |wish: String, cells: &[Cell]| {
        // A cell that is split cannot be a part of a group's name.
        let is_list = cells.iter().any(|cell| cell.len() > 1);
        let is_in_names = families.iter().any(|family| family.columns.contains(&wish));
        let name = names.take(&if is_list && is_in_names {
            format!("{wish}_list")
        } else {
            wish
        });
        split.extend(is_list.then(|| name.clone()));
        name
    };
    let rights = match role.shape {
        Some(_) => params.generalise(title, &role.people, &mut columns, name)?,
        None => Yaml::Map(Vec::new()),
    };
    let start = [
        ("name", Some(Yaml::Text(spelled(Piece::Each(NAME))))),
        ("groups", Yaml::texts(groups).filled()),
    ];
    Some(Yaml::Map(
        chain(Yaml::fields(start).entries(), rights.entries())
            .cloned()
            .collect(),
    ))
}
