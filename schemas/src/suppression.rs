//! Opt-outs and dead addresses, as callers ask for them and as their topics hold them.

use serde::{Deserialize, Serialize};

use crate::{Channel, ChannelChoice, Digest, Millis, Name, Rejection, address};

/// Names a user or an address, and optionally narrows the opt-out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SuppressionRequest {
    #[schema(value_type = Option<String>)]
    pub user: Option<Name>,
    pub address: Option<String>,
    #[schema(value_type = Option<String>)]
    pub category: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub channel: Option<ChannelChoice>,
}

impl SuppressionRequest {
    /// The digests of the user or the address.
    pub fn subjects(&self) -> Result<Vec<Digest>, Rejection> {
        match (self.user.as_deref().map(str::trim), &self.address) {
            (Some(""), None) => Err(Rejection::invalid("user", "must not be empty")),
            (Some(user), None) => Ok(vec![Digest::of_user(user)]),
            (None, Some(text)) => address::digests_on_any_channel(text)
                .map_err(|why| Rejection::invalid("address", why)),
            _ => Err(Rejection::invalid("user", "give either user or address")),
        }
    }

    /// The record keys that stand for this opt-out: `push` is one for each of its channels.
    pub fn keys(&self) -> Result<Vec<Digest>, Rejection> {
        let category = self.category.as_deref();
        let scopes: Vec<_> = match self.channel {
            Some(choice) => {
                choice.channels().map(|it| Suppression::scope(category, Some(it))).collect()
            }
            None => vec![Suppression::scope(category, None)],
        };
        let subjects = self.subjects()?;
        Ok(subjects.iter().flat_map(|it| scopes.iter().map(|scope| it.with(*scope))).collect())
    }
}

/// The value of a record whose key says whom and what it covers: see [`SuppressionKind`]. A
/// tombstone lifts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppression {
    pub kind: SuppressionKind,
    pub at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SuppressionKind {
    /// Keyed by a user or an address, joined with a [scope](Suppression::scope).
    OptOut,
    /// Keyed by the address, on a topic of its own.
    Dead,
    /// Every SMS to a number.
    Stop,
    /// An address that is no longer one user's. The subject is the two digests joined.
    Moved,
    /// Whatever was handed in for a user up to then.
    Erased,
}

impl SuppressionKind {
    /// For the kinds that have no scope.
    pub fn key(self, subject: Digest) -> Digest {
        subject.with(Digest([self as u8; 16]))
    }
}

impl Suppression {
    /// `None` means every category, or every channel.
    pub fn scope(category: Option<&str>, channel: Option<Channel>) -> Digest {
        let channel = channel.map_or("", Channel::as_str);
        Digest::of_parts(&[b"scope", category.unwrap_or("").as_bytes(), channel.as_bytes()])
    }
}
