//! Apple Push Notification service.

mod settings;

pub use settings::{ApnsSettings, Environment};
