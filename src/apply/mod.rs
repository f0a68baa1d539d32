//! From manifests to the platform: [`Surveyor`] reads and plans, and [`Applier`] sends the plan.
//!
//! The order is `survey`, [`check_secrets`], consent, `apply`. A survey has no way to write.

mod access;
mod agent_token;
mod applier;
mod bring_up;
mod read_back;
mod run;
mod secrets;
mod settings;
mod survey;
mod tally;

pub use applier::{Applier, ApplyOptions};
pub use secrets::check_secrets;
pub use survey::{Seen, Selection, Survey, SurveyOptions, Surveyor};

/// Told how many of how many are done: tenants in a survey, writes in an apply.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Runs work that computes or touches files on another thread, so that requests keep flowing.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
