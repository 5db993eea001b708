//! The sender's queues, one for each lane, and whose turn it is.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use bellwire_connectors::{log::Bell, providers::Payload};
use bellwire_processors::Pressure;
use bellwire_schemas::{Fault, Lane};

use super::{
    job::{Job, Slot},
    link::Shared,
};
use crate::plant::uptime;

/// While normal and bulk both wait, bulk gets one send in this many.
const BULK_TURN: u64 = 10;

/// The part of a job that is still to be sent.
pub struct Cursor {
    pub job: Arc<Job>,
    pub slot: Slot,
    /// Of the message at `slot`.
    pub payload: Option<Result<Payload, Fault>>,
    /// It stands for one recipient who is to be sent again.
    lone: bool,
}

pub struct Lines {
    lanes: [VecDeque<Cursor>; 3],
    taken: u64,
    urgent_since: Duration,
    /// Since when every lane has been waiting for a commit.
    unleased_since: Option<Duration>,
    shared: Arc<Shared>,
    stage: Bell,
}

impl Lines {
    pub fn new(shared: Arc<Shared>, stage: Bell) -> Self {
        let (lanes, taken, urgent_since, unleased_since) = Default::default();
        Self { lanes, taken, urgent_since, unleased_since, shared, stage }
    }

    fn line(&mut self, lane: Lane) -> &mut VecDeque<Cursor> {
        if lane == Lane::Urgent && self.lanes[lane as usize].is_empty() {
            self.urgent_since = uptime();
        }
        &mut self.lanes[lane as usize]
    }

    pub fn push(&mut self, job: Arc<Job>) {
        self.line(job.lane).push_back(Cursor {
            job,
            slot: Slot::default(),
            payload: None,
            lone: false,
        });
    }

    pub fn resend(&mut self, job: Arc<Job>, slot: Slot) {
        if !job.is_withdrawn() {
            self.line(job.lane).push_front(Cursor { job, slot, payload: None, lone: true });
        }
    }

    pub fn note_lease(&mut self, leased: bool, clock: Duration) {
        if !leased {
            self.unleased_since.get_or_insert(clock);
        } else if let Some(since) = self.unleased_since.take() {
            self.urgent_since += clock.saturating_sub(since.max(self.urgent_since));
        }
    }

    /// For how long urgent messages have been waiting without a break. Time without a lease is left
    /// out, or a log that commits slowly would stop the other lanes for good.
    pub fn urgent_wait(&self, clock: Duration) -> Duration {
        let waiting = !self.lanes[Lane::Urgent as usize].is_empty();
        let until = self.unleased_since.unwrap_or(clock);
        if waiting { until.saturating_sub(self.urgent_since) } else { Duration::ZERO }
    }

    /// They were built by a provider that has been replaced.
    pub fn forget_payloads(&mut self) {
        self.lanes.iter_mut().flatten().for_each(|cursor| cursor.payload = None);
    }

    pub fn next_lane(&self, pressure: &Pressure) -> Option<Lane> {
        let bulk_first = self.taken.is_multiple_of(BULK_TURN);
        let order = if bulk_first { [Lane::Urgent, Lane::Bulk, Lane::Normal] } else { Lane::ALL };
        order
            .into_iter()
            .find(|lane| !self.lanes[*lane as usize].is_empty() && !pressure.is_stopped(*lane))
    }

    pub fn head(&mut self, lane: Lane) -> Option<&mut Cursor> {
        self.lanes[lane as usize].front_mut()
    }

    /// Moves past the recipient at the head of the lane.
    pub fn pass(&mut self, lane: Lane) {
        self.taken += u64::from(lane != Lane::Urgent);
        let Some(cursor) = self.head(lane) else { return };
        let (slot, messages) = (&mut cursor.slot, &cursor.job.batch.messages);
        slot.index += 1;
        slot.recipient += 1;
        if slot.recipient == messages[slot.message].recipients.len() {
            (slot.message, slot.recipient, cursor.payload) = (slot.message + 1, 0, None);
        }
        if (cursor.lone || slot.message == messages.len())
            && let Some(cursor) = self.lanes[lane as usize].pop_front()
        {
            self.retire(&cursor);
        }
    }

    pub fn purge(&mut self) {
        for lane in 0..self.lanes.len() {
            let line = std::mem::take(&mut self.lanes[lane]);
            let (gone, kept): (VecDeque<_>, _) =
                line.into_iter().partition(|it| it.job.is_withdrawn());
            self.lanes[lane] = kept;
            gone.iter().for_each(|cursor| self.retire(cursor));
        }
    }

    fn retire(&self, Cursor { job, lone, .. }: &Cursor) {
        if !lone {
            self.shared.queued[job.lane as usize].fetch_sub(job.weight, Ordering::Relaxed);
            self.stage.ring();
        }
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::Batch;

    use super::*;

    #[test]
    fn waiting_for_a_commit_is_not_falling_behind() {
        let (mut lines, ms) = (Lines::new(Arc::default(), Bell::default()), Duration::from_millis);
        lines.push(Job::new(Lane::Urgent, Batch::default(), 0));
        let queued = lines.urgent_since;
        lines.note_lease(false, queued + ms(100));
        lines.note_lease(false, queued + ms(900));
        assert_eq!(lines.urgent_wait(queued + ms(1900)), ms(100));
        lines.note_lease(true, queued + ms(2000));
        assert_eq!(lines.urgent_wait(queued + ms(2200)), ms(300));
    }
}
