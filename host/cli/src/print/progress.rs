//! Showing that long work is going on. It appears only on a terminal, and only once the work has taken a moment.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::safe;

const DELAY: Duration = Duration::from_millis(400);

/// One line on standard error, which is gone when this is dropped.
pub struct Spinner(ProgressBar);

impl Spinner {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
        Self(ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner())))
    }

    pub fn show(&self, message: &str) {
        if self.0.elapsed() >= DELAY {
            self.0.set_message(safe::line(message));
            self.0.tick();
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Does `work`, and meanwhile shows what `describe` says of it.
pub async fn watching<T>(work: impl Future<Output = T>, describe: impl AsyncFn() -> String) -> T {
    let spinner = Spinner::new();
    let showing = async {
        while !spinner.0.is_hidden() {
            tokio::time::sleep(Duration::from_millis(200)).await;
            spinner.show(&describe().await);
        }
        std::future::pending().await
    };
    tokio::select! {
        done = work => done,
        never = showing => never,
    }
}
