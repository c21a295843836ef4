use sprag_definition::Schedule;
use sprag_types::Time;

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

fn due_times(schedule: &Schedule, from: Time) -> impl Iterator<Item = Time> {
    std::iter::successors(schedule.next_after(from), |last| schedule.next_after(*last))
}

#[test]
fn a_fixed_time_is_due_once_on_the_days_that_the_clocks_change() {
    let schedule = Schedule::parse("30 2 * * *", Some("Europe/Berlin")).unwrap();
    for (from, expected) in [
        ("2027-03-27T00:00:00Z", ["2027-03-27T02:30+01:00", "2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]),
        ("2027-10-30T00:00:00Z", ["2027-10-30T02:30+02:00", "2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]),
    ] {
        assert_eq!(due_times(&schedule, time(from)).take(3).collect::<Vec<_>>(), expected.map(time));
    }
}

#[test]
fn an_interval_follows_the_clocks() {
    let schedule = Schedule::parse("0 * * * *", Some("Europe/Berlin")).unwrap();
    for from in ["2027-03-27T22:00:00Z", "2027-10-30T22:00:00Z"].map(time) {
        let hours: Vec<_> = due_times(&schedule, from).take(6).map(|due| due.since(from).as_secs() / 3600).collect();
        assert_eq!(hours, [1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn looking_back_agrees_with_looking_ahead() {
    for (zone, change) in [
        ("Europe/Berlin", "2027-03-28T01:00:00Z"),
        ("Europe/Berlin", "2027-10-31T01:00:00Z"),
        ("America/Santiago", "2027-04-04T03:00:00Z"),
        ("America/Santiago", "2027-09-05T04:00:00Z"),
        ("Australia/Lord_Howe", "2027-04-03T15:00:00Z"),
        ("Australia/Lord_Howe", "2027-10-02T15:30:00Z"),
    ] {
        for pattern in
            ["30 2 * * *", "0 0 * * *", "0,15,45 0-3,23 * * *", "*/20 * * * *", "*/30 2 * * *", "59 59 1 * * *"]
        {
            let (schedule, change) = (Schedule::parse(pattern, Some(zone)).unwrap(), time(change).millis());
            let around = due_times(&schedule, Time::from_millis(change - 200_000_000));
            let all: Vec<_> = around.take_while(|due| due.millis() < change + 200_000_000).collect();
            let quarters = (change - 7_200_000..=change + 7_200_000).step_by(900_000);
            for now in quarters.flat_map(|at| [at - 1, at, at + 1, at + 1000]).map(Time::from_millis) {
                let next = all.partition_point(|due| *due <= now);
                let found = (schedule.last_until(now), schedule.next_after(now));
                assert_eq!(found, (Some(all[next - 1]), Some(all[next])), "{pattern} in {zone} at {now}");
            }
        }
    }
}

#[test]
fn seconds_may_come_first_and_time_has_ends() {
    let schedule = Schedule::parse("*/10 * * * * *", None).unwrap();
    assert_eq!(schedule.next_after(time("2027-01-01T00:00:09.999Z")), Some(time("2027-01-01T00:00:10Z")));
    assert_eq!(schedule.next_after(Time::MAX), None);
    assert_eq!(Schedule::parse("0 12 * * *", None).unwrap().last_until(Time::default()), None);
}

#[test]
fn the_key_ignores_spelling_only() {
    let key = |pattern, zone| Schedule::parse(pattern, zone).unwrap().key().to_owned();
    assert_eq!(key(" 0  9 * * mon-fri\n", Some("europe/berlin")), "0 9 * * MON-FRI Europe/Berlin");
    assert_eq!(key("0 9 * * *", None), key("0 9 * * *", Some("utc")));
    assert_ne!(key("0 9 * * *", None), key("0 9 * * *", Some("Europe/London")));
}

#[test]
fn mistakes_are_explained() {
    for (pattern, zone, words) in [
        ("* * *", None, "not a cron pattern"),
        ("61 * * * *", None, "not a cron pattern"),
        ("*/0 * * * *", None, "not a cron pattern"),
        ("é * * * é#", None, "not a cron pattern"),
        ("0 0 0 1 1 * 2030", None, "not a cron pattern"),
        ("0 0 30 2 *", None, "never due"),
        ("* * * * *", Some("Europe/Berln"), "did you mean Europe/Berlin?"),
    ] {
        let message = Schedule::parse(pattern, zone).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}
