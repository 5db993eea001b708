//! One provider's counters, cheap enough to keep for many millions of requests.

use std::{collections::BTreeMap, hash::BuildHasher, sync::LazyLock};

use foldhash::{HashSet, quality::FixedState};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::Provider;

const MAX_DISTINCT_ADDRESSES: u64 = 25_000_000;
/// One set of millions would stall every connection each time that it grew.
const ADDRESS_SHARDS: usize = 256;
/// Each look-up in so large a set waits for memory, and those made together wait together.
const FILED_AT_ONCE: usize = 256;
const CURVE_STEP_US: u64 = 10_000;
const SIX_HOURS_US: u64 = 6 * 3600 * 1_000_000;

static SENT_AT: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"sent_at_us"));

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub apns: ProviderCounters,
    pub fcm: ProviderCounters,
    pub sns: ProviderCounters,
    pub sqs: ProviderCounters,
    pub wns: ProviderCounters,
    pub smtp: ProviderCounters,
    pub twilio: ProviderCounters,
    pub webpush: ProviderCounters,
    pub webhook: ProviderCounters,
    /// Tokens that Google's endpoint issued.
    pub oauth_tokens: u64,
    /// Tokens that Microsoft's endpoints issued.
    pub wns_tokens: u64,
    pub callbacks: CallbackCounters,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallbackCounters {
    /// Scripted callbacks that were posted and answered with 2xx.
    pub acknowledged: u64,
    /// Scripted callbacks given up: refused, unanswered, not to loopback, or with no room to wait.
    pub failed: u64,
    /// Messages put on a queue, and those that a client has deleted.
    pub queued: u64,
    pub deleted: u64,
    /// Visits to a `SubscribeURL`.
    pub confirmations: u64,
    pub certificate_fetches: u64,
}

impl Counters {
    pub fn of(&self, provider: Provider) -> &ProviderCounters {
        let Self { apns, fcm, sns, sqs, wns, smtp, twilio, webpush, webhook, .. } = self;
        [apns, fcm, sns, sqs, wns, smtp, twilio, webpush, webhook][provider as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProviderCounters {
    pub requests: u64,
    /// Requests answered with success.
    pub accepted: u64,
    /// Accepted requests to an address not seen before.
    pub distinct_addresses: u64,
    /// Accepted requests to an address that already had one.
    pub repeated_addresses: u64,
    /// Connections attempted, whether or not their handshake succeeded.
    pub connections: u64,
    /// Streams over the limit. They are not read, so they are not among `requests`.
    pub refused_streams: u64,
    /// The most that one connection had open.
    pub peak_streams: u64,
    pub first_arrival_us: Option<u64>,
    pub last_arrival_us: Option<u64>,
    /// From `sent_at_us` to arrival, over the accepted payloads that carry it.
    pub latency: Option<Latency>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub count: u64,
    pub p50_us: u64,
    pub p95_us: u64,
    pub p99_us: u64,
    pub p999_us: u64,
    pub max_us: u64,
}

/// Accepted requests in each step of time since the provider's first request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    pub start_us: Option<u64>,
    pub step_us: u64,
    pub accepted: Vec<u32>,
}

pub(crate) struct Tally {
    pub counters: ProviderCounters,
    addresses: Vec<HashSet<u64>>,
    /// Accepted, and not yet counted as distinct or repeated.
    unfiled: Vec<u64>,
    curve: Vec<u32>,
    /// How many requests had each rounded latency.
    latencies_us: BTreeMap<u64, u64>,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            counters: ProviderCounters::default(),
            addresses: vec![HashSet::default(); ADDRESS_SHARDS],
            unfiled: Vec::new(),
            curve: Vec::new(),
            latencies_us: BTreeMap::new(),
        }
    }
}

impl Tally {
    pub fn count(&mut self, address: &str, body: &[u8], arrived_at_us: u64, accepted: bool) {
        let counters = &mut self.counters;
        counters.requests += 1;
        let start_us = *counters.first_arrival_us.get_or_insert(arrived_at_us);
        counters.last_arrival_us = counters.last_arrival_us.max(Some(arrived_at_us));
        if !accepted {
            return;
        }
        counters.accepted += 1;

        self.unfiled.push(FixedState::default().hash_one(address));
        if self.unfiled.len() == FILED_AT_ONCE {
            self.file_addresses();
        }

        let since_start_us = arrived_at_us.saturating_sub(start_us);
        if since_start_us < SIX_HOURS_US {
            let step = (since_start_us / CURVE_STEP_US) as usize;
            self.curve.resize(self.curve.len().max(step + 1), 0);
            self.curve[step] += 1;
        }
        if let Some(sent_at_us) = sent_at_us(body) {
            *self
                .latencies_us
                .entry(round_up(arrived_at_us.saturating_sub(sent_at_us)))
                .or_default() += 1;
        }
    }

    fn file_addresses(&mut self) {
        let counters = &mut self.counters;
        for hash in self.unfiled.drain(..) {
            let shard = &mut self.addresses[hash as usize % ADDRESS_SHARDS];
            let is_new = if counters.distinct_addresses < MAX_DISTINCT_ADDRESSES {
                shard.insert(hash)
            } else {
                !shard.contains(&hash)
            };
            counters.distinct_addresses += u64::from(is_new);
            counters.repeated_addresses += u64::from(!is_new);
        }
    }

    pub fn snapshot(&mut self) -> ProviderCounters {
        self.file_addresses();
        ProviderCounters { latency: self.latency(), ..self.counters.clone() }
    }

    fn latency(&self) -> Option<Latency> {
        let count: u64 = self.latencies_us.values().sum();
        let at = |per_mille: u64| {
            let mut seen = 0;
            self.latencies_us.iter().find_map(|(&latency_us, requests)| {
                seen += requests;
                (seen * 1000 >= count * per_mille).then_some(latency_us)
            })
        };
        Some(Latency {
            count,
            p50_us: at(500)?,
            p95_us: at(950)?,
            p99_us: at(990)?,
            p999_us: at(999)?,
            max_us: at(1000)?,
        })
    }

    pub fn curve(&self) -> Curve {
        Curve {
            start_us: self.counters.first_arrival_us,
            step_us: CURVE_STEP_US,
            accepted: self.curve.clone(),
        }
    }
}

/// Keeps eight significant bits, which adds under 1% and bounds the number of distinct values.
fn round_up(value: u64) -> u64 {
    value | (u64::MAX >> 8).unbounded_shr(value.leading_zeros())
}

/// Reads the digits after the name, whether they stand in JSON, in JSON within JSON, or in plain text.
fn sent_at_us(body: &[u8]) -> Option<u64> {
    let rest = &body[SENT_AT.find(body)? + SENT_AT.needle().len()..];
    let value = &rest[rest.iter().position(|byte| !br#""\:= "#.contains(byte))?..];
    let word = value.split(|byte| !byte.is_ascii_alphanumeric()).next()?;
    str::from_utf8(word).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_send_time_is_found_in_nested_json_and_in_text() {
        let bodies = [
            r#"{\"sent_at_us\":\"17\"}"#,
            "<a>sent_at_us=17</a>",
            "sent_at_us 17",
            "sent_at_us=3D17",
        ];
        assert_eq!(
            bodies.map(|body| sent_at_us(body.as_bytes())),
            [Some(17), Some(17), Some(17), None]
        );
    }

    #[test]
    fn only_accepted_requests_enter_the_addresses_curve_and_latency() {
        let mut tally = Tally::default();
        tally.count("a", br#"{"sent_at_us":"1"}"#, 1_000_000, false);
        tally.count("a", br#"{"sent_at_us":"1000400"}"#, 1_000_500, true);
        tally.count("a", br#"{"data":{"sent_at_us":"1024100"}}"#, 1_025_000, true);
        tally.count("b", br#"{"sent_at_us":"soon"}"#, 1_026_000, true);

        let counters = tally.snapshot();
        assert_eq!((counters.requests, counters.accepted), (4, 3));
        assert_eq!((counters.distinct_addresses, counters.repeated_addresses), (2, 1));
        assert_eq!(tally.curve().accepted, [1, 0, 2]);
        let latency = counters.latency.unwrap();
        assert_eq!((latency.count, latency.p50_us, latency.max_us), (2, 100, 903));
    }
}
