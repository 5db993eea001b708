//! Errors as RFC 9457 problem documents.

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use bellwire_schemas::{Reason, Rejection};
use bellwire_topology::FrontError;
use serde::{Serialize, Serializer};

pub const MEDIA_TYPE: &str = "application/problem+json";

/// Why a call failed.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Problem {
    /// Always `about:blank`.
    r#type: &'static str,
    title: &'static str,
    #[serde(serialize_with = "as_number")]
    #[schema(value_type = u16)]
    status: StatusCode,
    detail: String,
    /// A path such as `to.sms`, or the name of a parameter.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    /// The request at fault, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

fn as_number<S: Serializer>(status: &StatusCode, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_u16(status.as_u16())
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status,
            detail: detail.to_string(),
            field: None,
            reason: None,
            index: None,
        }
    }

    /// The same call may work later.
    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn in_batch(rejection: Rejection, index: usize) -> Self {
        let detail = format!("request {index}: {rejection}");
        Self { detail, index: Some(index), ..rejection.into() }
    }
}

impl From<Rejection> for Problem {
    fn from(rejection: Rejection) -> Self {
        let status = match rejection.reason {
            Reason::Unreadable => StatusCode::BAD_REQUEST,
            Reason::NotAllowed => StatusCode::FORBIDDEN,
            Reason::PayloadTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        let plain = Self::new(status, &rejection);
        let field = Some(rejection.field).filter(|field| !field.is_empty());
        Self { field, reason: Some(rejection.reason), ..plain }
    }
}

impl From<FrontError> for Problem {
    fn from(error: FrontError) -> Self {
        match error {
            FrontError::Rejected(rejection) => rejection.into(),
            FrontError::Conflict(why) => Self::new(StatusCode::CONFLICT, why),
            FrontError::Unavailable(why) => Self::unavailable(why),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let advice = advice.map(|(name, value)| [(name, HeaderValue::from_static(value))]);
        (self.status, [(CONTENT_TYPE, MEDIA_TYPE)], advice, Json(self)).into_response()
    }
}
