//! `Json` against serde_json.

#![no_main]

use serde_json::Value;
use sprag_types::{Json, JsonError, View};

/// The same value, made from its parts and not from text.
fn rebuilt(value: &Json) -> Json {
    match value.view() {
        View::String(text) => text.into(),
        View::Array(items) => Json::array(items.iter().map(rebuilt)),
        View::Object(members) => Json::object(members.iter().map(|(key, member)| (key.clone(), rebuilt(member)))),
        _ => value.clone(),
    }
}

fn agree(ours: &Json, theirs: &Value) -> bool {
    match (ours.view(), theirs) {
        (View::Null, Value::Null) => true,
        (View::Bool(a), Value::Bool(b)) => a == *b,
        (View::Number(a), Value::Number(b)) => {
            let read = a.to_string().parse::<serde_json::Number>().unwrap();
            read.as_f64() == b.as_f64() && b.as_i64().is_none_or(|whole| a.as_i64() == Some(whole))
        }
        (View::String(a), Value::String(b)) => a == b,
        (View::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b)),
        (View::Object(a), Value::Object(b)) => a.len() == b.len() && a.iter().all(|(key, a)| agree(a, &b[&**key])),
        _ => false,
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    // serde_json gives a key of this name a meaning of its own.
    if text.contains("$serde_json") {
        return;
    }
    let theirs = serde_json::from_str::<Value>(text.strip_prefix('\u{feff}').unwrap_or(text));
    let (ours, theirs) = match (Json::parse(text), theirs) {
        (Ok(ours), Ok(theirs)) => (ours, theirs),
        (Err(_), Err(_)) | (Err(JsonError::TooDeep), _) => return,
        both => panic!("only one reads it: {both:?}"),
    };
    let built = rebuilt(&ours);
    for value in [&ours, &built] {
        assert!(agree(value, &theirs), "{value} is not {theirs}");
        let again = Json::parse(&value.text()).unwrap();
        assert_eq!((value.size(), value.depth(), &again), (value.text().len(), again.depth(), &ours));
        assert_eq!(serde_json::to_string(value).unwrap(), again.text());
    }
    for [a, b] in ours.as_array().unwrap_or_default().array_windows() {
        assert_eq!(a.eq(b), b.eq(a));
    }
});
