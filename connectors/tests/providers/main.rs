//! The providers against the sandbox, and against Pushy, moto and Mailpit as well.

mod account;
mod alike;
mod apns_credentials;
mod apns_payloads;
mod fcm_credentials;
mod fcm_payloads;
mod mailpit;
mod odd_replies;
mod pool;
mod pushy;
mod replies;
mod rig;
mod settings;
mod smtp;
mod sns;
mod twilio;
mod webhook;
mod webpush;
mod wns;
