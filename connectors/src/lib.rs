//! Bellwire's connections to logs, stores and providers.

pub mod audience;
pub mod callbacks;
mod format;
pub mod hooks;
pub mod links;
pub mod log;
pub mod providers;
pub mod registry;
pub mod spill;
pub mod state;
pub mod store;
pub mod telemetry;
pub mod tls;
