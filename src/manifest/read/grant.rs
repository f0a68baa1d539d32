//! Grants on tables, and their row filters.

use super::{Reader, is_deleted, keys};
use crate::manifest::node::{Case, Node};
use crate::model::{GrantSpec, Located, Name, Test, Text, Values};

/// A list this long is worth sharing among the people who have it.
const LONG_LIST: usize = 16;

impl Reader {
    pub(super) fn grants(&mut self, tables: Option<&Node>) -> Vec<GrantSpec> {
        self.by_table(tables, |reader, table, node| {
            let [shared @ .., show_unlinked] = reader.fields(node, &keys::GRANT);
            let mut grant = reader.grant(table, shared);
            let show_unlinked = reader.boolean(show_unlinked);
            grant.show_unlinked = show_unlinked.unwrap_or(grant.filters.is_empty());
            grant
        })
    }

    /// Reads each table's grant in the order of names, and leaves out those that are `deleted`.
    pub(super) fn by_table<T>(
        &mut self,
        tables: Option<&Node>,
        read: impl Fn(&mut Self, &Node, &Node) -> T,
    ) -> Vec<T> {
        let mut entries = self.entries(tables, Case::Matters);
        entries.sort_by_cached_key(|(table, _)| Case::Matters.key(table));
        let mut grants = Vec::with_capacity(entries.len());
        for (table, node) in entries {
            let grant = read(self, table, node);
            grants.extend((!is_deleted(node)).then_some(grant));
        }
        grants
    }

    /// What a grant under `tables` and one in a datamart have in common.
    pub(super) fn grant(&mut self, table: &Node, fields: [Option<&Node>; 5]) -> GrantSpec {
        let [filters, hide_columns, export, expires, deleted] = fields;
        self.boolean(deleted);
        GrantSpec {
            table: self.key(table),
            filters: self.filters(filters),
            hide_columns: self.names(hide_columns),
            export: self.boolean(export).unwrap_or(false),
            show_unlinked: true,
            expires: expires.and_then(|node| self.date(node)),
        }
    }

    fn filters(&mut self, node: Option<&Node>) -> Vec<(Located<Name>, Test)> {
        let columns = self.entries(node, Case::Matters);
        let mut filters = Vec::with_capacity(columns.len());
        for (column, condition) in columns {
            if is_deleted(condition) && condition.entries().len() == 1 {
                continue;
            }
            let column = self.key(column);
            self.condition(condition, &mut |test| filters.push((column.clone(), test)));
        }
        filters.sort_by(|a, b| (&a.0.value, &a.1).cmp(&(&b.0.value, &b.1)));
        filters.dedup();
        filters
    }

    fn condition(&mut self, node: &Node, add: &mut dyn FnMut(Test)) {
        if !node.is_map() {
            let test = match node.is_list() {
                true => self.operands(node).map(Test::In),
                false => self.operand(node).map(Test::Eq),
            };
            return test.into_iter().for_each(add);
        }
        self.not_empty(node, node.entries().len());
        let [eq, ne, gt, gte, lt, lte, like, not_like, rest @ ..] =
            self.fields(node, &keys::CONDITION);
        let [r#in, not_in, between, not_between, is_null, all, deleted] = rest;
        let tests = [
            eq.and_then(|node| self.operand(node)).map(Test::Eq),
            ne.and_then(|node| self.operand(node)).map(Test::Ne),
            gt.and_then(|node| self.operand(node)).map(Test::Gt),
            gte.and_then(|node| self.operand(node)).map(Test::Gte),
            lt.and_then(|node| self.operand(node)).map(Test::Lt),
            lte.and_then(|node| self.operand(node)).map(Test::Lte),
            like.and_then(|node| self.operand(node)).map(Test::Like),
            not_like
                .and_then(|node| self.operand(node))
                .map(Test::NotLike),
            r#in.and_then(|node| self.operands(node)).map(Test::In),
            not_in.and_then(|node| self.operands(node)).map(Test::NotIn),
            between.and_then(|node| self.bounds(node, Test::Between)),
            not_between.and_then(|node| self.bounds(node, Test::NotBetween)),
            self.boolean(is_null)
                .map(|null| if null { Test::IsNull } else { Test::IsNotNull }),
        ];
        tests.into_iter().flatten().for_each(&mut *add);
        if let Some(all) = all {
            self.not_empty(all, all.items().len());
            for part in all.items() {
                // A bare value would read as one of several, and `all` means each of them.
                self.map(part, "operators");
                self.condition(part, add);
            }
        }
        if let Some(deleted) = deleted {
            let hint = "write { deleted: true } alone to drop an inherited filter";
            self.reject(deleted, "invalid-value", "deleted is not an operator", hint);
        }
    }

    fn not_empty(&mut self, node: &Node, length: usize) {
        if length == 0 {
            self.empty_filter(node);
        }
    }

    fn empty_filter(&mut self, node: &Node) {
        let hint = "give it a value; for rows that have none, write { is_null: true }";
        self.reject(node, "empty-filter", "the filter has no value", hint);
    }

    fn operand(&mut self, node: &Node) -> Option<Text> {
        let text = self.text(node)?;
        self.not_empty(node, text.trim().len());
        Some(text.clone())
    }

    fn operands(&mut self, node: &Node) -> Option<Values> {
        let items = node.items();
        self.not_empty(node, items.len());
        let address = items.as_ptr().addr();
        if let Some((_, values)) = self.lists.get(&address) {
            return Some(values.clone());
        }
        let values = Values::from(self.each(node, Self::operand));
        if items.len() >= LONG_LIST {
            self.lists.insert(address, (node.clone(), values.clone()));
        }
        (!items.is_empty()).then_some(values)
    }

    fn bounds(&mut self, node: &Node, test: fn(Text, Text) -> Test) -> Option<Test> {
        match node.items() {
            [low, high] => {
                let (low, high) = (self.operand(low), self.operand(high));
                Some(test(low?, high?))
            }
            _ if self.partial && node.dynamic => None,
            _ => self.fail(
                node,
                "invalid-value",
                "a range takes two values",
                "write [low, high]",
            ),
        }
    }
}
