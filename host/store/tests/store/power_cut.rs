//! redb and its journal on a disk that loses power, fails and fills.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use sprag_store::testing::PowerCutDisk;
use sprag_store::*;

use crate::{ALL, dump, is_unavailable, open, save};

type Rows = BTreeMap<Bytes, Bytes>;

/// What the store must hold, and what it may hold instead if the last batch was not acknowledged.
#[derive(Default)]
struct Expected {
    acknowledged: Rows,
    attempted: Rows,
}

impl Expected {
    async fn verify(&mut self, db: &Db) {
        let found = Rows::from_iter(db.scan(Range::default(), ALL).await.unwrap());
        assert!(found == self.acknowledged || found == self.attempted);
        // Having been read, it must never be taken back.
        (self.acknowledged, self.attempted) = (found.clone(), found);
    }

    async fn write(&mut self, db: &Db, rng: &mut Rng) -> Result<(), Error> {
        let mut txn = db.begin();
        for _ in 0..rng.u8(1..8) {
            let key = Bytes::from(rng.u8(..40).to_string());
            let value = Bytes::from(vec![rng.u8(..); [0, 30, 700, 9000][rng.usize(..4)]]);
            if rng.u8(..4) == 0 {
                txn.delete(key.clone());
                self.attempted.remove(&key);
            } else {
                txn.put(key.clone(), value.clone());
                self.attempted.insert(key, value);
            }
        }
        db.durable(txn.commit().await?).await?;
        self.acknowledged = self.attempted.clone();
        Ok(())
    }

    /// One process's life: it opens the store, writes and closes it.
    async fn live(&mut self, disk: &PowerCutDisk, batches: u8, rng: &mut Rng) -> Result<(), Error> {
        let db = Db::open(Arc::new(disk.open()?)).await?;
        self.verify(&db).await;
        for _ in 0..batches {
            self.write(&db, rng).await?;
        }
        db.close().await
    }
}

#[tokio::test]
async fn a_cut_at_each_step_of_a_new_store_loses_nothing_acknowledged() {
    for seed in 0..4 {
        for operations in 0.. {
            let (disk, mut expected, mut rng) = (PowerCutDisk::new(), Expected::default(), Rng::with_seed(seed));
            disk.cut_power_after(operations, seed << 32 | operations);
            let lived = expected.live(&disk, 4, &mut rng).await;
            disk.cut_power();
            expected.live(&disk, 1, &mut rng).await.unwrap();
            if lived.is_ok() {
                assert!(operations > 20);
                break;
            }
            assert!(is_unavailable(lived));
        }
    }
}

#[tokio::test]
async fn cuts_at_random_and_during_recovery_lose_nothing_acknowledged() {
    let (disk, mut expected, mut rng) = (PowerCutDisk::new(), Expected::default(), Rng::with_seed(7));
    let mut cuts = 0;
    for _ in 0..200 {
        disk.cut_power_after(rng.u64(..120), rng.u64(..));
        if let Err(error) = expected.live(&disk, rng.u8(..30), &mut rng).await {
            assert!(matches!(error, Error::Unavailable(_)), "{error}");
            cuts += 1;
        }
    }
    assert!(cuts > 100, "only {cuts} cuts");
    disk.cut_power();
    expected.live(&disk, 0, &mut rng).await.unwrap();
}

#[tokio::test]
async fn records_from_before_a_checkpoint_are_not_replayed() {
    // Records of one size, so that those of the journal's last lap begin where the next of this lap would.
    for batches in [4, 5, 6, 7] {
        let disk = PowerCutDisk::new();
        let db = open(disk.open().unwrap()).await;
        for batch in 0..batches {
            save(&db, "row", vec![batch; 1 << 20]).await.unwrap();
        }
        disk.cut_power_keeping_some(batches.into());
        assert_eq!(open(disk.open().unwrap()).await.get(b"row").await.unwrap().unwrap()[0], batches - 1);
    }
}

#[tokio::test]
async fn what_is_read_after_a_failed_sync_survives_a_cut() {
    for batches_before in 0..3 {
        let (disk, mut expected, mut rng) = (PowerCutDisk::new(), Expected::default(), Rng::with_seed(1));
        let db = open(disk.open().unwrap()).await;
        for _ in 0..batches_before {
            expected.write(&db, &mut rng).await.unwrap();
        }
        disk.fail_syncs(1);
        assert_eq!(expected.write(&db, &mut rng).await, Err(db.failed().await));
        expected.verify(&db.reopen().await.unwrap()).await;
        disk.cut_power();
        expected.live(&disk, 1, &mut rng).await.unwrap();
    }
}

#[tokio::test]
async fn a_disk_that_fills_and_is_freed_loses_nothing_and_stays_locked() {
    for rows_before in [0, 1, 5] {
        let disk = PowerCutDisk::new();
        let db = open(disk.open().unwrap()).await;
        let mut saved = 0;
        let error = loop {
            disk.set_full(saved >= rows_before);
            match save(&db, format!("{saved:04}"), vec![1; 20_000]).await {
                Ok(()) => saved += 1,
                Err(error) => break error,
            }
        };
        assert!(error.to_string().contains("no storage space"), "{error}");
        assert!(matches!(disk.open(), Err(Error::Locked { .. })));
        if let Ok(db) = db.reopen().await {
            assert!(is_unavailable(save(&db, "large", vec![1; 8 << 20]).await));
        }
        assert!(matches!(disk.open(), Err(Error::Locked { .. })));

        disk.set_full(false);
        let db = db.reopen().await.unwrap();
        save(&db, "after", "1").await.unwrap();
        disk.cut_power();
        let rows = dump(&open(disk.open().unwrap()).await).await;
        assert_eq!((rows.split(' ').count(), rows.ends_with("after=1")), (saved + 1, true));
    }
}
