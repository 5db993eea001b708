//! The contact book: updates as services write them, and cards as the store keeps them.

mod card;
#[cfg(test)]
mod tests;
mod update;

pub use card::{Card, Edit, Entry, Fact, MOST_DEVICES, Slot, Tick, Version};
pub use update::{Amendment, ContactUpdate, Updated};
