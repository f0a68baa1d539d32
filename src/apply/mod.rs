//! Sends the plan of a survey to the platform, and reads the result back.

mod agent_token;
mod applier;
pub(crate) mod bring_up;
mod log;
mod read_back;
pub(crate) mod secrets;
mod settings;
mod tenant;
mod waves;

pub use applier::{Applier, ApplyOptions};
pub use log::{Stop, WriteLog, was_not_tried};
pub use secrets::check_secrets;

/// Runs work that touches files on another thread, so that requests keep flowing.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
