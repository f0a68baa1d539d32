//! What datamarts ask of a wave: their owners first, and receipts that outlast their grants.

use foldhash::HashMap;

use super::WaveRunner;
use super::proof::Kind;
use super::sending::PreparedWrite;
use crate::apply::Stop;
use crate::model::{Holder, Write};
use crate::observe::GrantForm;
use crate::receipts::Subject;

/// A wave in the turns that it is sent in. Only one that creates both a datamart and its first
/// owner has several: removals free a seat for the owner, who must exist to be named.
pub(super) fn in_turns(wave: &[Write]) -> [Vec<&Write>; 3] {
    let turn = |write: &Write| match write {
        Write::CreateUser(_) => 1,
        Write::SaveDatamart { .. } => 2,
        _ => 0,
    };
    let has_both = [1, 2].map(|n| wave.iter().any(|write| turn(write) == n)) == [true; 2];
    let turn = |write: &Write| if has_both { turn(write) } else { 0 };
    [0, 1, 2].map(|n| wave.iter().filter(|write| turn(write) == n).collect())
}

impl WaveRunner<'_, '_> {
    /// SQL text may list datamart grants too. Notes those of `wave`, and returns the digest of
    /// their holders' text before it.
    pub(super) fn expect_in_text(&mut self, wave: &[PreparedWrite]) -> HashMap<Subject, String> {
        let (contents, stale) = (&self.site.contents, &mut self.site.stale);
        let mut holders = Vec::new();
        for sending in wave {
            let Write::GrantInDatamart { holder, table, .. } = &sending.write else {
                continue;
            };
            let (subject, is_stale) = match holder {
                Holder::Group(label) => (
                    contents.ids.group(label).map(Subject::Group).ok(),
                    &mut stale.groups,
                ),
                Holder::User(login) => (Some(Subject::User(login.clone())), &mut stale.users),
            };
            if let Some((subject, table)) = subject.zip(contents.catalogue.tables.get(table)) {
                self.in_datamarts.add(subject.clone(), table.id);
                if self.forms.seen(Kind::of(holder)) == Some(GrantForm::Text) {
                    *is_stale = true;
                    holders.push(subject);
                }
            }
        }
        if holders.is_empty() {
            return HashMap::default();
        }
        let mut digests = self.site.reading.digests();
        holders
            .iter()
            .filter_map(|holder| digests.remove_entry(holder))
            .collect()
    }

    pub(super) async fn follow_text(
        &mut self,
        before: &HashMap<Subject, String>,
    ) -> Result<(), Stop> {
        if !before.is_empty() {
            self.refresh(true, true).await?;
            let kept = self.run.applier.surveyor.receipts().of(self.site.live.id);
            self.run
                .note(&self.site.live, self.site.reading.follow(before, &kept));
        }
        Ok(())
    }
}
