//! A Kafka record or batch that is small on the wire cannot be large in memory.

use rdkafka::{
    error::RDKafkaErrorCode,
    producer::{FutureProducer, FutureRecord},
};

use super::kit::*;

scenario!(just_past_each on kafka);

fn just_past_each(rig: &mut Rig) {
    let (node, kafka) = (serve_capped(rig, HEADROOM), rig.kafka());
    let refused = [
        (Letter::of(" ".repeat(1_000_001)), "at most 1000000 bytes"),
        (Letter::of(nested(Request::order(1), 126)), "recursion limit"),
    ];
    kafka.produce("send.normal", refused.iter().map(|(letter, _)| letter.clone()));
    let dead = kafka.tap("dead").take(refused.len());
    for (letter, cause) in refused {
        let said = &dead.iter().find(|it| it.value == letter.value).unwrap().headers;
        assert!(said.values().any(|it| it.contains(cause)), "not `{cause}`: {said:?}");
    }

    let swollen = vec![b' '; 8 * MIB];
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for codec in ["gzip", "lz4", "snappy", "zstd"] {
        let mut config = kafka.client_config();
        config.set("compression.type", codec).set("message.max.bytes", "100000000");
        let producer: FutureProducer = config.create().unwrap();
        for topic in ["send.normal", "contacts"].map(|it| kafka.topic(it)) {
            let sent = producer.send_result(FutureRecord::<(), _>::to(&topic).payload(&swollen));
            let answer = runtime.block_on(sent.map_err(|it| it.0).unwrap()).unwrap();
            let code = answer.err().and_then(|(error, _)| error.rdkafka_error_code());
            assert_eq!(code, Some(RDKafkaErrorCode::MessageSizeTooLarge), "{codec} on {topic}");
        }
    }
    assert_sends_only_what_follows(rig, &node);
}
