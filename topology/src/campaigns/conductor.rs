//! What only one node should do for campaigns: declare the end, call webhooks, watch health URLs
//! and delete unused audiences. It is the node that tallies partition 0. Each act is a command, so
//! two conductors during a hand-over at worst repeat a webhook.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use bellwire_connectors::{
    hooks::Hooks,
    log::{Outgoing, Record},
};
use bellwire_processors::campaign::{Campaign, tally};
use bellwire_schemas::{
    Command, Millis,
    campaign::{Act, Action, Notice},
};
use tokio::{task::JoinSet, time::sleep};

use super::{chunks, current, view};
use crate::plant::{Plant, uptime};

const TICK: Duration = Duration::from_millis(100);
const PROBE_EVERY: Duration = Duration::from_secs(1);
const SLOW_ANSWER: Duration = Duration::from_millis(500);
const FAILED_ANSWER: Duration = Duration::from_secs(2);
const SLOWEST_BRAKE: f64 = 10.0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Chore {
    Finish(u64),
    Notify(u64),
    Probe(u64),
    Purge(u64),
}

/// Runs until the plant is dropped, and acts while `leading` is set.
pub async fn conduct(plant: Weak<Plant>, leading: Arc<AtomicBool>, hooks: Hooks) {
    let (mut tasks, mut busy) = (JoinSet::new(), HashSet::new());
    let mut settled_since = HashMap::new();
    while let Some(plant) = plant.upgrade() {
        while let Some(Ok(chore)) = tasks.try_join_next() {
            busy.remove(&chore);
        }
        let mut start =
            |chore, work: std::pin::Pin<Box<dyn Future<Output = Result<()>> + Send>>| {
                if busy.insert(chore) {
                    tasks.spawn(async move {
                        if let Err(error) = work.await {
                            tracing::warn!("conducting a campaign: {error:#}");
                            sleep(PROBE_EVERY).await;
                        }
                        chore
                    });
                }
            };
        if leading.load(Ordering::Relaxed) && plant.mirror.is_fresh(uptime()) {
            let (now, book) = (Millis::now(), plant.mirror.campaigns.read());
            let (all, garbage): (Vec<_>, Vec<_>) =
                (book.all().cloned().collect(), book.garbage(now).collect());
            drop(book);
            for campaign in all {
                let (id, plant) = (campaign.id, &plant);
                if is_settled(plant, &campaign, now) {
                    // A failure may be about to fall back to another channel.
                    let may_fall_back =
                        campaign.plan(&plant.rules()).is_ok_and(|it| it.channels.len() > 1);
                    let since = *settled_since.entry(id).or_insert(now);
                    if !may_fall_back || now.since(since) >= PROBE_EVERY {
                        start(Chore::Finish(id), Box::pin(act(plant.clone(), id, Action::Finish)));
                    }
                } else {
                    settled_since.remove(&id);
                }
                if let Some(notice) = campaign.notice_due(now) {
                    start(
                        Chore::Notify(id),
                        Box::pin(notify(plant.clone(), hooks.clone(), campaign.clone(), notice)),
                    );
                }
                let sending = campaign.wants_readiness(now);
                if let Some(url) = campaign.spec.health_url.clone().filter(|_| sending) {
                    start(Chore::Probe(id), Box::pin(probe(plant.clone(), hooks.clone(), id, url)));
                }
            }
            for (campaign, audience, chunks) in garbage {
                start(
                    Chore::Purge(audience),
                    Box::pin(purge(plant.clone(), campaign, audience, chunks)),
                );
            }
        }
        drop(plant);
        sleep(TICK).await;
    }
}

fn is_settled(plant: &Plant, campaign: &Campaign, now: Millis) -> bool {
    let under_way =
        campaign.is_live() && (campaign.has_started(now) || campaign.cancelled_at.is_some());
    let audience = campaign.audience.as_ref().filter(|_| under_way);
    audience
        .is_some_and(|it| tally::is_settled(&view::totals(plant, campaign.id), it.report.people))
}

async fn act(plant: Arc<Plant>, campaign: u64, action: Action) -> Result<()> {
    let act = Act { by: "bellwire".into(), at: Millis::now(), nonce: fastrand::u64(..) };
    plant.mirror.command(&Command::Campaign { campaign, act, action }).await
}

async fn notify(
    plant: Arc<Plant>,
    hooks: Hooks,
    campaign: Arc<Campaign>,
    notice: Notice,
) -> Result<()> {
    let url = campaign.spec.webhook.as_deref().unwrap_or_default();
    let body = serde_json::json!({"event": notice, "campaign": view::view(&plant, &campaign)});
    for pause in [1, 2, 4, 8, 16, 0] {
        let Err(error) = hooks.post(url, &body).await else { break };
        tracing::warn!(campaign = %campaign.name, "its webhook was not told {notice:?}: {error:#}");
        sleep(Duration::from_secs(pause)).await;
    }
    act(plant, campaign.id, Action::Notified(notice)).await
}

/// Stops on a failure, halves the rate on a slow answer, and doubles it on a good one.
async fn probe(plant: Arc<Plant>, hooks: Hooks, id: u64, url: String) -> Result<()> {
    let answer = hooks.probe(&url, FAILED_ANSWER).await;
    let campaign = current(&plant, id)?;
    let pace = campaign.pace(&plant.rules()).each_second();
    let measured = tally::recent_rate(&view::totals(&plant, id), Millis::now());
    let brake = match (&answer, campaign.brake) {
        (Err(_), _) => Some(0.0),
        (Ok(took), brake) if *took > SLOW_ANSWER => {
            let before =
                brake.unwrap_or(if measured > 0.0 { measured.min(pace) } else { pace.min(1000.0) });
            Some((before / 2.0).max(SLOWEST_BRAKE))
        }
        (Ok(_), brake) => brake
            .map(|limit| (limit * 2.0).max(10.0 * SLOWEST_BRAKE))
            .filter(|it| *it < pace.min(200_000.0)),
    };
    if brake != campaign.brake || campaign.awaits_health {
        tracing::info!(campaign = %campaign.name, ?brake, "its health URL changes the pace: {answer:?}");
        act(plant, id, Action::Brake(brake)).await?;
    }
    sleep(PROBE_EVERY).await;
    Ok(())
}

async fn purge(plant: Arc<Plant>, campaign: u64, audience: u64, chunks: u32) -> Result<()> {
    for partition in 0..plant.topics.partitions {
        let tombstones = (0..chunks).map(|number| Outgoing {
            topic: plant.topics.audiences.clone(),
            partition,
            record: Record::new(Some(chunks::key(audience, number)), None),
        });
        plant.log.append(tombstones.collect()).await?;
    }
    act(plant, campaign, Action::Purged { audience }).await
}
