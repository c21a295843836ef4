//! Batches, the watermark, failure and closing.

use std::time::Duration;

use sprag_store::testing::Faults;
use sprag_store::*;
use tokio::time::{Instant, sleep, timeout};

use crate::{ALL, dump, in_memory, is_unavailable, open, put, save, slow_sync};

const MS: Duration = Duration::from_millis(1);

#[tokio::test(start_paused = true)]
async fn a_batch_writes_each_row_once_and_skips_rows_that_came_and_went() {
    let (db, store) = in_memory(slow_sync()).await;
    let mut txn = db.begin();
    for step in 0..5 {
        txn.put("instance", step.to_string());
        txn.insert(format!("index{step}"), "");
        txn.commit().await.unwrap();
        txn.delete(format!("index{step}"));
        txn.commit().await.unwrap();
    }
    let began = Instant::now();
    db.durable(db.mark()).await.unwrap();
    assert_eq!((store.batches(), store.writes(), began.elapsed()), (1, 1, 10 * MS));

    txn.insert("brief", "");
    txn.commit().await.unwrap();
    txn.delete("brief");
    db.durable(txn.commit().await.unwrap()).await.unwrap();
    assert_eq!((store.batches(), dump(&db).await.as_str()), (1, "instance=4"));
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_nobody_waits_for_is_written_soon() {
    let (db, store) = in_memory(Faults::default()).await;
    put(&db, "a", "1").await;
    sleep(2 * MS).await;
    assert_eq!(store.batches(), 0);
    sleep(8 * MS).await;
    assert_eq!(dump(&open(store.crash()).await).await, "a=1");
}

#[tokio::test(start_paused = true)]
async fn settle_waits_for_what_was_read_and_no_more() {
    let (db, store) = in_memory(slow_sync()).await;
    save(&db, "old", "1").await.unwrap();
    for by_scan in [false, true] {
        save(&db, "gone", "1").await.unwrap();
        let (mut txn, batches) = (db.begin(), store.batches());
        txn.delete("gone");
        txn.commit().await.unwrap();
        txn.get(b"old").await.unwrap();
        txn.settle().await.unwrap();
        assert_eq!(store.batches(), batches);
        if by_scan {
            assert_eq!(txn.scan(Range::prefix(b"g"), ALL).await, Ok(vec![]));
        } else {
            assert_eq!(txn.get(b"gone").await, Ok(None));
        }
        txn.settle().await.unwrap();
        assert_eq!(store.batches(), batches + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn commits_wait_for_the_disk_only_past_the_bound_and_can_be_cancelled() {
    let (db, store) = in_memory(slow_sync()).await;
    let (began, mebibyte) = (Instant::now(), Bytes::from(vec![0; 1 << 20]));
    for row in 0..8 {
        put(&db, format!("big{row}"), mebibyte.clone()).await;
    }
    assert_eq!(began.elapsed(), Duration::ZERO);
    let mut txn = db.begin();
    txn.put("next", "");
    assert!(timeout(MS, txn.commit()).await.is_err());
    assert_eq!(db.get(b"next").await, Ok(None));
    db.durable(txn.commit().await.unwrap()).await.unwrap();
    assert_eq!(store.writes(), 9);
}

#[tokio::test(start_paused = true)]
async fn a_failure_kills_the_db_and_reopen_has_what_was_durable() {
    for (faults, survivors) in [
        (Faults { failed_batch: 1.0, ..slow_sync() }, "a=1"),
        (Faults { uncertain_batch: 1.0, ..slow_sync() }, "a=1 b=2"),
    ] {
        let (db, store) = in_memory(Faults::default()).await;
        save(&db, "a", "1").await.unwrap();
        let mut txn = db.begin();
        txn.hold("held", "");
        txn.commit().await.unwrap();
        store.set_faults(faults);
        let (flying, behind) = tokio::join!(save(&db, "b", "2"), async {
            sleep(MS).await;
            save(&db, "c", "3").await
        });
        let error = db.failed().await;
        assert_eq!((flying, behind), (Err(error.clone()), Err(error.clone())));
        assert!(is_unavailable(db.get(b"a").await) && is_unavailable(db.scan(Range::default(), ALL).await));
        assert!(is_unavailable(txn.get(b"held").await) && is_unavailable(txn.commit().await));
        assert!(is_unavailable(txn.retry().await) && is_unavailable(txn.settle().await));

        store.set_faults(Faults::default());
        let reopened = db.reopen().await.unwrap();
        assert_eq!(dump(&reopened).await, survivors);
        for _ in 0..3 {
            save(&reopened, "d", "4").await.unwrap();
        }
        assert!(is_unavailable(reopened.durable(db.mark()).await), "a lost commit must not pass for durable");
        assert_eq!(txn.check(), Err(error));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_kills_the_db() {
    let (db, _) = in_memory(Faults { failed_read: 1.0, ..Faults::default() }).await;
    assert_eq!(db.begin().get(b"a").await, Err(db.failed().await));
}

#[tokio::test(start_paused = true)]
async fn a_crash_cuts_off_the_old_handle_and_the_batch_lands_whole_or_not_at_all() {
    let mut outcomes = std::collections::BTreeSet::new();
    for seed in 0..20 {
        let store = MemoryStore::with_faults(seed, slow_sync());
        let db = open(store.clone()).await;
        put(&db, "a", "1").await;
        let (saved, survivor) = tokio::join!(save(&db, "b", "2"), async {
            sleep(5 * MS).await;
            store.crash()
        });
        assert!(is_unavailable(saved) && is_unavailable(db.reopen().await));
        outcomes.insert(dump(&open(survivor).await).await);
    }
    assert_eq!(Vec::from_iter(outcomes), ["", "a=1 b=2"]);
}

#[tokio::test(start_paused = true)]
async fn close_flushes_and_is_no_failure() {
    let (db, store) = in_memory(slow_sync()).await;
    let (saved, closed) = tokio::join!(biased; save(&db, "a", "1"), db.close());
    assert_eq!((saved, closed, db.close().await), (Ok(()), Ok(()), Ok(())));
    assert!(is_unavailable(save(&db, "b", "2").await) && is_unavailable(db.reopen().await));
    assert!(timeout(1000 * MS, db.failed()).await.is_err());
    assert_eq!(dump(&open(store).await).await, "a=1");
}

#[tokio::test(start_paused = true)]
async fn close_reports_commits_that_were_lost() {
    let (db, _) = in_memory(Faults { failed_batch: 1.0, ..Faults::default() }).await;
    put(&db, "a", "1").await;
    assert!(is_unavailable(db.close().await));
}

#[test]
fn nothing_waits_for_a_writer_whose_runtime_has_gone() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let db = runtime().block_on(open(MemoryStore::new()));
    assert!(is_unavailable(runtime().block_on(save(&db, "a", "1"))));
}
