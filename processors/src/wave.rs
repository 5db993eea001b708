//! Tells a list that is merely old from a mistake of ours that makes every address look dead.

use std::{collections::VecDeque, time::Duration};

use bellwire_schemas::{Digest, Millis};

/// Watches a provider's latest answers.
#[derive(Debug, Default)]
pub struct DeadWave {
    /// True for dead.
    latest: VecDeque<bool>,
    dead: usize,
    rolling: bool,
}

impl DeadWave {
    pub const SAMPLE: usize = 200;
    const BEGINS_AT: usize = Self::SAMPLE * 95 / 100;
    const MOST_ALIVE: usize = Self::SAMPLE * 20 / 100;

    pub fn is_rolling(&self) -> bool {
        self.rolling
    }

    /// Count an address as dead once only: those that a wave holds back come round again.
    pub fn note(&mut self, dead: bool) {
        self.latest.push_back(dead);
        self.dead += usize::from(dead);
        if self.latest.len() > Self::SAMPLE {
            self.dead -= usize::from(self.latest.pop_front() == Some(true));
        }
        self.rolling =
            if self.rolling { self.few_are_alive() } else { self.dead >= Self::BEGINS_AT };
    }

    /// An address that a wave held back is still called dead. That wave may have been seen by
    /// another process or under other settings, and only live addresses show that it is over.
    pub fn recall(&mut self) {
        self.rolling = self.few_are_alive();
    }

    fn few_are_alive(&self) -> bool {
        self.latest.len() - self.dead <= Self::MOST_ALIVE
    }
}

/// The dead marks that a wave would revoke.
#[derive(Debug, Default)]
pub struct Provisional(VecDeque<(Millis, Digest)>);

impl Provisional {
    const FOR: Duration = Duration::from_secs(600);
    const MOST: usize = 100_000;

    pub fn note(&mut self, address: Digest, now: Millis) {
        while self.0.len() >= Self::MOST
            || self.0.front().is_some_and(|(at, _)| *at + Self::FOR < now)
        {
            self.0.pop_front();
        }
        self.0.push_back((now, address));
    }

    pub fn revoke(&mut self, now: Millis) -> impl Iterator<Item = Digest> {
        self.0.drain(..).filter(move |(at, _)| *at + Self::FOR >= now).map(|(_, address)| address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_list_is_no_wave_and_a_wave_ends_when_addresses_work_again() {
        let mut wave = DeadWave::default();
        for n in 0..10_000 {
            wave.note(n % 10 < 8);
            assert!(!wave.is_rolling());
        }
        (0..200).for_each(|_| wave.note(true));
        assert!(wave.is_rolling());
        (0..41).for_each(|_| wave.note(false));
        assert!(!wave.is_rolling());
    }

    #[test]
    fn a_held_address_brings_its_wave_to_a_new_process_until_others_work() {
        let mut wave = DeadWave::default();
        for _ in 0..41 {
            wave.recall();
            assert!(wave.is_rolling());
            wave.note(false);
        }
        wave.recall();
        assert!(!wave.is_rolling());
    }

    #[test]
    fn only_recent_marks_are_revoked() {
        let mut marks = Provisional::default();
        marks.note(Digest([1; 16]), Millis(0));
        marks.note(Digest([2; 16]), Millis(500_000));
        assert!(marks.revoke(Millis(700_000)).eq([Digest([2; 16])]));
    }
}
