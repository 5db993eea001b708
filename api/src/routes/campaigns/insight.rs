//! What is too long to be part of every view of a campaign.

use std::sync::Arc;

use axum::{Json, extract::State};
use bellwire_schemas::campaign::{CurvePoint, Sample};

use super::find;
use crate::{Api, auth::Caller, params::Path, problem::Problem};

/// Show the message as a few of the audience would get it
#[utoipa::path(get, path = "/v1/campaigns/{name}/preview", operation_id = "preview_campaign",
    params(("name" = String, Path)),
    responses((status = 200, description = "Up to six who can be reached", body = Vec<Sample>)),
)]
pub async fn preview(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(name): Path<String>,
) -> Result<Json<Vec<Sample>>, Problem> {
    let (campaign, _seats) = (find(&api, &caller, &name, None).await?, caller.seats(&api)?);
    Ok(Json(campaign.preview().await?))
}

/// Show how many people had been handed over by each time since the start
#[utoipa::path(get, path = "/v1/campaigns/{name}/curve", operation_id = "campaign_curve",
    params(("name" = String, Path)),
    responses((status = 200, description = "In order of time", body = Vec<CurvePoint>)),
)]
pub async fn curve(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(name): Path<String>,
) -> Result<Json<Vec<CurvePoint>>, Problem> {
    Ok(Json(find(&api, &caller, &name, None).await?.curve()))
}
