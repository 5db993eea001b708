//! Strict local stand-ins for notification providers, with scripted faults and a record of what arrived.
//!
//! Each provider's module checks requests and words replies. `script` and `record` serve them all.
//! Nothing here is shared with the connectors, so that one mistake cannot be made on both sides.

mod accounts;
mod apns;
mod control;
mod credentials;
mod fcm;
mod http2;
mod jwt;
mod provider;
mod record;
mod sandbox;
mod script;
mod state;

pub use accounts::{
    ApnsAccount, FcmAccount, SmtpAccount, SnsAccount, TwilioAccount, WebhookAccount,
    WebpushAccount, WnsAccount,
};
pub use provider::Provider;
pub use record::{Counters, Curve, Filter, Latency, Outcome, Page, ProviderCounters, Received};
pub use sandbox::{Options, Sandbox};
pub use script::{Action, Answer, Behaviour, Fault, OAuth, RateLimit, Rule, Script};
pub use state::Tokens;
