//! A tenant's plan that sends one part and holds another.

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, chain};

use super::{ConsoleEdit, Fate, is_of_people};
use crate::model::{Diagnostic, Risk};
use crate::plan::{Action, Change, Field, Origin, TenantPlan};

impl TenantPlan {
    /// Takes out of `again`, the plan that follows this one's writes, what this one was not to send.
    /// That is what it held, which undoing another edit may have released, and what is newly held.
    /// A new hold on something that was written stays, since the write was stored in another form.
    pub fn drop_waiting_from(&self, again: &mut Self) {
        let objects = |held| {
            let changes = self.changes.iter().filter(move |c| c.held == held);
            changes.filter_map(Change::target).collect::<HashSet<_>>()
        };
        let (held, sent) = (objects(true), objects(false));
        again.changes.retain(|change| {
            change.target().is_none_or(|object| {
                // The plan of a tenant that could not be read did not know what would be held.
                let was_written = sent.contains(&object) && !self.preview;
                !held.contains(&object) && (was_written || !change.held)
            })
        });
    }

    /// Whether the manifests could take over an edit that is held, and so end the hold.
    pub fn can_pull_held_edits(&self) -> bool {
        let is_drift = |change: &Change| change.held && change.origin == Some(Origin::Drift);
        self.changes.iter().any(is_drift)
    }

    /// The edits that stay under `console_edits: keep`.
    pub fn kept_edits(&self) -> impl Iterator<Item = &Change> {
        let kept = self
            .console_edits
            .iter()
            .filter(|edit| edit.fate == Fate::Kept);
        kept.map(|edit| &edit.change)
    }

    /// Replaces the plan for people by the `part` that is sent and the rest, which is `held`.
    pub(super) fn split(&mut self, part: Self, mut held: Self) {
        let stopping: HashSet<String> = part.held_by().map(Risk::token).collect();
        let known: HashSet<String> = self.risks.iter().map(Risk::token).collect();
        for risk in self.risks.iter_mut().filter(|risk| is_of_people(risk)) {
            risk.holds_only_edits = !stopping.contains(&risk.token());
        }
        let new = part.risks.into_iter();
        (self.risks).extend(new.filter(|risk| !known.contains(&risk.token())));

        let whole = self.changes.extract_if(.., |c| c.target().is_some());
        let mut digests: HashMap<_, _> = whole.map(|c| (c.target(), c.digest())).collect();
        for change in chain(&mut held.changes, &mut held.resends) {
            change.held = true;
            change.accepted_digest = digests.remove(&change.target());
        }
        held.access.iter_mut().for_each(|line| line.held = true);
        self.changes.extend(chain(part.changes, held.changes));
        self.resends.retain(|change| change.target().is_none());
        // Of the grants that are sent again, only those that could not be read are held.
        let left = self
            .console_edits
            .iter()
            .filter(|edit| edit.fate == Fate::Held);
        let left: HashSet<_> = left.map(|edit| edit.change.target()).collect();
        let sent: HashSet<_> = part.resends.iter().map(Change::target).collect();
        held.resends
            .retain(|c| left.contains(&c.target()) && !sent.contains(&c.target()));
        self.resends.extend(chain(part.resends, held.resends));
        self.access = chain(held.access, part.access).collect();
        self.access.sort_by_key(|line| line.comparison.verdict);
        self.steps.waves = part.steps.waves;
        self.steps.safeguards = part.steps.safeguards;
        self.steps.target = part.steps.target;
    }

    /// A change that comes from the manifests may also undo an edit, which is easy to overlook.
    pub(super) fn warn_of_drift_within(&mut self) {
        let is_mixed = |change: &&Change| {
            (change.action, change.origin, change.held)
                == (Action::Update, Some(Origin::Change), false)
        };
        let mixed: HashSet<_> =
            (self.changes.iter().filter(is_mixed).map(Change::target)).collect();
        let label = |field: &Field| match &field.table {
            Some(table) => format!("{table} {}", field.field),
            None => field.field.to_string(),
        };
        for ConsoleEdit { change, fate, .. } in &self.console_edits {
            if *fate == Fate::Undone && mixed.contains(&change.target()) {
                let (object, fields) =
                    (change.object(), change.fields.iter().map(label).join(", "));
                let message = format!(
                    "{object} was also edited in the console, and apply undoes that: {fields}"
                );
                (self.warnings).push(Diagnostic::new("drift", message).at(change.at.as_ref()));
            }
        }
    }
}
