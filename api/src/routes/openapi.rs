//! `/openapi.json`: adds to the routes' own descriptions what they all share.

use std::{future::ready, sync::Arc};

use axum::{Json, routing::get};
use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        self, Content, Ref, ResponseBuilder, Server,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::Routes;
use crate::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(info(title = "Bellwire"), security(("key" = [])), components(schemas(Problem)))]
struct Shared;

pub fn routes(of_routes: openapi::OpenApi, public_url: Option<&str>) -> Routes {
    let mut document = Shared::openapi().merge_from(of_routes);
    document.servers = public_url.map(|url| vec![Server::new(url)]);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);

    let failure = ResponseBuilder::new()
        .description("The call failed. After a 503, wait as Retry-After says and repeat it")
        .content(problem::MEDIA_TYPE, Content::new(Some(Ref::from_schema_name(Problem::name()))))
        .build();
    for path in document.paths.paths.values_mut() {
        let methods =
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete];
        for operation in methods.into_iter().flatten() {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    let document = Arc::new(document);
    Routes::new().route("/openapi.json", get(move || ready(Json(document.clone()))))
}
