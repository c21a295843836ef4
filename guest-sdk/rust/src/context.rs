use crate::host;

/// The step that is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The process that the step is written in.
    pub process: String,
    /// The instance's id.
    pub instance: String,
    /// The step's id.
    pub id: String,
    /// Counts from 1.
    pub attempt: u32,
    /// Stays the same whenever the same work is tried again: send it with outside requests.
    pub idempotency_key: String,
}

/// How much a logged line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Detail for whoever is debugging.
    Debug,
    /// The normal course of things.
    Info,
    /// Something unexpected, which did not stop the work.
    Warn,
    /// Something failed.
    Error,
}

/// The step that is running.
pub fn step() -> Step {
    host::step()
}

/// A setting or secret that the operator gave this component.
pub fn setting(name: &str) -> Option<String> {
    host::setting(name)
}

/// Writes a line to Sprag's log. [`info!`](crate::info) and its siblings format the line first.
pub fn log(level: Level, message: &str) {
    host::log(level, message);
}
