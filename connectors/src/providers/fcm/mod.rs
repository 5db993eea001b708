//! Firebase Cloud Messaging, through its HTTP v1 API.

mod settings;

pub use settings::FcmSettings;
