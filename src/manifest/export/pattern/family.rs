//! Families of groups: those that have one shape, and names that differ only by a value.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::shape::{Entry, with_values};
use super::values::{Cell, Column, Names, Params, most_common, word};
use super::{are_outliers, is_nearly_all, tenants_of};
use crate::manifest::expand::{NodeRole, Piece, pieces};
use crate::manifest::fit::Part;
use crate::manifest::fit::template::{Values, fill, is_one_placeholder, spelled, split};
use crate::manifest::fit::tree::{distance, lines};
use crate::manifest::write::Yaml;

const MOST_FAMILIES: usize = 40;
/// How many words at each end of a name may be what a family shares.
const MOST_WORDS: usize = 4;
/// Stands for the value in a name, until the placeholder has a name of its own.
const VALUE: &str = "${each}";
/// The column for a value in a name that no filter has.
const NAME: &str = "name";

pub struct Family<'a> {
    /// The name of its groups, such as `Loja ${each}`.
    pub key: String,
    pub tree: Yaml,
    /// The list that its generator goes through. Families with the same values share one.
    pub param: String,
    pub default: Option<Yaml>,
    pub saves: usize,
    /// The words that its names share, or else what its filter's column is called.
    pub title: String,
    /// What a person's row calls each value in the name.
    pub columns: Vec<String>,
    /// The column that is filtered by the value in the name.
    filtered_by: Option<String>,
    members: Vec<&'a Entry<'a>>,
    names: HashSet<&'a str>,
    /// Each tenant's list, if its items are plain values.
    lists: Option<BTreeMap<usize, Cell<'a>>>,
}

impl Family<'_> {
    /// Whether a group of this name is taken for one of them.
    pub fn has(&self, name: &str) -> bool {
        match is_one_placeholder(&self.key) {
            true => self.names.contains(name),
            false => split(&self.key, name).is_some(),
        }
    }

    /// The name of its groups as a person's row gives it.
    pub fn key_in_a_row(&self) -> String {
        named(&self.key, &self.columns)
    }
}

/// `key` with its placeholders called by these names, in order.
fn named(key: &str, columns: &[String]) -> String {
    let mut columns = columns.iter();
    let rename = |piece| match piece {
        Piece::Each(_) => spelled(Piece::Each(columns.next().map_or("", |name| name))),
        _ => spelled(piece),
    };
    pieces(key).map(rename).collect()
}

/// The families, and the groups that are in none.
pub fn find<'a>(
    groups: &[&'a Entry<'a>],
    tenants: usize,
    params: &mut Params<'a>,
) -> (Vec<Family<'a>>, Vec<&'a Entry<'a>>) {
    let uses = groups.iter().map(|group| &group.name).counts();
    let mut candidates = HashMap::<_, (usize, Vec<usize>)>::default();
    for (at, group) in groups.iter().enumerate() {
        let exact = with_its_values(group);
        // Where a name has nothing to share, the shape must: it filters, and the name is not a standard one.
        let any = !group.values.is_empty() && uses[&group.name] * 2 <= tenants;
        let keys = ends(&group.name).chain(any.then(|| VALUE.to_owned()));
        for key in keys.chain(exact.clone()).unique() {
            // A name that holds the filter's value says more than one that only starts like the others.
            let weight = 4 + usize::from(exact.as_ref() == Some(&key));
            let (score, members) = candidates.entry((key, group.shape_id)).or_default();
            *score += weight;
            members.push(at);
        }
    }
    let candidates = candidates
        .into_iter()
        .filter(|(_, (_, members))| members.len() > 1);
    let candidates = candidates.sorted_by_cached_key(|((key, shape), (score, _))| {
        (Reverse((*score, key.len())), key.clone(), *shape)
    });

    let mut is_taken = vec![false; groups.len()];
    let mut families = Vec::<Family>::new();
    for ((key, _), (_, mut positions)) in candidates {
        positions.retain(|at| !is_taken[*at]);
        let members = positions.iter().map(|at| groups[*at]).collect_vec();
        let is_varied = !members.iter().map(|group| &group.name).all_equal();
        if families.len() < MOST_FAMILIES
            && is_varied
            && !families
                .iter()
                .any(|family| has_as_outliers(family, &members))
            && let Some(family) = family(&key, members, tenants, &families, params)
        {
            positions.iter().for_each(|at| is_taken[*at] = true);
            families.push(family);
        }
    }
    name_shared_lists(&mut families, params);
    let others = groups
        .iter()
        .zip(is_taken)
        .filter(|(_, is_taken)| !is_taken);
    (families, others.map(|(group, _)| *group).collect())
}

/// A list that serves several families is called after their filter's column, and not after one of them.
fn name_shared_lists(families: &mut [Family], params: &mut Params) {
    let shared = families
        .iter()
        .map(|family| family.param.clone())
        .duplicates();
    for old in shared.collect_vec() {
        let mut users = families
            .iter_mut()
            .filter(|family| family.param == old)
            .collect_vec();
        let column = users.iter().find_map(|family| family.filtered_by.clone());
        if let Some(name) = column
            .filter(|name| *name != old)
            .map(|name| params.names.take(&name))
        {
            for family in &mut users {
                (family.param, family.columns) = (name.clone(), vec![name.clone()]);
            }
        }
    }
}

fn has_as_outliers(family: &Family, groups: &[&Entry]) -> bool {
    let (Some(usual), Some(odd)) = (family.members.first(), groups.first()) else {
        return false;
    };
    let apart = |other| distance(NodeRole::Holder, Some(&usual.shape), other);
    let is_close = apart(Some(&odd.shape)) * 2 <= apart(None);
    let matching = groups
        .iter()
        .filter(|group| split(&family.key, &group.name).is_some());
    are_outliers(groups.len(), family.members.len(), is_close)
        && (is_close || !is_one_placeholder(&family.key))
        && matching.count() * 2 > groups.len()
}

fn family<'a>(
    key: &str,
    members: Vec<&'a Entry<'a>>,
    tenants: usize,
    earlier: &[Family<'a>],
    params: &mut Params<'a>,
) -> Option<Family<'a>> {
    let first = *members.first()?;
    let (size, holders) = (
        lines(NodeRole::Holder, &first.shape),
        tenants_of(members.iter().copied()).len(),
    );
    // The generator takes two lines more than one group, and each tenant a line for its list.
    let saves = ((members.len() - 1) * size).checked_sub(2 + holders)?;
    if holders < 2 || saves == 0 {
        return None;
    }

    let mut in_name = Vec::<Vec<Cell>>::new();
    for member in &members {
        for (at, value) in values_in(key, &member.name)?.into_iter().enumerate() {
            in_name.resize_with(in_name.len().max(at + 1), Vec::new);
            in_name[at].push(vec![value]);
        }
    }
    let mut labels = Vec::new();
    with_values(Part::Groups, "", &first.shape, &mut |words, value| {
        labels.push(words.join(" "));
        value.clone()
    });
    // A value in the name is called after the column that is filtered by it.
    let label = |cells: &[Cell]| {
        let is_it = |at: &usize| {
            let both = members.iter().zip(cells);
            let equal =
                both.filter(|(group, cell)| group.values[*at].as_str() == cell.first().copied());
            is_nearly_all(equal.count(), cells.len())
        };
        Some(&labels[(0..labels.len()).find(is_it)?])
    };
    let mut names = Names::default();
    let column = |cells: Vec<Cell<'a>>| {
        let wish = label(&cells).and_then(|label| word(label));
        let name = names.take(wish.as_deref().unwrap_or(NAME));
        Column { name, cells }
    };
    let shared = key
        .split(VALUE)
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
    let shared = shared.filter(|word| word.chars().count() > 1).join(" ");
    let title = Some(shared)
        .filter(|words| !words.is_empty())
        .or_else(|| labels.first().cloned());
    let title = title.unwrap_or_else(|| key.replace(VALUE, "").trim().to_owned());
    let mut columns = in_name.into_iter().map(column).collect_vec();
    let in_name = columns
        .iter()
        .map(|column| column.name.clone())
        .collect_vec();
    let mut tree =
        params.generalise(&title, &members, &mut columns, |wish, _| names.take(&wish))?;

    let (mut key, mut lists) = (key.to_owned(), None);
    if let [only] = &columns[..] {
        tree = fill(
            &tree,
            &Values::from([(Piece::Each(&only.name), vec![VALUE])]),
        );
        let each = members.iter().zip(&only.cells);
        let mut all = BTreeMap::<_, Cell>::new();
        each.for_each(|(group, cell)| all.entry(group.tenant).or_default().extend(cell));
        lists = Some(all);
    } else {
        key = named(&key, &in_name);
    }
    let has_same_lists = |other: &&Family| {
        let (Some(own), Some(theirs)) = (&lists, &other.lists) else {
            return false;
        };
        let same = own
            .iter()
            .filter(|(tenant, list)| theirs.get(tenant) == Some(list));
        other.key != key && is_nearly_all(same.count(), own.len().max(theirs.len()))
    };
    let param = match earlier.iter().find(has_same_lists) {
        Some(other) => other.param.clone(),
        None => params
            .names
            .take(word(&title).as_deref().unwrap_or("groups")),
    };
    let filtered_by = in_name.first().filter(|name| *name != NAME).cloned();
    let usual = lists.as_ref().and_then(|lists| most_common(lists.values()));
    let default = match usual {
        Some((list, count)) if is_nearly_all(count, tenants) => Some(Yaml::texts(list)),
        _ => (!is_nearly_all(holders, tenants)).then(|| Yaml::List(Vec::new())),
    };
    let in_a_row = |name: &String| match (in_name.len(), &**name) {
        (1, _) => param.clone(),
        (_, NAME) => format!("{param}_name"),
        _ => name.clone(),
    };
    Some(Family {
        columns: in_name.iter().map(in_a_row).collect(),
        names: members.iter().map(|group| &*group.name).collect(),
        key,
        tree,
        param,
        default,
        saves,
        title,
        filtered_by,
        members,
        lists,
    })
}

/// The values in a name, in order.
pub fn values_in<'a>(key: &str, name: &'a str) -> Option<Vec<&'a str>> {
    let found = split(key, name)?.into_iter();
    found
        .map(|(_, value)| name.get(name.substr_range(value)?))
        .collect()
}

/// Where the words and the numbers of a name start, and where they end.
fn edges(name: &str) -> (Vec<usize>, Vec<usize>) {
    let class = |c: char| c.is_alphanumeric().then(|| c.is_numeric());
    let runs = name.char_indices().chunk_by(|(_, c)| class(*c));
    let runs = runs.into_iter().filter(|(class, _)| class.is_some());
    let range = |(_, mut run): (_, itertools::Group<_, _, _>)| {
        let first: (usize, char) = run.next()?;
        let (at, last) = run.last().unwrap_or(first);
        Some((first.0, at + last.len_utf8()))
    };
    runs.filter_map(range).unzip()
}

/// The name with its middle taken for a value, in each way that leaves some of its words.
fn ends(name: &str) -> impl Iterator<Item = String> {
    let (mut starts, mut ends) = if name.contains('$') {
        Default::default()
    } else {
        edges(name)
    };
    if let (Some(start), Some(end)) = (starts.first_mut(), ends.last_mut()) {
        (*start, *end) = (0, name.len());
    }
    let ends = ends.into_iter().rev().take(MOST_WORDS + 1).collect_vec();
    let both = starts
        .into_iter()
        .take(MOST_WORDS + 1)
        .cartesian_product(ends);
    let both = both.filter(|(start, end)| start < end && end - start < name.len());
    both.map(|(start, end)| format!("{}{VALUE}{}", &name[..start], &name[end..]))
}

/// The name with each value of its filters taken out, if it holds any as whole words.
fn with_its_values(group: &Entry) -> Option<String> {
    let name = &group.name;
    let (starts, ends) = edges(name);
    let values = group.values.iter().filter_map(Yaml::as_str);
    let places = values.filter_map(|value| {
        let is_here =
            |at: &usize| name[*at..].starts_with(value) && ends.contains(&(at + value.len()));
        let at = starts.iter().copied().find(is_here)?;
        Some((at, at + value.len()))
    });
    let (mut key, mut done) = (String::new(), 0);
    for (start, end) in BTreeSet::from_iter(places) {
        // Two values need something between them, or the name could be split in several ways.
        if start > done || key.is_empty() {
            key.extend([&name[done..start], VALUE]);
            done = end;
        }
    }
    (done > 0 && !name.contains('$')).then(|| key + &name[done..])
}
