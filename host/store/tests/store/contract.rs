//! What every back end must do.

use std::sync::Arc;

use sprag_store::testing::PowerCutDisk;
use sprag_store::*;

use crate::{ALL, dump, number, put, save};

macro_rules! contract {
    ($($test:ident),*) => {
        mod memory {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::MemoryStore::new()).await;
            })*
        }
        mod redb_file {
            $(#[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(super::RedbStore::open(folder.path().join("store.redb")).unwrap()).await;
            })*
        }
        mod redb_on_a_power_cut_disk {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::PowerCutDisk::new().open().unwrap()).await;
            })*
        }
        mod postgres {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::postgres::connect(&crate::postgres::namespace()).await).await;
            })*
        }
    };
}

contract!(
    keeps_rows_and_stamps,
    takes_any_bytes,
    scans_within_limits,
    a_snapshot_stays_as_it_was,
    outlasts_a_close,
    counts_exactly_under_a_db,
    reopens_under_a_db
);

pub fn stamp(sequence: u64) -> Stamp {
    Stamp { incarnation: 1, sequence }
}

pub fn writes(rows: &[(&str, Option<&str>)]) -> Vec<Write> {
    let bytes = |text: &str| Bytes::from(text.to_owned());
    rows.iter().map(|(key, value)| Write { key: bytes(key), value: value.map(bytes) }).collect()
}

pub fn commit(sequence: u64, rows: &[(&str, Option<&str>)]) -> Commit {
    Commit { stamp: stamp(sequence), writes: writes(rows) }
}

pub async fn keys(store: &impl Store, range: Range, limit: Limit) -> String {
    let rows = store.scan(&range, limit).await.unwrap();
    rows.iter().map(|row| str::from_utf8(&row.key).unwrap()).collect::<Vec<_>>().join(" ")
}

async fn a_snapshot_stays_as_it_was(store: impl Store) {
    store.acquire().await.unwrap();
    let empty = store.snapshot().await.unwrap();
    store.apply(commit(1, &[("a", Some("1")), ("b", Some("1"))])).await.unwrap();
    let (before, snapshot) = (store.scan(&Range::default(), ALL).await.unwrap(), store.snapshot().await.unwrap());
    store.apply(commit(2, &[("a", None), ("b", Some("2")), ("c", Some("2"))])).await.unwrap();
    assert_eq!(snapshot.scan(&Range::default(), ALL).await, Ok(before));
    assert_eq!(empty.scan(&Range::default(), ALL).await, Ok(vec![]));
}

async fn keeps_rows_and_stamps(store: impl Store) {
    store.acquire().await.unwrap();
    assert_eq!(store.get(b"a").await, Ok(None));
    assert_eq!(store.scan(&Range::default(), ALL).await, Ok(vec![]));
    store.apply(commit(1, &[("c", Some("1")), ("a", Some("1")), ("b", Some("1"))])).await.unwrap();
    store.apply(commit(2, &[("a", Some("2")), ("b", None), ("never", None)])).await.unwrap();
    let a = Row { key: "a".into(), value: "2".into(), stamp: stamp(2) };
    let c = Row { key: "c".into(), value: "1".into(), stamp: stamp(1) };
    assert_eq!(store.get(b"a").await, Ok(Some(a.clone())));
    assert_eq!(store.get(b"b").await, Ok(None));
    assert_eq!(store.scan(&Range::default(), ALL).await, Ok(vec![a, c]));
}

async fn takes_any_bytes(store: impl Store) {
    store.acquire().await.unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..MAX_KEY_LEN).map(|_| rng.u8(..)).collect();
    let mut rows = vec![
        (vec![0], vec![]),
        (vec![0, 0], vec![0]),
        (noise, vec![7; 5 << 20]),
        (b"'; DROP TABLE sprag_rows; --".to_vec(), vec![0xff, 0xfe]),
        (vec![0xff; MAX_KEY_LEN], vec![1]),
    ];
    for (key, value) in rows.clone() {
        let writes = vec![Write { key: key.into(), value: Some(value.into()) }];
        store.apply(Commit { stamp: stamp(u64::MAX), writes }).await.unwrap();
    }
    rows.sort();
    let found = store.scan(&Range::default(), ALL).await.unwrap();
    assert!(found.iter().map(|row| (row.key.to_vec(), row.value.to_vec())).eq(rows));
    assert!(found.iter().all(|row| row.stamp == stamp(u64::MAX)));
    assert_eq!(store.scan(&Range::prefix(&[0xff, 0xff]), ALL).await.unwrap().len(), 1);
}

async fn scans_within_limits(store: impl Store) {
    store.acquire().await.unwrap();
    let rows = ["a", "b1", "b2", "b3", "c"].map(|key| (key, Some("xyz")));
    store.apply(commit(1, &rows)).await.unwrap();
    let b = || Range::prefix(b"b");
    for (range, limit, expected) in [
        (b(), ALL, "b1 b2 b3"),
        (b(), ALL.reversed(), "b3 b2 b1"),
        (b(), Limit::rows(2), "b1 b2"),
        (b(), Limit::rows(2).reversed(), "b3 b2"),
        (b(), Limit::rows(0), ""),
        (b(), ALL.bytes(0), "b1"),
        (b(), ALL.bytes(5), "b1 b2"),
        (b(), ALL.bytes(9).reversed(), "b3 b2"),
        (b().after(b"b1"), ALL, "b2 b3"),
        (b().before(b"b3"), ALL, "b1 b2"),
        (b().after(b"").before(b"z"), ALL, "b1 b2 b3"),
        (b().after(b"z"), ALL, ""),
        (b().before(b"a"), ALL.reversed(), ""),
        (Range::default(), ALL.reversed(), "c b3 b2 b1 a"),
    ] {
        assert_eq!(keys(&store, range.clone(), limit).await, expected, "{range:?} {limit:?}");
    }
}

async fn outlasts_a_close(store: impl Store) {
    let first = store.acquire().await.unwrap();
    for (sequence, key) in [(1, "a"), (2, "b")] {
        store.apply(commit(sequence, &[(key, Some(""))])).await.unwrap();
    }
    store.close().await.unwrap();
    store.close().await.unwrap();
    assert!(store.acquire().await.unwrap() > first);
    assert_eq!(keys(&store, Range::default(), ALL).await, "a b");
}

async fn counts_exactly_under_a_db(store: impl Store) {
    let db = Db::open(Arc::new(store)).await.unwrap();
    let mut clients = tokio::task::JoinSet::new();
    for db in vec![db.clone(); 16] {
        clients.spawn(async move {
            for _ in 0..5 {
                crate::contention::increment(&db, &["n"]).await;
            }
        });
    }
    clients.join_all().await;
    assert_eq!(number(&mut db.reopen().await.unwrap().begin(), "n").await, Ok(80));
}

async fn reopens_under_a_db(store: impl Store) {
    let store = Arc::new(store);
    let db = Db::open(store.clone()).await.unwrap();
    save(&db, "a", "1").await.unwrap();
    save(&db, "b", "2").await.unwrap();
    assert_eq!(db.get(b"").await, Ok(None));
    let db = db.reopen().await.unwrap();
    put(&db, "c", "3").await;
    db.close().await.unwrap();
    assert_eq!(dump(&Db::open(store).await.unwrap()).await, "a=1 b=2 c=3");
}
