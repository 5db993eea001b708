//! Bellwire's decisions, free of I/O and clocks.

pub mod fold;

mod admit;
mod batch;
mod health;
mod retry;
mod rules;
mod select;
mod suppress;
mod throttle;
mod turns;

pub use admit::{
    Admitted, Arrival, LARGEST_REQUEST, LONGEST_NAME, Person, admit, check_content, check_name,
    narrow_channels,
};
pub use batch::{Batcher, batch_size, runs};
pub use health::{Health, Standing};
pub use retry::{Fate, Try, judge};
pub use rules::{BadCategory, Category, Rules};
pub use select::{Directory, Selection, Selector};
pub use suppress::{Candidate, DEAD_FOR, ScopeCache, Scopes, Suppressions};
pub use throttle::{Pacer, Throttle};
pub use turns::Turns;
