//! Reads a call's body within the limits on size, time and memory.

use std::sync::Arc;

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
    http::StatusCode,
};
use bellwire_schemas::{Reason, Rejection, json};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{Api, limits::SMALL_BODY, problem::Problem};

/// A call's share of the memory for bodies, given back when it is dropped.
pub struct Claim {
    pool: Arc<Semaphore>,
    held: Option<OwnedSemaphorePermit>,
}

impl Claim {
    /// Never waits: calls that each held a part while waiting for more could block each other.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Problem> {
        let held = self.held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if bytes <= held.max(SMALL_BODY) {
            return Ok(());
        }
        let more = u32::try_from(bytes - held).unwrap_or(u32::MAX);
        let more = self.pool.clone().try_acquire_many_owned(more).map_err(|_| {
            Problem::unavailable("too many large bodies are in progress; try again shortly")
        })?;
        match &mut self.held {
            Some(held) => held.merge(more),
            None => self.held = Some(more),
        }
        Ok(())
    }
}

pub async fn read(api: &Api, body: Body, largest: usize) -> Result<(Vec<u8>, Claim), Problem> {
    let mut claim = Claim { pool: api.body_memory.clone(), held: None };
    let mut make_room = |bytes: usize| {
        if bytes > largest {
            let problem = format_args!("the body is at most {largest} bytes");
            return Err(Rejection::new(Reason::PayloadTooLarge, "", problem).into());
        }
        claim.grow_to(bytes)
    };
    // With a Content-Length, a refusal comes before any of the body is read.
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    make_room(declared)?;

    let reading = async {
        let (mut bytes, mut chunks) = (Vec::with_capacity(declared), body.into_data_stream());
        let broken = |error| Rejection::unreadable(format_args!("the body broke off: {error}"));
        while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
            make_room(bytes.len() + chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
        Ok::<_, Problem>(bytes)
    };
    let patience = api.limits.body_timeout;
    let bytes = timeout(patience, reading).await.map_err(|_| {
        let detail = format_args!("the body did not arrive within {patience:?}");
        Problem::new(StatusCode::REQUEST_TIMEOUT, detail)
    })??;
    Ok((bytes, claim))
}

/// A body of one JSON value, whatever its Content-Type.
pub struct SmallJson<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for SmallJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Problem> {
        let (bytes, _) = read(api, request.into_body(), SMALL_BODY).await?;
        // Serde would take an array's members as the fields, in their order.
        if bytes.trim_ascii_start().starts_with(b"[") {
            return Err(Rejection::invalid("", "expected a JSON object").into());
        }
        Ok(Self(json::read(&bytes)?))
    }
}
