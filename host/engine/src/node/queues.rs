//! Queues: which instances may run now.

use std::{collections::BTreeMap, sync::Arc};

use sprag_types::Name;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};

use crate::{Cycle, Queue};

pub(crate) struct Queues {
    named: BTreeMap<Name, Line>,
    /// Also takes the instances of a queue that has been removed.
    default: Line,
}

#[derive(Clone)]
pub(crate) struct Line {
    places: Arc<Semaphore>,
    cycle: Cycle,
}

/// An instance's right to run, for one cycle.
pub(crate) struct Ticket {
    place: OwnedSemaphorePermit,
    steps_left: u32,
    expires: Instant,
}

impl Queues {
    pub fn new(settings: &BTreeMap<Name, Queue>) -> Self {
        let line = |queue: &Queue| Line {
            places: Arc::new(Semaphore::new((queue.concurrency.get() as usize).min(Semaphore::MAX_PERMITS))),
            cycle: queue.cycle.clone(),
        };
        let mut named: BTreeMap<_, _> = settings.iter().map(|(name, queue)| (name.clone(), line(queue))).collect();
        Self { default: named.remove("default").unwrap_or_else(|| line(&Queue::default())), named }
    }

    pub fn get(&self, name: &str) -> &Line {
        self.named.get(name).unwrap_or(&self.default)
    }
}

impl Line {
    pub fn try_join(&self) -> Option<Ticket> {
        self.places.clone().try_acquire_owned().ok().map(|place| self.ticket(place))
    }

    /// Waits its turn, first come first served.
    pub async fn join(self) -> Option<Ticket> {
        self.places.clone().acquire_owned().await.ok().map(|place| self.ticket(place))
    }

    fn ticket(&self, place: OwnedSemaphorePermit) -> Ticket {
        let expires = Instant::now() + self.cycle.time.min(std::time::Duration::from_secs(u32::MAX.into()));
        Ticket { place, steps_left: self.cycle.steps, expires }
    }
}

impl Ticket {
    pub fn count_step(&mut self) {
        self.steps_left = self.steps_left.saturating_sub(1);
    }

    /// Whether its cycle is over. While the queue has room, nobody gains from ending it.
    pub fn is_spent(&self) -> bool {
        self.place.semaphore().available_permits() == 0 && (self.steps_left == 0 || self.expires <= Instant::now())
    }
}
