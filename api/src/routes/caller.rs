//! `/v1/caller`: whose key this is.

use axum::{Json, routing::get};
use serde::Serialize;
use utoipa::{OpenApi, ToSchema};

use super::Routes;
use crate::auth::Caller;

#[derive(OpenApi)]
#[openapi(paths(identify))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new().route("/v1/caller", get(identify))
}

#[derive(Serialize, ToSchema)]
struct Identity {
    /// Null for the admin key.
    service: Option<String>,
}

/// Say which service the key stands for
#[utoipa::path(get, path = "/v1/caller", responses(
    (status = 200, description = "The key is known", body = Identity),
))]
async fn identify(caller: Caller) -> Json<Identity> {
    Json(Identity { service: caller.service.map(String::from) })
}
