//! What the servers keep on disk, from the files that they hold open.

use std::{collections::BTreeMap, fs, path::PathBuf, thread, time::Duration};

use anyhow::{Result, ensure};
use bellwire_harness::Rig;

const OUTCOME_TABLES: [&str; 2] = ["outcomes_by_id", "outcomes_by_user"];

/// Bytes by the first part of the topic's name, and under `store`.
pub fn sizes(rig: &Rig) -> Result<BTreeMap<String, u64>> {
    let (prefix, keyspace) =
        (format!("{}.", rig.kafka().prefix), rig.flush_store(&OUTCOME_TABLES)?);
    // For the flush, and any compaction that it starts.
    thread::sleep(Duration::from_secs(8));
    let mut files = BTreeMap::<PathBuf, u64>::new();
    for (_, server) in super::servers() {
        for open in fs::read_dir(format!("/proc/{server}/fd"))?.flatten() {
            files.extend(
                fs::read_link(open.path())
                    .ok()
                    .zip(fs::metadata(open.path()).ok().map(|it| it.len())),
            );
        }
    }
    let mut sizes = BTreeMap::new();
    for (path, bytes) in files {
        let path = path.to_string_lossy();
        let topic = path.split_once(&prefix).and_then(|(_, rest)| rest.split(['.', '-']).next());
        let store = path.contains(&format!("/{keyspace}/")).then_some("store");
        if let Some(part) = topic.filter(|_| path.ends_with(".log")).or(store) {
            *sizes.entry(part.to_owned()).or_default() += bytes;
        }
    }
    ensure!(
        sizes.contains_key("receipts") && sizes.contains_key("store"),
        "the servers' files cannot be seen"
    );
    Ok(sizes)
}
