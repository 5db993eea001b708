//! Drives the stand-ins over real sockets: with a bare HTTP/2 client, reqwest, lettre and the AWS SDK.

mod amazon;
mod apns;
mod callbacks;
mod client;
mod control;
mod faults;
mod fcm;
mod https;
mod smtp;
mod twilio;
mod webhook;
mod webpush;
mod wns;
