//! Timestamps and durations. The getters count as CEL's do: some from zero, some from one.

use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime, fmt::strtime, tz::TimeZone};

use super::{Call, Check, Function, function};
use crate::expression::{
    time,
    value::{Outcome, Value, excerpt, wrong},
};

pub const TABLE: &[Function] = &[
    function("timestamp", 1..=2, timestamp).checking(Check::Constant),
    function("duration", 1..=1, duration).checking(Check::Constant),
    function("formatTime", 2..=3, format_time),
    function("startOfDay", 1..=2, |call| time::timestamp(local(call, 1)?.start_of_day().ok().map(|at| at.timestamp()))),
    function("shift", 2..=3, shift),
    function("getFullYear", 1..=2, |call| part(call, |at| at.year().into())),
    function("getMonth", 1..=2, |call| part(call, |at| i64::from(at.month()) - 1)),
    function("getDate", 1..=2, |call| part(call, |at| at.day().into())),
    function("getDayOfMonth", 1..=2, |call| part(call, |at| i64::from(at.day()) - 1)),
    function("getDayOfYear", 1..=2, |call| part(call, |at| i64::from(at.day_of_year()) - 1)),
    function("getDayOfWeek", 1..=2, |call| part(call, |at| at.weekday().to_sunday_zero_offset().into())),
    function("getHours", 1..=2, |call| part_or_total(call, |at| at.hour().into(), 3_600_000)),
    function("getMinutes", 1..=2, |call| part_or_total(call, |at| at.minute().into(), 60_000)),
    function("getSeconds", 1..=2, |call| part_or_total(call, |at| at.second().into(), 1000)),
    function("getMilliseconds", 1..=2, |call| part_or_total(call, |at| at.millisecond().into(), 1)),
];

/// A directive of two to five bytes may be padded to 255.
const FORMAT_GROWTH: usize = 64;

fn zone(call: &Call, index: usize) -> Outcome<Option<TimeZone>> {
    call.optional(index, Call::string)?.map(time::read_zone).transpose()
}

fn timestamp(call: &Call) -> Outcome {
    let (value, zone) = (call.value(0), zone(call, 1)?);
    match (value, value.as_str(), value.as_number()?) {
        (Value::Timestamp(_), ..) => Ok(value.clone()),
        (_, Some(text), _) => time::read_timestamp(text, zone),
        (.., Some(seconds)) => time::timestamp(
            seconds.of(1000).and_then(|millis| Timestamp::from_millisecond(millis.try_into().ok()?).ok()),
        ),
        _ => Err(call.needs("a string or a number of seconds", value)),
    }
}

fn duration(call: &Call) -> Outcome {
    match call.value(0) {
        span @ Value::Duration(_) => Ok(span.clone()),
        _ => time::read_duration(call.string(0)?),
    }
}

/// The first argument, on the clocks of the zone that is argument `zone_index`, or of UTC.
fn local(call: &Call, zone_index: usize) -> Outcome<ZonedDateTime> {
    let zone = zone(call, zone_index)?;
    let value = match call.value(0).as_str() {
        Some(text) => time::read_timestamp(text, zone.clone())?,
        None => call.value(0).clone(),
    };
    let Value::Timestamp(at) = value else { return Err(call.needs("a timestamp", &value)) };
    Ok(at.to_zoned_datetime(zone.unwrap_or(TimeZone::UTC)))
}

fn part(call: &Call, get: fn(&ZonedDateTime) -> i64) -> Outcome {
    Ok(get(&local(call, 1)?).into())
}

/// A part of a timestamp, or how many whole units of `millis` a duration holds.
fn part_or_total(call: &Call, get: fn(&ZonedDateTime) -> i64, millis: i64) -> Outcome {
    let total = |span: SignedDuration| i64::try_from(span.as_millis()).unwrap_or(i64::MAX) / millis;
    match time::revive(call.value(0)) {
        Some(Value::Duration(span)) if call.arguments.len() == 1 => Ok(total(span).into()),
        _ => part(call, get),
    }
}

fn format_time(call: &Call) -> Outcome {
    let format = call.string(1)?;
    call.budget.room_for(format.len().saturating_mul(FORMAT_GROWTH))?;
    let text = strtime::format(format, &local(call, 2)?)
        .map_err(|error| wrong(format!("{:?} is not a format for a time: {error}", excerpt(format, 60))))?;
    call.budget.string(&text)
}

/// Moves by the calendar, on which a month or a day has no fixed length.
fn shift(call: &Call) -> Outcome {
    let text = call.string(1)?;
    // This refuses what a duration may not be, such as an `M` that could be minutes or months.
    time::read_duration(text)?;
    let (is_back, magnitude) = time::without_sign(text);
    let span = magnitude.to_lowercase().parse::<Span>().map_err(|_| call.needs("a duration", call.value(1)))?;
    let shifted = local(call, 2)?.checked_add(if is_back { span.negate() } else { span });
    time::timestamp(shifted.ok().map(|at| at.timestamp()))
}
