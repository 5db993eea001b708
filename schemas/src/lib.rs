//! Bellwire's records and their codecs.

pub mod address;
pub mod avro;
pub mod campaign;
pub mod contact;
pub mod internal;
pub mod json;
pub mod operations;
pub mod spreadsheet;

mod batch;
mod content;
mod control;
mod digest;
mod names;
mod notification;
mod outcome;
mod person;
mod quantity;
mod receipt;
mod request;
mod row;
mod share;
mod status;
mod suppression;
mod time;
mod verdict;

pub use batch::{Batch, Message, Origin, Recipient, Source, Subject, Trace};
pub use content::{Content, JsonObject};
pub use control::{Cancellation, Command, Pile, Signal, Spent};
pub use digest::Digest;
pub use names::{Channel, ChannelChoice, Lane};
pub use notification::Notification;
pub use outcome::{Outcome, Reference, Report, Target};
pub use person::{Endpoint, Person};
pub use quantity::{Rate, Secret};
pub use receipt::Receipt;
pub use request::{Device, LONGEST_NAME, Rejection, SendRequest, To, check_name};
pub use row::{BadRow, Place, Row};
pub use share::Share;
pub use status::{Reason, Status};
pub use suppression::{
    Choice, Choices, Preference, PreferenceChange, Suppression, SuppressionKind, SuppressionRequest,
};
pub use time::{Millis, Span};
pub use verdict::{Acceptance, Fault, Verdict};

/// A short string, which up to 24 bytes needs no allocation.
pub type Name = compact_str::CompactString;
