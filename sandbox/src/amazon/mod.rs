//! Amazon SNS, the envelopes in which it and SES report events, and enough of SQS to collect them.

mod envelope;
mod publish;
mod queue;
mod sigv4;
mod sns;
mod sqs;

pub use envelope::{Envelope, SignatureVersion};
pub(crate) use sns::Sns;
pub(crate) use sqs::Sqs;
