//! What a message says.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Content {
    pub title: Option<String>,
    pub body: Option<String>,
    /// For the app to read.
    pub data: BTreeMap<String, String>,
    /// Wake the app and show nothing.
    pub silent: bool,
    pub badge: Option<u32>,
    pub sound: Option<String>,
    /// The URL of a picture.
    pub image: Option<String>,
    /// A message replaces an earlier one with the same key.
    pub collapse_key: Option<String>,
    /// `headers` and `payload`, merged over what Bellwire builds.
    pub apns: Option<JsonObject>,
    /// Fields of an FCM message, merged over what Bellwire builds.
    pub fcm: Option<JsonObject>,
    /// The body of a mail as HTML. It is sent as it is.
    pub html: Option<String>,
    /// The text of an SMS, in place of the body.
    pub sms: Option<String>,
    /// `type` and `body` in place of what Bellwire builds, and `headers`.
    pub wns: Option<JsonObject>,
    /// `headers` and `payload`, merged over what Bellwire builds.
    pub webpush: Option<JsonObject>,
    /// `subject`, `reply_to` and `headers`.
    pub email: Option<JsonObject>,
}

impl Content {
    /// The bytes of text that it holds.
    pub fn size(&self) -> usize {
        let texts = [
            &self.title,
            &self.body,
            &self.sound,
            &self.image,
            &self.collapse_key,
            &self.html,
            &self.sms,
        ];
        let raw = [&self.apns, &self.fcm, &self.wns, &self.webpush, &self.email];
        texts.into_iter().flatten().map(String::len).sum::<usize>()
            + raw.into_iter().flatten().map(|object| object.0.len()).sum::<usize>()
            + self.data.iter().map(|(key, value)| key.len() + value.len() + 2).sum::<usize>()
    }
}

/// A JSON object. Avro has no type for one, so it may also be given as JSON text.
#[derive(Clone, Debug, PartialEq, Eq, utoipa::ToSchema)]
#[schema(value_type = Object)]
pub struct JsonObject(String);

impl JsonObject {
    pub fn fields(&self) -> Map<String, Value> {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn into_text(self) -> String {
        self.0
    }
}

impl From<Map<String, Value>> for JsonObject {
    fn from(fields: Map<String, Value>) -> Self {
        Self(Value::Object(fields).to_string())
    }
}

impl Serialize for JsonObject {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { self.fields().serialize(to) } else { self.0.serialize(to) }
    }
}

impl<'de> Deserialize<'de> for JsonObject {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if !from.is_human_readable() {
            return String::deserialize(from).map(Self);
        }
        let fields = match Value::deserialize(from)? {
            Value::Object(fields) => Some(fields),
            Value::String(text) => serde_json::from_str(&text).ok(),
            _ => None,
        };
        fields.map(Self::from).ok_or_else(|| de::Error::custom("expected a JSON object"))
    }
}
