//! Joins a campaign's audience with its tally, a partition at a time.

use std::sync::Arc;

use anyhow::{Context, Result};
use bellwire_processors::{
    ScopeCache, Selector,
    campaign::{Campaign, tally::Page},
};
use bellwire_schemas::{
    Endpoint, Millis,
    campaign::{ExportRow, Member},
    internal,
};
use foldhash::HashMap;
use tokio::sync::mpsc;

use super::{chunks, view};
use crate::{FrontError, plant::Plant, runner::Space, scan::Scanner, tally, topics};

type Sink = mpsc::Sender<Result<Vec<ExportRow>, FrontError>>;

pub fn start(
    plant: Arc<Plant>,
    campaign: Arc<Campaign>,
) -> mpsc::Receiver<Result<Vec<ExportRow>, FrontError>> {
    let (sink, rows) = mpsc::channel(4);
    plant.runtime.clone().spawn_blocking(move || {
        if let Err(error) = export(&plant, &campaign, &sink) {
            // The caller may have left.
            let _ = sink.blocking_send(Err(error.into()));
        }
    });
    rows
}

fn export(plant: &Plant, campaign: &Campaign, sink: &Sink) -> Result<()> {
    let Some(audience) = &campaign.audience else { return Ok(()) };
    let (changelog, prefix) = (topics::changelog(tally::GROUP), Space::Page.key(&[campaign.id]));
    let (plan, unseen) =
        (campaign.plan(&plant.rules()).unwrap_or_default(), view::unseen(campaign));
    let (mut scanner, mut scopes, mut picks) =
        (Scanner::new(&*plant.log)?, ScopeCache::default(), Vec::new());

    for partition in 0..plant.topics.partitions {
        let mut pages = HashMap::default();
        scanner.scan(
            (&changelog, partition),
            plant.log.bounds(&changelog, partition)?,
            |_, record| {
                if let Some(key) = record.key.filter(|key| key.starts_with(&prefix)) {
                    pages.insert(key, record.value);
                }
                Ok(())
            },
        )?;

        chunks::scan(plant, &mut scanner, (audience, partition), |offset, members| {
            let page = pages.remove(&Space::Page.key(&[campaign.id, offset])).flatten();
            let page: Page = page.as_deref().map(internal::decode).transpose()?.unwrap_or_default();
            let (suppressions, mut rows) = (plant.mirror.suppressions.read(), Vec::new());
            for (seat, Member { person, vars, .. }) in (0..).zip(members) {
                if person
                    .user
                    .as_ref()
                    .is_some_and(|it| suppressions.erased_since(it, campaign.created.at))
                {
                    continue;
                }
                // Somebody with no user id is known only by an address, even one not sent to.
                let known_by = person.endpoints.first().filter(|_| person.user.is_none());
                let row = |endpoint: Option<&Endpoint>, status, reason| ExportRow {
                    user: person.user.clone(),
                    channel: endpoint.or(known_by).map(|it| it.address.channel),
                    address: endpoint.or(known_by).map(|it| it.address.text.clone()),
                    status,
                    reason,
                    locale: person.locale.clone(),
                    time_zone: person.time_zone.clone(),
                    vars: vars.iter().cloned().collect(),
                };
                rows.extend(page.lines(seat).map(|line| {
                    let endpoint =
                        person.endpoints.iter().find(|it| line.is_for(it.address.digest()));
                    row(endpoint, line.standing.status, line.standing.reason)
                }));
                if page.status(seat).is_none() {
                    let (directory, now) = (&plant.directory, Millis::now());
                    Selector { directory, suppressions: &suppressions, scopes: &mut scopes, now }
                        .select(&plan, &person, &mut picks);
                    rows.extend(
                        picks
                            .iter()
                            .map(|pick| row(person.endpoints.get(pick.endpoint), unseen, None)),
                    );
                    rows.extend(picks.is_empty().then(|| row(None, unseen, None)));
                }
            }
            drop(suppressions);
            sink.blocking_send(Ok(rows)).ok().context("the caller has left")
        })?;
    }
    Ok(())
}
