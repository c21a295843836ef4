//! When a `cron` trigger is due.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{
    Timestamp, ZonedDateTime,
    tz::{self, TimeZone},
};
use sprag_types::{Time, suggest};

use crate::expression::excerpt;

/// A cron pattern on the clocks of one zone.
///
/// A pattern with fixed times of day is due once for each: at the first of two when the clocks go back, and at the
/// end of the gap when they go forward. One with `*` or `/` in its time of day follows the clocks as they pass.
#[derive(Clone, Debug)]
pub struct Schedule {
    cron: Box<Cron>,
    zone: TimeZone,
    key: String,
}

impl Schedule {
    /// Reads a pattern of five fields, or of six with seconds first. The zone is UTC unless one is named.
    pub fn parse(cron: &str, zone: Option<&str>) -> Result<Self, String> {
        let zone = find_zone(zone.unwrap_or("UTC").trim())?;
        let pattern = cron.split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase();
        let parser = CronParser::builder()
            .seconds(Seconds::Optional)
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let written = excerpt(cron, 100);
        let cron = parser.parse(&pattern).map_err(|error| {
            let why = error.to_string();
            format!(
                "{written:?} is not a cron pattern ({}): write the minute, hour, day, month and weekday, as in \
                 \"30 2 * * *\"",
                excerpt(why.trim_end_matches('.'), 200)
            )
        })?;
        let key = format!("{pattern} {}", zone.iana_name().unwrap_or("UTC"));
        let schedule = Self { cron: Box::new(cron), zone, key };
        match schedule.next_after(Time::default()) {
            Some(_) => Ok(schedule),
            None => Err(format!("the cron pattern {written:?} is never due")),
        }
    }

    /// The pattern and the zone as text, which spacing and letter case do not change.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The first due time that is after `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        Some(self.cron.find_next_occurrence(&self.local(time), false).ok()?.timestamp().into())
    }

    /// The latest due time that is not after `time`.
    pub fn last_until(&self, time: Time) -> Option<Time> {
        let due = self.cron.find_previous_occurrence(&self.local(time), true).ok()?.timestamp();
        (due >= Timestamp::UNIX_EPOCH).then(|| due.into())
    }

    /// Due times are whole seconds, so the fraction of one changes no answer.
    fn local(&self, time: Time) -> ZonedDateTime {
        Timestamp::from(Time::from_millis(time.millis() / 1000 * 1000)).to_zoned_datetime(self.zone.clone())
    }
}

fn find_zone(name: &str) -> Result<TimeZone, String> {
    tz::db().get(name).map_err(|_| {
        let (name, known) = (excerpt(name, 100), tz::db().available().collect::<Vec<_>>());
        match suggest(&name, known.iter().map(|known| known.as_str())) {
            Some(close) => format!("{name:?} is not a time zone: did you mean {close}?"),
            None => format!("{name:?} is not a time zone: write a name such as Europe/Berlin"),
        }
    })
}
