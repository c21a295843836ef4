//! The same cases against a component from each SDK. Those from beyond Rust have `toolchains` in their names.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};
use sprag_test_guests::{Language, Site};
use sprag_types::{Dir, Failure, Json, Level, Session};

use crate::support::{Plugin, SANDBOX, TestHost, assert_fault, secret};

async fn plugin(language: Language) -> Plugin {
    Plugin::open(&SANDBOX, &language.guest("conformance")).await
}

macro_rules! suite {
    ($($module:ident: $language:ident),*; $cases:tt) => { $(suite!(@ $module $language $cases);)* };
    (@ $module:ident $language:ident [$($case:ident)*]) => {
        mod $module {
            use super::*;
            /// One test, so that the component is loaded once.
            #[tokio::test]
            async fn conforms() {
                let component = plugin(Language::$language).await.component;
                $(println!(stringify!($case)); $case(Plugin::new(component.clone())).await;)*
            }
        }
    };
}

suite! {
    rust: Rust, c_toolchains: C, javascript_toolchains: JavaScript, python_toolchains: Python;
    [manifest large_integers odd_text misfits state faults crashes context randomness http variables freshness memory]
}

fn parse(text: &str) -> Json {
    Json::parse(text).unwrap()
}

async fn manifest(plugin: Plugin) {
    let manifest = plugin.component.manifest();
    assert_eq!((&manifest.needs.state[..], &manifest.needs.settings[..]), (&["a".into()][..], &["region".into()][..]));
    assert_eq!(manifest.activities["refuse"].faults, ["out-of-stock"]);
    let add = &manifest.activities["add"];
    let [input, output] = [&add.input, &add.output].map(|schema| schema.as_ref().unwrap().to::<Value>().unwrap());
    assert_eq!(add.summary.as_deref(), Some("Adds integers."));
    assert_eq!((&input["required"], &output["type"]), (&json!(["terms"]), &json!("integer")));
    assert_eq!(input["properties"]["terms"]["items"]["type"], "integer");
}

async fn large_integers(plugin: Plugin) {
    for (input, sum) in [
        (r#"{"terms": [9007199254740992, 1]}"#, "9007199254740993"),
        (r#"{"terms": [9223372036854775806], "extra": 1, "other": [{"a": "]"}]}"#, "9223372036854775807"),
        (r#"{"terms": [-9223372036854775808], "extra": null}"#, "-9223372036854775808"),
        (r#"{"terms": [2.0, 1e2]}"#, "102"),
        (r#"{"terms": []}"#, "0"),
    ] {
        assert_eq!(plugin.call_json("add", parse(input)).await.unwrap().to_string(), sum);
    }
    let mixed = parse(r#"{"a": [123456789012345678901234567890, -0.25, "12345678901234567890", true, null, {}]}"#);
    assert_eq!(plugin.call_json("echo", mixed.clone()).await.unwrap(), mixed);
}

async fn odd_text(plugin: Plugin) {
    let mut dice = fastrand::Rng::with_seed(5);
    let drawn = (0..30).map(|_| {
        (0..40).map(|_| dice.choice([dice.clone().char(..), dice.clone().char('\0'..'\u{ff}')]).unwrap()).collect()
    });
    let fixed = [
        "",
        "a\0b",
        "\"\\\\/\n\r\t\u{8}\u{c}\u{7f}",
        "\u{feff}é e\u{301} \u{2028} 👩‍👩‍👧 עברית \u{10ffff}",
        "%s ${x} \\u0041",
    ];
    for text in fixed.map(String::from).into_iter().chain(drawn).chain(["é\"".repeat(300_000)]) {
        assert_eq!(plugin.ok("shout", json!(text)).await, json!(text.clone() + "!"));
        assert_eq!(plugin.ok("echo", json!({ &text: [&text] })).await, json!({ &text: [&text] }));
    }
    let escaped = parse(r#""\u00e9\ud83d\ude00\/\u0000\u20ac""#);
    assert_eq!(plugin.call_json("shout", escaped).await.unwrap().as_str(), Some("é😀/\0€!"));
    let keys = json!({ "__proto__": { "a": 1 }, "constructor": 2 });
    assert_eq!(plugin.ok("echo", keys.clone()).await, keys);
}

async fn misfits(plugin: Plugin) {
    for (input, words) in [
        (json!({ "terms": [1, "2"] }), "does not fit at `terms[1]`"),
        (json!({ "terms": [1.5] }), "does not fit at `terms[0]`"),
        (json!({ "terms": [true] }), "does not fit at `terms[0]`"),
        (json!({ "terms": [], "extra": "1" }), "does not fit at `extra`"),
        (json!({ "extra": 1 }), "`terms`"),
        (Value::Null, "the input does not fit"),
    ] {
        assert_fault(&plugin.fault("add", input).await, "invalid-data", words);
    }
    assert_fault(&plugin.fault("not-a-number", Value::Null).await, "invalid-data", "the result");
}

async fn state(mut plugin: Plugin) {
    let keys: Vec<_> = (0..60).map(|index| format!("k/{index:02}é")).collect();
    for key in keys.iter().map(String::as_str).chain(["gone", "l"]) {
        assert_eq!(plugin.ok("tally", json!(key)).await, 1);
    }
    assert_eq!(plugin.ok("tally", json!("l")).await, 2);
    assert_eq!(plugin.ok("list-keys", json!("k/")).await, json!(keys));
    assert_eq!(plugin.ok("list-keys", json!("g")).await, json!([]));
    plugin.grants.state.clear();
    assert_fault(&plugin.fault("tally", json!("l")).await, "denied", "is not granted the bucket");
}

async fn faults(plugin: Plugin) {
    let expected =
        json!({ "name": "out-of-stock", "message": "only 3 left", "data": { "left": 3 }, "retryable": true });
    assert_eq!(plugin.fault("refuse", Value::Null).await.to_json().to::<Value>().unwrap(), expected);
}

async fn crashes(plugin: Plugin) {
    let fault = plugin.fault("crash", Value::Null).await;
    let frames: Vec<String> = fault.data.get("backtrace").unwrap_or_else(|| panic!("{fault:?}")).to().unwrap();
    assert!(fault.message.contains("the fuse is lit") && frames[0].contains("explode"), "{fault:?}");
    // Compiled code has its file and line in the message, and an interpreter has them in each frame.
    let line = |source: &str| source.lines().position(|line| line.contains("Error(reason)")).unwrap() + 1;
    let places = [
        "conformance/src/lib.rs:".into(),
        "conformance.c: explode: ".into(),
        format!("(conformance.py:{})", line(include_str!("../../../../tests/guests/conformance/conformance.py"))),
        format!("(conformance.ts:{})", line(include_str!("../../../../tests/guests/conformance/conformance.ts"))),
    ];
    assert!(places.iter().any(|place| fault.message.contains(place) || frames[0].contains(place)), "{fault:?}");
    assert!(["trap", "ValueError", "RangeError"].contains(&&*fault.name), "{fault:?}");
}

async fn context(mut plugin: Plugin) {
    plugin.grants.settings.insert("region".into(), "eu".into());
    assert_eq!(plugin.ok("info", Value::Null).await, json!(["order", "o-1", "book", "key-1", "eu"]));
    assert_eq!(*plugin.host.log.lock(), [(Level::Warn, "attempt 2".into())]);
}

async fn randomness(plugin: Plugin) {
    let mut drawn = BTreeSet::new();
    for _ in 0..5 {
        drawn.insert(plugin.ok("draw", Value::Null).await.to_string());
    }
    assert_eq!(drawn.len(), 5, "{drawn:?}");
}

async fn http(mut plugin: Plugin) {
    let site = Site::new(|heard| match &*heard.line {
        "POST /rude" => Vec::new(),
        "POST /busy" => Site::response("503 Service Unavailable", ""),
        _ => Site::response(
            "200 OK",
            format!(r#"{{"got": {}, "key": "{}"}}"#, heard.body, heard.header("authorization")),
        ),
    });
    plugin.grants.secrets.insert("key".into(), secret("hunter2", &[&site.url()]));
    plugin.fault("post", json!(site.url())).await;
    assert!(site.heard().is_empty());

    plugin.grants.http.push(site.url());
    let answer = plugin.ok("post", json!(site.url() + "/pay?a=1")).await;
    assert_eq!(answer, json!({ "got": { "n": 1 }, "key": "[secret key]" }));
    let heard = &site.heard()[0];
    assert_eq!([&heard.line, heard.header("authorization")], ["POST /pay?a=1", "hunter2"]);
    assert_eq!(heard.header("content-type"), "application/json");
    let busy = plugin.fault("post", json!(site.url() + "/busy")).await;
    assert_eq!((&*busy.name, busy.retryable), ("http-503", true));
    assert!(matches!(plugin.attempt("post", (site.url() + "/busy").into()).await, Err(Failure::Returned(_))));
    assert!(matches!(plugin.attempt("post", (site.url() + "/rude").into()).await, Err(Failure::CutOff(_))));
}

async fn variables(plugin: Plugin) {
    assert_fault(&plugin.fault("twice", Value::Null).await, "denied", "variables");
    plugin.host.variables.lock().insert("n".into(), 21.into());
    assert_eq!(plugin.ok("twice", Value::Null).await, Value::Null);
    assert_eq!(plugin.host.variables.lock()["n"], 42.into());
}

async fn freshness(plugin: Plugin) {
    let host = Arc::new(TestHost { session: Some(Session::default()), ..TestHost::default() });
    let in_session = Plugin { host, ..plugin.clone() };
    for calls in 1..=3 {
        assert_eq!(plugin.ok("count", Value::Null).await, 1);
        assert_eq!(in_session.ok("count", Value::Null).await, calls);
        assert_eq!(in_session.fault("refuse", Value::Null).await.name, "out-of-stock");
    }
}

async fn memory(plugin: Plugin) {
    assert_fault(&plugin.fault("hog", Value::Null).await, "limit", "memory");
}

#[tokio::test]
async fn python_toolchains_carry_dataclasses_decimals_dates_and_bytes() {
    let plugin = plugin(Language::Python).await;
    let parcel = |price, due, inside| {
        format!(r#"{{"size":"small","price":{price},"label":{{"due":"{due}","photo":"AP8="}},"inside":{inside}}}"#)
    };
    let inner = parcel("1", "2027-01-01", "null");
    let tripled = plugin.call_json("rich", parse(&parcel("0.1000000000000000000001", "2027-03-28", &inner))).await;
    assert_eq!(tripled.unwrap().to_string(), parcel("0.3000000000000000000003", "2027-03-01", &inner));
    let unfit = plugin.call_json("rich", parse(&parcel("1", "2027-03-28", &parcel("1", "soon", "null")))).await;
    assert_fault(&unfit.unwrap_err(), "invalid-data", "at `inside.label.due`: expected a date");
}

#[tokio::test]
async fn javascript_toolchains_hold_input_to_its_types() {
    let plugin = plugin(Language::JavaScript).await;
    let parcel = json!({ "size": "small", "weight": 1.5, "due": "2027-03-28T09:30:00Z", "spot": [1, "a"], "tags": { "x": true } });
    let mut full = parcel.clone();
    (full["inside"], full["seals"], full["fees"]) = (parcel.clone(), json!(["a"]), json!({ "b": 2 }));
    assert_eq!(
        plugin.ok("rich", full.clone()).await,
        json!({ "year": 2027, "tags": ["x"], "more": [28, true, 2, [7]] })
    );
    full["paid"] = json!({ "by": "cash" });
    assert_fault(&plugin.fault("rich", full).await, "invalid-data", "at `paid`: `at` is missing");
    assert_fault(&plugin.fault("late-error", Value::Null).await, "RangeError", "in a timer");
    assert_fault(&plugin.fault("for-ever", Value::Null).await, "trap", "gave up");
    for (key, value) in [
        ("size", json!("huge")),
        ("weight", json!(9007199254740993u64)),
        ("due", json!("order 7")),
        ("due", json!("03/04/2027")),
        ("due", json!("2027-02-30T00:00:00Z")),
        ("inside", json!({ "size": "huge" })),
        ("spot", json!([1])),
        ("tags", json!({ "x": 1 })),
    ] {
        let mut unfit = parcel.clone();
        unfit[key] = value;
        assert_fault(&plugin.fault("rich", unfit).await, "invalid-data", &format!("at `{key}"));
    }
}

#[tokio::test]
async fn files_left_open_are_written_with_c_and_python_toolchains() {
    for language in [Language::C, Language::Python] {
        let (mut plugin, folder) = (plugin(language).await, tempfile::tempdir().unwrap());
        plugin.grants.dirs.insert("/out".into(), Dir { path: folder.path().into(), write: true });
        plugin.ok("leave-open", json!("/out/file")).await;
        assert_eq!(std::fs::read_to_string(folder.path().join("file")).unwrap(), "1.5");
    }
}

#[tokio::test]
async fn common_slips_are_told_with_c_and_python_toolchains() {
    assert_fault(&plugin(Language::C).await.fault("typed", Value::Null).await, "trap", "typed");
    let python = plugin(Language::Python).await;
    for (slip, name, words) in [
        ("key", "TypeError", "a key must be a str"),
        ("value", "invalid-data", "'k'"),
        ("socket", "denied", "sprag.http"),
    ] {
        assert_fault(&python.fault("slip", json!(slip)).await, name, words);
    }
}
