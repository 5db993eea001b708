//! Reads a record of a public topic: registry-framed Avro, or JSON.

mod writers;

use std::time::Duration;

use bellwire_processors::LARGEST_REQUEST;
use bellwire_schemas::{
    Name, Reason, Rejection, SendRequest,
    avro::{self, Incoming, Reader},
    json,
};
use foldhash::HashMap;
use serde_json::Value;

pub use self::writers::WriterSchemas;
use self::writers::{Answer, make_room};

pub enum Decoded<R> {
    Request(R),
    Rejected(Rejection),
    AwaitsSchema(u32),
}

/// As much of a rejected request as its receipt needs.
pub struct Claim {
    pub service: Name,
    pub id: Name,
    pub category: Name,
    pub user: Option<Name>,
}

pub struct Decoder<R = SendRequest> {
    schemas: Option<WriterSchemas>,
    readers: HashMap<u32, Result<Reader<R>, Rejection>>,
}

impl<R: Incoming> Decoder<R> {
    /// Usually the registry answers within this, and nothing need be parked.
    const BRIEF_WAIT: Duration = Duration::from_millis(200);

    pub fn new(schemas: Option<WriterSchemas>) -> Self {
        Self { schemas, readers: HashMap::default() }
    }

    pub fn decode(&mut self, bytes: &[u8]) -> Decoded<R> {
        if bytes.len() > LARGEST_REQUEST {
            let problem = format_args!("a request is at most {LARGEST_REQUEST} bytes");
            return Decoded::Rejected(Rejection::new(Reason::PayloadTooLarge, "", problem));
        }
        let read = match avro::unframe(bytes) {
            None => json::read(bytes),
            Some((id, datum)) => match self.read_avro(id, datum) {
                Some(read) => read,
                None => return Decoded::AwaitsSchema(id),
            },
        };
        read.map_or_else(Decoded::Rejected, Decoded::Request)
    }

    fn read_avro(&mut self, id: u32, datum: &[u8]) -> Option<Result<R, Rejection>> {
        if !self.readers.contains_key(&id) {
            let Some(schemas) = &self.schemas else {
                return Some(Err(Rejection::unreadable(
                    "it is Avro, and kafka.schema_registry is not set",
                )));
            };
            match schemas.answer(id, Self::BRIEF_WAIT)? {
                Answer::Schema(text) => {
                    make_room(&mut self.readers, |_| true);
                    self.readers.insert(id, Reader::new(&text));
                }
                Answer::Unknown { .. } => {
                    return Some(Err(Rejection::unreadable(format_args!(
                        "the registry has no schema {id}"
                    ))));
                }
            }
        }
        Some(match self.readers.get_mut(&id)? {
            Ok(reader) => reader.read(datum),
            Err(rejection) => Err(rejection.clone()),
        })
    }

    /// Whether records with this schema id can now be decoded or rejected.
    pub fn has_answer(&self, id: u32) -> bool {
        let answered = |schemas: &WriterSchemas| schemas.answer(id, Duration::ZERO).is_some();
        self.readers.contains_key(&id) || self.schemas.as_ref().is_none_or(answered)
    }

    pub fn claim(&mut self, bytes: &[u8]) -> Option<Claim> {
        let record: Value = match avro::unframe(bytes) {
            None => json::read(Some(bytes).filter(|it| it.len() <= 2 * LARGEST_REQUEST)?).ok()?,
            Some((id, datum)) => self.readers.get(&id)?.as_ref().ok()?.skim(datum)?,
        };
        let text = |value: &Value| match value {
            Value::String(text) => Some(Name::from(text)),
            Value::Number(number) => Some(number.to_string().into()),
            _ => None,
        };
        let [service, category] =
            ["service", "category"].map(|it| text(&record[it]).unwrap_or_default());
        Some(Claim {
            service,
            id: text(&record["id"])?,
            category,
            user: text(&record["to"]["user"]),
        })
    }
}
