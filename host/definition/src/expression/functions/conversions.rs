//! From one type to another.

use bigdecimal::RoundingMode;
use sprag_types::{Fault, Json, JsonError};

use super::{Call, Function, function};
use crate::expression::{
    number::Num,
    value::{Outcome, Value, wrong},
};

pub const TABLE: &[Function] = &[
    function("type", 1..=1, |call| call.budget.string(call.value(0).type_name())),
    function("hasValue", 1..=1, |call| Ok((!call.value(0).is_null()).into())),
    function("string", 1..=1, string),
    function("number", 1..=1, |call| number(call).map(Value::from)),
    function("double", 1..=1, |call| number(call).map(Value::from)),
    function("int", 1..=1, int),
    function("bool", 1..=1, bool),
    function("toJson", 1..=1, to_json),
    function("fromJson", 1..=1, from_json),
];

fn string(call: &Call) -> Outcome {
    let mut text = call.budget.text();
    text.push_json(&call.value(0).to_json())?;
    text.finish()
}

fn number(call: &Call) -> Outcome<Num> {
    match call.value(0).as_str() {
        Some(_) => Num::parse(call.string(0)?.trim()),
        None => call.number(0),
    }
}

fn int(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Timestamp(timestamp) => Ok(timestamp.as_millisecond().div_euclid(1000).into()),
        _ => number(call)?.rounded(0, RoundingMode::Down).map(Value::from),
    }
}

fn bool(call: &Call) -> Outcome {
    let value = call.value(0);
    call.budget.read(value.size())?;
    let spelt = |text: &str| [true, false].into_iter().find(|truth| text.eq_ignore_ascii_case(&truth.to_string()));
    let truth = value.as_json().and_then(|json| json.as_bool().or_else(|| spelt(json.as_str()?.trim())));
    truth.map(Value::from).ok_or_else(|| call.needs("'true' or 'false'", value))
}

fn to_json(call: &Call) -> Outcome {
    let json = call.value(0).to_json();
    call.budget.room_for(json.size())?;
    call.budget.string(&json.text())
}

fn from_json(call: &Call) -> Outcome {
    let text = call.string(0)?;
    call.budget.allocate(text.len())?;
    match Json::parse(text) {
        Ok(json) => call.budget.admit(json.into()),
        Err(error @ JsonError::TooDeep) => Err(Fault::limit(format!("the text {error} (limits.value-depth)")).into()),
        Err(error) => Err(wrong(format!("{} {error}", call.value(0)))),
    }
}
