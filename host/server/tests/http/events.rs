//! The stream of changes.

use axum::response::Response;
use serde_json::Value;

use crate::support::Served;

/// Each event's name and telling field, once the stream has ended.
async fn heard(stream: Response) -> String {
    assert_eq!(stream.headers()["content-type"], "text/event-stream");
    let text = String::from_utf8(axum::body::to_bytes(stream.into_body(), 1 << 20).await.unwrap().into()).unwrap();
    let describe = |event: &str| {
        let (name, data) = event.strip_prefix("event: ")?.split_once("\ndata: ")?;
        let data: Value = serde_json::from_str(data).unwrap();
        Some(["status", "phase"].iter().find_map(|key| data[key].as_str()).unwrap_or(name).to_owned())
    };
    text.split("\n\n").filter_map(describe).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn each_listener_hears_what_it_may_see_until_the_node_stops() {
    let served = Served::new().await;
    let admin = served.admin();
    let listen = async |name, roles: &[&str], query| {
        served.user(name, roles).await.open(&format!("GET /v1/events{query}"), "").await
    };
    let streams = [
        (
            listen("ada", &["viewer"], "?process=review").await,
            "notice task waiting refusing blocking draining finishing stopped",
        ),
        (listen("bob", &["client"], "?instance=c").await, "running running completed"),
        (listen("grace", &["staff"], "").await, "notice task"),
        (listen("mallory", &["staff"], "").await, "notice"),
        (listen("eve", &["others"], "").await, ""),
        (listen("revoked", &["viewer"], "").await, ""),
    ];
    let tokens = served.engine.tokens(&Default::default()).await.unwrap().items;
    served.engine.revoke_token(&tokens.iter().find(|token| token.user == "revoked").unwrap().id).await.unwrap();
    admin.ask("POST /v1/processes/review/instances?id=r&claim=true").await.ok();
    admin.send("POST /v1/processes/count/instances?id=c", r#"{"key": "k"}"#).await.ok();
    admin.ask("POST /v1/node/soft-stop").await.is(202);
    for (stream, expected) in streams {
        assert_eq!(heard(stream).await, expected);
    }
}
