//! Changes, as they become durable.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_store::{Db, Mark};
use sprag_types::{Actor, Name};
use tokio::sync::broadcast::{self, error::RecvError};
use tokio_util::sync::CancellationToken;

use crate::{Deployment, Engine, Phase, Status, Task};

/// How far a listener may fall behind.
const BUFFERED: usize = 8192;

/// Something that has changed.
///
/// See [`Engine::events`] for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event {
    /// An instance has committed. A stateless run without a record is never told of.
    Instance {
        /// Its id.
        id: Name,
        /// Its process.
        process: Name,
        /// How it now stands.
        status: Status,
    },
    /// A task was created, changed hands, or ended.
    Task {
        /// Its id.
        id: Name,
        /// The id of its instance.
        instance: Name,
        /// That instance's process.
        process: Name,
        /// The users and groups who may act.
        #[serde(rename = "for")]
        people: Vec<Name>,
        /// Those who may not.
        except: Vec<Name>,
        /// Who has claimed it.
        holder: Option<Name>,
        /// Whether it still waits for an answer.
        open: bool,
    },
    /// A notice was sent.
    Notice {
        /// Its id.
        id: Name,
        /// The id of the instance that sent it.
        instance: Name,
        /// That instance's process.
        process: Name,
        /// The users and groups whose inboxes have it.
        to: Vec<Name>,
    },
    /// Another version has become the newest.
    Deployment(Deployment),
    /// A soft stop has entered a phase.
    Node {
        /// The phase.
        phase: Phase,
    },
    /// The listener was too slow, and should read again whatever it shows.
    Lagged {
        /// How many events it has missed.
        missed: u64,
    },
}

impl Event {
    pub(crate) fn of_task(task: &Task, open: bool) -> Self {
        let Task { id, instance, process, people, except, holder, .. } = task.clone();
        Self::Task { id, instance, process, people, except, holder, open }
    }

    /// The id and process of the instance that it is about, if it is about one.
    ///
    /// See [`Engine::events`] for an example.
    pub fn instance(&self) -> Option<(&Name, &Name)> {
        match self {
            Self::Instance { id: instance, process, .. }
            | Self::Task { instance, process, .. }
            | Self::Notice { instance, process, .. } => Some((instance, process)),
            _ => None,
        }
    }

    /// Whether it is about a task that is open to this user, or a notice for them.
    ///
    /// See [`Engine::events`] for an example.
    pub fn is_for(&self, actor: &Actor) -> bool {
        match self {
            Self::Task { people, except, .. } => actor.is_among(people) && !actor.is_among(except),
            Self::Notice { to, .. } => actor.is_among(to),
            _ => false,
        }
    }
}

type Message = Arc<(Event, Mark)>;

/// Hands events to listeners. While there are none, it costs a commit one load.
#[derive(Default)]
pub(crate) struct Hub {
    sender: std::sync::OnceLock<broadcast::Sender<Message>>,
    listeners: Arc<AtomicUsize>,
}

impl Hub {
    pub fn is_heard(&self) -> bool {
        self.listeners.load(SeqCst) > 0
    }

    /// `mark` is what they rest on.
    pub fn publish(&self, events: impl IntoIterator<Item = Event>, mark: Mark) {
        let Some(sender) = self.sender.get() else { return };
        events.into_iter().for_each(|event| drop(sender.send(Arc::new((event, mark)))));
    }
}

/// The changes since [`Engine::events`] was called.
///
/// See [`Engine::events`] for an example.
pub struct Events {
    receiver: broadcast::Receiver<Message>,
    /// Received, and not yet durable. Keeping it here makes `next` cancel safe.
    pending: Option<Message>,
    db: Db,
    ended: CancellationToken,
    listeners: Arc<AtomicUsize>,
}

impl Engine {
    /// Listens for changes from now on. Nothing is replayed, so listen first and then read how things stand.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let (mut events, grace) = (engine.events(), Actor::new("grace", ["approvers"]));
    /// let order = engine.start("order", Json::NULL, Start::default()).await?;
    /// while let Some(event) = events.next().await {
    ///     if event.is_for(&grace) {
    ///         assert_eq!(event.instance(), Some((&order.id, &order.process)));
    ///         break;
    ///     }
    /// }
    /// # }
    /// ```
    pub fn events(&self) -> Events {
        let node = self.node();
        let Hub { sender, listeners } = &node.shared.events;
        let receiver = sender.get_or_init(|| broadcast::Sender::new(BUFFERED)).subscribe();
        if listeners.fetch_add(1, SeqCst) == 0 {
            node.announce_soon();
        }
        let ended = node.abandoned.child_token();
        if matches!(node.shared.stop.progress(), Some((_, Phase::Stopped))) {
            ended.cancel();
        }
        Events { receiver, pending: None, db: node.db.clone(), ended, listeners: listeners.clone() }
    }

    /// Returns once the other nodes of a cluster know that this one has listeners. Until then they tell it of nothing.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let mut events = engine.events();
    /// engine.hear_all_nodes().await?;
    /// engine.start("order", Json::NULL, Start::default()).await?;
    /// assert!(events.next().await.is_some());
    /// # }
    /// ```
    pub async fn hear_all_nodes(&self) -> Result<(), crate::Error> {
        let node = self.node();
        node.announce().await?;
        node.refresh_peers().await
    }
}

impl Events {
    /// The next change, once it is durable. There are no more after the engine has stopped or lost its store.
    ///
    /// See [`Engine::events`] for an example.
    pub async fn next(&mut self) -> Option<Event> {
        if self.pending.is_none() {
            self.pending = match self.ended.run_until_cancelled(self.receiver.recv()).await? {
                Ok(message) => Some(message),
                Err(RecvError::Lagged(missed)) => return Some(Event::Lagged { missed }),
                Err(RecvError::Closed) => return None,
            };
        }
        self.db.durable(self.pending.as_ref()?.1).await.ok()?;
        let (event, _) = Arc::unwrap_or_clone(self.pending.take()?);
        if event == (Event::Node { phase: Phase::Stopped }) {
            self.ended.cancel();
        }
        Some(event)
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.listeners.fetch_sub(1, SeqCst);
    }
}
