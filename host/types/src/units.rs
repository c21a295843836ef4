//! Durations and sizes as people write them. The two submodules are for `#[serde(with = "…")]`.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::{SignedDuration, Span};

/// Parses `30s`, `1h 30m`, `7 days`, `1.5h` or `PT5M`. A day is 24 hours; months and years count from a January.
///
/// ```
/// # use sprag_types::units::*;
/// assert_eq!(format_duration(parse_duration("90 minutes")?), "1h 30m");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let written = text.trim();
    if written == "0" {
        return Ok(Duration::ZERO);
    }
    let is_iso = written.starts_with(['P', 'p']);
    if !is_iso && written.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(format!("{text:?} could mean minutes or months: write `m` or `months`"));
    }
    let span = written
        .to_lowercase()
        .parse::<Span>()
        .and_then(|span| span.to_duration(jiff::civil::date(2001, 1, 1)))
        .map_err(|_| format!("{text:?} is not a duration: write a number and a unit, as in 30s, 1h 30m or 7 days"))?;
    span.try_into().map_err(|_| format!("the duration {text:?} is negative"))
}

/// Writes a duration so that [`parse_duration`] reads it back.
///
/// See [`parse_duration`] for an example.
pub fn format_duration(span: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(span).unwrap_or(SignedDuration::MAX))
}

/// Parses `256 MiB`, `1GB` or a plain count of bytes.
///
/// ```
/// # use sprag_types::units::*;
/// assert_eq!(parse_size(&format_size(8 << 20))?, 8 << 20);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn parse_size(text: &str) -> Result<usize, String> {
    let size = text.trim().parse::<ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok());
    size.ok_or_else(|| format!("{text:?} is not a size: write a number and a unit, as in 256 MiB"))
}

/// Writes a size for people to read, rounded.
///
/// See [`parse_size`] for an example.
pub fn format_size(bytes: usize) -> String {
    ByteSize(bytes as u64).display().iec().to_string().replace(".0 ", " ")
}

/// A [`Duration`] as text.
pub mod duration {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    /// The usual spellings, for `#[schemars(schema_with = "…")]`.
    pub fn schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let part = |unit| format!("([0-9]{{1,6}} ?({unit}) ?)?");
        let pattern = format!("^(0|{})$", ["d|days?", "h|hours?", "m|minutes?", "s|seconds?", "ms"].map(part).concat());
        schemars::json_schema!({ "type": "string", "minLength": 1, "pattern": pattern, "examples": ["500ms", "1m 30s"] })
    }

    /// Writes it as [`format_duration`](super::format_duration) does.
    pub fn serialize<S: Serializer>(span: &super::Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&super::format_duration(*span))
    }

    /// Reads it as [`parse_duration`](super::parse_duration) does.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<super::Duration, D::Error> {
        super::parse_duration(&String::deserialize(deserializer)?).map_err(Error::custom)
    }
}

/// A count of bytes as text.
pub mod size {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    /// Writes it exactly.
    pub fn serialize<S: Serializer>(bytes: &usize, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{bytes} B"))
    }

    /// Reads it as [`parse_size`](super::parse_size) does.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
        super::parse_size(&String::deserialize(deserializer)?).map_err(Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_usual_spelling_of_a_duration() {
        for text in ["90m", "90 min", "1h30m", "1h 30m", "1.5h", " 90 Minutes ", "PT1H30M", "5400s", "01:30:00"] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(5400)), "{text}");
        }
        assert_eq!(parse_duration("30 days"), Ok(Duration::from_secs(30 * 86_400)));
        assert_eq!(parse_duration("2 years"), Ok(Duration::from_secs(730 * 86_400)));
        assert_eq!(parse_duration(&format_duration(Duration::from_millis(90_250))), Ok(Duration::from_millis(90_250)));
    }

    #[test]
    fn refuses_a_duration_that_is_unclear() {
        assert!(parse_duration("5M").unwrap_err().contains("minutes or months"));
        assert!(parse_duration("5").unwrap_err().contains("a unit"));
        assert!(parse_duration("-5s").unwrap_err().contains("negative"));
    }

    #[test]
    fn reads_sizes() {
        assert_eq!(parse_size("256 MiB"), Ok(256 << 20));
        assert_eq!(parse_size("1gb"), Ok(1_000_000_000));
        assert_eq!(format_size(8 << 20), "8 MiB");
        assert!(parse_size("lots").is_err());
    }
}
