//! Finds the rights that came back with new users, and chooses what to do about them.
//!
//! The API keeps the rights of someone who is removed, and gives them back when they are added
//! again. No read shows those rights until then, so no plan can.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use jiff::ToSpan;
use jiff::civil::Date;

use crate::access::{Side, Viewer};
use crate::model::{
    Catalogue, DatamartGrant, Grant, Grants, Holder, Login, Name, Rights, State, User, UserWrite,
    Write,
};

#[derive(Clone, Debug, PartialEq)]
pub enum OldRight {
    /// The admin group or one of the provider's, which no write takes away.
    Group(Name),
    DatamartOwner(Name),
    DatamartGrant {
        datamart: Name,
        table: Name,
    },
    /// Under `ignore: [tables]`, grants that show more than the plan did.
    WiderGrants,
}

#[derive(Debug, Default)]
pub struct OldRights {
    /// Those who end as the plan showed only if they are removed again.
    pub to_remove: BTreeMap<Login, OldRight>,
    /// The old datamart grants of the others, each with the write that cancels it.
    pub to_cancel: Vec<(Login, OldRight, Write)>,
    /// Those whose own grants were not sent, and cannot be read.
    pub unknown: Vec<Login>,
}

impl OldRights {
    /// `found` is read just after the creations, and `after` is where the plan leads.
    pub fn find(
        created: &[UserWrite],
        found: &State,
        after: &State,
        catalogue: &Catalogue,
        today: Date,
    ) -> Self {
        let mut old = Self::default();
        let side = Side::new(after);
        for sent in created {
            let login = &sent.login;
            let (Some(user), Some(planned)) = (found.users.get(login), after.users.get(login))
            else {
                continue;
            };
            let was_sent = |label: &&Name| sent.groups.as_ref().is_some_and(|g| g.contains(*label));
            if let Some(label) = user.groups.iter().find(|label| !was_sent(label)) {
                old.to_remove
                    .insert(login.clone(), OldRight::Group(label.clone()));
            } else if sent.rights.tables.is_none() && user.rights.tables == Grants::Unknown {
                old.unknown.push(login.clone());
            } else if sent.rights.tables.is_none() && user.rights.tables != Grants::default() {
                let tables = user.rights.tables.clone();
                let with_old = User {
                    rights: Rights {
                        tables,
                        ..planned.rights.clone()
                    },
                    ..planned.clone()
                };
                let mut viewer = Viewer::new(catalogue, today);
                let [seen, most] = [&with_old, planned].map(|user| viewer.view(&side, login, user));
                if !viewer.within(&seen, &most) {
                    old.to_remove.insert(login.clone(), OldRight::WiderGrants);
                }
            }
        }

        let created: HashSet<&Login> = created.iter().map(|sent| &sent.login).collect();
        for (label, datamart) in &found.datamarts {
            let planned = after.datamarts.get(label).map(|planned| &planned.owners);
            let is_old =
                |l: &&Login| created.contains(l) && planned.is_none_or(|p| !p.contains(*l));
            for login in datamart.owners.iter().filter(is_old) {
                old.to_remove
                    .insert(login.clone(), OldRight::DatamartOwner(label.clone()));
            }
        }
        for (key, held) in Side::datamart_grants(found) {
            if let Holder::User(login) = key.holder
                && created.contains(login)
                && !old.to_remove.contains_key(login)
                && held.grant.holds_on(today)
                && catalogue.tables.get(key.table).is_some()
            {
                let (datamart, table) = (key.datamart.clone(), key.table.clone());
                let write = Write::GrantInDatamart {
                    datamart: datamart.clone(),
                    holder: key.holder.clone(),
                    table: table.clone(),
                    grant: cancelled(today),
                };
                let right = OldRight::DatamartGrant { datamart, table };
                old.to_cancel.push((login.clone(), right, write));
            }
        }
        old
    }
}

/// The API cannot delete a datamart grant, but one that has expired counts as absent. It is also a
/// block, so that a server which ignores the date shows less and not more.
fn cancelled(today: Date) -> DatamartGrant {
    DatamartGrant {
        allowed: false,
        grant: Arc::new(Grant {
            // That day is over in every time zone.
            expires: Some(today.saturating_sub(2.days())),
            ..Grant::open()
        }),
    }
}
