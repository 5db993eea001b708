//! The topics that a route group reads.

use std::ops::Range;

use bellwire_connectors::log::Topic;
use bellwire_schemas::{Lane, Name, Source};

use crate::topics::{RouteGroup, Topics};

#[derive(Clone)]
pub struct Inputs {
    /// The first inputs, each with the service whose own topic it is.
    pub sends: Vec<(Source, Option<Name>)>,
    pub forwarded: usize,
    pub outcomes: Range<usize>,
}

impl Inputs {
    pub fn of(group: RouteGroup, topics: &Topics) -> (Self, Vec<Topic>) {
        let lanes = Lane::ALL.into_iter().filter(|lane| RouteGroup::of(*lane) == group);
        let own = topics.sends().filter(|(_, source, _)| {
            matches!(source, Source::Send(it) | Source::OwnSend(it) if RouteGroup::of(*it) == group)
        });
        let (sends, mut all): (Vec<_>, Vec<_>) =
            own.map(|(topic, source, owner)| ((source, owner.cloned()), topic.clone())).unzip();
        let forwarded = all.len();
        all.push(topics.forward[group as usize].clone());
        all.extend(lanes.map(|lane| topics.outcomes[lane as usize].clone()));
        (Self { sends, forwarded, outcomes: forwarded + 1..all.len() }, all)
    }
}
