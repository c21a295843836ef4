//! Unique numbers in the order of their making, so that whatever is keyed by them is appended.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use minicbor::{Decode, Encode};
use sprag_types::{Name, Time};
use uuid::Uuid;

/// The engine's own name for an instance, task or message: a version 7 UUID.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, serde::Serialize, serde::Deserialize,
)]
#[cbor(transparent)]
pub(crate) struct Serial(#[cbor(with = "minicbor::bytes")] pub [u8; 16]);

/// A tick is a count of milliseconds, and this many bits that count within one.
const COUNTER_BITS: u32 = 12;

impl Serial {
    /// Reads exactly what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(Uuid::try_parse(text).ok()?.into_bytes())).filter(|serial| serial.name() == text)
    }

    pub fn name(self) -> Name {
        Name::from(&*Uuid::from_bytes(self.0).hyphenated().encode_lower(&mut Uuid::encode_buffer()))
    }

    /// Less than any that is made at this time or later.
    pub fn first_at(time: Time) -> Self {
        Self((u128::from(time.millis()) << 80).to_be_bytes())
    }

    pub fn tick(self) -> u64 {
        let high = (u128::from_be_bytes(self.0) >> 64) as u64;
        (high >> 16) << COUNTER_BITS | (high & 0xfff)
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Uuid::from_bytes(self.0).fmt(f)
    }
}

pub(crate) struct Serials {
    last_tick: AtomicU64,
    seed: u64,
}

impl Serials {
    pub fn new(seed: u64) -> Self {
        Self { last_tick: AtomicU64::new(0), seed }
    }

    /// A number greater than any before it, even if the clock has gone back.
    pub fn tick(&self, now: Time) -> u64 {
        self.pass(now.millis() << COUNTER_BITS);
        self.last_tick.fetch_add(1, Relaxed) + 1
    }

    /// Makes later ticks greater than one from before a restart.
    pub fn pass(&self, tick: u64) {
        if self.last_tick.load(Relaxed) < tick {
            self.last_tick.fetch_max(tick, Relaxed);
        }
    }

    /// A serial greater than any that was made `age` ago or earlier.
    pub fn older_than(&self, now: Time, age: Duration) -> Serial {
        let millis = (self.tick(now) >> COUNTER_BITS).saturating_sub(age.as_millis().try_into().unwrap_or(u64::MAX));
        Serial::first_at(Time::from_millis(millis + 1))
    }

    pub fn next(&self, now: Time) -> Serial {
        let tick = self.tick(now);
        let high = (tick >> COUNTER_BITS) << 16 | 0x7000 | (tick & 0xfff);
        let low = fastrand::Rng::with_seed(self.seed ^ tick.rotate_left(32)).u64(..) >> 2 | 1 << 63;
        Serial((u128::from(high) << 64 | u128::from(low)).to_be_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serials_ascend_whatever_the_clock_does() {
        let serials = Serials::new(1);
        let made = [5000, 5000, 10, 9000].map(|millis| serials.next(Time::from_millis(millis)));
        assert!(made.is_sorted_by(|a, b| a < b && a.tick() < b.tick()));
        assert_eq!(Uuid::from_bytes(made[0].0).get_version_num(), 7);
        assert_eq!(Serial::parse(&made[0].name()), Some(made[0]));
        assert_eq!(Serial::parse(&made[0].name().replace('-', "")), None, "another spelling is another id");
    }
}
