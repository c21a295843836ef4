use std::{fmt, ops::Add, str::FromStr, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A moment, in milliseconds since 1970. It prints and parses as RFC 3339.
///
/// ```
/// # use sprag_types::Time;
/// let time = Time::from_millis(86_400_000);
/// assert_eq!(time.to_string(), "1970-01-02T00:00:00.000Z");
/// assert_eq!(time.since(Time::from_millis(time.millis() - 250)).as_millis(), 250);
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, minicbor::Encode)]
#[cbor(transparent)]
pub struct Time(u64);

impl Time {
    /// The latest moment that can be written down, late in the year 9999.
    pub const MAX: Self = Self(253_402_000_000_000);

    /// The moment `millis` after the start of 1970, or [`Time::MAX`] if that is earlier.
    pub fn from_millis(millis: u64) -> Self {
        Self(millis).min(Self::MAX)
    }

    /// Milliseconds since the start of 1970.
    pub fn millis(self) -> u64 {
        self.0
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

/// Rounds up, so that a wait is never cut short.
impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        let millis = u64::try_from(span.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX);
        Self::from_millis(self.0.saturating_add(millis))
    }
}

/// Moments before 1970 become its start: all that matters of them is that they are past.
impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_millis(timestamp.as_millisecond().try_into().unwrap_or(0))
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        Self::from_millisecond(time.0.try_into().unwrap_or(i64::MAX)).unwrap_or(Self::MAX)
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse::<Timestamp>().map(Self::from).map_err(|_| {
            format!("{text:?} is not a time: write a date, a time and an offset, as in 2027-03-28T09:30:00Z")
        })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", Timestamp::from(*self))
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl<C> minicbor::Decode<'_, C> for Time {
    fn decode(d: &mut minicbor::Decoder<'_>, _: &mut C) -> Result<Self, minicbor::decode::Error> {
        d.u64().map(Self::from_millis)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_what_it_parses() {
        let time: Time = "2027-03-28T04:30:00.25+02:00".parse().unwrap();
        assert_eq!(time.to_string(), "2027-03-28T02:30:00.250Z");
        assert_eq!(Time::MAX.to_string().parse(), Ok(Time::MAX));
    }

    #[test]
    fn refuses_a_time_that_could_be_in_any_zone() {
        assert!("2027-03-28 02:30".parse::<Time>().unwrap_err().contains("offset"));
    }

    #[test]
    fn adding_rounds_up_and_never_overflows() {
        assert_eq!(Time::from_millis(5) + Duration::from_micros(1), Time::from_millis(6));
        assert_eq!(Time::from_millis(5) + Duration::MAX, Time::MAX);
    }

    #[test]
    fn a_damaged_record_holds_no_time_past_the_last() {
        assert_eq!(minicbor::decode::<Time>(&minicbor::to_vec(u64::MAX).unwrap()).unwrap().millis(), Time::MAX.0);
    }
}
