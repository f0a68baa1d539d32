//! The root file's policies, and each tenant's copy of them with its params filled in.

use std::sync::Arc;

use foldhash::HashMap;

use super::fill::Filler;
use super::generate::cost;
use super::params::Params;
use super::placeholder::Uses;
use crate::manifest::node::{Case, Node};
use crate::manifest::read::{TreeReader, read_policy};
use crate::model::{Diagnostic, Located, Pattern, Patterns, Policy, TenantKey, did_you_mean};

#[derive(Default)]
pub struct Policies(Vec<Written>);

struct Written {
    node: Node,
    uses: Uses,
    tenants: Patterns,
    /// A policy with no placeholder is read once, and shared by all tenants.
    fixed: Option<Arc<Policy>>,
}

impl Policies {
    pub fn read(list: Option<&Node>, problems: &mut TreeReader) -> Self {
        let mut reader = TreeReader::partial();
        let mut names = HashMap::default();
        let policies = reader.each(list, |reader, node| {
            if let Some(name) = node.get("name").filter(|name| name.text().is_some())
                && let Some(first) = names.insert(Case::Ignored.key(name), &name.at)
            {
                reader.twice(name, first);
            }
            let (policy, tenants) = read_policy(reader, node);
            Some(Written {
                node: node.clone(),
                uses: Uses::of(node, false, reader),
                tenants,
                fixed: policy.filter(|_| !node.dynamic).map(Arc::new),
            })
        });
        let sound = reader.problems.is_empty();
        problems.report_all(reader.problems);
        // Broken policies stop everything, and need not be reported again by each tenant.
        Self(if sound { policies } else { Vec::new() })
    }

    pub(super) fn uses(&self) -> impl Iterator<Item = &Uses> {
        self.0.iter().map(|policy| &policy.uses)
    }

    pub(super) fn cost(&self, params: &Params) -> u64 {
        let filled = self.0.iter().filter(|policy| policy.fixed.is_none());
        filled
            .map(|p| cost(&p.node, &p.uses, params))
            .fold(0, u64::saturating_add)
    }

    pub(super) fn of(
        &self,
        key: &TenantKey,
        params: &Params,
        reader: &mut TreeReader,
    ) -> Vec<Arc<Policy>> {
        let takes = |policy: &&Written| {
            policy.tenants.is_empty()
                || policy.tenants.iter().any(|glob| glob.matches(key.as_str()))
        };
        let fill = |policy: &Written| {
            policy.fixed.clone().or_else(|| {
                let node = Filler {
                    params,
                    row: None,
                    reader,
                }
                .fill(&policy.node);
                read_policy(reader, &node).0.map(Arc::new)
            })
        };
        self.0.iter().filter(takes).filter_map(fill).collect()
    }

    /// The `who.tenants` globs that match no tenant. A typo must not switch a policy off.
    pub fn unmatched(&self, keys: &[&TenantKey]) -> Vec<Diagnostic> {
        let globs = self.0.iter().flat_map(|policy| &policy.tenants);
        let unmatched = globs.filter(|glob| !keys.iter().any(|key| glob.matches(key.as_str())));
        let problem = |glob: &Located<Pattern>| {
            Diagnostic::new(
                "unmatched-selector",
                format!("no tenant matches {}", glob.value),
            )
            .at(&glob.at)
            .hint("write a tenant's key, or a glob over keys")
            .maybe_hint(did_you_mean(glob.as_str(), keys))
        };
        unmatched.map(problem).collect()
    }
}
