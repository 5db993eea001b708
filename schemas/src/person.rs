//! Someone to notify, once their addresses have been checked.

use serde::{Deserialize, Serialize};

use crate::{Millis, Name, Reason, Rejection, To, address::Address, check_name};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub user: Option<Name>,
    /// In channel order, each address once.
    pub endpoints: Vec<Endpoint>,
    pub locale: Option<Name>,
    pub time_zone: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: Address,
    /// Chooses among several providers on the address's channel.
    pub app: Option<Name>,
    pub registered_at: Option<Millis>,
}

impl Person {
    pub const MOST_ADDRESSES: usize = 1000;

    pub fn new(mut to: To) -> Result<Self, Rejection> {
        let given = |name: Option<Name>| {
            name.map(|it| if it.trim() == it { it } else { it.trim().into() })
                .filter(|it| !it.is_empty())
        };
        let endpoints = to.take_endpoints()?;
        let (user, locale, time_zone) = (given(to.user), given(to.locale), given(to.time_zone));
        if user.is_none() && endpoints.is_empty() {
            return Err(Rejection::new(Reason::NoAddress, "to", "give a user or an address"));
        }
        for (field, name) in [("to.user", &user), ("to.locale", &locale)] {
            name.as_deref().map_or(Ok(()), |name| check_name(field, name))?;
        }
        if time_zone.as_deref().is_some_and(|zone| jiff::tz::db().get(zone).is_err()) {
            return Err(Rejection::invalid(
                "to.time_zone",
                "expected an IANA name such as Asia/Seoul",
            ));
        }
        let mut person = Self { user, endpoints, locale, time_zone };
        person.tidy();
        Ok(person)
    }

    pub(crate) fn tidy(&mut self) {
        self.endpoints.sort_by(|a, b| a.address.cmp(&b.address));
        self.endpoints.dedup_by(|a, b| a.address.is_same(&b.address));
        self.endpoints.truncate(Self::MOST_ADDRESSES);
    }

    /// Adds what another record of the same person has and this one lacks.
    pub fn absorb(&mut self, other: Self) {
        self.endpoints.extend(other.endpoints);
        self.tidy();
        self.locale = self.locale.take().or(other.locale);
        self.time_zone = self.time_zone.take().or(other.time_zone);
    }

    /// The user id, or else the first address.
    pub fn key(&self) -> &str {
        let first_address = self.endpoints.first().map(|it| it.address.identity());
        self.user.as_deref().or(first_address).unwrap_or_default()
    }

    /// Where a Java client would put a record with this person's key.
    pub fn partition(&self, partitions: u32) -> u32 {
        (murmur2::murmur2(self.key().as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) % partitions
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        64 + self.endpoints.iter().map(|it| it.address.text.len() + 8).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_match_the_java_client() {
        // Kafka's own murmur2 gives -973932308 for "21" and 479470107 for "abc".
        for (user, hash) in [("21", -973_932_308_i32), ("abc", 479_470_107)] {
            let person = Person { user: Some(user.into()), ..Person::default() };
            assert_eq!(person.partition(1000), (hash as u32 & 0x7fff_ffff) % 1000);
        }
    }
}
