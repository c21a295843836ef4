//! What a guest prints and logs.

use std::time::Duration;

use serde_json::{Value, json};
use sprag_types::Level;

use crate::support::probe;

#[tokio::test]
async fn both_streams_are_handed_over_once_and_in_order() {
    let probe = probe().await;
    probe.ok("print", json!({"stdout": "out", "stderr": "err", "times": 2})).await;
    assert_eq!(*probe.host.output.lock(), ["out\nerr\nout\nerr\n"]);
}

#[tokio::test]
async fn silence_is_not_handed_over() {
    let probe = probe().await;
    probe.ok("count", Value::Null).await;
    probe.ok("random", Value::Null).await;
    assert!(probe.host.output.lock().is_empty());
}

#[tokio::test]
async fn output_is_cut_between_characters_at_any_limit() {
    let mut probe = probe().await;
    let printed = "aé€🦀\n".repeat(2);
    for limit in 0..=printed.len() + 1 {
        probe.limits.guest_output = limit;
        probe.ok("print", json!({"stdout": "aé€🦀", "times": 2})).await;
        let mark = if limit < printed.len() { "… [truncated]" } else { "" };
        assert_eq!(
            probe.host.output.lock().pop().unwrap(),
            [&printed[..printed.floor_char_boundary(limit)], mark].concat()
        );
    }
}

#[tokio::test]
async fn output_survives_a_trap_and_a_time_out() {
    let mut probe = probe().await;
    probe.fault("panic", json!({"stdout": "before", "message": "oh"})).await;
    assert!(probe.host.output.lock().pop().unwrap().starts_with("before\n"));
    probe.timeout = Some(Duration::from_millis(500));
    assert_eq!(probe.fault("spin", json!({"stdout": "spinning"})).await.name, "timeout");
    assert_eq!(*probe.host.output.lock(), ["spinning\n"]);
}

#[tokio::test]
async fn the_log_is_bounded() {
    let mut probe = probe().await;
    probe.limits.guest_output = 10;
    probe.ok("log", json!({"message": "four", "times": 1000})).await;
    let expected = ["four", "four", "fo… [truncated]"].map(|line| (Level::Warn, line.to_owned()));
    assert_eq!(std::mem::take(&mut *probe.host.log.lock()), expected);
    probe.ok("log", json!({"message": "", "times": 1000})).await;
    assert!(probe.host.log.lock().len() <= 11);
}
