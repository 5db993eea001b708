//! When one person's message may go, and until when.

use bellwire_schemas::{Channel, Millis, Person, Reason};

use crate::{Category, Plan, quiet::in_zone};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub due: Millis,
    /// Why `due` is not now.
    pub held: Option<Reason>,
    pub expires_at: Millis,
    /// Why it cannot go within its lifetime.
    pub expired: Option<Reason>,
}

impl Timing {
    pub fn of(
        plan: &Plan,
        category: Option<&Category>,
        person: &Person,
        channels: impl Iterator<Item = Channel>,
        now: Millis,
    ) -> Self {
        let (message, zone) = (&plan.message, person.time_zone.as_deref());
        let mut timing =
            Self { due: now, held: None, expires_at: message.expires_at, expired: None };
        if let Some(start) = plan.local_time.as_ref().and_then(|local| in_zone(local, zone)) {
            timing.expires_at = start + message.expires_at.since(message.subject.taken_at);
            if start > now {
                (timing.due, timing.held) = (start, Some(Reason::Scheduled));
            }
        }
        if timing.expires_at <= now {
            timing.expired = Some(Reason::LifetimeOver);
        } else if let Some(quiet) = category.and_then(Category::quiet_hours)
            && let Some(end) =
                channels.filter_map(|channel| quiet.end(channel, zone, timing.due)).max()
        {
            (timing.due, timing.held) = (end, Some(Reason::QuietHours));
            timing.expired = timing.held.filter(|_| quiet.expire || end >= timing.expires_at);
        }
        timing
    }
}
