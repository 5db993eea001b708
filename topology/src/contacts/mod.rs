//! The contact book: updates from the API and from the `contacts` topic, and erasure.

mod amend;
pub(crate) mod erased;
pub(crate) mod stage;
mod unresolved;

use std::sync::atomic::{AtomicU64, Ordering};

use bellwire_schemas::{
    Digest, Millis, Name, Rejection, Suppression, SuppressionKind, To, check_name,
    contact::{Amendment, ContactUpdate, Entry, Slot, Updated, Version},
};

use self::amend::{amend, mark, write_cards};
pub(crate) use self::unresolved::Unresolved;
use crate::{Front, FrontError};

fn user_id(written: &str) -> Result<Name, Rejection> {
    check_name("user", written.trim()).map(|()| written.trim().into())
}

impl Front {
    /// Updates that are checked one after another take effect in that order.
    pub fn check_contacts(&self, update: ContactUpdate) -> Result<Amendment, Rejection> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        update.check(Millis::now(), SERIAL.fetch_add(1, Ordering::Relaxed))
    }

    /// Returns once any later look-up sees them. After an error some may have been made.
    pub async fn update_contacts(&self, updates: Vec<Amendment>) -> Result<Updated, FrontError> {
        amend(&self.plant, &updates).await
    }

    pub async fn contacts(&self, user: &str) -> Result<Option<To>, FrontError> {
        let found = self.plant.store.contacts(&[user_id(user)?]).await?;
        Ok(found.into_iter().flatten().next().map(To::from))
    }

    /// Stops what has been handed in for the user, then removes their contacts and history.
    pub async fn erase(&self, user: &str) -> Result<(), FrontError> {
        let (user, at, kind) = (user_id(user)?, Millis::now(), SuppressionKind::Erased);
        // First, so that whoever writes after the removals below finds the mark.
        mark(&self.plant, [(kind.key(Digest::of_user(&user)), Some(Suppression { kind, at }))])
            .await?;
        let version = Version::new(None, at, u64::MAX);
        let entries = vec![Entry::blank(Slot::Replaced, version)];
        let nothing = Amendment { user: user.clone(), version, entries };
        write_cards(&self.plant, &[&nothing], Vec::new()).await?;
        Ok(self.plant.store.erase_history(&user).await?)
    }
}
