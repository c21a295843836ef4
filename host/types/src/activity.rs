use std::{pin::Pin, sync::Arc, time::Duration};

use async_trait::async_trait;

use crate::{Fault, Json, Name, Session};

/// Code that a `call` step runs: an export of a component, or a service's own function.
#[async_trait]
pub trait Activity: Send + Sync {
    /// Runs it once. The engine may drop the future at any point, which must stop the work.
    ///
    /// The activity enforces the time-out itself, as only it knows when its wait for a turn has ended. It checks
    /// the result against the limits on values.
    async fn call(&self, call: Call) -> Result<Json, Failure>;

    /// Whether a call could act beyond the store, and so must wait until all that it rests on is durable.
    fn reaches_outside(&self) -> bool;

    /// Whether a call takes one of the sandbox's slots, which all instances share.
    fn is_sandboxed(&self) -> bool {
        false
    }

    /// If calls are rationed, a wait until the next is about to be let through. Meanwhile its instance needs no place
    /// in a queue. [`Activity::call`] keeps to the rate with or without it.
    fn line_up(&self) -> Option<WaitInLine<'_>> {
        None
    }
}

/// What [`Activity::line_up`] returns.
pub type WaitInLine<'a> = Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

/// How a call came to have no result. `at-most-once` and `undo` depend on the difference.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The activity ran to its end, and this was its answer.
    #[error(transparent)]
    Returned(Fault),
    /// It was ended from outside, its answer was unusable, or it got none to a request, so nobody knows what it has done.
    #[error(transparent)]
    CutOff(#[from] Fault),
}

impl Failure {
    /// The fault, whichever way it came.
    pub fn into_fault(self) -> Fault {
        let (Self::Returned(fault) | Self::CutOff(fault)) = self;
        fault
    }
}

/// One attempt at an activity.
pub struct Call {
    /// The step's `with` value.
    pub input: Json,
    /// What is left of the time-outs of the step and of those around it.
    pub timeout: Option<Duration>,
    /// The way back into the engine, valid until the call ends.
    pub host: Arc<dyn Host>,
}

/// What the engine offers a running activity.
///
/// An error from any method dooms the call: the activity should end with that fault, and the engine ignores any
/// other outcome. Checking grants is left to the caller.
#[async_trait]
pub trait Host: Send + Sync {
    /// The step that is running.
    fn step(&self) -> StepInfo;

    /// The `session` of this activity's component that the step is in.
    fn session(&self) -> Option<&Session> {
        None
    }

    /// The process's variables, if the step is a `snippet`.
    fn variables(&self) -> Option<&dyn Variables> {
        None
    }

    /// What stands for the secret with this name, in this instance.
    fn placeholder(&self, secret: &str) -> String;

    /// Reads state, in the step's transaction.
    async fn get(&self, bucket: &str, key: &str) -> Result<Option<Json>, Fault>;

    /// Writes state, in the step's transaction.
    async fn set(&self, bucket: &str, key: &str, value: Json) -> Result<(), Fault>;

    /// Removes a key, in the step's transaction.
    async fn delete(&self, bucket: &str, key: &str) -> Result<(), Fault>;

    /// Entries whose keys start with `prefix` and sort after `after`. Fewer than `limit` means that there are no
    /// more.
    async fn scan(
        &self,
        bucket: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, Json)>, Fault>;

    /// Hands over a line that the activity logged.
    fn log(&self, level: Level, message: &str);

    /// Hands over what the activity printed, once, as the call ends. History keeps it if the call faulted.
    fn output(&self, text: String);
}

/// A process's variables, as one snippet sees them. What it may not do is the fault `denied`.
pub trait Variables {
    /// The variables that it may read.
    fn names(&self) -> Vec<Name>;

    /// The value of a variable, a constant or `input`.
    fn get(&self, name: &str) -> Result<Json, Fault>;

    /// Assigns a variable, unless the snippet then faults.
    fn set(&self, name: &str, value: Json) -> Result<(), Fault>;
}

/// The step that an activity is running for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepInfo {
    /// The process that the step is written in.
    pub process: Name,
    /// The instance's id.
    pub instance: String,
    /// The step's id.
    pub step: Name,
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
