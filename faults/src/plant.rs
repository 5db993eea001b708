//! A bug for the judge to catch: a position that is committed without its outputs. The harness
//! does that itself while the nodes are stopped, so Bellwire has no switch for it.

use anyhow::{Context, Result};
use bellwire_connectors::log::{
    Bell, Change, EmbeddedLog, KafkaLog, Log, Prefetch, Topic, TopicSpec,
};
use bellwire_harness::wait_for;
use serde_json::json;

use crate::{cluster::PARTITIONS, havoc::Havoc};

pub const LOST: usize = 7;

pub fn lose_some_requests(havoc: &mut Havoc) -> Result<()> {
    let mut names = Vec::new();
    while havoc.nodes.count() > 0 {
        let (name, node) = havoc.nodes.take(0);
        node.stop();
        names.push(name);
    }
    havoc.nodes.admit(names[0].clone(), havoc.rig.node(&names[0]).roles("api").start());
    havoc.load.post_logins(LOST);
    havoc.nodes.take(0).1.stop();

    let log: Box<dyn Log> = match &havoc.servers {
        Some(servers) => {
            let (brokers, prefix) = (&servers.brokers.addresses, &havoc.rig.kafka().prefix);
            let settings = serde_json::from_value(json!({"brokers": brokers, "prefix": prefix}))?;
            Box::new(KafkaLog::new(&settings)?)
        }
        None => Box::new(EmbeddedLog::open(&havoc.rig.data_dir(&names[0]))?),
    };
    skip_to_the_end(log, "route.urgent", "send.urgent".into())?;

    names.into_iter().for_each(|name| havoc.nodes.launch(name));
    havoc.nodes.await_ready();
    // These pass the place where the lost ones were, so those are not merely late.
    havoc.load.post_logins(100);
    Ok(())
}

fn skip_to_the_end(log: Box<dyn Log>, group: &str, name: Topic) -> Result<()> {
    let spec =
        TopicSpec { name, partitions: PARTITIONS, compact: false, retention: None, public: true };
    log.create(std::slice::from_ref(&spec))?;
    let mut member = log.join(group, &[spec.name], Prefetch::Little, Bell::default())?;
    let change = wait_for("the group's partitions", || member.poll().transpose())?;
    let Change::Assigned(mut positions) = change else { anyhow::bail!("{change:?}") };
    for position in &mut positions {
        position.offset = log.bounds(&position.topic, position.partition)?.end;
    }
    member.committer().commit(&[], &positions)?.context("the commit was aborted").map(drop)
}
