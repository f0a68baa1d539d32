//! The form in which the probe sends a write: one that shows no row, whether or not it is stored.

use std::sync::Arc;

use super::WaveRunner;
use super::sending::PreparedWrite;
use crate::model::{
    Filter, Grant, GroupWrite, Names, RightsWrite, StoredRights, Tables, UserWrite, Write,
};

impl WaveRunner<'_, '_> {
    /// A write that moves no one is its own trial.
    pub(super) fn trial(&self, sending: &PreparedWrite) -> Write {
        let mut write = sending.write.clone();
        match &mut write {
            _ if !sending.moves => {}
            Write::CreateGroup(group) => group.rights.desks = Some(Names::new()),
            // Without their groups' filters, their own grants could show more; so these show nothing.
            Write::CreateUser(user) => {
                user.groups = Some(Names::new());
                user.rights.desks = Some(Names::new());
                user.rights.tables = shut(&sending.write);
            }
            _ => return self.shutting(sending).unwrap_or(write),
        }
        write
    }

    /// An existing holder keeps their lists, since leaving a group can show more, and is only shut
    /// on the tables that the write filters.
    fn shutting(&self, sending: &PreparedWrite) -> Option<Write> {
        let (holder, planned) = sending.write.rights()?;
        let contents = &self.site.contents;
        // What they had before the run is no longer safe once a write has changed it.
        let before = contents.state.rights(&holder);
        let before = before.filter(|_| !self.altered.contains(&holder))?;
        let shutting = |others: &Tables| {
            let tables = others.clone().into_iter().chain(shut(&sending.write)?);
            let rights = RightsWrite {
                tables: Some(tables.collect()),
                ..RightsWrite::default()
            };
            let write = match sending.write.clone() {
                Write::UpdateUser(user) => Write::UpdateUser(UserWrite {
                    groups: None,
                    rights,
                    ..user
                }),
                Write::UpdateGroup(group) => Write::UpdateGroup(GroupWrite { rights, ..group }),
                _ => return None,
            };
            let can_be_sent = StoredRights::of(&write, &contents.catalogue, &contents.ids).is_ok();
            can_be_sent.then_some(write)
        };
        let known = before.tables.known().into_iter();
        known.chain(&planned.tables).find_map(shutting)
    }
}

/// The write's filtered grants, each with a contradiction added on a column that it filters.
pub(super) fn shut(write: &Write) -> Option<Tables> {
    let emptied = |grant: &Grant| {
        let column = &grant.filters.iter().next()?.column;
        let contradiction = Filter::contradiction(column);
        Some(Arc::new(Grant {
            filters: grant.filters.iter().cloned().chain(contradiction).collect(),
            export: false,
            show_unlinked: false,
            expires: None,
            ..grant.clone()
        }))
    };
    let tables = write.rights()?.1.tables.iter().flatten();
    let tables = tables.filter_map(|(label, grant)| Some((label.clone(), emptied(grant)?)));
    Some(tables.collect()).filter(|tables: &Tables| !tables.is_empty())
}
