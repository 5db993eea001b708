//! Words a campaign's message for a few of the people whom it would reach.

use anyhow::Result;
use bellwire_processors::{ScopeCache, Selector, Writer, campaign::Campaign};
use bellwire_schemas::{
    Millis,
    campaign::{Member, Sample},
};

use super::chunks;
use crate::{FrontError, plant::Plant, scan::Scanner};

const MOST_SAMPLES: usize = 6;

/// Takes some from each cohort, so that each provider's form of the message is among them.
pub fn samples(plant: &Plant, campaign: &Campaign) -> Result<Vec<Sample>, FrontError> {
    let Some(audience) = &campaign.audience else { return Ok(Vec::new()) };
    let rules = plant.rules();
    let plan = campaign.plan(&rules)?;
    let writer = Writer::new(&plan, &rules)?;
    let (mut scopes, mut picks) = (ScopeCache::default(), Vec::new());
    let mut sample = |Member { person, vars, .. }: Member| {
        let suppressions = &*plant.mirror.suppressions.read();
        let is_erased = |user: &str| suppressions.erased_since(user, campaign.created.at);
        if person.user.as_deref().is_some_and(is_erased) {
            return None;
        }
        let (directory, now) = (&plant.directory, Millis::now());
        Selector { directory, suppressions, scopes: &mut scopes, now }
            .select(&plan, &person, &mut picks);
        let channel = picks.iter().find(|pick| pick.blocked.is_none())?.target.channel;
        let written = match &writer {
            Some(writer) => writer.write(channel, &person, &vars),
            None => Ok(campaign.spec.content.clone()),
        };
        let problem = written.as_ref().err().map(ToString::to_string);
        Some(Sample { user: person.user, channel, content: written.ok(), problem })
    };

    let cohorts: Vec<_> = audience.cohorts.iter().filter(|it| !it.providers.is_empty()).collect();
    let (mut scanner, mut samples) = (Scanner::new(&*plant.log)?, Vec::new());
    for partition in 0..plant.topics.partitions {
        for span in cohorts.iter().filter_map(|it| it.offsets.get(partition as usize)) {
            let wanted = MOST_SAMPLES.div_ceil(cohorts.len()).min(MOST_SAMPLES - samples.len());
            if wanted == 0 {
                return Ok(samples);
            }
            let first_chunk = span.start..span.end.min(span.start + 1);
            scanner.scan((&plant.topics.audiences, partition), first_chunk, |_, record| {
                let members = chunks::members(&record, audience.id, None)?.unwrap_or_default();
                samples.extend(members.into_iter().filter_map(&mut sample).take(wanted));
                Ok(())
            })?;
        }
    }
    Ok(samples)
}
