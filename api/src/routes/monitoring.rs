//! `/healthz`, `/readyz` and `/metrics`, which every process serves and which need no key.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{MatchedPath, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::get,
};
use bellwire_topology::Metrics;
use prometheus_client::{
    encoding::EncodeLabelSet,
    metrics::{counter::Counter, family::Family},
};
use tokio::time::timeout;
use utoipa::OpenApi;

use super::Routes;
use crate::{Api, problem::Problem};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// A process's own measurements matter most when the log is away.
const BACKLOG_PATIENCE: Duration = Duration::from_secs(4);

#[derive(OpenApi)]
#[openapi(paths(health, readiness, metrics))]
pub struct Docs;

pub fn routes(with_backlog: bool) -> Routes {
    Routes::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(move |api| metrics(api, with_backlog)))
}

/// Say that the process runs
#[utoipa::path(get, path = "/healthz", security(()), responses(
    (status = 200, description = "It runs", body = String),
))]
async fn health() -> &'static str {
    "ok\n"
}

/// Say whether the process can do its work
#[utoipa::path(get, path = "/readyz", security(()), responses(
    (status = 200, description = "The log answers and every stage has joined its group", body = String),
))]
async fn readiness(State(api): State<Arc<Api>>) -> Result<String, Problem> {
    let missing = api.front.not_ready();
    if !missing.is_empty() {
        return Err(Problem::unavailable(missing.join("; ")));
    }
    Ok(api.front.degraded().fold("ok\n".into(), |page, it| format!("{page}degraded: {it}\n")))
}

/// Give this process's measurements
#[utoipa::path(get, path = "/metrics", security(()), responses(
    (status = 200, description = "For Prometheus", body = String, content_type = OPEN_METRICS),
))]
async fn metrics(api: State<Arc<Api>>, with_backlog: bool) -> Result<impl IntoResponse, Problem> {
    let backlog = match with_backlog {
        true => timeout(BACKLOG_PATIENCE, api.front.backlog()).await.ok().and_then(Result::ok),
        false => None,
    };
    let page = api.front.metrics().render(&backlog.unwrap_or_default());
    let page = page.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], page))
}

/// Nothing that a caller chooses is a label, so the series are few.
#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Call {
    route: String,
    status: u16,
}

pub fn count_calls(routes: Routes, metrics: &Metrics) -> Routes {
    let calls = Family::<Call, Counter>::default();
    metrics.register("http_requests", "HTTP calls answered", calls.clone());
    routes.layer(map_response(move |route: Option<MatchedPath>, response: Response| {
        let route = route.as_ref().map_or("unknown", MatchedPath::as_str).to_owned();
        calls.get_or_create(&Call { route, status: response.status().as_u16() }).inc();
        std::future::ready(response)
    }))
}
