//! One conformance suite, run on both logs.

use std::time::Instant;

use futures_executor::block_on;

use super::*;

struct Fixture {
    log: Box<dyn Log>,
    topics: [Topic; 3],
    _folder: tempfile::TempDir,
}

fn fixture(kafka: bool) -> Fixture {
    let folder = tempfile::tempdir().unwrap();
    let log: Box<dyn Log> = if kafka {
        let brokers = std::env::var("BELLWIRE_TEST_KAFKA").expect("run this through scripts/test");
        let prefix = format!("log{}", fastrand::u64(..));
        let settings = serde_json::json!({"brokers": brokers, "prefix": prefix});
        Box::new(KafkaLog::new(&serde_json::from_value(settings).unwrap()).unwrap())
    } else {
        Box::new(EmbeddedLog::open(folder.path()).unwrap())
    };
    let topics = ["first", "second", "table"].map(Topic::from);
    let specs = topics.clone().map(|name| TopicSpec {
        compact: &*name == "table",
        name,
        partitions: 1,
        retention: None,
        public: false,
    });
    assert_eq!(log.create(&specs).unwrap(), [1, 1, 1]);
    Fixture { log, topics, _folder: folder }
}

pub(super) fn outgoing(topic: &Topic, value: &str) -> Outgoing {
    let record = Record::new(Some(b"key".to_vec()), Some(value.into()));
    Outgoing { topic: topic.clone(), partition: 0, record }
}

pub(super) fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "it did not happen");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub(super) fn next(source: &mut dyn Source, topic: &Topic) -> (u64, Record) {
    eventually(|| source.read(topic, 0, 1).unwrap().pop())
}

fn records_read_back_whole_from_any_offset(Fixture { log, topics: [topic, ..], _folder }: Fixture) {
    let mut records = vec![outgoing(&topic, "a"), outgoing(&topic, "b"), outgoing(&topic, "c")];
    records[1].record.headers.push(("bellwire.why".into(), b"because".to_vec()));
    assert_eq!(block_on(log.append(records.clone())).unwrap(), [0, 1, 2]);
    assert_eq!(log.bounds(&topic, 0).unwrap(), 0..3);

    let mut reader = log.reader((Isolation::Committed, Prefetch::Little), Bell::default()).unwrap();
    reader.follow(&topic, 0, 1).unwrap();
    assert_eq!(next(&mut *reader, &topic), (1, records[1].record.clone()));
    assert_eq!(reader.position(&topic, 0).unwrap(), 2);
}

fn a_commit_stores_outputs_with_positions(Fixture { log, topics, _folder }: Fixture) {
    let [_, second, table] = &topics;
    block_on(log.append(vec![outgoing(second, "a"), outgoing(second, "b")])).unwrap();
    let join = || {
        let mut member =
            log.join("group", &topics[..2], Prefetch::Little, Bell::default()).unwrap();
        let Change::Assigned(positions) = eventually(|| member.poll().unwrap()) else { panic!() };
        (member, positions)
    };

    let (mut member, mut positions) = join();
    assert_eq!(next(&mut *member, second).1.bytes(), b"a");
    assert_eq!(next(&mut *member, second).1.bytes(), b"b");
    positions[1].offset = 1;
    assert_eq!(
        member.committer().commit(&[outgoing(table, "done")], &positions).unwrap(),
        Some(vec![0])
    );
    drop(member);

    let (mut member, resumed) = join();
    assert_eq!(resumed, positions);
    assert_eq!(next(&mut *member, second).1.bytes(), b"b");

    let mut reader = log.reader((Isolation::Committed, Prefetch::Little), Bell::default()).unwrap();
    reader.follow(table, 0, 0).unwrap();
    assert_eq!(next(&mut *reader, table).1.bytes(), b"done");
    let barrier = block_on(log.barrier(table, 0)).unwrap();
    assert!(barrier > 0);
    eventually(|| {
        reader.read(table, 0, 10).unwrap();
        (reader.position(table, 0).unwrap() >= barrier).then_some(())
    });
}

#[test]
fn embedded_records_read_back() {
    records_read_back_whole_from_any_offset(fixture(false));
}

#[test]
fn kafka_records_read_back() {
    records_read_back_whole_from_any_offset(fixture(true));
}

#[test]
fn embedded_commits() {
    a_commit_stores_outputs_with_positions(fixture(false));
}

#[test]
fn kafka_commits() {
    a_commit_stores_outputs_with_positions(fixture(true));
}

#[test]
fn the_embedded_log_refuses_a_second_opener() {
    let folder = tempfile::tempdir().unwrap();
    let _first = EmbeddedLog::open(folder.path()).unwrap();
    let error = EmbeddedLog::open(folder.path()).err().unwrap();
    assert!(error.to_string().contains("another Bellwire"), "{error}");
}
