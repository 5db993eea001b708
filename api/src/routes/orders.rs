//! Orders that every node obeys: discarding single events, and believing a provider's dead addresses.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    routing::{delete, post},
};
use bellwire_schemas::{Cancellation, Millis, Name, Rejection};
use serde::Deserialize;
use utoipa::{OpenApi, ToSchema};

use super::Routes;
use crate::{
    Api,
    auth::{Admin, Caller, Signed},
    body::SmallJson,
    params::{Path, Query},
    problem::Problem,
};

#[derive(OpenApi)]
#[openapi(paths(cancel_many, cancel_one, confirm_stale))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/cancellations", post(cancel_many))
        .route("/v1/notifications/{service}/{id}", delete(cancel_one))
        .route("/v1/providers/{provider}/confirm-stale", post(confirm_stale))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CancellationRequest {
    /// A service's key implies it.
    service: Option<String>,
    /// Absent: every category.
    category: Option<String>,
    /// What was taken in from this time on. Give either this or `all`.
    since: Option<Millis>,
    /// Default, and at the latest: now.
    until: Option<Millis>,
    /// However long ago it was taken in.
    #[serde(default)]
    all: bool,
}

/// Discard a service's single events that have not been sent
#[utoipa::path(post, path = "/v1/cancellations", params(Signed), request_body = CancellationRequest, responses(
    (status = 200, description = "This is durable, and in force", body = Cancellation),
))]
async fn cancel_many(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Query(Signed { by }): Query<Signed>,
    SmallJson(request): SmallJson<CancellationRequest>,
) -> Result<Json<Cancellation>, Problem> {
    let CancellationRequest { service, category, since, until, all } = request;
    let service = caller.acting_for(&service.unwrap_or_default())?;
    if all == since.is_some() {
        return Err(Rejection::invalid("since", "give either this or \"all\": true").into());
    }
    let (since, until) = (since.unwrap_or_default(), until.unwrap_or_else(Millis::now));
    let what = Cancellation { service, category: category.map(Name::from), id: None, since, until };
    let what = api.front.cancel(what, caller.actor(by)?).await?;
    tracing::info!(
        by = caller.name(),
        service = &*what.service,
        category = what.category.as_deref(),
        "events taken in from {since} to {} were cancelled",
        what.until
    );
    Ok(Json(what))
}

/// Discard what has not been sent of one notification
#[utoipa::path(
    delete,
    path = "/v1/notifications/{service}/{id}",
    params(("service" = String, Path), ("id" = String, Path), Signed),
    responses((status = 200, description = "This is durable, and in force", body = Cancellation)),
)]
async fn cancel_one(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path((service, id)): Path<(String, String)>,
    Query(Signed { by }): Query<Signed>,
) -> Result<Json<Cancellation>, Problem> {
    let (service, id) = (caller.acting_for(&service)?, Some(id.into()));
    let what = Cancellation { service, category: None, id, since: Millis(0), until: Millis::now() };
    Ok(Json(api.front.cancel(what, caller.actor(by)?).await?))
}

/// Believe a provider for a day, however many addresses it calls dead
///
/// For the admin key only.
#[utoipa::path(
    post,
    path = "/v1/providers/{provider}/confirm-stale",
    params(("provider" = String, Path), Signed),
    responses((status = 204, description = "The order is durable")),
)]
async fn confirm_stale(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Path(provider): Path<String>,
    Query(Signed { by }): Query<Signed>,
) -> Result<StatusCode, Problem> {
    api.front.confirm_stale(provider.as_str().into(), caller.actor(by)?).await?;
    tracing::info!(provider, "its dead addresses were confirmed");
    Ok(StatusCode::NO_CONTENT)
}
