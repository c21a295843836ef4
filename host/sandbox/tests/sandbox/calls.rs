//! Calls that go well.

use std::collections::HashSet;

use serde_json::{Value, json};
use sprag_types::Json;

use crate::{
    raw::{RAW, Raw},
    support::{Plugin, SANDBOX, probe},
};

#[tokio::test]
async fn values_pass_digit_for_digit() {
    let text = r#"{"big":123456789012345678901234567890,"price":19.990,"text":"é\n\u0000🦀"}"#;
    assert_eq!(probe().await.call_json("echo", Json::parse(text).unwrap()).await.unwrap().text(), text);
}

#[tokio::test]
async fn the_benchmark_and_its_floor_do_the_same_work() {
    let steps = Plugin::open(&SANDBOX, &sprag_test_guests::steps()).await;
    assert_eq!(steps.ok("step", json!({"n": 41})).await, json!({"n": 42}));
    assert_eq!(steps.component.bare()("step", r#"{"n":41}"#).await.unwrap(), r#"{"n":42}"#);
}

#[tokio::test]
async fn every_call_is_fresh() {
    let probe = probe().await;
    let mut random = HashSet::new();
    for _ in 0..20 {
        assert_eq!(probe.ok("count", Value::Null).await, 1);
        random.extend(probe.ok("random", Value::Null).await.as_array().unwrap().clone());
    }
    assert_eq!(random.len(), 40);
}

#[tokio::test]
async fn a_guest_sees_its_step_and_settings() {
    let mut probe = probe().await;
    let step = json!({"process": "order", "instance": "o-1", "step": "book", "attempt": 2, "idempotency_key": "key-1"});
    assert_eq!(probe.ok("info", Value::Null).await, step);
    probe.grants.settings.insert("region".into(), "eu".into());
    assert_eq!(probe.ok("setting", json!({"name": "region"})).await, "eu");
    assert_eq!(probe.ok("setting", json!({"name": "PATH"})).await, Value::Null);
}

#[tokio::test]
async fn state_is_read_written_and_deleted() {
    let probe = probe().await;
    let key = json!({"bucket": "a", "key": "k"});
    assert_eq!(probe.ok("get", key.clone()).await, Value::Null);
    probe.ok("set", json!({"bucket": "a", "key": "k", "value": 6})).await;
    assert_eq!(probe.ok("increment", key.clone()).await, 7);
    assert_eq!(probe.ok("get", key.clone()).await, 7);
    probe.ok("delete", key).await;
    assert!(probe.host.state.lock().is_empty());
}

fn fill(plugin: &Plugin, count: i64) {
    plugin.host.state.lock().extend((0..count).map(|n| (("a".into(), format!("k{n:03}")), n.into())));
}

#[tokio::test]
async fn the_sdk_scans_page_after_page() {
    let probe = probe().await;
    fill(&probe, 1000);
    let entries = |range: std::ops::Range<i64>| range.map(|n| json!([format!("k{n:03}"), n])).collect::<Value>();
    assert_eq!(probe.ok("scan", json!({"bucket": "a"})).await, entries(0..1000));
    assert_eq!(probe.ok("scan", json!({"bucket": "a", "prefix": "k1", "after": "k150"})).await, entries(151..200));
    assert_eq!(probe.ok("scan", json!({"bucket": "a", "limit": 17})).await, entries(0..17));
}

/// Scans the bucket once, and traps unless it gets `expected` entries of which the last has the value that it returns.
pub fn scan(limit: u32, expected: u32) -> String {
    format!(
        "(call $scan (global.get $bucket) (i32.const 1) (i32.const 0) (i32.const 0)
           (i32.const 0) (i32.const 0) (i32.const 0) (i32.const {limit}) (i32.const 64))
         (if (i32.ne (i32.load (i32.const 68)) (i32.const {expected})) (then unreachable))
         (local.set $input (i32.add (i32.load (i32.const 64)) (i32.const {last})))
         (call $ok (i32.load offset=8 (local.get $input)) (i32.load offset=12 (local.get $input)))",
        last = (expected - 1) * 16
    )
}

#[tokio::test]
async fn one_scan_may_ask_for_any_number_of_entries() {
    for (limit, expected) in [(1, 1), (256, 256), (257, 257), (768, 768), (u32::MAX, 768)] {
        let plugin = Raw { run: &scan(limit, expected), ..RAW }.plugin().await;
        fill(&plugin, 768);
        assert_eq!(plugin.ok("go", Value::Null).await, expected - 1);
    }
}
