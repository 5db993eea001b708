//! A send request as a service writes it, in JSON or in Avro (`send_request.avsc`).

use serde::{Deserialize, Serialize};

use crate::{
    Channel, ChannelChoice, Content, Endpoint, JsonObject, Millis, Name, Person, Reason, Span,
    address::Address,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, expecting = "a send request")]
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
    /// Send as this app, and to no other app's devices.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub app: Option<Name>,
    /// Its texts take the place of the content's.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub template: Option<Name>,
    /// For the template. Without one, they make the content's texts templates.
    #[serde(default)]
    pub vars: Option<JsonObject>,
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
    /// The app that these addresses belong to.
    #[schema(value_type = Option<String>)]
    pub app: Option<Name>,
    pub devices: Vec<Device>,
}

/// A push address that names its own app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Device {
    #[schema(value_type = Channel)]
    pub channel: Name,
    pub address: String,
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub app: Option<Name>,
}

impl To {
    /// Moves out the addresses, but for `devices`, as they were written.
    pub fn take_texts(&mut self) -> impl Iterator<Item = (Channel, String)> + use<> {
        let lists = [
            (Channel::Apns, &mut self.apns),
            (Channel::Fcm, &mut self.fcm),
            (Channel::Wns, &mut self.wns),
            (Channel::Sns, &mut self.sns),
        ];
        let lists = lists.map(|(channel, texts)| (channel, std::mem::take(texts))).into_iter();
        let tokens =
            lists.flat_map(|(channel, texts)| texts.into_iter().map(move |text| (channel, text)));
        let subscriptions = std::mem::take(&mut self.webpush).into_iter();
        (tokens.chain(subscriptions.map(|it| (Channel::Webpush, it.into_text()))))
            .chain(self.sms.take().map(|text| (Channel::Sms, text)))
            .chain(self.email.take().map(|text| (Channel::Email, text)))
    }

    /// Moves the addresses out, in their canonical spelling. Empty strings count as absent.
    pub(crate) fn take_endpoints(&mut self) -> Result<Vec<Endpoint>, Rejection> {
        let (mut endpoints, mut texts) = (Vec::new(), self.take_texts());
        let mut add = |channel: Channel, text: String, app: Option<Name>| {
            if text.trim().is_empty() {
                return Ok(());
            }
            if endpoints.len() == Person::MOST_ADDRESSES {
                return Err(Rejection::invalid("to", "a person has at most 1000 addresses"));
            }
            let address = Address::parse(channel, text)
                .map_err(|why| Rejection::invalid(format!("to.{channel}"), why))?;
            let app = app.or_else(|| self.app.clone()).filter(|app| !app.is_empty());
            app.as_deref().map_or(Ok(()), |app| check_name("to.app", app))?;
            endpoints.push(Endpoint { address, app, registered_at: self.registered_at });
            Ok(())
        };
        for Device { channel, address, app } in self.devices.drain(..) {
            add(
                channel.parse().map_err(|why| Rejection::invalid("to.devices", why))?,
                address,
                app,
            )?;
        }
        texts.try_for_each(|(channel, text)| add(channel, text, None))?;
        Ok(endpoints)
    }
}

pub const LONGEST_NAME: usize = 256;

pub fn check_name(field: &str, name: &str) -> Result<(), Rejection> {
    let problem = if name.trim().is_empty() {
        "must not be empty"
    } else if name.len() > LONGEST_NAME {
        "at most 256 bytes"
    } else if matches!(name, "." | "..") {
        "a URL could not carry it"
    } else if name.contains(char::is_control) {
        "must not hold control characters"
    } else {
        return Ok(());
    };
    Err(Rejection::invalid(field, problem))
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

    /// Names the field as if `to` were the whole record.
    pub fn within_to(self) -> Self {
        let field = self.field.strip_prefix("to.").unwrap_or_default().to_owned();
        Self { field, ..self }
    }

    pub fn unreadable(problem: impl ToString) -> Self {
        Self::new(Reason::Unreadable, "", problem)
    }
}
