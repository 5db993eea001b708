//! Turns rows into a staged audience. It blocks, so it runs on a thread of its own.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result};
use bellwire_connectors::log::Outgoing;
use bellwire_processors::{Pick, Plan, ScopeCache, Selector, Wording, campaign::Campaign};
use bellwire_schemas::{
    BadRow, Batch, Channel, ChannelChoice, Millis, Name, Person, Reason, Rejection, Row,
    address::Address,
    campaign::{Action, Audience, Cohort, Member, StagingReport},
    check_name,
};
use futures_util::future::BoxFuture;

use super::{chunks, command, sorter::Sorter};
use crate::{FrontError, contacts::Unresolved, plant::Plant, scan::Scanner};

const BAD_ROWS_KEPT: usize = 100;
const MOST_VARIABLES: usize = 256;
/// About one request to the broker: the client spins while a partition has more than that waiting.
const WRITE_BYTES: usize = 192 << 10;
/// People whose providers make a rarer mix than these share the last cohort.
const MOST_COHORTS: usize = 16;

pub struct Stager {
    plant: Arc<Plant>,
    campaign: Arc<Campaign>,
    channels: Vec<ChannelChoice>,
    sorter: Sorter,
    unresolved: Unresolved,
    report: StagingReport,
}

impl Stager {
    pub fn new(plant: Arc<Plant>, campaign: Arc<Campaign>) -> Result<Self> {
        let sorter = Sorter::new(&plant.settings.data_dir, plant.topics.partitions)?;
        let unresolved = Unresolved::new(&plant.settings.data_dir)?;
        let channels = campaign.plan(&plant.rules())?.channels;
        Ok(Self { plant, campaign, channels, sorter, unresolved, report: StagingReport::default() })
    }

    /// Stages a campaign's audience again, with today's contacts.
    pub fn refresh(
        plant: Arc<Plant>,
        campaign: Arc<Campaign>,
        old: &Audience,
    ) -> Result<(), FrontError> {
        let known_at = campaign.created.at;
        let mut stager = Self::new(plant.clone(), campaign)?;
        let StagingReport { rows, bad, bad_rows, variables, .. } = old.report.clone();
        stager.report =
            StagingReport { rows, bad, bad_rows, variables, ..StagingReport::default() };
        let mut scanner = Scanner::new(&*plant.log)?;
        for partition in 0..plant.topics.partitions {
            chunks::scan(&plant, &mut scanner, (old, partition), |_, members| {
                let is_erased =
                    |user: &Name| plant.mirror.suppressions.read().erased_since(user, known_at);
                let mut kept = members
                    .into_iter()
                    .filter(|it| !it.person.user.as_ref().is_some_and(is_erased));
                kept.try_for_each(|member| stager.add(member))
            })?;
        }
        stager.finish()
    }

    pub fn add_row(&mut self, Row { place, mut to, vars }: Row) -> Result<()> {
        // A bad cell in a column that nothing will be sent to must not cost the person their message.
        for (channel, cell) in [(Channel::Sms, &mut to.sms), (Channel::Email, &mut to.email)] {
            let unused = || !self.channels.iter().any(|choice| choice.covers(channel));
            cell.take_if(|text| unused() && Address::parse(channel, text.clone()).is_err());
        }
        match Person::new(to) {
            Ok(person) => {
                self.report.rows += 1;
                self.count_variables(&vars);
                self.add(Member { from_contacts: person.endpoints.is_empty(), person, vars })
            }
            Err(why) => {
                let Rejection { field, problem, .. } = why.within_to();
                self.add_bad(&BadRow { place, field, problem });
                Ok(())
            }
        }
    }

    fn count_variables(&mut self, vars: &[(Name, String)]) {
        let counts = &mut self.report.variables;
        for (name, _) in vars {
            if let Some(count) = counts.get_mut(name) {
                *count += 1;
            } else if counts.len() < MOST_VARIABLES && check_name("", name).is_ok() {
                counts.insert(name.clone(), 1);
            }
        }
    }

    pub fn add_bad(&mut self, row: &BadRow) {
        self.report.rows += 1;
        self.report.bad += 1;
        if self.report.bad_rows.len() < BAD_ROWS_KEPT {
            let text = row.to_string();
            self.report.bad_rows.push(text[..text.floor_char_boundary(500)].to_owned());
        }
    }

    fn add(&mut self, member: Member) -> Result<()> {
        if member.from_contacts {
            self.report.from_contacts += 1;
            return self.unresolved.add(member);
        }
        self.sorter.add(&member, &self.plant.mirror.suppressions.read())
    }

    /// Only when this succeeds does the campaign have an audience.
    pub fn finish(mut self) -> Result<(), FrontError> {
        if self.report.rows == self.report.bad {
            let why = self
                .report
                .bad_rows
                .first()
                .map(|row| format!(", since every row is bad. The first is {row}"));
            let problem = format_args!("nobody is in it{}", why.unwrap_or_default());
            return Err(Rejection::invalid("audience", problem).into());
        }
        let staged_at = Millis::now();
        self.unresolved.resolve(&self.plant, |member| {
            self.sorter.add(member, &self.plant.mirror.suppressions.read())
        })?;
        let Self { plant, campaign, sorter, report, .. } = self;
        let act = |action| {
            plant.runtime.block_on(command(&plant, campaign.id, &campaign.created.by, action))
        };

        let (id, (rows, bytes)) = (fastrand::u64(..), sorter.heaviest());
        let chunks =
            (rows / Batch::MOST_RECIPIENTS + bytes / Batch::MOST_BYTES + MOST_COHORTS) as u32;
        act(Action::Reserve { audience: id, chunks })?;

        let rules = plant.rules();
        let plan = campaign.plan(&rules)?;
        let mut writer = Writer {
            plant: &plant,
            wording: bellwire_processors::Writer::new(&plan, &rules)?
                .filter(|_| plan.wording != Wording::Literal),
            plan: &plan,
            scopes: ScopeCache::default(),
            picks: Vec::new(),
            audience: Audience { id, staged_at, cohorts: Vec::new(), report },
            partition: 0,
            numbered: 0,
            filling: BTreeMap::new(),
            full: Vec::new(),
            writing: None,
        };
        sorter.finish(|partition, member| writer.add(partition, member))?;
        act(Action::Staged(writer.finish()?.into())).map(drop)
    }
}

/// The cohort and partition of each record of a write.
type Write = (Vec<(u8, u32)>, BoxFuture<'static, Result<Vec<u64>>>);

/// Sorts people into cohorts, counts them, and writes their chunks.
struct Writer<'a> {
    plant: &'a Plant,
    plan: &'a Plan,
    wording: Option<bellwire_processors::Writer<'a>>,
    scopes: ScopeCache,
    picks: Vec<Pick>,
    audience: Audience,
    partition: u32,
    /// Chunks so far in this partition.
    numbered: u32,
    /// By cohort, with their size.
    filling: BTreeMap<u8, (Vec<Member>, usize)>,
    full: Vec<(u8, Outgoing)>,
    writing: Option<Write>,
}

impl Writer<'_> {
    fn add(&mut self, partition: u32, member: Member) -> Result<()> {
        if partition != self.partition {
            self.close_partition()?;
            self.partition = partition;
        }
        let cohort = self.classify(&member);
        let (members, bytes) = self.filling.entry(cohort).or_default();
        *bytes += member.size();
        members.push(member);
        if members.len() == Batch::MOST_RECIPIENTS || *bytes >= Batch::MOST_BYTES {
            self.close_chunk(cohort)?;
        }
        Ok(())
    }

    fn classify(&mut self, member: &Member) -> u8 {
        let (directory, suppressions) =
            (&self.plant.directory, self.plant.mirror.suppressions.read());
        Selector {
            directory,
            suppressions: &suppressions,
            scopes: &mut self.scopes,
            now: self.audience.staged_at,
        }
        .select(self.plan, &member.person, &mut self.picks);

        let Audience { report, cohorts, .. } = &mut self.audience;
        let opted_out = self
            .picks
            .iter()
            .any(|it| matches!(it.blocked, Some(Reason::OptedOut | Reason::SmsStop)));
        self.picks.retain(|pick| pick.blocked.is_none());
        report.people += 1;
        match (self.picks.is_empty(), opted_out) {
            (false, _) => {
                report.reachable += 1;
                *report
                    .by_time_zone
                    .entry(member.person.time_zone.clone().unwrap_or_default())
                    .or_default() += 1;
            }
            (true, true) => report.opted_out += 1,
            (true, false) => report.unreachable += 1,
        }
        if let Some((writer, pick)) = self.wording.as_ref().zip(self.picks.first())
            && let Err(why) = writer.write(pick.target.channel, &member.person, &member.vars)
        {
            *report.unrenderable.entry(why.to_string()).or_default() += 1;
        }
        for Pick { target, .. } in &self.picks {
            *report.by_channel.entry(target.channel).or_default() += 1;
            *report.by_provider.entry(target.provider.clone()).or_default() += 1;
        }

        self.picks.sort_by(|a, b| a.target.provider.cmp(&b.target.provider));
        self.picks.dedup_by(|a, b| a.target.provider == b.target.provider);
        let providers = self.picks.iter().map(|pick| &pick.target.provider);
        let known = cohorts.iter().position(|cohort| cohort.providers.iter().eq(providers.clone()));
        if known.is_none() && cohorts.len() < MOST_COHORTS {
            let offsets = vec![0..0; self.plant.topics.partitions as usize];
            cohorts.push(Cohort { providers: providers.cloned().collect(), offsets });
        }
        known.unwrap_or(cohorts.len() - 1) as u8
    }

    fn close_chunk(&mut self, cohort: u8) -> Result<()> {
        let (members, _) = self.filling.remove(&cohort).unwrap_or_default();
        let record = chunks::record(self.audience.id, self.numbered, cohort, &members);
        self.numbered += 1;
        let topic = self.plant.topics.audiences.clone();
        self.full.push((cohort, Outgoing { topic, partition: self.partition, record }));
        let bytes: usize = self.full.iter().map(|(_, chunk)| chunk.record.bytes().len()).sum();
        if bytes >= WRITE_BYTES { self.write() } else { Ok(()) }
    }

    fn close_partition(&mut self) -> Result<()> {
        while let Some((&cohort, _)) = self.filling.first_key_value() {
            self.close_chunk(cohort)?;
        }
        self.numbered = 0;
        Ok(())
    }

    /// Waits for the last write, and starts the next.
    fn write(&mut self) -> Result<()> {
        if let Some((places, written)) = self.writing.take() {
            let offsets = self.plant.runtime.block_on(written).context("writing the audience")?;
            for ((cohort, partition), offset) in places.into_iter().zip(offsets) {
                let span =
                    &mut self.audience.cohorts[usize::from(cohort)].offsets[partition as usize];
                *span = if span.is_empty() {
                    offset..offset + 1
                } else {
                    span.start.min(offset)..span.end.max(offset + 1)
                };
            }
        }
        if !self.full.is_empty() {
            let (places, records) =
                self.full.drain(..).map(|(cohort, it)| ((cohort, it.partition), it)).unzip();
            self.writing = Some((places, self.plant.log.append(records)));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Audience> {
        self.close_partition()?;
        while self.writing.is_some() || !self.full.is_empty() {
            self.write()?;
        }
        let report = &mut self.audience.report;
        report.repeated = report.rows - report.bad - report.people;
        Ok(self.audience)
    }
}
