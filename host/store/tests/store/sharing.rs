//! Several nodes on one store, in memory and on PostgreSQL.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use sprag_store::testing::Faults;
use sprag_store::*;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::contention::{increment, transact};
use crate::contract::{commit, keys, stamp, writes};
use crate::{ALL, dump, is_unavailable, number, put, save, slow_sync};

const LEASE: Duration = Duration::from_secs(10);

macro_rules! on_both {
    ($($test:ident),*) => {
        mod memory {
            $(#[tokio::test(start_paused = true)]
            async fn $test() {
                let millis = |most| std::time::Duration::ZERO..=std::time::Duration::from_millis(most);
                let store = super::MemoryStore::with_faults(1, super::Faults { sync_latency: millis(3), read_latency: millis(2), ..Default::default() });
                super::$test([store.node(), store.node(), store.node()]).await;
            })*
        }
        mod postgres {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                let (name, node) = (crate::postgres::namespace(), crate::postgres::connect);
                super::$test([node(&name).await, node(&name).await, node(&name).await]).await;
            })*
        }
    };
}

on_both!(
    judges_each_proposal_by_the_rows_before_the_batch,
    judges_ranges,
    counts_exactly_and_scans_serializably,
    a_slow_scan_is_not_starved_by_other_nodes,
    mail_follows_what_was_committed_before_it,
    one_that_is_put_out_can_write_no_more
);

/// Rows that begin with `p` are private.
async fn join<S: Store, const N: usize>(stores: [S; N]) -> [Db; N] {
    let mut all = Vec::new();
    for store in stores {
        all.push(
            Db::open_on(Arc::new(store), Terms { lease: LEASE, is_private: |table| table == b'p' }).await.unwrap(),
        );
    }
    all.try_into().ok().unwrap()
}

fn proposal(checks: Vec<Check>, rows: &[(&str, Option<&str>)]) -> Proposal {
    Proposal { checks, writes: writes(rows), ..Proposal::default() }
}

async fn judges_each_proposal_by_the_rows_before_the_batch([store, ..]: [impl Store; 3]) {
    store.acquire().await.unwrap();
    store.apply(commit(1, &[("a", Some("1")), ("fence", Some(""))])).await.unwrap();
    let is = |key: &'static str, sequence: Option<u64>| Check::Key(key.into(), sequence.map(stamp));
    let batch = [
        proposal(vec![is("a", Some(1))], &[("a", None), ("b", Some("first"))]),
        proposal(vec![is("a", Some(1)), is("c", None)], &[("b", Some("last"))]),
        proposal(vec![is("a", None)], &[("b", Some("lost")), ("lost", Some(""))]),
        proposal(vec![is("a", Some(1)), is("c", Some(1))], &[]),
    ];
    let judge = async |fence: &'static str| store.shared().unwrap().judge(stamp(2), Some(&fence.into()), &batch).await;
    assert_eq!((judge("gone").await, keys(&store, Range::default(), ALL).await), (Ok(None), "a fence".into()));
    assert_eq!(judge("fence").await, Ok(Some(vec![true, true, false, false])));
    assert_eq!(keys(&store, Range::default(), ALL).await, "b fence");
    assert_eq!(store.get(b"b").await, Ok(Some(Row { key: "b".into(), value: "last".into(), stamp: stamp(2) })));
}

async fn judges_ranges([store, ..]: [impl Store; 3]) {
    store.acquire().await.unwrap();
    store.apply(commit(1, &[("b1", Some("")), ("b3", Some(""))])).await.unwrap();
    let changes = [
        (Range::prefix(b"b"), ("c", Some("")), true),
        (Range::prefix(b"b"), ("b2", Some("")), false),
        (Range::prefix(b"b"), ("b1", Some("")), false),
        (Range::prefix(b"b"), ("b3", None), false),
        (Range::prefix(b"e"), ("d", Some("")), true),
        (Range::prefix(b"e"), ("e", Some("")), false),
        (Range::default(), ("absent", None), true),
        (Range::default(), ("z", Some("")), false),
    ];
    for (sequence, (range, write, holds)) in (2..).zip(changes) {
        let check = Check::Range(range.clone(), Digest::of(&store.scan(&range, ALL).await.unwrap()));
        store.apply(commit(sequence, &[write])).await.unwrap();
        let verdicts = store.shared().unwrap().judge(stamp(99), None, &[proposal(vec![check], &[])]).await;
        assert_eq!(verdicts, Ok(Some(vec![holds])), "{range:?} {write:?}");
    }
}

async fn counts_exactly_and_scans_serializably(stores: [impl Store; 3]) {
    let (nodes, mut clients) = (join(stores).await, JoinSet::new());
    for (client, db) in nodes.iter().cycle().take(12).cloned().enumerate() {
        clients.spawn(async move {
            for round in 0..5 {
                increment(&db, if client % 2 == 0 { &["a", "b"] } else { &["b", "a"] }).await;
                // No lock on a row could protect this.
                transact!(db, |txn| {
                    let limit = if round % 2 == 0 { ALL } else { ALL.reversed() };
                    let count = txn.scan(Range::prefix(b"seat"), limit).await?.len();
                    txn.put(format!("seat{client}/{round}"), count.to_string());
                });
            }
        });
    }
    clients.join_all().await;
    let mut txn = nodes[0].begin();
    assert_eq!((number(&mut txn, "a").await, number(&mut txn, "b").await), (Ok(60), Ok(60)));
    let seats = txn.scan(Range::prefix(b"seat"), ALL).await.unwrap();
    let mut counts =
        Vec::from_iter(seats.iter().map(|(_, count)| str::from_utf8(count).unwrap().parse::<u32>().unwrap()));
    counts.sort();
    assert_eq!(counts, Vec::from_iter(0..60));
}

async fn a_slow_scan_is_not_starved_by_other_nodes(stores: [impl Store; 3]) {
    let (nodes, is_over, mut movers) = (join(stores).await, Arc::new(AtomicBool::new(false)), JoinSet::new());
    for (client, db) in nodes.iter().cycle().take(6).cloned().enumerate() {
        let is_over = is_over.clone();
        movers.spawn(async move {
            while !is_over.load(SeqCst) {
                transact!(db, |txn| for (key, more) in [(format!("m{client}"), 1), (format!("m{}", client + 1), -1)] {
                    let count = number(&mut txn, &key).await?;
                    txn.put(key, (count + more).to_string());
                });
            }
        });
    }
    for db in &nodes {
        let runs = transact!(db, |txn| {
            let mut sum = 0;
            for (key, _) in txn.scan(Range::prefix(b"m"), ALL).await? {
                sleep(Duration::from_millis(10)).await;
                sum += number(&mut txn, str::from_utf8(&key).unwrap()).await?;
            }
            txn.put("sum", sum.to_string());
        });
        assert!(runs < 30, "{runs}");
        assert_eq!(db.get(b"sum").await, Ok(Some("0".into())));
    }
    is_over.store(true, SeqCst);
    movers.join_all().await;
}

async fn mail_follows_what_was_committed_before_it(stores: [impl Store; 3]) {
    let [a, b, c] = join(stores).await;
    let [from, to, other] = [&a, &b, &c].map(|db| db.members().unwrap());
    put(&a, "private", "1").await;
    ["one", "two"].into_iter().for_each(|letter| from.send(to.id(), letter.into()).unwrap());
    from.send(other.id(), "three".into()).unwrap();
    let mut letters = Vec::new();
    while letters.len() < 2 {
        letters.extend(to.receive().await.unwrap());
    }
    assert_eq!(letters, [(from.id(), "one".into()), (from.id(), "two".into())]);
    assert_eq!(dump(&b).await, "private=1");
    assert_eq!(other.receive().await, Ok(vec![(from.id(), "three".into())]));
}

async fn one_that_is_put_out_can_write_no_more(stores: [impl Store; 3]) {
    let [a, b, c] = join(stores).await;
    c.members().unwrap().put_out_all_others().await.unwrap();
    assert!(is_unavailable(save(&a, "private", "").await) && is_unavailable(save(&b, "contested", "").await));
    let again = a.reopen().await.unwrap();
    save(&again, "new", "").await.unwrap();
    assert_eq!(dump(&c).await, "new=");
    again.close().await.unwrap();
    assert_eq!(c.members().unwrap().read().await.unwrap().members.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_silent_node_is_put_out_after_its_lease_and_a_disconnected_one_sooner() {
    let store = MemoryStore::with_faults(1, slow_sync());
    let handles = [store.node(), store.node(), store.node()];
    let ([watcher, frozen, _killed], began) = (join(handles.clone()).await, Instant::now());
    sleep(LEASE * 3).await;
    let count = || watcher.members().unwrap().board().members.len();
    assert_eq!(count(), 3);

    handles[1].stall(LEASE * 3 / 2);
    handles[2].cut(true);
    let late = put(&frozen, "private", "late").await;
    sleep(LEASE / 4).await;
    assert_eq!(count(), 2);
    while count() > 1 {
        sleep(Duration::from_millis(10)).await;
    }
    assert!((LEASE * 38 / 10..LEASE * 9 / 2).contains(&began.elapsed()), "{:?}", began.elapsed());
    assert!(is_unavailable(frozen.durable(Mark::default()).await) && is_unavailable(frozen.durable(late).await));
    assert_eq!(dump(&watcher).await, "");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_stands_still_costs_nobody_their_lease() {
    let store = MemoryStore::with_faults(1, slow_sync());
    let handles = [store.node(), store.node()];
    let nodes = join(handles.clone()).await;
    sleep(LEASE).await;
    handles[0].stall(LEASE * 3 / 2);
    handles[1].stall(LEASE * 3 / 2 + Duration::from_secs(1));
    sleep(LEASE * 3).await;
    assert!(nodes.iter().all(|db| db.is_live() && db.members().unwrap().board().members.len() == 2));
}
