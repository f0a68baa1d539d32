//! The least that a tenant must write over what it inherits, and the edits that put it in its entry.

use foldhash::HashMap;
use itertools::Itertools;

use super::EntryEdit;
use super::tree::{HARMLESS, Part, child, is_deleted, is_leaf, pairs, same, texts};
use crate::manifest::expand::NodeRole;
use crate::manifest::node::Node;
use crate::manifest::read;
use crate::manifest::write::{Yaml, deleted};

/// No higher layer can take back what a lower one says here, such as an expiry date.
pub struct Inexpressible;

/// `None` if nothing needs to be written.
type Exception = Result<Option<Yaml>, Inexpressible>;

const SHOW_UNLINKED: &str = "show_unlinked";

/// What to write for one entry, which the layers below give as `base`.
pub fn exception(part: Part, base: Option<&Yaml>, wanted: Option<&Yaml>) -> Exception {
    match (base, wanted) {
        (None, _) => Ok(wanted.cloned()),
        (Some(base), _) if wanted.is_none_or(is_deleted) => Ok((!is_deleted(base)).then(deleted)),
        (Some(base), Some(wanted)) if !is_deleted(base) => {
            over(part.role(), base, wanted, part == Part::Datamarts)
        }
        _ => Err(Inexpressible),
    }
}

fn over(role: NodeRole, base: &Yaml, wanted: &Yaml, in_datamart: bool) -> Exception {
    if same(Some(base), Some(wanted)) {
        return Ok(None);
    }
    if is_leaf(role, base) || is_leaf(role, wanted) {
        return Ok(Some(wanted.clone()));
    }
    let is_ignored =
        |key| role == NodeRole::Holder && texts(wanted.get("ignore")).any(|word| word == key);
    let mut written = Vec::new();
    for (key, below, above) in pairs(Some(base), Some(wanted)) {
        let value = match (below, above) {
            _ if is_ignored(key) || (role, key) == (NodeRole::Grant, SHOW_UNLINKED) => None,
            (Some(below), Some(above)) => over(child(role, key), below, above, in_datamart)?,
            (Some(below), None) => take_back(role, key, below, in_datamart)?,
            (None, _) => above.cloned(),
        };
        written.extend(value.map(|value| (key.to_owned(), value)));
    }
    if role == NodeRole::Grant && !in_datamart {
        // Its default follows the filters, and the layers below may have written it or not.
        let is_new = wanted.get(SHOW_UNLINKED).is_some() && base.get(SHOW_UNLINKED).is_none();
        if is_new || show_unlinked(base) != show_unlinked(wanted) {
            written.push((SHOW_UNLINKED.into(), show_unlinked(wanted).clone()));
        }
    }
    Ok(match role {
        NodeRole::Grant | NodeRole::Filters => Yaml::Map(written).inline().filled(),
        _ => Yaml::Map(written).filled(),
    })
}

fn take_back(role: NodeRole, key: &str, below: &Yaml, in_datamart: bool) -> Exception {
    use NodeRole::*;
    match (role, key, child(role, key)) {
        (Tables | Filters | DatamartGroups | DatamartUsers, ..) => Ok(Some(deleted())),
        (Holder, ..) if HARMLESS.contains(&key) => Ok(None),
        (Grant, "export", _) => Ok(Some(Yaml::Bool(false))),
        (Grant, "allowed", _) => Ok(Some(Yaml::Bool(true))),
        (Datamart, ..) => Err(Inexpressible),
        (.., List) => Ok(Some(Yaml::List(Vec::new()))),
        (.., inner @ (Tables | Filters | FunctionRights | DatamartGroups)) => {
            over(inner, below, &Yaml::Map(Vec::new()), in_datamart)
        }
        _ => Err(Inexpressible),
    }
}

fn show_unlinked(grant: &Yaml) -> &Yaml {
    grant
        .get(SHOW_UNLINKED)
        .unwrap_or(match grant.get("filters") {
            Some(_) => &Yaml::Bool(false),
            None => &Yaml::Bool(true),
        })
}

/// One place in a tenant, as each side has it.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    /// What the layers below give.
    pub base: Option<&'a Yaml>,
    pub current: Option<&'a Yaml>,
    pub wanted: Option<&'a Yaml>,
    /// What the tenant's entry must say.
    pub exception: Option<&'a Yaml>,
}

/// What becomes of something that the tenant's entry has written.
pub enum Revision {
    Remove,
    Replace(Yaml),
    /// Edits inside it, if any, with paths that start there.
    Edit(Vec<EntryEdit>),
}

/// Leaves alone whatever is still right, so that its spelling and comments stay.
pub fn revise(role: NodeRole, own: &Node, sides: Sides) -> Revision {
    let Sides {
        base,
        current,
        wanted,
        exception,
    } = sides;
    let is_whole = |tree: &Yaml| is_leaf(role, tree) || is_deleted(tree);
    let was_deleted = read::is_deleted(own);
    if !own.is_map()
        || was_deleted
        || [current, wanted, exception]
            .into_iter()
            .flatten()
            .any(is_whole)
        || (exception.is_none() && (wanted.is_none() || own.entries().is_empty()))
    {
        let is_right = same(current, wanted) && was_deleted == exception.is_some_and(is_deleted);
        return match exception {
            Some(new) if !is_right => Revision::Replace(new.clone()),
            // What stays with nothing below it is a default that was spelled out: `export: false`.
            None if !is_right || base.is_some() => Revision::Remove,
            _ => Revision::Edit(Vec::new()),
        };
    }
    let index = |tree: Option<_>| -> HashMap<&str, &Yaml> {
        let entries = tree.map_or_default(Yaml::entries).iter();
        entries.map(|(key, value)| (&**key, value)).collect()
    };
    let [bases, currents, wanteds, mut exceptions] = [base, current, wanted, exception].map(index);
    let revisions = own.entries().iter().map(|(key, inner)| {
        let name = role.case().key(key);
        let side = |tree: Option<_>, index: &HashMap<_, _>| match (role, &*name) {
            (NodeRole::Grant, SHOW_UNLINKED) => tree.map(show_unlinked),
            _ => index.get(&*name).copied(),
        };
        let sides = Sides {
            base: side(base, &bases),
            current: side(current, &currents),
            wanted: side(wanted, &wanteds),
            exception: exceptions.remove(&*name),
        };
        (key, revise(child(role, &name), inner, sides))
    });
    let revisions = revisions.collect_vec();
    let added = exception.map_or_default(Yaml::entries).iter();
    let added = added.filter(|(key, _)| exceptions.contains_key(&**key));
    combine(
        own,
        revisions,
        added.cloned().collect(),
        exception.is_some(),
    )
}

/// The revision of the map `own`, from those of some of its entries and from its new entries.
pub fn combine(
    own: &Node,
    revisions: Vec<(&Node, Revision)>,
    added: Vec<(String, Yaml)>,
    must_stay: bool,
) -> Revision {
    let removed = revisions.iter();
    let removed = removed.filter(|(_, revision)| matches!(revision, Revision::Remove));
    if !revisions.is_empty() && removed.count() == own.entries().len() && added.is_empty() {
        return match must_stay {
            true => Revision::Replace(Yaml::Map(Vec::new())),
            false => Revision::Remove,
        };
    }
    // New keys come first, so that the map is never empty between two edits.
    let added = added.into_iter();
    let mut edits = added
        .map(|(key, value)| EntryEdit::Set(vec![key], value))
        .collect_vec();
    for (key, revision) in revisions {
        edits.extend(revision.under(key.as_str()));
    }
    Revision::Edit(edits)
}

impl Revision {
    /// As edits of the map that has it under `key`.
    pub fn under(self, key: &str) -> Vec<EntryEdit> {
        let mut edits = match self {
            Self::Remove => vec![EntryEdit::Remove(Vec::new())],
            Self::Replace(value) => vec![EntryEdit::Set(Vec::new(), value)],
            Self::Edit(edits) => edits,
        };
        for EntryEdit::Set(path, _) | EntryEdit::Remove(path) in &mut edits {
            path.insert(0, key.to_owned());
        }
        edits
    }
}
