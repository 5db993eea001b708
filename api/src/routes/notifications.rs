//! `/v1/notifications`: sending, and looking up what became of it.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use bellwire_schemas::{Notification, Rejection, SendRequest, json};
use bellwire_topology::{Checked, check_size};
use serde::Serialize;
use tokio::task::spawn_blocking;
use utoipa::{
    OpenApi, PartialSchema, ToSchema,
    openapi::{ArrayBuilder, OneOfBuilder, Ref, RefOr, Schema},
};

use super::Routes;
use crate::{
    Api,
    auth::Caller,
    body::{self, Claim},
    limits::{LARGEST_BODY, MOST_REQUESTS, SMALL_BODY},
    params::Path,
    problem::Problem,
};

/// About how many bytes more a request takes as a record than as text.
const RECORD_OVERHEAD: usize = 512;

#[derive(OpenApi)]
#[openapi(paths(send, look_up))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/notifications", post(send))
        .route("/v1/notifications/{service}/{id}", get(look_up))
}

/// Describes a JSON body.
struct OneOrMany;

impl ToSchema for OneOrMany {}

impl PartialSchema for OneOrMany {
    fn schema() -> RefOr<Schema> {
        let one = || Ref::from_schema_name(SendRequest::name());
        let many = ArrayBuilder::new().items(one()).max_items(Some(MOST_REQUESTS));
        OneOfBuilder::new().item(one()).item(many).into()
    }
}

#[derive(Serialize, ToSchema)]
struct Accepted {
    /// The number of requests in the call.
    accepted: usize,
}

/// Send notifications
///
/// If one request is refused, none is taken. A call may be repeated safely.
#[utoipa::path(
    post,
    path = "/v1/notifications",
    request_body(content((OneOrMany = "application/json"), (SendRequest = "application/x-ndjson"))),
    responses((status = 202, description = "Every request is durable", body = Accepted)),
)]
async fn send(
    State(api): State<Arc<Api>>,
    caller: Caller,
    body: Body,
) -> Result<(StatusCode, Json<Accepted>), Problem> {
    let (bytes, mut claim) = body::read(&api, body, LARGEST_BODY).await?;
    let parsers = (bytes.len() > SMALL_BODY).then(|| api.parsers.clone());
    let hand_over = move || {
        let requests = check_all(&api, &caller, &bytes, &mut claim)?;
        Ok::<_, Problem>((requests.len(), api.front.submit(requests), claim))
    };
    let (accepted, durable, _claim) = match parsers {
        None => hand_over()?,
        Some(parsers) => {
            let turn = parsers.acquire_owned().await.map_err(Problem::unavailable)?;
            let parsing = spawn_blocking(move || {
                // Held here, since the work goes on if the caller hangs up.
                let _turn = turn;
                hand_over()
            });
            parsing.await.map_err(Problem::unavailable)??
        }
    };
    durable.await?;
    Ok((StatusCode::ACCEPTED, Json(Accepted { accepted })))
}

fn check_all(
    api: &Api,
    caller: &Caller,
    bytes: &[u8],
    claim: &mut Claim,
) -> Result<Vec<Checked>, Problem> {
    let texts = json::split(bytes, MOST_REQUESTS)
        .map_err(|error| Problem::in_batch(error.rejection, error.index))?;
    if bytes.len() > SMALL_BODY {
        claim.grow_to(bytes.len() + texts.len() * RECORD_OVERHEAD)?;
    }
    let mut requests = Vec::with_capacity(texts.len());
    for (index, text) in texts.into_iter().enumerate() {
        requests.push(check(api, caller, text.get()).map_err(|it| Problem::in_batch(it, index))?);
    }
    Ok(requests)
}

fn check(api: &Api, caller: &Caller, text: &str) -> Result<Checked, Rejection> {
    // Before parsing, which can take many times the size of the text.
    check_size(text.len())?;
    let mut request: SendRequest = json::read(text.as_bytes())?;
    request.service = caller.acting_for(&request.service)?;
    api.front.check(request)
}

/// Look up a notification
#[utoipa::path(
    get,
    path = "/v1/notifications/{service}/{id}",
    params(("service" = String, Path), ("id" = String, Path)),
    responses((status = 200, description = "Its status and receipts so far", body = Notification)),
)]
async fn look_up(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path((service, id)): Path<(String, String)>,
) -> Result<Json<Notification>, Problem> {
    caller.scope(Some(&service))?;
    api.front.notification(&service, &id).await?.map(Json).ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "no notification of this service has this id")
    })
}
