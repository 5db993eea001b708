//! A header name that is not UTF-8, which the Kafka client would panic on, harms nothing.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use rdkafka::producer::Producer;

use crate::support::*;

scenario!(only_the_value_counts on kafka);

fn only_the_value_counts(rig: &mut Rig) {
    let node = rig.serve();
    produce_with_bad_header(rig.kafka(), b"garbage");
    produce_with_bad_header(rig.kafka(), Request::order(1).0.to_string().as_bytes());

    let dead = rig.kafka().tap("dead").take(1).remove(0);
    assert_eq!(dead.value.unwrap(), b"garbage");
    assert_eq!(dead.headers["bellwire.reason"], "unreadable");
    assert_eq!(node.await_settled(1).summary(), "1 accepted");
    node.stop();
}

/// No client library will write such a name, so this speaks version 3 of Kafka's Produce itself.
fn produce_with_bad_header(kafka: &Kafka, value: &[u8]) {
    let topic = kafka.topic("send.normal");
    let metadata = kafka.producer().client().fetch_metadata(Some(&topic), PATIENCE).unwrap();
    let leader = metadata.topics()[0].partitions().iter().find(|it| it.id() == 0).unwrap().leader();
    let broker = metadata.brokers().iter().find(|it| it.id() == leader).unwrap();

    let (zero, one, none) = (0i32.to_be_bytes(), 1i32.to_be_bytes(), [0xff; 2]);
    let name = [&(topic.len() as u16).to_be_bytes(), topic.as_bytes()].concat();
    // The API and its version, a correlation id, and no client id.
    let header = [&[0, 0, 0, 3][..], &zero, &none].concat();
    // No transaction, acks from all, and a timeout.
    let terms = [&none[..], &none, &60_000i32.to_be_bytes()].concat();
    let request = [&header[..], &terms, &one, &name, &one, &zero, &sized(&batch(value))].concat();

    let mut socket = TcpStream::connect((broker.host(), broker.port() as u16)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(&sized(&request)).unwrap();
    let mut up_to_the_error_code = vec![0; 22 + name.len()];
    socket.read_exact(&mut up_to_the_error_code).unwrap();
    assert_eq!(up_to_the_error_code.last_chunk(), Some(&[0, 0]));
}

fn batch(value: &[u8]) -> Vec<u8> {
    // No attributes, deltas or key; the value; one header, which has no value.
    let header = [&[2][..], &var_sized(b"\xff\xfe"), &[1]].concat();
    let record = [&[0, 0, 0, 1][..], &var_sized(value), &header].concat();
    let (now, no_producer) = (Millis::now().0.to_be_bytes(), [0xff; 14]);
    let checked =
        [&[0; 6][..], &now, &now, &no_producer, &1i32.to_be_bytes(), &var_sized(&record)].concat();
    let epoch_and_magic = [0xff, 0xff, 0xff, 0xff, 2];
    let rest = [&epoch_and_magic[..], &crc32c(&checked).to_be_bytes(), &checked].concat();
    [&[0; 8][..], &sized(&rest)].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// With its length as a zigzag varint, for up to 8,191 bytes.
fn var_sized(bytes: &[u8]) -> Vec<u8> {
    match bytes.len() * 2 {
        short @ ..128 => [&[short as u8], bytes].concat(),
        long => [&[long as u8 | 0x80, (long >> 7) as u8], bytes].concat(),
    }
}

fn crc32c(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0x82f6_3b78);
    !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))
}
