//! Bellwire's connections to logs, stores and providers.
