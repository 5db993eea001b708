//! Strict local stand-ins for notification providers, with scripted faults and a record of what arrived.
//!
//! Each provider's module checks requests and words replies. `handling`, `script` and `record` serve them all.
//! Nothing here is shared with the connectors, so that one mistake cannot be made on both sides.

mod accounts;
mod amazon;
mod apns;
mod callbacks;
mod control;
mod credentials;
mod fcm;
mod form;
mod handling;
mod http2;
mod https;
mod jwt;
mod listener;
mod oauth;
mod provider;
mod record;
mod sandbox;
mod script;
mod server;
mod smtp;
mod state;
mod twilio;
mod webhook;
mod webpush;
mod wns;

pub use accounts::{
    ApnsAccount, FcmAccount, SmtpAccount, SnsAccount, TwilioAccount, WebhookAccount,
    WebpushAccount, WnsAccount,
};
pub use amazon::{Envelope, SignatureVersion};
pub use callbacks::Callback;
pub use provider::Provider;
pub use record::{
    CallbackCounters, Counters, Curve, Filter, Latency, Outcome, Page, ProviderCounters, Received,
};
pub use sandbox::{Options, Sandbox};
pub use script::{
    Action, Answer, Behaviour, Callbacks, Credentials, Fault, OAuth, RateLimit, Rule, Script, Stage,
};
pub use state::Tokens;
pub use webpush::{Subscription, SubscriptionKeys};
