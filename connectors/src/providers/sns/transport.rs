//! Carries the SDK's requests on Bellwire's own HTTP client, so that SNS has the same trust,
//! timeouts and bounds as the other providers.

use aws_sdk_sns::error::{BoxError, ConnectorError};
use aws_smithy_runtime_api::client::{
    http::{
        HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
    },
    orchestrator::{HttpRequest, HttpResponse},
};
use aws_smithy_types::body::SdkBody;
use bellwire_schemas::Fault;
use bytes::Bytes;
use futures_util::TryFutureExt;

use crate::providers::http1::Http1;

/// Takes the reason why there was no reply through the SDK.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Unanswered(pub Fault);

pub fn http_client(http: Http1) -> SharedHttpClient {
    let connector = SharedHttpConnector::new(http);
    http_client_fn(move |_, _| connector.clone())
}

impl HttpConnector for Http1 {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let response = carry(self.clone(), request);
        HttpConnectorFuture::new(response.map_err(|error| ConnectorError::other(error, None)))
    }
}

async fn carry(http: Http1, request: HttpRequest) -> Result<HttpResponse, BoxError> {
    let url = request.uri().parse()?;
    let (head, body) = request.try_into_http1x()?.into_parts();
    let body = Bytes::copy_from_slice(body.bytes().unwrap_or_default());
    let reply = http.exchange(head.method, url, head.headers, body).await.map_err(Unanswered)?;
    let mut response = http::Response::new(SdkBody::from(reply.body));
    (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
    Ok(response.try_into()?)
}
