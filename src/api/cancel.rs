//! The flag that Ctrl-C sets: no new write starts, and those in flight finish.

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

    /// Returns once the flag is set.
    pub(super) async fn wait(&self) {
        // It fails only when the sender is gone, and `self` is the sender.
        let _ = self.0.subscribe().wait_for(|set| *set).await;
    }

    /// Runs `work`, or abandons it as soon as the flag is set.
    pub async fn unless_set<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.wait() => None,
            done = work => Some(done),
        }
    }
}
