//! The contact book's tables. They never expire, and hold cards under digests.

use async_trait::async_trait;
use bellwire_schemas::{
    Digest,
    contact::{Card, Edit},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    /// A card for each user.
    Contacts,
    /// A card for each device, with the users who claim it.
    Claims,
}

impl Shelf {
    pub const ALL: [Self; 2] = [Self::Contacts, Self::Claims];

    pub(super) fn table(self) -> &'static str {
        match self {
            Self::Contacts => "contacts",
            Self::Claims => "device_claims",
        }
    }
}

#[async_trait]
pub trait Book: Send + Sync {
    /// One for each key, in their order.
    async fn cards(&self, shelf: Shelf, keys: Vec<Digest>) -> anyhow::Result<Vec<Card>>;

    async fn edit(&self, shelf: Shelf, edits: Vec<(Digest, Edit)>) -> anyhow::Result<()>;
}
