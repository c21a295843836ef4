//! `backup`, and restoring from it.

use std::{
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
};

use serde_json::json;
use sprag_tests::{Project, eventually};

use crate::{LISTEN, own_namespace, postgres_url};

/// The two keys are the first and last of the bucket, with megabytes between them.
const MOVE: &str = "
process: move
steps:
  - { call: probe.increment, with: { bucket: data, key: a, by: -1 } }
  - { call: probe.increment, with: { bucket: data, key: z } }
";

fn back_up_under_load(project: Project) {
    let (server, is_done, moved) = (project.serve(), AtomicBool::new(false), AtomicU64::new(0));
    let token = project.sprag("token create ada --role viewer").exits(0).stdout.clone();
    project.sprag("run listen --id l").exits(3);
    for key in 0..40 {
        server
            .client()
            .send("PUT", &format!("/v1/state/data/m{key}"), &json!("x".repeat(300_000)).to_string())
            .unwrap()
            .is(204);
    }
    let (before, outcome) = thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut client = server.client();
                while !is_done.load(SeqCst) {
                    client.post("/v1/processes/move/instances", &json!(null)).is(200);
                    moved.fetch_add(1, SeqCst);
                }
            });
        }
        eventually("the load has begun", || moved.load(SeqCst) > 20);
        let done = (moved.load(SeqCst), project.sprag("backup copy.redb"));
        is_done.store(true, SeqCst);
        done
    });
    outcome.exits(0).shows("copy.redb");
    project.sprag("backup copy.redb").refuses("replaces nothing");
    assert_eq!(project.path("copy.redb").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    drop(server);

    // Nothing but the backup is needed: not even the project's files.
    let restored = Project::new(&[]).on_redb().with_settings(&format!("store.url = {:?}", project.path("copy.redb")));
    let [taken, given] = ["a", "z"].map(|key| restored.json(&format!("state get data {key}")).as_i64().unwrap());
    assert!(taken == -given && given as u64 >= before, "{taken}, {given} after {before} were acknowledged");
    assert_eq!(restored.items("state list data --prefix m").len(), 40);
    restored.sprag("backup second.redb").exits(0);
    let restored = restored.with_env("SPRAG_STORE", "second.redb");
    restored.sprag("send news --key l --data 7").exits(0);
    assert_eq!(restored.with_env("SPRAG_TOKEN", token.trim()).json("show l")["output"], 7);
}

#[test]
fn a_backup_taken_under_load_is_whole_and_can_be_restored() {
    back_up_under_load(Project::new(&[MOVE, LISTEN]).with_probe());
}

#[test]
fn so_is_one_of_a_store_in_postgres() {
    let project = Project::new(&[MOVE, LISTEN]).with_probe().with_settings(&own_namespace());
    back_up_under_load(project.with_env("SPRAG_STORE", &postgres_url()));
}
