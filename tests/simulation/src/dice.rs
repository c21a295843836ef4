//! All the chance in a run.

use std::{ops::RangeInclusive, time::Duration};

use parking_lot::Mutex;

pub struct Dice(Mutex<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn seed(&self) -> u64 {
        self.0.lock().u64(..)
    }

    pub fn roll(&self, range: RangeInclusive<u32>) -> u32 {
        self.0.lock().u32(range)
    }

    pub fn chance(&self, percent: u32) -> bool {
        self.roll(1..=100) <= percent
    }

    pub fn pick<T: Copy, const N: usize>(&self, options: [T; N]) -> T {
        options[self.0.lock().usize(..N)]
    }

    pub fn among<'a, T>(&self, options: &'a [T]) -> Option<&'a T> {
        self.0.lock().choice(options)
    }

    pub fn millis(&self, most: u32) -> Duration {
        Duration::from_millis(self.roll(0..=most).into())
    }

    /// Lets up to `most` milliseconds pass.
    pub async fn dawdle(&self, most: u32) {
        match self.millis(most) {
            Duration::ZERO => {}
            time => tokio::time::sleep(time).await,
        }
    }
}
