//! Writes to the scratch tenant, and reads that are known to be no older than those writes.
//!
//! Reads may lag, so a read that shows no change proves nothing by itself. Each look therefore
//! first makes a harmless change that every form of the API shows, and waits for it.

use std::time::{Duration, Instant};

use super::scratch::{Scratch, no_rights};
use super::settings::Settings;
use crate::api::{
    Api, Cancel, Error, Fault, GroupRecord, RawWrite, Reader, RightsRecord, UserRecord, Writer,
};
use crate::apply::Rereads;
use crate::model::{GroupId, HolderKind, LiveTenant, Login, Name, StoredRights};
use crate::observe::{FunctionsOf, Parts, TenantRecords};

const PAUSE: Duration = Duration::from_millis(100);

pub(super) enum Stop {
    Failed(Error),
    /// No read showed a write in time.
    NotShown,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Writes<'a> {
    pub scratch: &'a Scratch,
    pub tenant: &'a LiveTenant,
    pub reader: Reader,
    pub writer: Writer,
    /// The name that this run's group is created with.
    pub name: Name,
    pub group: Option<GroupId>,
    pub may_have_group: bool,
    pub may_have_user: bool,
    /// The tenant's own settings as they were, once they may have been changed.
    pub old_settings: Option<Settings>,
    /// Whether a write that was refused has shown all the same.
    pub has_stored_refusal: bool,
    /// What the latest looks changed: the number in the group's name, and the user's membership.
    renames: usize,
    pub is_member: bool,
    /// How long reads get to show a write.
    pub limit: Duration,
    longest_lag: Duration,
}

impl<'a> Writes<'a> {
    pub fn new(api: &Api, cancel: Cancel, scratch: &'a Scratch, name: String) -> Self {
        Self {
            scratch,
            tenant: &scratch.tenant,
            reader: api.reader(),
            writer: api.writer(cancel),
            name: name.into(),
            group: None,
            may_have_group: false,
            may_have_user: false,
            old_settings: None,
            has_stored_refusal: false,
            renames: 0,
            is_member: false,
            limit: Rereads::LAG,
            longest_lag: Duration::ZERO,
        }
    }

    pub fn lag_in_words(&self) -> String {
        match self.longest_lag.as_secs_f64() {
            0.0 => "The first read after each write showed it.".to_owned(),
            lag => format!("Reads lag by up to {lag:.1} s, and `apply` waits for four."),
        }
    }

    pub fn login(&self) -> &'a str {
        self.scratch.login.as_str()
    }

    /// Reads until `read` finds what a write has just done.
    pub async fn wait_for<T>(
        &mut self,
        read: impl AsyncFn(&Self) -> Result<Option<T>, Error>,
    ) -> Result<T, Stop> {
        let (written, mut waited) = (Instant::now(), Duration::ZERO);
        loop {
            if let Some(shown) = read(self).await? {
                self.longest_lag = self.longest_lag.max(waited);
                return Ok(shown);
            } else if waited >= self.limit {
                return Err(Stop::NotShown);
            }
            self.writer.pause(PAUSE).await?;
            waited = written.elapsed();
        }
    }

    pub async fn people(&self) -> Result<TenantRecords, Error> {
        let (mut records, nobody) = (TenantRecords::default(), FunctionsOf::Nobody);
        records
            .read(&self.reader, self.tenant, Parts::people(), &nobody)
            .await?;
        Ok(records)
    }

    pub async fn user(&self) -> Result<Option<UserRecord>, Error> {
        self.user_named(&self.scratch.login).await
    }

    async fn user_named(&self, login: &Login) -> Result<Option<UserRecord>, Error> {
        let mut users = self.reader.users(self.tenant).await?.into_iter();
        Ok(users.find(|user| Login::new(&user.login) == *login))
    }

    /// The removal is refused if the user is gone already, so the read decides.
    pub async fn remove(&mut self, login: &str) -> Result<(), Stop> {
        let refused = refusal(self.send(RawWrite::RemoveUser(login)).await)?;
        let login = Login::new(login);
        let is_gone = async |own: &Self| Ok(own.user_named(&login).await?.is_none().then_some(()));
        let gone = self.wait_for(is_gone).await;
        gone.map_err(|stop| refused.map_or(stop, Stop::Failed))
    }

    /// Takes the user's rights first, since they would return if the user were ever added again.
    pub async fn remove_for_good(&mut self, login: &str) -> Result<(), Stop> {
        refusal(self.send(RawWrite::UpdateUser(login, &no_rights())).await)?;
        self.remove(login).await
    }

    /// The oldest, should a creation have been sent twice.
    pub async fn group_named(&self, name: &Name) -> Result<Option<GroupRecord>, Error> {
        let groups = self.reader.groups(self.tenant).await?.into_iter();
        Ok(groups
            .filter(|group| group.name == *name)
            .min_by_key(|group| group.id))
    }

    pub async fn find_group(&mut self) -> Result<GroupRecord, Stop> {
        let group = self
            .wait_for(async |own| own.group_named(&own.name).await)
            .await?;
        self.group = Some(group.id);
        Ok(group)
    }

    pub async fn send(&self, write: RawWrite<'_>) -> Result<Option<u64>, Error> {
        self.writer.write_raw(self.tenant, write).await
    }

    /// Updates this run's group or user.
    pub async fn update(&self, kind: HolderKind, rights: &StoredRights) -> Result<(), Error> {
        let write = match kind {
            HolderKind::Group => {
                RawWrite::UpdateGroup(self.group.unwrap_or_default(), None, rights)
            }
            HolderKind::User => RawWrite::UpdateUser(self.login(), rights),
        };
        self.send(write).await.map(drop)
    }

    /// The rights of this run's group or user, after every write so far.
    pub async fn look(&mut self, kind: HolderKind) -> Result<RightsRecord, Stop> {
        let (group, mut rights) = (self.group.unwrap_or_default(), StoredRights::default());
        let (answer, shown);
        if kind == HolderKind::Group {
            self.renames += 1;
            let name = Name::from(format!("{} {}", self.name, self.renames));
            answer = refusal(
                self.send(RawWrite::UpdateGroup(group, Some(&name), &rights))
                    .await,
            )?;
            let renamed = async |own: &Self| Ok(own.group_named(&name).await?.map(|g| g.rights));
            shown = self.wait_for(renamed).await;
        } else {
            self.is_member = !self.is_member;
            rights.lists.groups = Some(self.is_member.then_some(group).into_iter().collect());
            answer = refusal(self.update(kind, &rights).await)?;
            let moved = async |own: &Self| {
                let rights = own.user().await?.map(|user| user.rights);
                Ok(rights.filter(|rights| is_in(rights, group) == own.is_member))
            };
            shown = self.wait_for(moved).await;
        }
        match answer {
            None => shown,
            Some(error) => {
                self.has_stored_refusal |= shown.is_ok();
                Err(error.into())
            }
        }
    }
}

pub(super) fn is_in(rights: &RightsRecord, group: GroupId) -> bool {
    rights.lists.groups.iter().any(|all| all.contains(&group))
}

/// The API's refusal of a write, or `None` if it accepted it. Any other failure is an error.
pub(super) fn refusal<T>(answer: Result<T, Error>) -> Result<Option<Error>, Error> {
    match answer {
        Err(error) if !matches!(error.fault, Fault::Refused(_)) => Err(error),
        answer => Ok(answer.err()),
    }
}
