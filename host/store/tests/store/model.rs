//! Serializability, against a model that is a map.
//!
//! Clients run random operations over a back end with random latency, so that reads race with commits and batches.
//! The runtime has one thread, so the model changes in the same instant as the `Db`, and every read must match it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use sprag_store::testing::Faults;
use sprag_store::*;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::sleep;

use crate::{ALL, open};

#[derive(Clone, PartialEq)]
struct Value {
    bytes: Bytes,
    held: bool,
}

type Rows = BTreeMap<Bytes, Value>;
type Writes = BTreeMap<Bytes, Option<Value>>;

#[derive(Default)]
struct Model {
    rows: Rows,
    /// The keys that each commit wrote.
    log: Vec<Vec<Bytes>>,
    conflicts: usize,
}

fn with(rows: &Rows, writes: &Writes) -> Rows {
    let mut rows = rows.clone();
    for (key, value) in writes.clone() {
        match value {
            Some(value) => rows.insert(key, value),
            None => rows.remove(&key),
        };
    }
    rows
}

/// The rows that a scan gives, and the range that it covers.
fn scan(rows: &Rows, range: &Range, limit: Limit) -> (Vec<(Bytes, Bytes)>, Range) {
    let mut matching: Vec<_> = rows.iter().filter(|(key, _)| range.contains(key)).collect();
    if limit.reverse {
        matching.reverse();
    }
    let (mut found, mut bytes) = (Vec::new(), 0);
    for (key, value) in matching {
        found.push((key.clone(), value.bytes.clone()));
        bytes += key.len() + value.bytes.len();
        if found.len() == limit.rows || bytes > limit.bytes {
            let covered = match limit.reverse {
                true => Range { start: key.clone(), ..range.clone() },
                false => range.clone().before(&[key, &[0][..]].concat()),
            };
            return (found, covered);
        }
    }
    (found, range.clone())
}

fn any_key(rng: &mut Rng) -> Bytes {
    (0..[1, 2, 2, 3, 3, 3][rng.usize(..6)]).map(|_| [0, 1, 2, 0xff][rng.usize(..4)]).collect()
}

fn any_scan(rng: &mut Rng) -> (Range, Limit) {
    let range = match rng.u8(..5) {
        0 => Range::default(),
        1 => Range::default().after(&any_key(rng)),
        2 => Range { start: any_key(rng), end: Some(any_key(rng)) },
        _ => Range::prefix(&any_key(rng)[..1]),
    };
    let limit = [Limit::rows(1), Limit::rows(3), ALL.bytes(rng.usize(..30)), ALL][rng.usize(..4)];
    (range, Limit { reverse: rng.bool(), ..limit })
}

/// One run of a transaction, as the model sees it.
#[derive(Default)]
struct Attempt {
    writes: Writes,
    savepoints: Vec<Writes>,
    /// What it read, and how many commits there had been.
    reads: Vec<(Range, usize)>,
}

impl Attempt {
    fn is_stale(&self, model: &Model) -> bool {
        self.reads.iter().any(|(range, seen)| model.log[*seen..].iter().flatten().any(|key| range.contains(key)))
    }

    fn write(&mut self, txn: &mut Txn, key: Bytes, bytes: Option<Bytes>) {
        match &bytes {
            Some(bytes) => txn.put(key.clone(), bytes.clone()),
            None => txn.delete(key.clone()),
        }
        self.writes.insert(key, bytes.map(|bytes| Value { bytes, held: false }));
    }

    async fn get(&mut self, txn: &mut Txn, model: &RefCell<Model>, key: &Bytes) -> Result<Option<Value>, Error> {
        let only = Range::prefix(key).before(&[key, &[0][..]].concat());
        if !self.writes.contains_key(key) {
            self.reads.push((only, model.borrow().log.len()));
        }
        let found = txn.get(key).await?;
        let expected = with(&model.borrow().rows, &self.writes).remove(key);
        assert_eq!(found, expected.clone().map(|value| value.bytes), "get {key:?}");
        Ok(expected)
    }

    async fn step(&mut self, txn: &mut Txn, model: &RefCell<Model>, rng: &mut Rng) -> Result<(), Error> {
        let (key, bytes) = (any_key(rng), Bytes::from(rng.u16(..).to_string()));
        match rng.u8(..20) {
            0..2 => _ = self.get(txn, model, &key).await?,
            2..8 => {
                let (range, limit) = any_scan(rng);
                let found = txn.scan(range.clone(), limit).await?;
                let model = model.borrow();
                let (expected, covered) = scan(&with(&model.rows, &self.writes), &range, limit);
                assert_eq!(found, expected, "scan {range:?} {limit:?}");
                self.reads.push((covered, model.log.len()));
                if rng.u8(..4) == 0 {
                    found.into_iter().for_each(|(key, _)| self.write(txn, key, None));
                }
            }
            8 => self.write(txn, key, Some(bytes)),
            9 => (0..30).for_each(|_| self.write(txn, any_key(rng), Some(bytes.clone()))),
            10 => self.write(txn, key, None),
            11..15 => {
                let (old, held) = (self.get(txn, model, &key).await?, rng.bool());
                match (old.map(|old| old.held), held) {
                    (None | Some(true), true) => txn.hold(key.clone(), bytes.clone()),
                    (None, false) => txn.insert(key.clone(), bytes.clone()),
                    _ => return Ok(()),
                }
                self.writes.insert(key, Some(Value { bytes, held }));
            }
            15..17 => {
                txn.savepoint();
                self.savepoints.push(self.writes.clone());
            }
            17 => {
                txn.release();
                self.savepoints.pop();
            }
            18 => {
                txn.rollback();
                self.writes = self.savepoints.pop().unwrap_or(self.writes.clone());
            }
            _ => txn.settle().await?,
        }
        Ok(())
    }

    async fn run(&mut self, txn: &mut Txn, model: &RefCell<Model>, rng: &mut Rng) -> Result<(), Error> {
        for _ in 0..rng.u8(1..10) {
            let stepped = self.step(txn, model, rng).await;
            assert_eq!(stepped.is_err(), self.is_stale(&model.borrow()), "doomed exactly if a read is stale");
            stepped?;
            let size = |(key, value): (&Bytes, &Option<Value>)| key.len() + value.as_ref().map_or(0, |v| v.bytes.len());
            assert_eq!(txn.written_bytes(), self.writes.iter().map(size).sum());
            if rng.u8(..4) == 0 {
                sleep(Duration::from_millis(1)).await;
                assert_eq!(txn.check().is_err(), self.is_stale(&model.borrow()));
                txn.check()?;
            }
        }
        txn.commit().await?;
        let model = &mut *model.borrow_mut();
        assert!(!self.is_stale(model));
        model.rows = with(&model.rows, &self.writes);
        model.log.push(self.writes.keys().cloned().collect());
        Ok(())
    }
}

async fn client(db: Db, model: Rc<RefCell<Model>>, mut rng: Rng) {
    let mut txn = db.begin();
    for _ in 0..25 {
        while let Err(error) = Attempt::default().run(&mut txn, &model, &mut rng).await {
            assert_eq!(error, Error::Conflict);
            model.borrow_mut().conflicts += 1;
            txn.retry().await.unwrap();
        }
        let (range, limit) = any_scan(&mut rng);
        let found = db.scan(range.clone(), limit).await.unwrap();
        assert_eq!(found, scan(&model.borrow().rows, &range, limit).0, "scan {range:?} {limit:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn random_interleavings_match_a_serial_model() {
    let mut conflicts = 0;
    for seed in 0..120 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut latency = || Duration::ZERO..=Duration::from_millis([0, 2, 12, 40][rng.usize(..4)]);
        let faults = Faults { sync_latency: latency(), read_latency: latency(), ..Faults::default() };
        let db = open(MemoryStore::with_faults(seed, faults)).await;
        let model = Rc::<RefCell<Model>>::default();
        let (local, mut clients) = (LocalSet::new(), JoinSet::new());
        for _ in 0..rng.u8(1..6) {
            clients.spawn_local_on(client(db.clone(), model.clone(), rng.fork()), &local);
        }
        local.run_until(clients.join_all()).await;

        db.durable(db.mark()).await.unwrap();
        let stored = db.reopen().await.unwrap().scan(Range::default(), ALL).await.unwrap();
        let mut model = model.take();
        model.rows.retain(|_, value| !value.held);
        assert_eq!(stored, scan(&model.rows, &Range::default(), ALL).0);
        conflicts += model.conflicts;
    }
    assert!(conflicts > 1000, "only {conflicts} conflicts were tried");
}
