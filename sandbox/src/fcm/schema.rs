//! The shape of an FCM v1 send request.

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text,
    Bool,
    Integer,
    Float,
    Duration,
    /// A duration of at most four weeks.
    Ttl,
    /// `#rrggbb`.
    Colour,
    Enum(&'static [&'static str]),
    List(&'static Kind),
    /// A map of strings.
    Headers,
    /// A map of strings in which some keys are reserved.
    Data,
    /// Any JSON object.
    Json,
    Object(Fields),
    /// An object whose size is counted by itself, since its fields replace the common ones.
    Platform(Fields),
    Target(Target),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Device,
    Topic,
    Condition,
}

/// Names are in snake case. Their camel-case forms are accepted too.
pub(super) type Fields = &'static [(&'static str, Kind)];

use Kind::*;

pub(super) const REQUEST: Kind = Object(&[("message", Object(MESSAGE)), ("validate_only", Bool)]);

const MESSAGE: Fields = &[
    ("token", Kind::Target(Target::Device)),
    ("fid", Kind::Target(Target::Device)),
    ("topic", Kind::Target(Target::Topic)),
    ("condition", Kind::Target(Target::Condition)),
    ("data", Data),
    ("notification", Object(&[("title", Text), ("body", Text), ("image", Text)])),
    ("android", Platform(ANDROID)),
    ("apns", Platform(APNS)),
    ("webpush", Platform(WEBPUSH)),
    ("fcm_options", Object(&[ANALYTICS_LABEL])),
    ("name", Text),
];

const ANALYTICS_LABEL: (&str, Kind) = ("analytics_label", Text);

const ANDROID: Fields = &[
    ("ttl", Ttl),
    ("priority", Enum(&["NORMAL", "HIGH"])),
    ("collapse_key", Text),
    ("notification", Object(ANDROID_NOTIFICATION)),
    ("data", Data),
    ("restricted_package_name", Text),
    ("fcm_options", Object(&[ANALYTICS_LABEL])),
    ("direct_boot_ok", Bool),
    ("bandwidth_constrained_ok", Bool),
    ("restricted_satellite_ok", Bool),
];

const ANDROID_NOTIFICATION: Fields = &[
    ("tag", Text),
    ("title", Text),
    ("body", Text),
    ("sound", Text),
    ("image", Text),
    ("icon", Text),
    ("color", Colour),
    ("click_action", Text),
    ("body_loc_key", Text),
    ("body_loc_args", List(&Text)),
    ("title_loc_key", Text),
    ("title_loc_args", List(&Text)),
    ("channel_id", Text),
    ("ticker", Text),
    ("sticky", Bool),
    ("event_time", Text),
    ("local_only", Bool),
    ("notification_priority", Enum(PRIORITIES)),
    ("default_sound", Bool),
    ("default_vibrate_timings", Bool),
    ("default_light_settings", Bool),
    ("vibrate_timings", List(&Duration)),
    ("visibility", Enum(&["VISIBILITY_UNSPECIFIED", "PRIVATE", "PUBLIC", "SECRET"])),
    ("notification_count", Integer),
    ("light_settings", Object(LIGHT_SETTINGS)),
    ("bypass_proxy_notification", Bool),
    ("proxy", Enum(&["PROXY_UNSPECIFIED", "ALLOW", "DENY", "IF_PRIORITY_LOWERED"])),
];

const PRIORITIES: &[&str] = &[
    "PRIORITY_UNSPECIFIED",
    "PRIORITY_MIN",
    "PRIORITY_LOW",
    "PRIORITY_DEFAULT",
    "PRIORITY_HIGH",
    "PRIORITY_MAX",
];

const LIGHT_SETTINGS: Fields = &[
    ("color", Object(&[("red", Float), ("green", Float), ("blue", Float), ("alpha", Float)])),
    ("light_on_duration", Duration),
    ("light_off_duration", Duration),
];

const APNS: Fields = &[
    ("headers", Headers),
    ("payload", Json),
    ("fcm_options", Object(&[ANALYTICS_LABEL, ("image", Text)])),
    ("live_activity_token", Text),
];

const WEBPUSH: Fields = &[
    ("headers", Headers),
    ("data", Data),
    ("notification", Json),
    ("fcm_options", Object(&[ANALYTICS_LABEL, ("link", Text)])),
];
