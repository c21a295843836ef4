//! Running the binary, and judging what it did.

use std::{
    io::Write,
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// The `sprag` that cargo has just built for this package's tests.
pub fn binary() -> PathBuf {
    // Cargo says where it is, unless a test binary in `deps` is run by hand.
    let beside_deps = || std::env::current_exe().unwrap().parent().unwrap().with_file_name("sprag-under-test");
    std::env::var_os("CARGO_BIN_EXE_sprag-under-test").map_or_else(beside_deps, PathBuf::from)
}

/// A process that has been started. Dropping it is `kill -9`.
pub struct Running(Option<Child>);

impl Running {
    /// Starts a command, with pipes for its input and output.
    pub fn start(command: &mut Command) -> Self {
        Self::from(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// The process itself.
    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    /// Gives it all its input.
    #[must_use]
    pub fn fed(mut self, input: impl AsRef<[u8]>) -> Self {
        self.child().stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        self
    }

    /// Waits for it to end.
    pub fn finish(mut self) -> Outcome {
        let Output { status, stdout, stderr } = self.0.take().unwrap().wait_with_output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { exit: status.code(), stdout, stderr }
    }
}

impl From<Child> for Running {
    fn from(child: Child) -> Self {
        Self(Some(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            drop(child.kill().and_then(|()| child.wait()));
        }
    }
}

/// What a command did.
#[derive(Debug)]
#[must_use]
pub struct Outcome {
    /// Its exit status, unless a signal ended it.
    pub exit: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Asserts its exit status.
    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert_eq!(self.exit, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that this is on standard error.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "standard error lacks {text:?}:\n{}", self.stderr);
        self
    }

    /// Asserts that this is on standard output, however the words are spaced.
    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        let words = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(words.contains(text), "standard output lacks {text:?}:\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that it refused for this reason, with status 2 and no result.
    #[track_caller]
    pub fn refuses(&self, reason: &str) -> &Self {
        assert_eq!(self.exits(2).stdout, "");
        self.says(reason)
    }

    /// Its standard output, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        let value = serde_json::from_str(&self.stdout);
        assert!(value.is_ok(), "standard output is not JSON:\n{}{}", self.stdout, self.stderr);
        value.unwrap()
    }
}
