//! Timestamps and durations, and the strings that stand for them in JSON.

use jiff::{
    SignedDuration, Timestamp,
    fmt::temporal::DateTimeParser,
    tz::{self, TimeZone},
};
use sprag_types::units;

use super::value::{Outcome, Value, excerpt, wrong};

/// 7,000 years: every duration up to this is read back by `units::parse_duration`.
const LONGEST: SignedDuration = SignedDuration::from_hours(7000 * 365 * 24);
/// No longer text is a time, a duration or a zone, so no more than this is read or quoted.
const MAX_TEXT: usize = 100;

/// A timestamp is kept to the millisecond, as the engine's clock is, so it comes back from a variable unchanged.
pub fn timestamp(exact: Option<Timestamp>) -> Outcome {
    let millis = exact.and_then(|exact| i64::try_from(exact.as_nanosecond().div_euclid(1_000_000)).ok());
    let rounded = millis.and_then(|millis| Timestamp::from_millisecond(millis).ok());
    rounded.map(Value::Timestamp).ok_or_else(|| wrong("the timestamp overflows: years end at 9999"))
}

pub fn duration(span: Option<SignedDuration>) -> Outcome {
    let span = span.filter(|span| (-LONGEST..=LONGEST).contains(span));
    span.map(Value::Duration).ok_or_else(|| wrong("the duration overflows: the longest is 7000 years"))
}

/// Reads RFC 3339 or, given a zone, a date and time on the clocks of that zone.
pub fn read_timestamp(text: &str, zone: Option<TimeZone>) -> Outcome {
    let text = excerpt(text, MAX_TEXT);
    let text = text.trim();
    let local = || zone?.to_timestamp(text.parse().ok()?).ok();
    match text.parse().ok().or_else(local) {
        None => Err(wrong(format!(
            "{text:?} is not a timestamp: write a date, a time and an offset, as in 2027-03-28T09:30:00Z, or name a \
             zone, as in timestamp('2027-03-28', 'UTC')"
        ))),
        exact => timestamp(exact),
    }
}

pub fn read_duration(text: &str) -> Outcome {
    let text = excerpt(text, MAX_TEXT);
    let (is_negative, magnitude) = without_sign(&text);
    let span = units::parse_duration(magnitude).map_err(wrong)?;
    duration(SignedDuration::try_from(span).ok().map(|span| if is_negative { -span } else { span }))
}

/// Whether a duration begins with a minus, and the rest of it.
pub fn without_sign(text: &str) -> (bool, &str) {
    let text = text.trim();
    text.strip_prefix('-').map_or((false, text), |rest| (true, rest))
}

/// The timestamp or duration that a value is, or that a string stands for.
pub fn revive(value: &Value) -> Option<Value> {
    match value.as_str() {
        Some(text) => read_timestamp(text, None).or_else(|_| read_duration(text)).ok(),
        None => value.is_time().then(|| value.clone()),
    }
}

pub fn read_zone(name: &str) -> Outcome<TimeZone> {
    let name = excerpt(name.trim(), MAX_TEXT);
    let offset = || DateTimeParser::new().parse_time_zone(&*name).ok().filter(|_| name.starts_with(['+', '-']));
    let zone = tz::db().get(&name).ok().or_else(offset);
    zone.ok_or_else(|| wrong(format!("{name:?} is not a time zone: write one such as Europe/Berlin or +02:00")))
}

/// Always with three decimals, so that these strings sort as their times do.
pub fn write_timestamp(timestamp: Timestamp) -> String {
    format!("{timestamp:.3}")
}

pub fn write_duration(span: SignedDuration) -> String {
    let sign = if span.is_negative() { "-" } else { "" };
    format!("{sign}{}", units::format_duration(span.unsigned_abs()))
}
