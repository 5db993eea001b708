//! Bellwire's connections to logs, stores and providers.

pub mod providers;
pub mod tls;
