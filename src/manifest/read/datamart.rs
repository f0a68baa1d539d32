//! Datamarts, whose grants are poorer than those under `tables`.

use super::{Reader, is_deleted, keys};
use crate::manifest::node::{Case, Node};
use crate::model::{DatamartGrantSpec, DatamartSpec, Diagnostic, Located, Test};

pub fn datamarts_can_express(test: &Test) -> bool {
    ["=", "!=", ">", "<", ">=", "<=", "IN"].contains(&test.operator())
}

impl Reader {
    pub(super) fn datamart(&mut self, node: &Node) -> DatamartSpec {
        let [tables, owners, groups, users, _] = self.fields(node, &keys::DATAMART);
        let owners = owners.map(|owners| {
            let mut logins = self.each(owners, |reader, item| {
                reader.filled(item)?;
                Some(item.locate(reader.login(item)))
            });
            logins.sort_by(|a, b| a.value.cmp(&b.value));
            logins.dedup();
            logins
        });
        DatamartSpec {
            tables: tables.map(|node| self.names(node)),
            owners,
            groups: groups.map(|node| self.holders(node, Case::Matters, |r, key| r.key(key).value)),
            users: users.map(|node| self.holders(node, Case::Ignored, Self::login)),
        }
    }

    fn holders<K: Ord>(
        &mut self,
        node: &Node,
        case: Case,
        name: impl Fn(&mut Self, &Node) -> K,
    ) -> Vec<(Located<K>, Vec<DatamartGrantSpec>)> {
        let mut holders = Vec::new();
        for (key, tables) in self.entries(node, case) {
            if !is_deleted(tables) {
                let grants = self.by_table(Some(tables), Self::datamart_grant);
                holders.push((key.locate(name(self, key)), grants));
            }
        }
        holders.sort_by(|a, b| a.0.value.cmp(&b.0.value));
        holders
    }

    fn datamart_grant(&mut self, table: &Node, node: &Node) -> DatamartGrantSpec {
        let [shared @ .., allowed] = self.fields(node, &keys::DATAMART_GRANT);
        let grant = self.grant(table, shared);
        for (column, test) in &grant.filters {
            if !datamarts_can_express(test) {
                let message = format!("a datamart cannot filter with {}", test.operator());
                let problem = Diagnostic::new("datamart-operator", message).at(&column.at);
                self.report(problem.hint(
                    "it has eq, ne, gt, gte, lt, lte and in; or filter under the holder's own tables",
                ));
            }
        }
        DatamartGrantSpec {
            allowed: self.boolean(allowed).unwrap_or(true),
            grant,
        }
    }
}
