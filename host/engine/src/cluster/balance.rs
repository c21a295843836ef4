//! Evening out each queue over the nodes. One that has more than its share hands instances to those with less.

use std::time::Duration;

use crate::{
    QueueInfo,
    error::Result,
    node::Node,
    owner::{Change, Letter},
};

/// What has been handed over shows in the others' notes only after this many beats.
const BEATS_TO_SETTLE: u32 = 3;

pub(super) async fn run(node: &Node) -> Result<()> {
    let (beat, mut passed) = (node.members()?.beat(), Duration::ZERO);
    let mut settled_at = vec![Duration::ZERO; node.queues.all().len()];
    loop {
        tokio::time::sleep(beat / 4).await;
        passed += beat / 4;
        for (queue, settled_at) in settled_at.iter_mut().enumerate().filter(|(_, settled_at)| passed >= **settled_at) {
            if shed(node, queue, beat / 4) {
                *settled_at = passed + beat * BEATS_TO_SETTLE;
            }
        }
    }
}

/// An instance that has come within `young` is likely to end before it could be moved.
fn shed(node: &Node, queue: usize, young: Duration) -> bool {
    let (own, peers) = (node.queues.info(queue), node.peers());
    let others = Vec::from_iter(peers.serving(&own.name));
    if own.blocked || others.is_empty() {
        return false;
    }
    let load = |queue: &QueueInfo| (queue.running + queue.waiting) as u64;
    let all = || others.iter().map(|(_, queue)| *queue).chain([&own]);
    let (total, places) = (all().map(load).sum::<u64>(), all().map(|queue| u64::from(queue.concurrency)).sum::<u64>());
    let share = |queue: &QueueInfo| (total * u64::from(queue.concurrency)).div_ceil(places.max(1));
    let takers =
        others.iter().flat_map(|(peer, it)| std::iter::repeat_n(*peer, share(it).saturating_sub(load(it)) as usize));

    let now = node.now();
    let lasting = node.queues.running().into_iter().filter(|it| it.queue == queue && now.since(it.since) >= young);
    let movable = node.queues.waiting_for(queue, young).into_iter().rev().chain(lasting.map(|it| it.serial));
    let moves = Vec::from_iter(movable.zip(takers).take(load(&own).saturating_sub(share(&own)) as usize));
    moves.iter().for_each(|(instance, peer)| node.post(*instance, Letter::Change(Change::HandOver(*peer), None)));
    !moves.is_empty()
}
