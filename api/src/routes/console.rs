//! `/`: the web console. Its files hold no data, so they need no key.

use axum::{
    http::{HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};

use super::Routes;
use crate::{params::Path, problem::Problem};

/// With trusted types and no policy, the browser refuses to turn any string into markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    // After an upgrade, old modules must not meet new ones.
    (header::CACHE_CONTROL, "no-cache"),
];

macro_rules! built_in {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../../console/", $name)))),+] };
}

const FILES: &[(&str, &str)] = built_in![
    "api.js",
    "chart.js",
    "dom.js",
    "format.js",
    "forms.js",
    "icon.svg",
    "index.html",
    "live.js",
    "main.js",
    "pages/audit.js",
    "pages/campaign-facts.js",
    "pages/campaign.js",
    "pages/campaigns.js",
    "pages/dead.js",
    "pages/fire.js",
    "pages/new-campaign.js",
    "pages/overview.js",
    "pages/pauses.js",
    "pages/replay.js",
    "pages/search.js",
    "pages/sign-in.js",
    "pages/suppressions.js",
    "parts.js",
    "red-button.js",
    "session.js",
    "styles/base.css",
    "styles/fire.css",
    "styles/forms.css",
    "styles/parts.css",
];

pub fn routes() -> Routes {
    Routes::new()
        .route("/", get(async || file("index.html")))
        .route("/console/{*file}", get(async |Path(name): Path<String>| file(&name)))
}

fn file(name: &str) -> Response {
    let Some((_, text)) = FILES.iter().find(|(known, _)| *known == name) else {
        return Problem::new(StatusCode::NOT_FOUND, "the console has no such file").into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    (HEADERS, [(header::CONTENT_TYPE, media_type)], *text).into_response()
}
