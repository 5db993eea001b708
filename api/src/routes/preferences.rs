//! `/v1/users/{user}/preferences`: what an app's settings screen shows and changes.

use std::sync::Arc;

use axum::{Json, extract::State, routing::get};
use bellwire_schemas::{Name, Preference, PreferenceChange};
use serde::{Deserialize, Serialize};
use utoipa::{OpenApi, ToSchema};

use super::{Routes, suppressions::name_of};
use crate::{Api, auth::Caller, body::SmallJson, params::Path, problem::Problem};

#[derive(OpenApi)]
#[openapi(paths(preferences, set_preferences))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new().route("/v1/users/{user}/preferences", get(preferences).patch(set_preferences))
}

#[derive(Serialize, ToSchema)]
struct Preferences {
    preferences: Vec<Preference>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Changes {
    /// Applied in order.
    preferences: Vec<PreferenceChange>,
    /// Where the person made the choice, for the audit trail.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    source: Option<Name>,
}

/// What a user would get, by category and channel
#[utoipa::path(get, path = "/v1/users/{user}/preferences", params(("user" = String, Path)), responses(
    (status = 200, description = "Each channel of each category", body = Preferences),
))]
async fn preferences(
    State(api): State<Arc<Api>>,
    _: Caller,
    Path(user): Path<String>,
) -> Result<Json<Preferences>, Problem> {
    Ok(Json(Preferences { preferences: api.front.preferences(&user).await? }))
}

/// Turn categories and channels on or off
#[utoipa::path(patch, path = "/v1/users/{user}/preferences", params(("user" = String, Path)), request_body = Changes, responses(
    (status = 200, description = "As they now stand", body = Preferences),
))]
async fn set_preferences(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(user): Path<String>,
    SmallJson(changes): SmallJson<Changes>,
) -> Result<Json<Preferences>, Problem> {
    api.front.set_preferences(&user, changes.preferences, changes.source, name_of(&caller)).await?;
    preferences(State(api), caller, Path(user)).await
}
