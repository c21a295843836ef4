//! A store whose files have been damaged gives every row as it was written, or an error.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use sprag_store::*;

use crate::file::{at, place, refusal};
use crate::{ALL, save};

type Rows = Vec<(Bytes, Bytes)>;

/// Fills a store, and returns its rows and its two files as a crash would leave them.
async fn crashed(path: &Path, rng: &mut Rng) -> (Rows, [Vec<u8>; 2]) {
    let db = at(path).await;
    // The first batch goes into the tree, and the others stay in the journal.
    for rows in [600, 5, 1, 5, 3] {
        let mut txn = db.begin();
        for _ in 0..rows {
            txn.put(rng.u64(..).to_string(), vec![rng.u8(1..); [0, 30, 300, 5000][rng.usize(..4)]]);
        }
        db.durable(txn.commit().await.unwrap()).await.unwrap();
    }
    let files = [path.to_owned(), path.with_extension("redb-journal")].map(|path| fs::read(path).unwrap());
    let rows = db.scan(Range::default(), ALL).await.unwrap();
    db.close().await.unwrap();
    (rows, files)
}

/// Whether the store gives `rows`. If it does not, it must say that it is damaged.
async fn is_whole(path: &Path, rows: &Rows) -> bool {
    let read = async {
        let db = Db::open(Arc::new(RedbStore::open(path)?)).await?;
        let read = async {
            for (key, value) in rows.iter().step_by(7) {
                assert_eq!(db.get(key).await?.as_ref(), Some(value));
            }
            assert!(db.scan(Range::default(), ALL).await? == *rows);
            Ok::<_, Error>(())
        };
        let read = read.await;
        read.and(db.close().await)
    };
    let error = read.await.err().map(|error| error.to_string());
    error.inspect(|error| assert!(error.contains("is damaged") || error.contains("another kind"), "{error}")).is_none()
}

/// Does harm where the file is in use. A sector of zeros is not among it: at a journal's end it is a power cut.
fn harm(file: &mut Vec<u8>, rng: &mut Rng) {
    let used = file.iter().rposition(|byte| *byte != 0).unwrap() + 1;
    let at = if rng.u8(..8) == 0 { rng.usize(..400) } else { rng.usize(..used) };
    match rng.u8(..4) {
        0 => file.truncate(at + 1),
        1 => file.truncate((at / 4096).max(1) * 4096),
        _ => file[at] ^= 1 << rng.u8(..8),
    }
}

#[tokio::test]
async fn in_the_tree() {
    let ((_folder, path), mut rng) = (place(), Rng::with_seed(1));
    let (rows, _) = crashed(&path, &mut rng).await;
    let (closed, mut reported) = (fs::read(&path).unwrap(), 0);
    for _ in 0..200 {
        let mut file = closed.clone();
        let [from, to] = [(); 2].map(|()| rng.usize(..file.len() / 4096) * 4096);
        match rng.u8(..4) {
            0 => file[to..to + 512].fill(0),
            1 => file.copy_within(from..from + 4096, to),
            _ => harm(&mut file, &mut rng),
        }
        fs::write(&path, file).unwrap();
        reported += usize::from(!is_whole(&path, &rows).await);
    }
    assert!((100..200).contains(&reported), "{reported} were reported, and the rest fell on unused pages");
}

#[tokio::test]
async fn in_either_file_after_a_crash() {
    let ((_folder, path), mut rng) = (place(), Rng::with_seed(2));
    let (rows, files) = crashed(&path, &mut rng).await;
    let mut reported = [0; 2];
    for round in 0..200 {
        let mut files = files.clone();
        harm(&mut files[round % 2], &mut rng);
        fs::write(&path, &files[0]).unwrap();
        fs::write(path.with_extension("redb-journal"), &files[1]).unwrap();
        reported[round % 2] += usize::from(!is_whole(&path, &rows).await);
    }
    assert!(reported.iter().all(|count| *count > 50), "{reported:?}");
}

#[tokio::test]
async fn an_emptied_file_is_not_taken_for_a_new_one() {
    let (_folder, path) = place();
    let (_, files) = crashed(&path, &mut Rng::with_seed(3)).await;
    for [tree, journal] in [[&files[0][..], &[]], [&[], &files[1][..]]] {
        fs::write(&path, tree).unwrap();
        fs::write(path.with_extension("redb-journal"), journal).unwrap();
        assert!(matches!(refusal(&path), Error::Damaged { .. }));
    }
}

#[tokio::test]
async fn a_value_that_spans_many_groups_of_pages_is_checked_throughout() {
    let (_folder, path) = place();
    let (db, value) = (at(&path).await, Bytes::from(vec![7; 9 << 20]));
    save(&db, "large", value.clone()).await.unwrap();
    db.close().await.unwrap();
    let rows = vec![("large".into(), value)];
    assert!(is_whole(&path, &rows).await);
    let mut file = fs::read(&path).unwrap();
    let last = file.chunks(4096).rposition(|page| page == [7; 4096]).unwrap();
    file[last * 4096] = 8;
    fs::write(&path, file).unwrap();
    assert!(!is_whole(&path, &rows).await);
}
