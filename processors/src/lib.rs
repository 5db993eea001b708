//! Bellwire's decisions, free of I/O and clocks.

pub mod campaign;
pub mod fold;

mod admit;
mod batch;
mod directory;
mod health;
mod retry;
mod rules;
mod select;
mod suppress;
mod throttle;
mod turns;

pub use admit::{Admitted, Arrival, LARGEST_REQUEST, Plan, admit, check_content, narrow_channels};
pub use batch::{Batcher, batch_size, runs};
pub use directory::Directory;
pub use health::{Health, Standing};
pub use retry::{Fate, Try, judge};
pub use rules::{BadCategory, Category, Rules};
pub use select::{Pick, Selector};
pub use suppress::{Candidate, DEAD_FOR, ScopeCache, Scopes, Suppressions};
pub use throttle::{Pacer, Throttle};
pub use turns::Turns;
