//! What Google's and Microsoft's token endpoints have in common.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use foldhash::HashMap;
use http::Response;
use parking_lot::Mutex;
use ring::rand::SystemRandom;
use serde_json::json;

use crate::{
    Answer,
    provider::{Findings, Request, json_reply},
};

const MAX_LEASES: usize = 10_000;

/// The bearer tokens that are out.
pub(crate) struct Leases {
    prefix: &'static str,
    by_token: Mutex<HashMap<String, Lease>>,
    pub granted: AtomicU64,
}

#[derive(Clone, Copy)]
struct Lease {
    issued_at: i64,
    expires_at: i64,
}

impl Leases {
    pub fn new(prefix: &'static str) -> Self {
        Self { prefix, by_token: Mutex::default(), granted: AtomicU64::default() }
    }

    /// Issues a token to a caller of the token endpoint, and counts it.
    pub fn grant(&self, now: i64, expires_in_s: u32) -> anyhow::Result<String> {
        self.granted.fetch_add(1, Relaxed);
        self.issue(now, expires_in_s)
    }

    pub fn issue(&self, now: i64, expires_in_s: u32) -> anyhow::Result<String> {
        let secret: [u8; 48] = ring::rand::generate(&SystemRandom::new())
            .map_err(|_| anyhow!("no source of randomness"))?
            .expose();
        let token = format!("{}{}", self.prefix, BASE64_URL_SAFE_NO_PAD.encode(secret));
        let mut leases = self.by_token.lock();
        if leases.len() >= MAX_LEASES
            && let Some((oldest, _)) = leases.iter().min_by_key(|(_, lease)| lease.issued_at)
        {
            let oldest = oldest.clone();
            leases.remove(&oldest);
        }
        let expires_at = now.saturating_add(expires_in_s.into());
        leases.insert(token.clone(), Lease { issued_at: now, expires_at });
        Ok(token)
    }

    pub fn revoke_all(&self) {
        self.by_token.lock().clear();
    }

    /// Whether the request's bearer token is in force. An expired one still enters the findings.
    pub fn cover(&self, request: &Request, now: i64, findings: &mut Findings) -> bool {
        let token = request.authorization("bearer");
        let lease = token.and_then(|token| self.by_token.lock().get(token).copied());
        findings.token_issued_at = lease.map(|lease| lease.issued_at);
        lease.is_some_and(|lease| now < lease.expires_at)
    }
}

pub(crate) fn refusal(answer: &Answer) -> Response<Bytes> {
    let mut reply =
        json_reply(json!({"error": answer.reason, "error_description": answer.message}));
    answer.apply(&mut reply);
    reply
}
