//! A caller's own HTTP headers, which replace those that Bellwire writes.

use bellwire_schemas::Fault;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::push::{Fields, bad_payload};

const LONGEST: usize = 255;

/// One with no value removes the header.
#[derive(Default)]
pub struct RawHeaders(Vec<(&'static HeaderName, Option<HeaderValue>)>);

impl RawHeaders {
    pub fn read(fields: Fields, allowed: &[&'static HeaderName]) -> Result<Self, Fault> {
        let read = fields.into_iter().map(|(name, value)| {
            let known = allowed.iter().find(|known| name.eq_ignore_ascii_case(known.as_str()));
            let name = *known.ok_or_else(|| {
                let names: Vec<_> = allowed.iter().map(|name| name.as_str()).collect();
                bad_payload(&format!("the raw headers are {}", names.join(", ")))
            })?;
            let value = read_value(value).ok_or_else(|| {
                bad_payload(&format!("`{name}` must be a short line or a number"))
            })?;
            Ok((name, value))
        });
        read.collect::<Result<_, _>>().map(Self)
    }

    /// The inner `None` is a removal.
    pub fn get(&self, wanted: &HeaderName) -> Option<Option<&HeaderValue>> {
        self.0.iter().rfind(|(name, _)| *name == wanted).map(|(_, value)| value.as_ref())
    }

    pub fn apply(&self, headers: &mut HeaderMap) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => headers.insert(*name, value.clone()),
                None => headers.remove(*name),
            };
        }
    }
}

/// The outer `None` is a value that no header can hold.
fn read_value(value: Value) -> Option<Option<HeaderValue>> {
    let text = match value {
        Value::Null => return Some(None),
        Value::String(text) => text,
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    HeaderValue::from_str(text.trim()).ok().filter(|it| it.len() <= LONGEST).map(Some)
}
