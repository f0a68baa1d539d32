//! Edits tenants' entries in a YAML file, and changes only the bytes that must differ.
//!
//! What an alias stands for never changes. An alias that must differ gets a value of its own, and
//! an anchor whose value changes moves, with the old value, to its first alias.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Uneditable;
use super::layout::{Layout, NewPart, Part};
use super::syntax::{Form, Id, Syntax};
use super::text::{EditableText, Splice};
use crate::manifest::damage::is_invisible;
use crate::manifest::write::Yaml;
use crate::model::{TenantKey, tidy};

/// A path of keys inside a tenant's entry, and the new value there. `None` removes the last key.
pub type PathEdit<'e> = (&'e [String], Option<&'e Yaml>);

/// The file with these edits made in each tenant's entry.
pub fn edit_tenants(
    bytes: &[u8],
    entries: &[(&TenantKey, Vec<PathEdit>)],
) -> Result<Vec<u8>, Uneditable> {
    let file = EditableText::new(bytes, None, is_invisible)?;
    let syntax = Syntax::parse(&file.text)?;
    let mut editor = Editor {
        syntax: &syntax,
        layout: Layout::new(&syntax),
        changed: HashSet::default(),
    };
    let mut top = syntax.nodes.first().map(|_| syntax.own_entries(0));
    let is_tenants = |(key, _): &(Id, Id)| syntax.as_str(*key) == "tenants";
    let tenants = top.as_mut().and_then(|top| top.find(is_tenants));
    let (_, tenants) = tenants.ok_or(Uneditable::Syntax)?;
    let written = syntax.own_entries(tenants);
    let written: HashMap<_, _> = written.map(|e| (tidy(syntax.as_str(e.0)), e)).collect();
    for (key, edits) in entries {
        let (key, value) = *written.get(key.as_str()).ok_or(Uneditable::Syntax)?;
        let new = edited(Some(syntax.value(value)), edits).ok_or(Uneditable::Syntax)?;
        editor.update(value, &new, Slot::under(&syntax, tenants, key));
    }
    file.spliced(editor.finish())
}

/// A value after the edits whose paths start at it. New keys come last, in the order of the edits.
fn edited(old: Option<Yaml>, edits: &[PathEdit]) -> Option<Yaml> {
    let whole = edits.iter().rfind(|(path, _)| path.is_empty());
    let value = whole.map_or(old, |(_, new)| new.cloned());
    let deeper = edits.iter().filter_map(|(path, new)| {
        let (key, rest) = path.split_first()?;
        Some((key, (rest, *new)))
    });
    let keys = deeper.clone().map(|(key, _)| key).unique().collect_vec();
    let mut deeper = deeper.into_group_map();
    let entries = match value {
        _ if keys.is_empty() => return value,
        Some(Yaml::Map(entries)) => entries,
        _ => Vec::new(),
    };
    let mut new = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        let edits = deeper.remove(&key).unwrap_or_default();
        new.extend(edited(Some(value), &edits).map(|value| (key, value)));
    }
    for key in keys {
        let value = deeper.get(key).and_then(|edits| edited(None, edits));
        new.extend(value.map(|value| (key.clone(), value)));
    }
    Some(Yaml::Map(new))
}

/// Where a value stands.
#[derive(Clone, Copy)]
pub struct Slot {
    /// Its key, unless it is an item of a list.
    pub key: Option<Id>,
    pub in_flow: bool,
}

impl Slot {
    fn under(syntax: &Syntax, parent: Id, key: impl Into<Option<Id>>) -> Self {
        Self {
            key: key.into(),
            in_flow: syntax.nodes[parent].is_flow,
        }
    }
}

struct Editor<'s> {
    syntax: &'s Syntax<'s>,
    layout: Layout<'s>,
    /// The nodes that no longer mean what they did.
    changed: HashSet<Id>,
}

impl Editor<'_> {
    fn update(&mut self, id: Id, new: &Yaml, slot: Slot) {
        let (syntax, before) = (self.syntax, self.layout.splices.len());
        let key = slot.key.map_or("", |key| syntax.as_str(key));
        match (&syntax.nodes[id].form, new.bare()) {
            (Form::Map, Yaml::Map(entries)) => self.update_map(id, entries, new, slot),
            _ if meaning(&syntax.value(id), key) == meaning(new, key) => {}
            (Form::List, Yaml::List(items)) if !is_range(key) => {
                self.update_list(id, items, new, slot);
            }
            (Form::Alias(_), Yaml::Map(entries)) if let Some(own) = self.over(id, entries) => {
                self.layout.merge_into_map(id, &own, slot);
            }
            _ => self.layout.replace(id, new, slot),
        }
        if self.layout.splices.len() > before {
            self.changed.insert(id);
        }
    }

    /// What must be written beside `<<: *alias`, unless that would bring too much or too little.
    fn over<'y>(&self, alias: Id, new: &'y [(String, Yaml)]) -> Option<Vec<NewPart<'y>>> {
        let syntax = self.syntax;
        let Form::Map = syntax.resolved(alias).form else {
            return None;
        };
        let brought = self.if_all_wanted(syntax.entries(alias), new)?;
        let own = new.iter().filter(|entry| !self.has(&brought, entry));
        let own = own.map(|(key, value)| (Some(key.as_str()), value));
        Some(own.collect_vec()).filter(|own| own.len() < new.len())
    }

    /// The entries' values by key, if `new` has each of these keys.
    fn if_all_wanted(
        &self,
        entries: Vec<(Id, Id)>,
        new: &[(String, Yaml)],
    ) -> Option<HashMap<&str, Id>> {
        let wanted: HashSet<_> = new.iter().map(|(key, _)| key.as_str()).collect();
        let named = entries.into_iter().map(|e| (self.syntax.as_str(e.0), e.1));
        named.map(|e| wanted.contains(e.0).then_some(e)).collect()
    }

    fn has(&self, values: &HashMap<&str, Id>, (key, new): &(String, Yaml)) -> bool {
        let old = values.get(key.as_str());
        old.is_some_and(|old| meaning(&self.syntax.value(*old), key) == meaning(new, key))
    }

    fn update_map(&mut self, id: Id, entries: &[(String, Yaml)], new: &Yaml, slot: Slot) {
        let syntax = self.syntax;
        let own = syntax.own_entries(id).collect_vec();
        let keys = own.iter().map(|(key, _)| syntax.as_str(*key));
        let mut positions: HashMap<_, _> = keys.zip(0..).collect();
        let section = slot.key.map_or("", |key| syntax.as_str(key));
        let renamed = self.renamed(&own, entries, section);
        positions.extend(renamed.iter().copied());
        // A `<<` goes if it brings a key that must go. What else it brought is then written out.
        let merged = self.if_all_wanted(syntax.merged_entries(id), entries);
        let part = |&(key, value): &(Id, Id)| Part {
            stays: syntax.is_merge_key(key) && merged.is_some(),
            ..Part::new(Some(key), value)
        };
        let mut parts = own.iter().map(part).collect_vec();
        let (mut updates, mut previous, mut last) = (Vec::new(), None, Vec::new());
        for entry @ (key, value) in entries {
            if let Some(&position) = positions.get(key.as_str()) {
                parts[position].stays = true;
                updates.push((position, value));
                previous = Some(position);
            } else if !merged.as_ref().is_some_and(|m| self.has(m, entry)) {
                let place = previous.map_or(&mut last, |at| &mut parts[at].followed_by);
                place.push((Some(key.as_str()), value));
            }
        }
        if self.rearrange(id, parts, updates, last, new, slot) {
            for (name, position) in renamed {
                self.layout.rename(own[position].0, name);
                self.changed.insert(own[position].0);
            }
        }
    }

    /// The new names of groups and datamarts, each with the position of the entry that it renames.
    /// That entry goes, and the new one lists it under `previously` or means the same.
    fn renamed<'y>(
        &self,
        own: &[(Id, Id)],
        new: &'y [(String, Yaml)],
        section: &str,
    ) -> Vec<(&'y str, usize)> {
        if !matches!(section, "groups" | "datamarts") {
            return Vec::new();
        }
        let syntax = self.syntax;
        let own_names = own.iter().map(|(key, _)| syntax.as_str(*key));
        let mut going: HashMap<_, usize> = own_names.zip(0..).collect();
        let coming = new
            .iter()
            .filter(|(name, _)| going.remove(name.as_str()).is_none());
        let coming = coming.collect_vec();
        going.remove("<<");
        let in_order = going
            .iter()
            .sorted()
            .map(|(name, at)| (meaning(&syntax.value(own[*at].1), ""), *name));
        let by_meaning: HashMap<_, _> = in_order.collect();
        let renames = coming.into_iter().filter_map(|(name, value)| {
            let former = value.get("previously").into_iter().flat_map(Yaml::items);
            let alike = by_meaning.get(&meaning(value, "")).copied();
            let mut former = former.filter_map(Yaml::as_str).chain(alike);
            Some((name.as_str(), former.find_map(|old| going.remove(old))?))
        });
        renames.collect()
    }

    /// The order of a list means nothing. A new item takes the place of one that goes, or is last.
    fn update_list(&mut self, id: Id, items: &[Yaml], new: &Yaml, slot: Slot) {
        let syntax = self.syntax;
        let children = &syntax.nodes[id].children;
        let old = children.iter().map(|id| meaning(&syntax.value(*id), ""));
        let old = old.collect_vec();
        let has: HashSet<_> = old.iter().collect();
        let meanings = items.iter().map(|item| meaning(item, "")).collect_vec();
        let wanted: HashSet<_> = meanings.iter().collect();
        let added = items.iter().zip(&meanings);
        let mut added =
            added.filter_map(|(item, meaning)| (!has.contains(meaning)).then_some(item));
        let (mut parts, mut updates) = (Vec::new(), Vec::new());
        for (position, (child, meaning)) in children.iter().zip(&old).enumerate() {
            let stays = wanted.contains(meaning);
            let successor = (!stays).then(|| added.next()).flatten();
            updates.extend(successor.map(|item| (position, item)));
            parts.push(Part {
                stays: stays || successor.is_some(),
                ..Part::new(None, *child)
            });
        }
        let last = added.map(|item| (None, item)).collect();
        self.rearrange(id, parts, updates, last, new, slot);
    }

    /// `updates` are new values for the parts at these positions, and `last` goes after all parts.
    /// It returns `false` where the whole map or list had to be written anew.
    fn rearrange<'y>(
        &mut self,
        id: Id,
        mut parts: Vec<Part<'y>>,
        updates: Vec<(usize, &Yaml)>,
        last: Vec<NewPart<'y>>,
        new: &Yaml,
        slot: Slot,
    ) -> bool {
        if parts.is_empty() && last.is_empty() {
            return true;
        } else if !self.layout.can_rearrange(id, &parts, &last) {
            self.layout.replace(id, new, slot);
            return false;
        }
        // What is added inside a part comes before what is added after it, so it is spliced first.
        for (position, value) in updates {
            let part = &parts[position];
            self.update(part.value, value, Slot::under(self.syntax, id, part.key));
        }
        let end = parts.iter().rposition(|part| part.stays);
        let end = end.unwrap_or(parts.len() - 1);
        parts[end].followed_by.extend(last);
        self.layout.rearrange(id, &parts);
        true
    }

    /// Moves each anchor whose value is changed or gone to the first alias that is left.
    fn finish(mut self) -> Vec<Splice> {
        let syntax = self.syntax;
        let cuts = self.layout.splices.iter().map(|cut| cut.range.clone());
        let cuts = cuts.filter(|cut| !cut.is_empty());
        let cuts = cuts.sorted_by_key(|cut| cut.start).coalesce(|a, b| {
            let joined = a.start..a.end.max(b.end);
            (b.start < a.end).then_some(joined).ok_or((a, b))
        });
        let cuts = cuts.collect_vec();
        let is_cut = |span: &Range<usize>| {
            let after = cuts.partition_point(|cut| cut.start <= span.start);
            cuts[..after].last().is_some_and(|cut| span.start < cut.end)
        };
        for (&id, aliases) in &syntax.aliases {
            let mut left = aliases.iter().map(|id| &syntax.nodes[*id].span);
            if let Some(anchor) = &syntax.nodes[id].anchor
                && (is_cut(anchor) || self.changed.contains(&id))
                && let Some(first) = left.find(|span| !is_cut(span))
            {
                let (name, value) = (&syntax.text[anchor.clone()], syntax.value(id).flow());
                let moved = Splice::replace(first.clone(), format!("{name} {value}"));
                self.layout.splices.push(moved);
                self.layout.drop_anchor(id);
            }
        }
        self.layout.splices
    }
}

/// Whether the list under this key is a low and a high value, whose order counts.
fn is_range(key: &str) -> bool {
    matches!(key, "between" | "not_between")
}

/// A text that is equal for two values under `key` exactly when they mean the same.
fn meaning(value: &Yaml, key: &str) -> String {
    match value {
        Yaml::Text(text) => format!("{text:?}"),
        Yaml::Bool(value) => format!("\"{value}\""),
        Yaml::Inline(inner) => meaning(inner, key),
        Yaml::List(items) => {
            let mut items = items.iter().map(|item| meaning(item, "")).collect_vec();
            if !is_range(key) {
                items.sort_unstable();
            }
            format!("[{}]", items.join(","))
        }
        Yaml::Map(entries) => {
            let entry = |(key, value): &(String, Yaml)| format!("{key:?}:{}", meaning(value, key));
            format!("{{{}}}", entries.iter().map(entry).sorted().join(","))
        }
    }
}
