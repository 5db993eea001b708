//! Wakes a thread that has nothing to do.

use std::{sync::Arc, time::Duration};

use parking_lot::{Condvar, Mutex};

/// A ring is remembered until the next wait, so none is missed.
#[derive(Clone, Debug, Default)]
pub struct Bell(Arc<(Mutex<bool>, Condvar)>);

impl Bell {
    pub fn ring(&self) {
        let (rung, sleeper) = &*self.0;
        *rung.lock() = true;
        sleeper.notify_one();
    }

    pub fn wait(&self, at_most: Duration) {
        let (rung, sleeper) = &*self.0;
        let mut rung = rung.lock();
        if !*rung {
            sleeper.wait_for(&mut rung, at_most);
        }
        *rung = false;
    }
}
