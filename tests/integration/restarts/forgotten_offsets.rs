//! A broker forgets a group's offsets after a quiet week. Nothing is sent again because of that.

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer},
};

use crate::support::*;

scenario!(repeat_nothing on kafka);

fn repeat_nothing(rig: &mut Rig) {
    let node = rig.serve();
    node.send(requests(0..30, Request::order));
    node.await_settled(30);
    node.stop();

    // A missing offset is read as zero.
    let Kafka { brokers, prefix, .. } = rig.kafka();
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers).set("group.id", format!("{prefix}.deliver.ios"));
    let mut zeros = TopicPartitionList::new();
    zeros.add_partition_range(&format!("{prefix}.deliver.ios.normal"), 0, 2);
    zeros.set_all_offsets(Offset::Offset(0)).unwrap();
    config.create::<BaseConsumer>().unwrap().commit(&zeros, CommitMode::Sync).unwrap();

    let node = rig.serve();
    // One at a time, so that each partition has been read past the old batches.
    (30..36).for_each(|n| assert_eq!(story_of(&node, Request::order(n), 1), ["accepted"]));
    rig.assert_accepted_once(0..36);
}
