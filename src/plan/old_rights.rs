//! Finds the rights that came back with new users, and chooses what to do about them.
//!
//! The API keeps the rights of someone who is removed, and gives them back when they are added
//! again. No read shows those rights until then, so no plan can.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;
use jiff::ToSpan;
use jiff::civil::Date;

use super::{NeedsDatamarts, Repair, TenantPlan};
use crate::access::{Side, Viewer, some_of};
use crate::model::{
    Catalogue, DatamartGrant, Diagnostic, Grant, Grants, Holder, Login, Name, RightsWrite, State,
    Tables, TenantContents, TenantSpec, UserWrite, Write,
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
                let mut with_old = planned.clone();
                with_old.rights.tables = user.rights.tables.clone();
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

impl TenantPlan {
    /// Takes over the check of the users whom an earlier run created just before it stopped. The
    /// diff would leave their old rights alone, as it does an admin who was made in the console.
    pub fn check_for_old_rights(
        &mut self,
        logins: &BTreeSet<Login>,
        spec: &TenantSpec,
        contents: &TenantContents,
    ) -> Result<(), NeedsDatamarts> {
        let state = &contents.state;
        let creation = |login: &Login| {
            let (declared, live) = spec.users.get(login).zip(state.users.get(login))?;
            Some(UserWrite {
                login: login.clone(),
                name: None,
                password: None,
                groups: Some(state.ordinary_groups(live)),
                rights: RightsWrite {
                    tables: declared.rights.tables.as_ref().map(|_| Tables::new()),
                    ..RightsWrite::default()
                },
            })
        };
        let created: Vec<_> = logins.iter().filter_map(creation).collect();
        if created.is_empty() {
            return Ok(());
        }
        if !contents.has_datamarts {
            return Err(NeedsDatamarts);
        }
        let logins = || created.iter().map(|user| &user.login);
        let message = format!(
            ": an apply stopped before it could check whether {} came back with old rights",
            some_of(logins())
        );
        let warning = Diagnostic::new("old-rights-unchecked", (&self.key, message));
        self.warnings.push(warning.hint("apply checks them first"));
        let safeguards = &mut self.steps.safeguards;
        for repair in [Repair::CancelOldGrant, Repair::RemoveAgain] {
            let named = safeguards.repairs.entry(repair).or_default();
            named.extend(logins().cloned().map(Holder::User));
        }
        safeguards.unchecked = created;
        Ok(())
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
