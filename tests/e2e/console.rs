//! The web console, in a browser, and `sprag graph`.

use std::{process::Command, sync::Arc};

use sprag::{Engine, MemoryStore};
use sprag_server::{Access, router_with};
use sprag_tests::{Project, binary};

use crate::{LISTEN, documents::root};

/// The steps are in `host/server/console/tests`.
#[tokio::test(flavor = "multi_thread")]
async fn the_console_in_chromium() {
    let engine =
        Engine::builder().process("nested.yaml", "{ process: nested, steps: [] }").store(Arc::new(MemoryStore::new()));
    let api = router_with(engine.open().await.unwrap(), Access::admin_token("the-token-of-the-consoles-tests".into()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let nested = format!("http://{}/tenants/a/sprag", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().nest("/tenants/{name}/sprag", api)).into_future());

    let console = root().join("host/server/console");
    if !console.join("node_modules").exists() {
        assert!(Command::new("npm").args(["ci", "--ignore-scripts"]).current_dir(&console).status().unwrap().success());
    }
    let mut node = Command::new("node");
    node.args(["--test", "--test-reporter=spec", "tests/console.test.js"]).current_dir(console).envs([
        ("SPRAG_BINARY", binary()),
        ("SPRAG_COMPILED", sprag_test_guests::cache_dir()),
        ("SPRAG_INVENTORY", sprag_test_guests::inventory()),
        ("SPRAG_LEDGER", sprag_test_guests::ledger()),
        ("SPRAG_PROBE", sprag_test_guests::probe()),
        ("SPRAG_NESTED", nested.into()),
    ]);
    std::fs::create_dir_all(sprag_test_guests::cache_dir()).unwrap();
    let output = tokio::task::spawn_blocking(move || node.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn graph_draws_what_the_api_gives() {
    let project = Project::new(&[LISTEN]);
    project.sprag("graph listen").exits(0).shows("flowchart TD").shows(r#"n1["hear<br>receive news"]"#);
    project.sprag("graph listen --format SVG").exits(0).shows("<svg xmlns=").shows(">receive news</text>");
    project.sprag("graph lisen").refuses("did you mean `listen`");
    let drawn = project.json("graph listen");
    assert_eq!(drawn, project.serve().client().get("/v1/processes/listen/diagram").is(200));
}
