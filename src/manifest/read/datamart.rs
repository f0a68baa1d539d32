//! Reads datamarts, whose grants have fewer operators than those under `tables`.

use super::grant::{by_table, read_grant};
use super::holder::read_login;
use super::{TreeReader, is_deleted};
use crate::manifest::node::{Case, Node};
use crate::manifest::schema;
use crate::model::{DatamartGrantSpec, DatamartSpec, Diagnostic, Located, Test};

pub fn datamarts_can_express(test: &Test) -> bool {
    ["=", "!=", ">", "<", ">=", "<=", "IN"].contains(&test.operator())
}

pub(super) fn read_datamart(reader: &mut TreeReader, node: &Node) -> DatamartSpec {
    let given = reader.fields::<schema::Datamart>(node);
    let owners = given.owners.map(|owners| {
        let mut logins = reader.each(owners, |reader, item| {
            reader.filled(item)?;
            Some(item.locate(read_login(reader, item)))
        });
        logins.sort_by(|a, b| a.value.cmp(&b.value));
        logins.dedup();
        logins
    });
    DatamartSpec {
        tables: given.tables.map(|node| reader.names(node)),
        owners,
        groups: given
            .groups
            .map(|node| read_holders(reader, node, Case::Matters, |r, key| r.key(key).value)),
        users: given
            .users
            .map(|node| read_holders(reader, node, Case::Login, read_login)),
    }
}

fn read_holders<K: Ord>(
    reader: &mut TreeReader,
    node: &Node,
    case: Case,
    name: impl Fn(&mut TreeReader, &Node) -> K,
) -> Vec<(Located<K>, Vec<DatamartGrantSpec>)> {
    let mut holders = Vec::new();
    for (key, tables) in reader.entries(node, case) {
        if is_deleted(tables) {
            reader.check_override(key);
        } else {
            let grants = by_table(reader, Some(tables), read_datamart_grant);
            holders.push((key.locate(name(reader, key)), grants));
        }
    }
    holders.sort_by(|a, b| a.0.value.cmp(&b.0.value));
    holders
}

fn read_datamart_grant(reader: &mut TreeReader, table: &Node, node: &Node) -> DatamartGrantSpec {
    let allowed = reader.fields::<schema::DatamartGrant>(node).allowed;
    let grant = read_grant(reader, table, node);
    for (column, test) in &grant.filters {
        if !datamarts_can_express(test) {
            let message = format!("a datamart cannot filter with {}", test.operator());
            let problem = Diagnostic::new("datamart-operator", message).at(&column.at);
            reader.report(problem.hint(
                "it has eq, ne, gt, gte, lt, lte and in; for another operator, write the filter under the user's or group's own `tables`",
            ));
        }
    }
    DatamartGrantSpec {
        allowed: reader.boolean(allowed).unwrap_or(true),
        grant,
    }
}
