//! Takes back what a write gave, where the server did not store the grants that went with it.

use futures_util::future::join_all;
use itertools::Itertools;

use super::WaveRunner;
use super::send::Sender;
use super::sending::PreparedWrite;
use crate::access::some_of;
use crate::apply::Stop;
use crate::model::{
    Diagnostic, GroupKind, GroupWrite, Holder, Login, Name, Names, RightsWrite, User, UserWrite,
    Write,
};
use crate::plan::{Step, WriteResult};
use crate::receipts::Earlier;

pub(super) const DROPPED_HINT: &str =
    "this server seems to ignore `tables`: ask HorusBI support before you apply again";

/// A write whose grants did not stick.
pub(super) struct Dropped<'a> {
    pub sending: &'a PreparedWrite,
    /// An existing holder's grants did change, and lost a filter on the way. Then not even the
    /// desks that they had before are safe.
    pub unfiltered: bool,
}

impl WaveRunner<'_, '_> {
    /// It goes ahead even after an interruption.
    pub(super) async fn contain(&mut self, dropped: &[Dropped<'_>]) -> Stop {
        let holder = |dropped: &Dropped| Some(dropped.sending.write.rights()?.0);
        let holders = dropped.iter().filter_map(holder).sorted().collect_vec();
        let message = format!(
            "the API accepted the grants of {} and did not store them",
            some_of(holders.iter())
        );
        self.run
            .log
            .fail(Diagnostic::new("filters-dropped", message).hint(DROPPED_HINT));

        let (mut undoings, mut exposed) = (Vec::new(), Vec::new());
        for dropped in dropped {
            let Some(holder) = holder(dropped) else {
                continue;
            };
            // A trial stands for its planned write, and one that is ignored has shut no one out.
            if dropped.sending.what.is_none() {
                let step = Step::Write(dropped.sending.write.clone());
                self.run.log.record(step, WriteResult::Failed);
                self.begun.remove(&holder);
            }
            let stripping = self.stripping(&holder).filter(|_| dropped.unfiltered);
            // A group's members may have desks from elsewhere.
            if dropped.unfiltered && (stripping.is_none() || holder.group().is_some()) {
                exposed.push(holder.clone());
            }
            let undoing = stripping.or_else(|| self.undoing(&holder, dropped.sending));
            undoings.extend(undoing.map(|write| (holder, write)));
        }
        let mut sender = Sender::new(self.run, self.site);
        sender.writer = sender.writer.uncancellable();
        let results = join_all(undoings.iter().map(|(_, write)| sender.send(write))).await;
        let mut shut = Vec::new();
        for ((holder, _), result) in undoings.into_iter().zip(results) {
            match result {
                Ok(_) => shut.push(holder),
                Err(error) => {
                    self.run
                        .log
                        .cannot(format_args!("take the desks of {holder} away"), &error);
                    exposed.push(holder);
                }
            }
        }
        if !shut.is_empty() {
            let message = format!(
                "groups and desks were taken away from {}, who had them without their filters",
                shut.iter().sorted().format(", ")
            );
            let problem = Diagnostic::new("access-withdrawn", message);
            self.run
                .log
                .fail(problem.hint("apply gives them back once the filters are stored"));
        }
        if !exposed.is_empty() {
            let exposed = exposed.iter().sorted().dedup().format(", ");
            let message = format!("rows may be exposed now, for lack of the filters of {exposed}");
            let hint = "set those filters, or remove those people's groups and desks, in HEC now";
            self.run
                .log
                .fail(Diagnostic::new("exposed", message).hint(hint));
        }
        Stop
    }

    /// Any subset of a wave is safe, so it is enough to undo the write's move. Emptying the lists
    /// instead could widen: someone who leaves a group leaves its filters too.
    fn undoing(&self, holder: &Holder, sending: &PreparedWrite) -> Option<Write> {
        let (_, sent) = sending.write.rights().filter(|_| sending.moves)?;
        let contents = &self.site.contents;
        Some(match holder {
            Holder::Group(label) => {
                let had = |desk: &&Name| {
                    let id = contents.catalogue.desks.get(desk);
                    id.is_some_and(|id| sending.desks_before.contains(id))
                };
                let desks = sent.desks.as_ref()?.iter().filter(had).cloned();
                with_desks(label, desks.collect())
            }
            Holder::User(login) => {
                let new = User::default();
                let old = contents.state.users.get(login);
                let old = old.filter(|_| sending.earlier != Earlier::Nothing);
                let User { groups, rights, .. } = old.unwrap_or(&new);
                let groups = groups.iter().filter(|label| self.is_ordinary(label));
                let sent_groups = sending.rights.lists.groups.as_ref();
                let rights = RightsWrite {
                    desks: sent.desks.as_ref().map(|_| rights.desks.clone()),
                    hide_apps: sent.hide_apps.as_ref().map(|_| rights.hide_apps.clone()),
                    tables: None,
                };
                with_lists(
                    login,
                    sent_groups.map(|_| groups.cloned().collect()),
                    rights,
                )
            }
        })
    }

    /// The write that leaves a holder no desk, if the manifests own all that gives them one.
    fn stripping(&self, holder: &Holder) -> Option<Write> {
        let spec = &self.run.declared.spec;
        match holder {
            Holder::Group(label) => {
                let (_, group) = spec.group_called(label)?;
                let owned = group.rights.desks.is_some();
                owned.then(|| with_desks(label, Names::new()))
            }
            Holder::User(login) => {
                let user = spec.users.get(login)?;
                let protect = &self.run.applier.surveyor.desired().protect;
                let can_leave = |label| self.is_ordinary(label) && !protect.group(label);
                let live = self.site.contents.state.users.get(login);
                let owned = user.groups.is_some()
                    && user.rights.desks.is_some()
                    && live.is_none_or(|live| live.groups.iter().all(can_leave));
                owned.then(|| with_lists(login, Some(Names::new()), only(Names::new())))
            }
        }
    }

    fn is_ordinary(&self, group: &Name) -> bool {
        let group = self.site.contents.state.groups.get(group);
        group.is_some_and(|group| group.kind == GroupKind::Ordinary)
    }
}

fn only(desks: Names) -> RightsWrite {
    RightsWrite {
        desks: Some(desks),
        ..RightsWrite::default()
    }
}

fn with_desks(group: &Name, desks: Names) -> Write {
    Write::UpdateGroup(GroupWrite {
        label: group.clone(),
        name: None,
        rights: only(desks),
    })
}

fn with_lists(login: &Login, groups: Option<Names>, rights: RightsWrite) -> Write {
    Write::UpdateUser(UserWrite {
        login: login.clone(),
        name: None,
        password: None,
        groups,
        rights,
    })
}
