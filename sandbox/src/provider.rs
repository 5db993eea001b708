//! The list of providers, and what each must supply.

use bytes::Bytes;
use http::{Response, request::Parts};
use serde::{Deserialize, Serialize};

use crate::{apns, script::Answer};

/// An address that starts with this is dead at every provider, unless a rule says otherwise.
pub(crate) const DEAD_PREFIX: &str = "dead";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    Apns,
    Fcm,
}

impl Provider {
    pub(crate) const ALL: [Self; 2] = [Self::Apns, Self::Fcm];

    /// Providers share a port, so until its first request only the TLS server name tells whom a connection is for.
    pub(crate) fn by_server_name(name: Option<&str>) -> Self {
        match name {
            Some(name) if !name.starts_with("fcm.") => Self::Apns,
            _ => Self::Fcm,
        }
    }

    pub(crate) fn by_path(path: &str) -> Option<Self> {
        match path.as_bytes() {
            [b'/', b'3', b'/', ..] => Some(Self::Apns),
            [b'/', b'v', b'1', b'/', ..] => Some(Self::Fcm),
            _ => None,
        }
    }
}

/// A whole HTTP request.
pub(crate) struct Request {
    pub head: Parts,
    pub body: Bytes,
    pub arrived_at_us: u64,
}

/// What providers remember about one connection.
#[derive(Default)]
pub(crate) struct Session {
    pub id: u64,
    pub apns: apns::Login,
}

/// What a provider learnt from a request, whether or not it was valid.
#[derive(Default)]
pub(crate) struct Findings {
    pub address: String,
    pub token_issued_at: Option<i64>,
}

/// The part of an HTTP provider that differs from the others.
pub(crate) trait StandIn: Send + Sync {
    /// Checks a request as the real service does. `now` is the provider's clock, in epoch seconds.
    fn check(
        &self,
        request: &Request,
        session: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Result<(), Box<Answer>>;

    /// The reply to an accepted request. `serial` makes its id unique.
    fn accept(&self, request: &Request, serial: u64) -> Response<Bytes>;

    /// The provider's headers and error body for `answer`.
    fn refuse(&self, request: &Request, serial: u64, answer: &Answer) -> Response<Bytes>;

    fn dead_address(&self) -> Answer;

    fn over_rate_limit(&self) -> Answer;

    fn default_max_streams(&self) -> u32;

    /// The debug data of a GOAWAY frame.
    fn farewell(&self) -> &'static [u8];
}
