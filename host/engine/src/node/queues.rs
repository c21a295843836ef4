//! Queues: which instances may run now.
//!
//! An instance that has to wait is only a serial in a line, so a long line costs little. When its turn comes a place
//! is kept for it, and its owner is called.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::Mutex;
use sprag_types::Name;
use tokio::time::Instant;

use super::{Node, Running, residents::BySerial, workload::Busy};
use crate::{Completion, Queue, QueueInfo, instance::Loaded, owner::Letter, serial::Serial};

const DEFAULT: &str = "default";

pub(crate) struct Queues {
    /// Sorted. An index here is one into `lines`.
    names: Vec<Name>,
    /// Also takes the instances of a queue that has been removed.
    default: usize,
    lines: Vec<Mutex<Line>>,
    /// Spares a boundary the lock while no queue has ever been blocked.
    has_blocked: AtomicBool,
}

#[derive(Default)]
struct Line {
    settings: Queue,
    /// By an operator.
    is_blocked: bool,
    /// By a soft stop.
    closed: Option<Completion>,
    /// The places that are in use, or kept for an instance that has been called.
    taken: usize,
    waiting: BTreeMap<u64, Waiter>,
    /// Each idle instance's key in `waiting`, or `None` once a place is kept for it.
    spots: BySerial<Option<u64>>,
    holders: BTreeMap<u64, Holder>,
    /// How many of the holders stand aside.
    aside: usize,
    numbers: u64,
    /// Those to call once the lock is released.
    called: Vec<(Serial, Option<Busy>)>,
}

struct Waiter {
    who: Who,
    since: Instant,
    /// Even a blocked queue lets it run.
    is_spared: bool,
    /// Waiting in an open queue is work under way.
    busy: Option<Busy>,
}

enum Who {
    Idle(Serial),
    /// The holder of a ticket, which has given way with its transaction open.
    Holder(u64),
}

struct Holder {
    running: Arc<Running>,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Since(Instant),
    /// With its key in `waiting`.
    Awaited(u64),
    /// It waits for something else first.
    Aside,
}

/// An instance's right to run, for one cycle.
pub(crate) struct Ticket {
    node: Arc<Node>,
    pub running: Arc<Running>,
    steps_left: u32,
    expires: Instant,
}

impl Line {
    /// How far running instances may go, if it gives no more turns.
    fn block(&self) -> Option<Completion> {
        self.closed.max(self.is_blocked.then_some(Completion::FinishCycle))
    }

    fn has_room(&self) -> bool {
        self.block().is_none() && self.taken < self.settings.concurrency.get() as usize
    }

    fn number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// Takes a place if there is one, and otherwise joins the line and returns the key.
    fn enter(&mut self, node: &Node, who: Who, is_spared: bool) -> Option<u64> {
        if self.has_room() || (is_spared && self.block().is_some()) {
            self.taken += 1;
            return None;
        }
        let (key, busy) = (self.number(), self.block().is_none().then(|| node.workload.busy()));
        self.waiting.insert(key, Waiter { who, since: Instant::now(), is_spared, busy });
        Some(key)
    }

    fn release(&mut self) {
        self.taken -= 1;
        self.call_next();
    }

    fn call_next(&mut self) {
        while self.has_room()
            && let Some((_, waiter)) = self.waiting.pop_first()
        {
            self.call(waiter);
        }
    }

    fn call(&mut self, Waiter { who, busy, .. }: Waiter) {
        self.taken += 1;
        match who {
            Who::Idle(serial) => {
                self.spots.insert(serial, None);
                self.called.push((serial, busy));
            }
            Who::Holder(number) => self.set_place(number, Place::Since(Instant::now())),
        }
    }

    fn set_place(&mut self, holder: u64, place: Place) {
        if let Some(holder) = self.holders.get_mut(&holder) {
            holder.place = place;
            holder.running.placed.notify_waiters();
        }
    }

    /// Has a holder without a place wait for one.
    fn rejoin(&mut self, node: &Node, holder: u64) {
        let place = self.enter(node, Who::Holder(holder), true).map_or(Place::Since(Instant::now()), Place::Awaited);
        self.set_place(holder, place);
    }

    /// Follows a change to what blocks it.
    fn review(&mut self, node: &Node) {
        let is_open = self.block().is_none();
        let spared: Vec<_> = self.waiting.extract_if(.., |_, waiter| waiter.is_spared && !is_open).collect();
        spared.into_iter().for_each(|(_, waiter)| self.call(waiter));
        self.waiting.values_mut().for_each(|waiter| waiter.busy = is_open.then(|| node.workload.busy()));
        self.call_next();
    }
}

impl Queues {
    pub fn new(settings: &BTreeMap<Name, Queue>) -> Self {
        let mut settings = settings.clone();
        settings.entry(DEFAULT.into()).or_default();
        Self {
            default: settings.keys().position(|name| name == DEFAULT).unwrap_or(0),
            names: settings.keys().cloned().collect(),
            lines: settings.into_values().map(|settings| Line { settings, ..Line::default() }.into()).collect(),
            has_blocked: false.into(),
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|known| known.as_str().cmp(name)).ok()
    }

    /// The queue that takes the instances of a process with this `queue`.
    pub fn of(&self, name: &str) -> usize {
        self.find(name).unwrap_or(self.default)
    }

    pub fn all(&self) -> std::ops::Range<usize> {
        0..self.lines.len()
    }

    pub fn info(&self, queue: usize) -> QueueInfo {
        let line = self.lines[queue].lock();
        QueueInfo {
            name: self.names[queue].clone(),
            blocked: line.block().is_some(),
            running: line.taken,
            waiting: line.waiting.len() + line.aside,
            concurrency: line.settings.concurrency.get(),
            backlog: line.settings.backlog.get(),
        }
    }

    /// The idle instances that wait in a queue.
    pub fn waiting(&self, queue: usize) -> Vec<Serial> {
        self.waiting_for(queue, Duration::ZERO)
    }

    /// The same, if the first has waited for this long.
    pub fn waiting_for(&self, queue: usize, time: Duration) -> Vec<Serial> {
        let idle = |waiter: &Waiter| if let Who::Idle(serial) = waiter.who { Some(serial) } else { None };
        let waiting = &self.lines[queue].lock().waiting;
        let is_slow = waiting.values().next().is_some_and(|first| first.since.elapsed() >= time);
        waiting.values().filter(|_| is_slow).filter_map(idle).collect()
    }

    /// Whether an instance waits in any queue, or has been called.
    pub fn has(&self, serial: Serial) -> bool {
        self.lines.iter().any(|line| line.lock().spots.contains_key(&serial))
    }

    /// The instances that hold tickets, by queue and then oldest first.
    pub fn running(&self) -> Vec<Arc<Running>> {
        let holders = |line: &Mutex<Line>| Vec::from_iter(line.lock().holders.values().map(|it| it.running.clone()));
        self.lines.iter().flat_map(holders).collect()
    }

    pub fn name(&self, queue: usize) -> &Name {
        &self.names[queue]
    }
}

impl Node {
    fn change_line<T>(&self, queue: usize, change: impl FnOnce(&mut Line) -> T) -> T {
        let mut line = self.queues.lines[queue].lock();
        let (result, called) = (change(&mut line), std::mem::take(&mut line.called));
        drop(line);
        for (serial, _busy) in called {
            self.post(serial, Letter::Called);
        }
        result
    }

    /// Gives an instance a ticket, or else has it wait until it is [called](Letter::Called).
    pub fn join_queue(self: &Arc<Self>, name: &str, instance: &Loaded, is_spared: bool) -> Option<Ticket> {
        let (queue, serial, now, since) = (self.queues.of(name), instance.serial, Instant::now(), self.now());
        self.change_line(queue, |line| {
            match line.spots.get(&serial).copied() {
                Some(Some(_)) => return None,
                Some(None) => drop(line.spots.remove(&serial)),
                None if let Some(key) = line.enter(self, Who::Idle(serial), is_spared) => {
                    line.spots.insert(serial, Some(key));
                    return None;
                }
                None => {}
            }
            let (number, cycle) = (line.number(), &line.settings.cycle);
            let running = Arc::new(Running::new(instance, queue, number, cycle.time, since));
            let expires = now + cycle.time.min(Duration::from_secs(u32::MAX.into()));
            let ticket = Ticket { node: self.clone(), running: running.clone(), steps_left: cycle.steps, expires };
            line.holders.insert(number, Holder { running, place: Place::Since(now) });
            Some(ticket)
        })
    }

    /// Gives up an instance's spot in any queue but `except`.
    pub fn leave_queues(&self, serial: Serial, except: Option<usize>) {
        for queue in self.queues.all().filter(|queue| Some(*queue) != except) {
            self.change_line(queue, |line| match line.spots.remove(&serial) {
                Some(Some(key)) => drop(line.waiting.remove(&key)),
                Some(None) => line.release(),
                None => {}
            });
        }
    }

    /// Sends a turn that is long in reaching a boundary to the back of its queue, if others are waiting.
    pub async fn give_way(&self, running: &Running) {
        self.change_line(running.queue, |line| {
            if let Some(Holder { place: Place::Since(since), .. }) = line.holders.get(&running.ticket)
                && since.elapsed() >= running.cycle_time
                && !line.waiting.is_empty()
                && line.block().is_none()
            {
                line.release();
                line.rejoin(self, running.ticket);
            }
        });
        self.regain_place(running).await;
    }

    /// Lets another instance have a running one's place until `wait` is over.
    pub async fn stand_aside<T>(&self, running: &Running, wait: impl Future<Output = T>) -> T {
        let place = |line: &Line| line.holders.get(&running.ticket).map(|holder| holder.place);
        self.change_line(running.queue, |line| {
            if let Some(Place::Since(_)) = place(line) {
                line.aside += 1;
                line.set_place(running.ticket, Place::Aside);
                line.release();
            }
        });
        let result = wait.await;
        self.change_line(running.queue, |line| {
            if let Some(Place::Aside) = place(line) {
                line.aside -= 1;
                line.rejoin(self, running.ticket);
            }
        });
        self.regain_place(running).await;
        result
    }

    async fn regain_place(&self, running: &Running) {
        loop {
            let placed = running.placed.notified();
            let place = self.queues.lines[running.queue].lock().holders.get(&running.ticket).map(|it| it.place);
            let Some(Place::Awaited(_)) = place else { return };
            placed.await;
        }
    }

    /// Blocks or unblocks one queue for an operator.
    pub fn block_queue(&self, queue: usize, is_blocked: bool) {
        self.queues.has_blocked.store(true, SeqCst);
        self.change_line(queue, |line| {
            line.is_blocked = is_blocked;
            line.review(self);
        });
        self.announce_soon();
    }

    /// Blocks every queue for a soft stop, or with `None` opens those again that no operator has blocked.
    pub fn close_queues(&self, completion: Option<Completion>) {
        self.queues.has_blocked.store(true, SeqCst);
        for queue in self.queues.all() {
            self.change_line(queue, |line| {
                line.closed = completion;
                line.review(self);
            });
        }
    }
}

impl Ticket {
    pub fn count_step(&mut self) {
        self.steps_left = self.steps_left.saturating_sub(1);
    }

    /// Whether its holder must let go at this boundary. While nobody waits, nobody gains from ending a cycle.
    pub fn is_spent(&self) -> bool {
        let (queues, is_cycle_over) = (&self.node.queues, self.steps_left == 0 || self.expires <= Instant::now());
        if !is_cycle_over && !queues.has_blocked.load(SeqCst) {
            return false;
        }
        let line = queues.lines[self.running.queue].lock();
        match line.block() {
            None => is_cycle_over && !line.waiting.is_empty(),
            Some(Completion::FinishProcess) => false,
            Some(Completion::FinishCycle) => is_cycle_over,
            Some(Completion::FinishStep) => true,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.node.change_line(self.running.queue, |line| {
            match line.holders.remove(&self.running.ticket).map(|holder| holder.place) {
                Some(Place::Since(_)) => line.release(),
                Some(Place::Awaited(key)) => drop(line.waiting.remove(&key)),
                Some(Place::Aside) => line.aside -= 1,
                None => {}
            }
        });
    }
}
