//! Frequency caps: at most so many messages to one person in any stretch of a given length.

use std::num::NonZero;

use bellwire_schemas::{Channel, ChannelChoice, Digest, Millis, Name, Span};
use serde::Deserialize;

/// A `[caps.NAME]` table. Its categories count together, and each channel counts apart.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cap {
    pub categories: Vec<Name>,
    /// Absent: all.
    pub channels: Option<Vec<ChannelChoice>>,
    pub most: NonZero<u8>,
    pub per: Span,
}

impl Cap {
    pub fn covers(&self, category: &str, channel: Channel) -> bool {
        self.categories.iter().any(|it| it == category)
            && self.channels.as_ref().is_none_or(|all| all.iter().any(|it| it.covers(channel)))
    }

    /// A person's 256 slots are the digests that differ from this in the last byte alone. All of
    /// their devices share them.
    pub fn slots(&self, name: &str, person: &str, channel: Channel) -> Digest {
        let channel = if channel.is_push() { "push" } else { channel.as_str() };
        Digest::of_parts(&["cap", name, person, channel].map(str::as_bytes))
    }

    /// A message holds a slot until `per` after it is due. One that is held for later counts only
    /// against those due within `per` of it.
    pub fn free_slot(
        &self,
        Digest(mut slot): Digest,
        held_until: &[(Digest, Millis)],
        due: Millis,
    ) -> Option<Digest> {
        let near = held_until
            .iter()
            .filter(|(_, until)| due < *until && *until < due + self.per.0 + self.per.0);
        if near.count() >= self.most.get().into() {
            return None;
        }
        slot[15] =
            (0..=u8::MAX).find(|free| held_until.iter().all(|(held, _)| held.0[15] != *free))?;
        Some(Digest(slot))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_held_for_later_counts_only_near_its_own_time() {
        let cap: Cap =
            serde_json::from_value(serde_json::json!({"categories": [], "most": 1, "per": "1s"}))
                .unwrap();
        let due_at_5000 = [(Digest::default(), Millis(6000))];
        let allowed = [4000, 4001, 5999, 6000]
            .map(|due| cap.free_slot(Digest::default(), &due_at_5000, Millis(due)).is_some());
        assert_eq!(allowed, [true, false, false, true]);
    }
}
