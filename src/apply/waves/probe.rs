//! Finds out, once a run for groups and once for users, and before anyone depends on it, whether the server stores filters.
//!
//! A server that does not know `tables` accepts it and gives the desks without the filters. So one
//! write goes first and is read back. Unless reads show `tables`, it is a trial, with nothing in it
//! that shows a row. Where that does not tell, it is repeated with a false grant, which a server
//! that reads `tables` refuses.

use super::WaveRunner;
use super::contain::{DROPPED_HINT, Dropped};
use super::proof::Kind;
use super::sending::{PreparedWrite, as_update};
use super::trial::shut;
use crate::apply::Stop;
use crate::apply::tenant::Site;
use crate::model::{Diagnostic, Tables, Trust, Write};
use crate::observe::GrantForm;
use crate::receipts::Earlier;

impl WaveRunner<'_, '_> {
    /// Leaves in `wave` what is still to be sent.
    pub(super) async fn probe(
        &mut self,
        wave: &mut Vec<PreparedWrite>,
        later: &[Vec<Write>],
    ) -> Result<(), Stop> {
        for kind in Kind::BOTH {
            self.probe_kind(kind, wave, later).await?;
        }
        Ok(())
    }

    async fn probe_kind(
        &mut self,
        kind: Kind,
        wave: &mut Vec<PreparedWrite>,
        later: &[Vec<Write>],
    ) -> Result<(), Stop> {
        let guards = &self.run.applier.guards;
        let keeps_filters = || guards.proof.keeps_filters(kind);
        let must_probe = keeps_filters().is_none() && self.choose(kind, wave, later).is_some();
        let _turn = match must_probe {
            true => Some(guards.probing.lock().await),
            false => None,
        };
        // A new user who is refused proves nothing, so another takes their place.
        while keeps_filters().is_none() {
            let Some((index, trial)) = self.choose(kind, wave, later) else {
                return Ok(());
            };
            let planned = wave.remove(index);
            let is_whole = trial == planned.write;
            let mut first = self.prepare(vec![trial])?;
            if !is_whole {
                first.iter_mut().for_each(|trial| trial.what = None);
            }
            self.send(first.clone()).await?;
            if planned
                .write
                .login()
                .is_some_and(|l| self.left_out.contains(l))
            {
                continue;
            }
            if keeps_filters().is_none() {
                self.try_false_grant(&first).await?;
            }
            if !is_whole {
                let rest = self.prepare(vec![as_update(&planned.write)])?;
                let what = || planned.what.clone();
                wave.extend(rest.into_iter().map(|rest| PreparedWrite {
                    what: what(),
                    ..rest
                }));
            }
            return Ok(());
        }
        if keeps_filters() == Some(true) || !wave.iter().any(PreparedWrite::adds_filter) {
            return Ok(());
        }
        let message = "its filters are not sent, since the API ignored those of another tenant";
        Err(self
            .run
            .log
            .fail(Diagnostic::new("filters-dropped", message).hint(DROPPED_HINT)))
    }

    /// The write to send first, and in what form.
    fn choose(
        &self,
        kind: Kind,
        wave: &[PreparedWrite],
        later: &[Vec<Write>],
    ) -> Option<(usize, Write)> {
        let filtering = wave
            .iter()
            .enumerate()
            .filter(|(_, s)| s.kind() == kind && s.adds_filter());
        let least_felt = |(_, sending): &(usize, &PreparedWrite)| match sending.write {
            Write::CreateGroup(_) => 0,
            _ if !sending.moves => 1,
            Write::CreateUser(_) => 2,
            _ => 3,
        };
        let trial = |(index, sending)| (index, self.trial(sending));
        match self.forms.expected(kind) {
            // Every write is read back, so one stored filter of either kind saves a round trip.
            GrantForm::Structured
                if Kind::BOTH
                    .iter()
                    .any(|k| self.proof().keeps_filters(*k).is_some()) =>
            {
                None
            }
            // This server knows `tables`, so no write is spent on it. One still goes alone, so that
            // at worst one person has to be undone, and not all.
            GrantForm::Structured => {
                let can_expose = |each| least_felt(&each) > 1;
                let is_needed = filtering.clone().any(can_expose) && filtering.clone().count() > 1;
                let (index, first) = filtering.min_by_key(least_felt).filter(|_| is_needed)?;
                Some((index, first.write.clone()))
            }
            // A blind resend may leave the text as it is, and so prove nothing.
            GrantForm::Text => filtering
                .filter(|(_, sending)| sending.moves || sending.earlier != Earlier::Unknown)
                .min_by_key(least_felt)
                .map(trial),
            GrantForm::Hidden if self.has_precedent(kind) => None,
            GrantForm::Hidden => (filtering.min_by_key(least_felt).map(trial)).or_else(|| {
                self.on_new_group(wave, later)
                    .filter(|_| kind == Kind::Group)
            }),
        }
    }

    /// A new group can try a later wave's filter, and spare a group with members the trial.
    fn on_new_group(&self, wave: &[PreparedWrite], later: &[Vec<Write>]) -> Option<(usize, Write)> {
        let index = wave.iter().position(|s| self.creates_owned_group(s))?;
        let mut trial = self.trial(wave.get(index)?);
        if let Write::CreateGroup(group) = &mut trial {
            let mut of_groups = later
                .iter()
                .flatten()
                .filter(|w| Kind::of_write(w) == Kind::Group);
            group.rights.tables = Some(of_groups.find_map(shut)?);
        }
        Some((index, trial))
    }

    /// Under `ignore`, a trial's grant that an interrupted run leaves would stay for good.
    fn creates_owned_group(&self, sending: &PreparedWrite) -> bool {
        let Write::CreateGroup(group) = &sending.write else {
            return false;
        };
        let spec = self.run.declared.spec.groups.get(&group.label);
        spec.is_some_and(|spec| spec.rights.tables.is_some())
    }

    /// Whether a holder of this kind here has a filter that an earlier run saw through.
    fn has_precedent(&self, kind: Kind) -> bool {
        let contents = &self.site.contents;
        contents.state.holders().any(|(holder, rights)| {
            let mut grants = rights.tables.known().into_iter().flat_map(Tables::values);
            Kind::of(&holder) == kind
                && grants.any(|grant| !grant.filters.is_empty())
                && contents.from_receipt.get(&holder) != Some(&Trust::Unconfirmed)
        })
    }

    async fn try_false_grant(&mut self, sent: &[PreparedWrite]) -> Result<(), Stop> {
        let updates = sent.iter().map(|sending| as_update(&sending.write));
        for (sent, update) in sent.iter().zip(self.prepare(updates.collect())?) {
            if !self.refuses_false_grant(sent).await? {
                let subject = update.subject;
                self.run.note(
                    &self.site.live,
                    self.ignored(&PreparedWrite {
                        subject,
                        ..sent.clone()
                    }),
                );
                // It had no trial form, and went whole.
                if sent.moves {
                    let dropped = Dropped {
                        sending: sent,
                        unfiltered: false,
                    };
                    return Err(self.contain(&[dropped]).await);
                }
                let message =
                    "the API accepted a grant on a table that does not exist, so no filter is sent";
                let problem = Diagnostic::new("filters-dropped", message);
                return Err(self.run.log.fail(problem.hint(DROPPED_HINT)));
            }
        }
        Ok(())
    }

    /// Repeats a write that has landed, with a false grant, and learns from the answer.
    pub(super) async fn refuses_false_grant(&mut self, sent: &PreparedWrite) -> Result<bool, Stop> {
        let mut update = as_update(&sent.write);
        // A provider's group would be refused too, and pass for proof.
        if let Write::UpdateUser(user) = &mut update {
            user.groups = None;
        }
        let Site { live, contents, .. } = &*self.site;
        let writer = self.run.writer.uncancellable();
        let refuses = writer.refuses_false_grant(live, &contents.catalogue, &contents.ids, &update);
        let refuses = refuses.await;
        let refuses =
            refuses.map_err(|e| self.run.log.cannot("test whether filters are stored", &e))?;
        self.proof().learn(sent.kind(), refuses);
        Ok(refuses)
    }
}
