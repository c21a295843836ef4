//! The store's tests. Those with `postgres` in their names need `SPRAG_TEST_POSTGRES`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod contention;
mod contract;
mod damage;
mod file;
mod model;
mod pipeline;
mod postgres;
mod power_cut;
mod sharing;
mod transactions;

use std::sync::Arc;
use std::time::Duration;

use sprag_store::testing::Faults;
use sprag_store::{Bytes, Db, Error, Limit, Mark, MemoryStore, Range, Store, Txn};

const ALL: Limit = Limit::rows(usize::MAX);

async fn open(store: impl Store) -> Db {
    Db::open(Arc::new(store)).await.unwrap()
}

async fn in_memory(faults: Faults) -> (Db, MemoryStore) {
    let store = MemoryStore::with_faults(1, faults);
    (open(store.clone()).await, store)
}

fn slow_sync() -> Faults {
    Faults { sync_latency: Duration::from_millis(10)..=Duration::from_millis(10), ..Faults::default() }
}

/// Commits one row.
async fn put(db: &Db, key: impl Into<Bytes>, value: impl Into<Bytes>) -> Mark {
    let mut txn = db.begin();
    txn.put(key, value);
    txn.commit().await.unwrap()
}

/// Commits one row and waits for the disk.
async fn save(db: &Db, key: impl Into<Bytes>, value: impl Into<Bytes>) -> Result<(), Error> {
    let mut txn = db.begin();
    txn.put(key, value);
    db.durable(txn.commit().await?).await
}

fn text(rows: Vec<(Bytes, Bytes)>) -> String {
    let pairs: Vec<_> = rows.iter().map(|(key, value)| [&key[..], value].join(&b'=')).collect();
    String::from_utf8(pairs.join(&b' ')).unwrap()
}

/// Every row, as `key=value key=value`.
async fn dump(db: &Db) -> String {
    text(db.scan(Range::default(), ALL).await.unwrap())
}

async fn number(txn: &mut Txn, key: &str) -> Result<i64, Error> {
    Ok(txn.get(key.as_bytes()).await?.map_or(0, |value| str::from_utf8(&value).unwrap().parse().unwrap()))
}

fn is_unavailable<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::Unavailable(_)))
}
