//! Bellwire's topics, groups and stages: wires the processors to the connectors.

mod check;
mod deliver;
mod front;
mod mirror;
mod node;
mod plant;
mod projection;
mod receipts;
mod route;
mod runner;
mod settings;
mod tail;
mod topics;

pub use check::{Finding, check};
pub use front::{Checked, Front, FrontError};
pub use node::Node;
pub use settings::{Role, Settings};
pub use tail::TailOptions;
