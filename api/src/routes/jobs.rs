//! Operators' long jobs. Each streams its progress, and stops if the caller hangs up.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
    routing::post,
};
use bellwire_schemas::operations::{
    AuditReport, AuditRequest, JobLine, RebuildReport, RebuildRequest, ReplayReport, ReplayRequest,
    RequeueReport, RequeueRequest,
};
use bellwire_topology::Job;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;
use utoipa::OpenApi;

use super::{Routes, receipts::NDJSON};
use crate::{
    Api,
    auth::{Admin, Signed},
    body::SmallJson,
    params::Query,
    problem::Problem,
};

#[derive(OpenApi)]
#[openapi(paths(replay, audit, rebuild, requeue))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/replays", post(replay))
        .route("/v1/audits", post(audit))
        .route("/v1/rebuilds", post(rebuild))
        .route("/v1/requeues", post(requeue))
}

fn lines<T: Serialize + Send + 'static>(
    api: &Api,
    seats: [OwnedSemaphorePermit; 2],
    mut job: Job<T>,
) -> Response {
    let lines = stream::poll_fn(move |context| {
        let _held_while_streaming = &seats;
        job.poll_recv(context)
    });
    let lines = lines.take_until(api.stop.clone().cancelled_owned());
    let lines = lines.map(|line| serde_json::to_string(&line).map(|text| text + "\n"));
    ([(CONTENT_TYPE, NDJSON)], Body::from_stream(lines)).into_response()
}

/// Send again what did not go out, or show what would be
#[utoipa::path(post, path = "/v1/replays", params(Signed), request_body = ReplayRequest, responses(
    (status = 200, description = "Progress", body = JobLine<ReplayReport>, content_type = NDJSON),
))]
async fn replay(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Query(Signed { by }): Query<Signed>,
    SmallJson(request): SmallJson<ReplayRequest>,
) -> Result<Response, Problem> {
    Ok(lines(&api, caller.seats(&api)?, api.front.replay(request, caller.actor(by)?).await?))
}

/// Prove that a period or a campaign is accounted for
#[utoipa::path(post, path = "/v1/audits", request_body = AuditRequest, responses(
    (status = 200, description = "Progress", body = JobLine<AuditReport>, content_type = NDJSON),
))]
async fn audit(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    SmallJson(request): SmallJson<AuditRequest>,
) -> Result<Response, Problem> {
    Ok(lines(&api, caller.seats(&api)?, api.front.audit(request).await?))
}

/// Write delivery state again from the log
#[utoipa::path(post, path = "/v1/rebuilds", params(Signed), request_body = RebuildRequest, responses(
    (status = 200, description = "Progress", body = JobLine<RebuildReport>, content_type = NDJSON),
))]
async fn rebuild(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Query(Signed { by }): Query<Signed>,
    SmallJson(request): SmallJson<RebuildRequest>,
) -> Result<Response, Problem> {
    Ok(lines(&api, caller.seats(&api)?, api.front.rebuild(request, caller.actor(by)?).await?))
}

/// Put dead letters back on their topics
#[utoipa::path(post, path = "/v1/requeues", params(Signed), request_body = RequeueRequest, responses(
    (status = 200, description = "Progress", body = JobLine<RequeueReport>, content_type = NDJSON),
))]
async fn requeue(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Query(Signed { by }): Query<Signed>,
    SmallJson(request): SmallJson<RequeueRequest>,
) -> Result<Response, Problem> {
    Ok(lines(&api, caller.seats(&api)?, api.front.requeue(request, caller.actor(by)?).await?))
}
