//! Transactions that keep colliding.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sprag_store::testing::Faults;
use sprag_store::*;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{Instant, sleep, timeout};

use crate::{ALL, in_memory, number, open, put, slow_sync};

const MS: Duration = Duration::from_millis(1);

/// Runs `body` until it commits, waits for the disk, and returns how many runs that took.
macro_rules! transact {
    ($db:expr, |$txn:ident| $body:expr) => {{
        let (mut $txn, mut runs) = ($db.begin(), 1);
        loop {
            match async {
                $body;
                $txn.commit().await
            }
            .await
            {
                Ok(mark) => break $db.durable(mark).await.map(|()| runs).unwrap(),
                Err(error) => assert_eq!(error, Error::Conflict),
            }
            $txn.retry().await.unwrap();
            runs += 1;
        }
    }};
}
pub(crate) use transact;

/// Adds one to each key, letting others run after each read.
pub async fn increment(db: &Db, keys: &[&str]) -> u64 {
    transact!(db, |txn| for key in keys {
        let count = number(&mut txn, key).await?;
        yield_now().await;
        txn.put(key.to_string(), (count + 1).to_string());
    })
}

/// Has `clients` tasks run `work` `times` each, and adds up what it returns.
async fn crowd<F>(db: &Db, clients: u64, times: u64, work: impl Fn(Db, u64) -> F + Clone + Send + 'static) -> u64
where
    F: Future<Output = u64> + Send,
{
    let mut tasks = JoinSet::new();
    for client in 0..clients {
        let (db, work) = (db.clone(), work.clone());
        tasks.spawn(async move {
            let mut total = 0;
            for _ in 0..times {
                total += work(db.clone(), client).await;
            }
            total
        });
    }
    tasks.join_all().await.iter().sum()
}

/// A transaction that has lost three times and has read `hot` again.
async fn reserved(db: &Db) -> Txn {
    let mut txn = db.begin();
    for _ in 0..3 {
        txn.get(b"hot").await.unwrap();
        put(db, "hot", "").await;
        assert_eq!(txn.check(), Err(Error::Conflict));
        txn.retry().await.unwrap();
    }
    txn.get(b"hot").await.unwrap();
    txn
}

#[tokio::test(start_paused = true)]
async fn a_hot_key_counts_exactly_with_few_reruns_and_many_updates_to_a_sync() {
    let (db, store) = in_memory(slow_sync()).await;
    let runs = crowd(&db, 64, 20, |db, _| async move { increment(&db, &["n"]).await }).await;
    assert_eq!(number(&mut db.begin(), "n").await, Ok(1280));
    assert!(runs <= 5 * 1280 && store.batches() <= 1280 / 20, "{runs} runs, {} batches", store.batches());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn keys_taken_in_opposite_orders_count_exactly_across_threads() {
    let db = open(MemoryStore::new()).await;
    let orders = [["a", "b"], ["b", "c"], ["c", "a"], ["b", "a"]];
    crowd(&db, 64, 20, move |db, client| async move { increment(&db, &orders[client as usize % 4]).await }).await;
    assert_eq!(crate::dump(&db).await, "a=960 b=960 c=640");
}

#[tokio::test(start_paused = true)]
async fn consumers_of_one_queue_take_each_item_once_with_few_reruns() {
    let (db, _) = in_memory(slow_sync()).await;
    for item in 0..640 {
        put(&db, format!("queue/{item:03}"), "").await;
    }
    let runs = crowd(&db, 64, 10, |db, _| async move {
        transact!(db, |txn| {
            let (head, _) = txn.scan(Range::prefix(b"queue/"), Limit::rows(1)).await?.remove(0);
            yield_now().await;
            txn.delete(head);
        })
    });
    assert!(runs.await <= 6 * 640);
    assert_eq!(crate::dump(&db).await, "");
}

#[tokio::test(start_paused = true)]
async fn a_slow_scan_is_not_starved_by_quick_writers() {
    let (db, _) = in_memory(Faults::default()).await;
    let writers = crowd(&db, 8, 200, |db, client| async move {
        sleep(MS).await;
        increment(&db, &[&format!("n{client}")]).await
    });
    let slow = async {
        transact!(db, |txn| {
            let rows = txn.scan(Range::prefix(b"n"), ALL).await?;
            sleep(20 * MS).await;
            txn.put("total", rows.len().to_string());
        })
    };
    assert_eq!(tokio::join!(writers, slow).1, 4);
}

#[tokio::test(start_paused = true)]
async fn a_younger_writer_waits_in_retry_until_the_reservation_is_dropped() {
    let (db, _) = in_memory(Faults::default()).await;
    let (holder, mut younger) = (reserved(&db).await, db.begin());
    younger.put("hot", "younger");
    assert_eq!(younger.commit().await, Err(Error::Conflict));
    assert!(timeout(1000 * MS, younger.retry()).await.is_err());
    younger.put("hot", "younger");
    assert_eq!((younger.commit().await, holder.check()), (Err(Error::Conflict), Ok(())));
    let (retried, ()) = tokio::join!(younger.retry(), async {
        sleep(MS).await;
        drop(holder);
    });
    younger.put("hot", "younger");
    assert!(retried.is_ok() && younger.commit().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn older_transactions_and_those_beside_ignore_a_reservation() {
    let (db, _) = in_memory(Faults::default()).await;
    let mut older = db.begin();
    let mut holder = reserved(&db).await;
    let mut beside = holder.beside();
    for writer in [0, 1, 1] {
        let writer = if writer == 0 { &mut older } else { &mut beside };
        writer.put("hot", "");
        writer.commit().await.unwrap();
        assert_eq!(holder.check(), Err(Error::Conflict));
        holder.retry().await.unwrap();
        holder.get(b"hot").await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_ends_a_wait_in_retry() {
    let (db, _) = in_memory(Faults { failed_batch: 1.0, ..slow_sync() }).await;
    let (_holder, mut younger) = (reserved(&db).await, db.begin());
    younger.delete("hot");
    assert_eq!(younger.commit().await, Err(Error::Conflict));
    assert_eq!(younger.retry().await, Err(db.failed().await));
}

#[tokio::test(start_paused = true)]
async fn slow_readers_that_kept_losing_do_not_take_turns() {
    let (db, _) = in_memory(Faults::default()).await;
    let began = Instant::now();
    let readers = crowd(&db, 50, 1, |db, _| async move {
        transact!(db, |txn| {
            txn.get(b"setting").await?;
            sleep(100 * MS).await;
        })
    });
    let writer = async {
        for _ in 0..3 {
            sleep(90 * MS).await;
            put(&db, "setting", "").await;
        }
    };
    assert_eq!(tokio::join!(readers, writer).0, 50 * 4);
    assert!(began.elapsed() <= 600 * MS, "{:?} of simulated time", began.elapsed());
}

#[test]
fn a_seed_decides_the_whole_run() {
    let run = |seed| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let faults =
                Faults { sync_latency: MS..=9 * MS, read_latency: Duration::ZERO..=3 * MS, ..Faults::default() };
            let db = open(MemoryStore::with_faults(seed, faults)).await;
            let (began, log) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
            let shared = log.clone();
            let work = move |db, client: u64| {
                let log = shared.clone();
                async move {
                    let runs = increment(&db, &[&format!("a{}", client % 3), &format!("b{}", client % 5)]).await;
                    log.lock().push((client, runs, began.elapsed()));
                    runs
                }
            };
            crowd(&db, 24, 10, work).await;
            log.lock().clone()
        })
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}
