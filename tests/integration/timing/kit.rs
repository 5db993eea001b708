//! Clocks, templates, and what a phone was shown.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

pub use crate::campaigns::kit::*;

pub fn wall_clock(at: Millis, zone: &str) -> DateTime {
    TimeZone::get(zone).unwrap().to_datetime(Timestamp::from_millisecond(at.0).unwrap())
}

/// Quiet in Seoul, the default zone, between the two.
pub fn quiet_between(rig: &mut Rig, category: &str, from: Millis, until: Millis) {
    let key = |name| format!("categories.{category}.quiet_hours.{name}");
    rig.set(&key("from"), wall_clock(from, "Asia/Seoul").time().to_string())
        .set(&key("until"), wall_clock(until, "Asia/Seoul").time().to_string())
        .set(&key("time_zone"), "Asia/Seoul");
}

pub fn use_example_templates(rig: &mut Rig) -> &mut Rig {
    rig.set("server.templates_dir", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/templates"))
}

/// Each alert that went to [`token`]`(number)`, as `title / body`.
pub fn alerts(rig: &Rig, number: u64) -> Vec<String> {
    let alert = |body: &str| serde_json::from_str::<Value>(body).unwrap()["aps"]["alert"].take();
    let received = rig.sandbox.received_by(&token(number));
    let shown = |alert: Value| {
        ["title", "body"].map(|it| alert[it].as_str().unwrap().to_owned()).join(" / ")
    };
    received.iter().map(|request| shown(alert(&request.body))).collect()
}
