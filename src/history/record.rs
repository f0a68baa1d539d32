//! From one read of a tenant to the lines that it adds to the tenant's file. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::line::{AgreedChanges, Line, Replay, SettingChange, Source};
use super::own_writes::explained;
use super::seen::{About, Holdings, Seen, SeenUser, Status};
use crate::model::{
    Agreed, Commit, GrantForm, Grants, GroupKind, LiveTenant, Login, TenantContents, TenantKey,
};
use crate::observe::Observation;

/// One read of one tenant, and what the run knows about it.
pub struct Record {
    /// `None` keeps the key that the file has.
    key: Option<TenantKey>,
    found: Found,
    /// `None` leaves the agreed values as they are.
    pub agreed: Option<Agreed>,
    pub settings: Vec<SettingChange>,
    /// Whether it comes so soon after a write that it may not show it.
    pub may_lag: bool,
    /// Whether nothing is left to send.
    pub finished: bool,
    /// The people whom the run is about to remove, so that no later read can tell of them.
    pub leaving: Vec<Login>,
}

enum Found {
    Whole {
        seen: Seen,
        hides_grants: bool,
    },
    /// The list of users, without the groups and tables that give it its meaning.
    Logins(Seen),
    /// Its entry in the list of tenants.
    Listed(About),
    Deleted,
}

impl Record {
    /// `contents` are `None` if nothing was read inside the tenant.
    pub fn of(key: &TenantKey, live: &LiveTenant, contents: Option<&TenantContents>) -> Self {
        let about = About::of(live);
        // Every tenant has an admin group, so with no group but the provider's they were not read.
        let has_groups = |contents: &TenantContents| {
            let mut groups = contents.state.groups.values();
            groups.any(|group| group.kind != GroupKind::Provider)
        };
        let found = match contents {
            Some(contents) if !has_groups(contents) || live.gap.is_some() => {
                let logins = contents.state.users.keys();
                Found::Logins(Seen {
                    about: Some(about),
                    users: logins.map(|l| (l.clone(), SeenUser::unread())).collect(),
                    ..Seen::default()
                })
            }
            Some(contents) => {
                let formats = contents.grant_formats;
                Found::Whole {
                    seen: Seen::of(about, contents),
                    hides_grants: [formats.groups, formats.users]
                        .contains(&Some(GrantForm::Hidden)),
                }
            }
            None => Found::Listed(about),
        };
        Self::new(Some(key.clone()), found)
    }

    pub fn of_read(key: &TenantKey, read: &Observation) -> Self {
        Self::of(key, &read.live, read.contents_if_read())
    }

    pub fn deleted() -> Self {
        Self::new(None, Found::Deleted)
    }

    fn new(key: Option<TenantKey>, found: Found) -> Self {
        Self {
            key,
            found,
            agreed: None,
            settings: Vec::new(),
            may_lag: false,
            finished: false,
            leaving: Vec::new(),
        }
    }

    /// For a read of the whole tenant, whether it includes the datamarts.
    pub(super) fn has_datamarts(&self) -> Option<bool> {
        match &self.found {
            Found::Whole { seen, .. } => Some(seen.datamarts.is_some()),
            Found::Logins(_) | Found::Listed(_) | Found::Deleted => None,
        }
    }

    /// No line at all, if the file says all of this already. `commit` is the run's own.
    pub(super) fn lines(self, past: Replay, at: Timestamp, commit: Option<&Commit>) -> Vec<Line> {
        let Some(key) = self.key.or(past.key.clone()) else {
            return Vec::new();
        };
        let line = |source| Line::new(at, key.clone(), source);
        let hides_grants = matches!(self.found, Found::Whole { hides_grants, .. } if hides_grants);
        let shows_all = matches!(self.found, Found::Whole { .. } | Found::Deleted);
        let now = self.found.with_the_rest_of(&past.seen, self.leaving);

        let mut own = line(Source::Apply);
        let (mut first, mut console) = (line(Source::FirstSeen), line(Source::Console));
        if past.seen.about.is_none() || past.seen.extent() < now.extent() {
            let is_own = past.created && self.may_lag;
            let line = if is_own { &mut own } else { &mut first };
            line.seen = past.seen.changes_to(&now);
        } else if now != past.seen {
            let mut known = explained(&past.seen, &now, &past.sending);
            own.seen = past.seen.changes_to(&known);
            let applied = known.clone();
            known.fill_unread(&now);
            known.each_holder(&now, |old, new| follow_readability(old, new, hides_grants));
            first.seen = applied.changes_to(&known);
            console.seen = known.changes_to(&now);
        }
        own.commit = past.sender.filter(|_| own.has_news());
        if !self.settings.is_empty() {
            (own.settings, own.commit) = (self.settings, commit.cloned());
        }
        let mut lines = vec![own, first, console];
        lines.retain(|line| line.has_news() || !line.settings.is_empty());

        // This goes on the last line, so that a write which is cut short claims nothing too early.
        let agreed = self.agreed.as_ref();
        let mut last = lines.pop().unwrap_or_else(|| line(Source::Apply));
        last.agreed =
            agreed.and_then(|new| AgreedChanges::between(past.baseline.agreed.as_ref(), new));
        let is_shown = shows_all || !past.sending.iter().any(|sent| sent.write().is_some());
        last.shown = is_shown && !self.may_lag && !past.sending.is_empty();
        last.finished = self.finished && !past.baseline.sent_writes.is_empty();
        if last != line(Source::Apply) || past.key.as_ref() != Some(&key) {
            lines.push(last);
        }
        lines
    }
}

/// Grants that become known were not edited for that. Nor were those that become unknown on a
/// server that shows none, since only a lost receipt can cause it.
fn follow_readability(old: &mut Holdings, new: &Holdings, hides_grants: bool) {
    let is_lost = hides_grants && new.tables == Grants::Unknown;
    if old.tables == Grants::Unknown || is_lost || old.tables == new.tables {
        old.take_tables(new);
    }
}

impl Found {
    /// The tenant as it is now, with each part that was not read as it was last seen.
    fn with_the_rest_of(self, old: &Seen, leaving: Vec<Login>) -> Seen {
        match self {
            Self::Whole { mut seen, .. } => {
                seen.fill_unread(old);
                seen
            }
            Self::Logins(seen) if old.product.is_none() => seen,
            Self::Logins(Seen { about, users, .. }) => {
                let mut seen = old.clone();
                seen.about = about;
                for login in leaving {
                    seen.users.entry(login).or_insert_with(SeenUser::unread);
                }
                seen.users.retain(|login, _| users.contains_key(login));
                seen.drop_dangling();
                seen
            }
            Self::Listed(about) => Seen {
                about: Some(about),
                ..old.clone()
            },
            Self::Deleted => Seen {
                about: old.about.clone().map(|about| About {
                    status: Status::Deleted,
                    ..about
                }),
                product: old.product.clone(),
                datamarts: old.datamarts.as_ref().map(|_| BTreeMap::new()),
                ..Seen::default()
            },
        }
    }
}
