//! The edits of a tenant's own entry: its settings, its params and its exceptions.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::exception::{Revision, Sides, combine, exception, revise};
use super::tree::{EntryName, Part, head, pairs, same};
use super::{EntryEdit, Fit};
use crate::manifest::expand::{Layer, NodeRole, escape};
use crate::manifest::node::{Case, Node};
use crate::manifest::write::Yaml;
use crate::model::TenantSpec;

pub struct Entry<'a> {
    pub own: &'a Layer,
    /// What the tenant inherits, with its new params and rows.
    pub base: &'a TenantSpec,
    pub current: &'a TenantSpec,
    pub wanted: &'a TenantSpec,
}

impl Entry<'_> {
    /// Adds to `fit` the edits that write these params, and that make the `touched` entries right.
    pub fn edit(
        &self,
        params: BTreeMap<String, Yaml>,
        touched: &BTreeSet<EntryName>,
        fit: &mut Fit,
    ) {
        fit.entry.extend(self.settings());
        let mut section = Section::new(self.own.params.as_ref(), Case::Matters);
        for (name, value) in params {
            section.set(&name, value);
        }
        fit.entry.extend(section.finish("params", false));
        for part in Part::ALL {
            let names = touched.iter().filter(|(of, _)| *of == part);
            self.exceptions(part, names.map(|(_, name)| &**name), fit);
        }
    }

    fn exceptions<'a>(&self, part: Part, names: impl Iterator<Item = &'a str>, fit: &mut Fit) {
        let case = NodeRole::Tenant.child(part.key()).case();
        let mut section = Section::new(self.own.written.get(part.key()), case);
        for name in names {
            let specs = [self.base, self.current, self.wanted];
            let [base, current, wanted] = specs.map(|spec| part.entry(spec, name));
            let Ok(exception) = exception(part, base.as_ref(), wanted.as_ref()) else {
                fit.unfit.push((part, name.to_owned()));
                continue;
            };
            let Some((key, own)) = section.written.get(&*escape(name)) else {
                section
                    .added
                    .extend(exception.map(|new| (escape(name), new)));
                continue;
            };
            let sides = Sides {
                base: base.as_ref(),
                current: current.as_ref(),
                wanted: wanted.as_ref(),
                exception: exception.as_ref(),
            };
            let revision = revise(part.role(), own, sides);
            section.revisions.push((key, revision));
        }
        // An empty list says that there is nobody, and no list says nothing.
        let must_stay = part.is_whole(self.wanted) && !part.is_whole(self.base);
        fit.entry.extend(section.finish(part.key(), must_stay));
    }

    /// The keys that hold no entries, such as `name`, `admins` and `keep`.
    fn settings(&self) -> Vec<EntryEdit> {
        let specs = [self.base, self.current, self.wanted];
        let [inherited, before, after] = specs.map(|spec| head(spec, self.base));
        let edit = |(key, before, after): (&str, _, _)| {
            let path = vec![key.to_owned()];
            let is_written = self.own.written.get(key).is_some();
            let is_list = ["admins", "keep"].contains(&key);
            match after {
                _ if same(before, after) => None,
                _ if same(inherited.get(key), after) => {
                    is_written.then_some(EntryEdit::Remove(path))
                }
                Some(value) => Some(EntryEdit::Set(path, Yaml::clone(value))),
                None => is_list.then(|| EntryEdit::Set(path, Yaml::List(Vec::new()))),
            }
        };
        let keys = pairs(Some(&before), Some(&after)).into_iter();
        keys.filter_map(edit).collect()
    }
}

/// One map of the tenant's entry, such as `users`, and what is to change in it.
struct Section<'a> {
    own: Option<&'a Node>,
    written: HashMap<Cow<'a, str>, &'a (Node, Node)>,
    revisions: Vec<(&'a Node, Revision)>,
    added: Vec<(String, Yaml)>,
}

impl<'a> Section<'a> {
    fn new(own: Option<&'a Node>, case: Case) -> Self {
        let entries = own.into_iter().flat_map(Node::entries);
        Self {
            own,
            written: entries.map(|entry| (case.key(&entry.0), entry)).collect(),
            revisions: Vec::new(),
            added: Vec::new(),
        }
    }

    fn set(&mut self, name: &str, value: Yaml) {
        match self.written.get(name) {
            Some((key, _)) => self.revisions.push((key, Revision::Replace(value))),
            None => self.added.push((name.to_owned(), value)),
        }
    }

    fn finish(self, key: &str, must_stay: bool) -> Vec<EntryEdit> {
        match self.own {
            Some(own) => combine(own, self.revisions, self.added, must_stay).under(key),
            None if self.added.is_empty() && !must_stay => Vec::new(),
            None => Revision::Replace(Yaml::Map(self.added)).under(key),
        }
    }
}
