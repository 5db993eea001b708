//! Access tokens for an app, by either of Microsoft's two flows.

use std::time::Duration;

use bellwire_schemas::{Fault, Millis, Reason};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header::CONTENT_TYPE};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::providers::{
    bearer::secret_header,
    http1::{FORM, Http1},
    renewal::Issuer,
};

pub struct App {
    pub http: Http1,
    pub token_endpoint: Url,
    /// The request for a token.
    pub form: Bytes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    access_token: Option<String>,
    /// Seconds: a number, a string or nothing, depending on the flow.
    expires_in: Value,
    error: Option<String>,
}

impl Issuer for App {
    type Credential = HeaderValue;

    const NAME: &str = "token_endpoint";
    const LONGEST_LIFE: Duration = Duration::from_hours(24);

    async fn issue(&self) -> Result<(HeaderValue, Option<Millis>), Fault> {
        let (url, headers) =
            (self.token_endpoint.clone(), HeaderMap::from_iter([(CONTENT_TYPE, FORM)]));
        let fault = |reason, cause: &str| Fault::new(reason, &format!("{}: {cause}", Self::NAME));
        let reply = self.http.exchange(Method::POST, url, headers, self.form.clone()).await;
        let reply = reply.map_err(|it| fault(it.reason, &it.detail))?;
        if matches!(reply.status.as_u16(), 408 | 429 | 500..) {
            return Err(Self::unreachable(&reply.status_in_words()));
        }
        let Answer { access_token, expires_in, error } =
            serde_json::from_slice(&reply.body).unwrap_or_default();
        let header = access_token.and_then(|token| secret_header(format!("Bearer {token}")).ok());
        let header = header.ok_or_else(|| {
            let cause = error.unwrap_or_else(|| reply.status_in_words() + " and no token");
            fault(Reason::ProviderMisconfigured, &cause)
        })?;
        let seconds = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
        Ok((header, seconds.map(|seconds| Millis::now() + Duration::from_secs(seconds))))
    }
}
