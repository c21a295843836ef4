//! A file that cannot be loaded gets a message that says what is wrong and what to do.

use std::time::Duration;

use serde_json::Value;
use sprag_sandbox::{Options, Sandbox};
use sprag_types::Limits;

use crate::{
    raw::{RAW, Raw},
    support::{SANDBOX, load},
};

async fn assert_refused(wasm: impl Into<Vec<u8>>, words: &[&str]) {
    let message = load(&SANDBOX, wasm).await.unwrap_err().to_string();
    assert!(words.iter().all(|words| message.contains(words)), "expected {words:?} in: {message}");
}

fn wasm(text: &str) -> Vec<u8> {
    wat::parse_str(text).unwrap()
}

#[tokio::test]
async fn not_a_component() {
    for file in ["", "\0as", "\x7fELF", "(component)"] {
        assert_refused(file, &["not WebAssembly", "--target wasm32-wasip2"]).await;
    }
    assert_refused(wasm("(module)"), &["core WebAssembly module", "--target wasm32-wasip2"]).await;
}

#[tokio::test]
async fn a_component_cut_short_anywhere() {
    let whole = RAW.wasm();
    let export = whole.windows(16).rposition(|bytes| bytes == b"activities@1.0.0").unwrap();
    assert_refused(&whole[..export], &["cannot be compiled", "build or fetch it again"]).await;
    for length in (0..export).step_by(7) {
        assert!(load(&SANDBOX, &whole[..length]).await.is_err(), "{length}");
    }
}

#[tokio::test]
async fn too_large() {
    let limits = Limits { component_size: 100, ..Limits::default() };
    let error = SANDBOX.load(RAW.wasm().into(), &limits).await.unwrap_err();
    assert!(error.to_string().contains("larger than 100 B (limits.component-size)"), "{error}");
}

#[tokio::test]
async fn tight_limits_on_values_do_not_refuse_a_manifest() {
    let limits = Limits { value_size: 10, value_depth: 1, ..Limits::default() };
    assert_eq!(SANDBOX.load(RAW.wasm().into(), &limits).await.unwrap().manifest().activities.len(), 1);
}

#[tokio::test]
async fn another_world() {
    assert_refused(wasm("(component)"), &["another world", "exports nothing", "sprag_guest::export!"]).await;
    let changed = |from, to| wasm(&RAW.wat().replace(from, to));
    assert_refused(changed("sprag:activity/activities@1.0.0", "wasi:cli/run@0.2.0"), &["`wasi:cli/run@0.2.0`"]).await;
    assert_refused(changed("activities@1.0.0", "activities@2.0.0"), &["another world", "activities@2.0.0"]).await;
    assert_refused(changed(r#"(export "run" (func $run))"#, ""), &["no function `run`"]).await;
    assert_refused(changed(r#"(param "input" string)"#, r#"(param "input" (list u8))"#), &["`run` has another"]).await;
}

#[tokio::test]
async fn an_import_that_is_not_provided() {
    let imports = r#"(import "acme:db/query@1.0.0" (instance (export "ask" (func))))"#;
    assert_refused(Raw { imports, ..RAW }.wasm(), &["does not provide", "acme:db/query@1.0.0"]).await;
    let imports = r#"(import "sprag:activity/context@1.1.0" (instance (export "newer" (func))))"#;
    assert_refused(Raw { imports, ..RAW }.wasm(), &["does not provide", "`newer`"]).await;
}

#[tokio::test]
async fn an_invalid_manifest() {
    for (manifest, words) in [
        ("{", "not valid JSON"),
        ("[{}]", "`activities`"),
        (r#"{"needs": {}}"#, "`activities`"),
        (r#"{"activities": []}"#, "`activities`"),
        (r#"{"activities": {"": {}}}"#, "empty name"),
        (r#"{"activities": {"go": {"faults": ["a", 1]}}}"#, "`activities.go.faults[1]`"),
        (r#"{"activities": {"go": {"input": "text"}}}"#, "`activities.go.input` is a string"),
        (r#"{"activities": {}, "needs": {"state": "stock"}}"#, "`needs.state`"),
    ] {
        assert_refused(Raw { manifest, ..RAW }.wasm(), &["manifest is invalid", words]).await;
    }
}

#[tokio::test]
async fn unknown_keys_in_a_manifest_are_ignored() {
    let plugin = Raw { manifest: r#"{"activities": {"go": {"new": 1}}, "newer": []}"#, ..RAW }.plugin().await;
    assert!(plugin.component.manifest().activities.contains_key("go"));
    assert_eq!(plugin.ok("go", Value::Null).await, Value::Null);
}

#[tokio::test]
async fn the_manifest_is_read_with_no_grants_and_under_limits() {
    let describe =
        "(call $set (global.get $bucket) (i32.const 1) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))";
    assert_refused(Raw { describe, ..RAW }.wasm(), &["`describe`", "denied"]).await;
    assert_refused(Raw { describe: "unreachable", ..RAW }.wasm(), &["`describe`", "trap"]).await;
    let describe = "(drop (memory.grow (i32.const 8192))) (drop (i32.load (i32.const 0x10000000)))";
    assert_refused(Raw { describe, ..RAW }.wasm(), &["`describe`", "limit"]).await;

    let sandbox = Sandbox::new(Options { describe_timeout: Duration::from_millis(20), ..Options::default() }).unwrap();
    let endless_start = Raw { items: "(func $start (loop (br 0))) (start $start)", ..RAW };
    for endless in [Raw { describe: "(loop (br 0))", ..RAW }, endless_start] {
        assert!(load(&sandbox, endless.wasm()).await.unwrap_err().to_string().contains("timeout"));
    }
}
