//! The state store: every outcome of the retention period, found by id or by user, and the contact
//! book.

mod book;
mod cql;
mod layout;
mod projection;
mod provider_ids;
mod settings;
mod sqlite;
#[cfg(test)]
mod tests;

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use bellwire_schemas::{
    Digest, Name, Person, Report,
    contact::{Card, Edit},
};

use book::Book;
pub use book::Shelf;
use projection::{Projection, Tables};
pub use provider_ids::{ProviderIds, provider_id_key};
pub use settings::StoreSettings;

/// The most notifications on a page of history.
pub const MOST_PER_PAGE: usize = 500;
/// The most outcomes that one look-up reads.
pub const MOST_OUTCOMES: usize = 10_000;

/// Every call ends within a bounded time.
#[async_trait]
pub trait Store: ProviderIds {
    /// Stores all the outcomes or fails. Repeating a call, whole or in part and in any order,
    /// changes nothing that a look-up sees.
    async fn record(&self, reports: Arc<[Report]>) -> Result<(), StoreError>;

    /// A request's outcomes for all its people: the oldest [`MOST_OUTCOMES`], if it has more.
    async fn by_id(&self, service: &str, id: &str) -> Result<Vec<Report>, StoreError>;

    /// The outcomes of up to `limit` notifications (brought within 1 to [`MOST_PER_PAGE`]), newest
    /// first. `cursor` is the `next` of the page before.
    async fn by_user(
        &self,
        user: &str,
        service: Option<&str>,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page, StoreError>;

    /// Removes those of these outcomes that name a user, from both kinds of look-up. The same user's
    /// other outcomes of the same notifications may go with them.
    async fn unrecord(&self, reports: Arc<[Report]>) -> Result<(), StoreError>;

    /// Removes every outcome that names the user.
    async fn erase_history(&self, user: &str) -> Result<(), StoreError>;

    /// What the contact book has for each user, in their order. Many are found most quickly when
    /// their digests start alike.
    async fn contacts(&self, users: &[Name]) -> Result<Vec<Option<Person>>, StoreError> {
        let keys = users.iter().map(|user| Digest::of_user(user)).collect();
        let cards = self.cards(Shelf::Contacts, keys).await?;
        Ok(cards.into_iter().zip(users).map(|(card, user)| card.into_person(user)).collect())
    }

    /// One for each key, in their order, with every edit that has returned.
    async fn cards(&self, shelf: Shelf, keys: Vec<Digest>) -> Result<Vec<Card>, StoreError>;

    /// After a failure some may have been made, and all may be made again.
    async fn edit(&self, shelf: Shelf, edits: Vec<(Digest, Edit)>) -> Result<(), StoreError>;

    async fn ping(&self) -> Result<(), StoreError>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    pub reports: Vec<Report>,
    /// Absent on the last page. Other pages too may be short.
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Worth trying again.
    #[error("the state store is unavailable: {0}")]
    Unavailable(String),
    #[error("the cursor is not the `next` of an earlier page")]
    BadCursor,
}

/// Creates what is missing. It does not wait for a CQL server: calls fail until one answers.
pub async fn open(settings: &StoreSettings, data_dir: &Path) -> anyhow::Result<Arc<dyn Store>> {
    settings.validate()?;
    let retention = settings.retention.0;
    let (tables, book): (Arc<dyn Tables>, Arc<dyn Book>) = if settings.nodes.is_empty() {
        let tables = sqlite::Sqlite::open(data_dir, retention).await?;
        (tables, Arc::new(sqlite::SqliteBook::open(data_dir).await?))
    } else {
        let cql = cql::Cql::open(settings)?;
        (cql.clone(), cql)
    };
    Ok(Arc::new(Projection { tables, book, retention }))
}

/// Tests the settings and what they point at, changing nothing. Says in a line what it found.
pub async fn check(settings: &StoreSettings, data_dir: &Path) -> anyhow::Result<String> {
    settings.validate()?;
    match settings.nodes.is_empty() {
        true => sqlite::check(data_dir).await,
        false => cql::check(settings).await,
    }
}
