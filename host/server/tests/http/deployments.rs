//! Deploying to a running node.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Answer, Served};

const READ: &str = r#"
process: read
steps: [{ receive: { channel: go, key: "${instance.id}" } }, { call: tool.get, with: { bucket: counts, key: k }, into: n }]
output: [1, "${n}"]
"#;

async fn deploy(served: &Served, process: &str, digest: &Value) -> Answer {
    let version = json!({"processes": {"read.yaml": process}, "components": {"tool": digest}});
    served.admin().send("POST /v1/deployments", version.to_string()).await
}

#[tokio::test]
async fn a_deployment_brings_code_and_only_the_nodes_own_file_brings_grants() {
    let (served, probe) = (Served::new().await, fs::read(sprag_test_guests::probe()).unwrap());
    let admin = served.admin();
    let finish = async |id: &str| {
        admin.ask(&format!("POST /v1/channels/go/messages?key={id}")).await.ok();
        admin.ask(&format!("POST /v1/processes/read/instances?id={id}")).await.ok()
    };
    admin.send("PUT /v1/state/counts/k", "7").await.is(204);
    deploy(&served, READ, &json!("0".repeat(64))).await.refused(404, "there is no component");
    let digest = admin.send("POST /v1/components", probe).await.ok()["digest"].take();
    let first = deploy(&served, READ, &digest).await.ok();
    assert!(first["changed"] == true && first["warnings"].to_string().contains("granted nothing"), "{first}");
    assert_eq!(finish("denied").await["fault"]["name"], "denied");
    admin.ask("POST /v1/processes/read/instances?id=old&wait=0s").await.is(202);
    assert_eq!(deploy(&served, READ, &digest).await.ok()["changed"], false);

    let refused = deploy(&served, &READ.replace("tool.get", "tool.gte"), &digest).await.is(400);
    let error = refused["diagnostics"].as_array().unwrap().last().unwrap();
    assert_eq!((&error["file"], &error["line"]), (&json!("read.yaml"), &json!(3)));
    assert_eq!(admin.list("/v1/processes", "name").await, ["read"]);

    fs::write(
        served.dir.path().join("sprag.toml"),
        "components.tool = { source = 'elsewhere.wasm', state = ['counts'] }",
    )
    .unwrap();
    let second = deploy(&served, &READ.replace("[1,", "[2,"), &digest).await.ok();
    assert!(second["warnings"].to_string().contains("only after a restart"), "{second}");
    assert_eq!(
        (finish("old").await["output"].take(), finish("new").await["output"].take()),
        (json!([1, 7]), json!([2, 7]))
    );
    assert_eq!(admin.list("/v1/deployments", "by").await, ["admin", "admin", "-"]);
    assert_eq!(admin.list("/v1/deployments", "version").await[0], second["version"]);
}
