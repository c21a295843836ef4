//! Compiled code on disk. An entry that is compiled again is a new file, and so has a new inode.

#![cfg(unix)]

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use serde_json::Value;
use sprag_sandbox::{Options, Sandbox};
use tokio::task::JoinSet;

use crate::{
    raw::{RAW, Raw},
    support::{Plugin, load},
};

fn sandbox(dir: &Path) -> Sandbox {
    Sandbox::new(Options { cache_dir: Some(dir.into()), ..Options::default() }).unwrap()
}

/// Loads and runs a component that returns `n`.
async fn run(sandbox: &Sandbox, n: u32) -> Plugin {
    let plugin = Plugin::new(load(sandbox, Raw { text: n.to_string().as_bytes(), ..RAW }.wasm()).await.unwrap());
    assert_eq!(plugin.ok("go", Value::Null).await, n);
    plugin
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Whether a new sandbox compiles the component that returns 1 again.
async fn recompiles(dir: &Path, entry: &Path) -> bool {
    // Held open, so that its inode is not used again.
    let before = File::open(entry).unwrap();
    run(&sandbox(dir), 1).await;
    before.metadata().unwrap().ino() != fs::metadata(entry).unwrap().ino()
}

#[tokio::test]
async fn code_is_kept_for_its_owner_alone_and_used_again() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("new/cache");
    run(&sandbox(&dir), 1).await;
    let [entry] = &entries(&dir)[..] else { panic!("expected one entry") };
    assert_eq!(fs::metadata(&dir).unwrap().mode() & 0o777, 0o700);
    assert_eq!(fs::metadata(entry).unwrap().mode() & 0o777, 0o600);
    assert!(!recompiles(&dir, entry).await);

    fs::set_permissions(entry, Permissions::from_mode(0o644)).unwrap();
    assert!(recompiles(&dir, entry).await);
}

#[tokio::test]
async fn a_damaged_entry_is_compiled_again() {
    let (dir, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    run(&sandbox(dir.path()), 1).await;
    run(&sandbox(other.path()), 2).await;
    let entry = entries(dir.path()).remove(0);
    let whole = fs::read(&entry).unwrap();

    let mut damaged = vec![Vec::new(), fs::read(&entries(other.path())[0]).unwrap(), [&whole[..], &[0]].concat()];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let at = random.usize(..whole.len());
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << random.u8(..8);
        damaged.extend([flipped, whole[..at].to_vec()]);
    }
    for bytes in damaged {
        fs::write(&entry, bytes).unwrap();
        assert!(recompiles(dir.path(), &entry).await);
    }
    assert!(!recompiles(dir.path(), &entry).await);
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_only_costs_time() {
    let file = tempfile::NamedTempFile::new().unwrap();
    run(&sandbox(&file.path().join("cache")), 1).await;
}

#[tokio::test]
async fn code_stays_in_memory_while_it_is_in_use() {
    let dir = tempfile::tempdir().unwrap();
    let sandbox = sandbox(dir.path());
    let first = run(&sandbox, 1).await;
    fs::remove_file(&entries(dir.path())[0]).unwrap();
    run(&sandbox.clone(), 1).await;
    assert_eq!(entries(dir.path()).len(), 0);
    drop(first);
    run(&sandbox, 1).await;
    assert_eq!(entries(dir.path()).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn many_sandboxes_may_fill_one_cache_at_once() {
    let dir = tempfile::tempdir().unwrap();
    let loads = (0..8).map(|n| {
        let sandbox = sandbox(dir.path());
        async move { run(&sandbox, n % 2).await }
    });
    loads.collect::<JoinSet<_>>().join_all().await;
    assert_eq!(entries(dir.path()).len(), 2);
}
