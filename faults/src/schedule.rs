//! Which faults happen, in what order and to whom. The seed decides all of it.

use std::time::Duration;

use bellwire_harness::Deployment;
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Kind {
    Kill,
    Freeze,
    RollingRestart,
    Scale,
    BrokerKill,
    KafkaAway,
    StoreAway,
    RegistryAway,
    Resets,
    Stalls,
    Errors,
    DiskFull,
    SecondProcess,
}

/// Each kind, its share of a long run, and about how many seconds it takes to get over.
const ON_KAFKA: &[(Kind, usize, u64)] = &[
    (Kind::Kill, 15, 13),
    (Kind::Freeze, 12, 8),
    (Kind::RollingRestart, 5, 12),
    (Kind::Scale, 8, 6),
    (Kind::BrokerKill, 5, 25),
    (Kind::KafkaAway, 3, 55),
    (Kind::StoreAway, 12, 3),
    (Kind::RegistryAway, 10, 4),
    (Kind::Resets, 12, 3),
    (Kind::Stalls, 8, 10),
    (Kind::Errors, 10, 5),
];

const EMBEDDED: &[(Kind, usize, u64)] = &[
    (Kind::Kill, 35, 2),
    (Kind::DiskFull, 25, 5),
    (Kind::Freeze, 8, 3),
    (Kind::RollingRestart, 8, 2),
    (Kind::SecondProcess, 4, 1),
    (Kind::Resets, 8, 3),
    (Kind::Stalls, 6, 10),
    (Kind::Errors, 6, 5),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: Kind,
    /// Which node or broker, modulo their number.
    pub victim: usize,
    /// Some kinds have two forms, which take turns. The harsher comes first.
    pub is_harsh: bool,
    /// Before it starts.
    pub pause: Duration,
    /// Only for spreading the load over the run.
    pub expected: Duration,
}

pub fn kinds(deployment: Deployment) -> impl ExactSizeIterator<Item = Kind> {
    table(deployment).iter().map(|(kind, ..)| *kind)
}

fn table(deployment: Deployment) -> &'static [(Kind, usize, u64)] {
    if deployment == Deployment::Kafka { ON_KAFKA } else { EMBEDDED }
}

/// Has every kind once before it has any twice. `only` narrows the kinds, unless it is empty.
pub fn draw(seed: u64, deployment: Deployment, count: usize, only: &[Kind]) -> Vec<Fault> {
    let mut rng = Rng::with_seed(seed);
    let rows = table(deployment).iter().filter(|row| only.is_empty() || only.contains(&row.0));
    let mut deck: Vec<_> = rows.map(|row| (*row, 0_usize)).collect();
    rng.shuffle(&mut deck);
    let mut drawn = Vec::new();
    while drawn.len() < count
        && let Some(((kind, _, seconds), times)) =
            deck.iter_mut().min_by_key(|((_, share, _), times)| *times * 1_000_000 / share)
    {
        drawn.push(Fault {
            kind: *kind,
            victim: rng.usize(..12),
            is_harsh: *times % 2 == 0,
            pause: Duration::from_millis(rng.u64(..500)),
            expected: Duration::from_secs(*seconds),
        });
        *times += 1;
    }
    rng.shuffle(&mut drawn);
    drawn
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_seed_decides() {
        let drawn = |seed| draw(seed, Deployment::Kafka, 30, &[]);
        assert_eq!(drawn(1), drawn(1));
        assert_ne!(drawn(1), drawn(2));
    }

    #[test]
    fn a_short_run_has_each_kind_once_and_a_long_one_its_share() {
        for deployment in [Deployment::Kafka, Deployment::Embedded] {
            let times = |count, kind| {
                draw(5, deployment, count, &[]).iter().filter(|it| it.kind == kind).count()
            };
            for &(kind, share, _) in table(deployment) {
                assert_eq!((times(kinds(deployment).len(), kind), times(100, kind)), (1, share));
            }
        }
    }
}
