//! Dedupe against a plain map, over commits and restores from a compacted changelog.

use std::collections::BTreeMap;

use bellwire_connectors::state::StateFile;
use bellwire_schemas::{Digest, Millis};

use super::{Space, State, seen};

/// From the records that the changelog has kept, in their order.
fn restore(changelog: &[(Vec<u8>, Option<Vec<u8>>)]) -> State {
    let file = StateFile::in_memory().unwrap();
    for (key, value) in changelog.iter().filter(|(key, _)| key[0] == Space::Seen as u8) {
        seen::index(&file, key, value.as_deref()).unwrap();
        file.set(key, value.as_deref()).unwrap();
    }
    State::new(file, 0).unwrap()
}

#[test]
fn a_repeat_is_known_for_exactly_its_window() {
    for seed in 0..40 {
        let (mut rng, mut now) = (fastrand::Rng::with_seed(seed), 0);
        let (mut state, mut changelog) = (restore(&[]), Vec::new());
        let (mut windows, mut committed) = (BTreeMap::new(), BTreeMap::new());
        for step in 0..300 {
            match rng.u8(..20) {
                0 => (state, windows) = (restore(&changelog), committed.clone()),
                1..5 => {
                    state.log_sightings(Millis(now)).unwrap();
                    for record in state.take_changes().unwrap() {
                        let (key, is_compacted) = (record.key.unwrap(), rng.bool());
                        changelog.retain(|(old, _)| !is_compacted || *old != key);
                        changelog.push((key, record.value));
                    }
                    committed = windows.clone();
                }
                _ => {
                    now += rng.i64(0..4);
                    let (id, until) = (rng.u8(..8), now + rng.choice([1, 10, 60]).unwrap());
                    let is_new = windows.get(&id).is_none_or(|end| *end <= now);
                    let first = state.first_sight(Digest([id; 16]), Millis(until), Millis(now));
                    assert_eq!(first.unwrap(), is_new, "seed {seed}, step {step}");
                    windows.extend(is_new.then_some((id, until)));
                }
            }
        }
    }
}
