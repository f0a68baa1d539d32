//! A write about to be sent, by id and beside what it replaces.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::WaveRunner;
use super::proof::Kind;
use crate::apply::Stop;
use crate::apply::tenant::Site;
use crate::model::{DeskId, Filter, Filters, Holder, StoredGrant, StoredRights, TableId, Write};
use crate::observe::{GrantSource, digest};
use crate::receipts::{Earlier, GrantReceipt, Subject};

#[derive(Clone)]
pub(super) struct PreparedWrite {
    pub write: Write,
    /// The planned write that it completes. A probe completes none.
    pub what: Option<Write>,
    pub rights: StoredRights,
    /// For a user's or a group's own write.
    pub subject: Option<Subject>,
    /// The digest of the SQL text that was shown for the holder.
    pub text_before: Option<String>,
    pub desks_before: BTreeSet<DeskId>,
    pub earlier: Earlier,
    pub receipt: Option<GrantReceipt>,
    /// Whether it changes the holder's groups or desks.
    pub moves: bool,
}

impl PreparedWrite {
    pub fn kind(&self) -> Kind {
        Kind::of_write(&self.write)
    }

    pub fn grants(&self) -> &[StoredGrant] {
        self.rights.grants.as_deref().unwrap_or_default()
    }

    /// Whether it sets a row filter that is not known to be there already.
    pub fn adds_filter(&self) -> bool {
        let earlier = match &self.earlier {
            Earlier::Grants(grants) => filters(grants),
            Earlier::Nothing | Earlier::Unknown => HashMap::default(),
        };
        let sent = filters(self.grants());
        sent.iter()
            .any(|(table, sent)| earlier.get(table) != Some(sent))
    }
}

/// The row filters of each table that has some, in a form that compares by meaning.
pub(super) fn filters(grants: &[StoredGrant]) -> HashMap<TableId, Filters> {
    let filtered = grants.iter().filter(|grant| !grant.filters.is_empty());
    let of = |grant: &StoredGrant| {
        let filters = grant.filters.iter().map(|(column, test)| Filter {
            column: column.to_string().into(),
            test: test.clone(),
        });
        (grant.table, filters.collect())
    };
    filtered.map(of).collect()
}

/// The write that finishes a creation once its user or group exists.
pub(super) fn as_update(write: &Write) -> Write {
    match write.clone() {
        Write::CreateUser(mut user) => {
            user.password = None;
            Write::UpdateUser(user)
        }
        Write::CreateGroup(group) => Write::UpdateGroup(group),
        other => other,
    }
}

impl WaveRunner<'_, '_> {
    pub(super) fn prepare(&mut self, writes: Vec<Write>) -> Result<Vec<PreparedWrite>, Stop> {
        let Site {
            live,
            reading,
            contents,
            ..
        } = &*self.site;
        let evidence = self.run.applier.surveyor.evidence(live);
        let (records, ordinary) = (reading.by_subject(), reading.ordinary_groups());
        let groups: HashMap<_, _> = reading.groups.iter().map(|g| (g.id, g)).collect();
        let mut wave = Vec::with_capacity(writes.len());
        for write in writes {
            let rights = StoredRights::of(&write, &contents.catalogue, &contents.ids);
            let rights = rights.map_err(|why| self.run.log.cannot(&write, &why.into()))?;
            let subject = match (&write, write.rights()) {
                (Write::CreateGroup(group), _) => group.name.clone().map(Subject::NewGroup),
                (_, Some((Holder::Group(label), _))) => {
                    contents.ids.group(&label).ok().map(Subject::Group)
                }
                (_, Some((Holder::User(login), _))) => Some(Subject::User(login)),
                (_, None) => None,
            };
            let creates = matches!(write, Write::CreateUser(_) | Write::CreateGroup(_));
            let before = subject.as_ref().and_then(|s| records.get(s).copied());
            let before = before.filter(|_| !creates);
            let receipt = subject.as_ref().and_then(|s| evidence.receipts.grants(s));
            let belief = match (&subject, before) {
                (Some(Subject::User(login)), Some(live)) => {
                    evidence.of_user(login, live, &ordinary, &self.in_datamarts)
                }
                (Some(Subject::Group(id)), Some(_)) => {
                    groups.get(id).map_or(GrantSource::Unknown, |group| {
                        evidence.of_group(group, &self.in_datamarts)
                    })
                }
                // Created in this run, and not read since.
                _ => GrantSource::Shown(receipt.map_or(&[], |receipt| &receipt.grants)),
            };
            let lists = before.map(|live| live.lists.clone()).unwrap_or_default();
            let member_of = &lists.groups.unwrap_or_default() & &ordinary;
            let desks = lists.desks.unwrap_or_default();
            wave.push(PreparedWrite {
                what: Some(write.clone()),
                moves: differs(&rights.lists.groups, &member_of)
                    || differs(&rights.lists.desks, &desks),
                earlier: match belief {
                    _ if creates => Earlier::Nothing,
                    GrantSource::Shown(grants) | GrantSource::Receipt(grants, _) => {
                        Earlier::Grants(grants.to_vec())
                    }
                    GrantSource::Unknown => Earlier::Unknown,
                },
                text_before: before.and_then(|live| digest(&live.grants)),
                desks_before: desks,
                receipt: receipt.cloned(),
                write,
                rights,
                subject,
            });
        }
        Ok(wave)
    }
}

fn differs<T: PartialEq>(sent: &Option<T>, live: &T) -> bool {
    sent.as_ref().is_some_and(|sent| sent != live)
}
