//! `/callbacks` for providers and `/reports` for apps. A signature or a token stands in for a key.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{
        HeaderValue, StatusCode,
        header::{
            ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, CONNECTION, CONTENT_TYPE,
            RETRY_AFTER,
        },
    },
    response::{IntoResponse, Response},
    routing::post,
};
use bellwire_topology::{Call, CallbackError, Format, Refusal, Shed};
use serde::Deserialize;
use utoipa::OpenApi;

use super::Routes;
use crate::{Api, body, limits::SMALL_BODY, params::Path, problem::Problem};

/// Several times the longest token.
const LARGEST_REPORT: usize = 8 << 10;
/// Spread out, so that those who were turned away together do not come back together.
const RETRY_SECONDS: std::ops::Range<u32> = 30..300;

#[derive(OpenApi)]
#[openapi(paths(callback, report))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new()
        .route("/callbacks/{provider}", post(callback))
        .route("/callbacks/{provider}/{token}", post(callback))
        .route("/reports", post(report))
}

#[derive(Deserialize)]
struct Place {
    provider: String,
    token: Option<String>,
}

/// Take a provider's signed callback
///
/// A status callback's URL, which Bellwire gives the provider, has a token as a further segment.
#[utoipa::path(post, path = "/callbacks/{provider}", security(()),
    params(("provider" = String, Path, description = "Its name in the configuration")),
    responses((status = "2XX", description = "The callback is durable")),
)]
async fn callback(
    State(api): State<Arc<Api>>,
    Path(Place { provider, token }): Path<Place>,
    request: Request,
) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    let (body, _) = body::read(&api, body, SMALL_BODY).await?;
    let path = head.uri.path_and_query().map_or("", |it| it.as_str());
    let (provider, token) = (&*provider, token.as_deref());
    let call = Call { provider, token, path, headers: &head.headers, body: &body };
    match api.front.callback(call).await {
        // Twilio reads the answer as instructions, and these are to send no reply.
        Ok(Some(Format::Twilio)) => {
            Ok(([(CONTENT_TYPE, "text/xml")], "<Response/>").into_response())
        }
        Ok(_) => Ok(StatusCode::NO_CONTENT.into_response()),
        Err(error) => Err(match error {
            CallbackError::NoSource => Problem::new(StatusCode::NOT_FOUND, error),
            CallbackError::Refused(Refusal::Unproven(why)) => {
                Problem::new(StatusCode::FORBIDDEN, why)
            }
            CallbackError::Refused(Refusal::Unavailable(why)) => Problem::unavailable(why),
            CallbackError::Front(error) => error.into(),
        }),
    }
}

/// Report that a tracked push was delivered or opened
#[utoipa::path(post, path = "/reports", security(()),
    request_body(content = Object, example = json!({"token": "…", "status": "opened"})),
    responses((status = 204, description = "The report is durable")),
)]
async fn report(State(api): State<Arc<Api>>, body: Body) -> Response {
    let taken = async {
        let _seat = api.front.admit_report().map_err(|shed| match shed {
            Shed::TooFast => Problem::new(StatusCode::TOO_MANY_REQUESTS, "reports come too fast"),
            Shed::TooManyAtOnce => Problem::unavailable("too many reports are in progress"),
        })?;
        let (body, _) = body::read(&api, body, LARGEST_REPORT).await?;
        api.front.report(&body).await?;
        Ok::<_, Problem>(StatusCode::NO_CONTENT)
    };
    let mut response = taken.await.into_response();
    let later = matches!(response.status().as_u16(), 429 | 503);
    let headers = response.headers_mut();
    if later {
        headers.insert(RETRY_AFTER, fastrand::u32(RETRY_SECONDS).into());
    }
    // A phone has nothing more to say, and an idle connection takes a service's place.
    headers.insert(CONNECTION, HeaderValue::from_static("close"));
    // For a browser's service worker.
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, RETRY_AFTER.into());
    response
}
