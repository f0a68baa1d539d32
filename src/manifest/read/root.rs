//! `settings` and `allow`, which only the root file holds.

use std::str::FromStr;

use jiff::ToSpan;
use jiff::civil::Date;

use super::{TreeReader, keys};
use crate::manifest::node::{Case, Node};
use crate::model::{CONSENT_MAX_DAYS, Consent, DeskTables, Diagnostic, Located, Protect};

pub fn read_settings(reader: &mut TreeReader, node: Option<&Node>) -> (Protect, DeskTables) {
    let [protect, desk_tables] = reader.fields(node, &keys::SETTINGS);
    let [users, groups] = reader.fields(protect, &keys::PROTECT);
    let mut globs = |node| reader.patterns(node).into_iter().map(|p| p.value).collect();
    let protect = Protect {
        users: users.map(|node| globs(Some(node))),
        groups: globs(groups),
    };
    let desks = reader.entries(desk_tables, Case::Ignored).into_iter();
    let desks = desks.map(|(desk, tables)| (reader.key(desk), reader.names(tables)));
    (protect, desks.collect())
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
            reader.reject(
                token,
                "invalid-consent",
                why,
                "copy the token from the plan",
            );
        });
        let (Ok(mut consent), Some(until)) = (consent, reader.date(day)) else {
            continue;
        };
        if until > latest && !at_base {
            let message = format!("consent may last at most {CONSENT_MAX_DAYS} days");
            reader.reject(
                day,
                "invalid-consent",
                message,
                format!("write {latest} or earlier"),
            );
        }
        if until < today && !at_base {
            let message = format!("the consent to {} ended on {until}", token.as_str());
            let warning = Diagnostic::new("expired-consent", message).at(&token.at);
            reader.warn(warning.hint("remove the line"));
        }
        consent.until = Some(until);
        consents.push(token.locate(consent));
    }
    consents
}
