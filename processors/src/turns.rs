//! Takes turns among flows so that each gets the same number of recipients through.

use std::hash::Hash;

use foldhash::HashMap;

/// Start-time fair queueing: a flow that was idle rejoins level with the others, with no credit
/// saved up.
#[derive(Debug)]
pub struct Turns<F> {
    served: HashMap<F, u64>,
    level: u64,
}

impl<F> Default for Turns<F> {
    fn default() -> Self {
        Self { served: HashMap::default(), level: 0 }
    }
}

impl<F: Hash + Eq + Clone> Turns<F> {
    /// The flow with the lowest place goes next.
    pub fn place(&self, flow: &F) -> u64 {
        self.served.get(flow).map_or(self.level, |served| self.level.max(*served))
    }

    /// Whether it has had more than the others.
    pub fn is_ahead(&self, flow: &F) -> bool {
        self.served.contains_key(flow)
    }

    pub fn served(&mut self, flow: &F, recipients: usize) {
        self.level = self.place(flow);
        self.served.retain(|_, served| *served > self.level);
        self.served.insert(flow.clone(), self.level + recipients as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latecomer_with_small_batches_gets_an_equal_share() {
        let mut turns = Turns::default();
        (0..50).for_each(|_| turns.served(&0, 100));
        let (sizes, mut totals) = ([100, 1], [0, 0]);
        while totals[0] < 1000 {
            let flow = (0..2).min_by_key(|flow| turns.place(flow)).unwrap();
            turns.served(&flow, sizes[flow]);
            totals[flow] += sizes[flow];
        }
        assert_eq!(totals, [1000, 1000]);
    }
}
