//! `/v1/suppressions`: opt-outs. They belong to the person and not to a service, and the screen
//! where people set them is seldom the service that sends, so any key may add or lift one.

use std::sync::Arc;

use axum::{
    BoxError,
    body::Body,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::post,
};
use bellwire_schemas::{Choices, Millis, Name, SuppressionRequest, json};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::{IntoParams, OpenApi};

use super::{
    Routes,
    receipts::{NDJSON, seat},
};
use crate::{
    Api, LARGEST_BODY, MOST_REQUESTS,
    auth::Caller,
    body::{self, SmallJson},
    params::Query,
    problem::Problem,
};

#[derive(OpenApi)]
#[openapi(paths(suppress, unsuppress, list_choices, add_choices))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/suppressions", post(suppress).delete(unsuppress))
        .route("/v1/choices", post(add_choices).get(list_choices))
}

pub fn name_of(caller: &Caller) -> Name {
    caller.service.clone().unwrap_or("admin".into())
}

fn only_admin(caller: &Caller) -> Result<(), Problem> {
    let refusal = |_| Err(Problem::new(StatusCode::FORBIDDEN, "whole lists need the admin key"));
    caller.service.as_ref().map_or(Ok(()), refusal)
}

/// Add an opt-out
#[utoipa::path(post, path = "/v1/suppressions", request_body = SuppressionRequest, responses(
    (status = 204, description = "The opt-out is durable"),
))]
async fn suppress(
    State(api): State<Arc<Api>>,
    caller: Caller,
    SmallJson(request): SmallJson<SuppressionRequest>,
) -> Result<StatusCode, Problem> {
    api.front.suppress(&request, name_of(&caller)).await?;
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
    api.front.unsuppress(&request, name_of(&caller)).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Whose {
    user: Option<String>,
    address: Option<String>,
}

/// Stream every opt-out, consent and lift, oldest first
///
/// Without a user or an address it needs the admin key.
#[utoipa::path(get, path = "/v1/choices", params(Whose), responses(
    (status = 200, description = "One change on each line", body = Choices, content_type = NDJSON),
))]
async fn list_choices(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Query(Whose { user, address }): Query<Whose>,
) -> Result<impl IntoResponse, Problem> {
    let only = match (user.map(Name::from), address) {
        (None, None) => only_admin(&caller).map(|()| None)?,
        (user, address) => {
            Some(SuppressionRequest { user, address, ..Default::default() }.subjects()?)
        }
    };
    let seats = (seat(&caller.streams, "this key")?, seat(&api.streams, "this server")?);
    let mut found = api.front.choices(only);
    let lines = stream::poll_fn(move |context| {
        let _held_while_streaming = &seats;
        found.poll_recv(context)
    });
    let lines = lines.map(|choices| Ok::<_, BoxError>(serde_json::to_string(&choices?)? + "\n"));
    Ok(([(CONTENT_TYPE, NDJSON)], Body::from_stream(lines)))
}

/// Add changes in order, in the form that the stream has
///
/// It needs the admin key.
#[utoipa::path(post, path = "/v1/choices", request_body(content = Choices, content_type = NDJSON), responses(
    (status = 204, description = "They are durable"),
))]
async fn add_choices(
    State(api): State<Arc<Api>>,
    caller: Caller,
    body: Body,
) -> Result<StatusCode, Problem> {
    only_admin(&caller)?;
    let (bytes, _claim) = body::read(&api, body, LARGEST_BODY).await?;
    let mut all = Vec::new();
    for text in json::split(&bytes, MOST_REQUESTS)
        .map_err(|it| Problem::in_batch(it.rejection, it.index))?
    {
        let mut choices: Choices = json::read(text.get().as_bytes())?;
        if choices.by.is_empty() {
            (choices.by, choices.at) = (name_of(&caller), Millis::now());
        }
        all.push(choices);
    }
    api.front.choose(&all).await?;
    Ok(StatusCode::NO_CONTENT)
}
