//! Requests and contact updates in JSON, addresses, internal records and receipts.

use std::fmt::Debug;

use bellwire_harness::fuzz;
use bellwire_schemas::{
    Batch, Channel, Message, Millis, Outcome, Person, Receipt, Recipient, Report, SendRequest,
    Status, Subject, To,
    address::{Address, digests_on_any_channel},
    avro::ReceiptWriter,
    campaign::Member,
    contact::{ContactUpdate, Entry},
    internal, json,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::bounded;

fn subscription() -> String {
    let keys = json!({"p256dh": format!("B{}", "A".repeat(86)), "auth": "A".repeat(22)});
    json!({"endpoint": "https://push.example/send/a1", "keys": keys}).to_string()
}

fn person() -> Value {
    json!({
        "user": "u1", "apns": ["9F2C0a11"], "fcm": ["dQw4:APA-_x"], "webpush": [subscription()],
        "wns": ["https://db5.notify.windows.com/?token=Aw%2b"], "sns": ["arn:aws:sns:r:1:endpoint"],
        "email": "An <an@bücher.example>", "sms": "+44 (0)20 7946 0000", "locale": "vi",
        "time_zone": "Asia/Ho_Chi_Minh", "registered_at": "2029-01-01T00:00:00+07:00", "app": "shop",
        "devices": [{"channel": "apns", "address": "ab", "app": "rider"}],
    })
}

pub fn requests() -> [Value; 2] {
    let content = json!({"title": "Đã giao", "body": "b", "data": {"k": "v"}, "badge": 3,
        "silent": true, "apns": "{\"payload\":{\"n\":1}}", "html": "<p>h</p>"});
    [
        json!({"id": "a", "service": "s", "category": "c", "to": {"user": "u"}}),
        json!({"id": "a", "service": "s", "category": "c", "to": person(), "content": content,
            "channels": ["push", "sms"], "ttl": "1h 5m", "send_at": "2030-01-01T00:00:00Z",
            "app": "shop", "template": "t", "vars": {"name": "An"}}),
    ]
}

pub fn updates() -> [Value; 2] {
    let remove = ["sms", "an@example.com", "9F2C", "+84901234567"];
    [person(), json!({"user": "u", "replace": true, "remove": remove})]
}

#[track_caller]
fn assert_stored_whole<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    assert_eq!(&internal::decode::<T>(&internal::encode(value)).unwrap(), value);
}

#[test]
fn a_json_request_is_refused_or_survives_the_log() {
    fuzz(&requests().map(|it| it.to_string()), 3000, |input| {
        let Ok(request) = bounded(input, || json::read::<SendRequest>(input)) else { return false };
        // The API writes it to a send topic as JSON, and route reads it again.
        let written = serde_json::to_vec(&request).unwrap();
        assert_eq!(json::read(&written).as_ref(), Ok(&request));
        assert_stored_whole(&request);
        let Ok(person) = bounded(input, || Person::new(request.to)) else { return false };
        let addresses = |it: Person| it.endpoints.into_iter().map(|it| it.address);
        let again = Person::new(To::from(person.clone())).unwrap();
        assert!(addresses(again).all(|it| addresses(person.clone()).any(|known| known == it)));
        true
    });
}

#[test]
fn a_batch_is_refused_or_split_into_whole_values() {
    let [short, long] = requests();
    fuzz(&[format!("{short}\r\n{long}\n"), format!("\u{feff}[{short},{short}]")], 1000, |input| {
        let Ok(values) = bounded(input, || json::split(input, 3)) else { return false };
        assert!(values.len() <= 3);
        let array = serde_json::to_vec(&values).unwrap();
        let again = json::split(&array, 3).unwrap();
        assert!(again.iter().map(|it| it.get()).eq(values.iter().map(|it| it.get())));
        true
    });
}

#[test]
fn a_contact_update_is_refused_or_survives_the_book() {
    fuzz(&updates().map(|it| it.to_string()), 2000, |input| {
        let check = || json::read::<ContactUpdate>(input)?.check(Millis(1 << 41), 7);
        let Ok(amendment) = bounded(input, check) else { return false };
        assert!(amendment.entries.is_sorted_by(|a, b| a.slot < b.slot));
        for entry in amendment.entries {
            let (slot, value) = entry.encode();
            assert_eq!(Entry::decode(&slot, &value).unwrap(), entry);
        }
        true
    });
}

#[test]
fn a_canonical_address_stays_as_it_is_and_an_opt_out_finds_it() {
    let subscription = subscription();
    let spellings: [(Channel, &[&str]); 6] = [
        (Channel::Apns, &["<9F2C0a11 5b>"]),
        (Channel::Fcm, &[" dQw4:APA-_x "]),
        (Channel::Wns, &["https://db5.notify.windows.com/?token=Aw%2b"]),
        (Channel::Webpush, &[&subscription]),
        (Channel::Sms, &["+44 (0)20 7946.0000", "tel:0084-90-123-4567"]),
        (Channel::Email, &["An <An@BÜCHER.example>", "mailto:a.b+c@example.com."]),
    ];
    for (channel, corpus) in spellings {
        fuzz(corpus, 1500, |input| {
            let text = String::from_utf8_lossy(input);
            let found = bounded(input, || digests_on_any_channel(&text));
            let Ok(address) = Address::parse(channel, text.into()) else { return false };
            assert_eq!(Address::parse(channel, address.text.clone()).as_ref(), Ok(&address));
            assert!(!address.text.contains(char::is_control));
            // A bare token may look like an address of any other kind.
            if matches!(channel, Channel::Sms | Channel::Email | Channel::Webpush) {
                assert_eq!(found, Ok(vec![address.digest()]));
                assert_eq!(digests_on_any_channel(&address.text), found);
            }
            true
        });
    }
}

fn fuzz_stored<T: Serialize + DeserializeOwned + PartialEq + Debug>(sample: T) {
    fuzz(&[internal::encode(&sample)], 1500, |input| {
        bounded(input, || internal::decode::<T>(input)).inspect(assert_stored_whole).is_ok()
    });
}

fn outcome() -> Outcome {
    Outcome::new(Some("u1".into()), Status::Accepted, None, Millis(1 << 41))
}

#[test]
fn a_damaged_internal_record_is_refused_or_read_whole() {
    let [_, request] = requests();
    let SendRequest { to, content, .. } = serde_json::from_value(request).unwrap();
    let recipients = vec![Recipient { address: "9f2c".into(), ..Recipient::default() }; 2];
    fuzz_stored(Batch { messages: vec![Message { content, recipients, ..Message::default() }] });
    fuzz_stored(vec![Report { subject: Subject::default(), outcomes: vec![outcome(); 2] }]);
    fuzz_stored((0_u8, vec![Member { person: Person::new(to).unwrap(), ..Member::default() }]));
}

#[test]
fn an_event_id_is_only_ever_found_where_it_is_written() {
    let receipt = Receipt::new(&Subject::default(), outcome());
    let corpus = [serde_json::to_vec(&receipt).unwrap(), ReceiptWriter::new(7).write(&receipt)];
    for record in &corpus {
        assert_eq!(Receipt::event_id_in(record), Some(outcome().event_id(&Subject::default())));
    }
    fuzz(&corpus, 2000, |input| {
        let Some(id) = bounded(input, || Receipt::event_id_in(input)) else { return false };
        assert!(String::from_utf8_lossy(input).to_lowercase().contains(&id.to_string()));
        true
    });
}
