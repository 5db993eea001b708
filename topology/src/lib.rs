//! Bellwire's topics, groups and stages: wires the processors to the connectors.

mod callbacks;
mod campaigns;
mod check;
mod contacts;
mod controls;
mod decode;
mod deliver;
mod dependencies;
#[cfg(test)]
mod format_tests;
mod front;
mod metrics;
mod mirror;
mod node;
mod operations;
mod plant;
mod preferences;
mod priority;
mod projection;
mod receipts;
mod recent;
mod route;
mod runner;
mod scan;
mod settings;
mod signals;
mod tail;
mod tally;
mod topics;

pub use bellwire_connectors::{
    audience::read_stream as read_audience,
    callbacks::{Call, Format, Refusal},
    store::MOST_PER_PAGE,
    telemetry::TRACEPARENT,
};
pub use callbacks::{CallbackError, Shed};
pub use campaigns::{ArmOptions, CampaignHandle};
pub use check::{Finding, check};
pub use front::{Checked, Front, FrontError, check_size};
pub use metrics::Metrics;
pub use node::Node;
pub use operations::{DeadFilter, Job};
pub use settings::{Role, Settings};
pub use tail::TailOptions;
