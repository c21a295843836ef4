//! Regular expressions.

use std::borrow::Cow;

use regex::{Captures, Regex, RegexBuilder};

use super::{Call, Check, Function, function};
use crate::expression::value::{Outcome, Value, excerpt, wrong};

pub const TABLE: &[Function] = &[
    function("matches", 2..=2, |call| Ok(pattern(call)?.is_match(call.string(0)?).into())).checking(Check::Pattern),
    function("extract", 2..=2, extract).checking(Check::Pattern),
    function("extractAll", 2..=2, extract_all).checking(Check::Pattern),
    function("replaceMatches", 3..=3, replace_matches).checking(Check::Pattern),
];

/// The sizes in bytes that a usual pattern and the largest compile to.
const USUAL_SIZE: usize = 256 << 10;
const MAX_SIZE: usize = 10 << 20;
const MAX_LENGTH: usize = 16 << 10;
/// Compiling recurses, on top of whatever the expression has used of the stack.
const MAX_NESTING: u32 = 32;

pub fn compile(pattern: &str) -> Outcome<Regex> {
    compile_within(pattern, MAX_SIZE)
}

fn compile_within(pattern: &str, size: usize) -> Outcome<Regex> {
    let refuse = |why: &str| wrong(format!("{:?} is not a regular expression: {why}", excerpt(pattern, 60)));
    if pattern.len() > MAX_LENGTH {
        return Err(refuse("it is longer than 16 KiB"));
    }
    RegexBuilder::new(pattern).nest_limit(MAX_NESTING).size_limit(size).build().map_err(|error| {
        // The lines before the last draw the pattern.
        refuse(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

fn pattern<'a>(call: &Call<'a>) -> Outcome<Cow<'a, Regex>> {
    if let Some(compiled) = call.pattern {
        return Ok(Cow::Borrowed(compiled));
    }
    // The work of compiling follows the size of the result, which is only known by trying.
    let text = call.string(1)?;
    let attempt = |size| call.budget.read(size).and_then(|()| compile_within(text, size));
    attempt(USUAL_SIZE).or_else(|_| attempt(MAX_SIZE)).map(Cow::Owned)
}

/// The first group if the pattern has one, and otherwise the whole match.
fn extracted(call: &Call, found: &Captures) -> Outcome {
    found.get(usize::from(found.len() > 1)).map_or(Ok(Value::NULL), |part| call.budget.string(part.as_str()))
}

fn extract(call: &Call) -> Outcome {
    pattern(call)?.captures(call.string(0)?).map_or(Ok(Value::NULL), |found| extracted(call, &found))
}

fn extract_all(call: &Call) -> Outcome {
    call.budget.list(pattern(call)?.captures_iter(call.string(0)?).map(|found| extracted(call, &found)))
}

fn replace_matches(call: &Call) -> Outcome {
    let (text, replacement) = (call.string(0)?, call.string(2)?);
    let groups = replacement.matches('$').count();
    let (mut replaced, mut from, mut expanded) = (call.budget.text(), 0, String::new());
    for found in pattern(call)?.captures_iter(text) {
        let whole = found.get_match();
        call.budget.go_round(replacement.len())?;
        call.budget.room_for(groups.saturating_mul(whole.len()))?;
        expanded.clear();
        found.expand(replacement, &mut expanded);
        replaced.push(&text[from..whole.start()])?;
        replaced.push(&expanded)?;
        from = whole.end();
    }
    replaced.push(&text[from..])?;
    replaced.finish()
}
