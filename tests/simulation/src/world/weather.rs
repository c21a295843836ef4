//! The settings and faults of one run. Each is absent from many runs, so that it does not hide the others.

use std::{num::NonZeroU32, time::Duration};

use sprag_engine::{Cycle, Queue};
use sprag_store::testing::Faults;

use crate::dice::Dice;

#[derive(Debug)]
pub struct Weather {
    /// With more than one, they are a cluster.
    pub nodes: usize,
    /// How long the faults last, in milliseconds. Requests come in the first half.
    pub storm: u32,
    /// How many times the machine crashes or stops, at most.
    pub restarts: u32,
    /// The chance, in percent, that a restart is a graceful one.
    pub graceful: u32,
    pub store: Faults,
    /// The longest pause inside an activity, in milliseconds.
    pub latency: u32,
    pub resident: usize,
    pub queue: Queue,
    pub recovers: bool,
    /// How many operations hit instances at random.
    pub meddlings: u32,
    pub redeploys: bool,
}

impl Weather {
    pub fn draw(dice: &Dice, nodes: usize) -> Self {
        let up_to = |millis| Duration::ZERO..=Duration::from_millis(millis);
        let fails = dice.chance(30);
        let rate = |rate| if fails && dice.chance(60) { rate } else { 0.0 };
        Self {
            nodes,
            storm: dice.pick([60, 150, 400]),
            restarts: dice.pick([0, 1, 2, 4]),
            graceful: dice.pick([0, 0, 30, 100]),
            store: Faults {
                sync_latency: up_to(dice.pick([0, 2, 8, 20])),
                read_latency: up_to(dice.pick([0, 0, 0, 2])),
                failed_batch: rate(0.05),
                uncertain_batch: rate(0.05),
                failed_read: rate(0.004),
                lost_ring: if nodes > 1 { dice.pick([0.0, 0.0, 0.3, 1.0]) } else { 0.0 },
                space: None,
            },
            latency: dice.pick([0, 3, 10, 25]),
            resident: dice.pick([0, 1, 100]),
            queue: Queue {
                concurrency: NonZeroU32::new(dice.pick([1, 2, 256, 256])).unwrap_or(NonZeroU32::MIN),
                cycle: Cycle { steps: dice.pick([1, 3, 100]), ..Cycle::default() },
                ..Queue::default()
            },
            recovers: dice.chance(85),
            meddlings: dice.pick([0, 0, 2, 5]),
            redeploys: dice.chance(25),
        }
    }

    pub fn has_store_failures(&self) -> bool {
        self.store.failed_batch + self.store.uncertain_batch + self.store.failed_read > 0.0
    }
}
