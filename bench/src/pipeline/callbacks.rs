//! Every message of a campaign is reported as delivered, each in an HTTP call of its own.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bellwire_harness::{Node, Rig, form_field};
use bellwire_sandbox::{Callback, Provider, Received};
use bellwire_schemas::{Lane, Status, campaign::CampaignView};
use serde_json::{Value, json};

use super::{
    NODE,
    campaign::{Campaign, NAME, PUBLIC_URL, add_provider, order},
    cluster::{shared_rig, until},
    tail::Backlog,
};
use crate::{load, plan::Plan};

const CALLERS: usize = 64;

#[derive(Clone, Copy)]
pub enum Caller {
    Twilio,
    App,
}

enum Call {
    Status(Callback),
    Report(Value),
}

impl Call {
    fn about(message: &Received, caller: Caller, rig: &Rig, node: &Node) -> Option<Self> {
        let Received { address, body, reply_id, .. } = message;
        Some(match caller {
            Caller::Twilio => {
                let url = form_field(body, "StatusCallback")?;
                let sid = reply_id.as_ref()?;
                let signed = rig.sandbox.twilio_status(&url, sid, address, "delivered", None);
                Self::Status(Callback { url: url.replace(PUBLIC_URL, &node.url), ..signed })
            }
            Caller::App => {
                let token = body.parse::<Value>().ok()?.get_mut("bellwire_token")?.take();
                Self::Report(json!({"token": token, "status": "delivered"}))
            }
        })
    }

    fn make(&self, rig: &Rig, node: &Node) -> Result<()> {
        let status = match self {
            Self::Status(callback) => rig.sandbox.post(callback)?,
            Self::Report(report) => node.anonymous().post("/reports", report).status,
        };
        ensure!(status / 100 == 2, "a callback was answered with {status}");
        Ok(())
    }
}

/// From the first call until all are answered, and until the campaign counts all as delivered.
pub fn measure(plan: &Plan, caller: Caller, count: u64) -> Result<[Duration; 2]> {
    let campaign = match caller {
        Caller::Twilio => Campaign::MIXED.on(&[Provider::Twilio]),
        Caller::App => Campaign::APNS,
    };
    let mut rig = shared_rig(plan, true);
    add_provider(&mut rig, campaign.audience.providers[0]);
    rig.set("categories.promotion.track", true).set("callbacks.report_rate", "max");
    let (rig, node) = (&rig, &rig.node(NODE).start());
    campaign.stage(rig, node, NAME, load::measured(count))?;
    order(node, "fire", NAME)?;
    campaign.shares(rig, count).try_for_each(|(at, share)| at.await_addresses(share))?;
    Backlog::new(rig, Lane::Bulk)?.await_drained(&super::meter(rig, node)?)?;
    let calls = rig.sandbox.received().into_iter().map(|it| Call::about(&it, caller, rig, node));
    let calls: Vec<_> = calls.collect::<Option<_>>().context("a message cannot be called about")?;

    let began = Instant::now();
    thread::scope(|scope| {
        let callers = Vec::from_iter(
            (calls.chunks(calls.len().div_ceil(CALLERS)))
                .map(|share| scope.spawn(|| share.iter().try_for_each(|it| it.make(rig, node)))),
        );
        callers.into_iter().try_for_each(|it| it.join().ok().context("a caller failed")?)
    })?;
    let answered = began.elapsed();
    until("the deliveries to be counted", || {
        let view: CampaignView = node.get(&format!("/v1/campaigns/{NAME}")).json();
        Ok(view.counts.get(&Status::Delivered) == Some(&count))
    })?;
    super::show_complaints(node);
    Ok([answered, began.elapsed()])
}
