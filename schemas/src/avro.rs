//! Avro with the schema registry's framing: a zero byte, a four-byte schema id, then the datum.

mod writer_schema;

use std::{
    io::{self, Read},
    marker::PhantomData,
    sync::LazyLock,
};

use apache_avro::{Schema, reader::datum::GenericDatumReader, writer::datum::GenericDatumWriter};
use serde::{Serialize, Serializer, de::DeserializeOwned, ser::SerializeTuple};

use crate::{Receipt, Rejection, SendRequest, contact::ContactUpdate};

pub const SEND_REQUEST: &str = include_str!("../send_request.avsc");
pub const CONTACT: &str = include_str!("../contact.avsc");
pub const RECEIPT: &str = include_str!("../receipt.avsc");

static SEND_REQUEST_SCHEMA: LazyLock<Schema> = LazyLock::new(|| own_schema(SEND_REQUEST));
static CONTACT_SCHEMA: LazyLock<Schema> = LazyLock::new(|| own_schema(CONTACT));
static RECEIPT_SCHEMA: LazyLock<Schema> = LazyLock::new(|| own_schema(RECEIPT));

fn own_schema(text: &str) -> Schema {
    // A length read from a damaged record must not become an allocation.
    apache_avro::util::max_allocation_bytes(4 << 20);
    // Times and raw fields are text in Avro, as they are in JSON.
    apache_avro::util::set_serde_human_readable(true);
    Schema::parse_str(text).expect("the built-in schemas are valid")
}

/// The schema id and the datum, if the bytes are framed. JSON never starts with a zero byte.
pub fn unframe(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (id, datum) = bytes.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), datum))
}

fn frame(writer: &GenericDatumWriter, schema_id: u32, datum: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(0);
    bytes.extend(schema_id.to_be_bytes());
    writer.write_ser(&mut bytes, datum).expect("the type matches its built-in schema");
    bytes
}

/// A record that services write to a public topic.
pub trait Incoming: DeserializeOwned {
    const NOUN: &str;

    fn schema() -> &'static Schema;
}

impl Incoming for SendRequest {
    const NOUN: &str = "send request";

    fn schema() -> &'static Schema {
        &SEND_REQUEST_SCHEMA
    }
}

impl Incoming for ContactUpdate {
    const NOUN: &str = "contact update";

    fn schema() -> &'static Schema {
        &CONTACT_SCHEMA
    }
}

struct Decoders<'s> {
    direct: GenericDatumReader<'s>,
    resolving: GenericDatumReader<'s>,
}

self_cell::self_cell!(
    struct SchemaAndDecoders {
        owner: Schema,
        #[covariant]
        dependent: Decoders,
    }
);

/// Reads records that were written with one schema.
pub struct Reader<R> {
    record: PhantomData<fn() -> R>,
    decoders: SchemaAndDecoders,
    /// Reading straight into the struct is several times quicker, but cannot skip or promote a
    /// field. The first record that needs either settles it for the schema.
    needs_resolving: bool,
}

impl<R: Incoming> Reader<R> {
    pub fn new(writer_schema: &str) -> Result<Self, Rejection> {
        let ours = R::schema();
        let unusable = |why| Rejection::unreadable(format_args!("unusable writer schema: {why}"));
        let theirs = writer_schema::parse(writer_schema).map_err(unusable)?;
        let decoders = SchemaAndDecoders::try_new(theirs, |theirs| {
            let reader = || GenericDatumReader::builder(theirs);
            let resolving = reader().reader_schema(ours).build()?;
            reader().build().map(|direct| Decoders { direct, resolving })
        });
        let decoders = decoders.map_err(|why| unusable(why.to_string()))?;
        Ok(Self { record: PhantomData, decoders, needs_resolving: false })
    }

    fn resolve(&self, datum: &[u8]) -> apache_avro::AvroResult<apache_avro::types::Value> {
        self.decoders.borrow_dependent().resolving.read_value(&mut datum.chain(CutShort))
    }

    pub fn read(&mut self, datum: &[u8]) -> Result<R, Rejection> {
        if !self.needs_resolving
            && let Ok(request) = self.decoders.borrow_dependent().direct.read_deser(&mut &*datum)
        {
            return Ok(request);
        }
        let value = self.resolve(datum).map_err(|error| {
            Rejection::unreadable(format_args!("not an Avro {}: {error}", R::NOUN))
        })?;
        let request = apache_avro::from_value(&value).map_err(|why| {
            // Only the JSON reader can name the field.
            let as_json = serde_json::Value::try_from(value.clone()).map(|it| it.to_string());
            let named = as_json.ok().and_then(|text| crate::json::read::<R>(text.as_bytes()).err());
            named.unwrap_or_else(|| Rejection::invalid("", why))
        })?;
        self.needs_resolving = true;
        Ok(request)
    }

    /// Whatever a record holds, valid or not.
    pub fn skim(&self, datum: &[u8]) -> Option<serde_json::Value> {
        self.resolve(datum).ok()?.try_into().ok()
    }
}

/// Follows the datum, since the decoder takes a plain end of input for a run of nulls.
struct CutShort;

impl Read for CutShort {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("the record is cut short"))
    }
}

pub struct ReceiptWriter {
    writer: GenericDatumWriter<'static>,
    schema_id: u32,
}

impl ReceiptWriter {
    /// `schema_id` is what the registry calls [`RECEIPT`].
    pub fn new(schema_id: u32) -> Self {
        let writer = GenericDatumWriter::builder(&RECEIPT_SCHEMA).build();
        Self { writer: writer.expect("the built-in schemas are valid"), schema_id }
    }

    pub fn write(&self, receipt: &Receipt) -> Vec<u8> {
        frame(&self.writer, self.schema_id, &AvroReceipt(receipt))
    }
}

struct AvroReceipt<'a>(&'a Receipt);

impl Serialize for AvroReceipt<'_> {
    /// In the schema's order: the library takes several times as long to find fields by name.
    /// Enums are plain strings, so that a new status or reason breaks no consumer.
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (receipt, mut fields) = (self.0, to.serialize_tuple(19)?);
        fields.serialize_element(&receipt.event_id)?;
        fields.serialize_element(&receipt.service)?;
        fields.serialize_element(&receipt.id)?;
        fields.serialize_element(&receipt.campaign)?;
        fields.serialize_element(&receipt.category)?;
        fields.serialize_element(receipt.lane.as_str())?;
        fields.serialize_element(&receipt.user)?;
        fields.serialize_element(&receipt.channel.map(|channel| channel.as_str()))?;
        fields.serialize_element(&receipt.provider)?;
        fields.serialize_element(&receipt.address_hash)?;
        fields.serialize_element(receipt.status.as_str())?;
        fields.serialize_element(&receipt.reason.map(|reason| reason.as_str()))?;
        fields.serialize_element(&receipt.detail)?;
        fields.serialize_element(&i32::from(receipt.attempt))?;
        fields.serialize_element(&receipt.provider_id)?;
        fields.serialize_element(&receipt.delivery_tracked)?;
        fields.serialize_element(&receipt.segments.map(i32::from))?;
        fields.serialize_element(&receipt.until.map(|until| until.0))?;
        fields.serialize_element(&receipt.at.0)?;
        fields.end()
    }
}

#[cfg(test)]
mod tests;
