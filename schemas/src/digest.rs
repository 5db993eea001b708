//! The 128-bit hash that stands for an address, a user or a message.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

/// The first 16 bytes of a SHA-256. Digests are stored and cannot be computed again, so what goes
/// into one never changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// Of an address in its [canonical](crate::address) spelling. Every path that hashes an
    /// address comes here, so all agree that a push subscription counts as its endpoint.
    pub fn of_address(canonical: &str) -> Self {
        Self::finish(Sha256::new_with_prefix(crate::address::identity(canonical)))
    }

    pub fn of_user(user: &str) -> Self {
        Self::of_parts(&[b"user", user.as_bytes()])
    }

    /// Each part's length goes in too, so that `["ab", "c"]` differs from `["a", "bc"]`.
    pub fn of_parts(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u32).to_le_bytes());
            hasher.update(part);
        }
        Self::finish(hasher)
    }

    fn finish(hasher: Sha256) -> Self {
        let whole = hasher.finalize();
        Self(std::array::from_fn(|index| whole[index]))
    }

    /// Joins two digests without hashing again, for look-ups that try many pairs.
    pub fn with(self, other: Self) -> Self {
        Self((u128::from_ne_bytes(self.0) ^ u128::from_ne_bytes(other.0)).to_ne_bytes())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// Hexadecimal in JSON.
impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { self.0.serialize(to) }
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if !from.is_human_readable() {
            return Deserialize::deserialize(from).map(Self);
        }
        let bytes = hex::FromHex::from_hex(String::deserialize(from)?);
        bytes.map(Self).map_err(|_| de::Error::custom("expected 32 hexadecimal digits"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_digest_is_the_start_of_its_sha256() {
        // The "abc" vector of FIPS 180-2.
        assert_eq!(Digest::of_address("abc").to_string(), "ba7816bf8f01cfea414140de5dae2223");
    }
}
