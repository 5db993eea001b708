//! Turns rows into a staged audience. It blocks, so it runs on a thread of its own.

use std::sync::Arc;

use anyhow::Result;
use bellwire_processors::{Pick, Plan, ScopeCache, Selector, Wording, campaign::Campaign};
use bellwire_schemas::{
    BadRow, Batch, Channel, ChannelChoice, Millis, Name, Person, Reason, Rejection, Row,
    address::Address,
    campaign::{Action, Audience, Cohort, Member, StagingReport},
    check_name,
};

use super::{chunk_writer::ChunkWriter, chunks, command, sorter::Sorter};
use crate::{FrontError, contacts::Unresolved, plant::Plant, scan::Scanner};

const BAD_ROWS_KEPT: usize = 100;
const MOST_VARIABLES: usize = 256;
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
        let mut classifier = Classifier {
            plant: &plant,
            wording: bellwire_processors::Writer::new(&plan, &rules)?
                .filter(|_| plan.wording != Wording::Literal),
            plan: &plan,
            scopes: ScopeCache::default(),
            picks: Vec::new(),
            audience: Audience { id, staged_at, cohorts: Vec::new(), report },
        };
        let mut writer = ChunkWriter::new(&plant, id);
        sorter.finish(|partition, it| writer.add(partition, classifier.classify(&it), it))?;
        let mut audience = classifier.audience;
        for (cohort, offsets) in audience.cohorts.iter_mut().zip(writer.finish()?) {
            cohort.offsets = offsets;
        }
        let report = &mut audience.report;
        report.repeated = report.rows - report.bad - report.people;
        act(Action::Staged(audience.into())).map(drop)
    }
}

/// Sorts people into cohorts, and counts them.
struct Classifier<'a> {
    plant: &'a Plant,
    plan: &'a Plan,
    wording: Option<bellwire_processors::Writer<'a>>,
    scopes: ScopeCache,
    picks: Vec<Pick>,
    audience: Audience,
}

impl Classifier<'_> {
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
            cohorts.push(Cohort { providers: providers.cloned().collect(), offsets: Vec::new() });
        }
        known.unwrap_or(cohorts.len() - 1) as u8
    }
}
