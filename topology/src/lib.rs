//! Bellwire's topics, groups and stages.
