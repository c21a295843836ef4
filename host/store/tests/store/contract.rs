//! What every back end must do.

use std::sync::Arc;

use sprag_store::Verdict::{Accepted, Refused};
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
    judges_key_checks_in_order,
    judges_range_checks,
    a_snapshot_stays_as_it_was,
    outlasts_a_close,
    counts_exactly_under_a_db,
    reopens_under_a_db
);

pub fn stamp(sequence: u64) -> Stamp {
    Stamp { incarnation: 1, sequence }
}

pub fn commit(sequence: u64, checks: Vec<Check>, writes: &[(&str, Option<&str>)]) -> Commit {
    let bytes = |text: &str| Bytes::from(text.to_owned());
    let writes = writes.iter().map(|(key, value)| Write { key: bytes(key), value: value.map(bytes) }).collect();
    Commit { stamp: stamp(sequence), checks, writes }
}

async fn keys(store: &impl Store, range: Range, limit: Limit) -> String {
    let rows = store.scan(&range, limit).await.unwrap();
    rows.iter().map(|row| str::from_utf8(&row.key).unwrap()).collect::<Vec<_>>().join(" ")
}

async fn a_snapshot_stays_as_it_was(store: impl Store) {
    store.acquire().await.unwrap();
    let empty = store.snapshot().await.unwrap();
    store.apply(vec![commit(1, vec![], &[("a", Some("1")), ("b", Some("1"))])]).await.unwrap();
    let (before, snapshot) = (store.scan(&Range::default(), ALL).await.unwrap(), store.snapshot().await.unwrap());
    store.apply(vec![commit(2, vec![], &[("a", None), ("b", Some("2")), ("c", Some("2"))])]).await.unwrap();
    assert_eq!(snapshot.scan(&Range::default(), ALL).await, Ok(before));
    assert_eq!(empty.scan(&Range::default(), ALL).await, Ok(vec![]));
}

async fn keeps_rows_and_stamps(store: impl Store) {
    store.acquire().await.unwrap();
    assert_eq!(store.get(b"a").await, Ok(None));
    assert_eq!(store.scan(&Range::default(), ALL).await, Ok(vec![]));
    assert_eq!(store.apply(vec![]).await, Ok(vec![]));
    let batch = vec![
        commit(1, vec![], &[("c", Some("1")), ("a", Some("1")), ("b", Some("1"))]),
        commit(2, vec![], &[("a", Some("2")), ("b", None), ("never", None)]),
    ];
    assert_eq!(store.apply(batch).await, Ok(vec![Accepted, Accepted]));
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
        store.apply(vec![Commit { stamp: stamp(u64::MAX), checks: vec![], writes }]).await.unwrap();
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
    store.apply(vec![commit(1, vec![], &rows)]).await.unwrap();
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

async fn judges_key_checks_in_order(store: impl Store) {
    store.acquire().await.unwrap();
    let a_is = |sequence: Option<u64>| Check::Key("a".into(), sequence.map(stamp));
    let batch = vec![
        commit(1, vec![a_is(None)], &[("a", Some("1"))]),
        commit(2, vec![a_is(None)], &[("a", Some("2")), ("lost", Some("2"))]),
        commit(3, vec![a_is(Some(2))], &[("built on the lost one", Some("3"))]),
        commit(4, vec![a_is(Some(1)), Check::Key("b".into(), Some(stamp(1)))], &[("a", None)]),
        commit(5, vec![a_is(Some(1)), Check::Key("b".into(), None)], &[("b", Some("5"))]),
        commit(6, vec![a_is(Some(1))], &[]),
        commit(7, vec![a_is(Some(9))], &[]),
    ];
    assert_eq!(store.apply(batch).await, Ok(vec![Accepted, Refused, Refused, Refused, Accepted, Accepted, Refused]));
    assert_eq!(keys(&store, Range::default(), ALL).await, "a b");
    store.acquire().await.unwrap();
    assert_eq!(keys(&store, Range::default(), ALL).await, "a b");
}

async fn judges_range_checks(store: impl Store) {
    store.acquire().await.unwrap();
    store.apply(vec![commit(1, vec![], &[("b1", Some("")), ("b3", Some(""))])]).await.unwrap();
    let changes = [
        (Range::prefix(b"b"), ("c", Some("")), Accepted),
        (Range::prefix(b"b"), ("b2", Some("")), Refused),
        (Range::prefix(b"b"), ("b1", Some("")), Refused),
        (Range::prefix(b"b"), ("b3", None), Refused),
        (Range::prefix(b"e"), ("d", Some("")), Accepted),
        (Range::prefix(b"e"), ("e", Some("")), Refused),
        (Range::default(), ("absent", None), Accepted),
        (Range::default(), ("z", Some("")), Refused),
    ];
    for (sequence, (range, write, verdict)) in (2..).zip(changes) {
        let check = Check::Range(range.clone(), Digest::of(&store.scan(&range, ALL).await.unwrap()));
        let batch = vec![commit(sequence, vec![check.clone()], &[write]), commit(sequence, vec![check], &[])];
        assert_eq!(store.apply(batch).await, Ok(vec![Accepted, verdict]), "{range:?} {write:?}");
    }
}

async fn outlasts_a_close(store: impl Store) {
    let first = store.acquire().await.unwrap();
    for (sequence, key) in [(1, "a"), (2, "b")] {
        let batch = vec![commit(sequence, first.fence.iter().cloned().collect(), &[(key, Some(""))])];
        assert_eq!(store.apply(batch).await, Ok(vec![Accepted]));
    }
    store.close().await.unwrap();
    store.close().await.unwrap();
    assert!(store.acquire().await.unwrap().incarnation > first.incarnation);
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
