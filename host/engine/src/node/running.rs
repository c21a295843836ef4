//! What an instance is doing while it has a ticket, for operators to see.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use sprag_navigator::CallRequest;
use sprag_types::{Name, Time};
use tokio::sync::{Notify, Semaphore};

use crate::{
    instance::{Loaded, Origin},
    serial::Serial,
};

/// How many of the sandbox's slots the branches of one instance may take, so that others still find one.
const SANDBOXED_CALLS: usize = 128;

pub(crate) struct Running {
    pub serial: Serial,
    pub origin: Arc<Origin>,
    pub queue: usize,
    /// Its number in that queue.
    pub ticket: u64,
    pub cycle_time: Duration,
    pub since: Time,
    /// Rung when it gets back a place that it gave up.
    pub placed: Notify,
    pub sandbox: Semaphore,
    pub calls: Mutex<Vec<RunningCall>>,
}

#[derive(Clone)]
pub(crate) struct RunningCall {
    pub branch: u64,
    pub step: Name,
    pub activity: Name,
    pub attempt: u32,
    pub since: Time,
}

/// Shows a branch's call until it is dropped.
pub(crate) struct Shown<'r>(&'r Running, u64);

impl Running {
    pub fn new(instance: &Loaded, queue: usize, ticket: u64, cycle_time: Duration, since: Time) -> Self {
        let (serial, origin, sandbox) = (instance.serial, instance.origin.clone(), Semaphore::new(SANDBOXED_CALLS));
        Self {
            serial,
            origin,
            queue,
            ticket,
            cycle_time,
            since,
            placed: Notify::new(),
            sandbox,
            calls: Mutex::default(),
        }
    }

    pub fn show(&self, branch: u64, call: &CallRequest, since: Time) -> Shown<'_> {
        let (step, activity) = (call.step.clone(), call.activity.clone());
        self.calls.lock().push(RunningCall { branch, step, activity, attempt: call.attempt, since });
        Shown(self, branch)
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        let mut calls = self.0.calls.lock();
        if let Some(index) = calls.iter().position(|call| call.branch == self.1) {
            calls.swap_remove(index);
        }
    }
}
