//! Seeded properties that go beyond the examples beside each processor.

mod campaigns;
mod rates;
mod receipts;
mod time_zones;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
