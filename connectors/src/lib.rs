//! Bellwire's connections to logs, stores and providers.

pub mod providers;
pub mod store;
pub mod tls;
