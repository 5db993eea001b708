//! `/v1/notifications`: sending, and looking up what became of it.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use bellwire_schemas::{Notification, SendRequest};
use bellwire_topology::TRACEPARENT;
use serde::Serialize;
use utoipa::{
    OpenApi, PartialSchema, ToSchema,
    openapi::{ArrayBuilder, OneOfBuilder, Ref, RefOr, Schema},
};

use super::Routes;
use crate::{Api, auth::Caller, batch, limits::MOST_REQUESTS, params::Path, problem::Problem};

/// It is copied to every request of the call. Version 00 has 55 bytes.
const LONGEST_TRACEPARENT: usize = 128;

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
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Accepted>), Problem> {
    let trace = headers.get(TRACEPARENT).and_then(|value| value.to_str().ok());
    let trace = trace.filter(|text| text.len() <= LONGEST_TRACEPARENT).map(str::to_owned);
    let check = move |api: &Api, mut request: SendRequest| {
        request.service = caller.acting_for(&request.service)?;
        Ok(api.front.check(request)?.traced(trace.as_deref()))
    };
    let submit = |api: &Api, requests: Vec<_>| (requests.len(), api.front.submit(requests));
    let ((accepted, durable), _claim) = batch::read(api, body, check, submit).await?;
    durable.await?;
    Ok((StatusCode::ACCEPTED, Json(Accepted { accepted })))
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
