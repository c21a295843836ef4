//! What one transaction sees of another. `model` covers the interleavings.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sprag_store::testing::Faults;
use sprag_store::*;

use crate::{ALL, dump, in_memory, open, put, text};

#[tokio::test]
async fn write_skew_through_missing_keys_conflicts() {
    let db = open(MemoryStore::new()).await;
    let (mut one, mut two) = (db.begin(), db.begin());
    assert_eq!((one.get(b"a").await, two.get(b"b").await), (Ok(None), Ok(None)));
    one.put("b", "1");
    two.put("a", "2");
    one.commit().await.unwrap();
    assert_eq!(two.get(b"a").await, Err(Error::Conflict));
    assert_eq!(two.settle().await, Err(Error::Conflict));
    assert_eq!(two.commit().await, Err(Error::Conflict));
    two.retry().await.unwrap();
    assert!(!two.has_writes());
    assert_eq!(two.get(b"b").await, Ok(Some("1".into())));
}

#[tokio::test]
async fn a_bad_key_fails_the_whole_commit_and_nothing_else() {
    let db = open(MemoryStore::new()).await;
    for len in [0, MAX_KEY_LEN + 1] {
        let mut txn = db.begin();
        txn.put("fine", "");
        txn.put(vec![b'k'; len], "");
        assert_eq!(txn.commit().await, Err(Error::KeyLength(len)));
    }
    assert_eq!(dump(&db).await, "");
}

#[tokio::test]
async fn overlap_finds_reads_scans_and_writes() {
    let db = open(MemoryStore::new()).await;
    let mut txn = db.begin();
    txn.get(b"read").await.unwrap();
    txn.scan(Range::prefix(b"scanned/"), ALL).await.unwrap();
    txn.put("written", "");
    for (key, overlaps) in [("read", true), ("scanned/1", true), ("written", true), ("other", false)] {
        let mut other = txn.beside();
        other.get(b"written").await.unwrap();
        other.delete(key);
        assert_eq!(txn.overlap(&other), overlaps.then(|| key.into()));
    }
}

#[tokio::test(start_paused = true)]
async fn held_rows_reach_the_back_end_only_once_they_are_put() {
    let (db, store) = in_memory(Faults::default()).await;
    let mut txn = db.begin();
    for key in ["a", "b", "c"] {
        txn.hold(key, "held");
    }
    assert_eq!(txn.commit().await, Ok(Mark::default()));
    txn.delete("a");
    assert_eq!(txn.commit().await, Ok(Mark::default()));
    db.durable(db.mark()).await.unwrap();
    assert_eq!((store.batches(), dump(&db).await.as_str()), (0, "b=held c=held"));

    txn.put("b", "stored");
    db.durable(txn.commit().await.unwrap()).await.unwrap();
    assert_eq!((store.writes(), dump(&db.reopen().await.unwrap()).await.as_str()), (1, "b=stored"));
}

#[tokio::test(start_paused = true)]
async fn a_held_row_rests_on_what_its_commit_read() {
    let (db, _) = in_memory(Faults::default()).await;
    let mark = put(&db, "stock", "1").await;
    let mut txn = db.begin();
    txn.get(b"stock").await.unwrap();
    txn.hold("instance", "saw 1");
    assert_eq!(txn.commit().await, Ok(mark));
    txn.get(b"instance").await.unwrap();
    assert_eq!(txn.commit().await, Ok(mark));
}

/// Counts the rows that scans fetch.
struct Counting(MemoryStore, Arc<AtomicUsize>);

#[async_trait::async_trait]
impl Store for Counting {
    fn seat(&self) -> &sprag_store::Seat {
        self.0.seat()
    }

    async fn acquire(&self) -> Result<u32, Error> {
        self.0.acquire().await
    }
    async fn get(&self, key: &[u8]) -> Result<Option<Row>, Error> {
        self.0.get(key).await
    }
    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        self.0.scan(range, limit).await.inspect(|rows| _ = self.1.fetch_add(rows.len(), Ordering::Relaxed))
    }
    async fn apply(&self, commit: Commit) -> Result<(), Error> {
        self.0.apply(commit).await
    }
    async fn snapshot(&self) -> Result<Box<dyn sprag_store::Snapshot>, Error> {
        self.0.snapshot().await
    }
    async fn close(&self) -> Result<(), Error> {
        self.0.close().await
    }
}

#[tokio::test(start_paused = true)]
async fn draining_a_queue_does_not_walk_its_deleted_head_again() {
    const ITEMS: usize = 2000;
    for (commit_each, reverse) in [(true, false), (false, false), (true, true), (false, true)] {
        let fetched = Arc::new(AtomicUsize::new(0));
        let db = open(Counting(MemoryStore::new(), fetched.clone())).await;
        let mut txn = db.begin();
        (0..ITEMS).for_each(|item| txn.put(format!("q{item:04}"), ""));
        db.durable(txn.commit().await.unwrap()).await.unwrap();

        let head = Limit { reverse, ..Limit::rows(1) };
        for item in 0..ITEMS {
            let key = format!("q{:04}", if reverse { ITEMS - 1 - item } else { item });
            assert_eq!(text(txn.scan(Range::prefix(b"q"), head).await.unwrap()), format!("{key}="));
            txn.delete(key);
            if commit_each {
                txn.commit().await.unwrap();
            }
        }
        assert!(fetched.load(Ordering::Relaxed) < 16 * ITEMS, "{fetched:?}");
        txn.put("q1000", "again");
        assert_eq!(text(txn.scan(Range::prefix(b"q"), head).await.unwrap()), "q1000=again");
    }
}
