//! `/v1/users/{user}/notifications`: what was sent to one person.

use std::sync::Arc;

use axum::{Json, extract::State, routing::get};
use bellwire_schemas::{Notification, Rejection};
use bellwire_topology::MOST_PER_PAGE;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, OpenApi, ToSchema};

use super::Routes;
use crate::{
    Api,
    auth::Caller,
    params::{Path, Query},
    problem::Problem,
};

const USUAL_PAGE: usize = 50;

#[derive(OpenApi)]
#[openapi(paths(history))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new().route("/v1/users/{user}/notifications", get(history))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// From 1 to 500; 50 by default.
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
    /// Only this service's. A service's key implies it.
    service: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct HistoryPage {
    /// Newest first.
    notifications: Vec<Notification>,
    /// Null on the last page. Other pages too may be short.
    next: Option<String>,
}

/// List a user's notifications
#[utoipa::path(
    get,
    path = "/v1/users/{user}/notifications",
    params(("user" = String, Path), Paging),
    responses((status = 200, description = "One page", body = HistoryPage)),
)]
async fn history(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(user): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<HistoryPage>, Problem> {
    let service = caller.scope(paging.service.as_deref())?;
    let limit = paging.limit.unwrap_or(USUAL_PAGE);
    if !(1..=MOST_PER_PAGE).contains(&limit) {
        return Err(Rejection::invalid("limit", format_args!("from 1 to {MOST_PER_PAGE}")).into());
    }
    let (notifications, next) =
        api.front.history(user.trim(), service, paging.cursor.as_deref(), limit).await?;
    Ok(Json(HistoryPage { notifications, next }))
}
