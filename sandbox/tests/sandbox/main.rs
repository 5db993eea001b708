//! Drives the stand-ins over real sockets, with a bare HTTP/2 client.

mod apns;
mod client;
mod control;
mod faults;
mod fcm;
