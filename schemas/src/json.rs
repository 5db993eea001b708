//! JSON input, with errors that name the field.

use std::fmt;

use serde::de::{self, DeserializeOwned, Deserializer as _, SeqAccess, Visitor};
use serde_json::{Deserializer, value::RawValue};

use crate::{Reason, Rejection};

pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Rejection> {
    let bytes = without_byte_order_mark(bytes);
    // Tracking the path costs time, so only a failure pays for it.
    serde_json::from_slice(bytes).map_err(|error| {
        if !error.is_data() {
            return not_json(&error);
        }
        let again = serde_path_to_error::deserialize::<_, T>(&mut Deserializer::from_slice(bytes));
        let path = again.err().map(|it| it.path().to_string()).filter(|path| path != ".");
        let message = error.to_string();
        let missing = message.strip_prefix("missing field `").and_then(|it| it.split('`').next());
        let field: Vec<_> = path.as_deref().into_iter().chain(missing).collect();
        // The position would count from the start of this value, which may be one of many.
        let message = message.rsplit_once(" at line ").map_or(&*message, |(said, _)| said);
        match message.strip_prefix("invalid type: ").and_then(|it| it.rsplit_once(", ")) {
            // What was found may be an address or message text.
            Some((_found, expected)) => Rejection::invalid(field.join("."), expected),
            None => Rejection::invalid(field.join("."), message),
        }
    })
}

/// Where [`split`] stopped, and why.
#[derive(Debug, thiserror::Error)]
#[error("{rejection}")]
pub struct SplitError {
    /// Of the value at fault, from 0.
    pub index: usize,
    pub rejection: Rejection,
}

/// The text of each of up to `most` values, for [`read`]. They are the items of one array, or else
/// they follow each other with any white space between them, as in NDJSON.
pub fn split(bytes: &[u8], most: usize) -> Result<Vec<&RawValue>, SplitError> {
    let bytes = without_byte_order_mark(bytes);
    let mut from = Deserializer::from_slice(bytes);
    let mut values = Values { found: Vec::new(), most };
    let outcome = match bytes.trim_ascii_start().first() {
        None => Err(de::Error::custom("there is no value")),
        Some(b'[') => from.deserialize_seq(&mut values).and_then(|()| from.end()),
        Some(_) => from.into_iter().try_for_each(|value| values.push(value?)),
    };
    match outcome {
        Ok(()) => Ok(values.found),
        Err(_) if values.found.len() > most => {
            let problem = format_args!("at most {most} requests at a time");
            let rejection = Rejection::new(Reason::PayloadTooLarge, "", problem);
            Err(SplitError { index: most, rejection })
        }
        Err(error) => Err(SplitError { index: values.found.len(), rejection: not_json(&error) }),
    }
}

struct Values<'a> {
    found: Vec<&'a RawValue>,
    most: usize,
}

impl<'a> Values<'a> {
    fn push<E: de::Error>(&mut self, value: &'a RawValue) -> Result<(), E> {
        self.found.push(value);
        if self.found.len() > self.most { Err(E::custom("too many values")) } else { Ok(()) }
    }
}

impl<'a> Visitor<'a> for &mut Values<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.push::<A::Error>(item)?;
        }
        Ok(())
    }
}

fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn not_json(error: &serde_json::Error) -> Rejection {
    Rejection::unreadable(format_args!("not valid JSON: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SendRequest;

    #[test]
    fn errors_name_the_field() {
        let cases = [
            (r#"{"id":"a","category":"c","to":{"apns":"ab"}}"#, "to.apns"),
            (r#"{"id":"a","category":"c","to":{},"content":{"titel":"x"}}"#, "content.titel"),
            (r#"{"id":"a","category":"c","to":{},"ttl":"soon"}"#, "ttl"),
            (r#"{"id":"a","to":{}}"#, "category"),
        ];
        for (text, field) in cases {
            let rejection = read::<SendRequest>(text.as_bytes()).unwrap_err();
            assert_eq!((rejection.reason, &*rejection.field), (Reason::InvalidRequest, field));
        }
        assert_eq!(read::<SendRequest>(b"{\"id\"").unwrap_err().reason, Reason::Unreadable);
    }

    #[test]
    fn a_value_of_the_wrong_type_is_not_quoted() {
        let text = br#"{"id":"a","category":"c","to":{"apns":"9f2c, at line 1"}}"#;
        let rejection = read::<SendRequest>(text).unwrap_err();
        assert_eq!(rejection.to_string(), "to.apns: expected a sequence");
    }

    #[test]
    fn every_layout_splits_alike() {
        let layouts = [
            "{\"n\":1}\n{\"n\":2}\n",
            "\u{feff}\r\n{\"n\":1}\r\n\r\n{\"n\":2}",
            "{\n  \"n\": 1\n}{\n  \"n\": 2\n}\n",
            "\u{feff} [{\"n\":1},\r\n{\"n\":2}]\r\n",
        ];
        for text in layouts {
            let values = split(text.as_bytes(), 2).unwrap().into_iter();
            let values: Vec<serde_json::Value> =
                values.map(|it| read(it.get().as_bytes()).unwrap()).collect();
            assert_eq!(values, [1, 2].map(|n| serde_json::json!({"n": n})), "{text:?}");
        }
    }

    #[test]
    fn splitting_says_where_it_stopped() {
        let cases: [(&[u8], _, _); 7] = [
            (b" \r\n", 0, Reason::Unreadable),
            (b"{}\n{\"n\":", 1, Reason::Unreadable),
            (b"[{},{]", 1, Reason::Unreadable),
            (b"[{}] {}", 1, Reason::Unreadable),
            (b"{\"n\":\"\xe9\"}", 0, Reason::Unreadable),
            (b"{}{}{} never read", 2, Reason::PayloadTooLarge),
            (b"[{},{},{}, never read", 2, Reason::PayloadTooLarge),
        ];
        for (bytes, index, reason) in cases {
            let error = split(bytes, 2).unwrap_err();
            assert_eq!((error.index, error.rejection.reason), (index, reason), "{error}");
        }
    }
}
