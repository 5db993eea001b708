//! `/v1/vocabulary`: the names that other routes use, so that a client need not repeat them.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, extract::State, routing::get};
use bellwire_schemas::{
    Channel, Lane, Name, Reason, Status,
    operations::{Gap, Skip},
};
use serde::Serialize;
use utoipa::{OpenApi, ToSchema};

use super::Routes;
use crate::{Api, auth::Caller};

#[derive(OpenApi)]
#[openapi(paths(vocabulary))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new().route("/v1/vocabulary", get(vocabulary))
}

#[derive(Serialize, ToSchema)]
struct Vocabulary {
    statuses: Vec<Status>,
    channels: Vec<Channel>,
    /// Each of the configuration's, with its lane.
    #[schema(value_type = BTreeMap<String, Lane>)]
    categories: BTreeMap<Name, Lane>,
    /// Each in plain words.
    reasons: BTreeMap<Reason, String>,
    /// Why a replay leaves someone out.
    skips: BTreeMap<Skip, String>,
    /// What an audit can find missing.
    gaps: BTreeMap<Gap, String>,
}

/// List the statuses, channels and categories, and put reasons in plain words
#[utoipa::path(get, path = "/v1/vocabulary", responses(
    (status = 200, description = "The same for every key", body = Vocabulary),
))]
async fn vocabulary(State(api): State<Arc<Api>>, _: Caller) -> Json<Vocabulary> {
    Json(Vocabulary {
        statuses: Status::ALL.into(),
        channels: Channel::ALL.into(),
        categories: api.front.lanes_of_categories(),
        reasons: Reason::ALL.map(|it| (it, it.in_words().into())).into(),
        skips: Skip::ALL.map(|it| (it, it.in_words().into())).into(),
        gaps: Gap::ALL.map(|it| (it, it.in_words().into())).into(),
    })
}
