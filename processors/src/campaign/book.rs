//! All campaigns, by name and by id, and the audiences that take up room in the log.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use bellwire_schemas::{
    Millis, Name,
    campaign::{Act, Action},
};

use super::{Campaign, Gate, Refusal};

/// Writing an audience that has been read takes minutes at most.
const ABANDONED_AFTER: Duration = Duration::from_secs(6 * 3600);

#[derive(Clone, Copy, Debug)]
struct Reservation {
    campaign: u64,
    chunks: u32,
    at: Millis,
    /// It has been the campaign's audience.
    completed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Campaigns {
    by_id: BTreeMap<u64, Arc<Campaign>>,
    by_name: BTreeMap<Name, u64>,
    deleted: BTreeSet<u64>,
    /// By audience.
    reservations: BTreeMap<u64, Reservation>,
}

impl Campaigns {
    pub fn get(&self, id: u64) -> Option<&Arc<Campaign>> {
        self.by_id.get(&id)
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Campaign>> {
        self.get(*self.by_name.get(name)?)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Campaign>> {
        self.by_id.values()
    }

    /// Not the same as unknown: a node may simply not have heard of a campaign yet.
    pub fn is_deleted(&self, id: u64) -> bool {
        self.deleted.contains(&id)
    }

    pub fn gate(&self, id: u64, now: Millis) -> Gate {
        let absent = || if self.is_deleted(id) { Gate::Cancelled } else { Gate::Shut };
        self.get(id).map_or_else(absent, |campaign| campaign.gate(now))
    }

    /// Audiences that nothing will read again: the campaign, the audience and its reserved chunks.
    pub fn garbage(&self, now: Millis) -> impl Iterator<Item = (u64, u64, u32)> {
        let unwanted = move |audience: u64, held: &Reservation| {
            self.get(held.campaign).is_none_or(|campaign| {
                let in_use = campaign.audience.as_ref().is_some_and(|it| it.id == audience);
                !in_use && (held.completed || now.since(held.at) > ABANDONED_AFTER)
            })
        };
        let found =
            self.reservations.iter().filter(move |(audience, held)| unwanted(**audience, held));
        found.map(|(audience, held)| (held.campaign, *audience, held.chunks))
    }

    /// What [`Self::apply`] would say, changing nothing.
    pub fn check(&self, id: u64, act: &Act, action: &Action) -> Result<(), Refusal> {
        self.outcome(id, act, action).map(drop)
    }

    fn outcome(&self, id: u64, act: &Act, action: &Action) -> Result<Campaign, Refusal> {
        if let Action::Create { name, spec } = action {
            if self.named(name).is_some_and(|other| other.audience.is_some()) {
                return Err(Refusal("a campaign of that name exists"));
            }
            return Ok(Campaign::new(id, name.clone(), *spec.clone(), act.clone()));
        }
        let mut campaign =
            Campaign::clone(self.get(id).ok_or(Refusal("it has been deleted or replaced"))?);
        campaign.apply(act, action).map(|()| campaign)
    }

    /// A command that is refused changes nothing.
    pub fn apply(&mut self, id: u64, act: &Act, action: &Action) -> Result<(), Refusal> {
        if let Action::Purged { audience } = action {
            self.reservations.remove(audience);
            return Ok(());
        }
        let campaign = self.outcome(id, act, action)?;
        match action {
            Action::Create { name, .. } => {
                if let Some(replaced) = self.by_name.insert(name.clone(), id) {
                    self.forget(replaced);
                }
            }
            Action::Reserve { audience, chunks } => {
                let held =
                    Reservation { campaign: id, chunks: *chunks, at: act.at, completed: false };
                self.reservations.insert(*audience, held);
            }
            Action::Staged(audience) => {
                let purged = Refusal("its audience took too long to write");
                self.reservations.get_mut(&audience.id).ok_or(purged)?.completed = true;
            }
            Action::Delete => {
                self.by_name.remove(&campaign.name);
                self.forget(id);
                return Ok(());
            }
            _ => {}
        }
        self.by_id.insert(id, Arc::new(campaign));
        Ok(())
    }

    fn forget(&mut self, id: u64) {
        self.by_id.remove(&id);
        self.deleted.insert(id);
    }
}
