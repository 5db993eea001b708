//! Counts the notifications in a partition's queues, so that any node can show the backlog.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use bellwire_schemas::{Lane, Pile, internal};

use super::{Queue, Space, State};
use crate::plant::uptime;

const TELL_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Census {
    /// Stored with the state, since counting anew would read every entry.
    counts: BTreeMap<Queue, u64>,
    unsaved: bool,
    /// By lane.
    begun: [u64; 3],
    pub has_news: bool,
    quiet_until: Duration,
}

impl Census {
    pub fn change(&mut self, queue: &Queue, by: i64) {
        match self.counts.get_mut(queue) {
            _ if by == 0 => return,
            Some(count) => *count = count.saturating_add_signed(by),
            None => drop(self.counts.insert(queue.clone(), by.max(0) as u64)),
        }
        (self.unsaved, self.has_news) = (true, true);
    }

    pub fn is_due(&self) -> bool {
        self.has_news && uptime() >= self.quiet_until
    }
}

impl State {
    /// The recipients of the batches that a sender has begun.
    pub fn count_begun(&mut self, by_lane: [u64; 3]) {
        self.census.has_news |= std::mem::replace(&mut self.census.begun, by_lane) != by_lane;
    }

    pub(super) fn load_census(&mut self) -> Result<()> {
        self.census.counts = self.load(&Space::Census.key(&[]))?.unwrap_or_default();
        Ok(())
    }

    pub(super) fn save_census(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.census.unsaved) {
            return Ok(());
        }
        self.census.counts.retain(|_, count| *count > 0);
        self.set(Space::Census.key(&[]), Some(internal::encode(&self.census.counts)))
    }

    /// Gives the piles if the others should hear of them now.
    pub(super) fn take_news(&mut self, last_chance: bool) -> Option<Vec<Pile>> {
        (self.census.is_due() || self.census.has_news && last_chance).then(|| {
            (self.census.has_news, self.census.quiet_until) = (false, uptime() + TELL_EVERY);
            self.piles()
        })
    }

    pub(super) fn piles(&self) -> Vec<Pile> {
        let parked = self.census.counts.iter().map(|(queue, &count)| {
            let pile = Pile { count, due: self.first_due(queue), ..Pile::default() };
            match queue.clone() {
                Queue::Flow(flow) => Pile {
                    provider: Some(flow.provider),
                    lane: Some(flow.lane),
                    service: Some(flow.service),
                    campaign: flow.campaign,
                    ..pile
                },
                Queue::Retry(lane) => Pile { lane: Some(lane), ..pile },
                Queue::Paused(lane, id) => Pile { lane: Some(lane), campaign: Some(id), ..pile },
                Queue::Halted(lane, it) => Pile { lane: Some(lane), service: Some(it), ..pile },
                Queue::Lookup(lane, _) => Pile { lane: Some(lane), due: None, ..pile },
                Queue::Schema(_) => Pile { due: None, ..pile },
                _ => pile,
            }
        });
        let begun = Lane::ALL.into_iter().zip(self.census.begun).map(|(lane, count)| Pile {
            lane: Some(lane),
            count,
            begun: true,
            ..Pile::default()
        });
        parked.chain(begun).filter(|pile| pile.count > 0).collect()
    }
}
