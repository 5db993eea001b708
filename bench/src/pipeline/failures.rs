//! SNS reports a whole campaign as failed, all at once.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bellwire_sandbox::{Behaviour, Callbacks, Provider};
use bellwire_schemas::{Lane, Notification, Status, campaign::CampaignView};
use serde_json::Value;

use super::{
    NODE,
    campaign::{Campaign, NAME, order},
    tail::Backlog,
};
use crate::{
    arrivals::{POLL, STALL, now},
    load,
    plan::Plan,
};

pub struct Flood {
    /// From the queue to the campaign's counts.
    pub matched: Duration,
    pub stored: Duration,
    pub memory: u64,
}

/// The store may write `limit` outcomes a second. Each step has a process with just its roles, so
/// that the next finds all its work waiting.
pub fn measure(plan: &Plan, count: u64, limit: f64) -> Result<Flood> {
    let campaign = Campaign { callbacks: true, ..Campaign::MIXED.on(&[Provider::Sns]) };
    let mut rig = campaign.rig(plan)?;
    // Unsigned, since the sandbox would take a quarter of an hour to sign them.
    let reason = Some("InvalidNotification".into());
    let callbacks =
        Some(Callbacks { fail_every: Some(1), reason, raw: true, ..Callbacks::default() });
    rig.set("providers.it.events.raw", true)
        .script(Provider::Sns, Behaviour { callbacks, ..Behaviour::default() });

    let node = rig.node(NODE).roles("api,route,deliver,receipts,store").start();
    campaign.stage(&rig, &node, NAME, load::measured(count))?;
    order(&node, "fire", NAME)?;
    campaign.shares(&rig, count).try_for_each(|(at, share)| at.await_addresses(share))?;
    Backlog::new(&rig, Lane::Bulk)?.await_drained(&super::meter(&rig, &node)?)?;
    node.stop();

    let node = rig.node(NODE).roles("api,callbacks,receipts").start();
    let (began, mut moved_at, mut failed) = (Instant::now(), Instant::now(), 0);
    while failed < count {
        thread::sleep(4 * POLL);
        let view: CampaignView = node.get(&format!("/v1/campaigns/{NAME}")).json();
        let so_far = view.counts.get(&Status::Failed).copied().unwrap_or(0);
        if std::mem::replace(&mut failed, so_far) != so_far {
            moved_at = Instant::now();
        }
        ensure!(moved_at.elapsed() < STALL, "the failures stopped at {failed}");
    }
    let (matched, memory) = (began.elapsed(), node.process.peak_memory());
    super::show_complaints(&node);
    node.stop();

    rig.set("store.write_rate", format!("{limit}/s"));
    let (began, node) = (now(), rig.node(NODE).roles("api,store").start());
    let drained = Backlog::new(&rig, Lane::Bulk)?.await_drained(&super::meter(&rig, &node)?)?;
    for person in load::measured(count).step_by(count.div_ceil(100) as usize) {
        let mut page: Value = node.get(&format!("/v1/users/user-{person}/notifications")).json();
        let found: Vec<Notification> = serde_json::from_value(page["notifications"].take())?;
        ensure!(
            found.iter().map(|it| it.status).eq([Status::Failed]),
            "user-{person} has {found:?}"
        );
    }
    let memory = memory.max(node.process.peak_memory());
    Ok(Flood { matched, stored: drained.at[1].saturating_sub(began), memory })
}
