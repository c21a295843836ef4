//! Strings. Places and lengths count Unicode code points.

use super::{Call, Function, function, index_or_none};
use crate::expression::value::Outcome;

pub const TABLE: &[Function] = &[
    function("startsWith", 2..=2, |call| Ok(call.string(0)?.starts_with(call.string(1)?).into())),
    function("endsWith", 2..=2, |call| Ok(call.string(0)?.ends_with(call.string(1)?).into())),
    function("lastIndexOf", 2..=2, |call| locate(call, |text, part| text.rfind(part))),
    function("lower", 1..=1, |call| convert(call, str::to_lowercase)),
    function("upper", 1..=1, |call| convert(call, str::to_uppercase)),
    function("lowerAscii", 1..=1, |call| convert(call, str::to_ascii_lowercase)),
    function("upperAscii", 1..=1, |call| convert(call, str::to_ascii_uppercase)),
    function("trim", 1..=1, |call| call.budget.string(call.string(0)?.trim())),
    function("substring", 2..=3, |call| part(call, call.bounds()?)),
    function("charAt", 2..=2, |call| call.count(1).and_then(|index| part(call, (index, index.saturating_add(1))))),
    function("replace", 3..=4, replace),
    function("split", 2..=3, split),
    function("join", 1..=2, join),
    function("repeat", 2..=2, repeat),
    function("padStart", 2..=3, |call| pad(call, true)),
    function("padEnd", 2..=3, |call| pad(call, false)),
    function("urlEncode", 1..=1, url_encode),
];

pub fn locate(call: &Call, find: fn(&str, &str) -> Option<usize>) -> Outcome {
    let text = call.string(0)?;
    Ok(index_or_none(find(text, call.string(1)?).map(|offset| text[..offset].chars().count())))
}

/// For changes that leave a string about as long as it was.
pub fn convert(call: &Call, change: fn(&str) -> String) -> Outcome {
    let text = call.string(0)?;
    call.budget.room_for(text.len())?;
    call.budget.string(&change(text))
}

fn part(call: &Call, (start, end): (usize, usize)) -> Outcome {
    let text = call.string(0)?;
    let offset = |index| text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset);
    call.budget.string(&text[offset(start)..offset(end)])
}

/// How many times to do something. As in CEL, a negative count is no limit.
fn most(call: &Call, index: usize) -> Outcome<usize> {
    Ok(call.optional(index, Call::integer)?.and_then(|most| most.try_into().ok()).unwrap_or(usize::MAX))
}

fn replace(call: &Call) -> Outcome {
    let (text, old, new) = (call.string(0)?, call.string(1)?, call.string(2)?);
    let (mut replaced, mut from) = (call.budget.text(), 0);
    for (offset, _) in text.match_indices(old).take(most(call, 3)?) {
        replaced.push(&text[from..offset])?;
        replaced.push(new)?;
        from = offset + old.len();
    }
    replaced.push(&text[from..])?;
    replaced.finish()
}

fn split(call: &Call) -> Outcome {
    let (text, separator, most) = (call.string(0)?, call.string(1)?, most(call, 2)?);
    if !separator.is_empty() {
        return call.budget.list(text.splitn(most, separator).map(|part| call.budget.string(part)));
    }
    call.budget.list(text.char_indices().take(most).enumerate().map(|(index, (offset, next))| {
        call.budget.string(&text[offset..if index + 1 == most { text.len() } else { offset + next.len_utf8() }])
    }))
}

fn join(call: &Call) -> Outcome {
    let separator = call.optional(1, Call::string)?.unwrap_or_default();
    let mut joined = call.budget.text();
    for (index, item) in call.items(0)?.enumerate() {
        joined.push(if index == 0 { "" } else { separator })?;
        joined.push_json(&item.to_json())?;
    }
    joined.finish()
}

fn repeat(call: &Call) -> Outcome {
    let mut repeated = call.budget.text();
    repeated.repeat(call.string(0)?, call.count(1)?)?;
    repeated.finish()
}

fn pad(call: &Call, at_start: bool) -> Outcome {
    let (text, fill) = (call.string(0)?, call.optional(2, Call::string)?.unwrap_or(" "));
    if fill.chars().count() != 1 {
        return Err(call.needs("one character to fill with", call.value(2)));
    }
    let (before, after) = if at_start { ("", text) } else { (text, "") };
    let mut padded = call.budget.text();
    padded.push(before)?;
    padded.repeat(fill, call.count(1)?.saturating_sub(text.chars().count()))?;
    padded.push(after)?;
    padded.finish()
}

fn url_encode(call: &Call) -> Outcome {
    let mut encoded = call.budget.text();
    for byte in call.string(0)?.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(char::from(byte).encode_utf8(&mut [0; 4]))?;
        } else {
            encoded.push(&format!("%{byte:02X}"))?;
        }
    }
    encoded.finish()
}
