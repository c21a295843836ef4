//! Starting, reading and operating instances.

use axum::Router;
use serde_json::json;

use crate::support::{ADMIN_TOKEN, Served, User};

#[tokio::test]
async fn a_value_comes_back_digit_for_digit() {
    let served = Served::new().await;
    let (admin, start) = (served.admin(), "POST /v1/processes/echo/instances");
    let answer = admin.send(start, "\u{feff} [12345678901234567890123, 0.10, \"é\"]\r\n").await;
    assert!(answer.text.contains(r#""output":[12345678901234567890123,0.10,"é"]"#), "{}", answer.text);
    let empty = admin.ask(start).await.ok();
    assert_eq!(
        (&empty["status"], &empty["mode"], &empty["output"]),
        (&json!("completed"), &json!("stateless"), &json!(null))
    );
    assert_eq!(
        admin.with("Content-Type", "application/x-www-form-urlencoded").send(start, "1").await.ok()["output"],
        1
    );
    assert_eq!(admin.ask("GET /v1/processes/echo").await.ok()["mode"], "stateless");
}

#[tokio::test]
async fn an_id_starts_one_instance() {
    let served = Served::new().await;
    let (ada, start) = (served.user("ada", &["client"]).await, "POST /v1/processes/count/instances?id=a%2Fb+%C3%A9");
    for _ in 0..2 {
        assert_eq!(ada.send(start, r#"{"key": "k"}"#).await.ok()["output"], 1);
    }
    ada.send(start, r#"{"key": "other"}"#).await.refused(409, "another input");
    ada.send(&start.replace("count", "echo"), r#"{"key": "k"}"#).await.refused(409, "an instance of `count`");

    let shown = ada.ask("GET /v1/instances/a%2Fb%20%C3%A9").await.ok();
    assert_eq!(
        (&shown["id"], &shown["started_by"], &shown["input"]),
        (&json!("a/b é"), &json!("ada"), &json!({"key": "k"}))
    );
    assert!(ada.list("/v1/instances/a%2Fb%20%C3%A9/history", "step").await.contains(&"add".into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_clients_on_one_key_count_exactly() {
    let served = Served::new().await;
    let clients = std::iter::repeat_n(served.admin(), 64).map(|client| async move {
        let answer = client.send("POST /v1/processes/count/instances?wait=1m", r#"{"key": "k"}"#).await;
        answer.ok()["output"].as_i64().unwrap()
    });
    let mut sums = clients.collect::<tokio::task::JoinSet<_>>().join_all().await;
    sums.sort();
    assert_eq!(sums, (1..=64).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_start_is_200_once_it_has_an_answer() {
    let served = Served::new().await;
    let admin = served.admin();
    let waiting = admin.ask("POST /v1/processes/listen/instances?id=a&wait=0s").await.is(202);
    assert_eq!(waiting["id"], "a");
    let replied = admin.send("POST /v1/processes/listen/instances?id=b", "\"reply\"").await.ok();
    assert_eq!((&replied["reply"], &replied["output"]), (&json!("listening"), &json!(null)));
    assert_eq!(admin.send("POST /v1/processes/divide/instances", "0").await.ok()["status"], "stopped");
    assert_eq!(admin.ask("POST /v1/processes/fragile/instances").await.ok()["fault"]["name"], "expression");

    let past = admin.send("POST /v1/processes/listen/instances?id=c&past-reply=true&wait=1m", "\"reply\"");
    let shown = admin.ask("GET /v1/instances/a?wait=1m");
    let news = async {
        served.settle().await;
        for id in ["a", "c"] {
            admin.send(&format!("POST /v1/channels/news/messages?key={id}"), "7").await.ok();
        }
    };
    let (past, shown, ()) = tokio::join!(past, shown, news);
    assert_eq!((&past.ok()["output"], &shown.ok()["output"]), (&json!(7), &json!(7)));
}

#[tokio::test]
async fn lists_filter_and_page() {
    let served = Served::new().await;
    let admin = served.admin();
    for (process, id) in [("listen", "a"), ("divide", "b"), ("listen", "c"), ("listen", "d"), ("echo", "e")] {
        admin.send(&format!("POST /v1/processes/{process}/instances?id={id}&wait=0s"), "1").await;
    }
    served.settle().await;
    assert_eq!(admin.list("/v1/instances", "id").await, ["e", "d", "c", "b", "a"]);
    assert_eq!(admin.list("/v1/instances?process=listen", "id").await, ["d", "c", "a"]);
    assert_eq!(admin.list("/v1/instances?status=completed", "id").await, ["e", "b"]);
    assert_eq!(admin.list("/v1/instances?process=&status=completed&limit=", "id").await, ["e", "b"]);
    assert!(admin.list("/v1/instances?process=listen&status=failed", "id").await.is_empty());
}

#[tokio::test]
async fn repairs_a_stopped_step_and_records_who_did() {
    let served = Served::new().await;
    let (grace, repair) = (served.user("grace", &["admin"]).await, "POST /v1/instances/a/repair");
    grace.send("POST /v1/processes/divide/instances?id=a", "0").await.ok();
    assert_eq!(grace.list("/v1/inbox", "kind").await, ["stopped"]);
    grace.ask(repair).await.refused(400, "missing field `action`");
    grace.send(repair, r#"{"action": "mend"}"#).await.refused(400, "at `action`: unknown variant `mend`");
    grace.send(repair, r#"{"action": "skip", "variable": {}}"#).await.refused(400, "unknown field `variable`");
    grace.send(repair, r#"[null, null, "skip"]"#).await.refused(400, "the body is a list, not a map");

    let body = r#"{"step": "divide", "action": "skip", "variables": {"share": 0.10}}"#;
    grace.with("Sprag-User", "ada").send(repair, body).await.ok();
    assert!(grace.ask("GET /v1/instances/a?wait=1m").await.text.contains(r#""output":0.10"#));
    let people = grace.list("/v1/instances/a/history", "by").await;
    assert!(people.contains(&"grace".into()) && !people.contains(&"ada".into()), "{people:?}");
    grace.send(repair, body).await.is(409);
}

#[tokio::test]
async fn reprocesses_and_migrates() {
    let served = Served::new().await;
    let mut old = json!(null);
    for id in ["plain", "query", "body"] {
        old = served.admin().ask(&format!("POST /v1/processes/fragile/instances?id={id}")).await.ok()["version"].take();
    }
    served.admin().ask("POST /v1/processes/listen/instances?id=moved&wait=0s").await.is(202);
    let served = served.restart_with("{ process: new, steps: [{ end: 1 }] }").await;
    let admin = served.admin();
    admin.send("PUT /v1/state/counts/divisor", "4").await.is(204);
    for (id, query, body) in [("plain", "", ""), ("query", "?latest=true", ""), ("body", "", r#"{"latest": true}"#)] {
        let again = admin.send(&format!("POST /v1/instances/{id}/reprocess{query}"), body).await.ok();
        assert_eq!(again["version"] == old, id == "plain");
    }
    assert_ne!(admin.ask("POST /v1/instances/moved/migrate").await.ok()["version"], old);
    admin.ask("POST /v1/instances/moved/reprocess").await.is(409);
}

#[tokio::test]
async fn suspends_resumes_cancels_and_terminates() {
    let served = Served::new().await;
    let admin = served.admin();
    for (id, operations) in [
        ("a", [("suspend", "suspended"), ("terminate", "terminated")].as_slice()),
        ("b", &[("suspend", "suspended"), ("resume", "waiting"), ("cancel", "cancelled")]),
    ] {
        admin.ask(&format!("POST /v1/processes/listen/instances?id={id}&wait=0s")).await.is(202);
        for (operation, status) in operations {
            admin.ask(&format!("POST /v1/instances/{id}/{operation}")).await.ok();
            served.settle().await;
            assert_eq!(admin.ask(&format!("GET /v1/instances/{id}")).await.ok()["status"], *status);
        }
    }
}

#[tokio::test]
async fn works_under_a_prefix_with_parameters_of_its_own() {
    let served = Served::new().await;
    let app = Router::new().nest("/tenants/{tenant}/sprag", served.router.clone());
    let admin = User::of(&app).with_token(ADMIN_TOKEN);
    assert_eq!(admin.send("POST /tenants/t/sprag/v1/processes/echo/instances", "1").await.ok()["output"], 1);
    admin.send("PUT /tenants/t/sprag/v1/state/counts/a/b", "2").await.is(204);
    assert_eq!(served.admin().ask("GET /v1/state/counts/a/b").await.ok(), 2);
    admin.ask("GET /tenants/t/sprag/v1/nothing").await.is(404);
    admin.ask("PUT /tenants/t/sprag/v1/instances").await.is(405);
}

#[tokio::test]
async fn a_repeated_start_whose_result_is_gone_gets_410() {
    let served = Served::new().await.restart_under("archive = { after = '0s', history = false }").await;
    let (admin, start) = (served.admin(), "POST /v1/processes/count/instances?id=a&wait=1m");
    assert_eq!(admin.send(start, r#"{"key": "k"}"#).await.ok()["output"], 1);
    served.settle().await;
    assert_eq!(admin.ask("POST /v1/archive").await.ok()["deleted"], 1);
    admin.send(start, r#"{"key": "k"}"#).await.refused(410, "no longer kept");
    assert_eq!(admin.ask("GET /v1/state/counts/k").await.ok(), 1);
}
