//! Sorts the values of one statement into batches that each stay within a partition.

use foldhash::HashMap;

/// Under ScyllaDB's warning at 128 KiB and Cassandra's refusal at 50, though those are meant for
/// batches that span partitions.
const BATCH_BYTES: usize = 40 * 1024;

pub struct Batches<Values> {
    /// By bucket, with their size.
    filling: HashMap<i32, (usize, Vec<Values>)>,
    full: Vec<Vec<Values>>,
}

impl<Values> Default for Batches<Values> {
    fn default() -> Self {
        Self { filling: HashMap::default(), full: Vec::new() }
    }
}

impl<Values> Batches<Values> {
    pub fn push(&mut self, bucket: i32, values: Values, size: usize) {
        let (bytes, batch) = self.filling.entry(bucket).or_default();
        batch.push(values);
        *bytes += size;
        if *bytes >= BATCH_BYTES {
            *bytes = 0;
            self.full.push(std::mem::take(batch));
        }
    }

    pub fn finish(mut self) -> Vec<Vec<Values>> {
        let rest = self.filling.into_values().map(|(_, batch)| batch);
        self.full.extend(rest.filter(|batch| !batch.is_empty()));
        self.full
    }
}
