//! Reads again after a write. Reads may lag behind writes, so one that does not show a write is
//! repeated for a few seconds before the write counts as lost.

use std::time::Duration;

use crate::api::{Error, Fault, Reader};
use crate::model::{LiveTenant, Write};
use crate::observe::{self, FunctionsOf, Observation, TenantRecords, only_if};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The pauses between the reads that look for one write. The first read needs none.
#[derive(Default)]
pub struct Rereads {
    waited: Duration,
}

impl Rereads {
    /// How far reads may lag.
    pub const LAG: Duration = Duration::from_secs(4);

    /// Pauses, and returns whether to read again.
    pub async fn wait(&mut self) -> bool {
        self.wait_up_to(Self::LAG).await
    }

    pub async fn wait_up_to(&mut self, limit: Duration) -> bool {
        if self.waited >= limit {
            return false;
        }
        let pause = self.waited.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
        self.waited += pause;
        true
    }
}

/// Returns the first read that `shows` a write, or else the last one.
pub async fn read_until<T>(
    read: impl AsyncFn() -> Result<T, Error>,
    shows: impl Fn(&T) -> bool,
) -> Result<T, Error> {
    let mut rereads = Rereads::default();
    loop {
        let found = read().await?;
        if shows(&found) || !rereads.wait().await {
            return Ok(found);
        }
    }
}

pub(crate) async fn read_again(reader: &Reader, live: &LiveTenant) -> Result<LiveTenant, Error> {
    present(observe::read_again(reader, live).await?)
}

pub(super) fn present(live: Option<LiveTenant>) -> Result<LiveTenant, Error> {
    live.ok_or_else(|| Fault::Inconsistent("the API does not list the tenant".to_owned()).into())
}

/// Some parts of a tenant, such as those that were written to since they were read.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Parts {
    pub tenant: bool,
    pub credentials: bool,
    pub users: bool,
    pub groups: bool,
    pub functions: bool,
    pub datamarts: bool,
}

impl Parts {
    /// Adds the parts that `write` changes.
    pub fn add(&mut self, write: &Write) {
        match write {
            Write::RemoveUser(_) | Write::CreateUser(_) | Write::UpdateUser(_) => self.users = true,
            Write::CreateGroup(_) | Write::UpdateGroup(_) => self.groups = true,
            Write::DeleteGroup(_) => (self.groups, self.users) = (true, true),
            Write::SetFunctions { .. } => self.functions = true,
            Write::SaveDatamart { .. } | Write::GrantInDatamart { .. } => self.datamarts = true,
        }
    }

    /// Reads these parts together, into the records of `observation`. Its contents stay as they are.
    pub async fn read(
        self,
        reader: &Reader,
        observation: &mut Observation,
        functions_of: &FunctionsOf,
    ) -> Result<(), Error> {
        let Observation { live, records, .. } = observation;
        let with_functions = TenantRecords::groups(reader, live, functions_of);
        let (tenant, users, groups, with_functions, credentials, datamarts) = futures_util::try_join!(
            only_if(self.tenant, read_again(reader, live)),
            only_if(self.users, reader.users(live)),
            only_if(self.groups && !self.functions, reader.groups(live)),
            only_if(self.functions, with_functions),
            only_if(self.credentials, reader.credentials(live)),
            only_if(self.datamarts, records.read_datamarts(reader, live)),
        )?;
        let (listed, functions) = with_functions.unzip();
        replace(live, tenant);
        replace(&mut records.users, users);
        replace(&mut records.groups, groups.or(listed));
        replace(&mut records.functions, functions);
        replace(&mut records.credentials, credentials);
        replace(&mut records.datamarts, datamarts.map(Some));
        Ok(())
    }
}

fn replace<T>(old: &mut T, new: Option<T>) {
    if let Some(new) = new {
        *old = new;
    }
}
