//! A back end in memory, which can be made to misbehave.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::take;
use crate::{
    Check, Commit, Digest, EVERYONE, Error, Limit, Proposal, Range, Row, Seat, Shared, Snapshot, Space, Stamp, Store,
    Write,
};

/// How a [`MemoryStore`] misbehaves. The default is not at all. Delays run on tokio's clock.
#[derive(Clone, Debug)]
pub struct Faults {
    /// How long a batch takes.
    pub sync_latency: RangeInclusive<Duration>,
    /// How long a read takes.
    pub read_latency: RangeInclusive<Duration>,
    /// The chance, from 0 to 1, that a batch fails and writes nothing.
    pub failed_batch: f64,
    /// The chance that a batch is written but reported as failed.
    pub uncertain_batch: f64,
    /// The chance that a read fails.
    pub failed_read: f64,
    /// The chance that a node does not hear a ring.
    pub lost_ring: f64,
    /// What it says of its disk.
    pub space: Option<Space>,
}

impl Default for Faults {
    fn default() -> Faults {
        let instant = Duration::ZERO..=Duration::ZERO;
        Faults {
            sync_latency: instant.clone(),
            read_latency: instant,
            failed_batch: 0.0,
            uncertain_batch: 0.0,
            failed_read: 0.0,
            lost_ring: 0.0,
            space: None,
        }
    }
}

/// A store that lasts as long as its handles do. Clones share the rows.
///
/// ```
/// # use sprag_store::{MemoryStore, Store};
/// let store = MemoryStore::new();
/// let after_a_power_cut: std::sync::Arc<dyn Store> = std::sync::Arc::new(store.crash());
/// ```
#[derive(Clone)]
pub struct MemoryStore {
    medium: Arc<Mutex<Medium>>,
    /// The value of [`Medium::crashes`] when this handle was made.
    crashes: u64,
    seat: Seat,
    /// Only a node's handle has one.
    line: Option<Arc<Line>>,
}

/// One node's connection.
#[derive(Default)]
struct Line {
    /// For itself, and for everyone.
    bells: [Notify; 2],
    /// Its operations wait until then.
    stalled_until: Mutex<Option<tokio::time::Instant>>,
    /// Whether it is cut, and if so whether the store knows.
    cut: Mutex<Option<bool>>,
}

type Rows = BTreeMap<Bytes, (Stamp, Bytes)>;

struct Medium {
    rows: Rows,
    incarnation: u32,
    crashes: u64,
    batches: u64,
    writes: u64,
    faults: Faults,
    rng: fastrand::Rng,
    /// By their latest incarnations.
    lines: BTreeMap<u32, Arc<Line>>,
}

impl MemoryStore {
    /// An empty store without faults.
    pub fn new() -> MemoryStore {
        MemoryStore::with_faults(0, Faults::default())
    }

    /// An empty store whose faults follow from `seed`.
    pub fn with_faults(seed: u64, faults: Faults) -> MemoryStore {
        let rng = fastrand::Rng::with_seed(seed);
        let medium = Medium {
            rows: BTreeMap::new(),
            incarnation: 0,
            crashes: 0,
            batches: 0,
            writes: 0,
            faults,
            rng,
            lines: BTreeMap::new(),
        };
        MemoryStore { medium: Arc::new(Mutex::new(medium)), crashes: 0, seat: Seat::default(), line: None }
    }

    /// Changes the faults from now on.
    pub fn set_faults(&self, faults: Faults) {
        self.medium.lock().faults = faults;
    }

    /// Cuts off every handle for good, and returns a new one on what was durable. A batch in flight has landed
    /// whole or not at all.
    pub fn crash(&self) -> MemoryStore {
        let mut medium = self.medium.lock();
        medium.crashes += 1;
        medium.lines.clear();
        MemoryStore { medium: self.medium.clone(), crashes: medium.crashes, seat: Seat::default(), line: None }
    }

    /// A handle on the same rows for one more node of a cluster.
    pub fn node(&self) -> MemoryStore {
        MemoryStore { seat: Seat::default(), line: Some(Arc::default()), ..self.clone() }
    }

    /// Cuts off a node's handle for good. Unless that `is_noticed`, the others must wait for its lease to end.
    pub fn cut(&self, is_noticed: bool) {
        self.line.iter().for_each(|line| *line.cut.lock() = Some(is_noticed));
    }

    /// Holds up all that a node's handle does, and then lets it through.
    pub fn stall(&self, time: Duration) {
        self.line.iter().for_each(|line| *line.stalled_until.lock() = Some(tokio::time::Instant::now() + time));
    }

    /// How many batches have landed.
    pub fn batches(&self) -> u64 {
        self.medium.lock().batches
    }

    /// How many rows those batches wrote or deleted.
    pub fn writes(&self) -> u64 {
        self.medium.lock().writes
    }

    fn medium(&self) -> Result<MutexGuard<'_, Medium>, Error> {
        let medium = self.medium.lock();
        let is_cut = self.line.as_ref().is_some_and(|line| line.cut.lock().is_some());
        if medium.crashes == self.crashes && !is_cut {
            Ok(medium)
        } else {
            Err(Error::unavailable("a simulated crash"))
        }
    }

    /// Runs `act` at a random moment within a random latency.
    async fn slowly<T>(
        &self,
        latency: fn(&Faults) -> &RangeInclusive<Duration>,
        act: impl FnOnce(&mut Medium) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (before, after) = {
            let medium = &mut *self.medium()?;
            let (least, most) = latency(&medium.faults).clone().into_inner();
            let total = least + most.saturating_sub(least).mul_f64(medium.rng.f64());
            // Whole milliseconds, as tokio would round both parts up.
            let before = Duration::from_millis(medium.rng.u64(..=total.as_millis() as u64));
            (before, total.saturating_sub(before))
        };
        pause(before).await;
        self.wait_out_stall().await;
        let result = act(&mut *self.medium()?);
        pause(after).await;
        self.wait_out_stall().await;
        self.medium().and(result)
    }

    async fn wait_out_stall(&self) {
        let until = self.line.as_ref().and_then(|line| *line.stalled_until.lock());
        pause(until.map_or(Duration::ZERO, |until| until.saturating_duration_since(tokio::time::Instant::now()))).await;
    }

    async fn batch<T>(&self, write: impl FnOnce(&mut Medium) -> T) -> Result<T, Error> {
        let act = |medium: &mut Medium| {
            medium.strike(medium.faults.failed_batch, "a simulated failure of a batch")?;
            let outcome = write(medium);
            medium.batches += 1;
            medium.strike(medium.faults.uncertain_batch, "a simulated loss of a batch's reply").map(|()| outcome)
        };
        self.slowly(|faults| &faults.sync_latency, act).await
    }

    async fn read<T>(&self, read: impl FnOnce(&Medium) -> Result<T, Error>) -> Result<T, Error> {
        let act = |medium: &mut Medium| {
            medium.strike(medium.faults.failed_read, "a simulated failure of a read")?;
            read(medium)
        };
        self.slowly(|faults| &faults.read_latency, act).await
    }
}

async fn pause(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

impl Default for MemoryStore {
    fn default() -> MemoryStore {
        MemoryStore::new()
    }
}

impl Medium {
    fn strike(&mut self, chance: f64, fault: &str) -> Result<(), Error> {
        if self.rng.f64() < chance { Err(Error::unavailable(fault)) } else { Ok(()) }
    }

    fn write(&mut self, stamp: Stamp, writes: impl IntoIterator<Item = Write>) {
        for Write { key, value } in writes {
            self.writes += 1;
            match value {
                Some(value) => self.rows.insert(key, (stamp, value)),
                None => self.rows.remove(&key),
            };
        }
    }

    fn holds(&self, check: &Check) -> bool {
        match check {
            Check::Key(key, stamp) => self.rows.get(key).map(|(stamp, _)| *stamp) == *stamp,
            Check::Range(range, digest) => {
                Digest::of(&Vec::from_iter(range.walk(&self.rows, false).map(row))) == *digest
            }
        }
    }

    fn ring(&mut self, topic: u32) {
        for (_, line) in self.lines.iter().filter(|(incarnation, _)| topic == EVERYONE || topic == **incarnation) {
            if self.rng.f64() >= self.faults.lost_ring {
                line.bells[usize::from(topic == EVERYONE)].notify_one();
            }
        }
    }
}

fn scan(rows: &Rows, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
    take(range.walk(rows, limit.reverse).map(|entry| Ok(row(entry))), limit)
}

fn row((key, (stamp, value)): (&Bytes, &(Stamp, Bytes))) -> Row {
    Row { key: key.clone(), value: value.clone(), stamp: *stamp }
}

#[async_trait]
impl Store for MemoryStore {
    fn seat(&self) -> &Seat {
        &self.seat
    }

    async fn acquire(&self) -> Result<u32, Error> {
        let medium = &mut *self.medium()?;
        medium.incarnation += 1;
        if let Some(line) = &self.line {
            medium.lines.retain(|_, other| !Arc::ptr_eq(other, line));
            medium.lines.insert(medium.incarnation, line.clone());
        }
        Ok(medium.incarnation)
    }

    async fn get(&self, key: &[u8]) -> Result<Option<Row>, Error> {
        self.read(|medium| Ok(medium.rows.get_key_value(key).map(row))).await
    }

    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        self.read(|medium| scan(&medium.rows, range, limit)).await
    }

    async fn apply(&self, Commit { stamp, writes }: Commit) -> Result<(), Error> {
        self.batch(|medium| medium.write(stamp, writes)).await
    }

    fn shared(&self) -> Option<&dyn Shared> {
        self.line.as_ref().map(|_| self as _)
    }

    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, Error> {
        self.read(|medium| Ok(Box::new(medium.rows.clone()) as _)).await
    }

    fn space(&self) -> Option<Space> {
        self.medium.lock().faults.space
    }

    async fn close(&self) -> Result<(), Error> {
        Ok(())
    }
}

#[async_trait]
impl Shared for MemoryStore {
    async fn judge(&self, stamp: Stamp, fence: Option<&Bytes>, batch: &[Proposal]) -> Result<Option<Vec<bool>>, Error> {
        self.batch(|medium| {
            fence.map_or(Some(()), |fence| medium.rows.get(fence).map(drop))?;
            let verdicts = Vec::from_iter(batch.iter().map(|it| it.checks.iter().all(|check| medium.holds(check))));
            for (Proposal { writes, private, rings, .. }, _) in batch.iter().zip(&verdicts).filter(|(_, holds)| **holds)
            {
                medium.write(stamp, writes.iter().chain(private).cloned());
                rings.iter().for_each(|topic| medium.ring(*topic));
            }
            Some(verdicts)
        })
        .await
    }

    async fn disconnected(&self, incarnations: &[u32]) -> Result<Vec<u32>, Error> {
        let has_ended = |medium: &Medium, it| medium.lines.get(&it).is_none_or(|line| *line.cut.lock() == Some(true));
        self.read(|medium| Ok(incarnations.iter().copied().filter(|it| has_ended(medium, *it)).collect())).await
    }

    async fn rung(&self, for_everyone: bool) {
        match &self.line {
            Some(line) => line.bells[usize::from(for_everyone)].notified().await,
            None => std::future::pending().await,
        }
    }
}

#[async_trait]
impl Snapshot for Rows {
    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        scan(self, range, limit)
    }
}
