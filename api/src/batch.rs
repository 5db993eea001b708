//! A body of many JSON values, of which all are taken or none.

use std::sync::Arc;

use axum::body::Body;
use bellwire_schemas::{Rejection, json};
use bellwire_topology::check_size;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use crate::{
    Api,
    body::{self, Claim},
    limits::{LARGEST_BODY, MOST_REQUESTS, SMALL_BODY},
    problem::Problem,
};

/// About how many bytes more a value takes as a record than as text.
const RECORD_OVERHEAD: usize = 512;

/// Checks each value, then gives them all to `hand_over`. For a large body both run off the
/// runtime's threads. Keep the claim for as long as the values are held.
pub async fn read<Value: DeserializeOwned, Checked, Done: Send + 'static>(
    api: Arc<Api>,
    body: Body,
    check: impl Fn(&Api, Value) -> Result<Checked, Rejection> + Send + 'static,
    hand_over: impl FnOnce(&Api, Vec<Checked>) -> Done + Send + 'static,
) -> Result<(Done, Claim), Problem> {
    let (bytes, mut claim) = body::read(&api, body, LARGEST_BODY).await?;
    let parsers = (bytes.len() > SMALL_BODY).then(|| api.parsers.clone());
    let parse = move || {
        let texts = json::split(&bytes, MOST_REQUESTS)
            .map_err(|error| Problem::in_batch(error.rejection, error.index))?;
        if bytes.len() > SMALL_BODY {
            claim.grow_to(bytes.len() + texts.len() * RECORD_OVERHEAD)?;
        }
        let check_text = |text: &str| {
            // Before parsing, which can take many times the size of the text.
            check_size(text.len())?;
            check(&api, json::read(text.as_bytes())?)
        };
        let mut checked = Vec::with_capacity(texts.len());
        for (index, text) in texts.into_iter().enumerate() {
            checked.push(check_text(text.get()).map_err(|it| Problem::in_batch(it, index))?);
        }
        Ok((hand_over(&api, checked), claim))
    };
    let Some(parsers) = parsers else { return parse() };
    let turn = parsers.acquire_owned().await.map_err(Problem::unavailable)?;
    let parsing = spawn_blocking(move || {
        // Held here, since the work goes on if the caller hangs up.
        let _turn = turn;
        parse()
    });
    parsing.await.map_err(Problem::unavailable)?
}
