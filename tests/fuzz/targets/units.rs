//! Durations, sizes, times, rates and schedules: what is read is written so that it reads the same.

#![no_main]

use sprag_definition::Schedule;
use sprag_types::{Grants, Json, Rate, Time, units};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(span) = units::parse_duration(text) {
        assert_eq!(units::parse_duration(&units::format_duration(span)), Ok(span));
    }
    if let Ok(memory) = units::parse_size(text) {
        let grants = Grants { memory, ..Grants::default() };
        assert_eq!(Json::of(&grants).unwrap().to::<Grants>().unwrap(), grants);
        assert!(units::parse_size(&units::format_size(memory)).unwrap().abs_diff(memory) <= memory / 10);
    }
    if let Ok(time) = text.parse::<Time>() {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
    if let Ok(rate) = text.parse::<Rate>() {
        assert_eq!(String::from(rate).parse(), Ok(rate));
    }
    if let Ok(schedule) = Schedule::parse(text, Some("Europe/Berlin")) {
        // The clocks go forward an hour later.
        let now: Time = "2027-03-28T00:00:00Z".parse().unwrap();
        if let Some(due) = schedule.next_after(now) {
            assert!(due > now);
            assert_eq!(schedule.last_until(due), Some(due));
        }
    }
});
