//! Each way for a call to fail gives its fault, and the sandbox goes on.

use std::time::Duration;

use serde_json::{Value, json};
use sprag_types::{Fault, Json};

use crate::{
    raw::{RAW, Raw},
    support::{MIB, assert_fault, probe},
};

const FAULT: &str = "(call $fault (global.get $text) (global.get $text-length))";
const SET: &str = "(call $set (global.get $bucket) (i32.const 1) (global.get $bucket) (i32.const 1)
    (global.get $text) (global.get $text-length)) (call $ok (local.get $input) (local.get $length))";

#[tokio::test]
async fn a_returned_fault_passes_through() {
    let fault = json!({"name": "busy", "message": "try later", "data": {"after": 5}, "retryable": true});
    let expected = Fault::new("busy", "try later").with_data(Json::object([("after", 5.into())])).retryable();
    assert_eq!(probe().await.fault("fail", fault).await, expected);
}

#[tokio::test]
async fn a_returned_fault_is_bounded() {
    let mut probe = probe().await;
    (probe.limits.guest_output, probe.limits.value_size) = (5, 100);
    assert_eq!(probe.fault("fail", json!({"name": "x", "message": "ééé"})).await, Fault::new("x", "éé… [truncated]"));
    assert_fault(&probe.fault("fail", json!({"name": "x".repeat(257)})).await, "limit", "name is longer");
    assert_fault(&probe.fault("fail", json!({"name": ""})).await, "invalid-data", "no name");
    assert_fault(&probe.fault("fail", json!({"name": "x", "data": "x".repeat(99)})).await, "limit", "value-size");
}

#[tokio::test]
async fn a_crash_is_a_trap() {
    let probe = probe().await;
    let panic = probe.fault("panic", json!({"message": "no such\nluck"})).await;
    assert_fault(&panic, "trap", "`guest.panic` panicked at probe/src/misbehave.rs:");
    assert!(panic.message.ends_with(": no such\nluck"), "{panic}");
    assert_fault(&probe.fault("recurse", Value::Null).await, "trap", "overflowed its stack");
    assert_fault(&probe.fault("exit", Value::Null).await, "trap", "exited with status 1");
    assert_eq!(probe.ok("count", Value::Null).await, 1);

    let wild = Raw { run: "(i32.load (i32.const -4))", ..RAW }.plugin().await;
    assert_fault(&wild.fault("go", Value::Null).await, "trap", "crashed in `run`: out of bounds memory access");
    let dangling = Raw { run: "(call $ok (i32.const -8) (i32.const 4))", ..RAW }.plugin().await;
    assert_fault(&dangling.fault("go", Value::Null).await, "trap", "out of bounds");
}

#[tokio::test]
async fn a_panic_is_quoted_however_much_was_printed() {
    let probe = probe().await;
    let late = json!({"message": "at last", "stderr": "x".repeat(1000), "times": 200});
    assert_fault(&probe.fault("panic", late).await, "trap", "at last");
    let long = probe.fault("panic", json!({"message": format!("at first {}", "x".repeat(MIB))})).await;
    assert_fault(&long, "trap", "at first");
    assert!(long.message.len() < 4096);
}

#[tokio::test]
async fn the_shorter_time_out_ends_a_loop_and_a_sleep() {
    let mut probe = probe().await;
    let (short, long) = (Duration::from_millis(30), Duration::MAX);
    for (grant, step) in [(short, None), (short, Some(long)), (long, Some(short))] {
        (probe.grants.timeout, probe.timeout) = (grant, step);
        assert_fault(&probe.fault("spin", Value::Null).await, "timeout", "`guest.spin` did not finish within 30ms");
        assert_fault(&probe.fault("sleep", json!({"ms": 3_600_000})).await, "timeout", "within 30ms");
    }
    probe.timeout = None;
    assert_eq!(probe.ok("sleep", json!({"ms": 40})).await, Value::Null);
}

#[tokio::test]
async fn bad_json_is_invalid_data() {
    for text in [&b"{"[..], b"", b"1 2", b"NaN", br#""\ud800""#] {
        for (run, words) in [(RAW.run, "the result of"), (FAULT, "the data of"), (SET, "set for \"a\"")] {
            let plugin = Raw { text, run, ..RAW }.plugin().await;
            assert_fault(&plugin.fault("go", Value::Null).await, "invalid-data", words);
            assert!(plugin.host.state.lock().is_empty());
        }
    }
}

#[tokio::test]
async fn text_that_is_not_utf8_is_invalid_data() {
    for run in [RAW.run, FAULT, SET] {
        let plugin = Raw { text: b"\"\xff\"", run, ..RAW }.plugin().await;
        assert_fault(&plugin.fault("go", Value::Null).await, "invalid-data", "not UTF-8");
    }
}

#[tokio::test]
async fn input_that_does_not_fit_is_invalid_data() {
    let probe = probe().await;
    assert_fault(&probe.fault("sleep", json!({"ms": "long"})).await, "invalid-data", "at `ms`");
    assert_fault(&probe.fault("missing", Value::Null).await, "invalid-data", "no activity `missing`");
}

#[tokio::test]
async fn a_value_past_a_limit_is_refused() {
    let mut probe = probe().await;
    probe.limits.value_size = MIB;
    assert_eq!(probe.call_json("large", Json::of(&json!({"bytes": MIB - 2})).unwrap()).await.unwrap().size(), MIB);
    assert_fault(&probe.fault("large", json!({"bytes": MIB - 1})).await, "limit", "the result of `guest.large`");
    // Far past the limit, it is never copied out of the guest.
    assert_fault(&probe.fault("large", json!({"bytes": 2 * MIB})).await, "limit", "handed over a value larger");
    let entry = json!({"bucket": "a", "key": "k", "value": "x".repeat(MIB)});
    assert_fault(&probe.fault("set", entry).await, "limit", "limits.value-size");
    probe.limits.value_depth = 2;
    assert_fault(&probe.fault("echo", json!([[[]]])).await, "limit", "limits.value-depth");
}

#[tokio::test]
async fn an_error_from_the_host_ends_the_call() {
    let probe = probe().await;
    let conflict = Fault::new("self-conflict", "in use").with_data(7);
    *probe.host.failure.lock() = Some(conflict.clone());
    for activity in ["get", "set", "delete", "scan"] {
        assert_eq!(probe.fault(activity, json!({"bucket": "a", "key": "k", "value": 1})).await, conflict);
    }
}
