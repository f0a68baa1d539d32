//! Grants that are known only from a receipt, and are sent again before anything relies on them.

use foldhash::HashSet;

use super::Arranger;
use crate::model::{Holder, Login, Name, Trust, Write};
use crate::plan::diff::Touched;

impl Arranger<'_> {
    /// A receipt may be out of date. Sending its grants again makes it true, which the rest of the
    /// order needs wherever someone gains access through them.
    pub(super) fn resends(&mut self, touched: &Touched, gainers: &[&Login]) {
        let resolved = self.resolved;
        if !resolved.has_receipts() {
            return;
        }
        let regranted: HashSet<&Name> = touched.regranted_groups().map(|pair| pair.key).collect();
        let users = touched.users.iter().filter(|pair| {
            let both = pair.old.zip(pair.new);
            both.is_none_or(|(old, new)| self.writes.changes_lists(pair.key, old, new))
        });
        let users = users.map(|pair| Holder::User(pair.key.clone()));
        let groups = regranted.iter().copied().cloned().map(Holder::Group);
        let rewritten: HashSet<Holder> = users.chain(groups).collect();
        let mut relied_on = HashSet::default();
        for login in gainers {
            let states = [&*resolved.before, &resolved.after];
            let groups = states
                .into_iter()
                .filter_map(|state| state.users.get(*login));
            let groups = groups.flat_map(|user| &user.groups);
            relied_on.extend(groups.clone().cloned().map(Holder::Group));
            let own = Holder::User((*login).clone());
            let staged =
                !touched.grants.is_empty() || groups.clone().any(|g| regranted.contains(g));
            if staged || !rewritten.contains(&own) {
                relied_on.insert(own);
            }
        }
        for (holder, rights) in resolved.before.holders() {
            let due = match resolved.trust(&holder) {
                None => false,
                Some(Trust::Unconfirmed) => true,
                Some(Trust::Stale) if !rewritten.contains(&holder) => true,
                Some(Trust::Stale | Trust::Fresh) => relied_on.contains(&holder),
            };
            let tables = rights.sendable_tables(self.mixer.catalogue);
            if let Some(tables) = tables.filter(|_| due && resolved.owns_tables(&holder)) {
                let write = Write::tables(resolved.live_holder(&holder), tables.clone());
                self.push(1, write);
                self.order.resent.insert(holder);
            }
        }
    }
}
