//! A harness for testing the real `sprag` binary: a project in a temporary folder, commands, a server and a client.
//!
//! Whatever goes wrong here fails the test, except where a function returns a `Result`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod command;
mod http;
mod project;
mod server;

use std::time::{Duration, Instant};

pub use command::{Outcome, Running, binary};
pub use http::{Client, Response};
pub use project::Project;
pub use rustix::process::Signal;
pub use server::Server;

/// Waits until something holds. The limit is there only so that a broken test ends.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
