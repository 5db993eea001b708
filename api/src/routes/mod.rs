//! One file for each resource. Each gives its `routes()`, and their description as `Docs`.

mod callbacks;
mod caller;
mod campaigns;
mod console;
mod contacts;
mod dead;
mod history;
mod jobs;
mod monitoring;
mod notifications;
mod openapi;
mod operations;
mod orders;
mod preferences;
mod receipts;
mod suppressions;
mod unsubscribe;
mod vocabulary;

use std::sync::Arc;

use axum::{Router, http::StatusCode};
use utoipa::OpenApi;

use crate::{Api, problem::Problem};

type Routes = Router<Arc<Api>>;

pub fn router(api: Arc<Api>, full: bool) -> Router {
    let mut router = monitoring::routes(full);
    let mut missing = "this process runs without the api role";
    if full {
        let mut document = monitoring::Docs::openapi();
        for (routes, docs) in [
            (notifications::routes(), notifications::Docs::openapi()),
            (history::routes(), history::Docs::openapi()),
            (contacts::routes(), contacts::Docs::openapi()),
            (suppressions::routes(), suppressions::Docs::openapi()),
            (preferences::routes(), preferences::Docs::openapi()),
            (receipts::routes(), receipts::Docs::openapi()),
            (campaigns::routes(), campaigns::Docs::openapi()),
            (orders::routes(), orders::Docs::openapi()),
            (operations::routes(), operations::Docs::openapi()),
            (jobs::routes(), jobs::Docs::openapi()),
            (dead::routes(), dead::Docs::openapi()),
            (callbacks::routes(), callbacks::Docs::openapi()),
            (unsubscribe::routes(), unsubscribe::Docs::openapi()),
            (caller::routes(), caller::Docs::openapi()),
            (vocabulary::routes(), vocabulary::Docs::openapi()),
        ] {
            router = router.merge(routes);
            document.merge(docs);
        }
        router = router.merge(openapi::routes(document, api.public_url.as_deref()));
        router = router.merge(console::routes());
        missing = "there is no such route; /openapi.json lists them";
    }
    let router = router
        .fallback(async move || Problem::new(StatusCode::NOT_FOUND, missing))
        .method_not_allowed_fallback(async || {
            let detail = "this route takes only the methods in the Allow header";
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
        });
    monitoring::count_calls(router, api.front.metrics()).with_state(api)
}
