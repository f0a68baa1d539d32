//! A progress bar on stderr, drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Leaves no trace once it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    /// "Reading [===>  ] 3/10 tenants".
    pub fn new(doing: &str, units: &str) -> Self {
        let template = format!("{doing} [{{bar:30}}] {{pos}}/{{len}} {units} {{elapsed}}");
        let style = ProgressStyle::with_template(&template)
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        // Log lines would tear it.
        let bar = match tracing::enabled!(tracing::Level::DEBUG) {
            true => ProgressBar::hidden(),
            false => ProgressBar::new(0),
        };
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Self(
            bar.with_style(style.progress_chars("=> "))
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn set(&self, done: usize, total: usize) {
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
    }
}
