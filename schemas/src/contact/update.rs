//! A change to one user's contacts, in JSON or in Avro (`contact.avsc`).

use serde::{Deserialize, Serialize};

use super::{Entry, Fact, MOST_DEVICES, Slot, Version};
use crate::{
    Channel, Device, Digest, Endpoint, JsonObject, Millis, Name, Person, Rejection, To, address,
    check_name,
};

/// Devices are added. The email address, phone number, locale and zone replace the old if given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ContactUpdate {
    /// Required, unless the path names the user.
    #[schema(value_type = Option<String>)]
    pub user: Option<Name>,
    /// Drop everything that this update does not give.
    pub replace: bool,
    /// Addresses, or any of the words `email`, `sms`, `locale` and `time_zone`.
    pub remove: Vec<String>,
    /// When this was true; by default, when it arrives. It overrides older updates and dead marks.
    pub registered_at: Option<Millis>,
    pub devices: Vec<Device>,
    pub apns: Vec<String>,
    pub fcm: Vec<String>,
    pub wns: Vec<String>,
    pub webpush: Vec<JsonObject>,
    pub sns: Vec<String>,
    /// The app that these addresses belong to.
    #[schema(value_type = Option<String>)]
    pub app: Option<Name>,
    pub email: Option<String>,
    pub sms: Option<String>,
    #[schema(value_type = Option<String>)]
    pub time_zone: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub locale: Option<Name>,
}

/// The answer to a batch of updates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Updated {
    pub accepted: usize,
    /// Of those, the ones that something newer overrides, in whole or in part.
    pub superseded: usize,
}

/// An update that has been checked, as entries for the user's card.
#[derive(Clone, Debug, PartialEq)]
pub struct Amendment {
    pub user: Name,
    pub version: Version,
    pub entries: Vec<Entry>,
}

impl Amendment {
    /// The digests of the devices that it gives to the user.
    pub fn claims(&self) -> impl Iterator<Item = Digest> {
        self.entries.iter().filter_map(|entry| match (entry.slot, &entry.fact) {
            (Slot::Member(device), Fact::Address { .. }) => Some(device),
            _ => None,
        })
    }
}

/// Moves the fields that an update and a [`To`] share from one to the other.
macro_rules! carry {
    ($from:ident => $into:ident { $($rest:tt)* }) => {
        carry!($from => $into {
            user apns fcm wns webpush sns email sms locale time_zone registered_at app devices;
            $($rest)*
        } all)
    };
    ($from:ident => $into:ident { $($field:ident)+; $($rest:tt)* } all) => {
        $into { $($field: $from.$field,)+ $($rest)* }
    };
}

impl From<To> for ContactUpdate {
    fn from(to: To) -> Self {
        carry!(to => Self { ..Self::default() })
    }
}

impl ContactUpdate {
    /// `arrived` and `serial` are as in [`Version::new`].
    pub fn check(self, arrived: Millis, serial: u64) -> Result<Amendment, Rejection> {
        let user = Name::from(self.user.as_deref().unwrap_or_default().trim());
        check_name("user", &user)?;
        let version = Version::new(self.registered_at, arrived, serial);
        let Person { endpoints, locale, time_zone, .. } =
            Person::new(carry!(self => To {})).map_err(Rejection::within_to)?;
        if endpoints.len() + self.remove.len() > MOST_DEVICES {
            let problem = format_args!("an update names at most {MOST_DEVICES} addresses");
            return Err(Rejection::invalid("", problem));
        }

        let texts = [(Slot::Locale, locale), (Slot::TimeZone, time_zone)].into_iter();
        let texts = texts.filter_map(|(slot, text)| Some((slot, Fact::Text(text?))));
        let mut facts: Vec<_> = endpoints.into_iter().map(fact).chain(texts).collect();
        facts.sort_by_key(|(slot, _)| *slot);
        if facts.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            let problem =
                "a user has one email address and one phone number, and a token one channel";
            return Err(Rejection::invalid("devices", problem));
        }

        let mut emptied = Vec::from_iter(self.replace.then_some(Slot::Replaced));
        for text in &self.remove {
            emptied.extend(slots_named(text)?);
        }
        facts.extend(emptied.into_iter().map(|slot| (slot, Fact::Nothing)));
        // The sort is stable, so what is both given and removed is kept.
        facts.sort_by_key(|(slot, _)| *slot);
        facts.dedup_by_key(|(slot, _)| *slot);
        if facts.is_empty() {
            return Err(Rejection::invalid("", "it gives no address, locale or time zone"));
        }
        let entries = facts.into_iter().map(|(slot, fact)| Entry { slot, version, fact }).collect();
        Ok(Amendment { user, version, entries })
    }
}

fn fact(Endpoint { address, app, .. }: Endpoint) -> (Slot, Fact) {
    let slot = match address.channel {
        Channel::Email => Slot::Email,
        Channel::Sms => Slot::Sms,
        _ => Slot::Member(address.digest()),
    };
    (slot, Fact::Address { address, app })
}

fn slots_named(text: &str) -> Result<Vec<Slot>, Rejection> {
    let digests = match text.trim() {
        "email" => return Ok(vec![Slot::Email]),
        "sms" => return Ok(vec![Slot::Sms]),
        "locale" => return Ok(vec![Slot::Locale]),
        "time_zone" => return Ok(vec![Slot::TimeZone]),
        text => address::digests_on_any_channel(text),
    };
    let digests = digests.map_err(|why| Rejection::invalid("remove", why))?;
    Ok(digests.into_iter().map(Slot::Member).collect())
}

/// As a sender would write the person.
impl From<Person> for To {
    fn from(Person { user, endpoints, locale, time_zone }: Person) -> Self {
        let mut to = Self { user, locale, time_zone, ..Self::default() };
        for Endpoint { address: address::Address { channel, text }, app, .. } in endpoints {
            match (channel, app) {
                (Channel::Email, _) => to.email = Some(text),
                (Channel::Sms, _) => to.sms = Some(text),
                (_, app @ Some(_)) => {
                    to.devices.push(Device {
                        channel: channel.as_str().into(),
                        address: text,
                        app,
                    });
                }
                (Channel::Apns, None) => to.apns.push(text),
                (Channel::Fcm, None) => to.fcm.push(text),
                (Channel::Wns, None) => to.wns.push(text),
                (Channel::Sns, None) => to.sns.push(text),
                (Channel::Webpush, None) => match serde_json::from_str(&text) {
                    Ok(subscription) => to.webpush.push(subscription),
                    Err(_) => to.devices.push(Device {
                        channel: "webpush".into(),
                        address: text,
                        app: None,
                    }),
                },
            }
        }
        to
    }
}
