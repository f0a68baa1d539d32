//! A tenant, once its layers are merged into one tree.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Reader, is_deleted, keys};
use crate::manifest::node::{Case, Node};
use crate::model::{
    Agent, Declared, Located, Name, Section, TemplateId, TemplateRef, TenantId, TenantSpec,
};

impl Reader {
    pub fn tenant(&mut self, node: &Node) -> TenantSpec {
        let [
            id,
            name,
            domain,
            active,
            deleted,
            template,
            agent,
            keep,
            sections @ ..,
        ] = self.fields(node, &keys::TENANT);
        let [variables, credentials, groups, users, datamarts, ..] = sections;
        let keep = self.choices(keep, "keep cannot take", &["users", "groups", "variables"]);
        let named = |reader: &mut Self, key: &Node| reader.key(key).value;
        let mut spec = TenantSpec {
            id: id.and_then(|node| Some(node.locate(TenantId(self.number(node)?)))),
            name: name.and_then(|node| self.name(node)),
            domain: domain
                .and_then(|node| self.name(node))
                .map(|name| name.value),
            active: self.boolean(active),
            deleted: self.boolean(deleted).unwrap_or(false),
            template: template.and_then(|node| Some(node.locate(self.template(node)?))),
            agent: agent.and_then(|node| self.agent(node)),
            variables: self.section(variables, Case::Matters, named, Self::variable),
            credentials: self.undeletable(credentials, "credential", Self::credential),
            groups: self.section(groups, Case::Matters, named, Self::group),
            users: self.section(users, Case::Ignored, Self::login, Self::user),
            datamarts: self.undeletable(datamarts, "datamart", Self::datamart),
        };
        spec.variables.whole &= !keep.contains(&"variables");
        spec.groups.whole &= !keep.contains(&"groups");
        spec.users.whole &= !keep.contains(&"users");
        if !self.partial {
            self.check_renames(&mut spec.groups);
        }
        spec
    }

    fn template(&mut self, node: &Node) -> Option<TemplateRef> {
        const FORMS: &str =
            "write { line: NAME }, { line: NAME, version: 3 }, { id: 540 } or default";
        if !node.is_map() {
            return match self.text(node)?.trim() {
                "default" => Some(TemplateRef::Default),
                _ => self.fail(node, "invalid-value", "this is not a template", FORMS),
            };
        }
        match self.fields(node, &keys::TEMPLATE) {
            [None, None, Some(id)] => Some(TemplateRef::Id(TemplateId(self.number(id)?))),
            [_, _, Some(id)] => {
                self.fail(id, "invalid-value", "a template's id stands alone", FORMS)
            }
            [Some(line), version, None] => {
                let version = version.and_then(|node| self.number(node));
                let line = self.name(line)?.value;
                Some(TemplateRef::Line { line, version })
            }
            [None, _, None] => self.incomplete(node, "the template has no line", FORMS),
        }
    }

    fn agent(&mut self, node: &Node) -> Option<Agent> {
        if node.is_map() {
            return self.secret(node, "an agent's token").map(Agent::Shared);
        }
        match self.text(node)?.trim() {
            "dedicated" => Some(Agent::Dedicated),
            _ => self.fail(
                node,
                "literal-secret",
                "an agent's token must not be written in a manifest",
                "write { secret: NAME } for a shared agent, or dedicated",
            ),
        }
    }

    fn section<K: Ord, T>(
        &mut self,
        node: Option<&Node>,
        case: Case,
        name: impl Fn(&mut Self, &Node) -> K,
        read: impl Fn(&mut Self, &Node) -> Option<T>,
    ) -> Section<K, T> {
        let entries = self.entries(node, case);
        let written = node.map_or(&[][..], Node::entries);
        // A name that is written twice says two things, and a deletion must be beyond doubt.
        let repeated: foldhash::HashSet<_> = match entries.len() < written.len() {
            true => written
                .iter()
                .map(|(key, _)| case.key(key))
                .duplicates()
                .collect(),
            false => Default::default(),
        };
        let declare = |(key, entry): &(Node, Node)| {
            self.boolean(entry.get("deleted"));
            let (name, spec) = (name(self, key), read(self, entry));
            let declared = match is_deleted(entry) {
                true if repeated.contains(&case.key(key)) => return None,
                true => Declared::Deleted,
                false => Declared::Present(spec?),
            };
            Some((name, key.locate(declared)))
        };
        Section {
            entries: entries.into_iter().filter_map(declare).collect(),
            whole: node.is_some(),
        }
    }

    /// Things that the API cannot delete. Layering has dropped those that a layer takes back.
    fn undeletable<T>(
        &mut self,
        node: Option<&Node>,
        kind: &str,
        read: impl Fn(&mut Self, &Node) -> T,
    ) -> BTreeMap<Name, Located<T>> {
        let mut specs = BTreeMap::new();
        for (key, entry) in self.entries(node, Case::Matters) {
            if self.boolean(entry.get("deleted")) == Some(true) && !self.partial {
                let hint = "drop the entry to stop managing it";
                self.reject(
                    key,
                    "invalid-value",
                    format!("HorusBI's API cannot delete a {kind}"),
                    hint,
                );
            }
            specs.insert(self.key(key).value, key.locate(read(self, entry)));
        }
        specs
    }
}
