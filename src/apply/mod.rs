//! From manifests to the platform: [`Surveyor`] reads and plans, and [`Applier`] sends the plan.
//!
//! The order is `survey`, [`check_secrets`], consent, `apply`. A survey has no way to write.
//! [`Loader`] and [`Upgrader`] build on both.

mod access;
mod agent_token;
mod applier;
mod bring_up;
mod condition;
mod load;
mod login;
mod patience;
mod read_back;
mod run;
mod secrets;
mod settings;
mod survey;
mod tally;
mod upgrade;

pub use applier::{Applier, ApplyOptions};
pub use condition::condition;
pub use load::{Loader, Wanted};
pub use login::{Landing, login_url};
pub use secrets::check_secrets;
pub use survey::{Found, Seen, Selection, Survey, SurveyOptions, Surveyor};
pub use upgrade::{Upgrader, Upgrades};

/// Told how many of how many are done: tenants in a survey, writes in an apply.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Runs work that touches files on another thread, so that requests keep flowing.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// The same for work that only computes. It gets one thread a core, since each has its own heap.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = tokio::sync::oneshot::channel();
    rayon::spawn(move || drop(done.send(work())));
    match result.await {
        Ok(result) => result,
        // Only a panic drops the sender, and one in rayon's pool ends the process.
        Err(_) => std::future::pending().await,
    }
}
