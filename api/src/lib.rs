//! Bellwire's HTTP API.
