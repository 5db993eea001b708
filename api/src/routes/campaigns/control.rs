//! The commands that move a campaign along. Each answers with the campaign as it then stands.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequest, Request},
    http::StatusCode,
    routing::post,
};
use bellwire_schemas::{
    Millis, Rate, Span, To,
    campaign::{CampaignView, Pace},
    json,
};
use bellwire_topology::{ArmOptions, CampaignHandle};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{OpenApi, ToSchema};

use super::{Routes, find};
use crate::{
    Api,
    auth::{Caller, Signed},
    body,
    limits::SMALL_BODY,
    params::Path,
    problem::Problem,
};

#[derive(OpenApi)]
#[openapi(paths(arm, disarm, fire, pause, resume, cancel, pace, test))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/campaigns/{name}/arm", post(arm))
        .route("/v1/campaigns/{name}/disarm", post(disarm))
        .route("/v1/campaigns/{name}/fire", post(fire))
        .route("/v1/campaigns/{name}/pause", post(pause))
        .route("/v1/campaigns/{name}/resume", post(resume))
        .route("/v1/campaigns/{name}/cancel", post(cancel))
        .route("/v1/campaigns/{name}/pace", post(pace))
        .route("/v1/campaigns/{name}/test", post(test))
}

/// The campaign that the path names, and a body that may be empty and may hold `by`.
struct Order<T>(CampaignHandle, T);

impl<T: DeserializeOwned + Send> FromRequest<Arc<Api>> for Order<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Problem> {
        use axum::extract::FromRequestParts;
        #[derive(Deserialize)]
        struct By {
            by: Option<String>,
        }
        let (mut parts, body) = request.into_parts();
        let caller = Caller::from_request_parts(&mut parts, api).await?;
        let Path::<String>(name) = Path::from_request_parts(&mut parts, api).await?;
        let (bytes, _) = body::read(api, body, SMALL_BODY).await?;
        let bytes = if bytes.trim_ascii().is_empty() { b"{}" } else { &bytes[..] };
        let (details, By { by }) = (json::read(bytes)?, json::read(bytes)?);
        Ok(Self(find(api, &caller, &name, by).await?, details))
    }
}

type Answer = Result<Json<CampaignView>, Problem>;

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Arming {
    /// Refuse if the pace or a quota makes sending take longer.
    within: Option<Span>,
    /// Arm all the same.
    force: bool,
    /// Look contacts up again, however new the audience is.
    refresh: bool,
    by: Option<String>,
}

/// Have the workers get ready
#[utoipa::path(post, path = "/v1/campaigns/{name}/arm", operation_id = "arm_campaign",
    params(("name" = String, Path)), request_body = Option<Arming>,
    responses((status = 200, description = "Armed; poll until `ready`", body = CampaignView)),
)]
async fn arm(Order(campaign, Arming { within, force, refresh, .. }): Order<Arming>) -> Answer {
    Ok(Json(campaign.arm(ArmOptions { within, force, refresh }).await?))
}

/// Undo arming, and call off a scheduled start
#[utoipa::path(post, path = "/v1/campaigns/{name}/disarm", operation_id = "disarm_campaign",
    params(("name" = String, Path)), request_body = Option<Signed>,
    responses((status = 200, description = "It is only staged again", body = CampaignView)),
)]
async fn disarm(Order(campaign, _): Order<Signed>) -> Answer {
    Ok(Json(campaign.disarm().await?))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Firing {
    /// Absent: now.
    at: Option<Millis>,
    by: Option<String>,
}

/// Start sending, once
#[utoipa::path(post, path = "/v1/campaigns/{name}/fire", operation_id = "fire_campaign",
    params(("name" = String, Path)), request_body = Option<Firing>,
    responses((status = 200, description = "Fired, or `already_fired`", body = CampaignView)),
)]
async fn fire(Order(campaign, Firing { at, .. }): Order<Firing>) -> Answer {
    Ok(Json(campaign.fire(at).await?))
}

/// Hold a campaign where it is
#[utoipa::path(post, path = "/v1/campaigns/{name}/pause", operation_id = "pause_campaign",
    params(("name" = String, Path)), request_body = Option<Signed>,
    responses((status = 200, description = "In force within a second", body = CampaignView)),
)]
async fn pause(Order(campaign, _): Order<Signed>) -> Answer {
    Ok(Json(campaign.pause().await?))
}

/// Go on after a pause
#[utoipa::path(post, path = "/v1/campaigns/{name}/resume", operation_id = "resume_campaign",
    params(("name" = String, Path)), request_body = Option<Signed>,
    responses((status = 200, description = "No longer paused", body = CampaignView)),
)]
async fn resume(Order(campaign, _): Order<Signed>) -> Answer {
    Ok(Json(campaign.resume().await?))
}

/// Stop a campaign for good
#[utoipa::path(post, path = "/v1/campaigns/{name}/cancel", operation_id = "cancel_campaign",
    params(("name" = String, Path)), request_body = Option<Signed>,
    responses((status = 200, description = "In force within a second", body = CampaignView)),
)]
async fn cancel(Order(campaign, _): Order<Signed>) -> Answer {
    Ok(Json(campaign.cancel().await?))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Pacing {
    rate: Option<Rate>,
    /// Spread what is left over this long.
    over: Option<Span>,
    /// Rise to the rate over this long, from now. Absent: no ramp.
    ramp: Option<Span>,
    by: Option<String>,
}

/// Change the pace, also while sending
#[utoipa::path(post, path = "/v1/campaigns/{name}/pace", operation_id = "pace_campaign",
    params(("name" = String, Path)), request_body = Option<Pacing>,
    responses((status = 200, description = "At its new pace", body = CampaignView)),
)]
async fn pace(Order(campaign, Pacing { rate, over, ramp, .. }): Order<Pacing>) -> Answer {
    Ok(Json(campaign.set_pace(Pace { rate, over, ramp }).await?))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Trial {
    /// From 1 to 100 people.
    to: Vec<To>,
    /// In place of the audience's columns.
    vars: Option<bellwire_schemas::JsonObject>,
    by: Option<String>,
}

/// The notification to look up for the result.
#[derive(Serialize, ToSchema)]
struct TrialSent {
    service: String,
    id: String,
}

/// Send a campaign's content to a few people
#[utoipa::path(post, path = "/v1/campaigns/{name}/test", operation_id = "test_campaign",
    params(("name" = String, Path)), request_body = Trial,
    responses((status = 202, description = "Accepted as a plain request", body = TrialSent)),
)]
async fn test(
    Order(campaign, Trial { to, vars, .. }): Order<Trial>,
) -> Result<(StatusCode, Json<TrialSent>), Problem> {
    let service = campaign.view()?.service.into();
    Ok((
        StatusCode::ACCEPTED,
        Json(TrialSent { service, id: campaign.test(to, vars).await?.into() }),
    ))
}
