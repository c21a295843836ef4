//! What a node does because others share its store.
//!
//! An instance that is running, or that a caller waits on, is *claimed* by one node. Any node claims one that is not
//! when it has a letter for it, and passes the letter on if another has. Nodes speak only through the store.

mod balance;
mod claims;
mod mail;
mod peers;
mod steward;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

pub(crate) use claims::{Claim, Held, claim_key};
use mail::Mail;
use parking_lot::Mutex;
pub(crate) use peers::Peers;
use sprag_store::{Mark, Members};
pub(crate) use steward::sweep;
use tokio::sync::{Notify, oneshot};

use crate::{Error, Event, error::Result, node::Node};

/// How long events are gathered before they go to the nodes that have listeners.
const GATHERING: Duration = Duration::from_millis(50);

/// A node that has its store to itself leaves all of this empty.
#[derive(Default)]
pub(crate) struct Cluster {
    peers: Mutex<Arc<Peers>>,
    /// Rung when this node has something to announce.
    news: Notify,
    /// Rung when the steward has to sweep.
    sweep: Notify,
    /// Those who wait for another node's answer, by the number of their question.
    asking: Mutex<BTreeMap<u64, oneshot::Sender<mail::Reply>>>,
    questions: AtomicU64,
    /// The nodes that this one has told something.
    told: Mutex<BTreeSet<u32>>,
    is_heard_elsewhere: AtomicBool,
    events: Mutex<Vec<Event>>,
    has_events: Notify,
}

impl Node {
    pub fn is_in_cluster(&self) -> bool {
        self.db.members().is_some()
    }

    pub fn peers(&self) -> Arc<Peers> {
        self.cluster.peers.lock().clone()
    }

    fn members(&self) -> Result<Members<'_>> {
        self.db.members().ok_or_else(|| Error::Damaged("the store is not shared".into()))
    }

    /// Starts what goes on for as long as the node does, whatever its duty and even while it stops.
    pub fn join_cluster(self: &Arc<Self>) {
        let Some(members) = self.db.members() else { return };
        self.shared.incarnations.lock().push(members.id());
        self.follow(&members.board());
        self.until_abandoned(|node| async move { node.follow_peers().await });
        self.until_abandoned(|node| async move { node.keep_peers_informed().await });
        self.until_abandoned(|node| async move { mail::serve(&node).await });
        self.until_abandoned(|node| async move { node.relay_events().await });
    }

    /// Starts what only a node that runs instances does.
    pub fn take_share(self: &Arc<Self>) {
        self.in_background(|node| async move { steward::run(&node).await });
        self.in_background(|node| async move { balance::run(&node).await });
    }

    /// Whether anyone listens for events, here or on another node.
    pub fn is_heard(&self) -> bool {
        self.shared.events.is_heard() || self.cluster.is_heard_elsewhere.load(SeqCst)
    }

    /// `mark` is what they rest on.
    pub fn publish(&self, events: Vec<Event>, mark: Mark) {
        if !events.is_empty() && self.cluster.is_heard_elsewhere.load(SeqCst) {
            self.cluster.events.lock().extend(events.iter().cloned());
            self.cluster.has_events.notify_one();
        }
        self.shared.events.publish(events, mark);
    }

    async fn relay_events(&self) -> Result<()> {
        loop {
            self.cluster.has_events.notified().await;
            tokio::time::sleep(GATHERING).await;
            self.flush_events();
        }
    }

    pub fn flush_events(&self) {
        let events = std::mem::take(&mut *self.cluster.events.lock());
        for listener in self.peers().listeners().filter(|_| !events.is_empty()) {
            self.mail(listener, &Mail::Events(events.clone()));
        }
    }

    /// Tells the nodes whose job it is of a commit's timers, broadcasts and cron runs.
    pub fn ring_elsewhere(&self, has_timer: bool, is_for_steward: bool) {
        if !(has_timer || is_for_steward) || !self.is_in_cluster() {
            return;
        }
        let (peers, is_worker) = (self.peers(), self.is_worker());
        let count =
            if has_timer && !is_worker { usize::MAX } else { usize::from(is_for_steward && !self.is_steward()) };
        peers.workers().take(count).for_each(|worker| self.tell(worker, &Mail::Ring));
    }
}
