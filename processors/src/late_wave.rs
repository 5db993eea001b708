//! [`DeadWave`] for deaths that come by callback. Those come late and with no word of the living,
//! so each is set against the messages that were accepted around the same time as its own.

use std::collections::{BTreeMap, BTreeSet};

use bellwire_schemas::Millis;

use crate::DeadWave;

const SECONDS_KEPT: usize = 20_000;
/// The latest seconds' callbacks are still on their way, so those before them are judged too.
const LOOK_BACK: i64 = 60;

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    accepted: usize,
    dead: usize,
}

#[derive(Debug, Default)]
pub struct LateWave {
    /// By the second in which the messages were sent.
    counts: BTreeMap<i64, Count>,
    /// The seconds that have had news since the last judgement.
    news: BTreeSet<i64>,
    wave: DeadWave,
}

impl LateWave {
    pub fn second(at: Millis) -> i64 {
        at.0 / 1000
    }

    pub fn note_accepted(&mut self, second: i64, count: usize) {
        self.count(second).accepted += count;
        if self.wave.is_rolling() {
            self.news.insert(second);
        }
    }

    pub fn note_dead(&mut self, sent_at: Millis) {
        self.count(Self::second(sent_at)).dead += 1;
        self.news.insert(Self::second(sent_at));
    }

    /// From now on it hears of other addresses than those that it has counted.
    pub fn forget_counts(&mut self) {
        self.counts.clear();
    }

    /// Takes in the news, and says whether a wave is rolling.
    pub fn judge(&mut self) -> bool {
        let mut ends = std::mem::take(&mut self.news);
        if let Some(&latest) = ends.last() {
            ends.extend(self.counts.range(latest - LOOK_BACK..latest).map(|(second, _)| *second));
        }
        if let Some(dead) = ends.into_iter().filter_map(|end| self.dead_in_sample(end)).max() {
            // The living first, so that no count on the way is outside the old and the new.
            (0..DeadWave::SAMPLE).rev().for_each(|place| self.wave.note(place < dead));
        }
        self.wave.is_rolling()
    }

    fn count(&mut self, second: i64) -> &mut Count {
        if self.counts.len() > SECONDS_KEPT {
            self.counts.pop_first();
        }
        self.counts.entry(second).or_default()
    }

    /// Over the shortest time up to `end` that holds a sample's worth of acceptances, to scale.
    fn dead_in_sample(&self, end: i64) -> Option<usize> {
        let mut sum = Count::default();
        self.counts.range(..=end).rev().take(2 * DeadWave::SAMPLE).find_map(|(_, count)| {
            sum.accepted += count.accepted;
            sum.dead += count.dead;
            (sum.accepted >= DeadWave::SAMPLE).then(|| sum.dead * DeadWave::SAMPLE / sum.accepted)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn die(wave: &mut LateWave, second: i64, count: usize) -> bool {
        (0..count).for_each(|_| wave.note_dead(Millis(second * 1000)));
        wave.judge()
    }

    #[test]
    fn a_late_burst_from_an_old_list_is_no_wave() {
        let mut wave = LateWave::default();
        (0..100).for_each(|second| wave.note_accepted(second, 1000));
        wave.note_accepted(3000, 5);
        assert!((0..100).all(|second| !die(&mut wave, second, 800)));
    }

    #[test]
    fn a_busy_healthy_hour_hides_no_wave_and_it_ends_when_messages_arrive_again() {
        for each_second in [1, 50, 8000] {
            let (mut wave, broken) = (LateWave::default(), 3600..4000);
            let mut changes = vec![];
            for second in 0..4500 {
                wave.note_accepted(second, each_second);
                let sent = second - 5;
                let rolling =
                    die(&mut wave, sent, each_second * usize::from(broken.contains(&sent)));
                changes.extend((rolling != (changes.len() % 2 == 1)).then_some(second));
            }
            let sample = DeadWave::SAMPLE.div_ceil(each_second) as i64;
            let [began, ended] = changes[..] else { panic!("{changes:?}") };
            assert!((3605..=3605 + sample).contains(&began), "{began}");
            assert!((4000..=4061 + sample).contains(&ended), "{ended}");
        }
    }

    #[test]
    fn deaths_whose_acceptances_are_unknown_prove_nothing() {
        let mut wave = LateWave::default();
        wave.note_accepted(500, 300);
        assert!(!die(&mut wave, 100, 5000));
    }
}
