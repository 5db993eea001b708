//! `/unsubscribe/{token}`: the page behind a mail's link, and RFC 8058's one-click POST. Scanners
//! fetch every link in a mail, so only a POST changes anything.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::{
        StatusCode,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, RETRY_AFTER},
    },
    response::{Html, IntoResponse, Response},
    routing::get,
};
use bellwire_topology::FrontError;
use minijinja::HtmlEscape;
use utoipa::OpenApi;

use super::Routes;
use crate::{Api, body, limits::SMALL_BODY, params::Path};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";
const FORM: &str = r#"<form method="post">
<button name="scope" value="category">Unsubscribe</button>
<button name="scope" value="all" class="plain">Unsubscribe from everything</button>
</form>"#;
const STILL_SENT: &str =
    "<p><small>Messages that you need, such as sign-in codes, will still be sent.</small></p>";

#[derive(OpenApi)]
#[openapi(paths(ask, unsubscribe))]
pub struct Docs;

pub fn routes() -> Routes {
    Routes::new().route("/unsubscribe/{token}", get(ask).post(unsubscribe))
}

/// Show the unsubscribe page
#[utoipa::path(get, path = "/unsubscribe/{token}", security(()), params(("token" = String, Path)),
    responses(
        (status = 200, description = "Nothing has changed", content_type = "text/html"),
        (status = 404, description = "The link is not valid", content_type = "text/html"),
    ),
)]
async fn ask(State(api): State<Arc<Api>>, Path(token): Path<String>) -> Response {
    let Some(category) = api.front.unsubscribes_from(&token) else { return broken_link() };
    let question = format!("<p>Stop sending {} to this address?</p>", messages(Some(&category)));
    page(StatusCode::OK, "Unsubscribe", &[&question, FORM, STILL_SENT].concat())
}

/// Opt the link's address out of its category
#[utoipa::path(post, path = "/unsubscribe/{token}", security(()), params(("token" = String, Path)),
    responses(
        (status = 200, description = "The opt-out is durable", content_type = "text/html"),
        (status = 404, description = "The link is not valid", content_type = "text/html"),
        (status = 503, description = "Try again", content_type = "text/html"),
    ),
)]
async fn unsubscribe(
    State(api): State<Arc<Api>>,
    Path(token): Path<String>,
    body: Body,
) -> Response {
    let form = match body::read(&api, body, SMALL_BODY).await {
        Ok((form, _)) => form,
        Err(problem) => return problem.into_response(),
    };
    match api.front.unsubscribe(&token, &form).await {
        Ok(category) => {
            let done =
                format!("<p>This address will get no more {}.</p>", messages(category.as_deref()));
            page(StatusCode::OK, "You are unsubscribed", &(done + STILL_SENT))
        }
        Err(FrontError::Unavailable(why)) => {
            tracing::warn!("an unsubscribe failed: {why}");
            let again = ["<p>Please try again in a moment.</p>", FORM].concat();
            let page = page(StatusCode::SERVICE_UNAVAILABLE, "That did not work", &again);
            ([(RETRY_AFTER, "5")], page).into_response()
        }
        Err(_) => broken_link(),
    }
}

fn messages(category: Option<&str>) -> String {
    category.map_or("optional messages".into(), |name| {
        format!("<b>{}</b> messages", HtmlEscape(&name.replace(['_', '-'], " ")))
    })
}

fn broken_link() -> Response {
    let advice = "<p>It may have been cut short. Open it again from the message.</p>";
    page(StatusCode::NOT_FOUND, "This link is not valid", advice)
}

fn page(status: StatusCode, title: &'static str, html: &str) -> Response {
    let headers = [
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
        (CONTENT_SECURITY_POLICY, POLICY),
    ];
    let page =
        include_str!("unsubscribe.html").replace("{title}", title).replace("{content}", html);
    (status, headers, Html(page)).into_response()
}
