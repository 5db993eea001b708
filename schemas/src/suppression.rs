//! Opt-outs and dead addresses, as callers ask for them and as their topics hold them.

use serde::{Deserialize, Serialize};

use crate::{Channel, ChannelChoice, Digest, Millis, Name, Rejection, address, check_name};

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
    /// Where the person made the choice, for the audit trail.
    #[schema(value_type = Option<String>)]
    pub source: Option<Name>,
}

impl SuppressionRequest {
    /// The digests of the user or the address.
    pub fn subjects(&self) -> Result<Vec<Digest>, Rejection> {
        match (self.user.as_deref().map(str::trim), &self.address) {
            (Some(user), None) => check_name("user", user).map(|()| vec![Digest::of_user(user)]),
            (None, Some(text)) => address::digests_on_any_channel(text)
                .map_err(|why| Rejection::invalid("address", why)),
            _ => Err(Rejection::invalid("user", "give either user or address")),
        }
    }

    pub fn choices(&self, choice: Choice, by: Name) -> Result<Choices, Rejection> {
        let (category, source) = (self.category.clone(), self.source.clone());
        Ok(Choices {
            choice,
            category,
            channel: self.channel,
            subjects: self.subjects()?,
            at: Millis::now(),
            by,
            source,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    #[default]
    OptOut,
    Consent,
    /// Takes back the opt-out that has exactly this scope.
    Lift,
}

/// One change for any number of users and addresses. It stays on the opt-outs topic for good.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    pub choice: Choice,
    /// Absent: every category.
    #[schema(value_type = Option<String>)]
    pub category: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub channel: Option<ChannelChoice>,
    pub at: Millis,
    /// The key that it came with.
    #[schema(value_type = String)]
    pub by: Name,
    #[schema(value_type = Option<String>)]
    pub source: Option<Name>,
    /// Hashes of users and addresses.
    #[schema(value_type = Vec<String>)]
    pub subjects: Vec<Digest>,
}

impl Choices {
    pub const MOST_SUBJECTS: usize = 25_000;

    /// The topic's other records are keyed by a digest.
    pub fn is_key(key: &[u8]) -> bool {
        key.len() > size_of::<Digest>()
    }

    /// `push` is one for each of its channels.
    pub fn scopes(&self) -> Vec<Digest> {
        let scope = |channel| Suppression::scope(self.category.as_deref(), channel);
        self.channel.map_or_else(
            || vec![scope(None)],
            |choice| choice.channels().map(Some).map(scope).collect(),
        )
    }
}

/// Whether one user gets one category on one channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Preference {
    #[schema(value_type = String)]
    pub category: Name,
    #[schema(value_type = String)]
    pub channel: ChannelChoice,
    pub enabled: bool,
    /// Transactional: it cannot be turned off.
    pub locked: bool,
    /// Off until the user turns it on.
    pub opt_in: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreferenceChange {
    /// Absent: every category.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub category: Option<Name>,
    /// Absent: every channel.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub channel: Option<ChannelChoice>,
    pub enabled: bool,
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
    /// Keyed by the address, on a topic of its own.
    Dead,
    /// Every SMS to a number.
    Stop,
    /// An address that is no longer one user's. The subject is the two digests joined.
    Moved,
    /// Whatever was handed in for a user up to then.
    Erased,
    /// Blocks nothing. It dates a number's last START, or a callback's wish that has been granted.
    Heard,
}

impl SuppressionKind {
    /// For all but `Dead`.
    pub fn key(self, subject: Digest) -> Digest {
        subject.with(Digest([self as u8 + 1; 16]))
    }
}

impl Suppression {
    /// `None` means every category, or every channel.
    pub fn scope(category: Option<&str>, channel: Option<Channel>) -> Digest {
        let channel = channel.map_or("", Channel::as_str);
        Digest::of_parts(&[b"scope", category.unwrap_or("").as_bytes(), channel.as_bytes()])
    }
}
