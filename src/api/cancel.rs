//! The flag that Ctrl-C sets: no new write starts, and those in flight finish.

use std::pin::pin;

use futures_util::future::{Either, select};
use tokio::sync::watch;

#[derive(Clone, Debug, Default)]
pub struct Cancel(watch::Sender<bool>);

impl Cancel {
    pub fn set(&self) {
        self.0.send_replace(true);
    }

    pub fn is_set(&self) -> bool {
        *self.0.borrow()
    }

    /// Runs `work`, or abandons it as soon as the flag is set.
    pub async fn unless_set<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut flag = self.0.subscribe();
        let set = async { flag.wait_for(|set| *set).await.is_ok() };
        match select(pin!(set), pin!(work)).await {
            Either::Left(_) => None,
            Either::Right((done, _)) => Some(done),
        }
    }
}
