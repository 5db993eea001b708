//! What the stand-ins received: a bounded list of requests, and counters.

mod tally;

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

pub(crate) use tally::Tally;
pub use tally::{CallbackCounters, Counters, Curve, Latency, ProviderCounters};

use crate::{Provider, form::Form};

const MAX_ENTRIES: usize = 200_000;
const MAX_TEXT_BYTES: usize = 128 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Received {
    /// Counts from 1, and goes on counting after a reset.
    pub sequence: u64,
    pub provider: Provider,
    /// Empty if the request was refused before its address was read.
    pub address: String,
    /// All but `authorization`.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// SNS's `Message`, Twilio's `Body`, or the decrypted Web Push message.
    pub content: Option<String>,
    #[serde(default)]
    pub(crate) accepted: bool,
    pub outcome: Outcome,
    /// Set when the outcome is `answered`, as is `reply`.
    pub status: Option<u16>,
    pub reply: Option<String>,
    /// The id that the provider gave the message. FCM's is in `reply`.
    pub reply_id: Option<String>,
    pub connection: u64,
    /// The `iat` of the APNs provider token, or when the OAuth token was issued, in epoch seconds.
    pub token_issued_at: Option<i64>,
    /// The provider's clock, offset included, in epoch seconds.
    pub clock: i64,
    /// The real time, in epoch microseconds.
    pub arrived_at_us: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Answered,
    Ignored,
    Reset,
    /// Its connection was closed.
    Dropped,
    /// The client was told, by GOAWAY or REFUSED_STREAM, that it may send the request again.
    Unprocessed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// Lists requests with a higher sequence number.
    pub after: u64,
    pub provider: Option<Provider>,
    pub address: Option<String>,
    /// Default: all in Rust, 1,000 over HTTP.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    pub requests: Vec<Received>,
    /// The `after` that continues from here.
    pub next: u64,
    /// How many old requests have been forgotten to make room, since the last reset.
    pub evicted: u64,
}

#[derive(Default)]
pub(crate) struct Log {
    entries: VecDeque<Received>,
    text_bytes: usize,
    last_sequence: u64,
    evicted: u64,
}

impl Received {
    pub fn accepted(&self) -> bool {
        self.accepted
    }

    /// A field of a form body, as SNS and Twilio are sent.
    pub fn field(&self, name: &str) -> Option<String> {
        Form::parse(self.body.as_bytes()).get(name).map(String::from)
    }

    fn text_bytes(&self) -> usize {
        let headers: usize =
            self.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        let optional: usize = self.reply.iter().chain(&self.content).map(String::len).sum();
        headers + self.address.len() + self.body.len() + optional
    }
}

impl Log {
    /// Gives the entry its sequence number.
    pub fn push(&mut self, entry: Received) {
        self.last_sequence += 1;
        self.text_bytes += entry.text_bytes();
        self.entries.push_back(Received { sequence: self.last_sequence, ..entry });
        while (self.entries.len() > MAX_ENTRIES || self.text_bytes > MAX_TEXT_BYTES)
            && let Some(oldest) = self.entries.pop_front()
        {
            self.text_bytes -= oldest.text_bytes();
            self.evicted += 1;
        }
    }

    pub fn page(&self, filter: &Filter) -> Page {
        let start = self.entries.partition_point(|entry| entry.sequence <= filter.after);
        let requests: Vec<Received> = self
            .entries
            .range(start..)
            .filter(|entry| filter.provider.is_none_or(|provider| provider == entry.provider))
            .filter(|entry| filter.address.as_ref().is_none_or(|address| *address == entry.address))
            .take(filter.limit.unwrap_or(usize::MAX))
            .cloned()
            .collect();
        let next = requests.last().map_or(filter.after, |last| last.sequence);
        Page { requests, next, evicted: self.evicted }
    }

    pub fn clear(&mut self) {
        *self = Self { last_sequence: self.last_sequence, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_requests_make_room() {
        let entry = serde_json::json!({
            "sequence": 0, "provider": "apns", "address": "", "headers": {}, "body": "", "outcome": "ignored",
            "connection": 1, "clock": 0, "arrived_at_us": 0,
        });
        let entry: Received = serde_json::from_value(entry).unwrap();
        let mut log = Log::default();
        (0..MAX_ENTRIES + 5).for_each(|_| log.push(entry.clone()));
        let page = log.page(&Filter { limit: Some(2), ..Filter::default() });
        assert_eq!((page.requests[0].sequence, page.next, page.evicted), (6, 7, 5));
    }
}
