//! A secret that a guest is given stays out of all that the guest hands back.

use serde_json::json;
use sprag_types::{Json, SecretSource};

use crate::support::{Plugin, assert_fault, probe, secret};

const SECRET: &str = "p\"é/ss-4711";

async fn trusted() -> Plugin {
    let mut probe = probe().await;
    probe.grants.secrets =
        [("open", secret(SECRET, &[])), ("pin", secret("90210", &[]))].map(|(name, it)| (name.into(), it)).into();
    probe.grants.secrets.insert("bound".into(), secret("hunter2", &["https://api.example.com"]));
    probe
}

#[tokio::test]
async fn a_guest_gets_a_placeholder_or_the_value() {
    let mut probe = trusted().await;
    assert_eq!(probe.ok("setting", json!({ "name": "bound" })).await, "stands-for-bound");
    assert_eq!(probe.ok("setting", json!({ "name": "open" })).await, "[secret open]");
    assert_eq!(
        probe.ok("echo", json!(["a stands-for-open", "stands-for-bound"])).await,
        json!(["a [secret open]", "stands-for-bound"])
    );
    probe.grants.secrets.get_mut("bound").unwrap().source = SecretSource::Env("UNREAD".into());
    assert_fault(&probe.fault("setting", json!({ "name": "bound" })).await, "denied", "`bound` has no value");
    assert!(!format!("{:?}{}", probe.grants, Json::of(&probe.grants).unwrap()).contains("4711"));
}

#[tokio::test]
async fn results_faults_state_variables_logs_and_output_are_redacted() {
    let probe = trusted().await;
    let escaped = Json::parse(r#"{"p\"\u00e9\/ss-4711": [90210, 1, "a=90210&b", 1902100]}"#).unwrap();
    let echoed = probe.call_json("echo", escaped).await.unwrap();
    assert_eq!(echoed.to_string(), r#"{"[secret open]":["[secret pin]",1,"a=[secret pin]&b",1902100]}"#);

    probe.host.variables.lock().insert("v".into(), Json::NULL);
    probe.ok("variables", json!({ "name": "v", "value": SECRET })).await;
    probe.ok("set", json!({ "bucket": "a", "key": SECRET, "value": [SECRET] })).await;
    assert_eq!(probe.ok("get", json!({ "bucket": "a", "key": SECRET })).await, json!(["[secret open]"]));
    probe.ok("log", json!({ "message": SECRET })).await;
    let faults = [
        probe.fault("fail", json!({ "name": SECRET, "message": SECRET, "data": [SECRET] })).await,
        probe.fault("panic", json!({ "message": SECRET })).await,
    ];
    let host = &probe.host;
    let all = format!("{faults:?}{:?}{:?}{:?}{:?}", host.state, host.variables, host.log, host.output);
    assert_eq!((all.matches("[secret open]").count(), all.contains("4711")), (9, false), "{all}");
}

#[tokio::test]
async fn escaped_forms_are_redacted() {
    let mut probe = trusted().await;
    probe.grants.secrets.insert("open".into(), secret("k+ é/\"\n😀=", &[]));
    for spelling in [
        "k%2B+%C3%A9%2F%22%0A%F0%9F%98%80%3D",
        "k+%20%c3%a9/%22%0a😀=",
        "k%252B%2520%25C3%25A9%252F%2522%250A😀%253D",
        r#"k+ é/\"\n😀="#,
        r#"k\u002B \u00e9\/\\\"\\n\ud83d\ude00="#,
    ] {
        assert_eq!(probe.ok("echo", json!(format!("?a={spelling}&b"))).await, "?a=[secret open]&b");
    }
}

#[tokio::test]
async fn a_limit_leaves_no_part_of_one() {
    let mut probe = trusted().await;
    probe.limits.guest_output = 12;
    probe.ok("log", json!({ "message": format!("key {SECRET}") })).await;
    assert_eq!(probe.host.log.lock()[0].1, "key … [truncated]");
}
