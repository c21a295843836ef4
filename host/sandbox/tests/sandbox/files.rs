//! Granted directories.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use sprag_types::Dir;
use tempfile::TempDir;

use crate::support::{Plugin, assert_fault, probe};

/// The probe, which sees the folder `granted` as `/d`. Beside that is the file `private`.
async fn granted(write: bool) -> (Plugin, TempDir) {
    let (mut probe, folder) = (probe().await, TempDir::new().unwrap());
    let path = folder.path().join("granted");
    fs::create_dir_all(path.join("sub")).unwrap();
    fs::write(path.join("sub/file"), "open").and(fs::write(folder.path().join("private"), "private")).unwrap();
    symlink("../private", path.join("up")).and(symlink(folder.path(), path.join("root"))).unwrap();
    symlink("sub/file", path.join("inner")).unwrap();
    probe.grants.dirs.insert("/d".into(), Dir { path, write });
    (probe, folder)
}

#[tokio::test]
async fn a_directory_is_read_only_by_default() {
    let (probe, folder) = granted(false).await;
    for path in ["/d/sub/file", "/d/inner", "/d/sub/../sub/file"] {
        let outcome = probe.ok("file", json!({ "path": path })).await;
        assert!(outcome["read"] == "ok" && outcome["write"] != "ok", "{outcome}");
    }
    assert!(probe.ok("shuffle", json!(1)).await["made"].to_string().contains("PermissionDenied"));
    assert_eq!(fs::read_to_string(folder.path().join("granted/sub/file")).unwrap(), "open");
    assert!(!probe.grants.reach_outside());
}

#[tokio::test]
async fn neither_dots_nor_links_lead_out() {
    let (probe, folder) = granted(true).await;
    let absolute = folder.path().join("private").display().to_string();
    for path in ["/d/../private", "/d/sub/../../private", "/d/up", "/d/root/private", "/private", &absolute] {
        let outcome = probe.ok("file", json!({ "path": path })).await;
        assert!(outcome["read"] != "ok" && outcome["write"] != "ok", "{path}: {outcome}");
    }
    assert_eq!(fs::read_to_string(absolute).unwrap(), "private");
    assert!(probe.grants.reach_outside());
}

#[tokio::test]
async fn a_writable_directory_takes_more_files_than_a_guest_may_hold() {
    let (probe, folder) = granted(true).await;
    let outcome = probe.ok("shuffle", json!(300)).await;
    assert!(outcome["made"] == "ok" && outcome["linked"].to_string().contains("not-permitted"), "{outcome}");
    let made = folder.path().join("granted/made");
    assert_eq!(
        (fs::read_dir(&made).unwrap().count(), fs::read_to_string(made.join("299")).unwrap()),
        (300, "299".into())
    );
}

#[tokio::test]
async fn a_missing_directory_is_made_only_if_it_is_writable() {
    for write in [false, true] {
        let (probe, folder) = granted(write).await;
        fs::remove_dir_all(folder.path().join("granted")).unwrap();
        match probe.call("file", json!({ "path": "/d/new" })).await {
            Ok(outcome) => assert!(write && outcome["write"] == "ok"),
            Err(fault) => assert_fault(&fault, if write { "" } else { "denied" }, "the directory `/d`"),
        }
    }
}
