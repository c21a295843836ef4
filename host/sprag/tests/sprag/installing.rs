//! Plugins that a service installs while it runs.

use std::{fs, time::Duration};

use serde_json::json;
use sprag::{Actor, Engine, Envelope, Error, Grants, Json, Start, Status};

const COUNT: &str = "
process: count
steps:
  - { if: '${input}', receive: { channel: go } }
  - { call: theirs.restock, with: { sku: pen, count: 1 }, into: level }
output: ${level.count}
";

fn inventory() -> Vec<u8> {
    fs::read(sprag_test_guests::inventory()).unwrap()
}

fn stock() -> Grants {
    Grants { state: vec!["stock".into()], ..Grants::default() }
}

async fn open(folder: &tempfile::TempDir) -> Engine {
    Engine::builder().project(folder.path()).sandbox(crate::support::SANDBOX.clone()).open_as_stored().await.unwrap()
}

#[tokio::test]
async fn an_upload_runs_under_the_services_grants_until_it_is_removed() {
    let (folder, by) = (tempfile::tempdir().unwrap(), Actor::admin());
    fs::write(folder.path().join("sprag.toml"), "[components.web]\nsource = 'builtin:http'").unwrap();
    let engine = open(&folder).await;
    engine.install_plugin("theirs", inventory(), Grants::default(), &by).await.unwrap();
    let mut files = engine.files().await.unwrap();
    files.processes.insert("count.yaml".into(), COUNT.into());
    files.components.clear();
    engine.deploy(files, &by).await.unwrap();
    assert!(engine.run::<u32>("count", &false).await.unwrap_err().to_string().contains("denied"));
    engine.install_plugin("theirs", inventory(), Grants { memory: 64 << 10, ..stock() }, &by).await.unwrap();
    assert!(engine.run::<u32>("count", &false).await.unwrap_err().to_string().contains("limit"));
    engine.install_plugin("theirs", inventory(), stock(), &by).await.unwrap();

    let ledger = fs::read(sprag_test_guests::ledger()).unwrap();
    for (name, file, why) in [
        ("theirs", ledger.clone(), "unknown activity"),
        ("theirs", b"words".to_vec(), "cannot be loaded"),
        ("web", ledger.clone(), "a second component"),
        ("a.b", ledger.clone(), "cannot be the name"),
    ] {
        let refused = engine.install_plugin(name, file, Grants::default(), &by).await.unwrap_err();
        assert!(matches!(refused, Error::Project(_)) && refused.to_string().contains(why), "{refused}");
    }
    assert_eq!(engine.run::<u32>("count", &false).await.unwrap(), 1);

    engine.install_plugin("other", ledger, Grants::default(), &by).await.unwrap();
    engine
        .start("count", Json::of(&json!(true)).unwrap(), Start { id: Some("a".into()), ..Start::default() })
        .await
        .unwrap();
    engine.idle(Duration::ZERO).await.unwrap();
    assert!(engine.remove_plugin("theirs", &by).await.is_err());
    let mut files = engine.files().await.unwrap();
    files.processes.clear();
    engine.deploy(files, &by).await.unwrap();
    engine.remove_plugin("theirs", &by).await.unwrap();
    assert_eq!(Vec::from_iter(engine.files().await.unwrap().components.into_keys()), ["other"]);
    engine.send("go", Json::NULL, Envelope::default()).await.unwrap();
    let ended = engine.instance("a", Duration::from_secs(60)).await.unwrap();
    assert_eq!((ended.status, ended.output), (Status::Completed, 2.into()));
}
