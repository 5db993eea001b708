//! Times of day, in the recipient's own zone.

use bellwire_schemas::{Channel, ChannelChoice, Millis, Name, campaign::LocalTime};
use jiff::{Timestamp, civil::Time, tz::TimeZone};
use serde::Deserialize;

/// A category's `quiet_hours`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuietHours {
    pub from: Time,
    pub until: Time,
    /// For people who have none.
    pub time_zone: Name,
    /// Absent: all.
    pub channels: Option<Vec<ChannelChoice>>,
    /// Drop what falls in the quiet hours instead of holding it.
    #[serde(default)]
    pub expire: bool,
}

fn zone(own: Option<&str>, default: &str) -> Option<TimeZone> {
    own.into_iter().chain([default]).find_map(|name| TimeZone::get(name).ok())
}

impl QuietHours {
    pub(crate) fn problem(&self) -> Option<&'static str> {
        if self.from == self.until {
            return Some("quiet_hours: from and until must differ");
        }
        zone(None, &self.time_zone)
            .is_none()
            .then_some("quiet_hours.time_zone: expected an IANA name such as Asia/Seoul")
    }

    /// When the quiet hours that cover this moment end. `None` if it is not quiet.
    pub fn end(&self, channel: Channel, time_zone: Option<&str>, at: Millis) -> Option<Millis> {
        if self.channels.as_ref().is_some_and(|all| !all.iter().any(|it| it.covers(channel))) {
            return None;
        }
        let (zone, instant) =
            (zone(time_zone, &self.time_zone)?, Timestamp::from_millisecond(at.0).ok()?);
        let local = zone.to_datetime(instant);
        let (after_start, before_end) = (local.time() >= self.from, local.time() < self.until);
        let quiet = if self.from < self.until {
            after_start && before_end
        } else {
            after_start || before_end
        };
        if !quiet {
            return None;
        }
        let day = if before_end { local.date() } else { local.date().tomorrow().ok()? };
        // When the clocks go back the end comes twice, and the first may be past.
        let end = zone.to_ambiguous_timestamp(day.to_datetime(self.until));
        let first = end.compatible().ok().filter(|first| *first > instant);
        Some(Millis(first.or(end.later().ok())?.as_millisecond()))
    }
}

/// A time that the clocks skip comes that much later, and one that they repeat counts the first time.
pub fn in_zone(local: &LocalTime, time_zone: Option<&str>) -> Option<Millis> {
    let instant = zone(time_zone, &local.default_zone)?.to_timestamp(local.at).ok()?;
    Some(Millis(instant.as_millisecond()))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn hours(from: &str, until: &str) -> QuietHours {
        let table =
            json!({"from": from, "until": until, "time_zone": "Asia/Seoul", "channels": ["push"]});
        serde_json::from_value(table).unwrap()
    }

    #[test]
    fn the_night_ends_by_the_recipients_clock() {
        let night = hours("21:00", "08:00");
        let cases = [
            (None, "2030-01-01T11:59:59Z", None),
            (None, "2030-01-01T12:00:00Z", Some("2030-01-01T23:00:00Z")),
            (None, "2030-01-01T22:59:59Z", Some("2030-01-01T23:00:00Z")),
            (None, "2030-01-01T23:00:00Z", None),
            (Some("Europe/London"), "2030-01-01T12:00:00Z", None),
            (Some("America/New_York"), "2030-03-10T03:00:00Z", Some("2030-03-10T12:00:00Z")),
        ];
        for (zone, at, end) in cases {
            let at = at.parse().unwrap();
            assert_eq!(night.end(Channel::Apns, zone, at), end.map(|it| it.parse().unwrap()));
            assert_eq!(night.end(Channel::Email, zone, at), None);
        }
    }

    #[test]
    fn a_local_time_is_one_instant_also_when_the_clocks_change() {
        let cases = [
            ("2030-01-01T09:00", Some("Asia/Kathmandu"), "2030-01-01T03:15:00Z"),
            ("2030-01-01T09:00", Some("Pacific/Auckland"), "2029-12-31T20:00:00Z"),
            ("2030-01-01T09:00", None, "2030-01-01T09:00:00Z"),
            ("2030-03-10T02:30", Some("America/New_York"), "2030-03-10T07:30:00Z"),
            ("2030-11-03T01:30", Some("America/New_York"), "2030-11-03T05:30:00Z"),
        ];
        for (at, zone, instant) in cases {
            let local = LocalTime { at: at.parse().unwrap(), default_zone: "UTC".into() };
            assert_eq!(in_zone(&local, zone), instant.parse().ok());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn quiet_hours_end_within_a_day_and_are_then_over(
            day in prop::sample::select(vec!["2030-03-09T12:00:00Z", "2030-11-02T12:00:00Z"]),
            minutes in 0_i64..2880,
            until in prop::sample::select(vec!["01:30", "02:30", "08:00", "23:00"]),
        ) {
            let at = Millis(day.parse::<Millis>().unwrap().0 + minutes * 60_000);
            let end = |at| hours("21:00", until).end(Channel::Fcm, Some("America/New_York"), at);
            if let Some(over) = end(at) {
                prop_assert!(at < over && over.since(at).as_secs() <= 13 * 3600);
                prop_assert_eq!(end(over), None);
            }
        }
    }
}
