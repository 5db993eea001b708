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
        let shared =
            lanes.clone().map(|lane| ((Source::Send(lane), None), &topics.send[lane as usize]));
        let own = topics.own_send.iter().flat_map(|(service, by_lane)| {
            lanes.clone().map(|lane| {
                ((Source::OwnSend(lane), Some(service.clone())), &by_lane[lane as usize])
            })
        });
        let (sends, mut all): (Vec<_>, Vec<_>) =
            shared.chain(own).map(|(input, topic)| (input, topic.clone())).unzip();
        let forwarded = all.len();
        all.push(topics.forward[group as usize].clone());
        all.extend(lanes.map(|lane| topics.outcomes[lane as usize].clone()));
        (Self { sends, forwarded, outcomes: forwarded + 1..all.len() }, all)
    }
}
