//! Push, while the SMS provider takes requests and answers none.

use std::time::Duration;

use anyhow::{Context, Result};
use bellwire_harness::{Request, requests};
use bellwire_sandbox::{Action, Behaviour, Latency, Provider, Rule};
use bellwire_schemas::Lane;

use super::{
    Ingress, NODE, Traffic,
    audience::phone,
    campaign::{Campaign, Wait},
    cluster::until,
    feed::Feed,
};
use crate::{arrivals::Arrivals, cpu, load, measurement::Measurement, plan::Plan};

/// On each of the urgent and normal lanes, and far more than there are connections.
const TEXTS: u64 = 1000;

/// Urgent pushes at 100 a second, and then a campaign of `count`.
pub fn measure(
    plan: &Plan,
    campaign: Campaign,
    count: u64,
    texts_hang: bool,
) -> Result<(Latency, Measurement)> {
    let mut rig = campaign.rig(plan)?;
    // The timeout outlasts the run, so no breaker gives the connections back.
    rig.configure(&rig.sandbox.twilio().toml("texts")).set("providers.texts.timeout", "5m");
    for category in ["login_code", "order_update"] {
        rig.set(&format!("categories.{category}.channels"), vec!["push", "sms"]);
    }
    let silent = Behaviour::rules([Rule::new(Action::Ignore)]);
    rig.sandbox.set_script(campaign.script().and(Provider::Twilio, silent))?;
    let node = rig.node(NODE).start();
    if texts_hang {
        for kind in [Request::order, Request::login_code] {
            let text = |n| kind(n).with("to.apns", [""; 0]).with("to.sms", phone(n));
            node.send(requests(0..TEXTS, text));
        }
        until("texts to hang", || Ok(rig.sandbox.counters().twilio.requests > 0))?;
    }

    let (ingress, provider, gap) = (Ingress::KafkaAvro, Provider::Apns, Duration::from_millis(10));
    let feed =
        Feed::new(&rig, &node, Traffic { ingress, provider, lane: Lane::Urgent, gap: None })?;
    let (arrivals, codes) = (Arrivals { sandbox: &rig.sandbox, provider }, plan.size(1000, 100));
    feed.prime(&arrivals)?;
    cpu::await_calm(plan)?;
    rig.sandbox.reset();
    feed.send(&mut feed.encode(load::measured(codes))?, Some(gap))?;
    arrivals.await_addresses(codes)?;
    let urgent = arrivals.counters().latency.context("no urgent push was timed")?;
    Ok((urgent, campaign.send(plan, &rig, node, count, Wait::Nothing)?.measured))
}
