//! The bytes and keys that earlier releases stored still mean what they did. See docs/formats.md.

mod samples;

use std::{collections::BTreeMap, fmt::Debug};

use bellwire_connectors::{
    log::{Record, Topic},
    store::provider_id_key,
};
use bellwire_harness::{assert_lines_kept, kept_texts};
use bellwire_processors::{Admitted, Gathering, Watch, campaign::tally::Page};
use bellwire_schemas::{
    Batch, Channel, Choices, Command, Digest, Lane, Millis, Name, Origin, Outcome, Reason,
    Reference, Report, Signal, Source, Spent, Status, Subject, Suppression, SuppressionKind,
    campaign::{Member, Totals, Upload},
    contact::{Entry, Fact, Slot, Version},
    internal,
};
use serde::{Serialize, de::DeserializeOwned};

use self::samples::Samples;
use crate::{
    callbacks::Accepted,
    route::Forwarded,
    runner::{Queue, Space},
};

struct Stored {
    name: &'static str,
    make: fn(&mut Samples) -> Vec<Vec<u8>>,
    read: fn(&[u8]) -> String,
}

fn stored<T: Serialize + DeserializeOwned + Debug>(name: &'static str) -> Stored {
    Stored {
        name,
        make: |samples| samples.of::<T>().iter().map(internal::encode).collect(),
        read: |bytes| match internal::decode::<T>(bytes) {
            Ok(value) => format!("{value:?}"),
            Err(error) => error.to_string(),
        },
    }
}

/// Small enums come first, so that the large records need few samples.
fn every_type() -> Vec<Stored> {
    vec![
        stored::<Status>("status"),
        stored::<Reason>("reason"),
        stored::<Channel>("channel"),
        stored::<Lane>("lane"),
        stored::<Source>("source"),
        // Topics.
        stored::<Batch>("deliver"),
        stored::<Vec<Report>>("outcomes"),
        stored::<Vec<Forwarded>>("forward"),
        stored::<(u8, Vec<Member>)>("audiences"),
        stored::<Accepted>("accepted"),
        stored::<Command>("commands"),
        stored::<Signal>("signals"),
        stored::<Choices>("choices"),
        stored::<Suppression>("suppression"),
        stored::<Vec<Record>>("embedded_chunk"),
        // Partition state.
        stored::<BTreeMap<Queue, u64>>("census"),
        stored::<Vec<(Digest, Millis)>>("seen"),
        stored::<Admitted>("scheduled"),
        stored::<(Origin, Option<Name>, Record)>("awaiting_schema"),
        stored::<(Millis, Vec<(u64, Record)>)>("unmatched"),
        stored::<(u64, u32)>("cursor"),
        stored::<Page>("page"),
        stored::<Totals>("totals"),
        stored::<Watch>("watch"),
        stored::<Spent>("spent"),
        stored::<BTreeMap<Topic, u64>>("positions"),
        stored::<Gathering>("digest"),
        // The store and the contact book.
        stored::<(Subject, Outcome)>("outcome_row"),
        stored::<Reference>("reference"),
        stored::<Slot>("slot"),
        stored::<Fact>("fact"),
        // From the command line, which may be older than the server.
        stored::<Upload>("upload"),
    ]
}

#[test]
fn kept_formats_of_records() {
    let types = every_type();
    let today = || {
        let (mut samples, mut text) = (Samples::default(), String::new());
        for Stored { name, make, read } in &types {
            for bytes in make(&mut samples) {
                text += &format!("{name} {} {}\n", hex::encode(&bytes), read(&bytes));
            }
        }
        text
    };
    for line in kept_texts("records.txt", today).iter().flat_map(|text| text.lines()) {
        let [name, bytes, meaning] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("a damaged line: {line}");
        };
        let stored = types.iter().find(|it| it.name == name).expect(name);
        let read = (stored.read)(&hex::decode(bytes).unwrap());
        assert_eq!(read, meaning, "a stored `{name}` would be misread (docs/formats.md)");
    }
}

#[test]
fn kept_formats_of_keys() {
    use Space::*;
    let spaces =
        [Seen, Waiting, Open, Cursor, Page, Totals, Watch, Spent, Positions, Digest, Census];
    let mut lines =
        Vec::from(spaces.map(|it| format!("{it:?} {}", hex::encode(it.key(&[1, 258])))));

    let mut state = crate::runner::State::in_memory();
    state.park(&Queue::Retry(Lane::Bulk), Millis(258), Vec::new(), 3).unwrap();
    let mut key = state.keys(&Waiting.key(&[])).unwrap().remove(0);
    // The serial is random.
    key.iter_mut().rev().skip(2).take(8).for_each(|byte| *byte = 0);
    lines.push(format!("waiting {}", hex::encode(key)));
    lines.push(format!("chunk {}", hex::encode(crate::campaigns::chunks::key(1, 258))));
    assert_lines_kept("keys.txt", &lines);
}

#[test]
fn kept_formats_of_digests() {
    let origin = Origin { source: Source::OwnSend(Lane::Bulk), partition: 1, offset: 2 };
    let (service, id, category) = ("orders".into(), "n1".into(), "news".into());
    let subject = Subject { service, id, category, origin, generation: 3, ..Subject::default() };
    let failed = Outcome::new(None, Status::Failed, Some(Reason::Timeout), Millis(0));
    let mut request = Admitted {
        plan: Default::default(),
        person: Default::default(),
        send_at: None,
        dedupe_for: Default::default(),
    };
    (request.plan.message.subject, request.person.user) = (subject.clone(), Some("u1".into()));
    let user = Digest::of_user("u1");
    let version = Version::new(Some(Millis(1 << 40)), Millis(1 << 41), 7);
    let mut lines = vec![
        format!("user {user}"),
        format!("scope {}", Suppression::scope(Some("news"), Some(Channel::Sms))),
        format!("every scope {}", Suppression::scope(None, None)),
        format!("event {}", Outcome { seat: 4, attempt: 5, ..failed }.event_id(&subject)),
        format!("dedupe {}", request.dedupe_key()),
        format!("collapse {}", request.plan.message.collapse_id()),
        format!("provider id {}", provider_id_key("m1")),
        format!("contact {}", hex::encode(Entry::blank(Slot::Sms, version).encode().1)),
        format!("tick {}", version.tick()),
    ];
    let kinds = Samples::default().of::<SuppressionKind>();
    lines.extend(kinds.iter().map(|kind| format!("{kind:?} {}", kind.key(user))));
    assert_lines_kept("digests.txt", &lines);
}
