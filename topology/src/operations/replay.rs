//! Finds in the log whom to send to again, and joins each with the original request or audience.

use std::{collections::BTreeMap, ops::RangeInclusive};

use anyhow::Result;
use bellwire_connectors::log::{Record, Topic};
use bellwire_processors::{Admitted, Arrival, Redo, Sieve, Story, admit};
use bellwire_schemas::{
    Millis, Name, Rate, Rejection, Status, Subject,
    operations::{ReplayReport, ReplayRequest, Skip},
};

use super::{
    job::{self, Job},
    ledger::{Folio, Ledger, Place, Sheet, scan_outcomes},
    originals::Originals,
    resend::{Candidate, Resender},
};
use crate::{
    Front, FrontError, campaigns::chunks, front::from_log, mirror::Feed, plant::Plant,
    route::vouch, scan::Scanner,
};

const GENTLE: Rate = Rate::per_second(1000.0);
const MOST_LISTED: u16 = 1000;

/// A request, checked.
struct Selection {
    sieve: Sieve,
    service: Option<Name>,
    place: Option<Place>,
    partition: Option<u32>,
    offsets: RangeInclusive<u64>,
    period: RangeInclusive<Millis>,
}

fn ensure(holds: bool, field: &str, problem: &str) -> Result<(), Rejection> {
    holds.then_some(()).ok_or_else(|| Rejection::invalid(field, problem))
}

fn send_topic(plant: &Plant, name: &str) -> Result<Topic, Rejection> {
    let has_prefix =
        |it: &str| plant.settings.kafka.iter().any(|kafka| kafka.full_name(it) == name);
    let mut topics = plant.topics.sends().map(|(topic, ..)| topic);
    let found = topics.find(|topic| ***topic == *name || has_prefix(topic));
    found.cloned().ok_or_else(|| Rejection::invalid("topic", "expected one such as send.normal"))
}

impl Selection {
    fn of(plant: &Plant, request: ReplayRequest) -> Result<Self, Rejection> {
        let ReplayRequest { status, reason, provider, service, partition, .. } = request;
        let ReplayRequest { topic, campaign, first_offset, last_offset, since, until, .. } =
            request;
        let known = provider.as_ref().is_none_or(|it| plant.settings.providers.contains_key(it));
        ensure(known, "provider", "there is no provider of that name")?;
        ensure(status.is_none_or(|it| it > Status::Accepted), "status", "those have been sent")?;
        ensure(topic.is_none() || campaign.is_none(), "campaign", "give a campaign or a topic")?;
        ensure(partition.is_none() || topic.is_some(), "topic", "required with a partition")?;
        let exists = partition.is_none_or(|it| it < plant.topics.partitions);
        ensure(exists, "partition", "the topic has no such one")?;
        let by_offset = first_offset.or(last_offset).is_some();
        ensure(!by_offset || partition.is_some(), "partition", "required with offsets")?;

        let mut since = since.unwrap_or_default();
        let (offsets, until) = (
            first_offset.unwrap_or(0)..=last_offset.unwrap_or(u64::MAX),
            until.unwrap_or(Millis(i64::MAX)),
        );
        ensure(!offsets.is_empty(), "first_offset", "must not be after the last")?;
        ensure(since <= until, "since", "must not be after until")?;
        let mut place = topic.map(|it| send_topic(plant, &it)).transpose()?.map(Place::Requests);
        if let Some(name) = campaign {
            let campaign = plant.mirror.campaigns.read().named(&name).cloned();
            let campaign =
                campaign.ok_or(Rejection::invalid("campaign", "there is no such one"))?;
            since = since.max(campaign.taken_at().unwrap_or_else(Millis::now));
            place = Some(Place::Audience { campaign: campaign.id });
        }
        let sieve = Sieve { status, reason, provider };
        Ok(Self { sieve, service, place, partition, offsets, period: since..=until })
    }

    /// It goes only by what all the outcomes of one origin share.
    fn place_of(&self, plant: &Plant, subject: &Subject) -> Option<Place> {
        Place::of(plant, subject).filter(|place| {
            self.place.as_ref().is_none_or(|wanted| wanted == place)
                && self.service.as_ref().is_none_or(|service| *service == subject.service)
                && self.partition.is_none_or(|partition| partition == subject.origin.partition)
                && self.offsets.contains(&subject.origin.offset)
        })
    }
}

/// The request's own words, for the record.
fn describe(request: &ReplayRequest) -> String {
    let fields = serde_json::to_value(request).unwrap_or_default();
    let given = fields.as_object().into_iter().flatten();
    let given = given.filter(|(name, it)| !it.is_null() && !matches!(&***name, "list" | "execute"));
    given.fold("began a replay".into(), |words, (name, value)| format!("{words}, {name} {value}"))
}

impl Front {
    /// It reads the log and not the store, so it sees every outcome that has been committed.
    pub async fn replay(
        &self,
        request: ReplayRequest,
        by: Name,
    ) -> Result<Job<ReplayReport>, FrontError> {
        for feed in [Feed::Commands, Feed::OptOuts, Feed::DeadAddresses] {
            from_log(self.plant.mirror.catch_up(feed)).await?;
        }
        let (rate, listed) = (request.rate.unwrap_or(GENTLE), request.list.unwrap_or(20));
        ensure(listed <= MOST_LISTED, "list", "at most 1000")?;
        let selection = Selection::of(&self.plant, request.clone())?;
        if request.execute {
            self.note(by, describe(&request)).await?;
        }
        let report = ReplayReport { executed: request.execute, ..ReplayReport::default() };
        Ok(job::start(&self.plant, report, move |plant, progress| {
            let (mut scanner, mut ledger) = (Scanner::new(&*plant.log)?, Ledger::new(plant)?);
            scan_outcomes((plant, &mut scanner), *selection.period.start(), |_, reports| {
                for report in reports {
                    let place = selection.place_of(plant, &report.subject);
                    place.map_or(Ok(()), |place| ledger.add(place, report))?;
                }
                progress.tick()
            })?;
            let resender = Resender::new(plant, progress, rate, listed.into());
            let mut replay =
                Replay { plant, selection, originals: Originals::new(plant), resender };
            for folio in ledger.folios() {
                let wanted = replay.sift(ledger.sheet(&folio)?)?;
                replay.join(&mut scanner, &folio, wanted)?;
            }
            replay.resender.finish()
        }))
    }
}

/// By offset, each person's seat and user.
type Wanted = BTreeMap<u64, Vec<(u32, Option<Name>, Redo)>>;

struct Replay<'a> {
    plant: &'a Plant,
    selection: Selection,
    originals: Originals,
    resender: Resender<'a>,
}

impl Replay<'_> {
    fn sift(&mut self, sheet: Sheet) -> Result<Wanted> {
        let (mut wanted, Selection { sieve, period, .. }) = (Wanted::new(), &self.selection);
        for (offset, reports) in sheet {
            if !reports.iter().any(|report| period.contains(&report.subject.taken_at)) {
                continue;
            }
            for account in Story::of(&reports).accounts() {
                match sieve.sift(account) {
                    Some(Ok(redo)) => {
                        let person = (account.seat, account.user().cloned(), redo);
                        wanted.entry(offset).or_default().push(person);
                    }
                    Some(Err(skip)) => {
                        self.resender.count(account.subject(), account.user(), Some(skip));
                    }
                    None => {}
                }
            }
        }
        self.resender.progress.tick().map(|()| wanted)
    }

    fn join(&mut self, scanner: &mut Scanner, folio: &Folio, mut wanted: Wanted) -> Result<()> {
        let (Some(&first), Some(&last)) = (wanted.keys().next(), wanted.keys().last()) else {
            return Ok(());
        };
        let plant = self.plant;
        let topic = match &folio.place {
            Place::Requests(topic) => Some(topic),
            Place::Audience { .. } => Some(&plant.topics.audiences),
            Place::Digests => None,
        };
        if let Some(topic) = topic {
            let kept = plant.log.bounds(topic, folio.partition)?;
            let offsets = first.max(kept.start)..kept.end.min(last + 1);
            scanner.scan((topic, folio.partition), offsets, |offset, record| {
                match (wanted.remove(&offset), &folio.place) {
                    (None, _) => Ok(()),
                    (Some(people), Place::Audience { campaign }) => {
                        self.join_chunk(*campaign, &record, people)
                    }
                    (Some(people), _) => people.into_iter().try_for_each(|(_, user, redo)| {
                        let candidate = self.readmit(topic, &record, &redo.subject)?;
                        self.resender.offer(user, redo, candidate.map(Candidate::Request))
                    }),
                }
            })?;
        }
        let mut gone = wanted.into_values().flatten();
        gone.try_for_each(|(_, user, redo)| self.resender.offer(user, redo, Err(Skip::NoOriginal)))
    }

    /// By the rules as they are now, and with the lifetime that it had.
    fn readmit(
        &mut self,
        topic: &Topic,
        record: &Record,
        subject: &Subject,
    ) -> Result<Result<Admitted, Skip>> {
        let (topics, rules) = (&self.plant.topics, self.plant.rules());
        let owner = topics.sends().find(|(it, ..)| *it == topic).and_then(|(.., owner)| owner);
        let at = record.timestamp.min(subject.taken_at);
        let arrival = Arrival { origin: subject.origin, at, partitions: topics.partitions };
        let request = self.originals.read(record.bytes())?.and_then(|it| vouch(it, owner, &rules));
        let admitted = request.and_then(|it| admit(it, &rules, arrival));
        Ok(admitted.and_then(|it| it.try_wording(&rules).map(|()| it)).map_err(|_| Skip::Rejected))
    }

    fn join_chunk(
        &mut self,
        campaign: u64,
        record: &Record,
        people: Vec<(u32, Option<Name>, Redo)>,
    ) -> Result<()> {
        let campaign = self.plant.mirror.campaigns.read().get(campaign).cloned();
        let audience = campaign.as_ref().and_then(|it| it.audience.as_ref());
        let members = audience.map(|it| chunks::members(record, it.id, None)).transpose()?;
        let mut members = members.flatten().unwrap_or_default();
        let plan = campaign.ok_or(Skip::NoOriginal).and_then(|it| match it.cancelled_at {
            Some(_) => Err(Skip::Cancelled),
            None => it.plan(&self.plant.rules()).map_err(|_| Skip::Rejected),
        });
        for (seat, user, redo) in people {
            let candidate = plan.clone().and_then(|plan| {
                let member = members.get_mut(seat as usize).ok_or(Skip::NoOriginal)?;
                Ok(Candidate::Member(plan, seat, std::mem::take(member)))
            });
            self.resender.offer(user, redo, candidate)?;
        }
        Ok(())
    }
}
