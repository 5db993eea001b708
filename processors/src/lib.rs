//! Bellwire's decisions, free of I/O and clocks.

pub mod fold;
