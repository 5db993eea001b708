//! `/v1/receipts`: receipts from the log, as a stream of lines.

use std::sync::Arc;

use axum::{
    BoxError, body::Body, extract::State, http::header::CONTENT_TYPE, response::IntoResponse,
    routing::get,
};
use bellwire_schemas::{Millis, Reason, Receipt, Status};
use bellwire_topology::TailOptions;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use utoipa::{IntoParams, OpenApi};

use super::Routes;
use crate::{Api, auth::Caller, params::Query, problem::Problem};

pub const NDJSON: &str = "application/x-ndjson";

#[derive(OpenApi)]
#[openapi(paths(receipts))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new().route("/v1/receipts", get(receipts))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Leave out earlier receipts. Absent: start from the oldest that the log keeps.
    since: Option<Millis>,
    /// At the end, wait for more.
    #[serde(default)]
    follow: bool,
    /// Only this service's. A service's key implies it.
    service: Option<String>,
    status: Option<Status>,
    reason: Option<Reason>,
    campaign: Option<String>,
}

impl Filter {
    fn keeps(&self, receipt: &Receipt) -> bool {
        self.service.as_ref().is_none_or(|service| receipt.service == service)
            && self.status.is_none_or(|status| receipt.status == status)
            && self.reason.is_none_or(|reason| receipt.reason == Some(reason))
            && (self.campaign.is_none() || self.campaign.as_deref() == receipt.campaign.as_deref())
    }

    fn lines(&self, receipts: &[Receipt]) -> serde_json::Result<Vec<u8>> {
        let mut lines = Vec::new();
        for receipt in receipts.iter().filter(|receipt| self.keeps(receipt)) {
            serde_json::to_writer(&mut lines, receipt)?;
            lines.push(b'\n');
        }
        Ok(lines)
    }
}

/// Stream receipts
#[utoipa::path(get, path = "/v1/receipts", params(Filter), responses(
    (status = 200, description = "One receipt on each line", body = Receipt, content_type = NDJSON),
))]
async fn receipts(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Query(mut filter): Query<Filter>,
) -> Result<impl IntoResponse, Problem> {
    filter.service = caller.scope(filter.service.as_deref())?.map(str::to_owned);
    let seats = (seat(&caller.streams, "this key")?, seat(&api.streams, "this server")?);
    let Filter { since, follow, .. } = filter;
    let mut found = api.front.receipts(TailOptions { since, follow });

    let lines = stream::poll_fn(move |context| {
        let _held_while_streaming = &seats;
        found.poll_recv(context)
    })
    .inspect_err(|error| tracing::warn!(%error, "a receipt stream failed"))
    .map(move |receipts| Ok::<_, BoxError>(filter.lines(&receipts?)?));

    // A stream with an end is a call like any other. A stop gives it time, and then breaks it off
    // so that it does not look complete.
    let body = match follow {
        true => {
            let lines = lines.take_until(caller.revoked.cancelled_owned());
            Body::from_stream(lines.take_until(api.stop.clone().cancelled_owned()))
        }
        false => Body::from_stream(lines),
    };
    Ok(([(CONTENT_TYPE, NDJSON)], body))
}

pub fn seat(seats: &Arc<Semaphore>, whose: &str) -> Result<OwnedSemaphorePermit, Problem> {
    let full = |_| Problem::unavailable(format_args!("{whose} has too many streams open"));
    seats.clone().try_acquire_owned().map_err(full)
}
