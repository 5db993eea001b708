//! What a newer Bellwire has written is refused with the cause, and left as it is.

use super::kit::*;

/// The last format that a record can claim.
const NEWER: &[u8] = b"\x08from a later release";

fn write_newer(rig: &Rig, topics: &[&str]) {
    match rig.deployment {
        Deployment::Embedded => append(&rig.data_dir("a"), topics, NEWER),
        Deployment::Kafka => {
            let letter = Letter { key: Some(b"key".into()), ..Letter::of(NEWER) };
            topics.iter().for_each(|it| rig.kafka().produce(it, [letter.clone().on_partition(0)]));
        }
    }
}

#[track_caller]
fn assert_refused(rig: &Rig, words: &[&str]) {
    let said = run(rig.command(&["serve", "--config"]).arg(rig.write_config("a")), "").failure();
    assert!(words.iter().all(|it| said.contains(it)) && !said.contains("listening"), "{said}");
}

scenario!(a_log_at_the_start);

fn a_log_at_the_start(rig: &mut Rig) {
    rig.serve().stop();
    write_newer(rig, &["commands"]);
    assert_refused(rig, &["a newer Bellwire", "in format 8", "upgrade"]);
}

scenario!(a_record_holds_its_stage);

fn a_record_holds_its_stage(rig: &mut Rig) {
    rig.serve().stop();
    write_newer(rig, &["forward.rest", "deliver.ios.normal", "outcomes.normal"]);
    let node = rig.node("a").start_unready();
    for group in ["route.rest", "deliver.ios", "receipts", "store", "tally"] {
        // To be refused twice, the record must have been left in place.
        let is_refusal = |line: &&str| line.contains(group) && line.contains("in format 8");
        eventually(group, || node.process.stderr().lines().filter(is_refusal).count() > 1);
    }
    assert_eq!(dead_letters(&node), [] as [Value; 0]);
}

scenario!(each_embedded_file on embedded);

fn each_embedded_file(rig: &mut Rig) {
    rig.serve().stop();
    for name in ["log.db", "store.db", "contacts.db"] {
        let file = rusqlite::Connection::open(rig.data_dir("a").join(name)).unwrap();
        let version = || file.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
        let known: i32 = version();
        file.pragma_update(None, "user_version", known + 1).unwrap();
        assert_refused(rig, &[name, &format!("in format {}", known + 1), "upgrade"]);
        assert_eq!(version(), known + 1);
        file.pragma_update(None, "user_version", known).unwrap();
    }
}
