//! `settings` and `allow`, which only the root file holds.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;

use super::TreeReader;
use crate::manifest::damage::{LoginForm, login_form, plain_login};
use crate::manifest::node::{Case, Node};
use crate::manifest::schema;
use crate::model::{
    CONSENT_MAX_DAYS, Consent, DeskTables, Diagnostic, Lineage, Located, Login, Protect, Renames,
    fold,
};

pub fn read_settings(
    reader: &mut TreeReader,
    node: Option<&Node>,
) -> (Protect, DeskTables, Arc<Renames>) {
    let given = reader.fields::<schema::Settings>(node);
    let protect = reader.fields::<schema::Protect>(given.protect);
    let protect = Protect {
        users: protect.users.map(|node| reader.patterns(Some(node))),
        groups: reader.patterns(protect.groups),
        offboard: read_offboard(reader, given.offboard),
    };
    let desks = reader.entries(given.desk_tables, Case::Ignored).into_iter();
    let desks = desks.map(|(desk, tables)| (reader.key(desk), reader.names(tables)));
    let desks = desks.collect();
    (protect, desks, read_renames(reader, given.renamed).into())
}

fn read_offboard(reader: &mut TreeReader, list: Option<&Node>) -> Vec<Located<Login>> {
    let mut logins = reader.each(list, |reader, node| {
        let text = plain_login(reader.filled(node)?);
        if text.contains(['*', '?', '{', '[']) || login_form(&text) == LoginForm::Broken {
            let message = format!(
                "offboard takes exact logins, and {} is not one",
                node.quoted()
            );
            let hint = "write a list with no globs, such as [a@x.com, b@x.com]";
            return reader.fail(node, "invalid-value", message, hint);
        }
        Some(node.locate(Login::new(&text)))
    });
    logins.sort_by(|a, b| a.value.cmp(&b.value));
    logins.dedup();
    logins
}

fn read_renames(reader: &mut TreeReader, node: Option<&Node>) -> Renames {
    let given = reader.fields::<schema::Renamed>(node);
    let mut renames = Renames {
        tables: read_lineages(reader, given.tables),
        columns: Vec::new(),
    };
    for (table, columns) in reader.entries(given.columns, Case::Ignored) {
        let table = reader.key(table).value;
        let lineages = read_lineages(reader, Some(columns)).into_iter();
        (renames.columns).extend(lineages.map(|lineage| (table.clone(), lineage)));
    }
    renames
}

/// Joins `old: new` pairs into the names that each thing has had.
fn read_lineages(reader: &mut TreeReader, node: Option<&Node>) -> Vec<Lineage> {
    let (mut pairs, mut old_of) = (BTreeMap::new(), BTreeMap::new());
    for (key, value) in reader.entries(node, Case::Ignored) {
        let (old, Some(new)) = (reader.key(key), reader.name(value)) else {
            continue;
        };
        if let Some(other) = old_of.insert(fold(new.as_str()), old.value.clone()) {
            let message = format!("both {other} and {} are renamed to {}", *old, *new);
            let hint = "if it was renamed twice, write each step, as in { A: B, B: C }";
            reader.reject(key, "invalid-rename", message, hint);
            return Vec::new();
        }
        pairs.insert(fold(old.as_str()), (old, new));
    }
    let oldest = pairs.keys().filter(|name| !old_of.contains_key(*name));
    let mut lineages = Vec::new();
    for mut name in oldest.cloned().collect::<Vec<_>>() {
        let mut lineage = Lineage::new();
        while let Some((old, new)) = pairs.remove(&name) {
            name = fold(new.as_str());
            lineage.pop();
            lineage.extend([old, new]);
        }
        lineages.push(lineage);
    }
    if let Some((old, _)) = pairs.values().next() {
        let message = format!("the renames of {} go in a circle", old.value);
        let hint = "a name cannot come back; names that differ only in letter case need no entry";
        let problem = Diagnostic::new("invalid-rename", message).at(&old.at);
        reader.report(problem.hint(hint));
    }
    lineages
}

/// At a base revision dates are not judged: they were right when they were written.
pub fn read_allow(
    reader: &mut TreeReader,
    node: Option<&Node>,
    today: Date,
    at_base: bool,
) -> Vec<Located<Consent>> {
    let latest = today.saturating_add(CONSENT_MAX_DAYS.days());
    let mut consents = Vec::new();
    for (token, day) in reader.entries(node, Case::Ignored) {
        let consent = Consent::from_str(token.as_str()).map_err(|why| {
            let hint = "copy the token from the plan";
            reader.reject(token, "invalid-consent", why, hint);
        });
        let (Ok(mut consent), Some(until)) = (consent, reader.date(day)) else {
            continue;
        };
        if until > latest && !at_base {
            let message = format!("consent may last at most {CONSENT_MAX_DAYS} days");
            let hint = format!("write {latest} or earlier");
            reader.reject(day, "invalid-consent", message, hint);
        }
        if until < today && !at_base {
            let message = format!("the consent to {} ended on {until}", token.as_str());
            let warning = token.problem("expired-consent", message);
            reader.warn(warning.hint("remove the line"));
        }
        consent.until = Some(until);
        consents.push(token.locate(consent));
    }
    consents
}
