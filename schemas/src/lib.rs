//! Bellwire's records and their codecs.
