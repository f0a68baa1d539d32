//! What stderr shows while a command works: a progress bar on a terminal, and a line for each wait.

use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::output::stderr;

/// Holds the bar that is being drawn, so that a line can be printed above it.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// "Waiting up to 2 min for the API. Ctrl-C stops.", where `what` is "for the API".
pub fn waiting(what: &dyn Display, limit: Duration) {
    let limit = match limit.as_millis().div_ceil(1000) {
        seconds if seconds < 60 || (seconds < 600 && seconds % 60 != 0) => format!("{seconds} s"),
        seconds => format!("{} min", seconds.div_ceil(60)),
    };
    // The wait is the same whether or not the line can be written.
    let _ = BARS.suspend(|| writeln!(stderr(), "Waiting up to {limit} {what}. Ctrl-C stops."));
}

/// Draws "Reading [===>  ] 3/10 tenants", and returns the function that moves the bar. The bar
/// leaves no trace once that function is dropped.
pub fn bar(doing: &str, units: &str) -> impl Fn(usize, usize) + Sync {
    let template = format!("{doing} [{{bar:30}}] {{pos}}/{{len}} {units} {{elapsed}}");
    let style =
        ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
    // Log lines would tear it.
    let bar = match tracing::enabled!(tracing::Level::DEBUG) {
        true => ProgressBar::hidden(),
        false => BARS.add(ProgressBar::new(0)),
    };
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(500));
    }
    bar.set_style(style.progress_chars("=> "));
    let bar = bar.with_finish(ProgressFinish::AndClear);
    move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}
