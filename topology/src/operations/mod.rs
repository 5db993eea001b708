//! What operators do: look at the backlog, pause, replay, audit, and mend.

mod audit;
mod backlog;
mod dead;
mod deeds;
mod job;
mod ledger;
mod originals;
mod pauses;
mod rebuild;
mod replay;
mod resend;
mod sample;

pub use self::{backlog::Surveys, dead::DeadFilter, job::Job};
