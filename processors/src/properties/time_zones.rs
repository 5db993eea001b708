//! Judged by reading the zone's clock every quarter of an hour.

use bellwire_schemas::{Channel, Millis, campaign::LocalTime};
use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, Time},
    tz::TimeZone,
};
use proptest::{prelude::*, sample::select};

use crate::{QuietHours, quiet::in_zone};

const QUARTER: i64 = 15 * 60_000;
/// Changes of an hour, of half an hour, of two hours, at midnight, and at odd offsets.
const ZONES: [&str; 7] = [
    "America/New_York",
    "Europe/Dublin",
    "Australia/Lord_Howe",
    "Antarctica/Troll",
    "America/Santiago",
    "America/Havana",
    "Pacific/Chatham",
];

#[derive(Clone, Debug)]
struct ClockChange {
    name: &'static str,
    zone: TimeZone,
    at: Millis,
}

impl ClockChange {
    fn quarters_on(&self, quarters: i64) -> Millis {
        Millis(self.at.0 + quarters * QUARTER)
    }

    fn clock(&self, at: Millis) -> DateTime {
        self.zone.to_datetime(Timestamp::from_millisecond(at.0).unwrap())
    }

    /// What a clock that nobody had changed would show.
    fn unchanged_clock(&self, at: Millis) -> DateTime {
        let before = self.quarters_on(-1);
        self.clock(before) + SignedDuration::from_millis(at.0 - before.0)
    }

    /// A time that is skipped counts when it would have come.
    fn shows(&self, at: Millis) -> [DateTime; 2] {
        let skipped = self.unchanged_clock(at) < self.clock(self.at) && at >= self.at;
        [self.clock(at), if skipped { self.unchanged_clock(at) } else { self.clock(at) }]
    }
}

/// Past ones, which no new edition of the zones can move.
fn clock_change() -> impl Strategy<Value = ClockChange> {
    (select(ZONES.to_vec()), 0..8_usize).prop_map(|(name, nth)| {
        let zone = TimeZone::get(name).unwrap();
        let change = zone.following("2020-01-01T00:00:00Z".parse().unwrap()).nth(nth).unwrap();
        ClockChange { name, at: Millis(change.timestamp().as_millisecond()), zone }
    })
}

proptest! {
    #![proptest_config(super::seeded(1000))]

    #[test]
    fn quiet_hours_end_when_the_clock_first_says_so(
        change in clock_change(),
        (ends_near, length, start) in (-12..12_i64, 12..84_i64, -96..24_i64),
    ) {
        let until = change.unchanged_clock(change.quarters_on(ends_near)).time();
        let from = until - SignedDuration::from_millis(length * QUARTER);
        let hours =
            QuietHours { from, until, time_zone: "UTC".into(), channels: None, expire: false };
        let end = |at| hours.end(Channel::Fcm, Some(change.name), at);

        let at = change.quarters_on(start);
        let time_after = |quarters| from + SignedDuration::from_millis(quarters * QUARTER);
        let quiet: Vec<Time> = (0..length).map(time_after).collect();
        let expected = (start + 1..start + 200)
            .map(|quarters| change.quarters_on(quarters))
            .find(|at| change.shows(*at).iter().any(|it| it.time() == until))
            .filter(|_| quiet.contains(&change.clock(at).time()));
        prop_assert_eq!(end(at), expected);
        prop_assert_eq!(expected.and_then(end), None);
    }

    #[test]
    fn a_local_time_is_when_the_clock_first_shows_it(change in clock_change(), near in -12..12_i64) {
        let at = change.unchanged_clock(change.quarters_on(near));
        let mut instants = (-24..24).map(|quarters| change.quarters_on(quarters));
        let expected = instants.find(|instant| change.shows(*instant).contains(&at)).unwrap();
        let local = LocalTime { at, default_zone: "UTC".into() };
        prop_assert_eq!(in_zone(&local, Some(change.name)), Some(expected));
    }
}
