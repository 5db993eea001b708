//! `/v1/contacts` and `/v1/users/{user}`: the contact book, and erasure. Whoever can change an
//! address can redirect a login code, so a service's key needs a right for each of these.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::State,
    http::StatusCode,
    routing::{delete, get, post},
};
use bellwire_schemas::{
    Digest, Rejection, To,
    contact::{ContactUpdate, Updated},
};
use utoipa::OpenApi;

use super::Routes;
use crate::{
    Api, auth::Caller, batch, body::SmallJson, params::Path, problem::Problem,
    settings::ContactRight,
};

#[derive(OpenApi)]
#[openapi(paths(show_contacts, replace_contacts, change_contacts, update_contacts, erase_user))]
pub struct Docs;

pub fn routes() -> Routes {
    let of_one = get(show_contacts).put(replace_contacts).patch(change_contacts);
    Routes::new()
        .route("/v1/users/{user}/contacts", of_one)
        .route("/v1/contacts", post(update_contacts))
        .route("/v1/users/{user}", delete(erase_user))
}

/// Show a user's contacts
#[utoipa::path(
    get,
    path = "/v1/users/{user}/contacts",
    params(("user" = String, Path)),
    responses((status = 200, description = "In the form of a request's `to`", body = To)),
)]
async fn show_contacts(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(user): Path<String>,
) -> Result<Json<To>, Problem> {
    caller.check_right(ContactRight::Read)?;
    api.front.contacts(&user).await?.map(Json).ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "the contact book has nothing for this user")
    })
}

/// Replace all of a user's contacts
#[utoipa::path(
    put,
    path = "/v1/users/{user}/contacts",
    params(("user" = String, Path)),
    request_body = ContactUpdate,
    responses((status = 204, description = "The next send sees it")),
)]
async fn replace_contacts(
    api: State<Arc<Api>>,
    caller: Caller,
    user: Path<String>,
    SmallJson(update): SmallJson<ContactUpdate>,
) -> Result<StatusCode, Problem> {
    change_contacts(api, caller, user, SmallJson(ContactUpdate { replace: true, ..update })).await
}

/// Add, change or remove some of a user's contacts
#[utoipa::path(
    patch,
    path = "/v1/users/{user}/contacts",
    params(("user" = String, Path)),
    request_body = ContactUpdate,
    responses((status = 204, description = "The next send sees it")),
)]
async fn change_contacts(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(user): Path<String>,
    SmallJson(mut update): SmallJson<ContactUpdate>,
) -> Result<StatusCode, Problem> {
    caller.check_right(ContactRight::Write)?;
    if update.user.get_or_insert_with(|| user.as_str().into()).trim() != user.trim() {
        return Err(Rejection::invalid("user", "the path names another user").into());
    }
    api.front.update_contacts(vec![api.front.check_contacts(update)?]).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Update many users' contacts
///
/// If one update is refused, none is made. A call may be repeated.
#[utoipa::path(
    post,
    path = "/v1/contacts",
    request_body(content(
        (Vec<ContactUpdate> = "application/json"),
        (ContactUpdate = "application/x-ndjson"),
    )),
    responses((status = 200, description = "The next send sees them", body = Updated)),
)]
async fn update_contacts(
    State(api): State<Arc<Api>>,
    caller: Caller,
    body: Body,
) -> Result<Json<Updated>, Problem> {
    caller.check_right(ContactRight::Write)?;
    let check = |api: &Api, update| api.front.check_contacts(update);
    let (updates, _claim) = batch::read(api.clone(), body, check, |_, all| all).await?;
    Ok(Json(api.front.update_contacts(updates).await?))
}

/// Erase a user
///
/// Removes their contacts and history, and stops what is waiting for them. Opt-outs stay.
#[utoipa::path(
    delete,
    path = "/v1/users/{user}",
    params(("user" = String, Path)),
    responses((status = 204, description = "Nothing of the user can be looked up now")),
)]
async fn erase_user(
    State(api): State<Arc<Api>>,
    caller: Caller,
    Path(user): Path<String>,
) -> Result<StatusCode, Problem> {
    caller.check_right(ContactRight::Erase)?;
    api.front.erase(&user).await?;
    tracing::info!(
        by = caller.service.as_deref().unwrap_or("the admin key"),
        subject = %Digest::of_user(user.trim()),
        "a user was erased"
    );
    Ok(StatusCode::NO_CONTENT)
}
