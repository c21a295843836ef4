//! Takes transactions that keep colliding one at a time, oldest first.
//!
//! Reservations alone would starve nobody, but every commit on a hot key would make all the others run again. A
//! transaction waits only for one that is strictly older, so there is no cycle to deadlock on.

use std::collections::BTreeMap;

use tokio::sync::oneshot;

use super::changes::Changes;
use super::readers::{Site, Ticket};

#[derive(Default)]
struct Place {
    /// Dropped to end the wait.
    waiting: Option<oneshot::Sender<()>>,
    /// It has been seen to write at this site.
    writes: bool,
}

#[derive(Default)]
pub struct Queues {
    by_site: BTreeMap<Site, BTreeMap<Ticket, Place>>,
    joined: BTreeMap<Ticket, Vec<Site>>,
}

impl Queues {
    /// Gives `ticket` a place at `site` until it leaves.
    pub fn join(&mut self, ticket: Ticket, site: Site) {
        self.place(ticket, site);
    }

    /// Whether an older transaction has a place at `site`.
    pub fn is_behind(&self, ticket: Ticket, site: &Site) -> bool {
        self.by_site.get(site).and_then(|queue| queue.keys().next()).is_some_and(|first| first.age < ticket.age)
    }

    /// Joins, and returns something that resolves when its turn comes, unless that is now.
    pub fn wait(&mut self, ticket: Ticket, site: Site, writes: bool) -> Option<oneshot::Receiver<()>> {
        let (waiting, turn) = self.is_behind(ticket, &site).then(oneshot::channel).unzip();
        let place = self.place(ticket, site);
        place.waiting = waiting;
        place.writes |= writes;
        turn
    }

    /// Gives up all its places. `committed` is what it wrote, unless it was dropped.
    pub fn leave(&mut self, ticket: Ticket, committed: Option<&Changes>) {
        for site in self.joined.remove(&ticket).unwrap_or_default() {
            let Some(queue) = self.by_site.get_mut(&site) else { continue };
            queue.remove(&ticket);
            let Some(oldest) = queue.keys().next().map(|first| first.age) else {
                self.by_site.remove(&site);
                continue;
            };
            for (_, place) in queue.iter_mut().take_while(|(ticket, _)| ticket.age == oldest) {
                place.waiting = None;
            }
            // It only read here, so others may too, and readers need not take turns.
            if committed.is_some_and(|changes| !changes.touches(&site)) && ticket.age < oldest {
                queue.values_mut().filter(|place| !place.writes).for_each(|place| place.waiting = None);
            }
        }
    }

    fn place(&mut self, ticket: Ticket, site: Site) -> &mut Place {
        self.by_site.entry(site.clone()).or_default().entry(ticket).or_insert_with(|| {
            self.joined.entry(ticket).or_default().push(site);
            Place::default()
        })
    }
}
