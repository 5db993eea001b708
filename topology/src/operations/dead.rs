//! Lists dead letters, and puts them back on the topics that they came from.

use std::ops::Range;

use anyhow::Result;
use bellwire_connectors::log::{Outgoing, Position, Record};
use bellwire_schemas::{
    Command, Millis, Name, Rate, Reason, Rejection,
    campaign::Act,
    operations::{DeadLetter, DeadPage, OpenedLetter, RequeueReport, RequeueRequest},
};

use super::job::{self, Job, Progress};
use crate::{
    Front, FrontError,
    front::{blocking, from_log},
    mirror::Feed,
    plant::Plant,
    scan::Scanner,
};

/// Offsets looked at for one page, in the first step and in the last.
const STRIDES: [u64; 3] = [1000, 10_000, 100_000];
const REQUEUE_RATE: Rate = Rate::per_second(1000.0);
const REQUEUED_AT_ONCE: (usize, usize) = (1000, 8 << 20);

#[derive(Clone, Copy, Debug, Default)]
pub struct DeadFilter {
    pub before: Option<u64>,
    pub reason: Option<Reason>,
    pub limit: usize,
}

fn header<T: std::str::FromStr>(letter: &Record, name: &str) -> Option<T> {
    letter.header(&format!("bellwire.{name}"))?.parse().ok()
}

pub fn source(letter: &Record) -> Option<Position> {
    let topic = header::<String>(letter, "topic")?.into();
    Some(Position {
        topic,
        partition: header(letter, "partition")?,
        offset: header(letter, "offset")?,
    })
}

/// Skips whatever Bellwire did not write there.
fn scan(
    (plant, scanner): (&Plant, &mut Scanner),
    numbers: Range<u64>,
    mut visit: impl FnMut(DeadLetter, Record) -> Result<()>,
) -> Result<()> {
    let kept = plant.log.bounds(&plant.topics.dead, 0)?;
    let numbers = numbers.start.max(kept.start)..numbers.end.min(kept.end);
    scanner.scan((&plant.topics.dead, 0), numbers, |number, record| {
        let Some((from, reason)) = source(&record).zip(header(&record, "reason")) else {
            return Ok(());
        };
        let letter = DeadLetter {
            number,
            at: record.timestamp,
            reason,
            detail: header(&record, "detail").unwrap_or_default(),
            topic: from.topic.to_string(),
            partition: from.partition,
            offset: from.offset,
            bytes: record.bytes().len(),
            cut: header::<u64>(&record, "cut_from").is_some(),
            requeued: plant.mirror.controls.read().is_requeued(number),
        };
        visit(letter, record)
    })
}

impl Front {
    pub async fn dead_letters(&self, filter: DeadFilter) -> Result<DeadPage, FrontError> {
        from_log(self.plant.mirror.catch_up(Feed::Commands)).await?;
        let (plant, DeadFilter { before, reason, limit }) = (self.plant.clone(), filter);
        blocking(move || {
            let (kept, scanner) =
                (plant.log.bounds(&plant.topics.dead, 0)?, &mut Scanner::new(&*plant.log)?);
            let (mut end, mut letters) = (kept.end.min(before.unwrap_or(u64::MAX)), Vec::new());
            for stride in STRIDES {
                let (start, mut found) = (end.saturating_sub(stride), Vec::new());
                scan((&plant, scanner), start..end, |letter, _| {
                    found.extend(Some(letter).filter(|it| reason.is_none_or(|r| it.reason == r)));
                    Ok(())
                })?;
                letters.extend(found.into_iter().rev());
                end = start;
                if let Some(left_out) = letters.get(limit) {
                    end = left_out.number + 1;
                    break;
                }
            }
            letters.truncate(limit);
            Ok(DeadPage { letters, next: Some(end).filter(|end| *end > kept.start) })
        })
        .await
    }

    pub async fn dead_letter(&self, number: u64) -> Result<Option<OpenedLetter>, FrontError> {
        let plant = self.plant.clone();
        blocking(move || {
            let (mut found, scanner) = (None, &mut Scanner::new(&*plant.log)?);
            scan((&plant, scanner), number..number.saturating_add(1), |letter, record| {
                let text = String::from_utf8_lossy(record.bytes()).into_owned();
                found = Some(OpenedLetter { letter, text, hex: hex::encode(record.bytes()) });
                Ok(())
            })?;
            Ok(found)
        })
        .await
    }

    pub async fn requeue(
        &self,
        request: RequeueRequest,
        by: Name,
    ) -> Result<Job<RequeueReport>, FrontError> {
        let RequeueRequest { mut letters, all, reason, since } = request;
        if all != letters.is_empty() {
            return Err(Rejection::invalid("letters", "give either these or \"all\": true").into());
        }
        from_log(self.plant.mirror.catch_up(Feed::Commands)).await?;
        letters.sort_unstable();
        letters.dedup();
        Ok(job::start(&self.plant, RequeueReport::default(), move |plant, progress| {
            let first = letters.first().copied().unwrap_or(0);
            let numbers = first..letters.last().map_or(u64::MAX, |last| last.saturating_add(1));
            let mut requeuer = Requeuer { plant, progress, by, lot: Vec::new(), bytes: 0 };
            scan((plant, &mut Scanner::new(&*plant.log)?), numbers, |letter, record| {
                let named = letters.binary_search(&letter.number).map(|it| letters.remove(it));
                let wanted = (all || named.is_ok())
                    && reason.is_none_or(|reason| letter.reason == reason)
                    && Some(letter.at) >= since;
                if wanted { requeuer.add(&letter, record) } else { requeuer.progress.tick() }
            })?;
            requeuer.finish()?;
            let requeued = progress.report.requeued;
            anyhow::ensure!(
                letters.is_empty(),
                "no such dead letters: {letters:?}; {requeued} others were requeued"
            );
            Ok(())
        }))
    }
}

struct Requeuer<'a> {
    plant: &'a Plant,
    progress: &'a mut Progress<RequeueReport>,
    by: Name,
    lot: Vec<(u64, Outgoing)>,
    bytes: usize,
}

impl Requeuer<'_> {
    fn add(&mut self, letter: &DeadLetter, record: Record) -> Result<()> {
        let (topics, report) = (&self.plant.topics, &mut self.progress.report);
        let inlets = topics.callbacks.values().map(|inlet| &inlet.topic).chain([&topics.contacts]);
        let mut public = topics.sends().map(|(topic, ..)| topic).chain(inlets);
        let topic = public.find(|topic| ***topic == *letter.topic);
        match topic.filter(|_| !letter.cut && letter.partition < topics.partitions) {
            _ if letter.requeued => report.already += 1,
            None => report.impossible += 1,
            Some(topic) => {
                // It keeps its time, so that its lifetime does not begin again.
                let timestamp = header(&record, "timestamp").map_or(letter.at, Millis);
                let record = Record { timestamp, headers: Vec::new(), ..record };
                let outgoing =
                    Outgoing { topic: topic.clone(), partition: letter.partition, record };
                self.bytes += letter.bytes;
                self.lot.push((letter.number, outgoing));
            }
        }
        let (most, most_bytes) = REQUEUED_AT_ONCE;
        if self.lot.len() >= most || self.bytes >= most_bytes { self.finish() } else { Ok(()) }
    }

    /// After a crash between its two writes they may be requeued again, which dedupe catches.
    fn finish(&mut self) -> Result<()> {
        let (numbers, records): (Vec<_>, _) = std::mem::take(&mut self.lot).into_iter().unzip();
        self.bytes = 0;
        if numbers.is_empty() {
            return Ok(());
        }
        self.progress.pace(numbers.len(), REQUEUE_RATE)?;
        let runs = numbers.chunk_by(|one, next| one + 1 == *next);
        let letters = runs.map(|run| run[0]..run[0] + run.len() as u64).collect();
        let act = Act { by: self.by.clone(), at: Millis::now(), nonce: 0 };
        self.plant.runtime.block_on(async {
            self.plant.log.append(records).await?;
            self.plant.mirror.command(&Command::Requeued { act, letters }).await
        })?;
        self.progress.report.requeued += numbers.len() as u64;
        Ok(())
    }
}
