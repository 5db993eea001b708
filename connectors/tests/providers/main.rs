//! The providers against the sandbox, and APNs against Pushy's server as well.

mod apns_credentials;
mod apns_payloads;
mod fcm_credentials;
mod fcm_payloads;
mod pool;
mod pushy;
mod replies;
mod rig;
mod settings;
