//! How the cluster stands, and pausing parts of it. For the admin key only.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    routing::{get, put},
};
use bellwire_schemas::{
    Rejection,
    operations::{Backlog, Deed, Pause, ProviderHealth, Scope},
};
use serde::Deserialize;
use utoipa::{IntoParams, OpenApi};

use super::Routes;
use crate::{
    Api,
    auth::{Admin, Signed},
    params::{Limit, Path, Query},
    problem::Problem,
};

#[derive(OpenApi)]
#[openapi(paths(lag, providers, pauses, pause, resume, actions))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/lag", get(lag))
        .route("/v1/providers", get(providers))
        .route("/v1/pauses", get(pauses))
        .route("/v1/pauses/{kind}/{name}", put(pause).delete(resume))
        .route("/v1/actions", get(actions))
}

type List<T> = Result<Json<Vec<T>>, Problem>;

/// Show what waits at each stage
#[utoipa::path(get, path = "/v1/lag", responses(
    (status = 200, description = "By stage, provider, lane and state", body = Vec<Backlog>),
))]
async fn lag(State(api): State<Arc<Api>>, _: Admin) -> List<Backlog> {
    Ok(Json(api.front.backlog().await?.to_vec()))
}

/// Show each provider's health and rate
#[utoipa::path(get, path = "/v1/providers", responses(
    (status = 200, description = "Over all workers", body = Vec<ProviderHealth>),
))]
async fn providers(State(api): State<Arc<Api>>, _: Admin) -> Json<Vec<ProviderHealth>> {
    Json(api.front.providers())
}

/// List what is paused
#[utoipa::path(get, path = "/v1/pauses", responses(
    (status = 200, description = "The pauses in force", body = Vec<Pause>),
))]
async fn pauses(State(api): State<Arc<Api>>, _: Admin) -> List<Pause> {
    Ok(Json(api.front.pauses().await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Named {
    #[param(pattern = "^(provider|channel|lane|service)$")]
    kind: String,
    name: String,
}

impl Named {
    fn scope(&self) -> Result<Scope, Rejection> {
        Scope::parse(&self.kind, &self.name).map_err(|why| Rejection::invalid(&self.kind, why))
    }
}

/// Pause a provider, channel, lane or service
#[utoipa::path(put, path = "/v1/pauses/{kind}/{name}", operation_id = "add_pause",
    params(Named, Signed),
    responses((status = 200, description = "The pauses now in force", body = Vec<Pause>)),
)]
async fn pause(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Path(named): Path<Named>,
    Query(Signed { by }): Query<Signed>,
) -> List<Pause> {
    Ok(Json(api.front.pause(named.scope()?, caller.actor(by)?).await?))
}

/// Lift a pause
#[utoipa::path(delete, path = "/v1/pauses/{kind}/{name}", operation_id = "lift_pause",
    params(Named, Signed),
    responses((status = 200, description = "The pauses still in force", body = Vec<Pause>)),
)]
async fn resume(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Path(named): Path<Named>,
    Query(Signed { by }): Query<Signed>,
) -> List<Pause> {
    Ok(Json(api.front.resume(named.scope()?, caller.actor(by)?).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Latest {
    #[serde(default)]
    #[param(inline)]
    limit: Limit,
}

/// List who did what
#[utoipa::path(get, path = "/v1/actions", params(Latest), responses(
    (status = 200, description = "Newest first", body = Vec<Deed>),
))]
async fn actions(
    State(api): State<Arc<Api>>,
    Admin(caller): Admin,
    Query(Latest { limit }): Query<Latest>,
) -> List<Deed> {
    let _seats = caller.seats(&api)?;
    Ok(Json(api.front.deeds(limit.0).await?))
}
