//! The records that the next commit will write.

use std::{collections::BTreeMap, sync::Arc};

use bellwire_connectors::log::{Outgoing, Position, Record, Topic};
use bellwire_processors::runs;
use bellwire_schemas::{
    Batch, Digest, Lane, Millis, Outcome, Reason, Rejection, Report, Signal, Subject, Suppression,
    SuppressionKind, internal,
};
use prometheus_client::metrics::counter::Counter;

use crate::topics::Topics;

/// A transaction this large still commits well within its timeout.
const FULL_BYTES: usize = 8 << 20;
const BYTES_PER_OUTCOME: usize = 128;
/// In memory, here and in the log's client. It is more than a receipt's own bytes.
const BYTES_PER_RECORD: usize = 320;
const LARGEST_DEAD_LETTER: usize = 2 << 20;

pub struct Outbox {
    topics: Arc<Topics>,
    records: Vec<Outgoing>,
    /// By lane and home partition.
    reports: BTreeMap<(Lane, u32), Vec<Report>>,
    bytes: usize,
    dead_letters: Counter,
}

impl Outbox {
    pub(super) fn new(topics: Arc<Topics>, dead_letters: Counter) -> Self {
        Self { topics, records: Vec::new(), reports: BTreeMap::new(), bytes: 0, dead_letters }
    }

    /// Gives the record's place among the offsets of the commit.
    pub fn push(&mut self, topic: &Topic, partition: u32, record: Record) -> usize {
        self.expect(record.bytes().len() + BYTES_PER_RECORD);
        self.records.push(Outgoing { topic: topic.clone(), partition, record });
        self.records.len() - 1
    }

    /// Counts bytes that the stage holds, and will add when it flushes.
    pub fn expect(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    pub fn report(&mut self, subject: &Subject, mut outcome: Outcome) {
        // Or the receipt would begin a new history for them.
        outcome.user.take_if(|_| outcome.reason == Some(Reason::Erased));
        self.bytes += BYTES_PER_OUTCOME;
        let reports = self.reports.entry((subject.lane, subject.home)).or_default();
        match reports.last_mut() {
            Some(last)
                if last.subject == *subject && last.outcomes.len() < Batch::MOST_RECIPIENTS =>
            {
                last.outcomes.push(outcome);
            }
            _ => reports.push(Report { subject: subject.clone(), outcomes: vec![outcome] }),
        }
    }

    pub fn signal(&mut self, signal: &Signal) {
        let record = Record::new(Some(signal.key().into()), Some(internal::encode(signal)));
        self.push(&self.topics.signals.clone(), 0, record);
    }

    /// Marks an address as dead or stopped since then, or with `None` lifts the mark.
    pub fn suppress(&mut self, kind: SuppressionKind, address: Digest, since: Option<Millis>) {
        let (topic, key) = match kind {
            SuppressionKind::Dead => (self.topics.dead_addresses.clone(), address),
            _ => (self.topics.opt_outs.clone(), kind.key(address)),
        };
        let mark = since.map(|at| internal::encode(&Suppression { kind, at }));
        self.push(&topic, 0, Record::new(Some(key.0.to_vec()), mark));
    }

    /// Keeps the key and the value as they came, and says in headers why and from where.
    pub fn dead_letter(&mut self, original: Record, from: &Position, why: &Rejection) {
        let mut record = Record::new(original.key, original.value);
        let mut header = |name: &str, value: String| {
            record.headers.push((format!("bellwire.{name}"), value.into()))
        };
        header("reason", why.reason.to_string());
        header("detail", why.to_string());
        header("topic", from.topic.to_string());
        header("partition", from.partition.to_string());
        header("offset", from.offset.to_string());
        header("timestamp", original.timestamp.0.to_string());
        // A record that compressed well can be larger than any that a broker takes back.
        for bytes in [&mut record.key, &mut record.value].into_iter().flatten() {
            if bytes.len() > LARGEST_DEAD_LETTER {
                header("cut_from", bytes.len().to_string());
                bytes.truncate(LARGEST_DEAD_LETTER);
            }
        }
        self.dead_letters.inc();
        self.push(&self.topics.dead.clone(), 0, record);
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.reports.is_empty()
    }

    pub(super) fn take(&mut self) -> Vec<Outgoing> {
        for ((lane, home), reports) in std::mem::take(&mut self.reports) {
            let topic = self.topics.outcomes[lane as usize].clone();
            for reports in runs(&reports, Batch::MOST_RECIPIENTS, |it| it.outcomes.len()) {
                self.push(&topic, home, Record::new(None, Some(internal::encode(reports))));
            }
        }
        self.bytes = 0;
        std::mem::take(&mut self.records)
    }
}
