//! Ctrl-C and SIGTERM.

use std::io::{self, Write};
use std::sync::LazyLock;

use super::output::stderr;
use crate::api::Cancel;

/// Signals reach the whole process, so there is one flag for them.
pub static INTERRUPTED: LazyLock<Cancel> = LazyLock::new(Cancel::default);

/// From now on, a signal lets the requests in flight finish; a second one ends the run at once.
pub fn cancel_on_stop() -> io::Result<Cancel> {
    let (cancel, first) = (INTERRUPTED.clone(), stop()?);
    tokio::spawn(watch(first, cancel.clone()));
    Ok(cancel)
}

async fn watch(first: impl Future<Output = ()>, flag: Cancel) -> io::Result<()> {
    first.await;
    flag.set();
    let second = stop()?;
    writeln!(
        stderr(),
        "Stopping when the requests already sent have finished. Press Ctrl-C again to stop now."
    )?;
    second.await;
    std::process::exit(1)
}

/// Installs the handlers at once; the future ends at the first signal.
#[cfg(unix)]
pub fn stop() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn stop() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
