//! The plain-HTTP port: the control API, and Google's token endpoint.
//!
//! The token endpoint is here because OAuth libraries follow a key file's `token_uri` but cannot be given a CA.

use std::{net::IpAddr, sync::Arc};

use axum::{
    Form, Json, Router,
    body::Body,
    extract::{self, Path, Query, Request},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post, put},
};
use bytes::Bytes;
use http::{
    StatusCode,
    header::{HOST, ORIGIN},
    uri::Authority,
};
use serde::Deserialize;

use crate::{
    Filter, Page, Provider, Script,
    fcm::TokenRequest,
    state::{State, now_us},
};

const DEFAULT_PAGE: usize = 1000;
const MAX_PAGE: usize = 10_000;

type Shared = extract::State<Arc<State>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Clock {
    offset_s: i64,
}

struct Failure(StatusCode, anyhow::Error);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, format!("{:#}\n", self.1)).into_response()
    }
}

fn bad_request(error: impl Into<anyhow::Error>) -> Failure {
    Failure(StatusCode::BAD_REQUEST, error.into())
}

fn internal(error: anyhow::Error) -> Failure {
    Failure(StatusCode::INTERNAL_SERVER_ERROR, error)
}

pub(crate) fn router(state: Arc<State>) -> Router {
    Router::new()
        .route(
            "/script",
            get(async |state: Shared| Json(state.script.borrow().clone())).put(set_script),
        )
        .route("/clock/{provider}", put(set_clock))
        .route("/received", get(received))
        .route("/counters", get(async |state: Shared| Json(state.counters())))
        .route(
            "/curve/{provider}",
            get(async |state: Shared, Path(provider)| {
                Json(state.desk(provider).tally.lock().curve())
            }),
        )
        .route("/reset", post(async |state: Shared| state.reset()))
        .route("/tokens", post(async |state: Shared| state.tokens().map(Json).map_err(internal)))
        .route("/oauth/revoke", post(async |state: Shared| state.revoke_oauth_tokens()))
        .route(
            "/webpush/subscriptions/{name}",
            get(async |state: Shared, Path(name): Path<String>| {
                Json(state.stand_ins.webpush.subscription(&name))
            }),
        )
        .route_layer(middleware::from_fn(refuse_web_pages))
        .route("/oauth/token", post(exchange_token))
        .with_state(state)
}

/// There is no key, so a page open in the user's browser must not get in, directly or by rebinding its own name.
async fn refuse_web_pages(request: Request, next: Next) -> Response {
    let authority =
        request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local =
        |host: &str| host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if request.headers().contains_key(ORIGIN)
        || authority.is_some_and(|authority| !is_local(authority.host()))
    {
        let reason =
            "call the control API by IP address or as localhost, and not from a web page\n";
        return (StatusCode::FORBIDDEN, reason).into_response();
    }
    next.run(request).await
}

async fn set_script(state: Shared, body: Bytes) -> Result<(), Failure> {
    let script: Script = serde_json::from_slice(&body).map_err(bad_request)?;
    state.set_script(script).map_err(bad_request)
}

async fn set_clock(
    state: Shared,
    Path(provider): Path<Provider>,
    body: Bytes,
) -> Result<(), Failure> {
    let clock: Clock = serde_json::from_slice(&body).map_err(bad_request)?;
    state.set_clock_offset(provider, clock.offset_s);
    Ok(())
}

async fn received(state: Shared, Query(filter): Query<Filter>) -> Json<Page> {
    let limit = Some(filter.limit.unwrap_or(DEFAULT_PAGE).min(MAX_PAGE));
    Json(state.log.lock().page(&Filter { limit, ..filter }))
}

async fn exchange_token(
    state: Shared,
    Form(request): Form<TokenRequest>,
) -> Result<Response, Failure> {
    let now = state.desk(Provider::Fcm).clock(now_us());
    let reply = state
        .stand_ins
        .fcm
        .oauth
        .exchange(&request, &state.script.borrow().oauth, now)
        .map_err(internal)?;
    Ok(reply.map(Body::from))
}
