//! `/v1/campaigns`. A service's key finds only that service's.

mod control;
mod export;
mod file;
mod insight;
mod upload;

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode, routing::get};
use bellwire_schemas::campaign::CampaignView;
use bellwire_topology::CampaignHandle;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, OpenApi, ToSchema, openapi};

use super::Routes;
use crate::{
    Api,
    auth::{Caller, Signed},
    params::{Path, Query},
    problem::Problem,
};

#[derive(OpenApi)]
#[openapi(paths(
    list,
    show,
    delete,
    upload::create,
    export::export,
    insight::preview,
    insight::curve
))]
struct Paths;

pub struct Docs;

impl OpenApi for Docs {
    fn openapi() -> openapi::OpenApi {
        Paths::openapi().merge_from(control::Docs::openapi())
    }
}

pub fn routes() -> Routes {
    control::routes()
        .route("/v1/campaigns", get(list))
        .route("/v1/campaigns/{name}", get(show).put(upload::create).delete(delete))
        .route("/v1/campaigns/{name}/export", get(export::export))
        .route("/v1/campaigns/{name}/preview", get(insight::preview))
        .route("/v1/campaigns/{name}/curve", get(insight::curve))
}

async fn find(
    api: &Api,
    caller: &Caller,
    name: &str,
    by: Option<String>,
) -> Result<CampaignHandle, Problem> {
    let found = api.front.campaign(name, caller.service.as_deref(), caller.actor(by)?).await?;
    found.ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "there is no campaign of that name for this key")
    })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Whose {
    /// Only this service's. A service's key implies it.
    service: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CampaignList {
    /// Newest first.
    campaigns: Vec<CampaignView>,
}

/// List campaigns
#[utoipa::path(get, path = "/v1/campaigns", operation_id = "list_campaigns", params(Whose),
    responses((status = 200, description = "All that the key may see", body = CampaignList)),
)]
async fn list(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Query(Whose { service }): Query<Whose>,
) -> Result<Json<CampaignList>, Problem> {
    let campaigns = api.front.campaigns(caller.scope(service.as_deref())?).await?;
    Ok(Json(CampaignList { campaigns }))
}

/// Show a campaign's state and counts
#[utoipa::path(get, path = "/v1/campaigns/{name}", operation_id = "show_campaign",
    params(("name" = String, Path)),
    responses((status = 200, description = "As it stands", body = CampaignView)),
)]
async fn show(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(name): Path<String>,
) -> Result<Json<CampaignView>, Problem> {
    Ok(Json(find(&api, &caller, &name, None).await?.view()?))
}

/// Delete a campaign and its audience
#[utoipa::path(delete, path = "/v1/campaigns/{name}", operation_id = "delete_campaign",
    params(("name" = String, Path), Signed),
    responses((status = 204, description = "The name is free")),
)]
async fn delete(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(name): Path<String>,
    Query(Signed { by }): Query<Signed>,
) -> Result<StatusCode, Problem> {
    find(&api, &caller, &name, by).await?.delete().await?;
    Ok(StatusCode::NO_CONTENT)
}
