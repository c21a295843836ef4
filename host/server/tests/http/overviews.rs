//! What sums things up or finds them: counts, paths, trends, searches and inventories.

use std::time::Duration;

use serde_json::json;

use crate::support::Served;

#[tokio::test]
async fn counts_follow_instances_from_step_to_step() {
    let twice =
        "{ process: twice, steps: [{ id: a, receive: { channel: c, key: '${instance.id}' } }, { id: b, wait: 1h }] }";
    let served = Served::new().await.restart_with(twice).await;
    let admin = served.admin();
    for id in ["x", "y", "z"] {
        admin.ask(&format!("POST /v1/processes/twice/instances?id={id}&wait=0s")).await.is(202);
    }
    admin.send("POST /v1/processes/divide/instances", "0").await.ok();
    admin.ask("POST /v1/channels/c/messages?key=x").await.ok();
    served.settle().await;
    admin.ask("POST /v1/instances/y/suspend").await.ok();
    let steps = admin.ask("GET /v1/counts?process=twice").await.ok()["steps"].take();
    assert_eq!(steps, json!({ "a": { "waiting": 1, "suspended": 1 }, "b": { "waiting": 1 } }));
    let all = json!({ "running": 0, "waiting": 2, "stopped": 1, "suspended": 1, "halted": 0, "failed": 0 });
    assert_eq!(admin.ask("GET /v1/counts").await.ok()["statuses"], all);
    assert_eq!(admin.ask("GET /v1/counts?limit=1").await.ok()["statuses"]["waiting"], 1);
    admin.ask("POST /v1/instances/x/terminate").await.ok();
    assert_eq!(admin.ask("GET /v1/counts?process=twice").await.ok()["steps"]["b"], json!(null));
}

#[tokio::test]
async fn instances_are_found_by_how_their_id_begins_and_by_when_they_started() {
    let (served, mut started) = (Served::new().await, Vec::new());
    let admin = served.admin();
    for query in ["listen/instances?id=a-2&", "listen/instances?id=b-1&", "echo/instances?id=a-1&", "listen/instances?"]
    {
        started.push(admin.ask(&format!("POST /v1/processes/{query}wait=0s")).await.text);
        tokio::time::sleep(Duration::from_millis(3)).await;
    }
    let field = |at: usize, name: &str| {
        serde_json::from_str::<serde_json::Value>(&started[at]).unwrap()[name].as_str().unwrap().to_owned()
    };
    let found = async |query: String| admin.list(&format!("/v1/instances?{query}"), "id").await.join(" ");
    assert_eq!(found("id-prefix=a-".into()).await, "a-1 a-2");
    assert_eq!(found("id-prefix=a-&process=listen".into()).await, "a-2");
    assert_eq!(found(format!("id-prefix={}", field(3, "id"))).await, field(3, "id"));
    let between = format!("since={}&before={}", field(1, "started_at"), field(3, "started_at"));
    assert_eq!(found(between.clone()).await, "a-1 b-1");
    assert_eq!(found(format!("{between}&process=listen")).await, "b-1");
    assert_eq!(found(format!("since={}&before={}", field(3, "started_at"), field(1, "started_at"))).await, "");
}

#[tokio::test]
async fn history_reads_the_same_backwards_and_sums_up_as_a_path() {
    let long = "{ process: long, mode: stateful, variables: { n: 0 }, steps: [
        { while: '${n < 700}', steps: [{ id: add, set: { n: '${n + 1}' }, commit: after }] },
        { id: spawn, start: listen, into: child },
        { id: quit, call: probe.fail, with: { name: no-good }, on-fault: stop }] }";
    let served = Served::new().await.restart_with(long).await;
    let admin = served.admin();
    let stopped = admin.ask("POST /v1/processes/long/instances?id=l&wait=1m").await.ok();
    assert_eq!(stopped["active"][0]["input"], json!({ "name": "no-good" }));
    let forwards = admin.list("/v1/instances/l/history", "transaction").await;
    let mut backwards = admin.list("/v1/instances/l/history?backwards=true", "transaction").await;
    backwards.reverse();
    assert!(forwards.len() > 700 && forwards == backwards);
    let last = admin.ask("GET /v1/instances/l/history?backwards=true&limit=3").await.ok();
    assert_eq!(last["items"][2]["child"], stopped["variables"]["child"]);
    let path = admin.ask("GET /v1/instances/l/path").await.ok();
    assert_eq!(path["add"], json!({ "completed": 700, "faulted": 0, "last": "completed" }));
    assert_eq!(path["quit"], json!({ "completed": 0, "faulted": 1, "last": "stopped" }));
}

#[tokio::test]
async fn an_instances_own_version_is_drawn() {
    let served = Served::new().await.restart_with("{ process: p, steps: [{ id: old, wait: 1h }] }").await;
    let version = served.admin().ask("POST /v1/processes/p/instances?wait=0s").await.is(202)["version"].take();
    let served = served.restart_with("{ process: p, steps: [{ id: new, wait: 1h }] }").await;
    let first = async |query: &str| served.admin().ask(&format!("GET /v1/processes/p/diagram{query}")).await;
    assert_eq!(first("").await.ok()["nodes"][1]["step"], "new");
    assert_eq!(first(&format!("?version={}", version.as_str().unwrap())).await.ok()["nodes"][1]["step"], "old");
    first(&format!("?version={:032}", 1)).await.refused(404, "no version");
}

#[tokio::test]
async fn the_trend_has_what_was_started_and_what_went_wrong() {
    let served = Served::new().await;
    let admin = served.admin();
    for (process, input) in [("echo", "1"), ("echo", "2"), ("divide", "0")] {
        admin.send(&format!("POST /v1/processes/{process}/instances"), input).await.ok();
    }
    for (over, seconds) in [("15m", 5), ("1h", 60), ("30d", 480)] {
        let trend = admin.ask(&format!("GET /v1/node/trend?over={over}")).await.ok();
        let all = trend["intervals"].as_array().unwrap();
        let sums =
            ["started", "ended", "failed"].map(|name| all.iter().map(|it| it[name].as_u64().unwrap()).sum::<u64>());
        assert_eq!((sums, &trend["seconds"]), ([3, 2, 1], &json!(seconds)));
        assert!(all.iter().any(|it| it["call_seconds"][0].as_f64().is_some_and(|median| median > 1e-6)));
    }
}

#[tokio::test]
async fn buckets_are_listed_once_each() {
    let served = Served::new().await;
    let admin = served.admin();
    for key in ["a/1", "a/%F4%8F%BF%BF", "ab/1", "b/1", "b/2"] {
        admin.send(&format!("PUT /v1/state/{key}"), "1").await.is(204);
    }
    let first = admin.ask("GET /v1/state?limit=2").await.ok();
    let rest = admin.ask(&format!("GET /v1/state?cursor={}", first["next"].as_str().unwrap())).await.ok();
    assert_eq!((&first["items"], rest), (&json!(["ab", "a"]), json!({ "items": ["b"], "next": null })));
}

#[tokio::test]
async fn components_show_grants_asked_for_beside_those_given_and_no_value() {
    let settings = "components.other = { source = 'probe.wasm', settings.colour = 'hidden', secrets.key.env = 'HOME' }";
    let served = Served::new().await.restart_under(settings).await;
    let answer = served.admin().ask("GET /v1/components").await;
    assert!(!answer.text.contains("hidden") && !answer.text.contains("HOME"), "{}", answer.text);
    let other = answer.ok()["items"][0].take();
    assert_eq!((&other["name"], &other["source"]), (&json!("other"), &json!("probe.wasm")));
    let grants = other["grants"].as_array().unwrap();
    assert!(grants.contains(&json!({ "kind": "settings", "name": "region", "asked": true, "given": false })));
    assert!(grants.contains(&json!({ "kind": "secrets", "name": "key", "asked": false, "given": true })));
}

#[tokio::test]
async fn a_refusal_points_at_the_wrong_field() {
    let served = Served::new().await;
    let problem = served.admin().send("POST /v1/processes/count/instances", r#"{"key": 7}"#).await.is(400);
    assert_eq!(problem["errors"], json!([{ "pointer": "/key", "detail": "7 is not of type \"string\"" }]));
}
