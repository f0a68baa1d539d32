//! Reads again after a write. Reads may lag behind writes, so one that does not show a write is
//! repeated for a few seconds before the write counts as lost.

use std::time::Duration;

use crate::api::{Error, Fault, Reader};
use crate::model::LiveTenant;
use crate::observe;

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
