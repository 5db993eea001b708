//! Checks a send request against the schema in one pass, without building a tree.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    invalid_argument,
    schema::{Fields, Kind, REQUEST, Target},
};
use crate::Answer;

const MAX_TTL_S: u64 = 28 * 24 * 3600;

/// Sets `address` as soon as it is read, so that a refused request can be listed under it.
pub(super) fn check(body: &[u8], address: &mut String) -> Result<(), Box<Answer>> {
    let mut seen = Seen::default();
    let parsed = str::from_utf8(body).map_err(Error::custom).and_then(|text| {
        let mut json = serde_json::Deserializer::from_str(text);
        Node { kind: REQUEST, path: &Path::Root, seen: &mut seen }.deserialize(&mut json)?;
        json.end()
    });
    *address = seen.address;
    if let Err(error) = parsed {
        return Err(seen.violation.unwrap_or_else(|| {
            malformed(None, format!("Invalid JSON payload received. {error}"))
        }));
    }

    let target = seen.target.filter(|_| !address.is_empty());
    let target = target
        .ok_or_else(|| invalid_argument(Some("message"), "Recipient of the message is not set."))?;
    let spelt_with = |others: &[u8]| {
        address.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
    };
    if target == Target::Device && !spelt_with(b"-_:") {
        return Err(invalid_argument(
            Some("message.token"),
            "The registration token is not a valid FCM registration token",
        ));
    }
    if target == Target::Topic && !spelt_with(b"-_.~%") {
        return Err(invalid_argument(Some("message.topic"), "Invalid topic value provided."));
    }
    let max_bytes = if target == Target::Device { 4096 } else { 2048 };
    if seen.bytes.max(seen.largest_platform_bytes) > max_bytes {
        return Err(invalid_argument(None, "Message is too big"));
    }
    Ok(())
}

/// Google's front end refuses what does not fit the schema before FCM sees it, so there is no `errorCode`.
fn malformed(field: Option<&str>, message: String) -> Box<Answer> {
    let mut answer = invalid_argument(field, message);
    answer.reason = None;
    answer
}

#[derive(Default)]
struct Seen {
    target: Option<Target>,
    address: String,
    bytes: usize,
    largest_platform_bytes: usize,
    /// Serde's errors carry only text, so the answer waits here while one unwinds.
    violation: Option<Box<Answer>>,
}

enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    MapValue(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Path::Root => Ok(()),
            Path::Field(Path::Root, name) => out.write_str(name),
            Path::Field(parent, name) => write!(out, "{parent}.{name}"),
            Path::MapValue(parent, index) => write!(out, "{parent}[{index}].value"),
        }
    }
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// A place in the request, and the kind of value that belongs there.
struct Node<'a> {
    kind: Kind,
    path: &'a Path<'a>,
    seen: &'a mut Seen,
}

impl Node<'_> {
    fn fail<E: Error>(&mut self, answer: Box<Answer>) -> Result<(), E> {
        self.seen.violation = Some(answer);
        Err(E::custom("invalid message"))
    }

    /// Refuses `value` unless it `fits`.
    fn expect<E: Error>(&mut self, fits: bool, value: impl fmt::Display) -> Result<(), E> {
        if fits {
            return Ok(());
        }
        let expected = match self.kind {
            Kind::Text | Kind::Colour | Kind::Target(_) => "TYPE_STRING",
            Kind::Bool => "TYPE_BOOL",
            Kind::Integer => "TYPE_INT32",
            Kind::Float => "TYPE_FLOAT",
            Kind::Enum(_) => "TYPE_ENUM",
            Kind::Duration | Kind::Ttl => "type.googleapis.com/google.protobuf.Duration",
            _ => "TYPE_MESSAGE",
        };
        let field = self.path.to_string();
        self.fail(malformed(
            Some(&field),
            format!("Invalid value at '{field}' ({expected}), {value}"),
        ))
    }

    fn read_fields<'de, A: MapAccess<'de>>(
        &mut self,
        fields: Fields,
        mut map: A,
    ) -> Result<(), A::Error> {
        while let Some(Key(key)) = map.next_key()? {
            let field = fields.iter().find(|(name, _)| *name == key);
            let Some(&(name, kind)) =
                field.or_else(|| fields.iter().find(|(name, _)| is_camel_case_of(&key, name)))
            else {
                let field = self.path.to_string();
                let place = if field.is_empty() { String::new() } else { format!(" at '{field}'") };
                let message = format!(
                    "Invalid JSON payload received. Unknown name \"{key}\"{place}: Cannot find field."
                );
                return self.fail(malformed(Some(&field), message));
            };
            map.next_value_seed(Node {
                kind,
                path: &Path::Field(self.path, name),
                seen: self.seen,
            })?;
        }
        Ok(())
    }

    fn read_strings<'de, A: MapAccess<'de>>(&mut self, mut map: A) -> Result<(), A::Error> {
        let mut index = 0;
        while let Some(Key(key)) = map.next_key()? {
            if matches!(self.kind, Kind::Data) && is_reserved(&key) {
                let message = format!("Invalid data payload key: {key}");
                return self.fail(invalid_argument(Some(&self.path.to_string()), message));
            }
            self.seen.bytes += key.len();
            map.next_value_seed(Node {
                kind: Kind::Text,
                path: &Path::MapValue(self.path, index),
                seen: self.seen,
            })?;
            index += 1;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        if !matches!(self.kind, Kind::Json) {
            return deserializer.deserialize_any(self);
        }
        let json = <&RawValue>::deserialize(deserializer)?.get();
        self.seen.bytes += json.len();
        self.expect(json.starts_with('{') || json == "null", json)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a JSON value")
    }

    /// `null` stands for an absent field, and cannot be a map's value.
    fn visit_unit<E: Error>(mut self) -> Result<(), E> {
        self.expect(matches!(self.path, Path::Field(..)), "null")
    }

    fn visit_bool<E: Error>(mut self, value: bool) -> Result<(), E> {
        self.expect(matches!(self.kind, Kind::Bool), value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: Error>(mut self, value: f64) -> Result<(), E> {
        let is_int32 = f64::from(value as i32) == value;
        self.expect(
            matches!((self.kind, is_int32), (Kind::Float, _) | (Kind::Integer, true)),
            value,
        )
    }

    fn visit_str<E: Error>(mut self, text: &str) -> Result<(), E> {
        let fits = match self.kind {
            Kind::Text => {
                self.seen.bytes += text.len();
                true
            }
            Kind::Target(target) => {
                if self.seen.target.replace(target).is_some() {
                    let message =
                        "Invalid value at 'message' (oneof), oneof field 'target' is already set.";
                    return self.fail(malformed(Some("message"), message.into()));
                }
                self.seen.address = text.into();
                true
            }
            Kind::Ttl if whole_seconds(text).is_some_and(|seconds| seconds > MAX_TTL_S) => {
                return self.fail(invalid_argument(
                    Some(&self.path.to_string()),
                    "The ttl must be at most four weeks.",
                ));
            }
            Kind::Ttl | Kind::Duration => whole_seconds(text).is_some(),
            Kind::Colour => text.strip_prefix('#').is_some_and(|hex| {
                hex.len() == 6 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
            }),
            Kind::Enum(names) => names.iter().any(|name| name.eq_ignore_ascii_case(text)),
            Kind::Integer => text.parse::<i32>().is_ok(),
            Kind::Float => text.parse::<f32>().is_ok(),
            _ => false,
        };
        self.expect(fits, format_args!("{text:?}"))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        let Kind::List(&kind) = self.kind else { return self.expect(false, "a list") };
        while list.next_element_seed(Node { kind, path: self.path, seen: self.seen })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, map: A) -> Result<(), A::Error> {
        match self.kind {
            Kind::Object(fields) => self.read_fields(fields, map),
            Kind::Data | Kind::Headers => self.read_strings(map),
            Kind::Platform(fields) => {
                let common_bytes = std::mem::take(&mut self.seen.bytes);
                self.read_fields(fields, map)?;
                self.seen.largest_platform_bytes =
                    self.seen.largest_platform_bytes.max(self.seen.bytes);
                self.seen.bytes = common_bytes;
                Ok(())
            }
            _ => self.expect(false, "an object"),
        }
    }
}

fn is_reserved(key: &str) -> bool {
    matches!(key, "from" | "message_type") || key.starts_with("google") || key.starts_with("gcm")
}

fn is_camel_case_of(key: &str, snake_case: &str) -> bool {
    let mut after_underscore = false;
    let camel_case = snake_case.bytes().filter_map(|byte| {
        let capital = std::mem::replace(&mut after_underscore, byte == b'_');
        (byte != b'_').then_some(if capital { byte.to_ascii_uppercase() } else { byte })
    });
    camel_case.eq(key.bytes())
}

/// Reads a protobuf duration that is not negative, such as `3s` or `3.5s`.
fn whole_seconds(text: &str) -> Option<u64> {
    let number = text.strip_suffix('s')?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    whole
        .parse()
        .ok()
        .filter(|_| is_digits(whole) && is_digits(fraction) && (1..=9).contains(&fraction.len()))
}
