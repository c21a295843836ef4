//! Waiting for an instance for as long as it can move by itself, and saying how it then stands.

use std::time::{Duration, UNIX_EPOCH};

use sprag::{ActiveState, Address, Duty, Instance, Json, Status, Time};
use tokio::time::Instant;

use crate::{
    client::{Client, Request, understand},
    exit::Result,
    print::{self, word},
};

/// How long one request waits. The API answers early only when an instance ends or stops, so this is how late it is
/// noticed that one has begun to wait.
pub const GLANCE: Duration = Duration::from_millis(100);

/// An instance, and the JSON that it came as, which may have more in it.
#[derive(Clone)]
pub struct Seen {
    pub instance: Instance,
    pub json: Json,
}

impl Seen {
    pub fn new(json: Json) -> Result<Self> {
        Ok(Self { instance: understand(&json)?, json })
    }

    pub fn print(&self, as_json: bool) -> Result<()> {
        if as_json { print::json(&self.json) } else { print::instance(&self.instance) }
    }
}

pub fn now() -> Time {
    Time::default() + UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A wait that has begun.
pub struct Follower<'a> {
    client: &'a Client,
    deadline: Instant,
    /// Timers that are due by then are waited for.
    horizon: Time,
}

impl<'a> Follower<'a> {
    /// How long to wait for work that is running, if the user does not say.
    const USUAL: Duration = Duration::from_secs(60);
    /// Any longer is as good as for ever, and could overflow the clock.
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

    /// Without `wait`, it waits for running work and for no timer.
    pub fn new(client: &'a Client, wait: Option<Duration>) -> Self {
        let deadline = Instant::now() + wait.unwrap_or(Self::USUAL).min(Self::LONGEST);
        Self { client, deadline, horizon: now() + wait.unwrap_or_default() }
    }

    pub fn time_left(&self) -> Duration {
        if self.client.interrupted.is_cancelled() { Duration::ZERO } else { self.deadline - Instant::now() }
    }

    pub async fn look(&self, id: &str, wait: Duration) -> Result<Seen> {
        Seen::new(self.client.send(&Request::get(&["instances", id]).wait(wait)).await?)
    }

    /// Lets all that runs in this process reach its end or its next wait.
    pub async fn rest(&self) -> Result<()> {
        self.client.idle(Duration::ZERO, self.deadline).await
    }

    /// As [`Self::rest`], and also waits for every timer that is due in time.
    pub async fn rest_with_timers(&self) -> Result<()> {
        self.client.idle(self.horizon.since(now()), self.deadline).await
    }

    /// Returns the instance once it has ended or stopped, or cannot move in time by itself.
    pub async fn follow(&self, mut seen: Seen) -> Result<Seen> {
        let mut was_stuck = false;
        while !seen.instance.status.is_settled() && !self.time_left().is_zero() {
            let is_stuck = !self.can_move(&seen.instance).await?;
            if is_stuck && was_stuck {
                break;
            }
            // What wakes it may be on its way, from a child or from another instance, so it gets a second look.
            if is_stuck {
                self.rest().await?;
            }
            let wait = if is_stuck && self.client.engine().is_some() { Duration::ZERO } else { GLANCE };
            match self.look(&seen.instance.id, wait.min(self.time_left())).await {
                Ok(again) => (seen, was_stuck) = (again, is_stuck),
                // The instance exists, and the user must hear that, or they will start another.
                Err(gone) if gone.status.is_none_or(|status| status.is_server_error()) => {
                    print::warning(format_args!("{}; this is how the instance last stood", gone.message));
                    break;
                }
                Err(refusal) => return Err(refusal),
            }
        }
        Ok(seen)
    }

    /// Whether it, or a child that it waits for, has work to do or a timer that is due in time.
    pub async fn can_move(&self, instance: &Instance) -> Result<bool> {
        if instance.status != Status::Waiting {
            return Ok(instance.status == Status::Running);
        }
        let fires_timers = self.client.engine().is_none_or(|engine| engine.duty() > Duty::Asked);
        let is_in_time = |due| fires_timers && due <= self.horizon.max(now());
        if instance.active.iter().any(|active| active.due.is_some_and(is_in_time)) {
            return Ok(true);
        }
        for child in children(instance) {
            let child = self.look(child, Duration::ZERO).await?.instance;
            if child.status.has_ended() || Box::pin(self.can_move(&child)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says which instance it is and what to do next, unless there is nothing more to do.
    pub async fn advise(&self, instance: &Instance) -> Result<()> {
        let Instance { id, process, status, .. } = instance;
        let fault = instance.fault.as_ref().map(|fault| format!(": {fault}")).unwrap_or_default();
        let steps = instance.active.iter().filter(|at| !status.is_settled() || at.fault.is_some()).map(|at| &*at.step);
        let mut steps: Vec<_> = steps.collect();
        steps.dedup();
        let place = if steps.is_empty() { String::new() } else { format!(" at {}", steps.join(", ")) };
        let verb = if *status == Status::Failed { "has" } else { "is" };
        if *status != Status::Completed {
            print::note(format_args!("Instance {id} of {process} {verb} {status}{place}{fault}"));
        }
        let backtrace = instance.fault.as_ref().and_then(|fault| fault.data.get("backtrace")?.as_array());
        for frame in backtrace.filter(|_| *status != Status::Completed).into_iter().flatten().filter_map(Json::as_str) {
            print::note(format_args!("    at {frame}"));
        }
        let id = word(id);
        match status {
            Status::Failed if self.look(&instance.id, Duration::ZERO).await.is_ok() => {
                print::note(format_args!(
                    "  See why with `sprag history {id}`, and go on with `sprag reprocess {id}`."
                ));
            }
            Status::Failed => print::note("  Its transaction was rolled back."),
            Status::Stopped => print::note(format_args!("  Go on with `sprag repair {id} retry|complete|skip|fail`.")),
            Status::Waiting => self.advise_on_waits(instance).await?,
            Status::Running | Status::Suspended | Status::Halted => {
                print::note(format_args!("  Go on with `sprag resume {id}`."));
            }
            Status::Completed | Status::Cancelled | Status::Terminated => {}
        }
        Ok(())
    }

    async fn advise_on_waits(&self, instance: &Instance) -> Result<()> {
        // Not everyone who may start an instance may list its tasks.
        let tasks = Request::get(&["tasks"]).query("instance", Some(&instance.id)).query("limit", Some(5));
        let tasks = self.client.ask::<sprag::Page<sprag::Task>>(&tasks).await.map_or(Vec::new(), |page| page.items);
        for task in &tasks {
            let (people, id) = (task.people.join(", "), &task.id);
            print::note(format_args!("  {:?} is for {people}: answer it with `sprag task complete {id}`.", task.title));
        }
        let waits = || instance.active.iter().filter(|at| at.state == ActiveState::Waiting);
        if let Some(due) = waits().filter_map(|at| at.due).min() {
            let id = word(&instance.id);
            print::note(format_args!("  A timer is due at {due}: a server fires it, or `sprag resume {id}`."));
        }
        for Address { channel, key } in waits().flat_map(|at| &at.messages).take(5) {
            let key = key.as_ref().map(|key| format!(" --key {}", word(key))).unwrap_or_default();
            print::note(format_args!("  It waits for a message: `sprag send {}{key}`.", word(channel)));
        }
        if let Some(child) = children(instance).next() {
            Box::pin(self.advise(&self.look(child, Duration::ZERO).await?.instance)).await?;
        }
        Ok(())
    }
}

fn children(instance: &Instance) -> impl Iterator<Item = &str> {
    instance.active.iter().filter(|at| at.state == ActiveState::Waiting).filter_map(|at| at.child.as_deref())
}
