//! The node as a whole: how it stands, what runs on it, and stopping it.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_types::{Name, Time};

use crate::{Engine, Page, Paging, QueueInfo, SoftStop, error::Result, instance::Origin, node::Node};

/// How a node stands.
///
/// See [`Engine::node_info`] for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeInfo {
    /// The release of Sprag that it runs.
    pub release: String,
    /// When it opened its store.
    pub started_at: Time,
    /// Whether it takes new work.
    pub ready: bool,
    /// How far a soft stop has got.
    pub phase: Phase,
    /// The policies of that stop.
    pub soft_stop: Option<SoftStop>,
    /// Its queues, by name.
    pub queues: Vec<QueueInfo>,
    /// How many sessions are open.
    pub sessions: usize,
    /// The bytes left on the store's disk, unless it cannot tell.
    pub disk_free: Option<u64>,
    /// While an archive pass runs, how many instances it has moved.
    pub archiving: Option<u64>,
    /// While a backup runs, how many bytes it has copied.
    pub backing_up: Option<u64>,
}

/// One of the nodes that share a store.
///
/// See [`Engine::nodes`] for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClusterNode {
    /// Its number, which is new each time that it joins.
    pub id: u32,
    /// What it calls itself.
    pub name: String,
    /// Whether it is the one that has answered.
    pub this: bool,
    /// How many instances have a place in its queues.
    pub running: usize,
    /// How many wait for one.
    pub waiting: usize,
    /// How it stands.
    #[serde(flatten)]
    pub node: NodeInfo,
}

impl ClusterNode {
    pub(crate) fn new(id: u32, name: String, this: bool, node: NodeInfo) -> Self {
        let sum = |count: fn(&QueueInfo) -> usize| node.queues.iter().map(count).sum();
        Self { id, name, this, running: sum(|queue| queue.running), waiting: sum(|queue| queue.waiting), node }
    }
}

/// The phases of a soft stop, and the one before it.
///
/// See [`Engine::node_info`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// It has not been asked to stop.
    Serving,
    /// It refuses new work, and stops its timers and triggers.
    Refusing,
    /// Its queues are blocked, and running instances go as far as the completion policy says.
    Blocking,
    /// It takes instances out of its queues, as the drain policy says.
    Draining,
    /// It runs what is left.
    Finishing,
    /// It runs nothing more.
    Stopped,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Something that is under way: a call, an open session, or an instance that runs between calls.
///
/// See [`Engine::activities`] for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunningActivity {
    /// The instance's id, by which it is interrupted or terminated.
    pub instance: Name,
    /// Its process.
    pub process: Name,
    /// The queue in which it has its place. A session has none.
    pub queue: Option<Name>,
    /// The step that makes the call.
    pub step: Option<Name>,
    /// The activity that is called.
    pub activity: Option<Name>,
    /// The attempt at the step, counted from 1.
    pub attempt: Option<u32>,
    /// The component that a session keeps alive.
    pub session: Option<Name>,
    /// When the call, the session or the instance's turn began.
    pub since: Time,
}

impl RunningActivity {
    fn new(origin: &Origin, since: Time) -> Self {
        let (instance, process) = (origin.identity.id.clone(), origin.process.clone());
        Self { instance, process, queue: None, step: None, activity: None, attempt: None, session: None, since }
    }
}

/// How far a long job has got, if one is running. Jobs of one kind take turns.
#[derive(Default)]
pub(crate) struct Progress {
    turn: tokio::sync::Mutex<()>,
    count: AtomicU64,
}

impl Progress {
    pub async fn begin(&self) -> tokio::sync::MutexGuard<'_, ()> {
        let turn = self.turn.lock().await;
        self.count.store(0, Relaxed);
        turn
    }

    pub fn add(&self, more: usize) {
        self.count.fetch_add(more as u64, Relaxed);
    }

    fn get(&self) -> Option<u64> {
        self.turn.try_lock().is_err().then(|| self.count.load(Relaxed))
    }
}

impl Node {
    pub fn info(&self) -> NodeInfo {
        let (soft_stop, phase) = self.shared.stop.progress().unzip();
        NodeInfo {
            release: env!("CARGO_PKG_VERSION").into(),
            started_at: self.shared.started_at,
            ready: self.is_ready(),
            phase: phase.unwrap_or(Phase::Serving),
            soft_stop,
            queues: self.queues.all().map(|queue| self.queues.info(queue)).collect(),
            sessions: self.sessions.all().iter().map(|sessions| sessions.ids().len()).sum(),
            disk_free: self.db.space().map(|space| space.free),
            archiving: self.shared.archivist.progress.get(),
            backing_up: self.shared.backup.get(),
        }
    }
}

impl Engine {
    /// How the node stands now.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let node = engine.node_info();
    /// assert_eq!((node.ready, node.phase), (true, Phase::Serving));
    /// # }
    /// ```
    pub fn node_info(&self) -> NodeInfo {
        self.node().info()
    }

    /// The nodes that share its store, oldest first. What the others say of themselves is up to a fifth of a lease old.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let nodes = engine.nodes(&Paging::default()).await?.items;
    /// assert_eq!((nodes.len(), nodes[0].this, nodes[0].node.phase), (1, true, Phase::Serving));
    /// # }
    /// ```
    pub async fn nodes(&self, paging: &Paging) -> Result<Page<ClusterNode>> {
        paging.slice(self.node().nodes().await?)
    }

    /// What is under way now, oldest first. It changes as it is read, so later pages can miss or repeat items.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.run_with_id::<String>("import", "i-1", &()).await?;
    /// assert_eq!(engine.activities(&Paging::default())?.items[0].instance, "i-1");
    /// # }
    /// ```
    pub fn activities(&self, paging: &Paging) -> Result<Page<RunningActivity>> {
        let (node, mut all) = (self.node(), Vec::new());
        for running in node.queues.running() {
            let (queue, calls) = (Some(node.queues.name(running.queue).clone()), running.calls.lock().clone());
            let between_calls = RunningActivity { queue, ..RunningActivity::new(&running.origin, running.since) };
            all.extend(calls.is_empty().then(|| between_calls.clone()));
            all.extend(calls.into_iter().map(|call| RunningActivity {
                step: Some(call.step),
                activity: Some(call.activity),
                attempt: Some(call.attempt),
                since: call.since,
                ..between_calls.clone()
            }));
        }
        for sessions in node.sessions.all() {
            all.extend(sessions.live().iter().map(|open| RunningActivity {
                session: Some(open.component.clone()),
                ..RunningActivity::new(&sessions.origin, open.since)
            }));
        }
        all.sort_by_key(|activity| activity.since);
        paging.slice(all)
    }

    /// The `[soft-stop]` table that the engine was opened with.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.soft_stop_settings().drain, Drain::NotStarted);
    /// # }
    /// ```
    pub fn soft_stop_settings(&self) -> SoftStop {
        self.node().shared.options.soft_stop.clone()
    }

    /// Begins a soft stop, and returns at once: see [`Engine::stopped`]. The engine refuses new work, lets running
    /// instances go as far as `how` says, and leaves the rest `halted` for the next start. It can still be read.
    ///
    /// If a stop is under way, its policies stand, except for an earlier time-out and `finish_sessions: false`.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.soft_stop(SoftStop { completion: Completion::FinishStep, ..engine.soft_stop_settings() });
    /// engine.stopped().await?;
    /// assert_eq!(engine.node_info().phase, Phase::Stopped);
    /// # }
    /// ```
    pub fn soft_stop(&self, how: SoftStop) {
        self.node().begin_stop(how);
    }

    /// Begins or hurries a stop that spares nothing, not even open sessions and `at-most-once` calls.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.run_with_id::<String>("import", "i-1", &()).await?;
    /// engine.force_stop();
    /// engine.stopped().await?;
    /// assert_eq!(engine.instance("i-1", Duration::ZERO).await?.status, Status::Halted);
    /// # }
    /// ```
    pub fn force_stop(&self) {
        self.node().shared.stop.force();
        self.soft_stop(self.soft_stop_settings());
    }

    /// Returns once a soft stop, whoever asked for it, is over and all that it left is stored.
    ///
    /// See [`Engine::soft_stop`] for an example.
    pub async fn stopped(&self) -> Result<()> {
        let shared = self.node().shared.clone();
        shared.stop.outcome().await
    }
}
