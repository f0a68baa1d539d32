//! Reads a reply's body, and refuses one that is too long to be real.

use reqwest::Response;
use tokio::sync::Mutex;

/// After gzip is undone. The list of a tenant with 100,000 users takes about a tenth of this.
pub(super) const MOST_MEGABYTES: usize = 256;
const MOST_BYTES: usize = MOST_MEGABYTES * 1_000_000;

/// Only one reply at a time grows past this, so many endless ones cannot fill the memory together.
const LARGE: usize = 4_000_000;

#[derive(Default)]
pub(super) struct BodyReader {
    large: Mutex<()>,
}

impl BodyReader {
    /// `None` if the body is longer than the limit.
    pub async fn read(&self, mut response: Response) -> reqwest::Result<Option<Vec<u8>>> {
        let (mut body, mut turn) = (Vec::new(), None);
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > MOST_BYTES {
                return Ok(None);
            }
            body.extend_from_slice(&chunk);
            if body.len() > LARGE && turn.is_none() {
                turn = Some(self.large.lock().await);
            }
        }
        Ok(Some(body))
    }
}
