//! What nodes know of each other, and how they share out work by it. A view that is out of date costs only time.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use serde::{Deserialize, Serialize};
use sprag_store::{Board, Bytes, Stamp};
use tokio::time::{Instant, timeout};

use crate::{ClusterNode, Duty, NodeInfo, Phase, QueueInfo, error::Result, node::Node, serial::Serial};

/// What a node says of itself, as JSON.
#[derive(Serialize, Deserialize)]
struct Note {
    name: String,
    /// `Nothing` until it has begun, and once it stops.
    duty: Duty,
    has_listeners: bool,
    info: NodeInfo,
}

/// The other nodes.
#[derive(Default)]
pub(crate) struct Peers {
    notes: BTreeMap<u32, (Bytes, Note)>,
    departures: Option<Stamp>,
}

impl Peers {
    /// The most that any of them does.
    fn duty(&self) -> Duty {
        self.notes.values().map(|(_, note)| note.duty).max().unwrap_or(Duty::Nothing)
    }

    /// Those that take work. A command that runs for a moment is none, as long as a server is there.
    pub fn workers(&self) -> impl Iterator<Item = u32> {
        let duty = self.duty().max(Duty::Instances);
        self.notes.iter().filter(move |(_, (_, note))| note.duty == duty).map(|(id, _)| *id)
    }

    pub fn listeners(&self) -> impl Iterator<Item = u32> {
        self.notes.iter().filter(|(_, (_, note))| note.has_listeners).map(|(id, _)| *id)
    }

    /// The workers that give turns in a queue, with how it stands there.
    pub fn serving<'p>(&'p self, queue: &'p str) -> impl Iterator<Item = (u32, &'p QueueInfo)> {
        self.workers().filter_map(move |id| {
            let queues = &self.notes.get(&id)?.1.info.queues;
            let named = |name: &str| queues.iter().find(|it| it.name == name);
            named(queue).or(named("default")).filter(|queue| !queue.blocked).map(|queue| (id, queue))
        })
    }
}

/// Spreads things evenly, by the end of their keys.
fn pick(among: impl Iterator<Item = u32>, key: &[u8]) -> Option<u32> {
    let (among, hash) =
        (Vec::from_iter(among), key.iter().fold(0usize, |hash, byte| hash.wrapping_mul(31) ^ usize::from(*byte)));
    among.get(hash.checked_rem(among.len())?).copied()
}

impl Node {
    /// The duty that others can count on.
    fn offered_duty(&self) -> Duty {
        if self.runs_instances() && !self.shared.stop.has_begun() { self.shared.duty() } else { Duty::Nothing }
    }

    /// Whether no other node is better placed to run instances.
    pub fn is_worker(&self) -> bool {
        let peers = self.peers();
        peers.workers().next().is_none() || self.offered_duty() >= peers.duty()
    }

    /// Itself and the other workers, in order. It is alone if it does more than any of them.
    fn crew(&self, own: u32) -> Vec<u32> {
        let peers = self.peers();
        let others = peers.workers().filter(|_| peers.duty() >= self.offered_duty());
        let mut crew = Vec::from_iter(others.chain(self.is_worker().then_some(own)));
        crew.sort_unstable();
        crew
    }

    /// Whether it is the one that fires cron triggers, delivers broadcasts, archives, and sweeps up after the dead.
    /// If two think so, each thing still happens once.
    pub fn is_steward(&self) -> bool {
        self.db.members().is_none_or(|members| self.crew(members.id()).first() == Some(&members.id()))
    }

    /// Tells whether a timer is this node's to fire, by its key and the node that set it. Returns how many share them.
    pub fn share_of_timers(&self) -> (impl Fn(&[u8], &[u8]) -> bool + use<>, usize) {
        let own = self.db.members().map_or(0, |members| members.id());
        let crew = if self.is_in_cluster() { self.crew(own) } else { vec![own] };
        let count = crew.len();
        let is_own = move |key: &[u8], setter: &[u8]| {
            let setter = setter.try_into().ok().map(u32::from_be_bytes).filter(|setter| crew.contains(setter));
            setter.or_else(|| pick(crew.iter().copied(), key)) == Some(own)
        };
        (is_own, count)
    }

    /// The node that should have an instance which none has, unless that is this one.
    pub fn better_place(&self, instance: Serial) -> Option<u32> {
        pick(self.peers().workers().filter(|_| !self.is_worker()), &instance.0)
    }

    /// Another node that gives turns in this queue.
    pub fn heir(&self, queue: &str, instance: Serial) -> Option<u32> {
        pick(self.peers().serving(queue).map(|(id, _)| id), &instance.0)
    }

    fn note(&self) -> Bytes {
        let (name, has_listeners) = (self.shared.options.name.clone(), self.shared.events.is_heard());
        let note = Note { name, duty: self.offered_duty(), has_listeners, info: self.info() };
        serde_json::to_vec(&note).unwrap_or_default().into()
    }

    /// Has the other nodes learn how this one stands, and learns how they do.
    pub async fn announce(&self) -> Result<()> {
        let Some(members) = self.db.members() else { return Ok(()) };
        members.announce(self.note()).await?;
        self.follow(&members.board());
        Ok(())
    }

    /// The same, without waiting.
    pub fn announce_soon(&self) {
        self.cluster.news.notify_one();
    }

    pub(super) async fn keep_peers_informed(&self) -> Result<()> {
        let members = self.members()?;
        let mut refreshed = Instant::now();
        loop {
            members.set_note(self.note());
            if timeout(members.beat() / 4, self.cluster.news.notified()).await.is_ok() {
                self.announce().await?;
            }
            // Whoever deploys tells every node, unless its request is cut off just then.
            if refreshed.elapsed() >= self.shared.options.lease {
                refreshed = Instant::now();
                self.shared.versions.refresh(self).await?;
            }
        }
    }

    pub(super) async fn follow_peers(&self) -> Result<()> {
        let members = self.members()?;
        let mut board = members.board();
        loop {
            self.follow(&board);
            board = members.board_after(&board).await;
        }
    }

    pub(super) fn follow(&self, board: &Board) {
        let own = self.db.members().map_or(0, |members| members.id());
        let notes = || {
            board.members.iter().filter(|(id, it)| **id != own && !it.note.is_empty()).map(|(id, it)| (*id, &it.note))
        };
        let mut peers = self.cluster.peers.lock();
        if board.departures == peers.departures && notes().eq(peers.notes.iter().map(|(id, (note, _))| (*id, note))) {
            return;
        }
        let notes = notes().filter_map(|(id, note)| Some((id, (note.clone(), serde_json::from_slice(note).ok()?))));
        let new = Arc::new(Peers { notes: notes.collect(), departures: board.departures });
        self.cluster.is_heard_elsewhere.store(new.listeners().next().is_some(), SeqCst);
        let old = std::mem::replace(&mut *peers, new.clone());
        drop(peers);
        if !new.workers().eq(old.workers()) {
            tracing::info!(node = own, others = ?Vec::from_iter(new.workers()), "the cluster has changed");
        } else if new.departures == old.departures {
            return;
        }
        self.cluster.sweep.notify_one();
        self.alarms.ring_all();
    }

    /// Every node, oldest first.
    pub async fn nodes(&self) -> Result<Vec<ClusterNode>> {
        let (name, info) = (self.shared.options.name.clone(), self.info());
        let own = |id| (self.shared.duty() > Duty::Nothing).then(|| ClusterNode::new(id, name, true, info));
        let Some(members) = self.db.members() else { return Ok(Vec::from_iter(own(1))) };
        self.follow(&*members.read().await?);
        let peers = self.peers();
        // One that only reads or operates the store is a client.
        let others =
            peers.notes.iter().filter(|(_, (_, it))| it.duty > Duty::Nothing || it.info.phase != Phase::Serving);
        let others = others.map(|(id, (_, it))| ClusterNode::new(*id, it.name.clone(), false, it.info.clone()));
        let mut all = Vec::from_iter(others.chain(own(members.id())));
        all.sort_by_key(|node| node.id);
        Ok(all)
    }
}
