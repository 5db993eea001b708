//! Builds a backlog behind a shut provider, so that the order in which it leaves depends on no clock.

use std::ops::Range;

pub use crate::support::*;

/// Lets one message through.
pub const SHUT: &str = "1/h";
pub const APPLIED: &str = "bellwire_config_reloads_total{result=\"applied\"}";

pub fn serve_shut(rig: &mut Rig) -> Node {
    rig.set("categories.promotion.pace", "max").set("providers.ios.rate", SHUT).serve()
}

/// Returns once route has dealt with them all, which it shows by knowing their repeats.
#[track_caller]
pub fn queue(node: &Node, requests: Vec<Request>) {
    let known = node.receipts().count(Status::Duplicate);
    node.send([&*requests, &*requests].concat());
    node.await_receipts(|all| all.count(Status::Duplicate) >= known + requests.len());
}

/// Rewrites the file of the node `a`, and waits until that is in force.
#[track_caller]
pub fn reload(rig: &Rig, node: &Node) {
    let before = node.metric(APPLIED);
    rig.write_config("a");
    eventually("the configuration to be reloaded", || node.metric(APPLIED) > before);
}

#[track_caller]
pub fn open(rig: &mut Rig, node: &Node, rate: &str) {
    reload(rig.set("providers.ios.rate", rate), node);
}

/// An `order_update` from a second service.
pub fn rival(number: u64) -> Request {
    Request::order(number).with("service", "marketing")
}

/// Where those of these people who have been reached stand in the order of arrival.
pub fn places(rig: &Rig, people: Range<u64>) -> Vec<usize> {
    let tokens = token(people.start)..token(people.end);
    let accepted = rig.accepted().into_iter().enumerate();
    accepted.filter(|(_, address)| tokens.contains(address)).map(|(place, _)| place).collect()
}

#[track_caller]
pub fn await_places(rig: &Rig, people: Range<u64>) -> Vec<usize> {
    wait_for(&format!("the people {people:?} to be reached"), || {
        Some(places(rig, people.clone())).filter(|it| it.len() >= people.clone().count())
    })
}

/// How many of the first so many arrivals are these people.
#[track_caller]
pub fn among_first(rig: &Rig, arrivals: usize, people: Range<u64>) -> usize {
    rig.await_accepted(arrivals as u64);
    places(rig, people).into_iter().filter(|place| *place < arrivals).count()
}
