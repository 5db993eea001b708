//! Work that is handed to the partition which owns its people.

use std::time::Duration;

use anyhow::Result;
use bellwire_processors::{Admitted, Plan};
use bellwire_schemas::{Digest, Millis, Origin, campaign::Member};
use serde::{Deserialize, Serialize};

use super::Route;
use crate::runner::Desk;

/// Longer than a replay can take from reading the log to writing here.
const REPLAYS_REMEMBERED: Duration = Duration::from_hours(24);

/// A record of a forward topic is a list of these.
#[derive(Debug, Serialize, Deserialize)]
pub enum Forwarded {
    Request(Admitted),
    /// People whose ids dedupe has already seen.
    Replay(Plan, Vec<Replayed>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Replayed {
    pub seat: u32,
    pub member: Member,
    /// For each of the member's addresses, the generation whose ending is replayed.
    pub ended_in: Vec<u16>,
}

impl Forwarded {
    pub fn people(&self) -> usize {
        match self {
            Self::Request(_) => 1,
            Self::Replay(_, people) => people.len(),
        }
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Request(request) => request.size(),
            Self::Replay(plan, people) => {
                plan.size() + people.iter().map(|it| it.member.size()).sum::<usize>()
            }
        }
    }
}

impl Route {
    pub(super) fn take_forwarded(
        &mut self,
        desk: &mut Desk,
        work: Forwarded,
        now: Millis,
    ) -> Result<()> {
        let (plan, people) = match work {
            Forwarded::Request(request) => return self.take_request(desk, request, now),
            Forwarded::Replay(plan, people) => (plan, people),
        };
        // Replays that read the same log ask for the same endings, and the first gets each.
        let subject = &plan.message.subject;
        let (Origin { source, partition, offset }, mut first) = (subject.origin, Vec::new());
        let until = plan.message.expires_at.max(now + REPLAYS_REMEMBERED);
        for Replayed { seat, mut member, ended_in } in people {
            let asked = std::mem::take(&mut member.person.endpoints);
            for (endpoint, generation) in asked.into_iter().zip(ended_in) {
                let numbers =
                    [source.number(), partition.into(), offset, seat.into(), generation.into()];
                let (place, address) = (numbers.map(u64::to_le_bytes), endpoint.address.digest());
                let key = Digest::of_parts(&[
                    subject.service.as_bytes(),
                    place.as_flattened(),
                    &address.0,
                ]);
                if desk.state(subject.home)?.first_sight(key, until, now)? {
                    member.person.endpoints.push(endpoint);
                }
            }
            if !member.person.endpoints.is_empty() {
                first.push((seat, member));
            }
        }
        self.dispatcher.dispatch(desk, plan, first, None, now)
    }
}
