//! Reaches under a node that is stopped.

use std::path::Path;

use bellwire_connectors::log::{EmbeddedLog, Log, Outgoing, Record, TopicSpec};

pub use crate::campaigns::kit::*;

/// Writes to the embedded log, as no API would.
pub fn append(data_dir: &Path, topics: &[&str], value: &[u8]) {
    let log = EmbeddedLog::open(data_dir).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for &topic in topics {
        // A node sets the topic's true shape when it starts.
        let spec = TopicSpec {
            name: topic.into(),
            partitions: 1,
            compact: false,
            retention: None,
            public: false,
        };
        log.create(&[spec]).unwrap();
        let record = Record::new(Some(b"key".into()), Some(value.into()));
        let outgoing = Outgoing { topic: topic.into(), partition: 0, record };
        runtime.block_on(log.append(vec![outgoing])).unwrap();
    }
    // A process that another test is starting may have inherited the lock for a moment.
    std::fs::remove_file(data_dir.join("log.lock")).unwrap();
}

pub fn dead_letters(node: &Node) -> Vec<Value> {
    serde_json::from_value(node.get("/v1/dead").expect(200).json::<Value>()["letters"].take())
        .unwrap()
}
