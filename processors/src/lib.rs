//! Bellwire's decisions, free of I/O and clocks.

pub mod campaign;
pub mod fold;

mod admit;
mod batch;
mod caps;
mod choices;
mod controls;
mod digest;
mod directory;
mod fallback;
mod give_way;
mod health;
mod late_wave;
#[cfg(test)]
mod outage_tests;
mod pressure;
#[cfg(test)]
mod properties;
mod quiet;
mod replay;
mod retry;
mod rivalry;
mod rules;
mod select;
mod service;
mod story;
mod suppress;
mod throttle;
mod timing;
mod turns;
mod wave;
mod wording;

pub use admit::{Admitted, Arrival, LARGEST_REQUEST, Plan, admit, narrow_channels};
pub use batch::{Batcher, batch_size, runs};
pub use caps::Cap;
pub use choices::{ChoiceTable, Scopes};
pub use controls::Controls;
pub use digest::{DigestRule, Gathering};
pub use directory::Directory;
pub use fallback::{URGENT_PATIENCE, Watch, Watched};
pub use give_way::GiveWay;
pub use health::{Health, Standing};
pub use late_wave::LateWave;
pub use pressure::Pressure;
pub use quiet::QuietHours;
pub use replay::{Redo, Sieve};
pub use retry::{Fate, Try, judge};
pub use rivalry::Rivalry;
pub use rules::{BadRule, Category, Rules, is_plain};
pub use select::{Pick, Selector};
pub use service::Service;
pub use story::{Account, Story};
pub use suppress::{Candidate, DEAD_FOR, ScopeCache, Suppressions};
pub use throttle::{Pacer, Throttle};
pub use timing::Timing;
pub use turns::Turns;
pub use wave::{DeadWave, Provisional};
pub use wording::{BadTemplate, Label, Templates, Wording, Writer};
