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
    /// People, with their seats, whose ids dedupe has already seen.
    Replay(Plan, Vec<(u32, Member)>),
}

impl Forwarded {
    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Request(request) => request.size(),
            Self::Replay(plan, people) => {
                plan.size() + people.iter().map(|(_, member)| member.size()).sum::<usize>()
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
        // Two replays that read the same log ask for the same generation, and the first wins.
        let subject = &plan.message.subject;
        let (Origin { source, partition, offset }, mut first) = (subject.origin, Vec::new());
        let until = plan.message.expires_at.max(now + REPLAYS_REMEMBERED);
        for (seat, member) in people {
            let numbers =
                [source.number(), partition.into(), offset, seat.into(), subject.generation.into()];
            let place = numbers.map(u64::to_le_bytes);
            let key = Digest::of_parts(&[subject.service.as_bytes(), place.as_flattened()]);
            if desk.state(subject.home)?.first_sight(key, until, now)? {
                first.push((seat, member));
            }
        }
        self.dispatcher.dispatch(desk, plan, first, None, now)
    }
}
