//! Reads a record's headers. The client's own way panics on a name that is not UTF-8, and any
//! producer can send one.

use std::{ffi::CStr, ptr, slice};

use rdkafka::{
    bindings::{rd_kafka_header_get_all, rd_kafka_message_headers},
    message::BorrowedMessage,
    types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as FOUND,
};

use crate::telemetry::TRACEPARENT;

/// Producers add many that would only cost allocations.
fn is_wanted(name: &&str) -> bool {
    *name == TRACEPARENT || name.starts_with("bellwire.")
}

#[expect(unsafe_code, reason = "the safe interface panics on input")]
pub(super) fn of(message: &BorrowedMessage) -> Vec<(String, Vec<u8>)> {
    let (mut list, mut found) = (ptr::null_mut(), Vec::new());
    // SAFETY: the message is alive while it is borrowed, and owns the list.
    if unsafe { rd_kafka_message_headers(message.ptr(), &mut list) } != FOUND {
        return found;
    }
    for index in 0.. {
        let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
        // SAFETY: as above. A name ends in a NUL, and a value is null or `length` bytes long.
        let (name, value) = unsafe {
            if rd_kafka_header_get_all(list, index, &mut name, &mut value, &mut length) != FOUND {
                break;
            }
            let value = (!value.is_null()).then(|| slice::from_raw_parts(value.cast(), length));
            (CStr::from_ptr(name), value.unwrap_or_default())
        };
        let name = name.to_str().ok().filter(is_wanted);
        found.extend(name.map(|name| (name.to_owned(), value.to_vec())));
    }
    found
}
