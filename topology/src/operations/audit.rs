//! Follows every request and every campaign's person from the log's own record of it to its
//! outcomes, and each of those to the receipts topic.

use std::{sync::Arc, thread, time::Duration};

use anyhow::Result;
use bellwire_connectors::{log::Topic, spill::Spill};
use bellwire_processors::{Account, Story, campaign::Campaign};
use bellwire_schemas::{
    Digest, Millis, Name, Receipt, Rejection, Report,
    operations::{AuditReport, AuditRequest, Gap, Missing},
};
use foldhash::{HashMap, HashSet};

use super::{
    dead,
    job::{self, Job, Progress},
    ledger::{Folio, Ledger, Place, Sheet, scan_outcomes, scan_since},
    originals::Originals,
};
use crate::{
    Front, FrontError,
    campaigns::chunks,
    front::from_log,
    mirror::Feed,
    plant::{Plant, uptime},
    receipts,
    scan::Scanner,
    topics::KEPT_FOR,
};

const DEFAULT_PERIOD: Duration = Duration::from_hours(24);
/// Time for what was taken in last to be sent, on a pipeline that keeps up.
const SETTLE_FOR: Duration = Duration::from_secs(2);
const RECEIPTS_PATIENCE: Duration = Duration::from_secs(10);
const MOST_NAMED: u64 = 100;

impl Front {
    pub async fn audit(&self, request: AuditRequest) -> Result<Job<AuditReport>, FrontError> {
        let (AuditRequest { since, until, campaign }, now) = (request, Millis::now());
        from_log(self.plant.mirror.catch_up(Feed::Commands)).await?;
        let all = self.plant.mirror.campaigns.read();
        let (since, until, campaigns) = match &campaign {
            Some(_) if since.or(until).is_some() => {
                return Err(Rejection::invalid("campaign", "give a campaign or a period").into());
            }
            Some(name) => {
                let found = all.named(name).cloned();
                let found = found.ok_or(Rejection::invalid("campaign", "there is no such one"))?;
                let began = found.taken_at().filter(|at| *at <= now);
                let began = began.ok_or(FrontError::Conflict("it has not started".into()))?;
                if now.since(began) > KEPT_FOR {
                    return Err(FrontError::Conflict("the log keeps outcomes for 7 days".into()));
                }
                (began, now, vec![found])
            }
            None => {
                let until = until.map_or(now, |until| until.min(now));
                let since = since.unwrap_or(until - DEFAULT_PERIOD).max(now - KEPT_FOR);
                if since > until {
                    let problem = "must not be after until, which must be within the last 7 days";
                    return Err(Rejection::invalid("since", problem).into());
                }
                let within =
                    |it: &&Arc<Campaign>| (Some(since)..=Some(until)).contains(&it.taken_at());
                (since, until, all.all().filter(within).cloned().collect())
            }
        };
        let report = AuditReport { since, until, ..AuditReport::default() };
        Ok(job::start(&self.plant, report, move |plant, progress| {
            thread::sleep((until + SETTLE_FOR).since(Millis::now()));
            let mut audit = Audit {
                plant,
                progress,
                ledger: Ledger::new(plant)?,
                at_hand: None,
                expected: event_ids(plant)?,
                now: Millis::now(),
            };
            audit.run(&campaigns, campaign.is_none())
        }))
    }
}

/// Bucketed by their first byte.
fn event_ids(plant: &Plant) -> Result<Spill> {
    Spill::new(&plant.settings.data_dir, 256)
}

fn note_event(spill: &mut Spill, Digest(id): Digest) -> Result<()> {
    spill.push(id[0].into(), &id)
}

fn take_events(spill: &mut Spill, bucket: usize) -> Result<HashSet<Digest>> {
    Ok(spill.take(bucket)?.as_chunks().0.iter().copied().map(Digest).collect())
}

struct Audit<'a> {
    plant: &'a Plant,
    progress: &'a mut Progress<AuditReport>,
    ledger: Ledger,
    at_hand: Option<(Folio, Sheet)>,
    expected: Spill,
    now: Millis,
}

impl Audit<'_> {
    fn run(&mut self, campaigns: &[Arc<Campaign>], with_requests: bool) -> Result<()> {
        let (plant, AuditReport { since, until, .. }) = (self.plant, self.progress.report.clone());
        let (scanner, mut last_read) = (&mut Scanner::new(&*plant.log)?, HashMap::default());
        scan_outcomes((plant, scanner), since, |at, reports| {
            last_read.insert((at.topic, at.partition), at.offset);
            for report in reports {
                let wanted = Place::of(plant, &report.subject).filter(|place| match place {
                    Place::Audience { campaign } => campaigns.iter().any(|it| it.id == *campaign),
                    Place::Requests(_) | Place::Digests => with_requests,
                });
                wanted.map_or(Ok(()), |place| self.ledger.add(place, report))?;
            }
            self.progress.tick()
        })?;
        if with_requests {
            scan_since((plant, scanner), (&plant.topics.dead, 0), since, |_, letter| {
                dead::source(&letter).map_or(Ok(()), |from| self.ledger.add_dead_letter(from))
            })?;
            self.follow_requests(scanner, (since, until))?;
            self.follow_digests((since, until))?;
        }
        for campaign in campaigns {
            self.follow_campaign(scanner, campaign)?;
        }
        self.await_receipts(&last_read)?;
        self.find_receipts(scanner, since)
    }

    fn reports(
        &mut self,
        place: &Place,
        partition: u32,
        offset: u64,
    ) -> Result<Option<Vec<Report>>> {
        let folio = Folio::holding(place.clone(), partition, offset);
        if self.at_hand.as_ref().is_none_or(|(held, _)| *held != folio) {
            self.at_hand = None;
            self.at_hand = Some((folio.clone(), self.ledger.sheet(&folio)?));
        }
        self.progress.tick()?;
        Ok(self.at_hand.as_mut().and_then(|(_, sheet)| sheet.remove(&offset)))
    }

    fn follow_requests(&mut self, scanner: &mut Scanner, period: (Millis, Millis)) -> Result<()> {
        let (plant, mut originals) = (self.plant, Originals::new(self.plant));
        for (topic, ..) in plant.topics.sends() {
            let place = Place::Requests(topic.clone());
            for partition in 0..plant.topics.partitions {
                scan_since((plant, scanner), (topic, partition), period.0, |offset, record| {
                    if !(period.0..=period.1).contains(&record.timestamp) {
                        return self.progress.tick();
                    }
                    self.progress.report.taken_in += 1;
                    let Some(reports) = self.reports(&place, partition, offset)? else {
                        if self.count_gap(Gap::NoOutcome) {
                            let claim = originals.claim(record.bytes())?;
                            let names = claim.map(|it| (it.service, it.id)).unwrap_or_default();
                            self.name(Gap::NoOutcome, names, None, (&place, partition, offset));
                        }
                        return Ok(());
                    };
                    self.progress.report.dead_letters += u64::from(reports.is_empty());
                    Story::of(&reports).accounts().try_for_each(|it| self.judge(it))
                })?;
            }
        }
        Ok(())
    }

    /// An event that went into a digest is accounted for only if the digest is.
    fn follow_digests(&mut self, (since, until): (Millis, Millis)) -> Result<()> {
        for folio in self.ledger.folios().iter().filter(|it| it.place == Place::Digests) {
            for reports in self.ledger.sheet(folio)?.values() {
                for account in Story::of(reports).accounts() {
                    if (since..=until).contains(&account.subject().taken_at) {
                        self.progress.report.taken_in += 1;
                        self.judge(account)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn follow_campaign(&mut self, scanner: &mut Scanner, campaign: &Campaign) -> Result<()> {
        let (plant, place) = (self.plant, Place::Audience { campaign: campaign.id });
        let Some(audience) = &campaign.audience else { return Ok(()) };
        let mut people = 0;
        for partition in 0..plant.topics.partitions {
            chunks::scan(plant, scanner, (audience, partition), |offset, members| {
                let reports = self.reports(&place, partition, offset)?.unwrap_or_default();
                let story = Story::of(&reports);
                people += members.len() as u64;
                for (seat, member) in (0..).zip(members) {
                    if let Some(account) = story.account(seat) {
                        self.judge(account)?;
                    } else if self.count_gap(Gap::NoOutcome) {
                        let names = (campaign.spec.service.clone(), campaign.name.clone());
                        let at = (&place, partition, offset);
                        self.name(Gap::NoOutcome, names, member.person.user.as_ref(), at);
                    }
                }
                Ok(())
            })?;
        }
        let staged = audience.report.people;
        anyhow::ensure!(
            people == staged,
            "{} staged {staged}, and the log has {people}",
            campaign.name
        );
        self.progress.report.taken_in += people;
        Ok(())
    }

    fn judge(&mut self, account: Account) -> Result<()> {
        match account.verdict(self.now) {
            Ok(status) => *self.progress.report.by_status.entry(status).or_default() += 1,
            Err(gap) if self.count_gap(gap) => self.name_account(gap, account),
            Err(_) => {}
        }
        account.receipts().try_for_each(|id| note_event(&mut self.expected, id))
    }

    /// Says whether it is among those to name.
    fn count_gap(&mut self, gap: Gap) -> bool {
        let count = self.progress.report.missing.entry(gap).or_default();
        *count += 1;
        *count <= MOST_NAMED
    }

    fn name_account(&mut self, gap: Gap, account: Account) {
        let subject = account.subject();
        let place = Place::of(self.plant, subject).unwrap_or(Place::Digests);
        let at = (&place, subject.origin.partition, subject.origin.offset);
        self.name(gap, (subject.service.clone(), subject.id.clone()), account.user(), at);
    }

    fn name(
        &mut self,
        gap: Gap,
        (service, id): (Name, Name),
        user: Option<&Name>,
        (place, partition, offset): (&Place, u32, u64),
    ) {
        let topic = match place {
            Place::Requests(topic) => Some(topic.to_string()),
            Place::Audience { .. } => Some(self.plant.topics.audiences.to_string()),
            Place::Digests => None,
        };
        let user = self.plant.unless_erased(user);
        let missing = Missing { gap, service, id, user, topic, partition, offset };
        self.progress.report.named.push(missing);
    }

    /// Gives the receipts stage a while to reach the last outcomes that were read.
    fn await_receipts(&mut self, last_read: &HashMap<(Topic, u32), u64>) -> Result<()> {
        let (topics, began) = (&self.plant.topics, uptime());
        while uptime() < began + RECEIPTS_PATIENCE {
            let unread =
                self.plant.log.unread(receipts::GROUP, &topics.outcomes, topics.partitions)?;
            let mut behind = unread.into_iter().filter(|it| {
                last_read.get(&(it.topic.clone(), it.partition)) >= Some(&it.offsets.start)
            });
            if behind.next().is_none() {
                break;
            }
            self.progress.tick()?;
            thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }

    fn find_receipts(&mut self, scanner: &mut Scanner, since: Millis) -> Result<()> {
        let (plant, mut found) = (self.plant, event_ids(self.plant)?);
        for partition in 0..plant.topics.partitions {
            scan_since(
                (plant, scanner),
                (&plant.topics.receipts, partition),
                since,
                |_, record| {
                    self.progress.tick()?;
                    Receipt::event_id_in(record.bytes())
                        .map_or(Ok(()), |it| note_event(&mut found, it))
                },
            )?;
        }
        let mut to_name = HashSet::default();
        for bucket in 0..256 {
            let found = take_events(&mut found, bucket)?;
            for id in take_events(&mut self.expected, bucket)? {
                if found.contains(&id) {
                    self.progress.report.receipts += 1;
                } else if self.count_gap(Gap::NoReceipt) {
                    to_name.insert(id);
                }
            }
            self.progress.tick()?;
        }
        for folio in self.ledger.folios() {
            if to_name.is_empty() {
                break;
            }
            for reports in self.ledger.sheet(&folio)?.values() {
                for account in Story::of(reports).accounts() {
                    if account.receipts().filter(|id| to_name.remove(id)).count() > 0 {
                        self.name_account(Gap::NoReceipt, account);
                    }
                }
            }
            self.progress.tick()?;
        }
        Ok(())
    }
}
