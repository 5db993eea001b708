use serde_json::{Value, json};

use super::*;
use crate::{Millis, Rejection};

const NOW: Millis = Millis(1_800_000_000_000);

fn check(update: Value) -> Result<Amendment, Rejection> {
    serde_json::from_value::<ContactUpdate>(update).unwrap().check(NOW, 0)
}

#[test]
fn a_bad_update_is_refused_by_its_own_field() {
    let many: Vec<_> = (0..=MOST_DEVICES).map(|n| format!("t{n}")).collect();
    let second_email = json!([{"channel": "email", "address": "b@example.com"}]);
    let cases = [
        (json!({"apns": ["ab"]}), "user"),
        (json!({"user": "u", "sms": "0901"}), "sms"),
        (json!({"user": "u", "time_zone": "Mars"}), "time_zone"),
        (json!({"user": "u", "remove": ["two words"]}), "remove"),
        (json!({"user": "u", "email": "a@example.com", "devices": second_email}), "devices"),
        (json!({"user": "u", "fcm": many}), ""),
        (json!({"user": "u", "email": " "}), ""),
    ];
    for (update, field) in cases {
        assert_eq!(check(update).unwrap_err().field, field);
    }
}

#[test]
fn stored_values_and_ticks_sort_as_their_versions_do() {
    let (earlier, far) = (Millis(NOW.0 - 256), Millis(i64::MAX));
    let versions = [
        Version::new(Some(Millis(i64::MIN)), earlier, 0),
        Version::new(Some(Millis(5)), NOW, 255),
        Version::new(Some(Version::UNDATED), NOW, 256),
        Version::new(Some("1971-06-01T00:00:00Z".parse().unwrap()), NOW, 0),
        Version::new(None, earlier, 0),
        Version::new(Some(earlier), NOW, 0),
        Version::new(Some(far), NOW, 0),
        Version::new(None, NOW, 1),
    ];
    assert!(versions.is_sorted() && versions.map(Version::tick).is_sorted());
    let entries = versions.into_iter().flat_map(|version| {
        [Fact::Text("vi".into()), Fact::Nothing].map(|fact| Entry {
            slot: Slot::Locale,
            version,
            fact,
        })
    });
    assert!(entries.clone().map(|entry| entry.encode()).is_sorted());
    for entry in entries {
        let (slot, value) = entry.encode();
        assert_eq!(Entry::decode(&slot, &value).unwrap(), entry);
    }
}
