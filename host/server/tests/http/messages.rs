//! Messages, dead letters and state.

use serde_json::json;

use crate::support::Served;

#[tokio::test]
async fn a_message_is_kept_and_a_repeat_is_dropped() {
    let served = Served::new().await;
    let (admin, send) = (served.admin(), "POST /v1/channels/news/messages?key=a&id=m-1&ttl=1h");
    assert_eq!(admin.send(send, "1").await.ok(), json!({"duplicate": false}));
    assert_eq!(admin.send(send, "2").await.ok(), json!({"duplicate": true}));
    assert_eq!(admin.ask("POST /v1/processes/listen/instances?id=a").await.ok()["output"], 1);
    admin.ask("POST /v1/channels/news/messages?id=").await.refused(400, "id is empty");
}

#[tokio::test]
async fn a_dead_letter_can_be_sent_again_or_deleted() {
    let served = Served::new().await;
    let admin = served.admin();
    for key in ["a", "b"] {
        admin.send(&format!("POST /v1/channels/news/messages?key={key}&ttl=1ms"), format!("\"for {key}\"")).await.ok();
        served.settle().await;
    }
    let [first, second] = &admin.list("/v1/dead-letters", "id").await[..] else { panic!() };
    admin.ask("POST /v1/processes/listen/instances?id=a&wait=0s").await.is(202);
    served.settle().await;
    admin.ask(&format!("POST /v1/dead-letters/{first}/resend")).await.is(204);
    assert_eq!(admin.ask("GET /v1/instances/a?wait=1m").await.ok()["output"], "for a");
    admin.ask(&format!("DELETE /v1/dead-letters/{second}")).await.is(204);
    assert!(admin.list("/v1/dead-letters", "id").await.is_empty());
}

#[tokio::test]
async fn state_is_shared_with_activities_under_any_key() {
    let served = Served::new().await;
    let admin = served.admin();
    for key in ["eu/a", "eu%2Fb", "eu/c%3F%20%C3%A9/", "us/a", "/"] {
        admin.send(&format!("PUT /v1/state/counts/{key}"), "41").await.is(204);
    }
    assert_eq!(admin.list("/v1/state/counts", "key").await, ["/", "eu/a", "eu/b", "eu/c? é/", "us/a"]);
    assert_eq!(admin.list("/v1/state/counts?prefix=eu/", "key").await, ["eu/a", "eu/b", "eu/c? é/"]);
    admin.send("POST /v1/processes/count/instances", r#"{"key": "eu/b"}"#).await.ok();
    assert_eq!(admin.ask("GET /v1/state/counts/eu/b").await.ok(), 42);

    admin.ask("PUT /v1/state/counts/eu/b").await.is(204);
    assert_eq!(admin.ask("GET /v1/state/counts/eu/b").await.ok(), json!(null));
    admin.ask("DELETE /v1/state/counts/eu/b").await.is(204);
    admin.ask("GET /v1/state/counts/eu/b").await.refused(404, "has no key \"eu/b\"");
    admin.ask("DELETE /v1/state/counts/eu/b").await.is(404);
}
