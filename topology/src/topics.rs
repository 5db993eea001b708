//! Every topic: its name, its shape and its creation.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use bellwire_connectors::log::{Log, Topic, TopicSpec};
use bellwire_processors::DEAD_FOR;
use bellwire_schemas::{Channel, Lane, Name, Source};

use crate::{Settings, tally};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// For how long requests, outcomes and receipts are kept: the window for replays and audits.
pub const KEPT_FOR: Duration = Duration::from_hours(KEPT_DAYS as u64 * 24);
const KEPT_DAYS: u32 = 7;

/// One topic for each lane, in the order of [`Lane::ALL`].
pub type ByLane = [Topic; 3];

fn by_lane(stem: &str) -> ByLane {
    Lane::ALL.map(|lane| format!("{stem}.{lane}").into())
}

/// Urgent is routed apart from the rest, by a group whose small state restores quickly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RouteGroup {
    Urgent,
    Rest,
}

impl RouteGroup {
    pub const ALL: [Self; 2] = [Self::Urgent, Self::Rest];

    pub fn of(lane: Lane) -> Self {
        if lane == Lane::Urgent { Self::Urgent } else { Self::Rest }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Urgent => "route.urgent",
            Self::Rest => "route.rest",
        }
    }
}

#[derive(Debug)]
pub struct Outlet {
    pub topics: ByLane,
    pub group: String,
    pub partitions: u32,
}

/// A channel's callbacks. Their group has the topic's name.
#[derive(Debug)]
pub struct Inlet {
    pub topic: Topic,
    /// Counts of acceptances, if any provider on the channel calls back.
    pub accepted: Option<Topic>,
}

#[derive(Debug)]
pub struct Topics {
    /// Of every topic that is partitioned by person.
    pub partitions: u32,
    pub send: ByLane,
    /// By service.
    pub own_send: BTreeMap<Name, ByLane>,
    /// Requests that arrived in the wrong lane or partition, by [`RouteGroup`].
    pub forward: [Topic; 2],
    pub outlets: BTreeMap<Name, Outlet>,
    pub callbacks: BTreeMap<Channel, Inlet>,
    pub outcomes: ByLane,
    pub audiences: Topic,
    pub contacts: Topic,
    pub receipts: Topic,
    pub dead: Topic,
    pub opt_outs: Topic,
    pub dead_addresses: Topic,
    pub commands: Topic,
    pub signals: Topic,
}

pub fn changelog(group: &str) -> Topic {
    format!("state.{group}").into()
}

fn stream(name: &Topic, partitions: u32, days: u32) -> TopicSpec {
    TopicSpec { compact: false, retention: Some(days * DAY), ..table(name, partitions) }
}

fn entrance(name: &Topic, partitions: u32) -> TopicSpec {
    TopicSpec { public: true, ..stream(name, partitions, KEPT_DAYS) }
}

fn table(name: &Topic, partitions: u32) -> TopicSpec {
    TopicSpec { name: name.clone(), partitions, compact: true, retention: None, public: false }
}

impl Topics {
    /// Creates those that are missing. Partition counts that exist win over the settings.
    pub fn create(log: &dyn Log, settings: &Settings) -> Result<Self> {
        let wanted = settings.kafka.as_ref().map_or(1, |kafka| kafka.partitions.get().into());
        let send = by_lane("send");
        let mut outlets: BTreeMap<_, _> = (settings.providers.iter())
            .map(|(name, provider)| {
                // Quota follows partitions, so a slow provider's is not split thin.
                let rate = provider.rate();
                let fitting = ((rate.each_second() / 100.0) as u32).clamp(1, wanted);
                let (group, partitions) =
                    (format!("deliver.{name}"), provider.partitions.unwrap_or(fitting));
                (name.clone(), Outlet { topics: by_lane(&group), group, partitions })
            })
            .collect();

        let mut leaders = vec![entrance(&send[Lane::Normal as usize], wanted)];
        leaders.extend(outlets.values().map(|it| table(&changelog(&it.group), it.partitions)));
        let counts = log.create(&leaders)?;
        for (outlet, count) in outlets.values_mut().zip(&counts[1..]) {
            outlet.partitions = *count;
        }
        if counts[0] != wanted {
            tracing::warn!("kafka.partitions is ignored: the topics already have {}", counts[0]);
        }

        let mut callbacks = BTreeMap::new();
        for provider in settings.providers.values() {
            let channel = provider.channel();
            let topic = format!("callbacks.{channel}").into();
            let inlet = callbacks.entry(channel).or_insert(Inlet { topic, accepted: None });
            if provider.calls_back() {
                inlet.accepted = Some(format!("accepted.{channel}").into());
            }
        }

        let topics = Self {
            partitions: counts[0],
            send,
            own_send: (settings.rules.own_topic_services())
                .map(|service| (service.clone(), by_lane(&format!("send.{service}"))))
                .collect(),
            forward: ["forward.urgent".into(), "forward.rest".into()],
            outlets,
            callbacks,
            outcomes: by_lane("outcomes"),
            audiences: "audiences".into(),
            contacts: "contacts".into(),
            receipts: "receipts".into(),
            dead: "dead".into(),
            opt_outs: "opt-outs".into(),
            dead_addresses: "dead-addresses".into(),
            commands: "commands".into(),
            signals: "signals".into(),
        };
        let specs = topics.specs();
        for (spec, count) in specs.iter().zip(log.create(&specs)?) {
            let TopicSpec { name, partitions, .. } = spec;
            ensure!(
                count == *partitions,
                "the topic {name} has {count} partitions, and needs {partitions}"
            );
        }
        Ok(topics)
    }

    /// The service's own, if it has them.
    pub fn send_topic(&self, service: Option<&str>, lane: Lane) -> &Topic {
        &service.and_then(|service| self.own_send.get(service)).unwrap_or(&self.send)[lane as usize]
    }

    /// Every send topic, with the service whose own it is.
    pub fn sends(&self) -> impl Iterator<Item = (&Topic, Source, Option<&Name>)> {
        Lane::ALL.into_iter().flat_map(move |lane| {
            let own = self.own_send.iter().map(move |(service, by_lane)| {
                (&by_lane[lane as usize], Source::OwnSend(lane), Some(service))
            });
            [(&self.send[lane as usize], Source::Send(lane), None)].into_iter().chain(own)
        })
    }

    fn specs(&self) -> Vec<TopicSpec> {
        let sends = self.sends().map(|(topic, ..)| topic);
        let mut specs: Vec<_> =
            sends.chain([&self.contacts]).map(|name| entrance(name, self.partitions)).collect();
        let by_person = self.forward.iter().chain(&self.outcomes).chain([&self.receipts]);
        specs.extend(by_person.map(|name| stream(name, self.partitions, KEPT_DAYS)));
        specs.extend(RouteGroup::ALL.map(|group| table(&changelog(group.name()), self.partitions)));
        specs.extend(
            [&changelog(tally::GROUP), &self.audiences].map(|name| table(name, self.partitions)),
        );
        for outlet in self.outlets.values() {
            // Beyond the longest lifetime, so that even an outage that long ends in receipts.
            specs.extend(outlet.topics.iter().map(|name| stream(name, outlet.partitions, 30)));
        }
        for Inlet { topic, accepted } in self.callbacks.values() {
            specs.extend(
                [topic]
                    .into_iter()
                    .chain(accepted)
                    .map(|it| stream(it, self.partitions, KEPT_DAYS)),
            );
            specs.push(table(&changelog(topic), self.partitions));
        }
        specs.extend([&self.opt_outs, &self.commands, &self.signals].map(|name| table(name, 1)));
        specs.push(TopicSpec { retention: Some(DEAD_FOR), ..table(&self.dead_addresses, 1) });
        specs.push(stream(&self.dead, 1, 30));
        specs
    }
}
