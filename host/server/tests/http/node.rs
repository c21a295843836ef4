//! Queues, overload, metrics and the soft stop.

use axum::body::{Body, Bytes};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::support::Served;

#[tokio::test]
async fn a_queue_is_blocked_fills_up_is_drained_and_goes_on() {
    let served = Served::new().await.restart_under("queues.default.backlog = 2").await;
    let admin = served.admin();
    let start =
        async |id| admin.send(&format!("POST /v1/processes/count/instances?id={id}&wait=0s"), r#"{"key": "k"}"#).await;
    assert_eq!(admin.ask("POST /v1/queues/default/block").await.ok()["blocked"], true);
    start("a").await.is(202);
    start("b").await.is(202);
    let refused = start("c").await;
    assert_eq!(refused.headers["retry-after"], "1");
    refused.refused(503, "queues.default.backlog");
    assert_eq!(admin.ask("GET /v1/queues").await.ok()["items"][0]["waiting"], 2);

    assert_eq!(admin.ask("POST /v1/queues/default/drain").await.ok()["waiting"], 0);
    assert_eq!(admin.list("/v1/instances", "status").await, ["halted"; 2]);
    admin.ask("POST /v1/queues/default/unblock").await.ok();
    served.settle().await;
    assert_eq!(admin.ask("GET /v1/state/counts/k").await.ok(), 2);

    let page = axum::body::to_bytes(admin.open("GET /metrics", "").await.into_body(), 1 << 20).await.unwrap();
    let page = str::from_utf8(&page).unwrap();
    for line in [
        r#"sprag_instances_started_total{process="count"} 2"#,
        r#"sprag_instances_ended_total{process="count",status="completed"} 2"#,
        r#"sprag_call_duration_seconds_count{activity="probe.increment"} 2"#,
        r#"sprag_refusals_total{reason="backlog"} 1"#,
        r#"sprag_queue_waiting{queue="default"} 0"#,
        "sprag_ready 1",
    ] {
        assert!(page.lines().any(|found| found == line), "{line} is not in\n{page}");
    }
    for metric in page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(include_str!("../../../../docs/operating.md").contains(&format!("`{metric}")), "{metric}");
    }
}

#[tokio::test]
async fn a_disk_with_less_than_the_reserve_refuses_starts() {
    let served = Served::new().await.restart_under("store.reserve = '1000 PB'").await;
    served.admin().ask("POST /v1/processes/echo/instances").await.refused(503, "store.reserve");
    served.admin().ask("GET /readyz").await.is(503);
    served.admin().ask("GET /v1/backup").await.refused(500, "store.reserve");
    assert!(served.admin().ask("GET /v1/node").await.ok()["disk_free"].is_u64());
}

#[tokio::test]
async fn bodies_share_a_bounded_part_of_the_nodes_memory() {
    let served = Served::new().await.restart_under("node.memory = '2 MiB'").await;
    let (admin, value) = (served.admin(), json!("x".repeat(40 << 10)).to_string());
    let (was_read, is_read) = tokio::sync::oneshot::channel();
    let rest = stream::once(async { was_read.send(()) }).filter_map(|_| std::future::pending());
    let stalled = Body::from_stream(stream::iter([std::io::Result::Ok(Bytes::from(value.clone()))]).chain(rest));
    tokio::select! {
        _ = admin.send("PUT /v1/state/b/stalled", stalled) => panic!("half a body was answered"),
        () = async {
            is_read.await.unwrap();
            admin.send("PUT /v1/state/b/small", "1").await.is(204);
            admin.send("PUT /v1/state/b/large", value.clone()).await.refused(503, "node.memory");
        } => {}
    }
    admin.send("PUT /v1/state/b/large", value).await.is(204);
}

#[tokio::test]
async fn a_soft_stop_takes_its_policies_from_the_body_and_then_the_file() {
    let served = Served::new().await.restart_under("soft-stop = { drain = 'none', timeout = '1m' }").await;
    let admin = served.admin();
    assert_eq!(admin.ask("GET /v1/node").await.ok()["phase"], "serving");
    admin.send("POST /v1/node/soft-stop", r#"{"timout": "1s"}"#).await.refused(400, "timout");
    let node = admin.send("POST /v1/node/soft-stop", r#"{"timeout": "2 minutes"}"#).await.is(202);
    let policies = json!({"completion": "finish-process", "drain": "none", "timeout": "2m", "finish-sessions": true});
    assert_eq!((&node["soft_stop"], &node["ready"]), (&policies, &json!(false)));
    served.engine.stopped().await.unwrap();
    assert_eq!(admin.ask("POST /v1/node/soft-stop").await.ok()["phase"], "stopped");
}
