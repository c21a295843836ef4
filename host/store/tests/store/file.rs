//! A `RedbStore` on real files.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sprag_store::*;
use tempfile::TempDir;

use crate::{ALL, dump, number, open, save};

pub fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.redb");
    (folder, path)
}

pub async fn at(path: &Path) -> Db {
    open(RedbStore::open(path).unwrap()).await
}

/// A store with two batches, left open.
async fn written(path: &Path) -> Db {
    let db = at(path).await;
    save(&db, "a", "1").await.unwrap();
    save(&db, "b", "2").await.unwrap();
    db
}

/// Every file beside `path`, with when it was changed and what it holds.
fn files(path: &Path) -> Vec<(PathBuf, std::time::SystemTime, Vec<u8>)> {
    let paths = fs::read_dir(path.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .map(|path| (path.clone(), path.metadata().unwrap().modified().unwrap(), fs::read(path).unwrap()))
        .collect();
    files.sort();
    files
}

pub fn refusal(path: &Path) -> Error {
    let before = files(path);
    let error = RedbStore::open(path).err().expect("it should be refused");
    assert!(files(path) == before, "it was changed");
    assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    error
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_store_and_its_folders_are_the_owners_alone() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let _db = written(&folder.path().join("a/b/store.redb")).await;
    for (path, mode) in [("a", 0o700), ("a/b", 0o700), ("a/b/store.redb", 0o600), ("a/b/store.redb-journal", 0o600)] {
        assert_eq!(folder.path().join(path).metadata().unwrap().permissions().mode() & 0o777, mode, "{path}");
    }
}

#[tokio::test]
async fn a_closed_store_is_one_file_that_reading_leaves_untouched() {
    let (_folder, path) = place();
    written(&path).await.close().await.unwrap();
    let before = files(&path);
    assert_eq!(before.len(), 1);

    let db = at(&path).await;
    let mut txn = db.begin();
    assert_eq!(txn.scan(Range::default(), ALL).await.unwrap().len(), 2);
    txn.hold("held", "");
    db.durable(txn.commit().await.unwrap()).await.unwrap();
    assert!(matches!(refusal(&path), Error::Locked { .. }));
    db.reopen().await.unwrap().close().await.unwrap();
    drop(RedbStore::open(&path).unwrap());
    assert!(files(&path) == before);
}

#[tokio::test]
async fn the_lock_lasts_through_reopen_and_ends_at_close() {
    let (_folder, path) = place();
    let db = written(&path).await.reopen().await.unwrap();
    assert!(matches!(refusal(&path), Error::Locked { .. }));
    let (_clone, _txn) = (db.clone(), db.begin());
    db.close().await.unwrap();
    assert_eq!(dump(&at(&path).await).await, "a=1 b=2");
}

#[tokio::test]
async fn a_newer_format_is_refused_even_if_it_was_not_closed() {
    let (_folder, path) = place();
    written(&path).await.close().await.unwrap();
    RedbStore::open(&path).unwrap().set_format(2).unwrap();
    assert!(matches!(refusal(&path), Error::NewerFormat { found: 2, supported: 1, .. }));
}

#[tokio::test]
async fn other_files_are_refused() {
    let (_folder, path) = place();
    redb::Database::create(&path).unwrap();
    for content in [fs::read(&path).unwrap(), b"x".to_vec(), b"name,price\n".repeat(1000), vec![0; 8192]] {
        fs::write(&path, &content).unwrap();
        let error = refusal(&path);
        assert!(matches!(error, Error::NotAStore { .. }), "{} bytes: {error}", content.len());
    }
}

#[tokio::test]
async fn a_store_that_was_not_closed_needs_its_own_journal() {
    let ((_folder, path), (_other, copy)) = (place(), place());
    let _db = written(&path).await;
    fs::copy(&path, &copy).unwrap();
    assert!(matches!(refusal(&copy), Error::JournalMissing { .. }));

    let (journal, own) = (copy.with_extension("redb-journal"), fs::read(path.with_extension("redb-journal")).unwrap());
    for (content, rows) in [(&own[..], "a=1 b=2"), (b"discard\r\n", "a=1")] {
        fs::copy(&path, &copy).unwrap();
        fs::write(&journal, content).unwrap();
        let db = at(&copy).await;
        assert_eq!(dump(&db).await, rows);
        db.close().await.unwrap();
    }

    // A journal that has outlived its store is not replayed into the next.
    fs::remove_file(&copy).unwrap();
    fs::write(&journal, &own).unwrap();
    let db = at(&copy).await;
    assert_eq!(dump(&db).await, "");
    save(&db, "c", "3").await.unwrap();
    drop(db);

    let (_third, mixed) = place();
    fs::copy(&path, &mixed).unwrap();
    fs::copy(&journal, mixed.with_extension("redb-journal")).unwrap();
    assert!(refusal(&mixed).to_string().contains("its journal is another's"));
}

/// Runs itself as the process to kill.
#[tokio::test]
async fn kill_9_loses_nothing_acknowledged() {
    const CHILD: &str = "SPRAG_TEST_COUNT_IN";
    if let Some(path) = std::env::var_os(CHILD) {
        let db = at(path.as_ref()).await;
        loop {
            let mut txn = db.begin();
            let count = number(&mut txn, "count").await.unwrap() + 1;
            txn.put("count", count.to_string());
            txn.put(format!("row{count}"), vec![0; 100_000]);
            db.durable(txn.commit().await.unwrap()).await.unwrap();
            println!("\nsaved {count}");
        }
    }
    let ((_folder, path), mut rng) = (place(), fastrand::Rng::with_seed(1));
    for _ in 0..8 {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "file::kill_9_loses_nothing_acknowledged", "--nocapture"]).env(CHILD, &path);
        let mut child = child.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut saved = lines.filter_map(|line| line.strip_prefix("saved ")?.parse::<i64>().ok());
        let before_kill = saved.nth(rng.usize(..60)).unwrap();
        assert!(matches!(RedbStore::open(&path), Err(Error::Locked { .. })));
        child.kill().unwrap();
        child.wait().unwrap();
        let acknowledged = saved.last().unwrap_or(before_kill);

        let db = at(&path).await;
        let count = number(&mut db.begin(), "count").await.unwrap();
        assert!((acknowledged..=acknowledged + 1).contains(&count));
        assert_eq!(db.scan(Range::prefix(b"row"), ALL).await.unwrap().len() as i64, count);
        db.close().await.unwrap();
    }
}
