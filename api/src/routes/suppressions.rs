//! `/v1/suppressions`: opt-outs. They belong to the person and not to a service, and the screen
//! where people set them is seldom the service that sends, so any key may add or lift one.

use std::sync::Arc;

use axum::{extract::State, http::StatusCode, routing::post};
use bellwire_schemas::SuppressionRequest;
use utoipa::OpenApi;

use super::Routes;
use crate::{Api, auth::Caller, body::SmallJson, problem::Problem};

#[derive(OpenApi)]
#[openapi(paths(suppress, unsuppress))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new().route("/v1/suppressions", post(suppress).delete(unsuppress))
}

/// Add an opt-out
#[utoipa::path(post, path = "/v1/suppressions", request_body = SuppressionRequest, responses(
    (status = 204, description = "The opt-out is durable"),
))]
async fn suppress(
    State(api): State<Arc<Api>>,
    _: Caller,
    SmallJson(request): SmallJson<SuppressionRequest>,
) -> Result<StatusCode, Problem> {
    api.front.suppress(&request).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Lift the opt-out of exactly this scope
///
/// An address with no category and no channel also loses its dead mark.
#[utoipa::path(delete, path = "/v1/suppressions", request_body = SuppressionRequest, responses(
    (status = 204, description = "There is no such opt-out now"),
))]
async fn unsuppress(
    State(api): State<Arc<Api>>,
    caller: Caller,
    SmallJson(request): SmallJson<SuppressionRequest>,
) -> Result<StatusCode, Problem> {
    api.front.unsuppress(&request).await?;
    let subject = request.subjects()?.first().map(ToString::to_string);
    tracing::info!(
        by = caller.service.as_deref().unwrap_or("the admin key"),
        subject,
        category = request.category.as_deref(),
        channel = request.channel.map(<&str>::from),
        "an opt-out was lifted"
    );
    Ok(StatusCode::NO_CONTENT)
}
