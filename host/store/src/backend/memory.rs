//! A back end in memory, which can be made to misbehave.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use super::{checks_hold, take};
use crate::{Commit, Error, Limit, Range, Row, Seat, Snapshot, Space, Stamp, Store, Tenure, Verdict, Write};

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
}

impl MemoryStore {
    /// An empty store without faults.
    pub fn new() -> MemoryStore {
        MemoryStore::with_faults(0, Faults::default())
    }

    /// An empty store whose faults follow from `seed`.
    pub fn with_faults(seed: u64, faults: Faults) -> MemoryStore {
        let rng = fastrand::Rng::with_seed(seed);
        let medium = Medium { rows: BTreeMap::new(), incarnation: 0, crashes: 0, batches: 0, writes: 0, faults, rng };
        MemoryStore { medium: Arc::new(Mutex::new(medium)), crashes: 0, seat: Seat::default() }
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
        MemoryStore { medium: self.medium.clone(), crashes: medium.crashes, seat: Seat::default() }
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
        if medium.crashes == self.crashes { Ok(medium) } else { Err(Error::unavailable("a simulated crash")) }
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
        let result = act(&mut *self.medium()?);
        pause(after).await;
        self.medium().and(result)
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

    fn apply(&mut self, commit: Commit) -> Result<Verdict, Error> {
        if !checks_hold(&commit.checks, |range, limit| scan(&self.rows, range, limit))? {
            return Ok(Verdict::Refused);
        }
        for Write { key, value } in commit.writes {
            self.writes += 1;
            match value {
                Some(value) => self.rows.insert(key, (commit.stamp, value)),
                None => self.rows.remove(&key),
            };
        }
        Ok(Verdict::Accepted)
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

    async fn acquire(&self) -> Result<Tenure, Error> {
        let mut medium = self.medium()?;
        medium.incarnation += 1;
        Ok(Tenure { incarnation: medium.incarnation, fence: None })
    }

    async fn get(&self, key: &[u8]) -> Result<Option<Row>, Error> {
        self.read(|medium| Ok(medium.rows.get_key_value(key).map(row))).await
    }

    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        self.read(|medium| scan(&medium.rows, range, limit)).await
    }

    async fn apply(&self, batch: Vec<Commit>) -> Result<Vec<Verdict>, Error> {
        let act = |medium: &mut Medium| {
            medium.strike(medium.faults.failed_batch, "a simulated failure of a batch")?;
            let verdicts = batch.into_iter().map(|commit| medium.apply(commit)).collect();
            medium.batches += 1;
            medium.strike(medium.faults.uncertain_batch, "a simulated loss of a batch's reply")?;
            verdicts
        };
        self.slowly(|faults| &faults.sync_latency, act).await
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
impl Snapshot for Rows {
    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        scan(self, range, limit)
    }
}
