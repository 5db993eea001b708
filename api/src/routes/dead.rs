//! `/v1/dead`: records that could not be taken in. For the admin key only.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode, routing::get};
use bellwire_schemas::{
    Reason,
    operations::{DeadPage, OpenedLetter},
};
use bellwire_topology::DeadFilter;
use serde::Deserialize;
use utoipa::{IntoParams, OpenApi};

use super::Routes;
use crate::{
    Api,
    auth::Admin,
    params::{Limit, Path, Query},
    problem::Problem,
};

#[derive(OpenApi)]
#[openapi(paths(list, show))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new().route("/v1/dead", get(list)).route("/v1/dead/{number}", get(show))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// The `next` of the page before.
    before: Option<u64>,
    reason: Option<Reason>,
    #[serde(default)]
    #[param(inline)]
    limit: Limit,
}

/// List dead letters
#[utoipa::path(get, path = "/v1/dead", operation_id = "list_dead_letters", params(Filter),
    responses((status = 200, description = "A page", body = DeadPage)),
)]
async fn list(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Query(Filter { before, reason, limit }): Query<Filter>,
) -> Result<Json<DeadPage>, Problem> {
    let _seats = caller.seats(&api)?;
    Ok(Json(api.front.dead_letters(DeadFilter { before, reason, limit: limit.0 }).await?))
}

/// Show a dead letter, with its bytes
#[utoipa::path(get, path = "/v1/dead/{number}", operation_id = "show_dead_letter",
    params(("number" = u64, Path)),
    responses((status = 200, description = "As it came", body = OpenedLetter)),
)]
async fn show(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Path(number): Path<u64>,
) -> Result<Json<OpenedLetter>, Problem> {
    let _seats = caller.seats(&api)?;
    let found = api.front.dead_letter(number).await?.map(Json);
    found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "no dead letter has this number"))
}
