//! The notifications to send. They are encoded before the clock starts, and only stamped live.

use std::{ops::Range, thread};

use anyhow::{Result, ensure};
use bellwire_harness::Client;
use bellwire_sandbox::Provider;
use bellwire_schemas::Content;
use fastrand::Rng;
use memchr::memmem;

use crate::arrivals::now;

/// Holds the place of the time, which has as many digits.
const BLANK: &str = "################";
/// Addresses in each HTTP call, to Bellwire and to gorush.
pub const PER_CALL: usize = 1000;
const CALLERS: usize = 4;

/// Sent before the clock starts, to open connections and fill caches. The first goes alone, since
/// APNs allows one stream until it has seen a token.
pub const PRIMERS: [Range<u64>; 2] = [0..1, 1..100];

/// The numbers of the people in a measured run, who follow the primers.
pub fn measured(count: u64) -> Range<u64> {
    PRIMERS[1].end..PRIMERS[1].end + count
}

pub fn in_runs(people: Range<u64>, length: usize) -> impl Iterator<Item = Range<u64>> {
    let end = people.end;
    people.step_by(length).map(move |start| start..end.min(start + length as u64))
}

/// Random, and shaped as the provider's are. None starts with `dead`, which the sandbox refuses.
pub fn token(provider: Provider, person: u64) -> String {
    let mut random = Rng::with_seed(person);
    if provider == Provider::Fcm {
        let mut letters = |count| (0..count).map(|_| random.alphanumeric()).collect::<String>();
        return format!("c{}:APA91b{}", letters(21), letters(134));
    }
    let mut bytes = [0; 32];
    random.fill(&mut bytes);
    bytes[0] &= 0x7f;
    hex::encode(bytes)
}

pub fn id(person: u64) -> String {
    uuid::Uuid::from_u128(Rng::with_seed(!person).u128(..)).to_string()
}

/// Each person's is different. The sandbox takes a push's latency from `sent_at_us`.
pub fn content(person: u64) -> Content {
    Content {
        title: Some("Your order has shipped".into()),
        body: Some(format!("Order {person} is on its way, and should arrive on Thursday.")),
        data: [("sent_at_us".into(), BLANK.into())].into(),
        ..Content::default()
    }
}

/// A campaign's title and body.
pub fn sale(whom: &str) -> [String; 2] {
    [format!("Spring sale, {whom}"), format!("Everything is 20% off until Sunday, {whom}.")]
}

/// An encoded record or body, with a blank for the time in each of its messages.
pub struct Parcel {
    bytes: Vec<u8>,
    blanks: Vec<usize>,
}

impl Parcel {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { blanks: memmem::find_iter(&bytes, BLANK).collect(), bytes }
    }

    /// Its blanks stay blank, so the sandbox takes no latency from it.
    pub fn leave_blank(&mut self) {
        self.blanks.clear();
    }

    pub fn stamped(&mut self) -> &[u8] {
        let time = (now().as_micros() as u64).to_string();
        for &blank in &self.blanks {
            self.bytes[blank..blank + BLANK.len()].copy_from_slice(time.as_bytes());
        }
        &self.bytes
    }
}

/// Posts the bodies as fast as they are taken, a few at a time.
pub fn post_all(client: &Client, path: &str, bodies: &mut [Parcel]) -> Result<()> {
    let post = |body: &mut Parcel| {
        let call = client.call("POST", path).header("content-type", "application/json");
        let reply = call.body(body.stamped()).reply();
        ensure!(reply.status / 100 == 2, "{path} answered {}: {}", reply.status, reply.text);
        Ok(())
    };
    thread::scope(|scope| {
        let shares = bodies.chunks_mut(bodies.len().div_ceil(CALLERS));
        let callers: Vec<_> =
            shares.map(|share| scope.spawn(|| share.iter_mut().try_for_each(post))).collect();
        callers.into_iter().try_for_each(|caller| caller.join().expect("a caller panicked"))
    })
}
