//! A send request as a service writes it, in JSON or in Avro (`send_request.avsc`).

use serde::{Deserialize, Serialize};

use crate::{
    Channel, ChannelChoice, Content, JsonObject, Millis, Name, Reason, Span, address::Address,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SendRequest {
    /// The same service, id, category and recipient sends once.
    #[schema(value_type = String)]
    pub id: Name,
    /// Over HTTP, a service's key implies it.
    #[serde(default)]
    #[schema(value_type = String)]
    pub service: Name,
    #[schema(value_type = String)]
    pub category: Name,
    pub to: To,
    #[serde(default)]
    pub content: Content,
    /// Some of the category's channels, in the order to try.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub channels: Vec<ChannelChoice>,
    #[serde(default)]
    pub ttl: Option<Span>,
    #[serde(default)]
    pub send_at: Option<Millis>,
}

/// A person, with addresses spelled as the sender has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct To {
    #[schema(value_type = Option<String>)]
    pub user: Option<Name>,
    pub apns: Vec<String>,
    pub fcm: Vec<String>,
    pub wns: Vec<String>,
    pub webpush: Vec<JsonObject>,
    pub sns: Vec<String>,
    pub email: Option<String>,
    pub sms: Option<String>,
    #[schema(value_type = Option<String>)]
    pub locale: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub time_zone: Option<Name>,
    /// Overrides a dead mark that is older.
    pub registered_at: Option<Millis>,
}

impl To {
    pub const MOST_ADDRESSES: usize = 1000;

    /// Moves the addresses out: canonical, sorted, and each once. Empty strings count as absent.
    pub fn take_addresses(&mut self) -> Result<Vec<Address>, Rejection> {
        fn on(
            channel: Channel,
            texts: impl IntoIterator<Item = String>,
        ) -> impl Iterator<Item = (Channel, String)> {
            texts.into_iter().map(move |text| (channel, text))
        }
        let given = on(Channel::Apns, self.apns.drain(..))
            .chain(on(Channel::Fcm, self.fcm.drain(..)))
            .chain(on(Channel::Wns, self.wns.drain(..)))
            .chain(on(Channel::Webpush, self.webpush.drain(..).map(JsonObject::into_text)))
            .chain(on(Channel::Sns, self.sns.drain(..)))
            .chain(on(Channel::Sms, self.sms.take()))
            .chain(on(Channel::Email, self.email.take()));

        let mut addresses = Vec::new();
        for (channel, text) in given.filter(|(_, text)| !text.trim().is_empty()) {
            if addresses.len() == Self::MOST_ADDRESSES {
                return Err(Rejection::invalid("to", "a person has at most 1000 addresses"));
            }
            let parsed = Address::parse(channel, text);
            addresses.push(parsed.map_err(|why| Rejection::invalid(format!("to.{channel}"), why))?);
        }
        addresses.sort_unstable();
        addresses.dedup();
        Ok(addresses)
    }
}

/// Why a request was not taken in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}{}{problem}", if field.is_empty() { "" } else { ": " })]
pub struct Rejection {
    pub reason: Reason,
    /// A path such as `to.sms`; empty if the record as a whole is at fault.
    pub field: String,
    pub problem: String,
}

impl Rejection {
    pub fn new(reason: Reason, field: impl Into<String>, problem: impl ToString) -> Self {
        // Parsers quote what they choke on, which may be most of a large record.
        let clip = |mut text: String| {
            text.truncate(text.floor_char_boundary(500));
            text
        };
        Self { reason, field: clip(field.into()), problem: clip(problem.to_string()) }
    }

    pub fn invalid(field: impl Into<String>, problem: impl ToString) -> Self {
        Self::new(Reason::InvalidRequest, field, problem)
    }

    pub fn unreadable(problem: impl ToString) -> Self {
        Self::new(Reason::Unreadable, "", problem)
    }
}
