#![allow(clippy::unwrap_used)]

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;
use sprag_types::{Json, JsonError, Limits, View};

fn json(text: &str) -> Json {
    Json::parse(text).unwrap()
}

/// The same value, built from its parts.
fn rebuilt(value: &Json) -> Json {
    match value.view() {
        View::String(text) => text.into(),
        View::Array(items) => Json::array(items.iter().map(rebuilt)),
        View::Object(members) => Json::object(members.iter().map(|(key, value)| (key.clone(), rebuilt(value)))),
        _ => value.clone(),
    }
}

fn values() -> impl Strategy<Value = Value> {
    let text = r#"[a-c \\"\[\]{}\n\t\x00é😀]{0,6}"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::btree_map(text, inner, 0..5).prop_map(|map| map.into_iter().collect()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn text_and_tree_agree(value in values()) {
        let read = json(&format!("\u{feff} {value:#}\r\n"));
        let built = rebuilt(&read);
        let compact = value.to_string();
        prop_assert_eq!(read.text(), compact.as_str());
        prop_assert_eq!(built.text(), compact.as_str());
        prop_assert_eq!((read.size(), built.size()), (compact.len(), compact.len()));
        prop_assert_eq!(read.depth(), built.depth());
        prop_assert_eq!(&read, &built);
        prop_assert_eq!(minicbor::decode::<Json>(&minicbor::to_vec(&built).unwrap()).unwrap(), read);
    }
}

#[test]
fn numbers_keep_every_digit() {
    let text = r#"{"big":123456789012345678901234567890,"fine":0.10000000000000000000001}"#;
    assert_eq!(rebuilt(&json(text)).text(), text);
    assert_eq!(serde_json::to_string(&json(text)).unwrap(), text);
    assert_eq!(serde_json::from_str::<Json>(text).unwrap().text(), text);
}

#[test]
fn equality_is_by_meaning() {
    assert_eq!(json(r#"{"a":1.0,"b":[1e2,0.50]}"#), json(r#"{"b":[100,0.5],"a":1}"#));
    assert_ne!(json("9007199254740993"), json("9007199254740992.0"));
    assert_ne!(json("1e-999999999"), json("0"));
    assert_ne!(json(r#""1""#), json("1"));
}

#[test]
fn what_could_not_be_read_back_is_refused() {
    for text in ["", "{", "[1,]", "1 2", "+1", "01", r#""\ud800""#, r#""open"#, r#""\"#, "NaN"] {
        assert!(matches!(Json::parse(text), Err(JsonError::Invalid(_))), "{text}");
    }
    assert!(matches!(Json::parse(&"[".repeat(100_000)), Err(JsonError::TooDeep)));
}

#[test]
fn limits_hold_from_both_sides() {
    let limits = Limits { value_size: 300, ..Limits::default() };
    let nested = |levels| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
    let long = |size: usize| format!("\"{}\"", "x".repeat(size - 2));
    let refusal = |text: &str| limits.parse_value("the input", text).unwrap_err().to_string();
    assert!(limits.parse_value("the input", &nested(100)).is_ok());
    assert!(limits.parse_value("the input", &long(300)).is_ok());
    assert_eq!(refusal(&nested(101)), "limit: the input nests more than 100 levels deep (limits.value-depth)");
    assert_eq!(refusal(&long(301)), "limit: the input is larger than 300 B (limits.value-size)");
    assert!(refusal("{").starts_with("invalid-data: the input is not valid JSON"));
}
