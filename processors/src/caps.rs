//! Frequency caps: at most so many messages to one person in any stretch of a given length.

use std::num::NonZero;

use bellwire_schemas::{Channel, ChannelChoice, Digest, Name, Span};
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

    /// A message takes one of the person's slots for the length of the cap, so the window slides
    /// exactly. All of a person's devices share theirs.
    pub fn slots(
        &self,
        name: &str,
        person: &str,
        channel: Channel,
    ) -> impl Iterator<Item = Digest> + use<> {
        let channel = if channel.is_push() { "push" } else { channel.as_str() };
        let Digest(base) = Digest::of_parts(&["cap", name, person, channel].map(str::as_bytes));
        (0..self.most.get()).map(move |slot| {
            // Neighbours in the index, so that they are read together.
            let mut digest = base;
            digest[15] = slot;
            Digest(digest)
        })
    }
}
