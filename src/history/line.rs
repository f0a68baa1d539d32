//! One line of a tenant's file, and what the lines so far add up to.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file::FORMAT;
use super::seen::{Changed, Seen, SeenChanges, changed, is_default, update};
use crate::model::{
    Agreed, AgreedValue, Commit, Datamart, Group, Holder, Login, Name, TenantKey, User, Write,
};
use crate::plan::{Action, Kind};

/// Through whom something changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// It was there when it was first read.
    FirstSeen,
    Apply,
    /// Anyone but an `apply` or `upgrade` that uses this history.
    Console,
}

impl Source {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::FirstSeen => "first-seen",
            Self::Apply => "apply",
            Self::Console => "console",
        }
    }
}

/// Something that is about to be sent. It may or may not arrive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sending {
    /// An update of the tenant itself, or its deletion.
    Tenant,
    Template,
    Write(Box<Write>),
}

impl Sending {
    pub(super) fn write(&self) -> Option<&Write> {
        match self {
            Self::Write(write) => Some(write),
            Self::Tenant | Self::Template => None,
        }
    }
}

/// A variable or a credential that an `apply` changed. Its value is never kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingChange {
    pub action: Action,
    pub kind: Kind,
    pub name: Name,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Line {
    pub format: u64,
    pub at: Timestamp,
    pub tenant: TenantKey,
    pub source: Source,
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit: Option<Commit>,
    /// The tenant is new, so earlier lines are about another that had its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub created: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sending: Vec<Sending>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Vec<SettingChange>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen: SeenChanges,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agreed: Option<AgreedChanges>,
    /// What was sent before has shown by now, so a later change is someone else's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: bool,
    /// No `apply` is left half-way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finished: bool,
}

impl Line {
    pub fn new(at: Timestamp, tenant: TenantKey, source: Source) -> Self {
        Self {
            format: FORMAT,
            at,
            tenant,
            source,
            commit: None,
            created: false,
            sending: Vec::new(),
            settings: Vec::new(),
            seen: SeenChanges::default(),
            agreed: None,
            shown: false,
            finished: false,
        }
    }

    /// Whether it comes from a read of the tenant that found something new.
    pub fn has_news(&self) -> bool {
        !is_default(&self.seen)
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AgreedChanges {
    #[serde(skip_serializing_if = "is_default")]
    groups: Changed<Name, AgreedValue<Group>>,
    #[serde(skip_serializing_if = "is_default")]
    users: Changed<Login, AgreedValue<User>>,
    #[serde(skip_serializing_if = "is_default")]
    datamarts: Changed<Name, AgreedValue<Datamart>>,
    /// Whether each of these people is now in [`Agreed::removed`].
    #[serde(skip_serializing_if = "is_default")]
    removed: std::collections::BTreeMap<Login, bool>,
    /// All of [`Agreed::deleted`], if it has changed.
    #[serde(skip_serializing_if = "is_default")]
    deleted: Option<std::collections::BTreeSet<Holder>>,
}

impl AgreedChanges {
    /// `None` if there is nothing to store.
    pub fn between(old: Option<&Agreed>, new: &Agreed) -> Option<Self> {
        let none = Agreed::default();
        let Agreed {
            users,
            groups,
            datamarts,
            removed,
            deleted,
        } = old.unwrap_or(&none);
        let toggled = removed.symmetric_difference(&new.removed);
        (old != Some(new)).then(|| Self {
            groups: changed(groups, &new.groups),
            users: changed(users, &new.users),
            datamarts: changed(datamarts, &new.datamarts),
            deleted: (*deleted != new.deleted).then(|| new.deleted.clone()),
            removed: (toggled.map(|login| (login.clone(), new.removed.contains(login)))).collect(),
        })
    }

    fn apply_to(self, agreed: &mut Agreed) {
        update(&mut agreed.groups, self.groups);
        update(&mut agreed.users, self.users);
        update(&mut agreed.datamarts, self.datamarts);
        if let Some(deleted) = self.deleted {
            agreed.deleted = deleted;
        }
        for (login, is_removed) in self.removed {
            match is_removed {
                true => agreed.removed.insert(login),
                false => agreed.removed.remove(&login),
            };
        }
    }
}

/// What the planner needs of a tenant's history.
#[derive(Debug, Default)]
pub struct Baseline {
    pub agreed: Option<Agreed>,
    /// In order, every write since the last `apply` that finished.
    pub sent_writes: Vec<Write>,
}

/// What a tenant's lines add up to.
#[derive(Default)]
pub(super) struct Replay {
    pub key: Option<TenantKey>,
    /// The time of the last line.
    pub at: Option<Timestamp>,
    pub seen: Seen,
    pub baseline: Baseline,
    /// What was sent and may still show, and the commit that it came from.
    pub sending: Vec<Sending>,
    pub sender: Option<Commit>,
    /// Whether an `apply` created the tenant.
    pub created: bool,
}

impl Replay {
    pub fn add(&mut self, line: Line) {
        if line.created {
            *self = Self::default();
            self.created = true;
        }
        (self.key, self.at) = (Some(line.tenant), Some(line.at));
        self.seen.apply(line.seen);
        if let Some(changes) = line.agreed {
            changes.apply_to(self.baseline.agreed.get_or_insert_default());
        }
        if line.shown {
            self.sending.clear();
        }
        if line.finished {
            self.baseline.sent_writes.clear();
        }
        if !line.sending.is_empty() {
            let writes = line.sending.iter().filter_map(Sending::write);
            self.baseline.sent_writes.extend(writes.cloned());
            self.sending.extend(line.sending);
            self.sender = line.commit;
        }
    }
}

impl FromIterator<Line> for Replay {
    fn from_iter<I: IntoIterator<Item = Line>>(lines: I) -> Self {
        let mut replay = Self::default();
        lines.into_iter().for_each(|line| replay.add(line));
        replay
    }
}
